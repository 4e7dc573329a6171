"""What each row of measurements ran, and how long each phase took."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from pathlib import Path

from autosched.errors import InputError, suggest
from autosched.frontends.load import Request, read_programs
from autosched.ir.dtypes import dtype_name
from autosched.lowering.lower import lower
from autosched.machines.layout import profile_of
from autosched.machines.upmem.cost.measured_kernels import KERNELS, Kernel, profile_of_kernel
from autosched.machines.upmem.cost.prices import host_time, kernel_time, packing_time, transfer_time
from autosched.machines.upmem.layout.fits import why_not_placeable
from autosched.machines.upmem.layout.layout import lay_out
from autosched.passes.offload import offload
from autosched.schedule.schedule import apply_schedule, schedule_of
from autosched.schedule.script import entries_in
from autosched.sheets import SheetRow
from autosched.targets.constants import Values
from autosched.targets.events import Profile
from autosched.targets.target import Target

PHASES = ("scatter", "kernel", "gather")
COLUMNS = (
    *("program", "function", "kernel", "rows", "cols", "dtype", "operand_bits", "layers"),
    *("dpus", "tasklets", "dma_bytes", *(f"{phase}_ms" for phase in PHASES)),
)

_MOST = 1 << 40


@dataclass(frozen=True)
class Observation:
    profile: Profile
    seconds: Mapping[str, float]
    """The times of the phases that were measured."""
    layers: int = 1
    """So many ran in a row, and only the last one's result was gathered."""

    def modelled(self, values: Values) -> dict[str, float]:
        return {phase: self.time(phase, values) for phase in PHASES}

    def time(self, phase: str, values: Values) -> float:
        """Packing counts with its transfer, and the host's own work with the gather."""
        if phase == "kernel":
            return self.layers * kernel_time(self.profile, values)
        is_gather = phase == "gather"
        transfers = (x for x in self.profile.transfers if (x.kind == "gather") == is_gather)
        total = sum(transfer_time(x, values) + packing_time(x, values) for x in transfers)
        return total + host_time(self.profile, values) if is_gather else self.layers * total


def observation_of(row: SheetRow, folder: Path, target: Target, with_times: bool) -> Observation:
    bits = row.count("operand_bits", 64) if row.text("operand_bits") else None
    if row.text("program"):
        profile = _program_profile(row, folder, target, bits)
    elif row.text("kernel"):
        profile = profile_of_kernel(_kernel(row, target, bits), target)
    else:
        raise InputError(f"{row.place}: a row must name a `program` or a `kernel`")
    times = {phase: row.number(f"{phase}_ms") for phase in PHASES if with_times}
    seconds = {phase: ms / 1e3 for phase, ms in times.items() if ms}
    return Observation(profile, seconds, row.count("layers", _MOST, default=1))


def _kernel(row: SheetRow, target: Target, bits: int | None) -> Kernel:
    if (name := row.text("kernel").lower()) not in KERNELS:
        raise row.error("kernel", f"unknown kernel {name[:40]!r}; {suggest(name, KERNELS)}")
    try:
        dtype = dtype_name(row.text("dtype") or "i32")
    except ValueError as error:
        raise row.error("dtype", str(error)) from None
    rows, cols = row.count("rows", _MOST), row.count("cols", _MOST) if name == "gemv" else 1
    if rows * cols > _MOST:
        raise row.error("rows", f"the limit is {_MOST:,} elements")
    return Kernel(
        name,
        rows,
        cols,
        dtype,
        bits,
        row.count("dpus", 1 << 16),
        row.count("tasklets", 64, default=prod(target.counts[target.memory_level + 1 :])),
        row.count("dma_bytes", 1 << 20, default=1024),
    )


def _program_profile(row: SheetRow, folder: Path, target: Target, bits: int | None) -> Profile:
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
    if problem := why_not_placeable(function, target):
        raise row.error("program", f"{path} would not run on the target: {problem}")
    return profile_of(lay_out(function, target, bits))
