"""Whether a rewrite applies. Each question is answered with the reason against, or None.

The rewrites and the search ask the same questions, so every candidate is legal.
"""

from collections.abc import Sequence
from math import prod

from xdsl.ir import SSAValue

from autosched.domains.classes import names_in
from autosched.domains.dependence import dependence_of
from autosched.ir.analysis.access import Access, accesses_in, footprint, is_pure
from autosched.ir.analysis.expr import Var, box, exprs
from autosched.ir.analysis.loops import (
    Loop,
    name_of,
    perfect_nest,
    statements,
    var_of,
)
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.proofs import determined, injective
from autosched.ir.analysis.views import Layout, root_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import by_buffer, has_staging, slides


def describe(compute: ComputeOp, var: Var) -> str:
    """Return what messages call a dimension or a loop."""
    return names_in(compute).get(var, "a loop")


def host_name(compute: ComputeOp, buffer: SSAValue) -> str:
    for argument, operand in zip(compute.kernel.args, compute.distribution, strict=True):
        if argument is buffer:
            return name_of(root_of(operand.host))
    return name_of(buffer)


def why_not_bounded(compute: ComputeOp) -> str | None:
    """Return why the offset of some operand's window has no known bounds, or None."""
    if all(operand.window.offset.bounded for operand in compute.distribution):
        return None
    return "a map has a symbol that is no loop variable"


def _why_not_outer(compute: ComputeOp, loop: Loop) -> str | None:
    """Return why the loop cannot be hoisted out of the kernel, or None."""
    if loop not in perfect_nest(compute.kernel):
        return "the kernel has work outside this loop"
    dependence, var = dependence_of(loop, compute), var_of(loop)
    if dependence.carrier is not None:
        name = host_name(compute, dependence.carrier)
        if dependence.scans:
            step = "split_compaction" if any(s.packed for s in dependence.scans) else "split_scan"
            return f"it is a scan class, which carries a running total in {name}; use {step}"
        return f"it is a sequential class, whose iterations may depend on each other through {name}"
    grouped = by_buffer(accesses_in(compute))
    for output in compute.kernel.args[len(compute.inputs) :]:
        accesses = grouped.get(output)
        if accesses and output not in dependence.reduced and not cuts(accesses, var):
            return f"its iterations do not each write one box of {host_name(compute, output)}"
    return None


def cuts(accesses: Sequence[Access], var: Var) -> bool:
    """Whether each value of `var` has a box of the buffer to itself."""
    if not all(slides(accesses, axis, var) for axis in range(len(accesses[0].indices))):
        return False
    tile = footprint(accesses, lambda other: other == var)
    points = box("tile", tile.shape)
    axes = zip(tile.offsets, exprs(points), tile.steps, strict=True)
    return injective([offset + point * step for offset, point, step in axes], (var, *points))


def _refusal(verb: str, compute: ComputeOp, var: Var, reason: str | None) -> str | None:
    return reason and f"cannot {verb} {describe(compute, var)}: {reason}"


@read_only()
def why_not_lift(compute: ComputeOp, loop: Loop) -> str | None:
    reason = _why_not_outer(compute, loop)
    if not reason and (reduced := dependence_of(loop, compute).reduced):
        name = host_name(compute, next(iter(reduced)))
        reason = f"it is a reduction class of {name}; use split_reduction"
    return _refusal("spread", compute, var_of(loop), reason)


@read_only()
def why_not_split(compute: ComputeOp, loop: Loop, combine: bool = False) -> str | None:
    reason, reduced = _why_not_outer(compute, loop), dependence_of(loop, compute).reduced
    if not reason and not reduced:
        reason = "it is a parallel class; use lift"
    if not reason and combine:
        for access in accesses_in(compute):
            if access.buffer in reduced and var_of(loop) in access.address.vars:
                name = host_name(compute, access.buffer)
                reason = f"its partials cover different parts of {name}, and do not combine"
    return _refusal("split", compute, var_of(loop), reason)


def _overlap(first: Layout, second: Layout) -> bool:
    a, b = (window.address(exprs(box("tile", window.shape))) for window in (first, second))
    return first.root is second.root and a.low <= b.high and b.low <= a.high


