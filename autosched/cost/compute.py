"""What one plan's compute does, before any transfer is saved between computes."""

from functools import lru_cache

from autosched.machines.family import Machine
from autosched.machines.operands import Movement
from autosched.space.geometry import geometries_of
from autosched.space.plan import Plan
from autosched.space.summary import Buffer
from autosched.targets.events import HostEvent, Launch


@lru_cache(maxsize=4096)
def movements_of(plan: Plan, machine: Machine) -> tuple[list[Movement], list[Movement]]:
    """Return what comes before a plan's launches, and what comes after them."""
    geometries = geometries_of(plan)
    inputs = [x for b, x in geometries.items() if b.input is not None or b.added_for is not None]
    outputs = [x for buffer, x in geometries.items() if buffer.is_output]
    operands = [machine.operand_counts(geometry) for geometry in (*inputs, *outputs)]
    before = [Movement(HostEvent(1, plan.summary.host_work))]
    before += (movement for operand in operands for movement in operand.before_launch())
    return before, [movement for operand in operands for movement in operand.after_launch()]


@lru_cache(maxsize=4096)
def launches_of(plan: Plan, machine: Machine, strided: frozenset[Buffer]) -> list[Launch]:
    """Return a plan's launch, and that in which one leaf of each group combines its partials.

    The elements of a `strided` input are forwarded from other leaves, each in its own word.
    """
    outputs = [x for buffer, x in geometries_of(plan).items() if buffer.is_output]
    cleared = [x.slot_bytes for x in outputs if machine.operand_counts(x).is_cleared_by_kernel]
    launches = [machine.launch_of(plan, cleared, strided)]
    if second := plan.combining:
        (output,), (partials, _) = outputs, second.summary.buffers
        assert output.buffer.reduction is not None
        cleared = [output.slot_bytes] if output.buffer.reduction.starts_at_zero else []
        has_gaps = not output.shape and output.buffer.itemsize < plan.target.align
        launches.append(machine.launch_of(second, cleared, [partials] if has_gaps else []))
    return launches
