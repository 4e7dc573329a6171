"""The instructions of one contraction, and their cycles."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from math import lcm
from typing import NamedTuple

from autosched.ir.dialect.mac import ACCUMULATORS, ROW
from autosched.ir.dialect.roundings import joining_rounds
from autosched.machines.aim.constants import Timing
from autosched.machines.aim.layout.clock import Activity, Clock, OpenRows
from autosched.machines.aim.layout.instructions import (
    AddRegisters,
    Code,
    Instruction,
    MultiplyAccumulate,
    ReadSums,
    Repeat,
    WriteBias,
    WriteGlobalBuffer,
    time_code,
)
from autosched.machines.aim.layout.mapping import Chunk, MacKernel, Pack
from autosched.machines.aim.layout.new_tokens import masks_of_tokens, writing_tokens

ZEROS = 0
"""From this register on, each channel has one that holds zeros."""


class Stretch(NamedTuple):
    """One run of a kernel, up to a barrier. It holds all that its cycles depend on."""

    kernel: MacKernel
    masks: tuple[int, ...]
    """The channels of each group."""
    rows: OpenRows
    """They count from the kernel's first row."""

    @staticmethod
    def alone(kernel: MacKernel) -> "Stretch":
        """Return it as the first of a call. Then it does not matter where each group lies."""
        channels, groups = kernel.problem.channels, kernel.problem.groups
        size = channels // groups
        masks = tuple((1 << size) - 1 << group * size for group in range(groups))
        return Stretch(kernel, masks, (None,) * channels)


def cycles_of(stretch: Stretch, timing: Timing) -> int:
    return _timed(stretch, timing)[0]


def activity_in(stretch: Stretch, timing: Timing) -> Activity:
    return _timed(stretch, timing)[1]


@lru_cache(maxsize=1 << 14)
def _timed(stretch: Stretch, timing: Timing) -> tuple[int, Activity]:
    masks = *stretch.masks, *masks_of_tokens(stretch.kernel, stretch.masks)
    clock = Clock(timing, masks, stretch.rows)
    time_code(KernelCode(stretch.kernel, stretch.masks).instructions(), clock)
    clock.barrier()
    return clock.cycles, clock.activity


