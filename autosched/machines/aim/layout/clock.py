"""The timing rules of AiM: a dispatcher that fills each channel's queue, and the channels.

A *request* is one column of an instruction in one channel. Channels that get the same requests
keep the same time, so they are followed as one.
"""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache

from autosched.machines.aim.constants import Timing
from autosched.targets.batched import Batched

OpenRows = tuple[int | None, ...]
"""For each channel the row that earlier kernels have left open, or None if they did not use it."""


@dataclass(slots=True)
class Activity:
    """What takes energy, added up over the channels. Columns are counted, unless a name says."""

    rows_in_all_banks: Batched = 0
    rows_in_one_bank: Batched = 0
    """These two count activations."""
    row_commands: Batched = 0
    """Activations, precharges, switches of the mode and barriers."""
    multiplied: Batched = 0
    buffered: Batched = 0
    biases: Batched = 0
    read: Batched = 0
    copied: Batched = 0
    written_in_all_banks: Batched = 0
    open_cycles: Batched = 0
    """Those in which a channel has any row open."""

    def repeat(self, times: int, earlier: "Activity") -> None:
        """Add, so many times, all that has happened since it was `earlier`."""
        for name in self.__slots__:
            own = getattr(self, name)
            setattr(self, name, own + times * (own - getattr(earlier, name)))


class Channel:
    """Each of its times is the earliest cycle for a kind of command."""

    def __init__(self, timing: Timing, row: int | None, count: int, activity: Activity) -> None:
        """It stands for `count` channels, whose commands it adds to `activity`.

        A kernel ends with a read, so a channel that has a row open is in register mode.
        """
        self._count, self._activity = count, activity
        self._open_since = 0
        """Its open rows are counted up to this cycle."""
        self._timing, self.row, self._in_register_mode = timing, row, row is not None
        self.any = self._write = self._read = self._mac = self._precharge = self._activate = 0
        self._first_row = row
        """That of the first bank, which alone takes copies. `row` is that of the others."""
        self.done = 0
        """When all its requests are complete."""
        self._issued = deque([-1] * (timing.queue_slots + 1), timing.queue_slots + 1)

    def write_buffer(self, now: int, columns: int) -> int:
        """Like the methods below, return when all requests have entered."""
        self._activity.buffered += self._count * columns
        return self._write_register(now, columns, self._timing.buffer_to_read_cycles)

    def write_bias(self, now: int) -> int:
        self._activity.biases += self._count
        return self._write_register(now, 1, self._timing.bias_to_read_cycles)

    def _write_register(self, now: int, columns: int, before_read: int) -> int:
        timing = self._timing
        last = self._issue(self._in_mode(True, max(now, self.any, self._write)), columns)
        self._write = last + timing.column_cycles
        self.done = max(self.done, last + timing.write_cycles)
        self._read = max(self._read, last + before_read)
        return self._issued[0] + 1

    def multiply(self, now: int, columns: int, row: int) -> int:
        timing, ready = self._timing, max(now, self.any)
        if row != self.row or row != self._first_row:
            ready = self._open(ready, row, {self.row, self._first_row}) + timing.activate_cycles
            self.row = self._first_row = row
            self._activity.rows_in_all_banks += self._count
        self._activity.multiplied += self._count * columns
        last = self._issue(self._in_mode(False, max(ready, self._mac)), columns)
        self._mac = last + timing.column_cycles
        self._read = max(self._read, self._mac)
        self._precharge = max(self._precharge, last + timing.mac_to_precharge_cycles)
        return self._issued[0] + 1

    def copy_to_first_bank(self, now: int, columns: int, row: int) -> int:
        timing, ready = self._timing, max(now, self.any)
        if row != self._first_row:
            ready = self._open(ready, row, {self._first_row}) + timing.activate_to_copy_cycles
            self._first_row = row
            self._activity.rows_in_one_bank += self._count
        self._activity.copied += self._count * columns
        last = self._issue(self._in_mode(False, max(ready, self._write)), columns)
        self._write, self.done = last + timing.column_cycles, max(self.done, last + 1)
        self._precharge = max(self._precharge, last + timing.write_to_precharge_cycles)
        return self._issued[0] + 1

    def write_all_banks(self, now: int, row: int) -> int:
        """The banks close their rows afterwards."""
        timing, ready, rows = self._timing, max(now, self.any), {self.row, self._first_row}
        if rows != {row}:
            ready = self._open(ready, row, rows) + timing.activate_to_write_cycles
            self.row = self._first_row = row
            self._activity.rows_in_all_banks += self._count
        self._activity.written_in_all_banks += self._count
        last = self._issue(self._in_mode(False, max(ready, self._write)), 1)
        self.count_open_rows(last)
        self.row = self._first_row = None
        self._write, self.done = last + timing.column_cycles, last + timing.all_banks_write_cycles
        self._read = max(self._read, last + timing.write_to_read_cycles)
        self._activate = max(self._activate, last + timing.all_banks_to_activate_cycles)
        return self._issued[0] + 1

    def _open(self, ready: int, row: int, open_rows: set[int | None]) -> int:
        """Activate a row in some banks, after closing any other. Return the cycle of that."""
        timing, closed = self._timing, None
        if open_rows - {row, None}:
            closed = self._in_mode(False, max(ready, self._precharge))
            ready = closed + timing.precharge_cycles
            self._activity.row_commands += self._count
        ready = self._in_mode(False, max(ready, self._activate))
        self._activity.row_commands += self._count
        self.count_open_rows(closed if closed and self.row in {*open_rows, None} else ready)
        self._open_since = ready
        self._precharge = max(self._precharge, ready + timing.activate_to_precharge_cycles)
        self._activate = ready + timing.activate_to_activate_cycles
        return ready

    def read(self, now: int) -> int:
        """Read an accumulator, and return when its value has arrived."""
        timing = self._timing
        self._activity.read += self._count
        last = self._issue(self._in_mode(True, max(now, self.any, self._read)), 1)
        self._mac = self._read = last + timing.column_cycles
        self._write = max(self._write, last + timing.read_to_write_cycles)
        return last + timing.read_cycles

    def count_open_rows(self, until: int) -> None:
        """Count the cycles up to `until`, if a row is open now."""
        if self._first_row is not None:
            self._activity.open_cycles += self._count * (until - self._open_since)
        self._open_since = until

    def _in_mode(self, registers: bool, ready: int) -> int:
        """A command that is ready in the wrong mode waits for the switch."""
        if registers != self._in_register_mode:
            self._in_register_mode = registers
            self._activity.row_commands += self._count
            return ready + self._timing.switch_cycles
        return ready

    def _issue(self, first: int, columns: int) -> int:
        step = self._timing.column_cycles
        self._issued.extend(range(first, first + columns * step, step))
        self.any = self._issued[-1] + 1
        return self._issued[-1]

    def state(self, now: int) -> Hashable:
        """Return all that can still delay a command, counted from now."""
        times = (self.any, self.done, self._write, self._read, self._mac, self._precharge)
        pending = (max(time - now, -1) for time in (*times, self._activate, *self._issued))
        return self._in_register_mode, *pending

    def delay(self, cycles: int, rows: int) -> None:
        self.any, self.done = self.any + cycles, self.done + cycles
        self._write, self._read = self._write + cycles, self._read + cycles
        self._mac, self._precharge = self._mac + cycles, self._precharge + cycles
        self._activate, self._open_since = self._activate + cycles, self._open_since + cycles
        self._issued.extend([time + cycles for time in self._issued])
        if self.row is not None:
            self.row = self._first_row = self.row + rows


