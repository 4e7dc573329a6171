"""Computes that stay on the host."""

from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import accesses_in
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dtypes import bytes_of

HOST = "cnm.host"
"""On a compute: the host runs it. On a loop: it is such a compute, lowered, and this its name."""
UNSELECTED = "cnm.unselected"
"""On a compute that was made of plain loops: the host runs it, unless a step selects it."""


def is_on_host(op: Operation) -> bool:
    return HOST in op.attributes


def is_unselected(compute: ComputeOp) -> bool:
    return UNSELECTED in compute.attributes


def ends_on_host(compute: ComputeOp) -> bool:
    """Whether the host runs a compute if no further step follows."""
    return is_on_host(compute) or is_unselected(compute)


def names_on_host(function: Operation) -> list[str]:
    return [name for name, compute in computes_in(function).items() if ends_on_host(compute)]


def overwritten_inputs(compute: ComputeOp) -> list[SSAValue]:
    """Return the memrefs that the host must copy before it runs a compute in place.

    A leaf reads its inputs as they were before the launch, even where an output overwrites them.
    """
    written = set(map(root_of, compute.outputs))
    aliased = [root for root in dict.fromkeys(map(root_of, compute.inputs)) if root in written]
    return [root for root in aliased if not _is_read_then_written(compute, root)]


def copied_bytes(compute: ComputeOp) -> int:
    """Return the size of the copies that the host makes of a compute's overwritten inputs."""
    return sum(bytes_of(root.type) for root in overwritten_inputs(compute))


def _is_read_then_written(compute: ComputeOp, root: SSAValue) -> bool:
    """Whether each leaf touches only its own part of a memref, and reads before it writes."""
    pairs = zip(compute.kernel.args, compute.distribution, strict=True)
    windows = {argument: o.window for argument, o in pairs if o.window.root is root}
    accesses = [access for access in accesses_in(compute) if access.buffer in windows]
    first, *others = windows.values()
    writes = [access.writes for access in accesses]
    is_straight = all(access.op.parent is compute.kernel for access in accesses)
    return is_straight and writes == sorted(writes) and all(other == first for other in others)
