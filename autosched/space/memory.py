"""How the device's memory is divided among the computes, and which constants stay in it."""

from collections.abc import Collection, Iterable

from xdsl.dialects import func
from xdsl.ir import SSAValue

from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import origin_of, resident_arguments
from autosched.ir.dialect.static_data import static_arguments
from autosched.ir.dtypes import bytes_of
from autosched.lowering.residency import resident_memory
from autosched.targets.target import Target

_RESIDENT = 0.9
"""The share of the memory that resident operands may take. The rest is for each call's data."""


def capacity_of(target: Target) -> int:
    return target.memory * target.usable_units


def wanted_bytes(function: func.FuncOp) -> int:
    """Return the size of all that should stay on the device: constants and resident arguments."""
    return sum(bytes_of(x.type) for x in static_arguments(function))


def shares_of(
    function: func.FuncOp, capacity: float, refused: Collection[str] = ()
) -> dict[str, float]:
    """Buffers may stay on the device while other computes run, so each has its own share.

    It holds the compute's resident operands, and a part of what all of those leave.
    A compute that the device has `refused` gets none.
    """
    resident, sizes, fixed = resident_memory(function)[0], dict[str, int](), dict[str, int]()
    for name, compute in _taken(function, refused).items():
        roots = [root_of(host) for host in (*compute.inputs, *compute.outputs)]
        sizes[name] = 1 + sum(bytes_of(root.type) for root in roots)
        fixed[name] = sum(bytes_of(root.type) for root in roots if origin_of(root) in resident)
    capacity, total = max(capacity, sum(fixed.values()), 1), sum(sizes.values())
    left = 1 - sum(fixed.values()) / capacity
    return dict.fromkeys(refused, 0.0) | {
        name: fixed[name] / capacity + left * (1 / len(sizes) + size / total) / 2
        for name, size in sizes.items()
    }


def fitting_together(
    function: func.FuncOp, wanted: Iterable[int], target: Target, refused: Collection[str]
) -> list[int]:
    """Of the arguments with these numbers, as many as fit beside the resident ones, largest
    first. Each compute that reads one has its own copy."""
    needed = bytes_of_copies(function, refused)
    room, resident = _RESIDENT * capacity_of(target), {*resident_arguments(function)}
    room -= sum(size for value, size in needed.items() if value in resident)
    chosen: list[int] = []
    for number in sorted(wanted, key=lambda n: -needed[function.args[n]]):
        if (size := needed[function.args[number]]) <= room:
            chosen.append(number)
            room -= size
    return sorted(chosen)


def bytes_of_copies(function: func.FuncOp, refused: Collection[str]) -> dict[SSAValue, int]:
    """Return the size of each argument, times the computes on the device that read it."""
    needed: dict[SSAValue, int] = dict.fromkeys(function.args, 0)
    for compute in _taken(function, refused).values():
        for origin in map(origin_of, compute.inputs):
            if origin in needed:
                needed[origin] += bytes_of(origin.type)
    return needed


def _taken(function: func.FuncOp, refused: Collection[str]) -> dict[str, ComputeOp]:
    return {name: op for name, op in computes_in(function).items() if name not in refused}
