"""Whether a scan or a compaction can be cut into chunks that run side by side."""

from xdsl.dialects import memref
from xdsl.ir import Operation, SSAValue

from autosched.domains.dependence import dependence_of
from autosched.domains.legality import cuts, describe, host_name, why_not_bounded, why_not_relaunch
from autosched.ir.analysis.access import Load, Store, accesses_in, is_pure
from autosched.ir.analysis.loops import Loop, defined_in, statements, var_of
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import by_buffer, has_staging, is_register
from autosched.ir.dialect.scans import Scan


@read_only()
def why_not_split_scan(compute: ComputeOp, loop: Loop) -> str | None:
    reason = _why_not_chunked(compute, loop)
    if not reason and any(scan.packed for scan in dependence_of(loop).scans):
        reason = "it is a compaction; use split_compaction"
    return reason and f"cannot split {describe(compute, var_of(loop))}: {reason}"


@read_only()
def why_not_split_compaction(compute: ComputeOp, loop: Loop) -> str | None:
    reason, scans = _why_not_chunked(compute, loop), dependence_of(loop).scans
    if not reason and not any(scan.packed for scan in scans):
        reason = "it stores nothing at a running count; use split_scan"
    if not reason and (len(scans) > 1 or not all(map(_only_places, scans))):
        reason = "a running total serves as more than the place of what is kept"
    return reason and f"cannot split {describe(compute, var_of(loop))}: {reason}"


def why_not_sole_loop(compute: ComputeOp, loop: Operation) -> str | None:
    """Return why the host cannot take over the kernel's work before or after a loop, or None."""
    if has_staging(compute):
        return "the kernel is staged already"
    if reason := why_not_bounded(compute):
        return reason
    others = [op for op in statements(compute.kernel) if op is not loop]
    if loop.parent is not compute.kernel or not all(map(_is_scalar_work, others)):
        return "the kernel has another loop or a branch outside it"
    later = [op for op in others if loop.is_before_in_block(op)]
    for value in (x for op in (loop, *later) for inner in op.walk() for x in inner.operands):
        is_earlier = value.owner in others and value.owner not in later
        if is_earlier and not is_register(value) and not _is_repeatable(value, compute):
            return "it uses a value that was loaded from an output before it"
    return why_not_relaunch(compute, in_place=False)


def _is_scalar_work(op: Operation) -> bool:
    is_local = isinstance(op, memref.AllocaOp) and is_register(op.memref)
    return is_local or is_pure(op) or isinstance(op, Load | Store)


def _is_repeatable(value: SSAValue, compute: ComputeOp) -> bool:
    """Whether a value follows from the inputs alone."""
    if not isinstance(op := value.owner, Operation):
        return True
    if (
        isinstance(op, Load)
        and root_of(op.memref) not in compute.kernel.args[: len(compute.inputs)]
    ):
        return False
    return all(_is_repeatable(operand, compute) for operand in op.operands)


def _why_not_chunked(compute: ComputeOp, loop: Loop) -> str | None:
    if reason := why_not_sole_loop(compute, loop):
        return reason
    dependence = dependence_of(loop)
    if not dependence.scans:
        return f"it is a {dependence.kind} class, and no scan"
    if reduced := list(dependence.reduced):
        return f"it is also a reduction class of {host_name(compute, reduced[0])}"
    carried = {a.op for scan in dependence.scans for a in (scan.load, *scan.packed)}
    carried |= {scan.store.op for scan in dependence.scans if not scan.moves}
    others = [access for access in accesses_in(loop) if access.op not in carried]
    for buffer, accesses in by_buffer(others).items():
        is_input = buffer in compute.kernel.args[: len(compute.inputs)]
        if not (is_input or defined_in(buffer, loop) or cuts(accesses, var_of(loop))):
            return f"its iterations do not each write one box of {host_name(compute, buffer)}"
    if any(not scan.store.in_bounds or not scan.load.in_bounds for scan in dependence.scans):
        return "data decides where its running total lies"
    return None


def _only_places(scan: Scan) -> bool:
    """Whether the count is only advanced, and used as the index of the packed stores."""
    stores, new = {access.op for access in scan.packed}, scan.store.op.operands[0]

    def is_index(value: SSAValue) -> bool:
        return all(
            (use.operation in stores and use.index > 1)
            or (use.operation is new.owner and value.owner is scan.load.op)
            or (use.operation.name == "arith.index_cast" and is_index(use.operation.results[0]))
            for use in value.uses
        )

    return new.has_one_use() and is_index(scan.load.op.results[0])
