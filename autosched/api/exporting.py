"""Exporting a run's winner, or a program with a schedule, as code for its target."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from xdsl.dialects import func

from autosched.api.programs import (
    ScheduleSource,
    TargetSource,
    as_schedule,
    function_override,
    is_config,
    laid_out,
    name_of_source,
    target_of,
)
from autosched.computer import check_memory
from autosched.config.config import Config, ConfigSource, load_config
from autosched.config.workload import Workload, load_source, load_workload
from autosched.driver.misreads import check_not_misread
from autosched.driver.record import Record
from autosched.errors import BUG, InputError, VerificationError
from autosched.frontends.program import Program
from autosched.ir.analysis.loops import terminator_of
from autosched.ir.dialect.cnm import WorkgroupOp
from autosched.ir.dialect.constants import absent_constants, unmark_absent
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dialect.roundings import roundings_in
from autosched.ir.dtypes import bytes_of
from autosched.lowering.lower import lower
from autosched.machines.export_folder import write_folder
from autosched.machines.family import Emulator, NotExportable
from autosched.objectives.checked import rounded_outputs
from autosched.passes.signature import drop_ignored_results, ignored_results
from autosched.reference.comparison import InputSet
from autosched.reference.suite import Suite
from autosched.schedule.schedule import Schedule, apply_schedule, schedule_of
from autosched.schedule.script import entries_in
from autosched.space.program_space import EmptySpace, ProgramSpace

_log = logging.getLogger("autosched")


def export(
    source: ConfigSource,
    out: str | Path,
    *,
    schedule: ScheduleSource | None = None,
    function: str | None = None,
    target: TargetSource | None = None,
    check: bool = False,
) -> Path:
    """Write code for the target, C for UPMEM or a trace for AiM, into the folder `out`.

    `source` is a run folder, whose winner is exported, or an MLIR or ONNX file or a config.
    `target` replaces that of the run or the config, or else `upmem-rank`. With `check`, the code
    runs on an emulator, and the stack frames of C are measured if clang is installed.
    A wrong result, or a stack that is too small, raises `VerificationError`.
    """
    name, folder = name_of_source(source), Path(out)
    config, program, schedule = program_and_schedule(source, schedule, function)
    config = config if target is None else replace(config, target=target_of(target))
    if reason := (machine := config.machine).why_not_export():
        raise InputError(f"{target if isinstance(target, str | Path) else name}: {reason}")
    if absent_constants(program.function):
        _log.warning(
            "the model's weights were not read, so the exported code takes them as arguments"
        )
        unmark_absent(program.function)
        config = replace(config, workload=config.workload.model_copy(update={"inputs": None}))
    workload = load_workload(config, program)
    steps = (
        as_schedule(schedule) if schedule is not None else _own_schedule(program, workload, config)
    )
    lowered = apply_schedule(workload.function, steps)
    lower(lowered)
    drop_ignored_results(lowered)
    layout = laid_out(lowered, machine, name)
    try:
        write_folder(folder, machine.export(layout, list(workload.constants.values())))
    except NotExportable as error:
        raise InputError(f"{name}: {error}") from None
    if not layout.cleared:
        _log.warning("every op stays on the host, so the device has nothing to run")
    if check:
        _require_reference(folder, lowered, workload)
        machine.check_export(folder, layout, partial(_verify, folder, lowered, workload, config))
    return folder


def program_and_schedule(
    source: ConfigSource, schedule: ScheduleSource | None, function: str | None
) -> tuple[Config, Program, ScheduleSource | None]:
    """Read a run folder, a config or a file. A run's winner stands in for no schedule."""
    if isinstance(source, str | Path) and Path(source).is_dir():
        record = Record.of(Path(source))
        if function is not None:
            raise InputError(f"{source}: a run has one function, so leave --function out")
        check_not_misread(record)
        schedule = _winner_of(record.folder) if schedule is None else schedule
        return record.with_own_inputs(record.config), record.program(), schedule
    given = source if is_config(source) else {"workload": {"file": str(source)}}
    config = load_config(given, function_override(function))
    return config, load_source(config), schedule


def _winner_of(folder: Path) -> Path:
    if not (folder / "schedule.mlir").is_file():
        raise InputError(
            f"{folder}: the run has no winner yet; finish it with "
            f"`autosched tune {folder / 'config.yaml'}`, or give --schedule"
        )
    return folder / "schedule.mlir"


def _own_schedule(program: Program, workload: Workload, config: Config) -> Schedule:
    """Return the script in the program's file. With none, and no cnm op, the baseline serves."""
    if program.module and (embedded := entries_in(program.module)):
        return schedule_of(embedded)
    is_scheduled = any(op.dialect_name() == "cnm" for op in workload.source.walk())
    if is_scheduled or not any(op.dialect_name() == "cnm" for op in workload.function.walk()):
        return Schedule()
    try:
        space = ProgramSpace(workload.function, config.machine, config.space)
    except EmptySpace as error:
        raise config.document.error(str(error), "workload") from None
    _log.warning("no schedule is given, so this is the untuned baseline")
    return space.candidate(space.baseline())[1]


def _require_reference(folder: Path, lowered: func.FuncOp, workload: Workload) -> None:
    if any(isinstance(op, WorkgroupOp) for op in workload.function.walk()):
        raise InputError(
            f"{folder} is written, but a lowered program has no reference to check it against; "
            "export the program that it came from"
        )
    values = (*lowered.args, *terminator_of(lowered.body.block).operands)
    needed = 6 * sum(bytes_of(value.type) for value in values)
    check_memory(needed, f"{folder} is written, but the operands of its check")


def _verify(
    folder: Path,
    lowered: func.FuncOp,
    workload: Workload,
    config: Config,
    emulate: Emulator,
    rounds: bool = True,
) -> None:
    """Compare the outputs of the exported program with the reference's."""
    oracle = workload.oracle(config.search.seed)
    ignored = ignored_results(workload.function)  # The exported code does not return these.
    resident = [argument.index for argument in resident_arguments(lowered)]
    for calls in _by_setup(Suite(oracle, resident)):
        found = emulate([inputs.inputs for inputs in calls])
        for number, (inputs, outputs) in enumerate(zip(calls, found, strict=True), 1):
            if rounds and roundings_in(lowered):
                inputs = inputs.expecting(rounded_outputs(lowered, inputs))
            outputs |= {name: array for name, array in inputs.outputs.items() if name in ignored}
            if mismatch := inputs.mismatch(outputs):
                call = f" in call {number} after one set-up" if number > 1 else ""
                raise VerificationError(
                    f"{folder}: the emulated result is wrong{call}: {mismatch}. {BUG}"
                )
    if oracle.weakness and rounds:
        _log.warning("%s", oracle.weakness)


def _by_setup(suite: Suite) -> Iterator[list[InputSet]]:
    """Group each input set with the later calls that share its set-up."""
    calls: list[InputSet] = []
    for inputs in suite:
        if calls and not inputs.is_later_call:
            yield calls
            calls = []
        calls.append(inputs)
    yield calls
