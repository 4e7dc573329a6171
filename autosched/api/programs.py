"""Rewriting and running a program."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from autosched.backend.executable import Executable
from autosched.backend.host import check_memory
from autosched.config.config import ConfigSource, load_config
from autosched.config.workload import load_workload
from autosched.errors import InputError
from autosched.frontends.mlir import choose_functions
from autosched.frontends.offload import offload
from autosched.ir.compute import computes_in
from autosched.ir.dtypes import Array, bytes_of
from autosched.ir.text import print_op, read_module, verify
from autosched.lowering.lower import lower as lower_function
from autosched.lowering.to_loops import lower_to_loops
from autosched.schedule.schedule import Schedule, apply_schedule, read_schedule, schedule_of
from autosched.schedule.script import Entry, entries_in
from autosched.store.arrays import Inputs, read_arguments

ScheduleSource = Schedule | str | Path


def is_config(program: ConfigSource) -> bool:
    return not isinstance(program, str | Path) or Path(program).suffix.lower() in (".yaml", ".yml")


def function_override(function: str | None) -> dict[str, str]:
    return {} if function is None else {"workload.function": function}


def _load(
    program: ConfigSource, function: str | None, every: bool
) -> tuple[list[func.FuncOp], Schedule]:
    """The offloaded functions of an MLIR file or a config, and the script in the file."""
    if is_config(program):
        return [
            load_workload(load_config(program, function_override(function))).function
        ], Schedule()
    module = read_module(Path(str(program)))
    functions = choose_functions(module, str(program), function, every)
    for chosen in functions:
        offload(chosen)
    return functions, schedule_of(entries_in(module) or ())


def _schedule(source: ScheduleSource) -> Schedule:
    return source if isinstance(source, Schedule) else read_schedule(Path(source))


def apply(
    program: ConfigSource,
    schedule: ScheduleSource | None = None,
    *,
    function: str | None = None,
    lower: bool | Literal["cnm", "loops"] = False,
    generic: bool = False,
    trace: Callable[[str], object] | None = None,
) -> str:
    """Rewrite a program, and return it as MLIR.

    `program` is an MLIR file or a config. With no `schedule`, the script inside the file is
    used, if it has one. `lower` gives the granular ops, or with `"loops"` plain loops.
    `trace` is called with the IR after each step.
    """
    if lower not in (False, True, "cnm", "loops"):
        raise InputError(f"lower: expected 'cnm' or 'loops', not {lower!r}")
    functions, embedded = _load(program, function, every=True)
    steps = embedded if schedule is None else _schedule(schedule)

    def report(entry: Entry, rewritten: func.FuncOp) -> None:
        if trace:
            trace(f"// after {' '.join(str(entry).split())}\n{print_op(rewritten, generic)}")

    scheduled = [chosen for chosen in functions if computes_in(chosen)] or functions
    functions = [
        apply_schedule(f, steps, trace and report) if f in scheduled else f for f in functions
    ]
    for rewritten in functions:
        if lower:
            lower_function(rewritten)
        if lower == "loops":
            lower_to_loops(rewritten)
        verify(rewritten)
    return print_op(ModuleOp(functions), generic)


def run(
    program: ConfigSource,
    inputs: Inputs,
    *,
    function: str | None = None,
    schedule: ScheduleSource | None = None,
) -> dict[str, Array]:
    """Run a program on the numpy backend.

    `inputs` is a sequence of arrays, a mapping of `arg0`, `arg1`…, or an `.npz` file. They are
    not changed. The result holds `result0`… and, for each memref argument, `argN`.
    """
    (chosen,), _ = _load(program, function, every=False)
    if schedule is not None:
        chosen = apply_schedule(chosen, _schedule(schedule))
    lower_function(chosen)
    verify(chosen)
    executable = Executable(chosen)
    try:
        operands = sum(bytes_of(argument.type) for argument in chosen.args)
        check_memory(executable.buffer_bytes + 2 * operands, "its operands and buffers")
    except MemoryError as error:
        name = program if isinstance(program, str | Path) else "config"
        raise InputError(f"{name}: {error}") from None
    arguments = read_arguments(inputs, chosen)
    executable.setup(arguments)
    return {
        name: np.require(array, requirements=["C", "W"])
        for name, array in executable(arguments).items()
    }
