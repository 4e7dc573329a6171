"""A machine as a list of levels, from the outside in."""

import re
from functools import cached_property
from math import inf, prod
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PlainSerializer, field_validator, model_validator

from autosched.documents import Section, Word, problem
from autosched.targets.batched import Batched
from autosched.targets.constants import Costs

DEFAULT_FAMILY, DEFAULT_TARGET = "upmem", "upmem-rank"
MAX_LEAVES = 1 << 22

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "ki": 1 << 10, "mi": 1 << 20, "gi": 1 << 30}


def _parse_size(value: object) -> int:
    match = re.fullmatch(r"(\d{1,18}(?:\.\d+)?) *([kmg]i?)?(b?)", str(value).strip().lower())
    if not match or (match[2] and not match[3]):
        raise problem(f"expected a size such as 2048, 64KiB or 64MiB, not {value!r}")
    return int(float(match[1]) * _UNITS[match[2] or ""])


def _format_size(size: int) -> int | str:
    for unit in ("Gi", "Mi", "Ki"):
        if size and size % _UNITS[unit.lower()] == 0:
            return f"{size // _UNITS[unit.lower()]}{unit}B"
    return size


Size = Annotated[int, BeforeValidator(_parse_size), PlainSerializer(_format_size)]


class Dma(Section):
    """Transfers between `memory` and `scratchpad`. A longer row takes several of them."""

    align: Size = 1
    """Each row of a staged tile is a multiple of this many bytes."""
    max: Annotated[Size, Field(gt=0)] | None = None
    """The longest single transfer."""

    @field_validator("align")
    @classmethod
    def _power_of_two(cls, align: int) -> int:
        if not 1 <= align <= 4096 or align & (align - 1):
            raise problem(f"expected a power of two up to 4096, not {align}")
        return align


class CodeLimits(Section):
    """What limits the compiled kernels of a unit."""

    memory: Annotated[Size, Field(gt=0)] | None = None
    """The instruction memory, which holds all kernels of one binary."""
    instruction: Annotated[Size, Field(gt=0)] = 8
    """The size of one instruction."""
    registers: Annotated[int, Field(gt=0)] | None = None
    """How many values a loop can keep out of memory."""
    saved_registers: Annotated[int, Field(gt=0)] | None = None
    """How many of those survive a call."""
    unrolls: Annotated[int, Field(ge=0)] = 0
    """The compiler unrolls a loop by itself if that takes fewer instructions than this."""


class Level(Section):
    name: Word
    """The level's name."""
    count: Annotated[int, Field(gt=0)]
    """How many units of it each unit of the level above has."""
    usable: Annotated[int, Field(gt=0)] | None = None
    """How many of the level's units work in the whole machine, if some are faulty."""
    memory: Annotated[Size, Field(gt=0)] | None = None
    """What the host scatters into: in each unit, for all its leaves. Exactly one level has it."""
    scratchpad: Annotated[Size, Field(gt=0)] | None = None
    """All that kernels can compute from."""
    dma: Dma | None = None
    """Transfers between the memory and the scratchpad."""
    reserved: Size = 0
    """What each unit in use takes from the scratchpad, as for the runtime or a fixed stack."""
    stack: Annotated[Size, Field(gt=0)] | None = None
    """The most that a leaf's stack may take of the scratchpad. It is sized from the kernels."""
    code: CodeLimits | None = None
    """What limits the compiled kernels of a unit."""
    accumulators: Annotated[int, Field(gt=0, le=1024)] | None = None
    """How many sums the multiply-accumulate unit of a bank holds."""
    lanes: Annotated[int, Field(gt=0, le=1024)] | None = None
    """How many products it adds up at once, which is also the length of a column."""
    row: Annotated[Size, Field(gt=0, le=1 << 16)] | None = None
    """The size of a bank's row, and of the buffer that feeds the banks."""


MAC_KEYS = ("accumulators", "lanes", "row")
"""The keys of a level whose units multiply and accumulate beside DRAM banks."""


