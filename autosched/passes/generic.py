"""Building the few tensor ops that all front ends come down to."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import mul

from xdsl.builder import Builder
from xdsl.dialects import scf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, TensorType
from xdsl.dialects.linalg.attrs import IteratorTypeAttr
from xdsl.dialects.linalg.ops import FillOp, GenericOp, IndexOp, YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint

from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import build_index
from autosched.ir.analysis.views import reassociation
from autosched.ir.dtypes import INDEX, Shape, element_of, shape_of
from autosched.ir.scalars import build_constant, build_conversion
from autosched.ir.upstream.syntax import TensorExpandShapeOp

RESHAPES = tensor.ExpandShapeOp | tensor.CollapseShapeOp

ScalarBody = Callable[[Builder, Sequence[SSAValue]], SSAValue]
"""Given an element of each input and of the output, the new element of the output."""
Insertion = tuple[SSAValue, Sequence[SSAValue]]
"""An element, and the indices at which it goes."""
Update = Callable[[Builder, SSAValue, list[SSAValue]], Insertion]
"""Given the tensor so far and the loops' variables, what an iteration inserts."""


def projection(loops: int, kept: Sequence[int | None]) -> AffineMapAttr:
    """The map that takes these loops. None stands for index 0 of a unit axis."""
    results = (AffineExpr.constant(0) if n is None else AffineExpr.dimension(n) for n in kept)
    return AffineMapAttr(AffineMap(loops, 0, tuple(results)))


def transpose_maps(order: Sequence[int], rank: int) -> list[AffineMapAttr]:
    """Return the maps of the source and of the result. Raises ValueError."""
    if sorted(order) != list(range(rank)):
        raise ValueError(f"the permutation {order} is no order of {rank} axes")
    return [projection(rank, list(map(order.index, range(rank)))), projection(rank, range(rank))]


def build_generic(
    builder: Builder,
    inputs: Sequence[SSAValue],
    outputs: Sequence[SSAValue],
    maps: Sequence[AffineMapAttr],
    body: ScalarBody | Region,
) -> Sequence[SSAValue]:
    """Build a `linalg.generic`. The loops that the last output's map leaves out are reductions."""
    if not isinstance(body, Region):
        block = Block(arg_types=[element_of(value.type) for value in (*inputs, *outputs)])
        inner = Builder(InsertPoint.at_end(block))
        inner.insert(YieldOp(body(inner, block.args)))
        body = Region(block)
    parallel, reduction = IteratorTypeAttr.parallel(), IteratorTypeAttr.reduction()
    kinds = [parallel if kept else reduction for kept in maps[-1].data.used_dims_bit_vector()]
    results = [output.type for output in outputs if isinstance(output.type, TensorType)]
    return builder.insert(GenericOp(inputs, outputs, body, maps, kinds, results)).res


def build_pointwise(
    builder: Builder, inputs: Sequence[SSAValue], output: SSAValue, body: ScalarBody
) -> Sequence[SSAValue]:
    """Build a generic whose inputs each have the shape of the output, or no axes."""
    rank = len(shape_of(output.type))
    maps = [projection(rank, range(len(shape_of(x.type)))) for x in (*inputs, output)]
    return build_generic(builder, inputs, [output], maps, body)


def build_from_indices(
    builder: Builder, type: Attribute, element: Callable[[Builder, list[SSAValue]], SSAValue]
) -> SSAValue:
    """Build a tensor of known sizes, each of whose elements follows from its indices."""

    def body(inner: Builder, _: Sequence[SSAValue]) -> SSAValue:
        axes = range(len(shape_of(type)))
        return element(inner, [inner.insert(IndexOp(axis)).result for axis in axes])

    return build_pointwise(builder, [], build_tensor(builder, type), body)[0]


def build_size(builder: Builder, value: SSAValue, axis: int) -> SSAValue:
    return builder.insert(tensor.DimOp(value, build_index(builder, Expr.of(axis)))).result


def build_tensor(
    builder: Builder,
    type: Attribute,
    number: float | None = None,
    like: Sequence[tuple[SSAValue, int]] = (),
) -> SSAValue:
    """Build a tensor of one number, or an empty one.

    If it has dynamic sizes, `like` gives for each axis a tensor and an axis of the same length.
    """
    axes = zip(like, shape_of(type), strict=False)
    sizes = [build_size(builder, *source) for source, size in axes if size == DYNAMIC_INDEX]
    empty = builder.insert(tensor.EmptyOp(sizes, type)).tensor
    if number is None:
        return empty
    filler = build_constant(builder, number, element_of(type))
    return builder.insert(FillOp([filler], [empty])).res[0]


