"""Putting independent computes in an order that does not depend on how they were written."""

from xdsl.dialects import func

from autosched.domains.dataflow import dataflow_order, holds_compute
from autosched.ir.analysis.loops import before, move
from autosched.ir.dialect.cnm import WorkgroupOp
from autosched.ir.dialect.compute import computes_in, pin_names


def order_by_dataflow(function: func.FuncOp) -> None:
    """Give the ops the order along which spaces fuse and cut. Computes keep their names."""
    if any(isinstance(op, WorkgroupOp) for op in function.walk()):
        return  # Granular ops also depend on each other through the device's memory.
    if len(computes_in(function)) < 2:
        return
    block = function.body.block
    order = dataflow_order(block)
    if list(filter(holds_compute, order)) != list(filter(holds_compute, block.ops)):
        pin_names(function)
        move(order[:-1], before(order[-1]))
