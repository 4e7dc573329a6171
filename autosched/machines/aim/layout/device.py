"""The data that an emulated AiM device holds. It knows which of it was ever written."""

from typing import Any

import numpy as np

from autosched.ir.dtypes import Array
from autosched.machines.aim.constants import AimChip


class Fault(Exception):
    """An instruction asks for what the device does not have."""


class Storage:
    """An array whose last axis is read and written whole."""

    def __init__(self, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._name, self._values = name, np.zeros(shape, dtype)
        self._is_written = np.zeros(shape[:-1], np.bool_)

    def __getitem__(self, index: Any) -> Array:
        if not self._is_written[index].all():
            raise Fault(f"it reads {self._name} that was never written")
        return self._values[index].astype(np.float32)

    def __setitem__(self, index: Any, values: Array) -> None:
        self._values[index], self._is_written[index] = values, True


class Device:
    """Accumulators hold `f32`. All else holds `dtype`, to which a value is rounded as it enters."""

    def __init__(self, chip: AimChip, channels: int, registers: int, dtype: np.dtype[Any]) -> None:
        self.chip, self._channels, self._registers, self._dtype = chip, channels, registers, dtype
        self.registers = Storage("a register", (registers, chip.lanes), dtype)
        self.buffers = Storage("a column of a buffer", (channels, chip.columns, chip.lanes), dtype)
        sums = channels, chip.accumulators, chip.banks
        self.accumulators = Storage("an accumulator", sums, np.dtype(np.float32))
        self._rows: dict[int, Storage] = {}

    # Each of these checks an operand of an instruction, and returns it as an index.

    def row(self, number: int) -> Storage:
        """Return a row of all banks, by channel, column and then bank and lane."""
        chip = self.chip
        if not 0 <= number < chip.rows:
            raise Fault(f"there is no row {number}: a bank has {chip.rows}")
        if number not in self._rows:
            shape = self._channels, chip.columns, chip.banks * chip.lanes
            self._rows[number] = Storage(f"a column of row {number}", shape, self._dtype)
        return self._rows[number]

    def channels(self, mask: int) -> list[int]:
        if not 0 < mask < 1 << self._channels:
            raise Fault(f"its mask must name some of the {self._channels} channels, and no other")
        return [number for number in range(self._channels) if mask >> number & 1]

    def one_channel(self, mask: int) -> list[int]:
        if len(channels := self.channels(mask)) > 1:
            raise Fault("its mask must name only one channel")
        return channels

    def lanes_of_bank(self, bank: int) -> slice:
        if not 0 <= bank < self.chip.banks:
            raise Fault(f"there is no bank {bank}: a channel has {self.chip.banks}")
        return slice(bank * self.chip.lanes, (bank + 1) * self.chip.lanes)

    def lane_of_banks(self, lane: int) -> slice:
        if not 0 <= lane < self.chip.lanes:
            raise Fault(f"there is no lane {lane}: a column has {self.chip.lanes}")
        return slice(lane, None, self.chip.lanes)

    def columns(self, first: int, count: int) -> slice:
        if not 0 <= first < first + count <= (most := self.chip.columns):
            raise Fault(f"{count} columns from column {first} on do not lie in a row of {most}")
        return slice(first, first + count)

    def accumulator(self, number: int) -> int:
        if not 0 <= number < (most := self.chip.accumulators):
            raise Fault(f"there is no accumulator {number}: a bank has {most}")
        return number

    def register_range(self, first: int, count: int) -> slice:
        if not 0 <= first < first + count <= (most := self._registers):
            raise Fault(f"{count} registers from {first} on are not among the {most} in use")
        return slice(first, first + count)