def build_resized(builder: Builder, value: SSAValue, shape: Shape) -> SSAValue | None:
    """Build an empty or a filled tensor again in another shape. Return None for any other."""
    if not isinstance(op := value.owner, tensor.EmptyOp | FillOp):
        return None
    empty = build_tensor(builder, TensorType(element_of(value.type), shape))
    is_filled = isinstance(op, FillOp)
    return builder.insert(FillOp(op.operands[:1], [empty])).res[0] if is_filled else empty


def build_empty_like(builder: Builder, like: SSAValue, element: Attribute) -> SSAValue:
    """Build a `tensor.empty` in the shape of another tensor, whose sizes may be dynamic."""
    shape = shape_of(like.type)
    dynamic = (axis for axis, size in enumerate(shape) if size == DYNAMIC_INDEX)
    axes = [build_index(builder, Expr.of(axis)) for axis in dynamic]
    sizes = [builder.insert(tensor.DimOp(like, axis)).result for axis in axes]
    return builder.insert(tensor.EmptyOp(sizes, TensorType(element, shape))).tensor


def build_cast(builder: Builder, source: SSAValue, target: SSAValue) -> Sequence[SSAValue]:
    """Convert each element of a tensor or a memref to the element type of `target`."""

    def body(inner: Builder, values: Sequence[SSAValue]) -> SSAValue:
        return build_conversion(inner, values[0], values[1].type)

    return build_pointwise(builder, [source], target, body)


def build_transpose(builder: Builder, source: SSAValue, order: Sequence[int]) -> SSAValue:
    """Build `numpy.transpose` of a tensor of known sizes. Moving only unit axes is a reshape."""
    old, rank = shape_of(source.type), len(order)
    shape, moved = tuple(old[axis] for axis in order), [axis for axis in order if old[axis] > 1]
    if moved == sorted(moved):
        return build_reshape(builder, source, shape)
    output = build_tensor(builder, TensorType(element_of(source.type), shape))
    maps = transpose_maps(order, rank)
    return build_generic(builder, [source], [output], maps, lambda _, values: values[0])[0]


def build_extract(builder: Builder, source: SSAValue, at: Sequence[SSAValue]) -> SSAValue:
    return builder.insert(tensor.ExtractOp(source, at, element_of(source.type))).result


def build_updates(host: Builder, initial: SSAValue, shape: Shape, update: Update) -> SSAValue:
    """Loops over `shape`, each of whose iterations replaces one element of a tensor."""
    zero, one, *stops = (build_index(host, Expr.of(n)) for n in (0, 1, *(shape or (1,))))

    def nest(builder: Builder, carried: SSAValue, at: list[SSAValue]) -> SSAValue:
        if len(at) == len(stops):
            value, place = update(builder, carried, at[: len(shape)])
            return builder.insert(tensor.InsertOp(value, carried, place)).result
        block = Block(arg_types=[INDEX, carried.type])
        inner = Builder(InsertPoint.at_end(block))
        inner.insert(scf.YieldOp(nest(inner, block.args[1], [*at, block.args[0]])))
        return builder.insert(scf.ForOp(zero, stops[len(at)], one, [carried], block)).res[0]

    return nest(host, initial, [])


def build_fold(builder: Builder, count: int, initial: SSAValue, step: ScalarBody) -> SSAValue:
    """Build a loop that carries one value. `step` is given the loop's variable and that value."""
    start, stop, one = (build_index(builder, Expr.of(n)) for n in (0, count, 1))
    block = Block(arg_types=[INDEX, initial.type])
    inner = Builder(InsertPoint.at_end(block))
    inner.insert(scf.YieldOp(step(inner, block.args)))
    return builder.insert(scf.ForOp(start, stop, one, [initial], block)).res[0]


def build_reshape(builder: Builder, source: SSAValue, shape: Shape) -> SSAValue:
    """Build a collapse and an expand, of as few axes as can be: 2x6x4 to 2x4x6 keeps the first."""
    old, element = shape_of(source.type), element_of(source.type)
    cuts = sorted(set(accumulate(old, mul)) & set(accumulate(shape, mul)) - {1})
    middle = tuple(cut // previous for cut, previous in zip(cuts, (1, *cuts), strict=False))
    if old == shape:
        return source
    for direct in (old, shape):
        if reassociation(direct, old) is not None and reassociation(direct, shape) is not None:
            middle = direct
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
