"""The rows and registers of each launch of a lowered function, and the events of a call."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.ir import Block, Operation

from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import Loop, ancestors, trips, var_of
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect import cnm
from autosched.machines.aim.constants import AimChip
from autosched.machines.aim.layout.code import Stretch
from autosched.machines.aim.layout.link import (
    OperandName,
    link_transfer,
    matrix_elements,
    terms_are_apart,
)
from autosched.machines.aim.layout.reading import HostOperand, Launched, read_launch
from autosched.machines.aim.layout.virtual_arrays import needless_ops, real_share
from autosched.machines.layout import DeviceLayout, set_numbers
from autosched.machines.memory import lowest_offsets
from autosched.targets.events import Event, HostTransfer, Launch, Spread
from autosched.targets.target import Target

MOST_LAUNCHES = 1 << 16
"""A call with more is not followed launch by launch, and has no trace."""

_DEVICE_OPS = Kinds(cnm.LaunchOp | cnm.Transfer)


class Move(NamedTuple):
    """What a transfer moves for one launch. An input that stays may serve several."""

    launch: cnm.LaunchOp
    operand: OperandName


class BankLayout(DeviceLayout):
    def __init__(self, function: func.FuncOp, target: Target) -> None:
        super().__init__(function, target)
        self.chip = AimChip.of(target)
        self.launches: dict[cnm.LaunchOp, Launched] = {
            op: self._with_cache(read_launch(op, self.chip)) for op in self.cleared
        }
        matrices = [(x.matrix.transfer.buffer, x.kernel.rows) for x in self.launches.values()]
        self.first_rows = dict(zip(self.launches, lowest_offsets(function, matrices), strict=True))
        # The registers that hold zeros come first.
        sizes = (x.kernel.registers for x in self.launches.values())
        *firsts, self.registers = accumulate(sizes, initial=target.counts[0])
        self.first_registers = dict(zip(self.launches, firsts, strict=True))
        self.moves = defaultdict[Operation, list[Move]](list)
        for op, launched in self.launches.items():
            self.moves[launched.matrix.transfer].append(Move(op, "matrix"))
            self.moves[launched.vector.transfer].append(Move(op, "vector"))
            self.moves[launched.sums.transfer].append(Move(op, "sums"))
            first_values = [Move(op, "sums")] if launched.kernel.problem.has_bias else []
            self.moves[launched.start] += first_values

    def _with_cache(self, launched: Launched) -> Launched:
        cache = self.caches.get(launched.matrix.transfer)
        return launched._replace(kernel=replace(launched.kernel, cache=cache))

    def operand_of(self, move: Move) -> HostOperand:
        return getattr(self.launches[move.launch], move.operand)

    def _memory_bytes(self) -> int:
        ends = (self.first_rows[op] + x.kernel.rows for op, x in self.launches.items())
        return max(ends, default=0) * self.chip.bytes_in_all_banks

    def annotate(self) -> None:
        """Each launch says which rows and registers it has."""
        for op, (kernel, *_) in self.launches.items():
            rows = {"row": self.first_rows[op], "rows": kernel.rows}
            registers = {"register": self.first_registers[op], "registers": kernel.registers}
            set_numbers(op, "cnm.memory", **rows, **registers)

    def launch_events(self, launch: cnm.LaunchOp, times: float) -> Iterable[Event]:
        """A launch has an event for each state in which it finds the banks."""
        spread = Spread.of(self.target.units_of(launch.hierarchy), self.target)
        counts = self._stretches.get(launch) or {Stretch.alone(self.launches[launch].kernel): times}
        return [Launch(count, spread, code=stretch) for stretch, count in counts.items()]

    def transfer_events(self, op: cnm.Transfer, times: float) -> list[HostTransfer]:
        events, is_gather = list[HostTransfer](), isinstance(op, cnm.GatherOp)
        for move in self.moves[op]:
            channels = self.launches[move.launch].kernel.problem.channels
            is_packed = move.operand != "sums" and terms_are_apart(self.operand_of(move).terms)
            elements = self._elements_of(move)
            events.append(link_transfer(times, elements, channels, is_gather, is_packed))
        return events

    def _elements_of(self, move: Move) -> float:
        """Of an operand in registers, the link carries no padding."""
        launched, operand = self.launches[move.launch], self.operand_of(move)
        problem, real = launched.kernel.problem, real_share(operand.transfer.window.root)
        if move.operand == "matrix":
            return matrix_elements(problem, self.chip)
        if move.operand == "vector":
            return problem.groups * problem.batches * problem.vectors * launched.terms * real
        return problem.sums * len(operand.banks) * problem.channels / problem.ways * real

    def _events_of(self, op: Operation, times: float) -> Iterable[Event]:
        return [] if op in self._needless else super()._events_of(op, times)

    @cached_property
    def _needless(self) -> set[Operation]:
        arrays = {op.window.root for op in self.moves if isinstance(op, cnm.Transfer)}
        return {inner for array in arrays for op in needless_ops(array) for inner in op.walk()}

    @cached_property
    def is_static(self) -> bool:
        """Whether every call has the same launches, and few enough to list."""
        around = {outer for op in _DEVICE_OPS.within(self.function) for outer in ancestors(op)}
        inside = (op for op in around if not op.is_ancestor(self.function))
        count = sum(place.times for op, place in self.executions if op in self.launches)
        return count <= MOST_LAUNCHES and all(isinstance(op, Loop) for op in inside)

    def device_ops(self) -> Iterator[tuple[Operation, Mapping[Var, int]]]:
        """Yield the transfers and launches of a static program as they run, with their loops."""
        return _device_ops(self.function.body.block, {})

    @cached_property
    def _stretches(self) -> dict[Operation, Counter[Stretch]]:
        """Follow which row each launch leaves open, since the next one must close it."""
        found, open_rows = defaultdict[Operation, Counter[Stretch]](Counter), dict[int, int]()
        for op, _ in self.device_ops() if self.is_static else ():
            if isinstance(op, cnm.LaunchOp):
                (kernel, masks, *_), first = self.launches[op], self.first_rows[op]
                channels = range(kernel.problem.channels)
                # A kernel ends in its last row. The rows of all other kernels are alike.
                own = {
                    row: row - first for row in open_rows.values() if 0 <= row - first < kernel.rows
                }
                rows = (own.get(open_rows[n], -1) if n in open_rows else None for n in channels)
                found[op][Stretch(kernel, masks, tuple(rows))] += 1
                open_rows |= dict.fromkeys(channels, first + kernel.rows - 1)
        return found


def _device_ops(
    block: Block, values: Mapping[Var, int]
) -> Iterator[tuple[Operation, Mapping[Var, int]]]:
    for op in block.ops:
        if _DEVICE_OPS[type(op)]:
            yield op, values
        elif isinstance(op, Loop) and _DEVICE_OPS.within(op):
            for trip in range(trips(op)):
                yield from _device_ops(op.body.block, {**values, var_of(op): trip})
