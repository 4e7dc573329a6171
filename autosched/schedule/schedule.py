"""A schedule is a value: a sequence of steps that can be hashed, printed and applied."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from xdsl.dialects import func

from autosched.errors import ScheduleError, suggest
from autosched.files import read_text
from autosched.ir.dialect.compute import ComputeIndex, ComputeOp, computes_in
from autosched.ir.dialect.host import UNSELECTED, is_on_host, is_unselected
from autosched.ir.dialect.kernel import shared_outputs
from autosched.ir.text.source import MAX_BYTES
from autosched.passes.normalize import remove_dead_code
from autosched.schedule import script
from autosched.schedule.absorb import Absorb
from autosched.schedule.accumulate import Accumulate
from autosched.schedule.arrange import Arrange
from autosched.schedule.drop_init import DropInit
from autosched.schedule.expand_dim import ExpandDim
from autosched.schedule.factor_out import FactorOut
from autosched.schedule.fold_fills import FoldFills
from autosched.schedule.fuse import Fuse
from autosched.schedule.lift import Lift
from autosched.schedule.locking import rewrite_locked
from autosched.schedule.merge import Merge
from autosched.schedule.merge_dims import MergeDims
from autosched.schedule.multiply_bytewise import MultiplyBytewise
from autosched.schedule.narrow import Narrow
from autosched.schedule.narrow_products import NarrowProducts
from autosched.schedule.on_host import OnHost
from autosched.schedule.pack_ragged import PackRagged
from autosched.schedule.pack_rows import PackRows
from autosched.schedule.pad import Pad
from autosched.schedule.peel_left import PeelLeft
from autosched.schedule.peel_reduction import PeelReduction
from autosched.schedule.peel_right import PeelRight
from autosched.schedule.recompute import Recompute
from autosched.schedule.reorder import Reorder
from autosched.schedule.repeats import rewrite_repeats_once
from autosched.schedule.round_sums import RoundSums
from autosched.schedule.script import Entry
from autosched.schedule.share import Share
from autosched.schedule.split_compaction import SplitCompaction
from autosched.schedule.split_reduction import SplitReduction
from autosched.schedule.split_scan import SplitScan
from autosched.schedule.split_table import SplitTable
from autosched.schedule.stage import Stage, StageElements
from autosched.schedule.step import Reference, Step
from autosched.schedule.swap_dims import SwapDims
from autosched.schedule.tile import Tile
from autosched.schedule.unroll import Unroll
from autosched.schedule.unstage import Unstage
from autosched.schedule.write_buffer import WriteBuffer

_WORTH_AN_INDEX = 64
"""In a program of more computes than this, searching for one by name outweighs a step."""


@dataclass(frozen=True)
class Schedule:
    """An immutable sequence of steps. Each method returns a longer one.

    A dimension or a loop is given by its name, as `explain` shows it, or by its position.
    `str` gives its transform script, and `Schedule.parse` reads that back.

    >>> schedule = Schedule().expand_dim("i", 8).peel_right("i")
    >>> Schedule.parse(str(schedule)) == schedule
    True
    """

    _entries: tuple[Entry, ...] = ()
    _selected: str | None = field(default=None, compare=False, repr=False)

    @staticmethod
    def parse(text: str) -> Schedule:
        """Read a transform script."""
        return Schedule(script.parse(text))

    def __str__(self) -> str:
        return self._script

    @cached_property
    def _script(self) -> str:
        return script.print_script(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __add__(self, other: Schedule) -> Schedule:
        return Schedule(self._entries + other._entries, other._selected)

    def select(self, compute: str | None) -> Schedule:
        """Aim the next steps at one compute, or with None at all but the plain loops."""
        return replace(self, _selected=compute)

    def expand_dim(self, dim: Reference, factor: int, outer: str | None = None) -> Schedule:
        """Split a dimension of the workgroup in two, with `factor` outermost and named `outer`."""
        return self._then(ExpandDim(dim, factor, outer))

    def merge_dims(self, first: Reference, last: Reference | None = None) -> Schedule:
        """Make one dimension of those from `first` to `last`, by default the next."""
        if last is None and not isinstance(first, str):
            last = first + 1
        return self._then(MergeDims(first, last))

    def swap_dims(self, first: Reference, second: Reference) -> Schedule:
        """Exchange two dimensions."""
        return self._then(SwapDims(first, second))

    def arrange(self, groups: Sequence[Reference | Sequence[Reference]]) -> Schedule:
        """Make one dimension of each group, such as one for each level of a target."""
        nested = ((group,) if isinstance(group, str | int) else tuple(group) for group in groups)
        return self._then(Arrange(tuple(nested)))

    def peel_left(self, dim: Reference = 0) -> Schedule:
        """Turn a dimension, by default the first, into a host loop."""
        return self._then(PeelLeft(dim))

    def peel_right(self, dim: Reference | None = None) -> Schedule:
        """Turn a dimension, by default the last, into a loop around the kernel."""
        return self._then(PeelRight(dim))

    def lift(self, loop: Reference = 0) -> Schedule:
        """Make a parallel loop of the kernel the last dimension."""
        return self._then(Lift(loop))

    def absorb(self) -> Schedule:
        """Make the host loop around the compute its first dimension."""
        return self._then(Absorb())

    def split_reduction(
        self,
        loop: Reference,
        factor: int,
        combine: int = 1,
        outer: str | None = None,
        locked: bool = False,
        joined: bool = False,
    ) -> Schedule:
        """Spread a reduction over `factor` leaves, and fold groups of `combine` on the device.

        If it is `locked`, each group shares one partial result, and updates it under locks.
        If it is `joined`, the device adds up all partial sums, in the program's half type.
        """
        return self._then(SplitReduction(loop, factor, combine, outer, locked, joined))

    def peel_reduction(self, loop: Reference, factor: int) -> Schedule:
        """Run a loop of the kernel in `factor` launches."""
        return self._then(PeelReduction(loop, factor))

    def split_scan(self, loop: Reference, size: int) -> Schedule:
        """Spread a scan in chunks of `size`: their totals, then offsets, then local scans."""
        return self._then(SplitScan(loop, size))

    def split_compaction(self, loop: Reference, size: int) -> Schedule:
        """Spread a compaction in chunks of `size`, which the host then joins."""
        return self._then(SplitCompaction(loop, size))

    def pack_ragged(self, size: int, capacity: int) -> Schedule:
        """Give each chunk of `size` rows only `capacity` elements of what a ragged loop reads."""
        return self._then(PackRagged(size, capacity))

    def split_table(self, operand: int, parts: int) -> Schedule:
        """Divide the rows of an input that data indexes into `parts`, which can then be spread."""
        return self._then(SplitTable(operand, parts))

    def pad(self, sizes: Sequence[int] | Mapping[str, int]) -> Schedule:
        """Grow the named classes, or the dimensions and then the outer loops, to `sizes`."""
        if isinstance(sizes, Mapping):
            return self._then(Pad(tuple(sizes.values()), tuple(sizes)))
        return self._then(Pad(tuple(sizes)))

    def share(self, operand: int, level: int) -> Schedule:
        """Keep one copy of an input for the `level` innermost dimensions."""
        return self._then(Share(operand, level))

    def tile(self, loop: Reference, size: int, outer: str | None = None) -> Schedule:
        """Split a loop of the kernel into tiles of `size`."""
        return self._then(Tile(loop, size, outer))

    def reorder(self, loops: Sequence[Reference]) -> Schedule:
        """Put perfectly nested loops in this order."""
        return self._then(Reorder(tuple(loops)))

    def stage(
        self,
        loop: Reference | None = None,
        align: int = 1,
        shared: bool = False,
        direct: bool = False,
    ) -> Schedule:
        """Compute from the scratchpad in each iteration of `loop`, or in the whole kernel."""
        return self._then(Stage(loop, align, shared, direct))

    def stage_elements(self, align: int = 1) -> Schedule:
        """Stage each remaining load and store by itself."""
        return self._then(StageElements(align))

    def unstage(self) -> Schedule:
        """Compute from memory again."""
        return self._then(Unstage())

    def unroll(self, loop: Reference, factor: int) -> Schedule:
        """Run `factor` iterations of a loop as one on the device, and jam the loops inside it."""
        return self._then(Unroll(loop, factor))

    def narrow(self, operand: int) -> Schedule:
        """Store, move and multiply an input at the 8 or 16 bits that its values fit."""
        return self._then(Narrow(operand))

    def narrow_products(self) -> Schedule:
        """Multiply in 32 bits wherever a 64-bit product is known to fit them."""
        return self._then(NarrowProducts())

    def multiply_bytewise(self) -> Schedule:
        """Compute the summed products of `i32` values from products of their bytes."""
        return self._then(MultiplyBytewise())

    def factor_out(self) -> Schedule:
        """Take the zero points and the scales out of a sum of integers."""
        return self._then(FactorOut())

    def pack_rows(self, operand: int, size: int, batches: int = 1, outputs: int = 1) -> Schedule:
        """Lay an input in the banks' rows, in chunks of `size` terms, with several in a row."""
        return self._then(PackRows(operand, size, batches, outputs))

    def accumulate(self, size: int, stationary: str) -> Schedule:
        """Compute `size` sums at a time, with the "buffer", "accumulators" or "row" in place."""
        return self._then(Accumulate(size, stationary))

    def write_buffer(self, size: int) -> Schedule:
        """Write the vector of a contraction into the buffer in pieces of `size` elements."""
        return self._then(WriteBuffer(size))

    def round_sums(self) -> Schedule:
        """Round the sums of a contraction to its half type wherever they enter or leave a bank."""
        return self._then(RoundSums())

    def fuse(self, producer: str, at: str | Sequence[str]) -> Schedule:
        """Compute `producer` in the selected compute's leaves, under one class or several."""
        return self._then(Fuse(producer, (at,) if isinstance(at, str) else tuple(at)))

    def recompute(self, producer: str) -> Schedule:
        """Duplicate a pointwise `producer` wherever the selected compute reads its result."""
        return self._then(Recompute(producer))

    def merge(self, siblings: str | Sequence[str], dim: Reference) -> Schedule:
        """Run computes that have the selected one's kernel as further leaves along `dim`."""
        return self._then(Merge((siblings,) if isinstance(siblings, str) else (*siblings,), dim))

    def fold_fills(self) -> Schedule:
        """Replace each input that is only filled with a constant by that constant."""
        return self._then(FoldFills())

    def drop_init(self) -> Schedule:
        """Erase the copy or the fill that a pointwise compute overwrites unread."""
        return self._then(DropInit())

    def on_host(self) -> Schedule:
        """Leave the selected compute on the host. It then takes no further step."""
        return self._then(OnHost())

    def _then(self, step: Step) -> Schedule:
        return replace(self, _entries=(*self._entries, Entry(self._selected, step)))


