"""The shape that a plan gives each buffer, and where the leaves' parts of it lie on the host.

This follows what `pad`, `split_reduction` and `peel_right` do to an operand's window.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from math import gcd, prod
from operator import or_
from typing import NamedTuple

from autosched.ir.dtypes import row_major
from autosched.space.footprints import is_dense
from autosched.space.plan import Plan
from autosched.space.summary import Buffer, Span
from autosched.targets.alignment import slot_bytes
from autosched.targets.batched import Batched, anywhere, where

Strided = tuple[Batched, Batched]
"""An extent and its stride."""


class LeafAxis(NamedTuple):
    sources: tuple[int, ...]
    """The axes of the summary's buffer that it joins, as where windows overlap."""
    step: int
    """It keeps only every so-manyth element of them."""
    stride: Batched

    def span(self, spans: Sequence[Span], base: int) -> Span:
        """Join sizes, whose neutral `base` is 1, or origins, whose is 0."""
        joined = [spans[source] for source in self.sources]
        strides = tuple((n, s // self.step) for span in joined for n, s in span.strides)
        return Span(base + sum(span.base - base for span in joined) // self.step, strides)


@dataclass(frozen=True)
class Geometry:
    """One buffer under a plan, or under a batch of plans. A batch has axes only if it is dense."""

    buffer: Buffer
    plan: Plan

    @cached_property
    def is_padded(self) -> Batched:
        classes, padded = self.plan.summary.classes, self.plan.padded
        return reduce(or_, (padded[n] > classes[n].extent for n in self.buffer.classes), False)

    @cached_property
    def partials(self) -> list[int]:
        """The split reductions whose leaves each write partial results of this output."""
        reduction = self.buffer.reduction
        return [n for n in self.plan.split if reduction and n in reduction.classes]

    @cached_property
    def is_split(self) -> Batched:
        return prod(self.plan.placement.spread[n] for n in self.partials) > 1

    @cached_property
    def is_copy(self) -> Batched:
        """Whether the transfers move an array that a step has made, and not the user's."""
        return self.is_padded | self.is_split

    @cached_property
    def is_narrowed(self) -> bool:
        """Whether a loop that moves over it leaves the kernel, which cuts it to what is used."""
        plan = self.plan
        loops = range(plan.summary.dims, plan.summary.outer)
        return any(plan.leaf[n] < plan.padded[n] for n in loops if n in self.buffer.classes)

    @cached_property
    def _spans(self) -> tuple[Span, ...]:
        buffer = self.buffer
        is_cut = buffer.used and not is_dense(buffer) and self.is_narrowed
        return buffer.used if is_cut else buffer.spans

    @cached_property
    def copy_strides(self) -> list[Batched]:
        """The stride of each of the summary's axes in a copy, which keeps their order in memory."""
        buffer, plan, dims = self.buffer, self.plan, self.plan.summary.dims
        loops = zip(plan.leaf[dims:], plan.padded[dims:], strict=True)
        sizes = [*plan.padded[:dims], *(where(self.is_split, *pair) for pair in loops)]
        strides, unit = list(buffer.host.strides) if buffer.host else [1] * len(buffer.spans), 1
        for axis in sorted(range(len(strides)), key=lambda axis: (abs(strides[axis]), -axis)):
            strides[axis], unit = unit, unit * buffer.spans[axis].size(sizes)
        return strides

    @cached_property
    def padding(self) -> tuple[tuple[int, int, int, bool], ...]:
        """Of one plan's padded copy, each axis's stride on the host, its real and padded size, and
        whether zeros pad it. Two copies of an array that agree in this hold the same."""
        buffer, classes = self.buffer, self.plan.summary.classes
        if not (self.is_padded and buffer.host):
            return ()
        found: list[tuple[int, int, int, bool]] = []
        for span, stride in zip(buffer.spans, buffer.host.strides, strict=True):
            real, size = span.size([x.extent for x in classes]), span.size(self.plan.padded)
            has_zeros = size > real and any(classes[n].pads_with_zeros for n, _ in span.strides)
            found += [(stride, real, size, has_zeros)] if size > 1 else []
        return tuple(sorted(found, key=lambda axis: -abs(axis[0])))

    @cached_property
    def first_class(self) -> int | None:
        """The class of the first axis in memory, if the operand lies there without gaps."""
        buffer, extents = self.buffer, [model.extent for model in self.plan.summary.classes]
        if not (buffer.host and is_dense(buffer)):
            return None
        axes = zip(buffer.host.strides, buffer.shape(extents), buffer.spans, strict=True)
        wide = sorted((axis for axis in axes if axis[1] > 1), key=lambda axis: -axis[0])
        is_whole = row_major(tuple(size for _, size, _ in wide)) == tuple(x for x, _, _ in wide)
        return wide[0][2].strides[0][0] if wide and is_whole and wide[0][2].strides else None

    @cached_property
    def _strides(self) -> Sequence[Batched]:
        """The host's stride of each of the summary's axes."""
        if (host := self.buffer.host) is None:
            return self.copy_strides
        if not anywhere(self.is_copy):
            return host.strides
        return [
            where(self.is_copy, *pair) for pair in zip(self.copy_strides, host.strides, strict=True)
        ]

    @cached_property
    def axes(self) -> list[LeafAxis]:
        """A leaf's axes of more than one element."""
        dims, leaf, spans = self.plan.summary.dims, self.plan.leaf, self._spans
        wide = [axis for axis, span in enumerate(spans) if anywhere(span.size(leaf) > 1)]
        if is_dense(self.buffer):
            return [LeafAxis((axis,), 1, self._strides[axis]) for axis in wide]
        found: dict[int, LeafAxis] = {}
        is_dim = [bool(span.strides) and span.strides[0][0] < dims for span in spans]
        # The kernel's own axes come first, and the dimensions are peeled from the last.
        for axis in sorted(wide, key=lambda a: is_dim[a] and dims - spans[a].strides[0][0]):
            span, step = spans[axis], 1
            if self.is_narrowed and span.base == 1:
                step = gcd(*(stride for n, stride in span.strides if leaf[n] > 1))
            stride = abs(self._strides[axis]) * step
            sliding = [a for a in sorted(found) if is_dim[axis] and found[a].stride == stride]
            if sliding and found[sliding[0]].step == 1:
                other = found[sliding[0]]
                found[sliding[0]] = other._replace(sources=(*other.sources, axis))
            else:
                found[axis] = LeafAxis((axis,), step, stride)
        return [found[axis] for axis in sorted(found)]

    @cached_property
    def shape(self) -> tuple[Batched, ...]:
        return tuple(axis.span(self._spans, 1).size(self.plan.leaf) for axis in self.axes)

    @cached_property
    def slot_bytes(self) -> Batched:
        return slot_bytes(self.shape, self.buffer.itemsize, self.plan.target)

    @property
    def leaf_axes(self) -> list[Strided]:
        return [(size, axis.stride) for size, axis in zip(self.shape, self.axes, strict=True)]

    @cached_property
    def partial_elements(self) -> Batched:
        """The size of one partial result."""
        plan, dims = self.plan, self.plan.summary.dims
        loops = (*plan.placement.tile[dims:], *plan.padded[plan.summary.outer :])
        return prod(self.buffer.shape([*plan.padded[:dims], *loops]))

    def stride_of(self, number: int) -> Batched:
        """Return how far on the host one iteration of a class moves."""
        pairs = zip(self.buffer.spans, self._strides, strict=True)
        return sum(s * unit for span, unit in pairs for n, s in span.strides if n == number)

    @cached_property
    def class_strides(self) -> dict[int, Batched]:
        """For each class that is spread, how far on the host the next leaf's part lies."""
        plan, found = self.plan, dict[int, Batched]()
        for n in (*range(plan.summary.dims), *plan.split):
            found[n] = self.stride_of(n) * plan.placement.tile[n] if n in self.buffer.classes else 0
        stride = self.partial_elements if self.partials else 0
        for n in self.partials:  # Each split puts its partials outside those of the earlier.
            found[n], stride = stride, stride * plan.placement.spread[n]
        return found

    def levels(self, factors: Sequence[Sequence[Batched]]) -> list[list[Strided]]:
        """Return, for each of the innermost levels, the parts of classes that it spreads."""
        found, strides = list[list[Strided]](), self.class_strides
        for row in reversed(factors):
            found.append([(row[n], stride) for n, stride in strides.items()])
            strides = {n: stride * row[n] for n, stride in strides.items()}
        return found[::-1]


@lru_cache(maxsize=4096)
def geometries_of(plan: Plan) -> dict[Buffer, Geometry]:
    return {buffer: Geometry(buffer, plan) for buffer in plan.buffers}


def joined(axes: Sequence[Strided]) -> tuple[Strided, ...]:
    """Drop axes of one element, and make one of each two that continue each other."""
    found: list[Strided] = []
    for extent, stride in (axis for axis in axes if axis[0] > 1):
        if found and found[-1][1] == extent * stride:
            extent *= found.pop()[0]
        found.append((extent, stride))
    return tuple(found)