class KernelCode:
    """A *batch* is the sums that are in the accumulators together."""

    def __init__(
        self, kernel: MacKernel, masks: Sequence[int], row: int = 0, register: int = 0
    ) -> None:
        """`row` and `register` are the first of those that the kernel has."""
        self._kernel, self._masks, self._row, self._register = kernel, masks, row, register
        self._problem, self._mapping = kernel.problem, kernel.mapping
        self._all = (1 << kernel.problem.channels) - 1
        self._batch = min(kernel.mapping.accumulators, kernel.pack(0).sums)
        # Sums that finish in order are joined a batch later, while the channels multiply.
        self._lag = 0 if kernel.mapping.stationary == ROW else self._batch

    def instructions(self) -> Code:
        kernel, sums = self._kernel, self._problem.sums
        whole = self._problem.batches // self._mapping.row_batches
        yield from writing_tokens(kernel, self._masks, self._row, self._register)
        yield Repeat(whole, lambda number: self._of_pack(kernel.pack(number)))
        if whole < kernel.pack_count:
            yield from self._of_pack(kernel.pack(whole))
        yield from self._joins(range(sums - self._lag, sums))

    def _of_pack(self, pack: Pack) -> Code:
        if self._mapping.stationary == ROW:
            return _over_chunks(pack, partial(self._with_rows_in_place, pack))
        if self._mapping.stationary == ACCUMULATORS:
            return [Repeat(self._problem.vectors, partial(self._with_sums_in_place, pack))]
        return [Repeat(self._problem.vectors, partial(self._with_buffer_in_place, pack))]

    def _with_buffer_in_place(self, pack: Pack, vector: int) -> Code:
        def of_chunk(chunk: Chunk) -> Code:
            yield from self._write_buffer(pack, vector, chunk)
            of_batch = partial(self._through_chunk, pack, vector, chunk)
            yield from _in_parts(range(pack.sums), self._batch, chunk.slots, of_batch)

        return _over_chunks(pack, of_chunk)

    def _with_sums_in_place(self, pack: Pack, vector: int) -> Code:
        def of_chunk(batch: range, chunk: Chunk) -> Code:
            yield from self._write_buffer(pack, vector, chunk)
            if not chunk.first:
                yield from self._start(pack, vector, chunk, batch)
            yield from self._multiply(chunk, batch)

        def of_batch(batch: range) -> Code:
            yield from _over_chunks(pack, partial(of_chunk, batch))
            yield from self._finish(pack, vector, batch, is_last=True)

        slots = lcm(pack.chunk(0).slots, pack.chunk(pack.chunks - 1).slots)
        return _in_parts(range(pack.sums), self._batch, slots, of_batch)

    def _with_rows_in_place(self, pack: Pack, chunk: Chunk) -> Code:
        def of_vector(row: range, vector: int) -> Code:
            yield from self._write_buffer(pack, vector, chunk)
            yield from _in_parts(
                row, self._batch, 1, partial(self._through_chunk, pack, vector, chunk)
            )

        def of_row(row: range) -> Code:
            return [Repeat(self._problem.vectors, partial(of_vector, row))]

        return _in_parts(range(pack.sums), chunk.slots, 1, of_row)

    def _through_chunk(self, pack: Pack, vector: int, chunk: Chunk, batch: range) -> Code:
        """Between chunks, the sums wait in their registers."""
        yield from self._start(pack, vector, chunk, batch)
        yield from self._multiply(chunk, batch)
        is_last = chunk.first + chunk.columns == self._problem.columns
        yield from self._finish(pack, vector, batch, is_last)

    def _write_buffer(self, pack: Pack, vector: int, chunk: Chunk) -> Iterator[Instruction]:
        """A column of a row meets the same one of the buffer, so each output in it needs a copy."""
        length = pack.batches * chunk.columns
        for copy in range(chunk.slots // pack.batches):
            for first in range(0, length, self._mapping.piece):
                columns, column = min(self._mapping.piece, length - first), copy * length + first
                for group, mask in enumerate(self._masks):
                    register = self._register + pack.vector_register(group, vector, chunk)
                    yield WriteGlobalBuffer(columns, register + first, mask, column)

    def _start(self, pack: Pack, vector: int, chunk: Chunk, batch: range) -> Iterator[Instruction]:
        is_zero, first = not (chunk.first or self._problem.has_bias), pack.first_sum(vector)
        for accumulator, number in enumerate(batch):
            yield WriteBias(ZEROS if is_zero else self._sum(first + number), self._all, accumulator)

    def _multiply(self, chunk: Chunk, batch: range) -> Iterator[Instruction]:
        for accumulator, (row, column) in enumerate(map(chunk.place_of, batch)):
            yield MultiplyAccumulate(chunk.columns, self._all, self._row + row, column, accumulator)

    def _finish(self, pack: Pack, vector: int, batch: range, is_last: bool) -> Code:
        first = pack.first_sum(vector) + batch.start
        joins = self._joins(range(first - self._lag, first - self._lag + len(batch) * is_last))
        reads = (ReadSums(self._sum(first + n), self._all, n) for n in range(len(batch)))
        return [*joins, *reads] if self._lag else [*reads, *joins]

    def _joins(self, numbers: range) -> Iterator[Instruction]:
        """The channels lie way by way. The later half of the ways is added to the earlier."""
        width = self._problem.channels // self._problem.ways
        for register in (self._sum(number) for number in numbers if number >= 0):
            for added, left in joining_rounds(self._problem.ways):
                yield AddRegisters(added * width, register, register + left * width)

    def _sum(self, number: int) -> int:
        return self._register + self._kernel.sum_register(number)


def _over_chunks(pack: Pack, body: Callable[[Chunk], Code]) -> Code:
    """The last chunk may be shorter and finishes the sums, so it stands apart."""
    yield Repeat(pack.chunks - 1, lambda number: body(pack.chunk(number)))
    yield from body(pack.chunk(pack.chunks - 1))


def _in_parts(sums: range, size: int, slots: int, body: Callable[[range], Code]) -> Code:
    """Cut sums into parts of `size`. A trip takes whole rows, if these hold `slots` sums each."""

    def parts(numbers: range) -> Code:
        for start in range(0, len(numbers), size):
            yield from body(numbers[start : start + size])

    trips = len(sums) // (period := lcm(size, slots))
    yield Repeat(trips, lambda trip: parts(sums[trip * period : (trip + 1) * period]))
    yield from parts(sums[trips * period :])
