"""Compiling a program once, to call it many times."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.ir import BlockArgument

from autosched.api.exporting import program_and_schedule
from autosched.api.programs import ScheduleSource, as_schedule, executable_of, name_of_source
from autosched.config.config import ConfigSource
from autosched.config.workload import offloaded
from autosched.errors import InputError, suggest
from autosched.frontends.arrays import as_array, check_promise, read_argument
from autosched.ir.dialect.constants import user_arguments
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dtypes import Array, caller_dtypes, shape_of
from autosched.lowering.residency import set_resident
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

    Each call reads all its arguments as they are then. To scatter weights only once, `bind` them.
    """
    config, program, schedule = program_and_schedule(source, schedule, function)
    if schedule is None and program.module and (embedded := entries_in(program.module)):
        schedule = schedule_of(embedded)
    chosen = offloaded(program.function, config, schedule is not None, program.constants)
    if schedule is not None:
        chosen = apply_schedule(chosen, as_schedule(schedule))
    return Compiled(chosen, list(program.constants.values()), name_of_source(source), {})


class Compiled:
    """A program with its buffers allocated. Calls from several threads take turns."""

    def __init__(
        self,
        function: func.FuncOp,
        constants: Sequence[Array],
        name: str | Path,
        bound: Mapping[int, Array],
    ) -> None:
        """`function` is scheduled. `bound` holds private copies of arguments, by their numbers."""
        self._function, self._constants, self._name, self._bound = function, constants, name, bound
        self._ignored, self._dtypes = ignored_results(function), caller_dtypes(function)
        self._written = effects_of(function)[1]
        self._arguments = user_arguments(function)
        self._parameters = [x for x in self._arguments if x.index not in bound]
        staying = [x.index for x in function.args if x.index in bound and x not in self._written]
        set_resident(lowered := function.clone(), staying)
        self._executable, self._lock, self._is_set_up = executable_of(lowered, name), Lock(), False

    def bind(self, **arrays: Any) -> "Compiled":
        """Copy some arguments, given as `arg0=…`, and return a function of the others.

        They stay resident, so that calls are faster. Later changes to the arrays have no effect.
        """
        free, bound = {f"arg{x.index}": x for x in self._parameters}, dict(self._bound)
        for name, given in arrays.items():
            if name not in free:
                raise InputError(f"bind: there is no free argument '{name}'; {suggest(name, free)}")
            number = free[name].index
            bound[number] = read_argument(as_array(given, name), self._function, number)
            bound[number].flags.writeable = False  # A call returns a view of each memref.
        return Compiled(self._function, self._constants, self._name, bound)

    def __call__(self, *arrays: Any) -> dict[str, Array]:
        if len(arrays) != len(self._parameters):
            raise InputError(
                f"inputs: the program takes {len(self._parameters)} arrays, not {len(arrays)}"
            )
        given = dict(zip(self._parameters, arrays, strict=True))
        arguments = [self._argument(x, given) for x in self._arguments]
        arguments += self._constants
        with self._lock:
            if not self._is_set_up:
                self._executable.setup(arguments)
                self._is_set_up = True
            return {
                name: array if name.startswith("arg") else np.array(array, order="C")
                for name, array in self._executable(arguments).items()
                if name not in self._ignored
            }

    def _argument(self, parameter: BlockArgument, given: Mapping[BlockArgument, Any]) -> Array:
        """Return the array itself where the program can read it as it lies, and else a copy."""
        number, is_written = parameter.index, parameter in self._written
        if number in self._bound:
            return self._bound[number].copy() if is_written else self._bound[number].view()
        array = as_array(given[parameter], f"arg{number}")
        has_type = (array.shape, array.dtype) == (shape_of(parameter.type), self._dtypes[number])
        if is_written or not (has_type and array.flags.c_contiguous):
            return read_argument(array, self._function, number)
        check_promise(array, self._function, number, "inputs")
        return array
