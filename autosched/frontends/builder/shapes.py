"""The ops that move elements without computing: reshapes, slices, gathers and scatters."""

from collections.abc import Sequence
from math import prod

from xdsl.builder import Builder
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Block, Region, SSAValue

from autosched.frontends.builder.program import build_loops, current
from autosched.frontends.builder.tensors import (
    Tensor,
    binary_op,
    check_number,
    first_of_one_dtype,
    holds_floats,
    tensor_value,
)
from autosched.ir.analysis.views import as_groups
from autosched.ir.dtypes import INDEX, Shape, element_of, shape_of
from autosched.ir.scalars import build_constant
from autosched.ir.upstream.syntax import TensorExpandShapeOp
from autosched.passes.generic import (
    Insertion,
    build_extract,
    build_reshape,
    build_size,
    build_updates,
)

_COMBINERS = {"add": "+", "mul": "*", "min": "min", "max": "max", "set": None}


def axis_of(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise ValueError(f"there is no axis {axis} among {rank}")
    return axis % rank


def static_shape(x: Tensor) -> Shape:
    if None in x.shape:
        raise ValueError(f"this op needs known sizes, not {x}")
    return shape_of(tensor_value(x).type)


def _like(x: Tensor, shape: Sequence[int]) -> TensorType:
    return TensorType(element_of(tensor_value(x).type), shape)


def broadcast(x: Tensor, axes: int | Sequence[int] | Sequence[bool]) -> Tensor:
    """With new unit axes: at these positions of the result, or where these flags are true."""
    axes = [axes] if isinstance(axes, int) else list(axes)
    if axes and all(isinstance(flag, bool) for flag in axes):
        if axes.count(False) != len(x.shape):
            raise ValueError(f"{x} needs one False for each of its axes")
        axes = [axis for axis, flag in enumerate(axes) if flag]
    rank, old = len(x.shape) + len(axes), shape_of(tensor_value(x).type)
    kept = sorted(set(range(rank)) - {axis_of(axis, rank) for axis in axes})
    if len(kept) != len(old):
        raise ValueError(f"an axis is given twice in {axes}")
    if not axes:
        return x
    shape = [old[kept.index(axis)] if axis in kept else 1 for axis in range(rank)]
    ends = [*kept[1:], rank][: len(kept)]
    groups = as_groups(map(range, [0, *ends][: len(kept)], ends))
    dynamic = (axis for axis, n in enumerate(old) if n == DYNAMIC_INDEX)
    sizes = [build_size(current().builder, tensor_value(x), axis) for axis in dynamic]
    op = TensorExpandShapeOp(tensor_value(x), sizes, groups, shape, _like(x, shape))
    return Tensor(current().builder.insert(op).result)


def reshape(x: Tensor, shape: Sequence[int]) -> Tensor:
    """As `numpy.reshape`; one size may be -1."""
    size = prod(static_shape(x))
    full = tuple(size // (-prod(shape) or 1) if n == -1 else n for n in shape)
    if prod(full) != size or min(full, default=1) < 1:
        raise ValueError(f"{x} cannot take the shape {list(shape)}")
    return Tensor(build_reshape(current().builder, tensor_value(x), full))


def slice(x: Tensor, ranges: Sequence[Sequence[int | None] | None]) -> Tensor:
    """For each leading axis `(start, stop)` or `(start, stop, step)`, or None for all of it."""
    shape = static_shape(x)
    if len(ranges) > len(shape):
        raise ValueError(f"{x} has fewer than {len(ranges)} axes")
    spans = [range(extent) for extent in shape]
    for axis, given in enumerate(ranges):
        start, stop, step = (*(given or ()), None, None, None)[:3]
        spans[axis] = spans[axis][start:stop:step]
        if not spans[axis] or spans[axis].step < 1:
            raise ValueError(
                f"the range {given} of axis {axis} must run forwards, and not be empty"
            )
    starts, steps, sizes = [s.start for s in spans], [s.step for s in spans], list(map(len, spans))
    op = tensor.ExtractSliceOp(tensor_value(x), starts, sizes, steps, _like(x, sizes))
    return Tensor(current().builder.insert(op).result)


def pad(x: Tensor, widths: Sequence[tuple[int, int]], value: float = 0) -> Tensor:
    """As `numpy.pad` with a constant: `(before, after)` for each axis."""
    shape, builder = static_shape(x), current().builder
    if len(widths) != len(shape) or any(n < 0 for pair in widths for n in pair):
        raise ValueError(f"{x} needs one pair of widths from 0 for each axis")
    filler = build_constant(
        builder,
        check_number(value, element_of(tensor_value(x).type)),
        element_of(tensor_value(x).type),
    )
    body = Region(Block([tensor.YieldOp(filler)], arg_types=[INDEX] * len(shape)))
    result = _like(x, [n + sum(pair) for n, pair in zip(shape, widths, strict=True)])
    low, high = [pair[0] for pair in widths], [pair[1] for pair in widths]
    return Tensor(
        builder.insert(tensor.PadOp(tensor_value(x), [], [], body, low, high, result)).result
    )


def concat(parts: Sequence[Tensor], axis: int = 0) -> Tensor:
    """As `numpy.concatenate`."""
    first = first_of_one_dtype(parts)
    axis, shapes = axis_of(axis, len(first.shape)), list(map(static_shape, parts))
    if len({(len(shape), shape[:axis], shape[axis + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"{list(parts)} differ in more than axis {axis}")
    shape = (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])
    op = tensor.ConcatOp(list(map(tensor_value, parts)), axis, _like(first, shape))
    return Tensor(current().builder.insert(op).result)


def _check_indices(indices: Tensor) -> None:
    if tensor_value(indices) and (holds_floats(indices) or indices.dtype == "i1"):
        raise ValueError(f"indices must be integers, not {indices}")


def gather(x: Tensor, indices: Tensor, axis: int = 0) -> Tensor:
    """As `numpy.take`, with indices from 0."""
    _check_indices(indices)
    axis, inner = axis_of(axis, len(x.shape)), len(indices.shape)
    loops = {a: a if a < axis else a + inner - 1 for a in range(len(x.shape)) if a != axis}

    def body(builder: Builder, arguments: Sequence[SSAValue]) -> SSAValue:
        at: list[SSAValue] = [builder.insert(IndexOp(loop)).result for loop in loops.values()]
        at.insert(axis, builder.insert(arith.IndexCastOp(arguments[0], INDEX)).result)
        return build_extract(builder, tensor_value(x), at)

    inputs = [(tensor_value(indices), range(axis, axis + inner))]
    known = {loop: (tensor_value(x), position) for position, loop in loops.items()}
    element = element_of(tensor_value(x).type)
    return Tensor(build_loops(inputs, range(len(loops) + inner), element, body, known=known))


def scatter(
    x: Tensor, indices: Tensor, updates: Tensor | float, axis: int = 0, combine: str = "add"
) -> Tensor:
    """`x` with `updates` combined into the elements that `gather` would take.

    `combine` is add, mul, min, max or set. Of colliding updates that set, the last stays.
    """
    _check_indices(indices)
    first_of_one_dtype([x, updates])
    axis, element = axis_of(axis, len(x.shape)), element_of(tensor_value(x).type)
    shape = (*static_shape(x)[:axis], *static_shape(indices), *static_shape(x)[axis + 1 :])
    if combine not in _COMBINERS:
        raise ValueError(f"combine must be one of {', '.join(_COMBINERS)}, not {combine!r}")
    if isinstance(updates, Tensor) and updates.shape != shape:
        raise ValueError(f"the updates need the shape {shape}, not {updates.shape}")
    end = axis + len(indices.shape)

    def update(builder: Builder, carried: SSAValue, at: list[SSAValue]) -> Insertion:
        key = build_extract(builder, tensor_value(indices), at[axis:end])
        place = [*at[:axis], builder.insert(arith.IndexCastOp(key, INDEX)).result, *at[end:]]
        if isinstance(updates, Tensor):
            value = build_extract(builder, tensor_value(updates), at)
        else:
            value = build_constant(builder, check_number(updates, element), element)
        if name := _COMBINERS[combine]:
            old = build_extract(builder, carried, place)
            value = builder.insert(binary_op(name, x)(old, value)).results[0]
        return value, place

    return Tensor(build_updates(current().builder, tensor_value(x), shape, update))
