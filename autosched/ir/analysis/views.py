"""Strided views: reading a chain of view ops as one layout, and building the ops for one."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import accumulate
from math import prod
from operator import mul
from typing import cast

from xdsl.builder import Builder
from xdsl.dialects import memref
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    IntegerAttr,
    i64,
)
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap

from autosched.ir.analysis.expr import Expr, dot
from autosched.ir.analysis.loops import ancestor_in, before, block_of, index_of, name_of
from autosched.ir.analysis.memo import memoized
from autosched.ir.analysis.proofs import within
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dtypes import Shape, element_of, memref_type, row_major, shape_of, space_of
from autosched.ir.upstream.syntax import CollapseShapeOp, ExpandShapeOp, TransposeOp

View = (
    memref.SubviewOp
    | memref.ExpandShapeOp
    | memref.CollapseShapeOp
    | memref.ReinterpretCastOp
    | memref.CastOp
    | TransposeOp
)
_VIEWS = Kinds(View)


@dataclass(frozen=True)
class Layout:
    """Where the elements of a view lie in the contiguous memref that owns them."""

    root: SSAValue
    offset: Expr
    shape: Shape
    strides: Shape

    def address(self, indices: Sequence[Expr]) -> Expr:
        return (self.offset + dot(indices, self.strides)).recombined()

    def indices_of(self, address: Expr) -> list[Expr] | None:
        """The indices at which an address lies, if it is certain to be one of these elements."""
        rest, indices = (address - self.offset).recombined(), [Expr()] * len(self.shape)
        for axis in sorted(range(len(self.shape)), key=lambda axis: -self.strides[axis]):
            if self.shape[axis] > 1 and self.strides[axis]:
                indices[axis], rest = rest // self.strides[axis], rest % self.strides[axis]
        return indices if rest == Expr() and all(map(within, indices, self.shape)) else None

    def at(self, leading: Sequence[Expr]) -> "Layout":
        """What remains when the leading indices are given."""
        rank = len(leading)
        return Layout(self.root, self.address(leading), self.shape[rank:], self.strides[rank:])


def root_of(value: SSAValue) -> SSAValue:
    """Return the memref that a chain of views starts from."""
    while _VIEWS[type(owner := value.owner)]:
        value = cast(Operation, owner).operands[0]
    return value


@memoized
def layout_of(value: SSAValue) -> Layout:
    """Fold a chain of views into one layout. Raises ValueError if one does not suit its source."""
    op, shape = value.owner, shape_of(value.type)
    if not (_VIEWS[type(op)] and isinstance(op, View)):
        return Layout(value, Expr(), shape, row_major(shape))
    source = layout_of(op.operands[0])
    match op:
        case memref.SubviewOp():
            offsets, steps, kept = _slices_of(op)
            strides = tuple(source.strides[axis] * steps[axis] for axis in kept)
            return Layout(source.root, source.address(offsets), shape, strides)
        case memref.ReinterpretCastOp():
            (offset,), _, strides = _offsets_sizes_strides(op)
            return Layout(source.root, offset, shape, _constants(strides))
        case TransposeOp():
            source = replace(
                source,
                shape=tuple(source.shape[axis] for axis in op.order),
                strides=tuple(source.strides[axis] for axis in op.order),
            )
        case memref.ExpandShapeOp() | memref.CollapseShapeOp():
            return Layout(source.root, source.offset, shape, _reshaped(source, shape))
        case _:
            pass
    if source.shape != shape:
        raise ValueError(f"the result should have the shape {list(source.shape)}")
    return source


def _offsets_sizes_strides(
    op: memref.SubviewOp | memref.ReinterpretCastOp,
) -> list[tuple[Expr, ...]]:
    """A view's offsets, sizes and strides, whose dynamic entries are its operands in order."""
    _, *dynamic = op.operands
    values = map(index_of, dynamic)
    return [
        tuple(next(values) if n == DYNAMIC_INDEX else Expr(None, n) for n in static.get_values())
        for static in (op.static_offsets, op.static_sizes, op.static_strides)
    ]


def _constants(values: Sequence[Expr]) -> Shape:
    if any(value.terms for value in values):
        raise ValueError("sizes and strides must be constants")
    return tuple(value.constant for value in values)


@memoized
def _slices_of(op: memref.SubviewOp) -> tuple[Sequence[Expr], Shape, list[int]]:
    """A subview's offset and step on each axis of its source, and the axes that it keeps."""
    offsets, sizes, steps = _offsets_sizes_strides(op)
    extents, source = _constants(sizes), op.operands[0].type
    if {len(offsets), len(sizes), len(steps)} != {rank := len(shape_of(source))}:
        raise ValueError(f"{source} takes {rank} offsets, sizes and strides")
    kept = kept_axes(extents, shape_of(op.results[0].type))
    return offsets, _constants(steps), kept


def indices_in_source(op: memref.SubviewOp, indices: Sequence[Expr]) -> list[Expr]:
    """Where in a subview's source an element of its result lies."""
    offsets, steps, kept = _slices_of(op)
    at = dict(zip(kept, indices, strict=True))
    return [x + at[axis] * steps[axis] if axis in at else x for axis, x in enumerate(offsets)]


