"""Making a compute of a loop nest, with operands whose windows can follow its loops."""

from autosched.ir.analysis.access import Access, accesses_in, redirect
from autosched.ir.analysis.loops import (
    Loop,
    ancestors,
    defined_in,
    statements,
    terminator_of,
    var_of,
    wrap_in_loop,
)
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dialect.kernel import accesses_to, add_window, by_buffer, hoist_loop, slides
from autosched.passes.aliasing import wrap_on_whole_memrefs
from autosched.passes.scan_loops import on_heap

_WIDEST_HALO = 16
"""Loads that move alike and lie at most this far apart share one window, as a stencil's do."""


def wrap_nest(nest: Loop) -> ComputeOp:
    """Move the nest into a compute of one leaf, which holds each array whole."""
    arrays = dict.fromkeys(access.buffer for access in accesses_in(nest))
    hosts = [array for array in arrays if not defined_in(array, nest)]
    return wrap_on_whole_memrefs(nest, hosts, effects_of(nest)[1])


def fit_operands(compute: ComputeOp) -> None:
    """Give each way of reading an input its own operand, and move windows with the host's loops."""
    for host in (*compute.inputs, *compute.outputs):
        on_heap(host)
    inputs = list(
        zip(compute.kernel.args, compute.distribution[: len(compute.inputs)], strict=False)
    )
    for argument, operand in inputs:
        groups: list[list[Access]] = []
        for access in accesses_to(argument, compute):
            group = next((x for x in groups if any(_are_near(access, other) for other in x)), None)
            if group is None:
                groups.append(group := [])
            group.append(access)
        for group in groups[1:]:
            own = add_window(compute, operand)
            for access in group:
                access.op.operands[0] = own
    for outer in ancestors(compute):
        if isinstance(outer, Loop):
            _slide_with(compute, outer)


def _are_near(first: Access, second: Access) -> bool:
    if not (first.in_bounds and second.in_bounds):
        return first.in_bounds == second.in_bounds
    gaps = (a - b for a, b in zip(first.indices, second.indices, strict=True))
    return all(not gap.terms and abs(gap.constant) <= _WIDEST_HALO for gap in gaps)


def _slide_with(compute: ComputeOp, outer: Loop) -> None:
    """A loop of the kernel stands in for the host's, and is then hoisted as `peel_reduction` would.

    Any other use of the host's variable remains, and is passed to the kernel as a scalar.
    """
    var, accesses = var_of(outer), accesses_in(compute)
    if not any(var in access.address.vars for access in accesses):
        return
    end, grouped = terminator_of(compute.kernel), by_buffer(accesses)
    loop = wrap_in_loop(statements(compute.kernel), end, var.extent, False, None)
    for access in reversed(accesses):  # An index may be the result of an earlier load.
        own = grouped[access.buffer]
        indices = [
            index.substitute({var: var_of(loop).expr}) if slides(own, axis, var) else index
            for axis, index in enumerate(access.indices)
        ]
        redirect(access, access.buffer, indices)
    hoist_loop(compute, loop, var.expr, ())
