"""Lower bounds on a kernel's cycles and activity, which need no instruction to be made or timed."""

from collections.abc import Iterator
from typing import NamedTuple

from autosched.ir.dialect.mac import ACCUMULATORS, ROW
from autosched.machines.aim.constants import AimChip, Timing
from autosched.machines.aim.layout.clock import Activity
from autosched.machines.aim.layout.mapping import Chunk, MacKernel, Pack, Problem
from autosched.targets.alignment import ceiling
from autosched.targets.batched import Batched, larger


class LeastWork(NamedTuple):
    cycles: Batched
    activity: Activity


def multiplying_cycles(problem: Problem, timing: Timing) -> Batched:
    return problem.matrix_columns * problem.vectors * timing.column_cycles


def row_bound(products: float, chip: AimChip, timing: Timing) -> float:
    """Return a channel's cycles if its banks do nothing but open and multiply full rows.

    A schedule gets below that only where a row stays open for several vectors, or is the first.
    """
    change = timing.mac_to_precharge_cycles + timing.precharge_cycles + timing.activate_cycles
    rows = products / (chip.banks * chip.columns * chip.lanes)
    return rows * ((chip.columns - 1) * timing.column_cycles + change)


class _Counts(NamedTuple):
    """What one channel does at least, beside multiplying."""

    rows: Batched
    """Those that it opens."""
    written: Batched
    """The columns that it writes into the buffer."""
    visits: Batched
    """How often it switches to bank mode, and back."""
    sums: Batched
    batches: Batched
    """It starts and reads so many sums, in so many batches."""
    pauses: Batched = 0
    """How often it writes the buffer right after a read, or at the start."""

    def cycles(self, problem: Problem, timing: Timing) -> Batched:
        """Gaps are shortened where need be, so that no higher count gives fewer cycles."""
        switch, read = timing.switch_cycles, timing.read_cycles + 1
        column = min(timing.column_cycles, switch + 1, timing.mac_to_precharge_cycles)
        columns = problem.matrix_columns * problem.vectors + self.written + self.sums
        # A switch follows a command after one cycle, and hides the wait for a precharge.
        visit = 2 * (switch + 1 - column)
        closing = min(timing.mac_to_precharge_cycles - column, visit)
        return (
            columns * column
            + self.rows * timing.activate_cycles
            + (self.rows - 1) * timing.precharge_cycles
            + larger(self.rows - self.visits, 0) * closing
            + self.visits * visit
            + switch
            + self.sums * read
            + (self.batches - 1) * max(timing.read_to_write_cycles - read, 0)
        )

    def activity(self, problem: Problem, timing: Timing) -> Activity:
        """Return that of all channels."""
        channels, columns = problem.channels, problem.matrix_columns * problem.vectors
        multiplying = (columns - self.rows) * min(timing.column_cycles, timing.activate_cycles)
        return Activity(
            rows_in_all_banks=channels * self.rows,
            row_commands=channels * (2 * self.rows - 1 + 2 * self.visits),
            multiplied=channels * columns,
            buffered=channels * self.written,
            biases=channels * self.sums,
            read=channels * self.sums,
            open_cycles=channels * (multiplying + self.rows * timing.activate_cycles),
        )


def placement_bound(problem: Problem, chip: AimChip, timing: Timing) -> LeastWork:
    """Return a bound under any mapping. It takes arrays too."""
    rows = ceiling(problem.matrix_columns, chip.columns)
    batches = ceiling(problem.sums, chip.accumulators)
    visits = larger(batches, ceiling(problem.group_registers, chip.columns))
    counts = _Counts(rows, problem.group_registers, visits, problem.sums, batches)
    return LeastWork(counts.cycles(problem, timing), counts.activity(problem, timing))


def mapping_bound(kernel: MacKernel, timing: Timing) -> LeastWork:
    """Return a bound that misses only a few short gaps, and some waits for the dispatcher."""
    problem, mapping = kernel.problem, kernel.mapping
    parts = [(times, _counts_of(pack, chunk)) for times, pack, chunk in _kinds_of_chunks(kernel)]
    total = _Counts(
        *map(sum, zip(*([times * x for x in own] for times, own in parts), strict=True))
    )

    def stagger(columns: int) -> int:
        """The last group gets its first piece only when all the others have queued theirs."""
        waiting = max(min(mapping.piece, columns) - timing.queue_slots - 1, 0)
        return (problem.groups - 1) * (1 + waiting * timing.column_cycles)

    first, last = kernel.pack(0), kernel.pack(kernel.pack_count - 1)
    shortest = stagger(last.batches * last.chunk(last.chunks - 1).columns)
    later = (total.pauses - 1) * max(shortest - timing.read_to_write_cycles, 0)
    cycles = total.cycles(problem, timing) + stagger(first.batches * mapping.chunk) + later
    return LeastWork(cycles, total.activity(problem, timing))


def _kinds_of_chunks(kernel: MacKernel) -> Iterator[tuple[int, Pack, Chunk]]:
    """Only the last pack, and the last chunk of each, differ. Yield how many there are of each."""
    for packs, number in ((kernel.pack_count - 1, 0), (1, kernel.pack_count - 1)):
        pack = kernel.pack(number)
        for chunks, chunk in ((pack.chunks - 1, 0), (1, pack.chunks - 1)):
            if packs and chunks:
                yield packs * chunks, pack, pack.chunk(chunk)


def _counts_of(pack: Pack, chunk: Chunk) -> _Counts:
    """Count one chunk, with all vectors."""
    mapping, vectors = pack.mapping, pack.problem.vectors
    rows, batches = ceiling(pack.sums, chunk.slots), ceiling(pack.sums, mapping.accumulators)
    opened, writes, is_read = rows * (vectors if pack.rows > 1 else 1), 1, True
    if mapping.stationary == ROW:
        full, rest = divmod(pack.sums, chunk.slots)
        batches = full * ceiling(chunk.slots, mapping.accumulators)
        batches, opened, writes = batches + ceiling(rest, mapping.accumulators), rows, rows
    elif mapping.stationary == ACCUMULATORS:
        opened, writes = max(opened, vectors * batches * (pack.chunks > 1)), batches
        is_read = chunk.first + chunk.columns == pack.problem.columns
    read = vectors * is_read
    return _Counts(
        rows=opened,
        written=vectors * writes * chunk.slots * chunk.columns,
        visits=vectors * batches,
        sums=read * pack.sums,
        batches=read * batches,
        pauses=read * writes,
    )
