"""Choosing each kernel's unroll factors and register tiles.

They change the instructions of a nest and nothing else, so the best ones follow from the counts
and take no trial.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from math import prod

from autosched.ir.analysis.expr import divisors
from autosched.machines.family import Machine
from autosched.machines.upmem.layout.code import compile_body, is_call, unrolled_whole
from autosched.targets.statements import Body, Nest, statements_in
from autosched.targets.target import Target

INNER_FACTORS = (2, 4, 8, 16, 32)
_MOST_JAMMED = 2
LARGEST_JAM, MOST_ACCUMULATORS = 8, 12
_TOLERANCE = 1.015
"""The smallest code is taken of those that are at most so much slower than the fastest."""


class Unroller:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._known: dict[object, list[tuple[float, float, Mapping[str, int]]]] = {}

    def factors(self, body: Body, jammable: Collection[str], room: float) -> dict[str, int]:
        """Return the factor of each loop by its name. They add at most `room` instructions."""
        nests, chosen = list(_perfect_nests(body, [])), dict[str, int]()
        for nest in nests:
            key = (
                *((loop.name, loop.trips) for loop in nest),
                len(nest[-1].body),
                nest[-1].name in jammable,
            )
            if key not in self._known:
                self._known[key] = list(self._options(nest, jammable))
            fitting = [option for option in self._known[key] if option[1] <= room / len(nests)]
            fastest = min(cycles for cycles, _, _ in fitting)
            near = (option for option in fitting if option[0] <= _TOLERANCE * fastest)
            chosen |= min(near, key=lambda option: option[1])[2]
        return chosen

    def _options(
        self, nest: Sequence[Nest], jammable: Collection[str]
    ) -> Iterator[tuple[float, float, Mapping[str, int]]]:
        """Yield the cycles, the added code and the factors of each way that does not spill."""
        (*outer, inner), machine = nest, self._machine
        loads = [
            s.loops or () for s in statements_in(inner.body) if s.array is not None and not s.writes
        ]
        sharing = [
            loop
            for loop in outer[-_MOST_JAMMED:]
            if loop.name in jammable and any(inner.key in x and loop.key not in x for x in loads)
        ]
        if any(is_call(statement.costs) for statement in statements_in(inner.body)):
            sharing = []  # Few registers survive a call, so a register tile gains nothing.
        steps = sorted({1, *(_largest_divisor(inner, most) for most in INNER_FACTORS)})
        jams = ([n for n in divisors(int(loop.trips)) if n <= LARGEST_JAM] for loop in sharing)
        plain = None
        for *tile, step in product(*jams, steps):
            if prod(tile) > MOST_ACCUMULATORS:
                continue
            pairs = zip((*sharing, inner), (*tile, step), strict=True)
            factors = {loop.name or "": factor for loop, factor in pairs if factor > 1}
            body = inner.body
            for loop in reversed(nest):
                body = [loop._replace(body=body, unroll=factors.get(loop.name or "", 1))]
            code = compile_body(body, machine.target, machine.operand_bits)
            plain = plain or code
            if not code.spills:
                cycles = sum(count * machine.values[name] for name, count in code.counts.items())
                yield cycles, max(code.size - plain.size, 0), factors


def kept_rolled(body: Body, factors: Mapping[str, int], target: Target) -> dict[str, int]:
    """Add the factor 1 for each innermost loop that has none, and that a compiler would unroll."""
    unrolled = unrolled_whole(body, target)
    innermost = (nest[-1] for nest in _perfect_nests(body, []))
    return {loop.name or "": 1 for loop in innermost if loop.key in unrolled} | {**factors}


def _largest_divisor(loop: Nest, most: int) -> int:
    return max(n for n in divisors(int(loop.trips)) if n <= most)


def _perfect_nests(body: Body, around: list[Nest]) -> Iterator[list[Nest]]:
    """Yield each innermost loop that stages nothing, after the loops that hold only it."""
    for item in (item for item in body if isinstance(item, Nest)):
        is_open = item.is_constant and item.name is not None and item.unroll == 1
        is_open = is_open and all(s.loops is not None for s in statements_in(item.body))
        outer = around if len(body) == 1 else []
        own = [item] if item.trips > 1 else []
        nest = [*outer, *own] if is_open else []
        if any(isinstance(inner, Nest) for inner in item.body):
            yield from _perfect_nests(item.body, nest)
        elif nest:
            yield [*nest[:-1], nest[-1]._replace(body=item.body)]