def kept_axes(sizes: Sequence[int], shape: Shape) -> list[int]:
    """The axes of a slice that remain in its result, which may drop axes of size 1."""
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        if shape[len(kept) : len(kept) + 1] == (size,):
            kept.append(axis)
    if len(kept) < len(shape) or prod(sizes) != prod(shape):
        raise ValueError(f"a slice of sizes {list(sizes)} cannot have the shape {list(shape)}")
    return kept


def _reshaped(source: Layout, shape: Shape) -> Shape:
    if prod(shape) != prod(source.shape):
        raise ValueError(f"{prod(source.shape)} elements cannot take the shape {list(shape)}")
    runs = [(n, s) for n, s in zip(source.shape, source.strides, strict=True) if n > 1]
    strides: list[int] = []
    left, stride = 1, 1
    for extent in reversed(shape):
        while left % extent:
            size, outer = runs.pop()
            if left > 1 and outer != stride * left:
                raise ValueError("these axes are not contiguous, so they cannot be merged")
            left, stride = left * size, stride if left > 1 else outer
        strides.insert(0, stride)
        left, stride = left // extent, stride * extent
    return tuple(strides)


def place(window: Layout, user: Operation, hint: SSAValue) -> tuple[SSAValue, tuple[Expr, ...]]:
    """A view and leading indices that reach a window, which may move with bounded variables.

    `hint` or one of its sources serves if it can. New views stand outside the host loops.
    """
    boundaries = row_major(shape_of(window.root.type))
    offset = window.offset.low
    axes: list[tuple[Expr, int, int]] = []
    for index, extent, stride in sorted(window.offset.as_axes(), key=lambda axis: -axis[2]):
        if axes and axes[-1][2] == extent * stride and axes[-1][2] not in boundaries:
            outer, outer_extent, _ = axes.pop()
            index, extent = (outer * extent + index).recombined(), outer_extent * extent
        axes.append((index, extent, stride))
    shape = (*(axis[1] for axis in axes), *window.shape)
    strides = (*(axis[2] for axis in axes), *window.strides)
    reach = sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    if offset < 0 or offset + reach >= prod(shape_of(window.root.type)):
        raise ValueError(f"the leaves' parts of {name_of(window.root)} are no strided view of it")
    wanted = Layout(window.root, Expr.of(offset), shape, strides)
    while layout_of(hint) != wanted and isinstance(hint.owner, View):
        hint = hint.owner.operands[0]
    if layout_of(hint) != wanted:
        hint = _build_view(before(ancestor_in(block_of(window.root), user)), wanted)
    return hint, tuple(axis[0] for axis in axes)


def _build_view(builder: Builder, layout: Layout) -> SSAValue:
    """A reshape and a transpose where those suffice, and a `reinterpret_cast` otherwise."""
    root, shape, strides = layout.root, layout.shape, layout.strides
    order = sorted(range(len(shape)), key=lambda axis: (-strides[axis], -shape[axis]))
    stored = tuple(shape[axis] for axis in order)
    whole = prod(shape) == prod(shape_of(root.type)) and layout.offset == Expr()
    offset = layout.offset.constant
    result = memref_type(element_of(root.type), shape, strides, offset, space_of(root.type))
    if not whole or tuple(strides[axis] for axis in order) != row_major(stored):
        cast = memref.ReinterpretCastOp.from_dynamic(root, [offset], shape, strides, result)
        return _insert(builder, cast)
    view = reshape(builder, root, stored)
    if order == sorted(order):
        return view
    dims = tuple(AffineExpr.dimension(order.index(axis)) for axis in range(len(order)))
    return _insert(builder, TransposeOp(view, AffineMapAttr(AffineMap(len(dims), 0, dims)), result))


def reshape(builder: Builder, source: SSAValue, shape: Shape) -> SSAValue:
    """A contiguous memref in another shape."""
    old = shape_of(source.type)
    result = memref_type(element_of(source.type), shape, space=space_of(source.type))
    if old == shape:
        return source
    if (groups := reassociation(old, shape)) is not None:
        return _insert(builder, ExpandShapeOp.get(source, groups, result))
    if (groups := reassociation(shape, old)) is not None:
        collapse = CollapseShapeOp.create(
            operands=[source], result_types=[result], properties={"reassociation": groups}
        )
        return _insert(builder, collapse)
    return reshape(builder, reshape(builder, source, (prod(shape),)), shape)


@lru_cache(maxsize=4096)
def reassociation(coarse: Shape, fine: Shape) -> ArrayAttr[ArrayAttr[IntegerAttr]] | None:
    """The axes of `fine` that make up each axis of `coarse`, if they line up."""
    sizes = list(accumulate(fine, mul))
    groups: list[range] = []
    start = 0
    for axis, size in enumerate(accumulate(coarse, mul)):
        if size not in sizes[start:]:
            return None
        stop = len(fine) if axis == len(coarse) - 1 else sizes.index(size, start) + 1
        groups.append(range(start, stop))
        start = stop
    return as_groups(groups) if prod(coarse) == prod(fine) else None


def as_groups(groups: Iterable[Iterable[int]]) -> ArrayAttr[ArrayAttr[IntegerAttr]]:
    return ArrayAttr([ArrayAttr([IntegerAttr(axis, i64) for axis in group]) for group in groups])


def _insert(builder: Builder, view: Operation) -> SSAValue:
    result = builder.insert(view).results[0]
    result.name_hint = view.operands[0].name_hint
    return result
