"""`pack` as a pad, a reshape and a transpose; and `unpack` as the way back."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.ir import Block, Region, SSAValue

from autosched.ir.analysis.loops import before
from autosched.ir.dtypes import INDEX, Shape, element_of, shape_of
from autosched.ir.scalars import constant_of
from autosched.ir.upstream.frameworks import PackOp
from autosched.passes.generic import build_reshape, build_transpose


def decompose_pack(op: PackOp) -> Sequence[SSAValue]:
    """Build the op's other form before it, and return the result. Raises ValueError."""
    builder, packs = before(op), op.name.endswith(".pack")
    source, target, *others = op.operands
    if not all(isinstance(value.type, TensorType) for value in (source, target)):
        raise ValueError("it is supported on tensors alone")
    if element_of(source.type) != element_of(target.type) or op.result_types != (target.type,):
        raise ValueError("its source, destination and result must have one element type")
    plain, packed = shape_of(source.type), shape_of(target.type)
    if not packs:
        plain, packed = packed, plain
    order = _packed_order(op, len(plain))
    tiles = _tile_sizes(op, others)
    if len(packed) != len(order) or packed[len(plain) :] != tiles:
        raise ValueError(f"tiles of {list(tiles)} do not give the shape {list(packed)}")
    split = tuple(packed[order.index(axis)] for axis in range(len(order)))
    padded = _merged(split, len(plain), op.integers("inner_dims_pos"))
    for axis, (size, room) in enumerate(zip(plain, padded, strict=True)):
        if room < size or (room > size and axis not in op.integers("inner_dims_pos")):
            raise ValueError(f"the shape {list(packed)} does not hold the tiles of {list(plain)}")
    if packs:
        whole = source if padded == plain else _pad(builder, source, padded, others)
        return [build_transpose(builder, build_reshape(builder, whole, split), order)]
    inverse = [order.index(axis) for axis in range(len(order))]
    whole = build_reshape(builder, build_transpose(builder, source, inverse), padded)
    if padded == plain:
        return [whole]
    cut = tensor.ExtractSliceOp(whole, [0] * len(plain), plain, [1] * len(plain), target.type)
    return builder.insert(cut).results


def _tile_sizes(op: PackOp, others: list[SSAValue]) -> Shape:
    """Return the tile sizes. The dynamic ones are taken off the end of `others`."""
    sizes = op.integers("static_inner_tiles")
    for position in reversed(range(len(sizes))):
        if sizes[position] == DYNAMIC_INDEX:
            if (size := constant_of(others.pop())) is None:
                raise ValueError("its tile sizes must be constants")
            sizes[position] = int(size)
    return tuple(sizes)


def _packed_order(op: PackOp, rank: int) -> list[int]:
    """Return the packed axes, as axes of the tensor in which each tile follows its outer axis."""
    tiled, outer = op.integers("inner_dims_pos"), op.integers("outer_dims_perm") or range(rank)
    if sorted(outer) != list(range(rank)):
        raise ValueError(f"outer_dims_perm is no order of {rank} axes")
    if len(set(tiled)) < len(tiled) or not set(tiled) <= set(range(rank)):
        raise ValueError(f"inner_dims_pos must name distinct axes below {rank}")
    starts = [axis + sum(other < axis for other in tiled) for axis in range(rank)]
    return [starts[axis] for axis in outer] + [starts[axis] + 1 for axis in tiled]


def _merged(split: Shape, rank: int, tiled: Sequence[int]) -> Shape:
    sizes = iter(split)
    return tuple(next(sizes) * (next(sizes) if axis in tiled else 1) for axis in range(rank))


def _pad(builder: Builder, source: SSAValue, shape: Shape, padding: list[SSAValue]) -> SSAValue:
    if [value.type for value in padding] != [element_of(source.type)]:
        raise ValueError("the tiles overhang, so it needs a padding_value of the element type")
    body = Region(Block([tensor.YieldOp(padding[0])], arg_types=[INDEX] * len(shape)))
    high = [new - old for new, old in zip(shape, shape_of(source.type), strict=True)]
    result = TensorType(element_of(source.type), shape)
    return builder.insert(tensor.PadOp(source, [], [], body, [0] * len(shape), high, result)).result