class Target(Section):
    family: Word = DEFAULT_FAMILY
    """The kind of machine, which has its own kernels, costs and export."""
    hierarchy: Annotated[tuple[Level, ...], Field(min_length=1, max_length=6)]
    """The levels, from the outside in."""
    costs: Costs | None = None
    """The constants of the device model. Without them the target has no device time."""

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        names = [level.name for level in self.hierarchy]
        if len(set(names)) < len(names):
            raise problem("two levels have the same name", "hierarchy")
        if sum(level.memory is not None for level in self.hierarchy) != 1:
            raise problem("exactly one level must have a memory", "hierarchy")
        scratchpads = [n for n, level in enumerate(self.hierarchy) if level.scratchpad]
        if len(scratchpads) > 1 or any(n < self.memory_level for n in scratchpads):
            raise problem("one level may have a scratchpad, at or below the memory", "hierarchy")
        if any(level.stack for level in self.hierarchy[:-1]):
            raise problem("only the innermost level may have a stack", "hierarchy")
        if sum(level.code is not None for level in self.hierarchy) > 1:
            raise problem("only one level may describe its code", "hierarchy")
        if prod(self.counts) > MAX_LEAVES:
            raise problem(f"the limit is {MAX_LEAVES:,} leaves", "hierarchy")
        for number, level in enumerate(self.hierarchy):
            if (level.usable or 0) > (built := prod(self.counts[: number + 1])):
                message = f"{level.usable:,} {level.name}s are usable, but there are only {built:,}"
                raise problem(message, "hierarchy", number, "usable")
        return self

    @cached_property
    def counts(self) -> tuple[int, ...]:
        return tuple(level.count for level in self.hierarchy)

    @cached_property
    def usable(self) -> tuple[int, ...]:
        """How many units of each level work in the whole machine."""
        found = [1]
        for level in self.hierarchy:
            built = found[-1] * level.count
            found.append(min(built, level.usable or built))
        return tuple(found[1:])

    @cached_property
    def leaves(self) -> int:
        return self.usable[-1]

    @cached_property
    def memory_level(self) -> int:
        return next(n for n, level in enumerate(self.hierarchy) if level.memory)

    @property
    def usable_units(self) -> int:
        return self.usable[self.memory_level]

    @property
    def unit_name(self) -> str:
        """The target's own word for what owns a memory."""
        return self.hierarchy[self.memory_level].name

    @cached_property
    def memory(self) -> int:
        return self.hierarchy[self.memory_level].memory or 0

    @cached_property
    def scratchpad_level(self) -> int | None:
        return next((n for n, level in enumerate(self.hierarchy) if level.scratchpad), None)

    @cached_property
    def align(self) -> int:
        return max((level.dma.align for level in self.hierarchy if level.dma), default=1)

    @cached_property
    def longest_dma(self) -> int | None:
        return min((x.dma.max for x in self.hierarchy if x.dma and x.dma.max), default=None)

    @cached_property
    def code(self) -> CodeLimits:
        return next((level.code for level in self.hierarchy if level.code), CodeLimits())

    @cached_property
    def most_instructions(self) -> float:
        """What one binary may hold."""
        return (self.code.memory or inf) / self.code.instruction

    @cached_property
    def largest_stack(self) -> int:
        """0 if the target does not size its stacks from the kernels."""
        return self.hierarchy[-1].stack or 0

    def units_of(self, hierarchy: tuple[int, ...]) -> tuple[int, ...]:
        """How many units of each level a workgroup uses. A short one takes the innermost levels."""
        return (1,) * (len(self.hierarchy) - len(hierarchy)) + hierarchy

    def __hash__(self) -> int:
        return hash(self.hierarchy)

    def reach(self, level: int) -> int:
        """The highest sharing level that stays inside one unit of `level`."""
        return len(self.hierarchy) - 1 - level

    def copies(self, units: tuple[int, ...], level: int, sharing: int = 0) -> int:
        """The copies of a buffer in one unit of `level`, with `units` used of each level."""
        return prod(units[level + 1 : len(units) - sharing])

    def free_scratchpad(self, units: tuple[int, ...], stack: int) -> int:
        """What is left of one scratchpad for tiles, where each leaf needs `stack` bytes."""
        owner = self.scratchpad_level
        assert owner is not None
        sizes = [level.reserved for level in self.hierarchy]
        sizes[-1] = max(sizes[-1], stack if self.largest_stack else 0)
        stacks = sum(sizes[n] * prod(units[owner + 1 : n + 1]) for n in range(owner, len(units)))
        return (self.hierarchy[owner].scratchpad or 0) - stacks

    def aligned(self, size: Batched) -> Batched:
        return size + -size % self.align
