"""What the numpy backend has to do for a candidate."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import prod

from autosched.targets.events import Event, HostEvent, HostTransfer, Launch
from autosched.targets.host import HostCompute
from autosched.targets.host_work import HostWork
from autosched.targets.statements import Body, Nest, Statement, statements_in


@dataclass
class BackendWork:
    transferred_bytes: float = 0
    staged_bytes: float = 0
    rows: float = 0
    """The contiguous pieces in which those bytes are copied."""
    calls: float = 0
    """Of numpy, from Python."""
    operations: float = 0
    inner_loops: float = 0
    """How often an innermost loop starts, in all leaves."""
    host_ops: float = 0

    @property
    def seconds(self) -> float:
        """On a typical core. The weights need only be in proportion: a surrogate corrects them."""
        return 1e-9 * (
            0.08 * self.transferred_bytes
            + 0.15 * self.staged_bytes
            + 3 * self.rows
            + 6000 * self.calls
            + 0.015 * self.operations
            + 2 * self.inner_loops
            + 0.2 * self.host_ops
        )


def backend_work_of(events: Iterable[Event]) -> BackendWork:
    work = BackendWork()
    for event in events:
        times = event.times
        match event:
            case HostEvent(work=HostCompute(ops, size)):
                work.operations += times * sum(ops.values())
                work.transferred_bytes += times * size
                work.calls += times
            case HostEvent(work=HostWork(ops, size)):
                work.host_ops += times * (ops + size / 4)
            case HostTransfer(spread=(groups, units, _)) if event.run_bytes:
                work.transferred_bytes += (moved := times * event.bytes * groups * units)
                work.rows += moved / event.run_bytes
                work.calls += times
            case Launch(spread=spread):
                work.staged_bytes += times * prod(spread) * event.staged_bytes
                work.rows += times * prod(spread) * event.staged_rows
                _add_body(work, event.body, times, prod(spread), True)
            case _:
                pass
    return work


def _add_body(work: BackendWork, body: Body, times: float, leaves: int, in_python: bool) -> None:
    """Python runs the loops that stage, once for all leaves. Other loops become array axes."""
    for item in body:
        if isinstance(item, Nest):
            stages = any(statement.loops is None for statement in statements_in(item.body))
            if item.trips > 1 and not any(_loops(inner) for inner in item.body):
                work.inner_loops += times * leaves
            if in_python and not stages:
                work.calls += times * len({s.array for s in statements_in(item.body)} - {None})
            _add_body(work, item.body, times * item.trips, leaves, in_python and stages)
        elif item.loops is None:
            work.calls += times
        else:
            work.operations += times * leaves * bool(item.costs)


def _loops(item: Nest | Statement) -> bool:
    return isinstance(item, Nest) and (item.trips > 1 or any(map(_loops, item.body)))
