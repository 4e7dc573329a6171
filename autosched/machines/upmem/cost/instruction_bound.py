"""The fewest cycles that a leaf's statements take, under any tile and any unrolling."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, product
from math import prod

import numpy as np

from autosched.domains.dependence import Kind
from autosched.ir.dtypes import Array
from autosched.machines.family import Machine
from autosched.machines.upmem.cost.prices import WAITING
from autosched.machines.upmem.layout.code import is_call, multiply_steps, paid_on
from autosched.machines.upmem.space.summary import InnerLoop, Item, StagedSummary
from autosched.machines.upmem.space.unrolling import INNER_FACTORS, LARGEST_JAM, MOST_ACCUMULATORS
from autosched.space.summary import KernelSummary
from autosched.targets.batched import Batched
from autosched.targets.statements import Nest, Statement

_JAMS = range(1, LARGEST_JAM + 1)
_PERIOD = int(np.lcm.reduce(_JAMS))
_DIVIDING = np.sum([(np.arange(_PERIOD) % jam == 0) << (jam - 2) for jam in _JAMS[1:]], 0)
"""By a size's remainder, a set of bits: the jam factors above 1 that divide the size."""
_ANY_JAM = (1 << LARGEST_JAM - 1) - 1


def _cycles_of(statement: Statement, machine: Machine) -> float:
    costs, values = dict(paid_on(machine.target, statement)), machine.values
    if bits := costs.get("multiply_bit_cycles"):
        costs["multiply_bit_cycles"] = multiply_steps(bits, machine.operand_bits)
    return sum(count * values[name] for name, count in costs.items() if name not in WAITING)


def least_arithmetic(summary: StagedSummary, machine: Machine) -> tuple[float, float]:
    """Return a compute's operations and their cycles, without loads, stores and loop control."""
    operations = cycles = 0.0
    for statement, runs in _arithmetic(summary, summary.body, ()):
        own = _cycles_of(statement, machine)
        operations, cycles = operations + runs * (own > 0), cycles + runs * own
    return operations, cycles


def _arithmetic(
    summary: KernelSummary, items: Sequence[Item], around: Sequence[Nest]
) -> Iterator[tuple[Statement, float]]:
    """A statement runs at least once for each iteration of the loops that it varies with.

    One in a branch may never run.
    """
    for item in items:
        if isinstance(item, InnerLoop):
            yield from _arithmetic(summary, item.body, [*around, item.nest])
        elif isinstance(item, Statement) and item.array is None and not item.is_conditional:
            loops = item.loops or ()
            outer = prod(summary.classes[n].extent for n in range(summary.outer) if n in loops)
            inner = prod(x.trips if x.key in loops else min(x.trips, 1) for x in around)
            yield item, outer * inner


