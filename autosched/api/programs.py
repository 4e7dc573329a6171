"""Rewriting and running a program."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from autosched.backend.executable import Executable, without_roundings
from autosched.computer import check_memory
from autosched.config.config import ConfigSource, load_config
from autosched.config.presets import resolve_target
from autosched.config.workload import load_source, offloaded
from autosched.documents import Document
from autosched.errors import InputError, cause
from autosched.frontends.arrays import Inputs, read_arguments, shapes_in
from autosched.frontends.constants import require_values, write_constants
from autosched.frontends.load import read_programs
from autosched.frontends.program import Program, Request
from autosched.ir.dialect.ranges import mark_constant_ranges
from autosched.ir.dtypes import Array, bytes_of
from autosched.ir.text.mlir import print_op, verify
from autosched.lowering.lower import lower as lower_function
from autosched.lowering.to_loops import lower_to_loops
from autosched.machines.family import Machine
from autosched.machines.layout import DeviceLayout
from autosched.machines.registry import machine_of
from autosched.passes.lift_constants import inline_constants
from autosched.passes.offload import offload
from autosched.passes.signature import drop_ignored_results, ignored_results
from autosched.schedule.schedule import (
    Schedule,
    addresses,
    apply_schedule,
    read_schedule,
    schedule_of,
)
from autosched.schedule.script import Entry, entries_in
from autosched.targets.target import DEFAULT_TARGET, Target

ScheduleSource = Schedule | str | Path
TargetSource = str | Path | Mapping[str, Any]


def is_config(program: ConfigSource) -> bool:
    return not isinstance(program, str | Path) or Path(program).suffix.lower() in (".yaml", ".yml")


def function_override(function: str | None) -> dict[str, str]:
    return {} if function is None else {"workload.function": function}


def _load(program: ConfigSource, request: Request, spread: bool = True) -> list[Program]:
    """The programs of a file or a config, offloaded."""
    if is_config(program):
        config = load_config(program, function_override(request.function))
        loaded = load_source(config, request.seen or None, request.values)
        return [
            replace(loaded, function=offloaded(loaded.function, config, spread, loaded.constants))
        ]
    programs = read_programs(Path(str(program)), request)
    for loaded in programs:
        mark_constant_ranges(loaded.function, loaded.constants)
        offload(loaded.function, spread)
    return programs


def as_schedule(source: ScheduleSource) -> Schedule:
    return source if isinstance(source, Schedule) else read_schedule(Path(source))


def name_of_source(program: ConfigSource) -> str:
    return str(program) if isinstance(program, str | Path) else "config"


def target_of(source: TargetSource) -> Target:
    """Return a built-in target, that of a file, or one that a mapping describes."""
    return resolve_target(source, Document({"target": source}, "the command line"), Path())


def laid_out(lowered: func.FuncOp, machine: Machine, name: str) -> DeviceLayout:
    """Return the device layout of a lowered function. `name` is that of its source."""
    if isinstance(layout := machine.fit(lowered), str):
        raise InputError(f"{name}: it does not fit the target: {layout}")
    return layout


def apply(
    program: ConfigSource,
    schedule: ScheduleSource | None = None,
    *,
    function: str | None = None,
    lower: bool | Literal["cnm", "device", "loops"] = False,
    target: TargetSource | None = None,
    generic: bool = False,
    trace: Callable[[str], object] | None = None,
    constants: str | Path | None = None,
) -> str:
    """Rewrite a program, and return it as MLIR.

    `program` is an MLIR or ONNX file, or a config. With no `schedule`, the script inside the file
    is used, if it has one. `lower` gives the granular ops, or with `"loops"` plain loops.
    With `"device"` the ops show their layout on `target`: the config's, or else `upmem-rank`.
    `trace` is called with the IR after each step. The values of constant arguments, as an ONNX
    model has, are added to the `.npz` file `constants`.
    """
    if lower not in (False, True, "cnm", "device", "loops"):
        raise InputError(f"lower: expected 'cnm', 'device' or 'loops', not {lower!r}")
    if target is not None and lower != "device":
        raise InputError("a target is used only by --lower=device")
    needs_values = constants is not None and is_config(program)
    programs = _load(program, Request(function, every=True, values=needs_values))
    functions, module = [loaded.function for loaded in programs], programs[0].module
    embedded = entries_in(module) if module and not is_config(program) else None
    steps = schedule_of(embedded or ()) if schedule is None else as_schedule(schedule)

    def report(entry: Entry, rewritten: func.FuncOp) -> None:
        if trace:
            trace(f"// after {' '.join(str(entry).split())}\n{print_op(rewritten, generic)}")

    scheduled = [chosen for chosen in functions if addresses(steps, chosen)] or functions
    functions = [
        apply_schedule(f, steps, trace and report) if f in scheduled else f for f in functions
    ]
    for rewritten, loaded in zip(functions, programs, strict=True):
        if lower:
            lower_function(rewritten)
        drop_ignored_results(rewritten)
        if lower == "device":
            machine = machine_of(_target_for(program, target))
            laid_out(rewritten, machine, name_of_source(program)).annotate()
        inline_constants(rewritten, {name: loaded.constants[name] for name in loaded.inline})
        if lower == "loops":
            lower_to_loops(rewritten)
        verify(rewritten)
        if constants is not None:
            outside = {name: x for name, x in loaded.constants.items() if name not in loaded.inline}
            try:
                write_constants(Path(constants), outside)
            except OSError as error:
                raise InputError(f"{constants}: cannot write it: {cause(error)}") from None
    return print_op(ModuleOp(functions), generic)


def _target_for(program: ConfigSource, target: TargetSource | None) -> Target:
    if target is None and is_config(program):
        return load_config(program).target
    return target_of(DEFAULT_TARGET if target is None else target)


def executable_of(
    function: func.FuncOp, name: str | Path, spare_bytes: int = 0, rounds: bool = True
) -> Executable:
    """Lower a function in place, and compile it. `name` is that of its source.

    `spare_bytes` must fit beside its buffers: by default, two copies of its operands.
    Unless it `rounds`, the roundings that its schedule has added are left out.
    """
    require_values(function, name)
    lower_function(function)
    verify(function)
    executable = Executable(function, stand_ins={} if rounds else without_roundings(function))
    try:
        spare_bytes = spare_bytes or 2 * sum(bytes_of(argument.type) for argument in function.args)
        check_memory(executable.buffer_bytes + spare_bytes, "its operands and buffers")
    except MemoryError as error:
        raise InputError(f"{name}: {error}") from None
    return executable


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
    (loaded,) = _load(program, Request(function, seen=shapes_in(inputs)), schedule is not None)
    chosen = loaded.function
    if schedule is not None:
        chosen = apply_schedule(chosen, as_schedule(schedule))
    executable = executable_of(chosen, name_of_source(program))
    arguments = [*read_arguments(inputs, chosen), *loaded.constants.values()]
    executable.setup(arguments)
    return {
        name: np.require(array, requirements=["C", "W"])
        for name, array in executable(arguments).items()
        if name not in ignored_results(loaded.function)
    }
