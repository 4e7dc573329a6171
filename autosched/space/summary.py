"""What a space and an estimate must know of one compute. `space.summary_reader` reads it once.

With it, the memory, the scratchpad and the time of any candidate follow by arithmetic. Classes are
given by their positions in `KernelSummary.classes`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from autosched.domains.dependence import Kind
from autosched.machines.upmem.layout.code import Nest, Statement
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
    reorders_floats: bool = False


class Span(NamedTuple):
    """The size of an axis: `base`, plus a stride for each iteration of a class after the first."""

    base: int
    strides: tuple[tuple[int, int], ...] = ()
    """Pairs of a class and how many elements one of its iterations moves along the axis."""

    def size(self, sizes: Sequence[Any]) -> Any:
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


class Reduction(NamedTuple):
    """How some outer loops accumulate into an output."""

    classes: frozenset[int]
    starts_at_zero: bool
    combining: Statement
    """What combines two partial results. Its loops are left open."""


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
    added_for: int | None = None
    """The class whose indices or mask it holds. It exists only where a step needs it."""

    @cached_property
    def classes(self) -> set[int]:
        return {number for span in self.spans for number, _ in span.strides}

    @property
    def is_resident(self) -> bool:
        return self.host is not None and self.host.is_resident

    def shape(self, sizes: Sequence[int]) -> list[int]:
        return [span.size(sizes) for span in self.spans]


class StagedTile(NamedTuple):
    """The part of a buffer that is staged at a time."""

    buffer: Buffer
    spans: tuple[Span, ...]
    origins: tuple[Span, ...]
    """Where it starts on each axis: a constant, and a signed stride for each class around it."""
    nest: int = 0
    is_loaded: bool = True
    is_saved: bool = False
    """A tile that is neither is an array of the kernel that lives in the scratchpad."""
    is_sole: bool = True
    """Whether no other nest uses the buffer, so that the tile can outlive its nest."""
    may_share: bool = True

    @property
    def classes(self) -> set[int]:
        """The classes that it moves with."""
        return {number for origin in self.origins for number, _ in origin.strides}


class TiledNest(NamedTuple):
    """Perfectly nested loops that are tiled and staged together."""

    loops: tuple[str, ...] | None
    """The names of its loops. None for the dimensions and the outer loops together."""
    classes: tuple[int, ...]
    can_jam: bool = False
    """Whether its loops hold straight code, so that `unroll` takes each of them."""


class Staged(NamedTuple):
    """In a kernel's body, the place of a `TiledNest`, and what its innermost loop holds."""

    nest: int
    body: Sequence["Item"]


class Element(NamedTuple):
    """In a kernel's body, the place where one element is staged by itself."""

    buffer: Buffer
    writes: bool


class InnerLoop(NamedTuple):
    """In a kernel's body, a loop that no plan changes."""

    nest: Nest
    body: Sequence["Item"]


Item = Statement | Staged | Element | InnerLoop


@dataclass(frozen=True, eq=False)
class Staging:
    """A way to bring all of a kernel's data through the scratchpad."""

    nests: tuple[TiledNest, ...]
    tiles: tuple[StagedTile, ...]
    body: Sequence[Item]
    """What the outer loops repeat."""
    direct: bool = False
    """Whether buffers that are indexed by data are staged by elements."""
    elements: tuple[int, ...] = ()
    """The size of each element that is staged by itself."""
    fixed_bytes: int = 0
    """What tiles that were written by hand take."""

    @property
    def is_whole(self) -> bool:
        """Whether it tiles the outer loops, and not each inner nest."""
        return bool(self.nests) and self.nests[0].loops is None


@dataclass(frozen=True, eq=False)
class KernelSummary:
    classes: tuple[ClassModel, ...]
    """The dimensions, then the outer loops, then the classes of the inner loops."""
    dims: int
    outer: int
    """How many of the classes are dimensions or outer loops."""
    buffers: tuple[Buffer, ...]
    stagings: tuple[Staging, ...]
    """In order of preference."""
    body: Sequence[Item]
    """What the outer loops repeat, where nothing is staged."""
    values: int = 0
    """The most that any schedule of it keeps on the stack."""
    contracts: bool = False
    """Whether it sums products."""
    host_work: HostWork = NO_WORK
    """What the host does since the compute before, and after the last compute."""
    repeats: float = 1
    """The trips of the program's own host loops around it."""


def inner_loops(body: Sequence[Item]) -> int:
    """Count the innermost loops of a kernel's body."""
    return sum(max(inner_loops(item.body), 1) for item in body if isinstance(item, InnerLoop))