class InstructionBound:
    """Follows `layout.code`: a statement is hoisted out of the innermost loops that it
    does not vary with, and the jammed copies of other such loops share it."""

    def __init__(self, summary: StagedSummary, machine: Machine, may_unroll: bool) -> None:
        self._outer, self._values, self._machine = summary.outer, machine.values, machine
        self._may_unroll, self._compiler_unrolls = may_unroll, machine.target.code.unrolls
        self._statements = [item for item in summary.body if isinstance(item, Statement)]
        self.is_perfect = len(self._statements) == len(summary.body)
        """Whether the kernel is one nest of straight code, for which the bound is close."""
        self._terms = defaultdict[frozenset[int], float](float)
        """The cycles of what runs at least once for each iteration of these outer classes."""
        for classes, cycles in self._walk(summary.body, ()):
            self._terms[classes] += cycles
        self._looped = [n for n in range(summary.outer) if summary.classes[n].extent > 1]
        can_jam = may_unroll and summary.stagings[0].nests[0].can_jam
        can_jam = can_jam and not any(is_call(x.costs) for x in self._statements)
        self._jammable = [
            n for n in self._looped if can_jam and summary.classes[n].kind == Kind.PARALLEL
        ]
        self._jam_tables = cache(self._jam_tables)

    def _walk(
        self, items: Sequence[Item], around: Sequence[Nest]
    ) -> Iterator[tuple[frozenset[int], float]]:
        everything = frozenset(range(self._outer))
        for item in items:
            if isinstance(item, InnerLoop):
                yield from self._walk(item.body, [*around, item.nest])
            elif isinstance(item, Statement):
                loops, runs, skipped = item.loops or frozenset(), 1.0, 1.0
                classes = everything & loops
                for nest in around:
                    if nest.key in loops and nest.trips > 1:
                        classes, runs, skipped = everything, runs * skipped * nest.trips, 1
                    else:
                        jam = max(nest.unroll, LARGEST_JAM if self._may_unroll else 1)
                        skipped *= nest.trips / min(jam, max(nest.trips, 1))
                        runs *= min(nest.trips, 1)
                yield classes, runs * _cycles_of(item, self._machine)

    def of_share(self, sizes: Sequence[Batched], is_leaf: bool) -> Batched:
        """Return the cycles for a share of each class, which is a leaf's or that of several."""
        if not (self.is_perfect and self._looped):
            return sum(cycles * prod(sizes[n] for n in own) for own, cycles in self._terms.items())
        jams = {n: _DIVIDING[sizes[n] % _PERIOD] if is_leaf else _ANY_JAM for n in self._jammable}
        least = np.inf
        for last in self._looped:
            least = np.minimum(least, self._per_point(last, sizes, jams)[0])
        return least * prod(sizes[n] * 1.0 for n in self._looped)

    def of_tiles(self, tiles: Array, leaf: Sequence[int]) -> Array:
        """Return a perfect nest's cycles under each tile, without the loops over tiles."""
        found = np.full(len(tiles), sum(self._terms.values()))
        is_open = np.ones(len(tiles), np.bool_)
        for last in reversed(self._looped):
            if (chosen := is_open & (tiles[:, last] > 1)).any():
                found[chosen], is_open = (
                    self._with_innermost(last, tiles[chosen].T),
                    is_open & ~chosen,
                )
        # The outermost loop of all has no loop around it.
        return np.maximum(found * prod(leaf[: self._outer]) - self._outer_loop_cycles, 0)

    @property
    def _outer_loop_cycles(self) -> float:
        return self._values["loop_cycles"] + self._values["outer_loop_cycles"]

    def _with_innermost(self, last: int, sizes: Array) -> Array:
        """Only the two loops right around the innermost are jammed."""
        jams = {
            n: _DIVIDING[sizes[n] % _PERIOD] * ((sizes[n + 1 : last] > 1).sum(0) < 2)
            for n in self._jammable
        }
        cycles, jam = self._per_point(last, list(sizes), jams)
        varying = [x for x in self._statements if last in (x.loops or ())]
        pointers = len({x.array for x in varying} - {None})
        step, trips = INNER_FACTORS[-1] if self._may_unroll else 1, sizes[last]
        length = sum(x.size > 0 for x in varying)
        stays = (trips > step) & (trips * (length + 1) >= self._compiler_unrolls)
        a_pass = self._values["loop_cycles"] + pointers * self._values["pointer_cycles"]
        return cycles + stays * (a_pass / step + self._outer_loop_cycles / trips) / jam

    def _per_point(
        self, last: int, sizes: Sequence[Batched], jams: dict[int, Batched]
    ) -> tuple[Batched, Batched]:
        """Return the cycles of a point where `last` runs innermost, and the most copies jammed."""
        hoisted = sum(
            cycles / prod(sizes[n] * 1.0 for n in self._looped if n <= last and n not in own)
            for own, cycles in self._terms.items()
            if last not in own
        )
        around = [n for n in self._jammable if n < last]
        least, most = np.inf, 1
        for loops in combinations(around, min(len(around), 2)):
            cycles, copies = self._jam_tables(last, loops)
            index = tuple(jams[n] for n in loops)
            least, most = np.minimum(least, cycles[index]), np.maximum(most, copies[index])
        return hoisted + least, most

    def _jam_tables(self, last: int, loops: tuple[int, ...]) -> tuple[Array, Array]:
        """By the factors that these loops may take, the innermost loop's least cycles a point,
        and the largest register tile."""
        shape = (_ANY_JAM + 1,) * len(loops)
        least, most = np.full(shape, np.inf), np.ones(shape, np.int64)
        allowed = np.indices(shape, sparse=True)
        for jam in product(_JAMS, repeat=len(loops)):
            if prod(jam) <= MOST_ACCUMULATORS:
                cycles = sum(
                    cycles / prod(f for n, f in zip(loops, jam, strict=True) if n not in own)
                    for own, cycles in self._terms.items()
                    if last in own
                )
                has = prod((2 * x + 1) >> (f - 1) & 1 for x, f in zip(allowed, jam, strict=True))
                least = np.minimum(least, np.where(has, cycles, np.inf))
                most = np.maximum(most, has * prod(jam))
        return np.asarray(least), np.asarray(most)
