"""What each row of measurements ran, and how long each phase took."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autosched.errors import InputError
from autosched.frontends.load import Request, read_programs
from autosched.lowering.lower import lower
from autosched.machines.family import Machine
from autosched.machines.registry import machine_of
from autosched.passes.offload import offload
from autosched.schedule.schedule import apply_schedule, schedule_of
from autosched.schedule.script import entries_in
from autosched.sheets import SheetRow
from autosched.targets.constants import Values
from autosched.targets.events import Event, HostEvent, HostTransfer
from autosched.targets.target import Target

PHASES = ("scatter", "kernel", "gather")
COLUMNS = ("program", "function", "kernel", "operand_bits", "layers", *(f"{x}_ms" for x in PHASES))
"""A family adds those that describe its built-in kernels."""

_MOST_LAYERS = 1 << 40


@dataclass(frozen=True)
class Observation:
    machine: Machine
    events: Sequence[Event]
    seconds: Mapping[str, float]
    """The times of the phases that were measured."""
    layers: int = 1
    """So many ran in a row, and only the last one's result was gathered."""

    def modelled(self, values: Values) -> dict[str, float]:
        return {phase: self.time(phase, values) for phase in PHASES}

    def time(self, phase: str, values: Values) -> float:
        seconds = self.machine.total(self._by_phase.get(phase, ()), values).seconds
        return seconds if phase == "gather" else self.layers * seconds

    @cached_property
    def _by_phase(self) -> dict[str, list[Event]]:
        """Packing counts with its transfer, and the host's own work with the gather."""
        found: dict[str, list[Event]] = {}
        for event in self.events:
            if isinstance(event, HostTransfer):
                phase = "gather" if event.is_gather else "scatter"
            else:
                phase = "gather" if isinstance(event, HostEvent) else "kernel"
            found.setdefault(phase, []).append(event)
        return found


def observation_of(row: SheetRow, folder: Path, target: Target, with_times: bool) -> Observation:
    machine = machine_of(
        target, row.count("operand_bits", 64) if row.text("operand_bits") else None
    )
    if row.text("program"):
        events = _events_of_program(row, folder, machine)
    elif row.text("kernel"):
        events = machine.events_of_row(row)
    else:
        raise InputError(f"{row.place}: a row must name a `program` or a `kernel`")
    times = {phase: row.number(f"{phase}_ms") for phase in PHASES if with_times}
    seconds = {phase: ms / 1e3 for phase, ms in times.items() if ms}
    return Observation(machine, events, seconds, row.count("layers", _MOST_LAYERS, default=1))


def _events_of_program(row: SheetRow, folder: Path, machine: Machine) -> list[Event]:
    path = folder / row.text("program").replace("\\", "/")
    try:
        (program,) = read_programs(path, Request(row.text("function") or None, values=False))
        offload(program.function)
        script = entries_in(program.module) if program.module else None
        function = apply_schedule(program.function, schedule_of(script or ()))
        lower(function)
    except InputError as error:
        raise row.error("program", str(error)) from None
    # It ran on the hardware, so our estimates of its stack and its code do not stand in its way.
    if problem := machine.why_not_placeable(function):
        raise row.error("program", f"{path} would not run on the target: {problem}")
    return machine.lay_out(function).call
