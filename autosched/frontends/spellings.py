"""Rewriting ops that are other spellings of `linalg.generic` and of reshapes."""

from collections.abc import Sequence
from itertools import accumulate
from math import prod
from operator import mul

from xdsl.builder import Builder
from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import AffineMapAttr, TensorType
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import Rewriter

from autosched.ir.access import erase_unused
from autosched.ir.dtypes import Shape, element_of, shape_of
from autosched.ir.loops import before, erase
from autosched.ir.syntax import TensorExpandShapeOp
from autosched.ir.views import reassociation


def respell(function: func.FuncOp) -> None:
    for op in list(function.walk()):
        if isinstance(op, linalg.BroadcastOp | linalg.ReduceOp):
            _as_generic(op)
        elif isinstance(op, tensor.ReshapeOp) and _is_static(op.source) and _is_static(op.result):
            sizes, builder = op.shape, before(op)
            result = build_reshape(builder, op.source, shape_of(op.result.type))
            Rewriter.replace_op(op, [], [result])
            _erase_sizes(sizes)


def _is_static(value: SSAValue) -> bool:
    return all(extent > 0 for extent in shape_of(value.type))


def _erase_sizes(sizes: SSAValue) -> None:
    if isinstance(sizes.owner, tensor.FromElementsOp) and sizes.first_use is None:
        erase(sizes.owner)
    erase_unused(sizes)


def projection(loops: int, kept: Sequence[int | None]) -> AffineMapAttr:
    """The map that takes these loops. None stands for index 0 of a unit axis."""
    results = (AffineExpr.constant(0) if n is None else AffineExpr.dimension(n) for n in kept)
    return AffineMapAttr(AffineMap(loops, 0, tuple(results)))


def iterators(loops: int, reduced: Sequence[int] = ()) -> list[IteratorTypeAttr]:
    parallel, reduction = IteratorTypeAttr.parallel(), IteratorTypeAttr.reduction()
    return [reduction if loop in reduced else parallel for loop in range(loops)]


def _as_generic(op: linalg.BroadcastOp | linalg.ReduceOp) -> None:
    reduces, listed = isinstance(op, linalg.ReduceOp), op.dimensions.get_values()
    loops = len(shape_of((op.input if reduces else op.init).type))
    maps = [
        projection(loops, range(loops)),
        projection(loops, [loop for loop in range(loops) if loop not in listed]),
    ]
    generic = linalg.GenericOp(
        [op.input],
        [op.init],
        Rewriter.move_region_contents_to_new_regions(op.regions[0]),
        maps if reduces else maps[::-1],
        iterators(loops, listed if reduces else ()),
        op.result_types,
    )
    generic.location = op.location
    Rewriter.replace_op(op, generic)


def build_reshape(builder: Builder, source: SSAValue, shape: Shape) -> SSAValue:
    """Merges and then splits, of as few axes as can be: 2x6x4 to 2x4x6 leaves the first alone."""
    old, element = shape_of(source.type), element_of(source.type)
    cuts = sorted(set(accumulate(old, mul)) & set(accumulate(shape, mul)) - {1})
    middle = tuple(cut // previous for cut, previous in zip(cuts, (1, *cuts), strict=False))
    if old == shape:
        return source
    for direct in (old, shape):
        if reassociation(direct, old) is not None and reassociation(direct, shape) is not None:
            middle = direct
    assert prod(middle) == prod(shape)
    op: Operation
    if middle != old:
        groups = {"reassociation": reassociation(middle, old)}
        op = tensor.CollapseShapeOp.build(
            operands=[source], result_types=[TensorType(element, middle)], properties=groups
        )
        source = builder.insert(op).results[0]
    if middle != shape:
        split = reassociation(middle, shape)
        assert split is not None
        op = TensorExpandShapeOp(source, [], split, shape, TensorType(element, shape))
        source = builder.insert(op).results[0]
    return source
