"""A kernel as nested loops of statements, each with the cost constants that it pays."""

from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from autosched.targets.batched import Batched


class NativeForm(NamedTuple):
    """What an op pays on a target that gives all the constants that this form `needs`."""

    needs: Set[str]
    costs: Mapping[str, float]


class Statement(NamedTuple):
    costs: Mapping[str, float]
    """The constants that one execution pays."""
    loops: frozenset[Hashable] | None
    """The keys of the loops that it varies with. None for a DMA or a barrier, which stays put."""
    array: Hashable | None = None
    """What it loads from or stores to."""
    writes: bool = False
    size: int = 1
    """Its instructions in the binary, without the routines that it calls."""
    software: Mapping[str, float] | None = None
    """What stands for the op's own constant on a target that leaves that out."""
    routines: frozenset[str] = frozenset()
    """Those that it calls itself."""
    share: Batched = 1
    """How often the branches around it lead to it, for each leaf, where that was counted."""
    is_conditional: bool = False
    """Whether it stands in a branch, so that a lower bound cannot rely on it."""
    native: Sequence[NativeForm] = ()
    """The first of these that a target has replaces `costs`."""


class Nest(NamedTuple):
    key: Hashable
    trips: Batched
    """A number, or an array with the counted mean of each leaf."""
    body: Sequence["Nest | Statement"]
    unroll: int = 1
    is_constant: bool = True
    """Whether the compiler knows the trips."""
    name: str | None = None
    asked: int | None = None
    """The schedule's factor, if the compiler has then unrolled the rest by itself."""
    share: Batched = 1
    """As that of a statement."""
    stays_rolled: bool = False
    """Whether the schedule forbids the compiler to unroll it."""

    @property
    def jam(self) -> int:
        """How many iterations are interleaved. The compiler's own copies follow each other."""
        return self.asked or self.unroll


Body = Sequence[Nest | Statement]


def statement_of(
    costs: Mapping[str, float],
    loops: frozenset[Hashable] | None,
    array: Hashable | None = None,
    writes: bool = False,
) -> Statement:
    """Return a statement of plain instructions, such as a load or a store."""
    return Statement(costs, loops, array, writes, round(sum(costs.values())))


def nests_in(body: Body) -> Iterator[Nest]:
    for item in body:
        if isinstance(item, Nest):
            yield item
            yield from nests_in(item.body)


def statements_in(body: Body) -> Iterator[Statement]:
    for item in body:
        if isinstance(item, Nest):
            yield from statements_in(item.body)
        else:
            yield item
