"""The ways to cut a program's computes into groups, each of which is fused into one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from xdsl.dialects import func

from autosched.domains.fusion import why_not_fuse_at, wide_classes, widest_classes
from autosched.domains.legality import why_not_lift, why_not_split
from autosched.ir.analysis.access import accesses_of
from autosched.ir.analysis.loops import loop_name, loops_in, perfect_nest
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.executions import LoopContext, placed
from autosched.schedule.fuse import Fuse
from autosched.schedule.lift import Lift
from autosched.schedule.schedule import Schedule
from autosched.space.host_arrays import HostSide
from autosched.space.kernel_space import KernelPlanner
from autosched.space.summary import KernelSummary
from autosched.space.summary_reader import SummaryReader
from autosched.targets.host_work import NO_WORK, HostWork

_LONGEST_SEGMENT = 20
_FEW_ACCESSES = 1 << 13
"""One leaf makes about so many in the time that a further launch and its transfers take."""


@dataclass(frozen=True)
class FusedGroup:
    names: tuple[str, ...]
    """Neighbours in dataflow order. The fused compute has the name of the last."""
    steps: Schedule
    summary: KernelSummary


def span_name(names: Sequence[str]) -> str:
    """Name some neighbouring computes after their first and their last."""
    return "-".join((*names[:1], *names[1:][-1:]))


def segments(function: func.FuncOp) -> list[list[str]]:
    """Cut the computes into runs of pointwise ones of one shape, which fuse whole or not at all."""
    computes, found = computes_in(function), list[list[str]]()
    for name, compute in computes.items():
        if (
            found
            and len(found[-1]) < _LONGEST_SEGMENT
            and _continues(computes[found[-1][-1]], compute)
        ):
            found[-1].append(name)
        else:
            found.append([name])
    return found


def _continues(previous: ComputeOp, compute: ComputeOp) -> bool:
    pointwise = not (loops_in(previous) or loops_in(compute))
    alike = sorted(previous.hierarchy) == sorted(compute.hierarchy)
    return pointwise and alike and fuses_away(previous, compute)


@read_only()
def summary_of(compute: ComputeOp, host: HostSide, machine: KernelPlanner) -> KernelSummary:
    return machine.summary_of(SummaryReader(compute, host))


def fused_groups(
    host: HostSide, later: list[list[str]], machine: KernelPlanner, may_idle: bool
) -> Iterator[tuple[int, FusedGroup]]:
    """Yield the groups that start with the first of these segments, and how many each takes.

    If the machine `may_idle`, a group with very little work may have a single leaf.
    """
    function, roots = host.cloned()
    computes, originals = computes_in(function), computes_in(host.function)
    names, steps = [later[0][0]], Schedule()
    for count, segment in enumerate(later, start=1):
        added = segment[1:] if count == 1 else segment
        for name in added:
            if (fusing := _fuse(names[-1], name, computes, may_idle)) is None:
                return
            steps += fusing
            names.append(name)
        if len(names) > 1 and not machine.why_not_offload(computes[names[-1]]):
            fused = HostSide(function, roots)
            # The host's work is that of the members, less the fills that moved into the kernel.
            work = fused.total_work.plus(host.total_work, -1)
            work = reduce(
                HostWork.plus, (host.work.get(originals[n], NO_WORK) for n in names), work
            )
            summary = replace(summary_of(computes[names[-1]], fused, machine), host_work=work)
            yield count, FusedGroup(tuple(names), steps, summary)


def _fuse(
    producer: str, consumer: str, computes: Mapping[str, ComputeOp], may_idle: bool
) -> Schedule | None:
    """Fuse at as many classes as is legal. Return the steps, or None if that cannot pay.

    Two computes with no parallel class in common may still have loops that run as one. Such a
    loop is lifted, or if either compute reduces it, can be padded and split like any reduction.
    """
    compute, at = computes[consumer], widest_classes(computes[producer], computes[consumer])
    if at is None and why_not_fuse_at(computes[producer], compute, []):
        return None
    Fuse(producer, tuple(at or ())).rewrite(compute)
    steps = Schedule().select(consumer).fuse(producer, at or ())
    if at is not None:
        return steps
    for loop in perfect_nest(compute.kernel):
        if (name := loop_name(loop)) and not why_not_lift(compute, loop):
            Lift(name).rewrite(compute)
            steps = steps.lift(name)
    can_split = any(not why_not_split(compute, loop) for loop in perfect_nest(compute.kernel))
    if compute.dims or can_split:
        return steps
    executions = placed(compute.kernel, LoopContext())
    accesses = sum(place.times * len(accesses_of(op)) for op, place in executions)
    return steps if may_idle and accesses <= _FEW_ACCESSES else None


def fuses_away(producer: ComputeOp, consumer: ComputeOp) -> bool:
    """Whether fusing is possible, and costs the consumer none of its dimensions."""
    return not why_not_fuse_at(producer, consumer, wide_classes(consumer))
