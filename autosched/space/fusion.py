"""The ways to cut a program's computes into groups, each of which is fused into one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from xdsl.dialects import func

from autosched.domains.fusion import why_not_fuse_at, wide_classes, widest_classes
from autosched.domains.recomputation import recomputed_windows, why_not_recompute
from autosched.ir.analysis.access import is_pure
from autosched.ir.analysis.expr import Division
from autosched.ir.analysis.loops import loops_in
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import users_of
from autosched.lowering.device.host import NO_WORK, HostWork
from autosched.schedule.fuse import Fuse
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.host_arrays import HostSide
from autosched.space.outline import Outline
from autosched.space.outline_reader import outline_of

_CHEAP_OPS = 4
LONGEST_GROUP = 20


@dataclass(frozen=True)
class Group:
    names: tuple[str, ...]
    """Neighbours in dataflow order. The fused compute has the name of the last."""
    steps: Schedule
    outline: Outline


def span_name(names: Sequence[str]) -> str:
    """What a run of neighbouring computes is called: by its first and its last."""
    return "-".join((*names[:1], *names[1:][-1:]))


def segments(function: func.FuncOp) -> list[list[str]]:
    """Runs of pointwise computes of one shape. Groups start and end only between such runs."""
    computes, found = computes_in(function), list[list[str]]()
    for name, compute in computes.items():
        if (
            found
            and len(found[-1]) < LONGEST_GROUP
            and _continues(computes[found[-1][-1]], compute)
        ):
            found[-1].append(name)
        else:
            found.append([name])
    return found


def _continues(previous: ComputeOp, compute: ComputeOp) -> bool:
    pointwise = not (loops_in(previous) or loops_in(compute))
    alike = sorted(previous.hierarchy) == sorted(compute.hierarchy)
    return pointwise and alike and _fuses_away(previous, compute)


def fused_groups(host: HostSide, runs: list[list[str]]) -> Iterator[tuple[int, Group]]:
    """The groups that start with the first run, and how many runs each takes."""
    function, roots = host.cloned()
    computes, originals = computes_in(function), computes_in(host.function)
    names, steps = [runs[0][0]], Schedule()
    for count, run in enumerate(runs, start=1):
        added = run[1:] if count == 1 else run
        if len(names) + len(added) > LONGEST_GROUP:
            return
        for name in added:
            at = widest_classes(computes[names[-1]], computes[name])
            if at is None:
                return
            Fuse(names[-1], tuple(at)).rewrite(computes[name])
            steps = steps.select(name).fuse(names[-1], at)
            names.append(name)
        if len(names) > 1:
            fused = HostSide(function, roots)
            # The host's work is that of the members, less the fills that moved into the kernel.
            work = fused.total_work.plus(host.total_work, -1)
            work = reduce(
                HostWork.plus, (host.work.get(originals[n], NO_WORK) for n in names), work
            )
            outline = replace(outline_of(computes[names[-1]], fused), host_work=work)
            yield count, Group(tuple(names), steps, outline)


def recomputations(function: func.FuncOp) -> tuple[Schedule, func.FuncOp]:
    """Recompute each cheap producer that fusing would not remove, in all of its consumers."""
    steps = Schedule()
    for name in list(computes_in(function)):
        computes = computes_in(function)
        producer = computes[name]
        if len(producer.outputs) != 1 or not _is_cheap(producer):
            continue
        root = producer.distribution[-1].window.root
        users = [op for op in users_of(root) if op is not producer]
        readers = {key: compute for key, compute in computes.items() if compute in users}
        if len(readers) < len(users) or not all(_follows(producer, c) for c in readers.values()):
            continue
        following = list(computes)[list(computes).index(name) + 1 :][:1]
        if list(readers) == following and all(_fuses_away(producer, c) for c in readers.values()):
            continue
        for reader in readers:
            step = Schedule().select(reader).recompute(name)
            function, steps = apply_schedule(function, step), steps + step
    return steps, function


def _is_cheap(producer: ComputeOp) -> bool:
    work = [op for op in producer.kernel.ops if is_pure(op) and op.operands]
    return len(work) <= _CHEAP_OPS and all(op.dialect_name() != "math" for op in work)


def _follows(producer: ComputeOp, consumer: ComputeOp) -> bool:
    """Whether the consumer can recompute it with maps that stay linear."""
    if why_not_recompute(producer, consumer):
        return False
    root = producer.distribution[-1].window.root
    return not any(
        isinstance(atom, Division)
        for operand in consumer.distribution
        if operand.window.root is root
        for window, _ in recomputed_windows(producer, operand) or ()
        for atom in window.offset.terms
    )


def _fuses_away(producer: ComputeOp, consumer: ComputeOp) -> bool:
    """Whether fusing is possible, and costs the consumer none of its dimensions."""
    return not why_not_fuse_at(producer, consumer, wide_classes(consumer))
