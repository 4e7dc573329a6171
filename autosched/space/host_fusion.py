"""Fusing the computes that stay on the host, as a compiler would, and counting their work."""

from collections.abc import Sequence

from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation

from autosched.domains.recomputation import constant_inputs, dead_initializer, why_not_recompute
from autosched.ir.analysis.loops import loops_in
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.compute import ComputeIndex, ComputeOp, computes_in, name_of_compute
from autosched.ir.dialect.effects import users_of
from autosched.ir.dialect.host import copied_bytes, is_on_host
from autosched.lowering.residency import resident_memory, static_data_of
from autosched.schedule.drop_init import DropInit
from autosched.schedule.fold_fills import FoldFills
from autosched.schedule.fuse import Fuse
from autosched.schedule.on_host import OnHost
from autosched.schedule.recompute import Recompute
from autosched.schedule.schedule import schedule_of
from autosched.schedule.script import Entry
from autosched.schedule.step import Step
from autosched.space.host_arrays import HostSide
from autosched.space.host_plan import HostPlan
from autosched.space.host_rules import (
    classes_to_fuse_at,
    evaluations,
    is_contraction,
    pays_to_recompute,
    readers_of,
    share_a_pass,
)
from autosched.targets.events import HostEvent
from autosched.targets.host import host_compute_of
from autosched.targets.host_work import NO_WORK, HostWork


def plan_on_host(host: HostSide, names: Sequence[str], fuses: bool = True) -> HostPlan:
    """Return the plan of these neighbouring computes, with all of them on the host."""
    fusion = HostFusion(host, fuses)
    fusion.prepend(names)
    return fusion.plan()


class HostFusion:
    """Takes neighbouring computes from the last to the first, and fuses each into its consumers.

    It rewrites a copy of the function, so that a plan is counted from the IR that its steps make.
    """

    def __init__(self, host: HostSide, fuses: bool = True) -> None:
        self._host, self._fuses = host, fuses
        self._originals = self._computes = computes_in(host.function)
        self._fills: dict[Operation, Operation] = {}
        """The copy of each fill. Fusing may remove it."""
        self._static = host.static
        if fuses:
            self._index = ComputeIndex(copy := host.function.clone())
            if self._static.origins:
                with read_only():
                    self._static = static_data_of(copy, *resident_memory(copy))
            self._computes = self._index.computes
            copies = _fills_in(self._index.function)
            self._fills = dict(zip(_fills_in(host.function), copies, strict=True))
        self.restart()

    def restart(self) -> None:
        """Begin another run of computes, which has none in common with the earlier ones."""
        self._names, self._entries = list[str](), list[Entry]()
        self._remaining: dict[ComputeOp, list[HostEvent]] = {}
        """The computes that are not fused into others, with their events once they are counted."""
        self._contractions: set[ComputeOp] = set()
        self._dropped: list[Operation] = []

    def prepend(self, names: Sequence[str]) -> None:
        """Add the computes that stand just before those that it has."""
        self._names[:0] = names
        for name in reversed(names):
            compute = self._computes[name]
            self._remaining[compute] = []
            if self._fuses and not is_on_host(compute):
                with self._index.in_use():
                    self._fuse(name, compute)

    def plan(self) -> HostPlan:
        events, entries = [HostEvent(1, self._own_work())], list(self._entries)
        for name in self._names:
            if (compute := self._computes[name]) in self._remaining:
                own = self._remaining[compute] or self._events_of(name)
                self._remaining[compute] = own
                events += own
                entries.append(Entry(name, OnHost()))
        return HostPlan(tuple(self._names), schedule_of(entries), tuple(events))

    def _own_work(self) -> HostWork:
        """Return the host's work before the computes, less what fusing them has removed."""
        members, work = [self._originals[name] for name in self._names], NO_WORK
        for compute in members:
            work = work.plus(self._host.work.get(compute, NO_WORK))
        erased = (fill for fill, copy in self._fills.items() if copy.parent is None)
        # A fill that another run reads too may be gone only because both are fused in this copy.
        own = (x for x in erased if {*users_of(x.operands[-1])} <= {x, *members, *self._dropped})
        for op in dict.fromkeys([*own, *self._dropped]):
            work = work.plus(self._host.own_work.get(op, NO_WORK), -1)
        return work

    @read_only()
    def _events_of(self, name: str) -> list[HostEvent]:
        compute, times = self._computes[name], self._host.repeats(self._originals[name], 0)
        copies = HostWork(bytes=copied_bytes(compute))
        return [HostEvent(times, copies), HostEvent(times, host_compute_of(compute, self._static))]

    def _fuse(self, name: str, producer: ComputeOp) -> None:
        if dead := dead_initializer(self._originals[name]):
            self._dropped.append(dead)
            self._apply(DropInit(), producer)
        if constant_inputs(producer):
            self._apply(FoldFills(), producer)
        if is_contraction(producer):
            self._contractions.add(producer)
        with read_only():
            steps = self._recomputing(name, producer) or self._fusing(name, producer)
            steps = steps or self._sharing_a_pass(name, producer)
        for consumer, step in steps:
            self._apply(step, consumer)
            if producer in self._contractions:
                self._contractions.add(consumer)
        if producer.parent is None:
            del self._remaining[producer]

    def _recomputing(self, name: str, producer: ComputeOp) -> list[tuple[ComputeOp, Step]]:
        """A pointwise producer goes into all of its readers, or into none."""
        readers = self._in_order(readers_of(producer))
        if len(readers) < len(readers_of(producer)):
            return []
        if not readers or not pays_to_recompute(producer, evaluations(producer, readers)):
            return []
        if any(why_not_recompute(producer, reader) for reader in readers):
            return []
        return [(reader, Recompute(name)) for reader in readers]

    def _fusing(self, name: str, producer: ComputeOp) -> list[tuple[ComputeOp, Step]]:
        """Any other joins its first reader. A contraction keeps its loops to itself."""
        users = [op for output in producer.outputs for op in users_of(root_of(output))]
        for consumer in self._in_order([op for op in users if op is not producer])[:1]:
            if consumer not in self._contractions:
                at = classes_to_fuse_at(producer, consumer)
                return [] if at is None else [(consumer, Fuse(name, tuple(at)))]
        return []

    def _sharing_a_pass(self, name: str, compute: ComputeOp) -> list[tuple[ComputeOp, Step]]:
        """A reduction joins a later one over the same classes of the same data."""
        for other in self._in_order(list(self._remaining)) if loops_in(compute) else ():
            is_plain = other is not compute and not {compute, other} & self._contractions
            if is_plain and share_a_pass(compute, other):
                return [(other, Fuse(name, tuple(other.dim_names)))]
        return []

    def _in_order(self, ops: Sequence[Operation]) -> list[ComputeOp]:
        """Return those of the ops that are computes of this run, and may take a step."""
        return [x for x in reversed(self._remaining) if x in ops and not is_on_host(x)]

    def _apply(self, step: Step, compute: ComputeOp) -> None:
        step.rewrite(compute)
        self._entries.append(Entry(name_of_compute(compute), step))
        self._remaining[compute] = []


def _fills_in(function: Operation) -> list[Operation]:
    return [op for op in function.walk() if isinstance(op, FillOp)]
