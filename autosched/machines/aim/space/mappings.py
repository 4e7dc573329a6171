"""The mappings that a space offers for what one bank computes."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from autosched.ir.dialect.mac import ACCUMULATORS, BUFFER, ROW
from autosched.machines.aim.constants import AimChip
from autosched.machines.aim.layout.mapping import BankMapping, MacKernel, Problem
from autosched.targets.alignment import ceiling

_SLOTS = (1, 2, 3, 4, 8)
"""A chunk is so long that this many fill a row."""


class RowLayout(NamedTuple):
    """The first three decisions of a mapping, and the rows that they take."""

    chunk: int
    batches: int
    outputs: int
    rows: int


@lru_cache(maxsize=4096)
def row_layouts(problem: Problem, chip: AimChip) -> list[RowLayout]:
    found: list[RowLayout] = []
    for chunk in _chunks(problem, chip):
        for batches in _counts(problem.batches, chip.columns // chunk):
            room, rest = chip.columns // batches, problem.columns % chunk or chunk
            counts = {*_counts(problem.outputs, room // chunk), min(problem.outputs, room // rest)}
            for outputs in sorted(counts):
                mapping = BankMapping(chunk, batches, outputs, BUFFER, 1, 1)
                found.append(
                    RowLayout(chunk, batches, outputs, MacKernel(problem, mapping, chip).rows)
                )
    return found


def _chunks(problem: Problem, chip: AimChip) -> list[int]:
    """A chunk is shorter than a row only if there is something to put beside it."""
    most = min(problem.batches * problem.outputs, chip.columns)
    slots = (n for n in (*_SLOTS, min(problem.batches, max(_SLOTS))) if n <= most)
    return sorted({x for n in slots for x in _sizes(problem.columns, chip.columns // n)})


def _sizes(extent: int, most: int) -> set[int]:
    """Return the largest size of a part, and the most even one that makes no more parts."""
    most = min(most, extent)
    return {most, ceiling(extent, ceiling(extent, most))}


def _counts(extent: int, most: int) -> list[int]:
    powers = (1 << n for n in range(min(most, extent).bit_length()))
    return sorted({*powers, *_sizes(extent, most)})


def mappings_of(
    problem: Problem, chip: AimChip, rows: int, may_round: bool
) -> Iterator[BankMapping]:
    """Yield those that take at most so many rows.

    Unless it `may_round`, a sum leaves the accumulators only when it is complete.
    """
    for chunk, batches, outputs, _ in (x for x in row_layouts(problem, chip) if x.rows <= rows):
        slots = batches * min(outputs, chip.columns // (batches * chunk))
        sums = batches * problem.outputs
        for stationary in _stationary(problem, chunk, may_round):
            most = min(chip.accumulators, batches * outputs if stationary == ROW else sums)
            # While the accumulators stay, a row that two batches share is opened twice.
            whole_rows = most - most % slots if stationary == ACCUMULATORS else 0
            for accumulators in sorted({1, most, whole_rows or most}):
                for piece in _pieces(batches * chunk, chip):
                    yield BankMapping(chunk, batches, outputs, stationary, accumulators, piece)


def _stationary(problem: Problem, chunk: int, may_round: bool) -> list[str]:
    """With one chunk the sums never move, and with one vector no row is needed again."""
    is_whole = chunk == problem.columns
    found = [BUFFER, ROW] if problem.vectors > 1 else [BUFFER]
    return found if is_whole else [ACCUMULATORS, *(found if may_round else ())]


def _pieces(columns: int, chip: AimChip) -> Iterable[int]:
    return sorted({min(columns, ceiling(chip.columns, parts)) for parts in (1, 2, 4)})
