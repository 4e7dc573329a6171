"""The modelled time of a program with every compute on the host."""

from xdsl.dialects import func

from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.cnm import LaunchOp
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.executions import LoopContext, placed
from autosched.ir.dialect.host import copied_bytes
from autosched.lowering.residency import resident_memory
from autosched.machines.family import Machine
from autosched.targets.events import Event, HostEvent
from autosched.targets.host import host_compute_of
from autosched.targets.host_work import HostWork, host_work_of


@read_only()
def host_only_time(function: func.FuncOp, machine: Machine) -> float | None:
    """Return the price of an offloaded function after `on_host`, with nothing rewritten.

    A program with launches of its own has none.
    """
    setup = {inner for op in resident_memory(function)[1] for inner in op.walk()}
    events: list[Event] = []
    for op, place in placed(function.body.block, LoopContext()):
        if isinstance(op, LaunchOp):
            return None
        if isinstance(op, ComputeOp):
            events.append(HostEvent(place.times, HostWork(bytes=copied_bytes(op))))
            events.append(HostEvent(place.times, host_compute_of(op)))
        elif op not in setup:
            events.append(HostEvent(place.times, host_work_of(op)))
    return machine.total(events).seconds
