"""Rewriting the ops that are other spellings of `linalg.generic`, of reshapes and of loops."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from autosched.frontends.generic import (
    build_extract,
    build_generic,
    build_reshape,
    build_updates,
    projection,
)
from autosched.frontends.named import expand_named
from autosched.ir.access import erase_unused
from autosched.ir.dtypes import INDEX, element_of, shape_of
from autosched.ir.expr import Expr
from autosched.ir.loops import before, build_index, erase
from autosched.ir.named import NamedOp
from autosched.ir.scalars import build_conversion
from autosched.ir.text import blaming


def respell(function: func.FuncOp) -> None:
    for op in list(function.walk()):
        previous = op.prev_op
        with blaming(op):
            results = _respelt(op)
            if results is None:
                continue
            new = op.prev_op
            while new is not None and new is not previous:
                new.location = op.location
                for inner in new.walk():
                    inner.verify_()
                new = new.prev_op
            operands = list(op.operands)
            Rewriter.replace_op(op, [], results)
        if isinstance(op, tensor.ReshapeOp):
            _erase_sizes(operands[1])


def _respelt(op: Operation) -> Sequence[SSAValue] | None:
    """Build the op's other spelling before it, if it has one, and return the results."""
    static = all(DYNAMIC_INDEX not in shape_of(x.type) for x in (*op.operands, *op.results))
    if isinstance(op, NamedOp):
        return {"tensor.gather": _gather, "tensor.scatter": _scatter}.get(op.name, expand_named)(op)
    if isinstance(op, tensor.ReshapeOp) and static:
        return [build_reshape(before(op), op.source, shape_of(op.result.type))]
    on_tensors = op.operands and len(op.results) == 1 and isinstance(op.results[0].type, TensorType)
    if op.dialect_name() in ("arith", "math") and on_tensors and static:
        return _pointwise(op)
    return None


def _erase_sizes(sizes: SSAValue) -> None:
    if isinstance(sizes.owner, tensor.FromElementsOp) and sizes.first_use is None:
        erase(sizes.owner)
    erase_unused(sizes)


def _empty_result(op: Operation) -> SSAValue:
    if DYNAMIC_INDEX in shape_of(op.results[0].type):
        raise ValueError("its sizes must be constants")
    return before(op).insert(tensor.EmptyOp([], op.results[0].type)).tensor


def _pointwise(op: Operation) -> Sequence[SSAValue]:
    output = _empty_result(op)
    rank = len(shape_of(output.type))
    maps = [projection(rank, range(len(shape_of(x.type)))) for x in (*op.operands, output)]

    def body(builder: Builder, values: Sequence[SSAValue]) -> SSAValue:
        types = [element_of(output.type)]
        scalar = op.create(operands=values[:-1], result_types=types, properties=op.properties)
        return builder.insert(scalar).results[0]

    return build_generic(before(op), op.operands, [output], maps, body)


def _coordinates(
    builder: Builder, op: NamedOp, whole: SSAValue, at: Sequence[SSAValue]
) -> list[SSAValue]:
    """Where in `whole` the element `at` of a gather's result, or of a scatter's updates, lies.

    Its leading axes pick a row of the indices. The axes that they index are of size 1, or gone.
    """
    indices, rank = op.operands[-1], len(shape_of(whole.type))
    dims = list((op.setting("gather_dims") or op.setting("scatter_dims")).get_values())
    batch = len(shape_of(indices.type)) - 1
    rest = list(at[batch:])
    if shape_of(indices.type)[-1] != len(dims) or len(rest) not in (rank, rank - len(dims)):
        raise ValueError(f"its types do not suit the indexed axes {dims}")
    if len(rest) == rank:
        rest = [value for axis, value in enumerate(rest) if axis not in dims]
    for number, axis in enumerate(dims):
        key = build_extract(builder, indices, [*at[:batch], build_index(builder, Expr.of(number))])
        rest.insert(axis, build_conversion(builder, key, INDEX))
    return rest


def _gather(op: NamedOp) -> Sequence[SSAValue]:
    output, source = _empty_result(op), op.operands[0]
    loops = range(len(shape_of(output.type)))

    def body(builder: Builder, _: Sequence[SSAValue]) -> SSAValue:
        at = [builder.insert(IndexOp(loop)).result for loop in loops]
        return build_extract(builder, source, _coordinates(builder, op, source, at))

    return build_generic(before(op), [], [output], [projection(len(loops), loops)], body)


def _scatter(op: NamedOp) -> Sequence[SSAValue]:
    updates, initial, _ = op.operands
    if DYNAMIC_INDEX in shape_of(updates.type):
        raise ValueError("its sizes must be constants")

    def update(
        builder: Builder, _: SSAValue, at: list[SSAValue]
    ) -> tuple[SSAValue, list[SSAValue]]:
        return build_extract(builder, updates, at), _coordinates(builder, op, initial, at)

    return [build_updates(before(op), initial, shape_of(updates.type), update)]
