"""What a kernel summary holds for UPMEM: the kernel's statements, and the ways to stage it."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autosched.space.summary import Buffer, KernelSummary, Span
from autosched.targets.statements import Nest, Statement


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
    is_indirect: bool = False
    """Whether data may take an index out of its range, so that `stage` does not pad its rows."""
    is_locked: bool = False

    def level(self, sharing: Mapping[int | None, int]) -> int:
        """Return how many levels share it, given that of each input's tiles."""
        return 1 if self.is_locked else sharing.get(self.buffer.input, 0) * self.may_share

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


@dataclass(frozen=True, eq=False, kw_only=True)
class StagedSummary(KernelSummary):
    stagings: tuple[Staging, ...]
    """In order of preference."""
    body: Sequence[Item]
    """What the outer loops repeat, where nothing is staged."""
    masking: Mapping[int | None, Sequence[Statement]]
    """By class, the selects that its mask takes in each iteration of the outer loops."""
    values: int = 0
    """The most that any schedule of it keeps on the stack."""
    combining: Statement | None = None
    """What combines two partial results of its output. Its loops are left open."""
    ops: Hashable = None
    """Equal for kernels that do the same to their elements, whatever their sizes and names."""


def inner_loops(body: Sequence[Item]) -> int:
    """Count the innermost loops of a kernel's body."""
    return sum(max(inner_loops(item.body), 1) for item in body if isinstance(item, InnerLoop))
