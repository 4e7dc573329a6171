"""The objectives by name, and the one that a config asks for."""

from dataclasses import replace

from autosched.config.config import Config
from autosched.objectives.base import Objective
from autosched.objectives.both import WallAndDeviceTime
from autosched.objectives.command import EXPORT, Command, CommandTime, Timer
from autosched.objectives.device import DeviceTime
from autosched.objectives.energy import ModelledEnergy
from autosched.objectives.simulated import SimulatedTime
from autosched.objectives.wall import WallTime

OBJECTIVES: dict[str, type[Objective]] = {
    kind.name: kind
    for kind in (
        SimulatedTime,
        WallTime,
        DeviceTime,
        ModelledEnergy,
        WallAndDeviceTime,
        CommandTime,
    )
}


def objective_of(config: Config, timer: Timer | None = None) -> Objective:
    """Return the config's objective, unless the user's function `timer` replaces it."""
    machine = config.machine
    if timer is None and config.command:
        exports = any(f"{{{EXPORT}}}" in word for word in config.command)
        if exports and (reason := machine.why_not_export()):
            raise config.document.error(reason, "objective", "command")
        timer = Command(config.command, config.command_folder, config.search.trial_timeout)
    if timer is not None:
        return CommandTime(machine, timer)
    if config.objective == SimulatedTime.name and config.workload.inputs:
        machine = replace(machine, operand_bits=None)  # The inputs say more than the hint.
    if config.objective == ModelledEnergy.name:
        machine = replace(machine, prices_energy=True)
    return OBJECTIVES[config.objective](machine)
