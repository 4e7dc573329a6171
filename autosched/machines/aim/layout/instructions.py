"""The instructions that we emit. Each has its text, its timing and its meaning here.

Its preconditions are the checks with which `Device` turns its operands into indices.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from autosched.machines.aim.layout.clock import Clock
from autosched.machines.aim.layout.device import Device, Fault


class Instruction(ABC):
    """Its fields are its operands in the order of the text. The text omits some."""

    mnemonic: ClassVar[str]

    @abstractmethod
    def time(self, clock: Clock) -> None: ...

    @abstractmethod
    def run(self, device: Device) -> None: ...


@dataclass
class WriteGlobalBuffer(Instruction):
    """Copy registers into columns of the global buffer, alike in each channel."""

    mnemonic = "WR_GB"
    columns: int
    gpr: int
    mask: int
    col: int = 0

    def time(self, clock: Clock) -> None:
        now = clock.now
        clock.wait_until([x.write_buffer(now, self.columns) for x in clock.channels(self.mask)])

    def run(self, device: Device) -> None:
        place = device.channels(self.mask), device.columns(self.col, self.columns)
        device.buffers[place] = device.registers[device.register_range(self.gpr, self.columns)]


@dataclass
class WriteBias(Instruction):
    """Set an accumulator of each bank. Each channel takes a register, and each bank a lane."""

    mnemonic = "WR_BIAS"
    gpr: int
    mask: int
    acc: int = 0

    def time(self, clock: Clock) -> None:
        now = clock.now
        clock.wait_until([x.write_bias(now) for x in clock.channels(self.mask)])

    def run(self, device: Device) -> None:
        channels = device.channels(self.mask)
        biases = device.registers[device.register_range(self.gpr, len(channels))]
        device.accumulators[channels, device.accumulator(self.acc)] = biases[:, : device.chip.banks]


@dataclass
class MultiplyAccumulate(Instruction):
    """In each bank, add the products of some columns of a row and of the buffer to a sum."""

    mnemonic = "MAC_ABK"
    columns: int
    mask: int
    row: int
    col: int = 0
    acc: int = 0

    def time(self, clock: Clock) -> None:
        now, channels = clock.now, clock.channels(self.mask)
        clock.wait_until([x.multiply(now, self.columns, self.row) for x in channels])

    def run(self, device: Device) -> None:
        channels = device.channels(self.mask)
        place = channels, device.columns(self.col, self.columns)
        sums, vector = (channels, device.accumulator(self.acc)), device.buffers[place]
        matrix = device.row(self.row)[place].reshape(*vector.shape[:2], -1, device.chip.lanes)
        products = np.einsum("cjbl,cjl->cb", matrix, vector)
        device.accumulators[sums] = device.accumulators[sums] + products


@dataclass
class ReadSums(Instruction):
    """The inverse of `WriteBias`. It rounds, and the dispatcher waits for it."""

    mnemonic = "RD_MAC"
    gpr: int
    mask: int
    acc: int = 0

    def time(self, clock: Clock) -> None:
        now = clock.now
        clock.wait_until([x.read(now) for x in clock.channels(self.mask)])

    def run(self, device: Device) -> None:
        channels, chip = device.channels(self.mask), device.chip
        sums = device.accumulators[channels, device.accumulator(self.acc)]
        lanes = np.pad(sums, ((0, 0), (0, chip.lanes - chip.banks)))
        device.registers[device.register_range(self.gpr, len(channels))] = lanes


@dataclass
class CopyToBank(Instruction):
    """Copy columns of the global buffer into the same columns of a row of one bank."""

    mnemonic = "COPY_GBBK"
    columns: int
    mask: int
    bank: int
    row: int
    col: int = 0

    def time(self, clock: Clock) -> None:
        if self.bank:
            raise Fault("only a copy into the first bank is timed")
        now, channels = clock.now, clock.channels(self.mask)
        clock.wait_until([x.copy_to_first_bank(now, self.columns, self.row) for x in channels])

    def run(self, device: Device) -> None:
        place = device.channels(self.mask), device.columns(self.col, self.columns)
        row, lanes = device.row(self.row), device.lanes_of_bank(self.bank)
        columns = row[place]
        columns[..., lanes] = device.buffers[place]
        row[place] = columns


@dataclass
class WriteAllBanks(Instruction):
    """Write one element of a row in each bank of one channel. Each bank takes a register's lane."""

    mnemonic = "WR_ABK"
    gpr: int
    mask: int
    row: int
    col: int = 0
    lane: int = 0

    def time(self, clock: Clock) -> None:
        now = clock.now
        clock.wait_until([x.write_all_banks(now, self.row) for x in clock.channels(self.mask)])

    def run(self, device: Device) -> None:
        place = device.one_channel(self.mask), device.columns(self.col, 1)
        row, elements = device.row(self.row), device.registers[device.register_range(self.gpr, 1)]
        column = row[place]
        column[..., device.lane_of_banks(self.lane)] = elements[:, : device.chip.banks]
        row[place] = column


@dataclass
class AddRegisters(Instruction):
    """Add the registers from `source` on to as many from `gpr` on. No channel takes part."""

    mnemonic = "EWADD"
    count: int
    gpr: int
    source: int

    def time(self, clock: Clock) -> None:
        clock.wait_until()

    def run(self, device: Device) -> None:
        totals, terms = (device.register_range(x, self.count) for x in (self.gpr, self.source))
        device.registers[totals] = device.registers[totals] + device.registers[terms]


@dataclass
class Barrier(Instruction):
    """Wait for all channels. The host acts only here."""

    mnemonic = "SYNC"

    def time(self, clock: Clock) -> None:
        clock.barrier()

    def run(self, device: Device) -> None:
        """Instructions are emulated in order, so there is nothing to wait for."""


@dataclass
class EndOfTrace(Barrier):
    mnemonic = "EOC"


INSTRUCTIONS = (
    WriteGlobalBuffer,
    WriteBias,
    MultiplyAccumulate,
    ReadSums,
    CopyToBank,
    WriteAllBanks,
    AddRegisters,
    Barrier,
    EndOfTrace,
)


@dataclass
class Repeat:
    """A loop, whose trips are made only when they are asked for.

    All trips after the first differ only in their registers, and by a constant step in their rows.
    """

    trips: int
    body: Callable[[int], "Code"]

    def time(self, clock: Clock) -> None:
        """Once two trips leave the device in the same state, the others need no timing."""
        earlier = None
        for trip in range(self.trips):
            before, left = (clock.now, clock.rows, clock.activity), self.trips - trip - 1
            time_code(self.body(trip), clock)
            if not left or (state := clock.state) == earlier:
                clock.repeat(left, *before)
                return
            earlier = state


Code = Iterable[Instruction | Repeat]


def time_code(code: Code, clock: Clock) -> None:
    for item in code:
        item.time(clock)


def unrolled(code: Code) -> Iterator[Instruction]:
    for item in code:
        if isinstance(item, Repeat):
            yield from (x for trip in range(item.trips) for x in unrolled(item.body(trip)))
        else:
            yield item
