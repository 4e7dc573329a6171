"""The best schedule of a program with every compute on the host, and its modelled time."""

from collections.abc import Sequence

from xdsl.dialects import func

from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.cnm import LaunchOp
from autosched.ir.dialect.compute import computes_in
from autosched.schedule.schedule import Schedule
from autosched.space.host_arrays import HostSide
from autosched.space.host_fusion import plan_on_host
from autosched.space.program_rewrites import variants_of
from autosched.targets.constants import Values

_MOST_GAINED = 4
"""Fusion seldom makes the host more than this many times faster."""


def best_on_host(function: func.FuncOp, values: Values) -> tuple[Schedule, float]:
    """Return the fastest of the program's variants once it is fused, and its seconds."""
    found = [(steps, *_on_host(variant, values)) for steps, variant in variants_of(function)]
    steps, fusing, seconds = min(found, key=lambda x: x[2])
    return steps + fusing, seconds


def host_only_time(
    function: func.FuncOp, values: Values, pieces: Sequence[tuple[func.FuncOp, int]] = ()
) -> float | None:
    """Return the time of the best schedule on the host. A program with launches has none.

    `pieces` are the function's distinct parts, with their counts. Each is scheduled by itself.
    """
    if any(isinstance(op, LaunchOp) for op in function.walk()):
        return None
    if not pieces:
        return best_on_host(function, values)[1]
    seconds = _between_computes(function, values)  # Some of those ops are in no piece.
    for piece, count in pieces:
        seconds += count * (best_on_host(piece, values)[1] - _between_computes(piece, values))
    return seconds


def takes_less_on_host(function: func.FuncOp, values: Values, seconds: float) -> bool:
    """Whether the host is done within so many seconds. It is fused only if that may decide."""
    unfused = _on_host(function, values, fuses=False)[1]
    return unfused < seconds or (
        unfused < _MOST_GAINED * seconds and best_on_host(function, values)[1] < seconds
    )


def _on_host(function: func.FuncOp, values: Values, fuses: bool = True) -> tuple[Schedule, float]:
    if not (names := list(computes_in(function))):
        return Schedule(), _between_computes(function, values)
    plan = plan_on_host(HostSide(function), names, fuses)
    return plan.steps, plan.seconds(values)


@read_only()
def _between_computes(function: func.FuncOp, values: Values) -> float:
    """Return the seconds of the host's own ops, such as fills and copies."""
    return sum(work.seconds(values) for work in HostSide(function).own_work.values())
