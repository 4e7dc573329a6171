"""Running an exported folder: its trace on an emulated device, and the rest on the backend.

The device knows only the text of `call.trace`, and gets its data only as `layout.json` says.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path

import numpy as np
from xdsl.dialects.builtin import bf16, f32
from xdsl.ir import Operation

from autosched.backend.compiler import StandIns
from autosched.backend.executable import Executable, without_roundings
from autosched.errors import VerificationError
from autosched.files import read_text
from autosched.ir.dtypes import Array, dtype_of
from autosched.machines.aim.export.description import (
    LAYOUT,
    TRACE,
    HostAction,
    KernelOperands,
    Matrix,
    RegisterChunk,
    RowChunk,
    Sums,
    TraceLayout,
    Vector,
    positions_of,
)
from autosched.machines.aim.export.trace import parse
from autosched.machines.aim.layout.code import ZEROS
from autosched.machines.aim.layout.device import Device, Fault
from autosched.machines.aim.layout.instructions import Barrier, EndOfTrace, Instruction
from autosched.machines.aim.layout.layout import BankLayout
from autosched.machines.aim.layout.virtual_arrays import joining_ops
from autosched.store.schema import MAX_BYTES
from autosched.targets.alignment import round_up

Lines = list[tuple[int, Instruction]]


def emulate(
    folder: Path, layout: BankLayout, rounds: bool, calls: Sequence[Sequence[Array]]
) -> list[dict[str, Array]]:
    """Set up once, and return each call's outputs. Unless it `rounds`, registers hold `f32`."""
    dtype = dtype_of(bf16 if rounds else f32)
    description = TraceLayout.read(folder / LAYOUT)
    device = Device(layout.chip, layout.target.counts[0], description.gprs, dtype)
    try:
        host = _Host(description, _cut_at_barriers(read_text(folder / TRACE, MAX_BYTES)), device)
        skipped = {} if rounds else without_roundings(layout.function)
        executable = Executable(layout.function, stand_ins={**skipped, **_stand_ins(layout, host)})
        executable.setup([array.copy() for array in calls[0]])
        return [
            {name: x.copy() for name, x in executable([x.copy() for x in arguments]).items()}
            for arguments in calls
        ]
    except Fault as fault:
        raise VerificationError(f"{folder / TRACE}: {fault}") from None


