"""What is asked of a linalg op that reads a cache, however the cache is updated."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import TensorType, bf16
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import GenericOp, IndexOp
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr
from xdsl.rewriter import InsertPoint

from autosched.ir.analysis.loops import statements
from autosched.ir.dialect.nodes import NODES
from autosched.ir.dtypes import element_of, is_shaped
from autosched.passes.generic import build_cast, build_empty_like

_PRODUCT_OF_HALVES = [arith.ExtFOp, arith.ExtFOp, arith.MulfOp, arith.AddfOp]


def builder_for(op: Operation) -> Builder:
    """Return a builder before an op, whose ops take that one's place in the user's model."""

    def adopt(new: Operation) -> None:
        new.location = op.location
        if new.regions and NODES in op.attributes:
            new.attributes[NODES] = op.attributes[NODES]

    return Builder(InsertPoint.before(op), operation_insertion_handler=[adopt])


def axes_along(op: LinalgStructuredOperation, operand: int, axis: int) -> list[list[int]] | None:
    """For each operand, return its axes over the loop that runs along one operand's axis.

    Return None unless that loop only indexes whole axes, so that it can be cut anywhere.
    """
    maps = [attribute.data for attribute in op.get_indexing_maps()]
    loop = maps[operand].results[axis]
    if not isinstance(loop, AffineDimExpr):
        return None
    if any(isinstance(x, IndexOp) and x.dim.value.data == loop.position for x in op.body.walk()):
        return None
    axes = [[n for n, x in enumerate(m.results) if loop.position in x.used_dims()] for m in maps]
    is_whole = all(m.results[n] == loop for m, own in zip(maps, axes, strict=True) for n in own)
    on_tensors = all(isinstance(x.type, TensorType) or not is_shaped(x.type) for x in op.operands)
    return axes if is_whole and on_tensors and max(map(len, axes)) == 1 else None


def build_like(
    builder: Builder, op: LinalgStructuredOperation, operands: Sequence[SSAValue]
) -> SSAValue:
    """Build an op of one result again, on other operands."""
    new = type(op).create(
        operands=operands,
        result_types=[operands[-1].type],
        properties=dict(op.properties),
        attributes=dict(op.attributes),
        regions=[region.clone() for region in op.regions],
    )
    new.results[0].name_hint = op.results[0].name_hint
    return builder.insert(new).results[0]


def is_bf16_product(op: LinalgStructuredOperation) -> bool:
    """Whether an op is a contraction in bf16, as `widen_accumulators` leaves one."""
    users = [use.operation for use in op.results[0].uses]
    is_rounded = len(users) == 1 and _body_of(users[0]) == [arith.TruncFOp]
    types = [element_of(x.type) for x in (*op.inputs, *users[0].results)] if is_rounded else []
    return types == [bf16] * 3 and _body_of(op) == _PRODUCT_OF_HALVES


def _body_of(op: Operation) -> list[type[Operation]]:
    return [*map(type, statements(op.body.block))] if isinstance(op, GenericOp) else []


def build_rounded(builder: Builder, sums: SSAValue) -> SSAValue:
    """Round the sums over the cached part by themselves, so that a device of bf16 may give them."""
    for element in (bf16, element_of(sums.type)):
        (sums,) = build_cast(builder, sums, build_empty_like(builder, sums, element))
    return sums