class Clock:
    """The dispatcher. A mask has bit n set for channel n."""

    def __init__(self, timing: Timing, masks: Iterable[int], rows: OpenRows) -> None:
        """`masks` are all that its instructions will have."""
        self.timing, self.now = timing, 1
        """The cycle in which the next instruction is decoded."""
        masks, alike, self._activity = list(masks), dict[Hashable, list[int]](), Activity()
        for number, row in enumerate(rows):
            alike.setdefault((row, *(mask >> number & 1 for mask in masks)), []).append(number)
        self._channels = {
            own[0]: Channel(timing, rows[own[0]], len(own), self._activity)
            for own in alike.values()
        }
        self.channels = cache(self.channels)

    def channels(self, mask: int) -> Sequence[Channel]:
        return [channel for number, channel in self._channels.items() if mask >> number & 1]

    def wait_until(self, cycles: Iterable[int] = ()) -> None:
        """End an instruction. The next one is decoded a cycle after the last of these."""
        self.now = max((self.now, *cycles)) + 1

    def barrier(self) -> None:
        """It takes a command's slot in each channel, and ends a cycle after all are complete."""
        ends = (max(self.now, x.any, x.done) + 1 for x in self._channels.values())
        self.wait_until((self.now + 1, *ends))
        self._activity.row_commands += 1

    @property
    def cycles(self) -> int:
        """The cycle in which the last instruction has ended."""
        return self.now - 1

    @property
    def activity(self) -> Activity:
        """All that has happened so far."""
        self._count_open_rows()
        return replace(self._activity)

    def _count_open_rows(self) -> None:
        for channel in self._channels.values():
            channel.count_open_rows(self.cycles)

    @property
    def state(self) -> Hashable:
        """If this is equal after two trips of a loop, all later trips take as long as the last."""
        return tuple(channel.state(self.now) for channel in self._channels.values())

    @property
    def rows(self) -> list[int]:
        return [channel.row or 0 for channel in self._channels.values()]

    def repeat(self, times: int, start: int, rows: Sequence[int], activity: Activity) -> None:
        """Go on as if all happened again since `start`, when it had these rows and activity."""
        if not (cycles := times * (self.now - start)):
            return
        self._count_open_rows()
        self._activity.repeat(times, activity)
        for channel, new, old in zip(self._channels.values(), self.rows, rows, strict=True):
            channel.delay(cycles, times * (new - old))
        self.now += cycles