def _cut_at_barriers(text: str) -> list[Lines]:
    lines = list(parse(text))
    closing = [n for n, (_, x) in enumerate(lines) if isinstance(x, EndOfTrace)]
    if closing != [len(lines) - 1]:
        raise Fault("its last instruction, and no other, must be EOC")
    ends = [n + 1 for n, (_, instruction) in enumerate(lines) if isinstance(instruction, Barrier)]
    return [lines[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _stand_ins(layout: BankLayout, host: "_Host") -> StandIns:
    """The device takes over all `cnm` ops, and the loops that join partial sums."""
    function = layout.function
    found: dict[Operation, Callable[[Array], None] | None] = dict.fromkeys(
        op for op in function.walk() if op.dialect_name() == "cnm"
    )
    for launched in layout.launches.values():
        found |= dict.fromkeys(joining_ops(launched.sums.transfer.window.root))
    found |= {op: partial(host.act, len(moves)) for op, moves in layout.moves.items()}
    runs = {op: 1 + bool(x.kernel.cache) for op, x in layout.launches.items()}
    return found | {op: partial(host.act, count) for op, count in runs.items()}


class _Host:
    """It goes through the actions of set-up, and then through those of a call again and again."""

    def __init__(
        self, description: TraceLayout, stretches: Sequence[Lines], device: Device
    ) -> None:
        runs = sum(action.do == "run" for action in description.call)
        if len(stretches) != max(runs, 1):
            raise Fault(f"it has {len(stretches)} stretches, and {LAYOUT} runs {runs}")
        self._kernels, self._device, self._chip = description.kernels, device, device.chip
        self._actions = chain(description.setup, cycle(description.call))
        self._stretches = cycle(stretches)
        self._tokens: dict[int, list[tuple[int, Array]]] = {}
        """For each kernel on a cache, registers and what they get in each call."""
        device.registers[device.register_range(ZEROS, description.zero_gprs)] = np.zeros(())

    def act(self, count: int, array: Array) -> None:
        """Take the next actions, which move elements of this array."""
        for action in islice(self._actions, count):
            kernel, offset = self._kernels[action.kernel], action.offset or 0
            match action.do, action.operand:
                case "run", _:
                    self._run(next(self._stretches))
                case "write", "matrix":
                    older = self._without_tokens(action.kernel, kernel, array, offset)
                    self._write_matrix(kernel.matrix, older, offset)
                case "write", "tokens":
                    for gpr, columns in self._tokens[action.kernel]:
                        registers = self._device.register_range(gpr, len(columns))
                        self._device.registers[registers] = columns
                case "write", "vector":
                    self._write_vector(kernel.vector, array, offset)
                case _:
                    self._move_sums(kernel.sums, array, action)

    def _run(self, lines: Lines) -> None:
        for number, instruction in lines:
            try:
                instruction.run(self._device)
            except Fault as fault:
                raise Fault(f"line {number}: {instruction.mnemonic}: {fault}") from None

    def _without_tokens(
        self, number: int, kernel: KernelOperands, array: Array, offset: int
    ) -> Array:
        """Keep a cache's new tokens back from set-up, so that only the trace can bring them."""
        if kernel.tokens is None:
            return array
        older, own = array.copy(), self._tokens.setdefault(number, [])
        terms, banks = positions_of(kernel.matrix.term_axes), np.array(kernel.matrix.bank_starts)
        for chunk in kernel.tokens.chunks:
            own.append((chunk.gpr, self._columns(array, np.array(offset), terms, chunk)))
            older[offset + chunk.start + terms[chunk.term : chunk.term + chunk.terms]] = np.nan
        for place in kernel.tokens.places:
            at = offset + place.start + banks
            own.append((place.gpr, np.pad(array[at], (0, self._chip.lanes - len(at)))[None]))
            older[at] = np.nan
        return older

    def _write_matrix(self, matrix: Matrix, array: Array, offset: int) -> None:
        starts, terms = _starts(matrix) + offset, positions_of(matrix.term_axes)
        channels, banks = starts.shape
        for chunk in matrix.chunks:
            columns = self._columns(array, starts, terms, chunk)
            columns = np.pad(columns, ((0, 0), (0, self._chip.banks - banks), (0, 0), (0, 0)))
            place = slice(channels), self._device.columns(chunk.column, count := columns.shape[2])
            self._device.row(chunk.row)[place] = columns.swapaxes(1, 2).reshape(channels, count, -1)

    def _write_vector(self, vector: Vector, array: Array, offset: int) -> None:
        terms = positions_of(vector.term_axes)
        for chunk in vector.chunks:
            columns = self._columns(array, np.array(offset), terms, chunk)
            self._device.registers[self._device.register_range(chunk.gpr, len(columns))] = columns

    def _columns(
        self, array: Array, starts: Array, terms: Array, chunk: RowChunk | RegisterChunk
    ) -> Array:
        """Return a chunk by start, column and lane. Zeros fill its last column."""
        lanes, own = self._chip.lanes, terms[chunk.term : chunk.term + chunk.terms]
        columns = np.zeros((*starts.shape, round_up(chunk.terms, lanes)), array.dtype)
        columns[..., : chunk.terms] = array[starts[..., None] + chunk.start + own]
        return columns.reshape(*starts.shape, -1, lanes)

    def _move_sums(self, sums: Sums, array: Array, action: HostAction) -> None:
        starts, registers = _starts(sums) + (action.offset or 0), self._device.registers
        channels, banks = starts.shape
        for place in sums.places:
            own = self._device.register_range(place.gpr, channels)
            if action.do == "read":
                array[starts + place.start] = registers[own][:, :banks]
            else:
                lanes = (0, 0), (0, self._chip.lanes - banks)
                registers[own] = np.pad(array[starts + place.start], lanes)


def _starts(operand: Matrix | Sums) -> Array:
    return np.add.outer(operand.channel_starts, operand.bank_starts)
