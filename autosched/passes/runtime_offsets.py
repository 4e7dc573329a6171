"""Copying the slices whose offsets are known only at run time.

A compute's operands are windows with known bounds, which the rewrites rely on. So the host copies
such a slice to a memref of its own, checks its offset as it does so, and copies an output back.
"""

from autosched.ir.analysis.access import build_copy
from autosched.ir.analysis.loops import after, before
from autosched.ir.analysis.views import layout_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import build_buffer
from autosched.ir.dtypes import element_of, shape_of


def copy_runtime_slices(compute: ComputeOp) -> None:
    first_output = len(compute.operands) - len(compute.outputs)
    for position, view in enumerate(list(compute.operands)):
        if position < len(compute.symbols) or layout_of(view).offset.bounded:
            continue
        builder = before(compute)
        copy = build_buffer(builder, element_of(view.type), shape_of(view.type), view.name_hint)
        build_copy(builder, view, copy)
        compute.operands[position] = copy
        if position >= first_output:
            build_copy(after(compute), copy, view)
