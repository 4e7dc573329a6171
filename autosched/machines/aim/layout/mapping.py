"""Where the operands of one contraction lie in a bank's rows and in the registers.

A sum's terms are cut into *chunks* of whole columns. The matrices of a batch whose chunks share
rows form a *pack*. Its sums for one vector are numbered output by output, and matrix by matrix.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from autosched.ir.dialect.caches import Cache
from autosched.machines.aim.constants import AimChip
from autosched.targets.alignment import ceiling
from autosched.targets.batched import Batched


class Problem(NamedTuple):
    """What each bank computes in one launch. For a batch of plans the numbers are arrays."""

    batches: Batched
    vectors: Batched
    outputs: Batched
    columns: Batched
    """The terms of one sum fill so many."""
    channels: Batched = 1
    groups: Batched = 1
    """The channels of one group get the same vectors."""
    ways: Batched = 1
    """So many channels have parts of each sum, which the device joins."""
    has_bias: Batched = False

    @property
    def sums(self) -> Batched:
        return self.batches * self.vectors * self.outputs

    @property
    def matrix_columns(self) -> Batched:
        return self.batches * self.outputs * self.columns

    @property
    def group_registers(self) -> Batched:
        """What the vectors of one group take."""
        return self.batches * self.vectors * self.columns


class BankMapping(NamedTuple):
    """A kernel's decisions, by the names that its space gives them. Sizes are in columns."""

    chunk: int
    row_batches: int
    row_outputs: int
    stationary: str
    accumulators: int
    piece: int


class Chunk(NamedTuple):
    """One chunk of all sums of a pack."""

    first: int
    columns: int
    """These two place it among the columns of a sum."""
    row: int
    """The first of its rows."""
    slots: int
    """The sums that share a row."""

    def place_of(self, number: int) -> tuple[int, int]:
        """Return the row and the first column of a sum's chunk."""
        row, slot = divmod(number, self.slots)
        return self.row + row, slot * self.columns


@dataclass(frozen=True)
class Pack:
    problem: Problem
    mapping: BankMapping
    chip: AimChip
    first: int
    """The first of its matrices."""
    row: int
    """The first of its rows."""

    @cached_property
    def batches(self) -> int:
        return min(self.mapping.row_batches, self.problem.batches - self.first)

    @cached_property
    def sums(self) -> int:
        """For each vector."""
        return self.batches * self.problem.outputs

    @cached_property
    def chunks(self) -> int:
        return ceiling(self.problem.columns, self.mapping.chunk)

    def chunk(self, number: int) -> Chunk:
        """Only the last may be shorter than the others, and have more sums in a row."""
        width = self.mapping.chunk
        columns = min(width, self.problem.columns - number * width)
        row = self.row + number * ceiling(self.sums, self._slots(width))
        return Chunk(number * width, columns, row, self._slots(columns))

    def _slots(self, columns: int) -> int:
        fitting = self.chip.columns // (self.batches * columns)
        return self.batches * min(fitting, self.mapping.row_outputs, self.problem.outputs)

    @cached_property
    def rows(self) -> int:
        last = self.chunk(self.chunks - 1)
        return last.row - self.row + ceiling(self.sums, last.slots)

    def vector_register(self, group: int, vector: int, chunk: Chunk) -> int:
        """Return the first register of a chunk of the vectors. Each matrix has it in turn."""
        problem = self.problem
        before = (self.first * problem.vectors + vector * self.batches) * problem.columns
        return group * problem.group_registers + before + chunk.first * self.batches

    def first_sum(self, vector: int) -> int:
        """Count the sums of a bank before those of a vector."""
        return self.first * self.problem.vectors * self.problem.outputs + vector * self.sums


@dataclass(frozen=True)
class MacKernel:
    """A contraction under a mapping. Its rows and registers count from 0."""

    problem: Problem
    mapping: BankMapping
    chip: AimChip
    cache: Cache | None = None
    """Given if its matrix is a cache, into which it first writes the new tokens."""

    @property
    def pack_count(self) -> int:
        return ceiling(self.problem.batches, self.mapping.row_batches)

    def pack(self, number: int) -> Pack:
        """Only the last may have fewer matrices than the others."""
        row = number and number * self.pack(0).rows
        return Pack(self.problem, self.mapping, self.chip, number * self.mapping.row_batches, row)

    def packs(self) -> Iterator[Pack]:
        return map(self.pack, range(self.pack_count))

    @cached_property
    def rows(self) -> int:
        last = self.pack(self.pack_count - 1)
        return last.row + last.rows

    @property
    def registers(self) -> int:
        """The vectors come first, group by group. Then each sum has one for each channel.

        The new tokens of a cache come last.
        """
        problem, first = self.problem, self.sum_register(self.problem.sums)
        if self.cache is None:
            return first
        as_output = problem.groups * problem.columns
        as_term = problem.channels // problem.ways * problem.outputs
        return first + self.cache.added * problem.batches * (
            as_term if self.cache.is_summed else as_output
        )

    def sum_register(self, number: int) -> int:
        problem = self.problem
        return problem.groups * problem.group_registers + number * problem.channels
