"""For one placement, the ways to share inputs, combine partials and loop on the host."""

from collections.abc import Iterator, Sequence
from functools import cache
from math import prod
from typing import NamedTuple

from autosched.formatting import format_bytes
from autosched.ir.analysis.expr import divisors
from autosched.ir.dtypes import Shape
from autosched.space.kernel_space import KernelSpace
from autosched.space.placements import Placement, is_allowed
from autosched.space.plan import KernelShape, Sharing, leaf_sizes, sharing_level
from autosched.space.settings import Space
from autosched.space.summary import Buffer, KernelSummary
from autosched.targets.batched import Batched
from autosched.targets.target import Target


class PlacementKey(NamedTuple):
    """All that the later decisions need to know of a placement. Many placements have the same."""

    tile: Shape
    units: Shape
    sharing: Sharing
    """The inputs that can be shared."""
    combined: int | None
    """The class whose partials can be combined on the device."""
    locked: int | None = None
    """The class whose leaves can share their partials, under locks."""


class Launches(NamedTuple):
    """One way to run a placement."""

    share: bool
    combine: bool
    host: Shape
    """The trips of each class's host loop."""
    lock: bool = False


def combinable(
    summary: KernelSummary, factors: Sequence[Sequence[Batched]], target: Target
) -> Iterator[tuple[int, Batched]]:
    """Yield each class whose partials can be combined, if the last level splits it alone."""
    row, loops = factors[-1], range(summary.dims, summary.outer)
    for n in loops if target.reach(target.memory_level) else ():
        if summary.classes[n].can_combine:
            yield n, (row[n] > 1) & (prod(row[loop] for loop in loops) == row[n])


def lockable(
    summary: KernelSummary, factors: Sequence[Sequence[Batched]], target: Target, space: Space
) -> Iterator[tuple[int, Batched]]:
    """Yield each class whose leaves can share their partials, if they are all of the last level."""
    row, is_allowed = factors[-1], summary.locked is not None and "share" in space.allow
    for n in range(summary.outer) if is_allowed and target.reach(target.memory_level) else ():
        if summary.classes[n].can_lock:
            yield n, (row[n] > 1) & (prod(row) == row[n])


