"""The sizes and the cost constants of an AiM target. `docs/aim.md` explains each."""

from collections.abc import Mapping
from math import ceil, inf
from typing import NamedTuple

from autosched.targets.constants import OF_ENERGY, SHARED_CONSTANTS, ConstantRule, Values
from autosched.targets.target import MAC_KEYS, Level, Target

ELEMENT_BYTES = 2
"""Banks, buffers and registers hold `bf16`."""


class AimChip(NamedTuple):
    banks: int
    """In each channel."""
    lanes: int
    """The elements of a column, and of a register."""
    columns: int
    """In a row, and in the global buffer."""
    rows: int
    accumulators: int
    """These two are of one bank."""

    @staticmethod
    def of(target: Target) -> "AimChip":
        bank = target.hierarchy[-1]
        assert bank.lanes and bank.row and bank.accumulators
        columns, rows = bank.row // (bank.lanes * ELEMENT_BYTES), target.memory // bank.row
        return AimChip(bank.count, bank.lanes, columns, rows // bank.count, bank.accumulators)

    @property
    def column_bytes(self) -> int:
        return self.lanes * ELEMENT_BYTES

    @property
    def bytes_in_all_banks(self) -> int:
        """What one row takes of a channel's memory, in all its banks."""
        return self.banks * self.columns * self.column_bytes


def why_not_aim(target: Target) -> str | None:
    """Return why a target's levels describe no such machine, or None."""
    if len(target.hierarchy) != 2 or target.memory_level:
        return "aim has two levels: channels with a memory, and their banks"
    allowed = ({"name", "count", "usable", "memory"}, {"name", "count", *MAC_KEYS})
    for level, keys in zip(target.hierarchy, allowed, strict=True):
        for key in Level.model_fields:
            if key not in keys and getattr(level, key):
                return f"aim has no use for the key {key} on the level {level.name}"
    bank = target.hierarchy[-1]
    if not (bank.lanes and bank.row and bank.accumulators):
        return f"the level {bank.name} needs these keys: {', '.join(MAC_KEYS)}"
    if bank.row % (bank.lanes * ELEMENT_BYTES):
        return (
            f"a row of {bank.row} bytes is no whole number of columns of {bank.lanes} bf16 lanes; "
            f"make {bank.name}.row a multiple of {bank.lanes * ELEMENT_BYTES}"
        )
    if bank.count > bank.lanes:
        return (
            f"{bank.name}.lanes is {bank.lanes}, but a register needs a lane for each of the "
            f"{bank.count} {bank.name}s; raise it, or lower {bank.name}.count"
        )
    return None if AimChip.of(target).rows else f"the memory holds no row for each {bank.name}"


class Timing(NamedTuple):
    """The least gaps between a channel's commands, in cycles, and the length of its queue."""

    column_cycles: int
    precharge_cycles: int
    activate_cycles: int
    mac_to_precharge_cycles: int
    activate_to_precharge_cycles: int
    activate_to_activate_cycles: int
    switch_cycles: int
    buffer_to_read_cycles: int
    bias_to_read_cycles: int
    read_to_write_cycles: int
    read_cycles: int
    write_cycles: int
    activate_to_write_cycles: int
    activate_to_copy_cycles: int
    write_to_precharge_cycles: int
    write_to_read_cycles: int
    all_banks_write_cycles: int
    all_banks_to_activate_cycles: int
    queue_slots: int

    @staticmethod
    def of(values: Values) -> "Timing":
        """A channel issues one command a cycle, so gaps are whole cycles, and at least one."""
        timing = Timing(*(max(ceil(values[name]), 1) for name in Timing._fields))
        slots = min(timing.queue_slots, _LONGEST_QUEUE)
        return timing._replace(switch_cycles=ceil(values["switch_cycles"]), queue_slots=slots)


def impossible_timings(values: Values) -> list[str]:
    """Say which values `Timing.of` replaces, beyond rounding them up to whole cycles."""
    gaps, queue = (
        "a channel issues one command a cycle",
        f"a queue has 1 to {_LONGEST_QUEUE:,} slots",
    )
    return [
        f"target.costs.{name} is {values[name]:g}, but "
        f"{queue if name == 'queue_slots' else gaps}, so {used:,} is used"
        for name, used in Timing.of(values)._asdict().items()
        if used != ceil(values[name])
    ]


_LONGEST_QUEUE = 1024
_OF_THE_CHIP = ConstantRule(1, is_required=True, is_fitted="never")
_OF_WRITES_TO_BANKS = {
    "activate_to_write_cycles": 28,
    "activate_to_copy_cycles": 48,
    "write_to_precharge_cycles": 41,
    "write_to_read_cycles": 19,
    "all_banks_write_cycles": 40,
    "all_banks_to_activate_cycles": 73,
}
"""Only a cache's update needs these, so a target may leave them at the chip's."""

CONSTANTS: Mapping[str, ConstantRule] = {
    **dict.fromkeys(("clock_mhz", *Timing._fields), _OF_THE_CHIP),
    **{name: ConstantRule(x, is_fitted="never") for name, x in _OF_WRITES_TO_BANKS.items()},
    "link_gbps": ConstantRule(inf, is_required=True),
    "link_us": ConstantRule(0),
    **{f"{x}_byte_pj": OF_ENERGY for x in ("activate", "read", "write", "pin", "link")},
    **{f"{x}_pj": OF_ENERGY for x in ("product", "row_command", "column_command")},
    **{f"{x}_watts": OF_ENERGY for x in ("channel", "open_row")},
    **SHARED_CONSTANTS,
}
