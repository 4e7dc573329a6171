"""The shape that a plan gives each buffer, and where the leaves' parts of it lie on the host.

This follows what `pad`, `split_reduction` and `peel_right` do to an operand's window.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd, prod
from typing import Any, NamedTuple

from autosched.ir.dtypes import Shape
from autosched.machines.upmem.space.tiles import start_step
from autosched.space.plan import Plan, split_classes
from autosched.space.summary import Buffer, Span, StagedTile

Strided = tuple[int, int]
"""An extent and its stride."""


class _Axis(NamedTuple):
    sources: tuple[int, ...]
    """The axes of the summary's buffer that it joins, as where windows overlap."""
    step: int
    """It keeps only every so-manyth element of them."""
    stride: int

    def span(self, spans: Sequence[Span], base: int) -> Span:
        """Join sizes, whose neutral `base` is 1, or origins, whose is 0."""
        joined = [spans[source] for source in self.sources]
        strides = tuple((n, s // self.step) for span in joined for n, s in span.strides)
        return Span(base + sum(span.base - base for span in joined) // self.step, strides)


@dataclass(frozen=True)
class Geometry:
    """One buffer under one plan."""

    buffer: Buffer
    plan: Plan

    @cached_property
    def sizes(self) -> list[int]:
        """The extent of each class, with its padding."""
        placement, classes = self.plan.placement, self.plan.summary.classes
        padded = [a * b for a, b in zip(placement.spread, placement.tile, strict=True)]
        return [*padded, *(model.extent for model in classes[len(padded) :])]

    @cached_property
    def is_padded(self) -> bool:
        classes = self.plan.summary.classes
        return any(self.sizes[n] > classes[n].extent for n in self.buffer.classes)

    @cached_property
    def partials(self) -> list[int]:
        """The split reductions whose leaves each write partial results of this output."""
        reduction = self.buffer.reduction
        return [n for n in split_classes(self.plan) if reduction and n in reduction.classes]

    @cached_property
    def _spans(self) -> tuple[Span, ...]:
        return self.buffer.used if self._is_narrowed and self.buffer.used else self.buffer.spans

    @property
    def _is_narrowed(self) -> bool:
        """Whether a loop that moves over it leaves the kernel, which cuts it to what is used."""
        plan = self.plan
        loops = range(plan.summary.dims, plan.summary.outer)
        return any(plan.leaf[n] < self.sizes[n] for n in loops if n in self.buffer.classes)

    @cached_property
    def _strides(self) -> list[int]:
        """The host's stride of each of the summary's axes. A copy keeps their order in memory."""
        buffer = self.buffer
        strides = list(buffer.host.strides) if buffer.host else [1] * len(buffer.spans)
        if buffer.host and not (self.is_padded or self.partials):
            return strides
        dims = self.plan.summary.dims
        sizes = [*self.sizes[:dims], *self.plan.leaf[dims:]] if self.partials else self.sizes
        unit = 1
        for axis in sorted(range(len(strides)), key=lambda axis: (abs(strides[axis]), -axis)):
            strides[axis], unit = unit, unit * buffer.spans[axis].size(sizes)
        return strides

    @cached_property
    def _axes(self) -> list[_Axis]:
        """A leaf's axes of more than one element."""
        dims, leaf = self.plan.summary.dims, self.plan.leaf
        found: dict[int, _Axis] = {}
        is_dim = [bool(span.strides) and span.strides[0][0] < dims for span in self._spans]
        # The kernel's own axes come first, and the dimensions are peeled from the last.
        order = sorted(
            range(len(is_dim)), key=lambda a: is_dim[a] and dims - self._spans[a].strides[0][0]
        )
        for axis in (axis for axis in order if self._spans[axis].size(leaf) > 1):
            span, step = self._spans[axis], 1
            if self._is_narrowed and span.base == 1:
                step = gcd(*(stride for n, stride in span.strides if leaf[n] > 1))
            stride = abs(self._strides[axis]) * step
            sliding = [a for a in sorted(found) if is_dim[axis] and found[a].stride == stride]
            if sliding and found[sliding[0]].step == 1:
                other = found[sliding[0]]
                found[sliding[0]] = other._replace(sources=(*other.sources, axis))
            else:
                found[axis] = _Axis((axis,), step, stride)
        return [found[axis] for axis in sorted(found)]

    @cached_property
    def shape(self) -> Shape:
        return tuple(axis.span(self._spans, 1).size(self.plan.leaf) for axis in self._axes)

    @property
    def leaf_axes(self) -> list[Strided]:
        return [(size, axis.stride) for size, axis in zip(self.shape, self._axes, strict=True)]

    def tile(self, tile: StagedTile, sizes: Sequence[Any]) -> tuple[list[Any], Any]:
        """Return the shape of a tile, and a number that divides each start of its rows."""
        shape = [axis.span(tile.spans, 1).size(sizes) for axis in self._axes]
        if not shape:
            return shape, 0
        origin = self._axes[-1].span(tile.origins, 0)
        if self._is_narrowed:  # The buffer then starts where the leaf's first tile does.
            origin = Span(0, tuple((n, abs(stride)) for n, stride in origin.strides))
        return shape, start_step(origin, sizes, self.plan.leaf)

    def stride_of(self, number: int) -> int:
        """Return how far on the host the part of the next leaf along a class lies."""
        if number in self.partials:  # Each split puts its partials outside those of the earlier.
            spread = self.plan.placement.spread
            earlier = self.partials[: self.partials.index(number)]
            return self.partial_elements * prod(spread[n] for n in earlier)
        pairs = zip(self.buffer.spans, self._strides, strict=True)
        stride = sum(s * unit for span, unit in pairs for n, s in span.strides if n == number)
        return stride * self.plan.placement.tile[number]

    @cached_property
    def partial_elements(self) -> int:
        """The size of one partial result."""
        dims = self.plan.summary.dims
        loops = (*self.plan.placement.tile[dims:], *self.sizes[self.plan.summary.outer :])
        return prod(self.buffer.shape([*self.sizes[:dims], *loops]))

    @cached_property
    def levels(self) -> list[list[Strided]]:
        """For each level, the parts of classes that it spreads, outermost first."""
        return self.levels_of(self.plan.placement.factors)

    def levels_of(self, factors: Sequence[Sequence[int]]) -> list[list[Strided]]:
        classes = [*range(self.plan.summary.dims), *split_classes(self.plan)]
        strides = {n: self.stride_of(n) for n in classes}
        return [
            joined(
                [(row[n], strides[n] * prod(r[n] for r in factors[level + 1 :])) for n in classes]
            )
            for level, row in enumerate(factors)
        ]


def joined(axes: Sequence[Strided]) -> list[Strided]:
    """Drop axes of one element, and make one of each two that continue each other."""
    found: list[Strided] = []
    for extent, stride in (axis for axis in axes if axis[0] > 1):
        if found and found[-1][1] == extent * stride:
            extent *= found.pop()[0]
        found.append((extent, stride))
    return found
