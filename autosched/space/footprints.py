"""The fewest elements of a buffer that any plan moves for a given share of each class."""

from collections.abc import Sequence
from functools import lru_cache
from math import prod

from autosched.ir.analysis.expr import divisors
from autosched.space.summary import Buffer, Span
from autosched.targets.batched import Batched


def footprint(buffer: Buffer, sizes: Sequence[Batched]) -> Batched:
    """Windows that can overlap are taken to overlap."""
    return prod(span.size(sizes) for span in _least_spans(buffer))


@lru_cache(maxsize=4096)
def is_dense(buffer: Buffer) -> bool:
    """Whether a leaf's part is a plain box, whose axes no step joins or cuts."""
    return buffer.is_regular and _least_spans(buffer) == buffer.spans


@lru_cache(maxsize=4096)
def _least_spans(buffer: Buffer) -> tuple[Span, ...]:
    """A class counts on one axis only, since the box around a diagonal shrinks when it is cut."""
    found, seen = list[Span](), set[int]()
    for span in _joined(buffer):
        classes = [number for number in dict(span.strides) if number not in seen]
        found.append(Span(span.base, tuple((number, 1) for number in classes)))
        seen.update(classes)
    return tuple(found)


def _joined(buffer: Buffer) -> Sequence[Span]:
    """Axes slide over each other where their elements can lie equally far apart on the host."""
    spans = buffer.used or buffer.spans
    if buffer.is_regular or buffer.host is None:
        return spans
    found: list[tuple[set[int], Span]] = []
    for span, stride in zip(spans, buffer.host.strides, strict=True):
        steps = {1, *(step for _, own in span.strides for step in divisors(abs(own)))}
        distances = {abs(stride) * step for step in steps}
        for others, other in [entry for entry in found if entry[0] & distances]:
            found.remove((others, other))
            distances |= others
            span = Span(span.base + other.base - 1, span.strides + other.strides)
        found.append((distances, span))
    return [span for _, span in found]