def why_not_relaunch(compute: ComputeOp, in_place: bool) -> str | None:
    """Return why an input that aliases an output forbids several launches, or None.

    With `in_place`, leaves may read the very part that they write.
    """
    windows = [operand.window for operand in compute.distribution]
    for read in windows[: len(compute.inputs)]:
        for written in windows[len(compute.inputs) :]:
            if _overlap(read, written) and not (in_place and read == written):
                return f"a launch would overwrite the part of {name_of(read.root)} that others read"
    return None


def why_not_peel_left(compute: ComputeOp, dim: Var) -> str | None:
    reason = why_not_relaunch(compute, in_place=True) if dim.extent > 1 else None
    return _refusal("make a host loop of", compute, dim, reason)


@read_only()
def why_not_peel_reduction(compute: ComputeOp, loop: Loop) -> str | None:
    reason = _why_not_outer(compute, loop) or why_not_relaunch(compute, in_place=False)
    return _refusal("make a host loop of", compute, var_of(loop), reason)


def why_not_peel_right(compute: ComputeOp, dim: Var) -> str | None:
    reason = None
    for operand in compute.distribution:
        offset, name = operand.window.offset, name_of(operand.host)
        is_shared = dim in compute.dims[len(compute.dims) - operand.level :]
        if dim in offset.vars and not offset.bounded:
            reason = f"the map of {name} has a symbol that is no loop variable"
        elif offset.partition(lambda var: var == dim) is None:
            reason = f"the map of {name} divides it together with other dimensions"
        elif operand.is_output and not (is_shared or _peels_apart(operand.window, dim)):
            reason = f"a leaf's part of {name} would not be a box"
    return _refusal("move into the kernel", compute, dim, reason)


def _peels_apart(window: Layout, dim: Var) -> bool:
    atoms = [atom for atom in window.offset.terms if dim in atom.vars]
    return prod(atom.high - atom.low + 1 for atom in atoms) == dim.extent


def why_not_absorb(compute: ComputeOp) -> str | None:
    loop = compute.parent_op()
    if not isinstance(loop, Loop):
        return "the compute does not stand directly in a host loop with constant bounds"
    if any(op is not compute and not is_pure(op) for op in statements(loop.body.block)):
        return "the host loop has other work than the compute"
    var = var_of(loop)
    if reason := why_not_bounded(compute):
        return reason
    outputs = [operand.window for operand in compute.distribution if operand.is_output]
    for window in outputs:
        points = box("tile", window.shape)
        apart = determined([window.address(exprs(points))], (var, *compute.dims, *points))
        if var not in apart or any(w is not window and _overlap(w, window) for w in outputs):
            return f"the host loop's iterations write the same part of {name_of(window.root)}"
    return why_not_relaunch(compute, in_place=True)


def why_not_share(compute: ComputeOp, number: int, level: int) -> str | None:
    operand = compute.distribution[number]
    name = name_of(root_of(operand.host))
    if operand.is_output:
        return f"cannot share {name}: it is an output; use split_reduction with `locked`"
    for dim in compute.dims[len(compute.dims) - level :]:
        if dim in operand.window.offset.vars:
            return f"cannot share {name}: it differs along dimension {dim.key} of the workgroup"
    return None


@read_only()
def why_not_reorder(compute: ComputeOp, nest: Sequence[Loop], order: Sequence[Loop]) -> str | None:
    fixed = [loop for loop in nest if dependence_of(loop, nest[0]).carrier is not None]
    for old, new in zip(fixed, (loop for loop in order if loop in fixed), strict=True):
        if old is not new:
            first, second = describe(compute, var_of(new)), describe(compute, var_of(old))
            return f"cannot move {first} outside {second}: both are sequential classes"
    return None


@read_only()
def why_not_pad(compute: ComputeOp, loop: Loop) -> str | None:
    reason, var = _why_not_outer(compute, loop), var_of(loop)
    if has_staging(compute):
        reason = "the kernel is staged already"
    grouped = by_buffer(accesses_in(compute))
    for argument in compute.kernel.args:
        accesses = grouped.get(argument, [])
        for axis in range(len(accesses[0].indices) if accesses else 0):
            indices = {access.indices[axis] for access in accesses}
            slid = slides(accesses, axis, var) and any(var in index.vars for index in indices)
            if slid and indices != {var.expr}:
                reason = reason or f"it is not a whole axis of {host_name(compute, argument)}"
    return _refusal("pad", compute, var, reason)
