"""The profile of a lowered function, read from its device layout with no data allocated."""

from collections.abc import Callable
from itertools import pairwise
from math import prod

from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.loops import ancestor_in
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import buffer_type
from autosched.ir.dialect.executions import LoopContext, placed, trips_of
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.trips import DataLoop
from autosched.machines.upmem.layout.kernel import KernelLayout
from autosched.machines.upmem.layout.layout import DeviceLayout
from autosched.targets.events import (
    HostTransfer,
    Launch,
    Profile,
    Spread,
    launch_argument,
    with_packing,
)
from autosched.targets.host import host_compute_of
from autosched.targets.host_work import host_work_of
from autosched.targets.target import Target


@read_only()
def profile_of(
    layout: DeviceLayout, part_for: Callable[[Operation], Profile] | None = None
) -> Profile:
    """With `part_for`, each op is counted in the profile that it gives, and only reloads here."""
    whole, body = Profile(), layout.function.body.block
    binary_of = {launch: n for n, launches in enumerate(layout.binaries) for launch in launches}
    launches: list[tuple[int, LoopContext]] = []
    for op, place in placed(body, LoopContext()):
        profile = part_for(op) if part_for else whole
        is_setup = cnm.SETUP in ancestor_in(body, op).attributes
        if isinstance(op, cnm.Transfer):
            (profile.setup if is_setup else profile.transfers).append(_transfer(op, place, layout))
        elif isinstance(op, cnm.LaunchOp):
            _add_launch(profile, layout.kernels[op], place, layout)
            launches.append((binary_of[op], place))
        elif op in layout.cleared_by_host and isinstance(op, cnm.SetZeroOp):
            spread = _spread_of(op.buffer, layout.target)
            kind = "broadcast" if spread.units > 1 else "scatter"
            size = layout.buffers[op.buffer].bytes
            profile.transfers.append(HostTransfer(kind, place.times, size, spread))
        elif is_on_host(op):
            profile.on_host.append((place.times, host_compute_of(op)))
        elif not is_setup:
            profile.host = profile.host.plus(host_work_of(op), place.times)
            profile.has_guesses |= isinstance(op, DataLoop) and not trips_of(op)[1]
    whole.reloads = _reloads(launches)
    return whole


def _spread_of(buffer: SSAValue, target: Target) -> Spread:
    return Spread.of(target.units_of(buffer_type(buffer).workgroup.hierarchy), target)


def _transfer(op: cnm.Transfer, place: LoopContext, layout: DeviceLayout) -> HostTransfer:
    target, buffer, packing = layout.target, layout.buffers[op.buffer], layout.packing(op)
    spread, kind = _spread_of(op.buffer, target), "gather"
    if isinstance(op, cnm.ScatterOp):
        unit = len(op.dims) - 1 - target.reach(target.memory_level)
        is_same = spread.units > 1 and op.dims[unit] not in op.window.offset.vars
        kind = "broadcast" if is_same else "scatter"
    transfer = HostTransfer(kind, place.times, buffer.bytes, spread)
    return with_packing(transfer, packing, prod(buffer.shape) * buffer.copies)


def _add_launch(
    profile: Profile, kernel: KernelLayout, place: LoopContext, layout: DeviceLayout
) -> None:
    target = layout.target
    if len(layout.kernels) > 1:
        profile.transfers.append(launch_argument(place.times, kernel.units, layout.units, target))
    profile.launches.append(Launch.of(place.times, Spread.of(kernel.units, target), kernel.code))
    profile.multiplied_bits = max(profile.multiplied_bits, kernel.code.multiplied_bits)
    profile.has_guesses |= kernel.has_guesses


def _reloads(launches: list[tuple[int, LoopContext]]) -> float:
    """Count the changes of binary: from launch to launch, and back at the end of each loop.

    `launches` holds the binary and the place of each launch, in the order of the text.
    """
    count = 0.0
    for (binary, place), (following, later) in pairwise(launches):
        if binary != following:
            count += min(place.times, later.times)
    for loop in (None, *dict.fromkeys(loop for _, place in launches for loop in place.loops)):
        inside = [(n, place) for n, place in launches if loop is None or loop in place.loops]
        if inside and inside[0][0] != inside[-1][0]:
            count += 1 if loop is None else min(place.times for _, place in inside) - 1
    return count