class LaunchOptions:
    """Finds the ways that fit the memory, and remembers how near the others came."""

    def __init__(self, kernel: KernelSpace) -> None:
        self._kernel, self._summary = kernel, (summary := kernel.summary)
        self._target, self._space, self._budget = kernel.target, kernel.space, kernel.budget
        self.hosted = [n for n in range(summary.outer) if self._may_loop_on_host(n)]
        """The classes that may get a host loop."""
        self.single_tables = [x for x in summary.buffers if self._is_stored_once(x)]
        self.key_of = cache(self.key_of)
        self._least_memory: int | None = None
        self._has_fitted = False

    def _is_stored_once(self, buffer: Buffer) -> bool:
        """Whether it is a resident table that exceeds a memory, and of which a call reads less
        than one copy. Further copies would fill the machine with data that no call touches."""
        size = buffer.host.bytes if buffer.host and buffer.is_resident else 0
        is_sparse = 0 < buffer.lookups * buffer.itemsize < size
        return is_sparse and size > self._target.memory and not self._space.copy_tables

    def _may_loop_on_host(self, number: int) -> bool:
        """A resident operand is on the device whole, so no host loop brings it in parts."""
        resident = (buffer for buffer in self._summary.buffers if buffer.is_resident)
        brings_in = any(number in buffer.classes for buffer in resident)
        return self._summary.classes[number].can_loop_on_host and not brings_in

    def key_of(self, placement: Placement) -> PlacementKey:
        summary, factors, units = self._summary, placement.factors, placement.units
        sharing: list[tuple[int | None, int]] = []
        for buffer in summary.buffers if "share" in self._space.allow else ():
            level = sharing_level(buffer, factors, self._target)
            if buffer.input is not None and prod(units[len(units) - level :]) > 1:
                sharing.append((buffer.input, level))
        options = combinable(summary, factors, self._target)
        combined = next((n for n, is_possible in options if is_possible), None)
        options = lockable(summary, factors, self._target, self._space)
        locked = next((n for n, is_possible in options if is_possible), None)
        return PlacementKey(placement.tile, units, tuple(sharing), combined, locked)

    def of(self, leaf: PlacementKey) -> list[Launches]:
        must_share = any(table.input in dict(leaf.sharing) for table in self.single_tables)
        ways = [(False, False)]
        ways += [] if leaf.combined is None else [(True, False)]
        ways += [] if leaf.locked is None else [(False, True)]
        return [
            launches
            for share in ([True] if must_share else [False, True] if leaf.sharing else [False])
            for combine, lock in ways
            for launches in self._host_loops(leaf, share, combine, lock)
        ]

    def _host_loops(
        self, leaf: PlacementKey, share: bool, combine: bool, lock: bool
    ) -> list[Launches]:
        """Return no host loop, and the shortest over each class, as far as they fit the memory.

        If none does, loops over several classes grow until they fit together. A loop that the
        memory does not need is offered only where numpy is timed, whose caches may gain from it.
        """
        pairs = zip(self._summary.classes, leaf.tile, strict=False)
        least = tuple(1 if model.can_loop_in_kernel else size for model, size in pairs)
        # Partials are combined in place only if all of them are on the device at once.
        free = [n for n in self.hosted if not (combine and n < self._summary.dims)]
        if any(trips > 1 and n not in free for n, trips in enumerate(least)):
            return []

        def longer(host: Shape, n: int) -> list[Launches]:
            trips = (
                d for d in divisors(leaf.tile[n]) if d > host[n] and is_allowed(d, self._space)
            )
            return [Launches(share, combine, (*host[:n], d, *host[n + 1 :]), lock) for d in trips]

        def first_that_fits(options: list[Launches]) -> list[Launches]:
            return next(([option] for option in options if self._fits(leaf, option)), [])

        current = Launches(share, combine, least, lock)
        found = first_that_fits([current])
        if found and not self._budget.is_executed:
            return found
        found += [option for n in free for option in first_that_fits(longer(least, n))]
        while not found and (steps := [x for n in free for x in longer(current.host, n)[:1]]):
            current = min(steps, key=lambda step: self._memory(leaf, step))
            found = first_that_fits([current])
        return found

    def shape_of(self, leaf: PlacementKey, launches: Launches) -> KernelShape:
        sizes = leaf_sizes(self._summary, leaf.tile, launches.host)
        return KernelShape(sizes, leaf.units, leaf.sharing if launches.share else ())

    def _memory(self, leaf: PlacementKey, launches: Launches) -> int:
        shape = self.shape_of(leaf, launches)
        return self._kernel.memory_of(shape, launches.combine, launches.lock)

    def _fits(self, leaf: PlacementKey, launches: Launches) -> bool:
        needed, budget = self._memory(leaf, launches), self._budget
        memories = prod(leaf.units[: self._target.memory_level + 1])
        self._least_memory = min(needed, self._least_memory or needed)
        fits = needed <= budget.memory and needed * memories <= budget.host_memory
        self._has_fitted |= fits
        return fits

    def why_not(self) -> str | None:
        """Say why no placement that was asked about fits the memory, or return None if one does."""
        target, least, budget = self._target, self._least_memory, self._budget
        if least is None and self._space.units:
            asked = ", ".join(
                f"{name} {list(counts)}" for name, counts in self._space.units.items()
            )
            return f"it cannot be spread over the units that the space asks for ({asked})"
        if least is None:
            return "its workgroup is larger than the target, and cannot be made into loops"
        if least > budget.memory:
            has_resident = any(buffer.is_resident for buffer in self._summary.buffers)
            subject = "with its resident operands, it" if has_resident else "it"
            owner = target.unit_name
            return (
                f"{subject} needs at least {format_bytes(least)} of the memory of a {owner}, "
                f"and has {format_bytes(budget.memory)}"
            )
        if not self._has_fitted:
            limit = format_bytes(budget.host_memory)
            return f"its buffers take more than {limit} of this computer's memory"
        return None
