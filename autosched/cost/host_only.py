"""The modelled time of a program with every compute on the host."""

from xdsl.dialects import func

from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.cnm import LaunchOp
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.executions import LoopContext, placed
from autosched.ir.dialect.host import overwritten_inputs
from autosched.ir.dtypes import bytes_of
from autosched.lowering.residency import resident_memory
from autosched.machines.upmem.cost.prices import host_time
from autosched.targets.constants import Values
from autosched.targets.events import Profile
from autosched.targets.host import host_compute_of
from autosched.targets.host_work import host_work_of


def time_on_host(compute: ComputeOp, values: Values) -> float:
    """Return what one execution of a compute adds to `host_s` after the step `on_host`."""
    copied = sum(bytes_of(root.type) for root in overwritten_inputs(compute))
    return host_compute_of(compute).seconds(values) + copied / values["host_copy_gbps"] * 1e-9


@read_only()
def host_only_time(function: func.FuncOp, values: Values) -> float | None:
    """Return the price of an offloaded function after `on_host`, with nothing rewritten.

    A program with launches of its own has none.
    """
    setup = {inner for op in resident_memory(function)[1] for inner in op.walk()}
    body, between, seconds = function.body.block, Profile(), 0.0
    for op, place in placed(body, LoopContext()):
        if isinstance(op, LaunchOp):
            return None
        if isinstance(op, ComputeOp):
            seconds += place.times * time_on_host(op, values)
        elif op not in setup:
            between.host = between.host.plus(host_work_of(op), place.times)
    return seconds + host_time(between, values)
