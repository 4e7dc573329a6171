"""What a space and an estimate must know of one compute. `space.summary_reader` reads it once.

With it, the memory and the time of any candidate follow by arithmetic. A family's subclass adds
what it needs of the kernel. Classes are given by their positions in `KernelSummary.classes`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from autosched.domains.dependence import Kind
from autosched.ir.dialect.caches import Cache
from autosched.targets.batched import Batched
from autosched.targets.host_work import NO_WORK, HostWork

INDICES, MASK = "indices", "mask"
"""The names of the inputs that steps add to a compute."""


@dataclass(frozen=True)
class ClassModel:
    """A class of the compute, and which rewrites `domains.legality` allows for it."""

    name: str
    extent: int
    kind: Kind
    can_spread: bool = False
    can_pad: bool = False
    can_loop_on_host: bool = False
    can_loop_in_kernel: bool = True
    can_combine: bool = False
    can_lock: bool = False
    reorders_floats: bool = False
    pads_with_zeros: bool = False
    can_spread_in_unit: bool = True
    """Whether the leaves of one unit may have different parts of it."""
    is_tiled: bool = True
    """Whether a kernel cuts a leaf's share into equal tiles, so that padding should round it."""


class Span(NamedTuple):
    """The size of an axis: `base`, plus a stride for each iteration of a class after the first."""

    base: int
    strides: tuple[tuple[int, int], ...] = ()
    """Pairs of a class and how many elements one of its iterations moves along the axis."""

    def size(self, sizes: Sequence[Batched]) -> Batched:
        size = self.base
        for number, stride in self.strides:
            size = size + stride * (sizes[number] - 1)
        return size


class HostArray(NamedTuple):
    """The host's memref behind an operand, and where the operand's axes lie in it."""

    root: int
    """The same number for all operands of a function that show this memref."""
    version: int
    """How many of the host's own ops have written it before the compute."""
    offset: int
    strides: tuple[int, ...]
    """One for each axis of the operand. That of a reversed dimension is negative."""
    bytes: int
    is_needed: bool = True
    """Whether the host reads it after the compute, or it is an argument."""
    is_resident: bool = False
    is_zeros: bool = False
    """Whether the host has just filled it with zeros."""
    repeats: float = 1
    """The trips of the program's own host loops that its transfers cannot leave."""
    cache: Cache | None = None
    """What each call writes of it, though it is resident."""


class Reduction(NamedTuple):
    """How some outer loops accumulate into an output."""

    classes: frozenset[int]
    starts_at_zero: bool


@dataclass(frozen=True, eq=False)
class Buffer:
    """An operand or an array of the kernel's own, with an axis for each dimension that moves it."""

    name: str
    itemsize: int
    spans: tuple[Span, ...]
    """In the order of memory. Windows that overlap are counted as if they did not."""
    input: int | None = None
    """Its position among the compute's inputs."""
    is_output: bool = False
    host: HostArray | None = None
    used: tuple[Span, ...] = ()
    """The part of each axis that the kernel touches, if that is less."""
    is_overwritten: bool = False
    reduction: Reduction | None = None
    is_regular: bool = True
    """Whether each axis has at most one class, which runs forwards from its start."""
    lookups: float = 0
    """How many of its elements the compute loads at an index from data."""
    added_for: int | None = None
    """The class whose indices or mask it holds. It exists only where a step needs it."""

    @cached_property
    def classes(self) -> set[int]:
        return {number for span in self.spans for number, _ in span.strides}

    @property
    def is_resident(self) -> bool:
        return self.host is not None and self.host.is_resident

    def shape(self, sizes: Sequence[Batched]) -> list[Batched]:
        return [span.size(sizes) for span in self.spans]


@dataclass(frozen=True, eq=False)
class KernelSummary:
    classes: tuple[ClassModel, ...]
    """The dimensions, then the outer loops, then the classes of the inner loops."""
    dims: int
    outer: int
    """How many of the classes are dimensions or outer loops."""
    buffers: tuple[Buffer, ...]
    host_work: HostWork = NO_WORK
    """What the host does since the compute before, and after the last compute."""
    repeats: float = 1
    """The trips of the program's own host loops around it."""
    locked: "KernelSummary | None" = None
    """The same compute where the leaves of the last level share its outputs, if they can."""
    is_locked: bool = False
    is_joined: bool = False
    """Whether the device adds up the partial sums of a split reduction before it is gathered."""