def schedule_of(entries: Sequence[Entry]) -> Schedule:
    return Schedule(tuple(entries))


def read_schedule(path: Path) -> Schedule:
    return Schedule(script.parse(read_text(path, MAX_BYTES), str(path)))


def entries_of(schedule: Schedule) -> tuple[Entry, ...]:
    return schedule._entries


def block_argument_of(function: func.FuncOp) -> list[str]:
    """Name the computes that a step with no selection rewrites. Plain loops are not among them."""
    return [name for name, op in computes_in(function).items() if not is_unselected(op)]


def addresses(schedule: Schedule, function: func.FuncOp) -> bool:
    """Whether a schedule is meant for this one of a file's functions."""
    selected = {entry.compute for entry in schedule._entries}
    return bool(block_argument_of(function) or selected & computes_in(function).keys())


def apply_schedule(
    function: func.FuncOp,
    schedule: Schedule,
    trace: Callable[[Entry, func.FuncOp], None] | None = None,
) -> func.FuncOp:
    """A rewritten copy of an offloaded function. `trace` sees it after each step."""
    original, function = block_argument_of(function), function.clone()
    apply_entries(function, schedule._entries, original, trace=trace)
    remove_dead_code(function)
    return function


def apply_entries(
    function: func.FuncOp,
    entries: Sequence[Entry],
    original: list[str],
    first: int = 1,
    trace: Callable[[Entry, func.FuncOp], None] | None = None,
) -> None:
    """Rewrite a function in place, from step number `first` of a schedule on.

    `original` is the `block_argument_of` the program as it started.
    """
    index = ComputeIndex(function) if len(original) > _WORTH_AN_INDEX else None
    computes = index.computes if index else computes_in(function)

    def rewrite(positions: range) -> None:
        for position in positions:
            entry = entries[position]
            try:
                known = computes.get(entry.compute or "")
                if known is None or known.parent is None:  # Only then can the names have changed.
                    computes.clear()
                    computes.update(computes_in(function))
                with index.in_use() if index and entry.compute else nullcontext():
                    _apply(function, entry, computes, original)
                if index and (known := computes.get(entry.compute or "")) and known.parent:
                    index.update(known, entry.step.others)
                elif index:
                    computes.clear()
            except (ScheduleError, ValueError) as error:
                place = entry.place or f"step {first + position}"
                raise ScheduleError(f"{place}: {entry.name}: {error}") from None
            if trace:
                remove_dead_code(function)
                trace(entry, function)

    if index and not trace:
        rewrite_repeats_once(index, entries, rewrite)
    else:
        rewrite(range(len(entries)))


def _apply(
    function: func.FuncOp, entry: Entry, computes: dict[str, ComputeOp], original: list[str]
) -> None:
    if not computes:
        raise ScheduleError(f"@{function.sym_name.data} has no cnm.compute")
    if entry.compute is None and not original:
        raise ScheduleError(
            f"@{function.sym_name.data} has only plain loops, which a step must name; "
            f"select one of {', '.join(computes)}"
        )
    if entry.compute is not None and entry.compute not in computes:
        raise ScheduleError(
            f"there is no compute '{entry.compute}'; {suggest(entry.compute, computes)}"
        )
    if entry.compute is not None:
        computes[entry.compute].attributes.pop(UNSELECTED, None)
    for name in original if entry.compute is None else [entry.compute]:
        try:
            if name in computes and shared_outputs(computes[name]):
                rewrite_locked(entry.step, computes[name])
            elif name in computes and not is_on_host(computes[name]):
                entry.step.rewrite(computes[name])
            elif entry.compute is not None and not isinstance(entry.step, OnHost):
                raise ScheduleError("the compute stays on the host, and takes no further step")
        except ScheduleError as error:
            raise ScheduleError(f"{error} (in {name})" if len(computes) > 1 else error) from None
