"""Compiling a program once, to call it many times."""

from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from xdsl.dialects import func

from autosched.api.exporting import program_and_schedule
from autosched.api.programs import ScheduleSource, as_schedule, executable_of, name_of_source
from autosched.api.watching import Watch
from autosched.config.config import ConfigSource
from autosched.config.workload import offloaded
from autosched.errors import InputError
from autosched.frontends.arrays import as_array, check_promise, read_argument
from autosched.ir.dialect.constants import user_arguments
from autosched.ir.dialect.effects import effects_of, resident_arguments
from autosched.ir.dialect.ranges import promise_of
from autosched.ir.dtypes import Array, caller_dtypes, shape_of
from autosched.passes.signature import ignored_results
from autosched.schedule.schedule import apply_schedule, schedule_of
from autosched.schedule.script import entries_in


def compile(
    source: ConfigSource, *, schedule: ScheduleSource | None = None, function: str | None = None
) -> "Compiled":
    """Compile a program for the numpy backend, and return a function of its arguments.

    `source` is a run folder, whose winner is compiled, or an MLIR or ONNX file or a config. With
    no `schedule`, the script inside the file is used, if it has one. The function takes arrays by
    position, leaves them unchanged, and returns a dict as `run` does.

    Resident arguments are scattered in the first call, and again when they have changed. To keep
    that check cheap, a resident array of over 128 KiB is read-only while the function holds it. To
    change it in place, first set its `flags.writeable`.
    """
    config, program, schedule = program_and_schedule(source, schedule, function)
    if schedule is None and program.module and (embedded := entries_in(program.module)):
        schedule = schedule_of(embedded)
    chosen = offloaded(program.function, config, schedule is not None, program.constants)
    if schedule is not None:
        chosen = apply_schedule(chosen, as_schedule(schedule))
    return Compiled(chosen, list(program.constants.values()), name_of_source(source))


@dataclass(frozen=True)
class _Resident:
    given: Watch
    argument: Array


class Compiled:
    """A program with its buffers allocated. Calls from several threads take turns."""

    def __init__(self, function: func.FuncOp, constants: list[Array], name: str | Path) -> None:
        """`function` is scheduled, and is lowered in place."""
        self._ignored = ignored_results(function)
        self._executable = executable_of(function, name)
        self._function, self._constants, self._lock = function, constants, Lock()
        parameters, written = user_arguments(function), effects_of(function)[1]
        dtypes = caller_dtypes(function)
        self._types = [(shape_of(x.type), dtypes[x.index]) for x in parameters]
        self._written = {x.index for x in parameters if x in written}
        self._promised = {x.index for x in parameters if promise_of(x)}
        resident = set(resident_arguments(function))
        self._stays = {x.index for x in parameters if x in resident} - self._written
        self._resident: dict[int, _Resident] | None = None

    def __call__(self, *arrays: Any) -> dict[str, Array]:
        if len(arrays) != len(self._types):
            raise InputError(
                f"inputs: the program takes {len(self._types)} arrays, not {len(arrays)}"
            )
        with self._lock:
            known, resident, arguments = self._resident, dict[int, _Resident](), list[Array]()
            is_stale = known is None
            for number, given in enumerate(arrays):
                array = as_array(given, f"arg{number}")
                if number not in self._stays:
                    arguments.append(self._argument(number, array))
                    continue
                held = known[number] if known else None
                if held is None or not held.given.is_unchanged(array):
                    argument, is_stale = self._argument(number, array), True
                    held = _Resident(Watch(array), argument)
                resident[number] = held
                arguments.append(held.argument)
            arguments += self._constants
            if is_stale:
                self._resident = None
                self._executable.setup(arguments)
                self._resident = resident
            return {
                name: array if name.startswith("arg") else np.array(array, order="C")
                for name, array in self._executable(arguments).items()
                if name not in self._ignored
            }

    def _argument(self, number: int, array: Array) -> Array:
        """Return the array itself where the program can read it as it lies, and else a copy."""
        is_usable = (array.shape, array.dtype) == self._types[number] and array.flags.c_contiguous
        if not is_usable or number in self._written:
            return read_argument(array, self._function, number)
        if number in self._promised:
            check_promise(array, self._function, number, "inputs")
        return array
