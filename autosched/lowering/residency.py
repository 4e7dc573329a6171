"""Marking the work that serves only resident arguments, and so is not part of a call."""

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import accesses_in
from autosched.ir.analysis.loops import defined_in
from autosched.ir.dialect.cnm import SETUP, LaunchOp, ScatterOp
from autosched.ir.dialect.effects import effects_of, origin_of, resident_arguments
from autosched.ir.dtypes import is_shaped


def mark_setup(function: func.FuncOp) -> None:
    """Their scatters are set-up, and so are the host copies that pad them."""
    resident: set[SSAValue] = set(resident_arguments(function))
    ops = list(function.body.block.ops) if resident else []
    effects = {op: [set(map(origin_of, roots)) for roots in effects_of(op)] for op in ops}
    for buffer in (op.memref for op in ops if isinstance(op, memref.AllocOp)):
        writers = [op for op in ops if buffer in effects[op][1]]
        readers = [op for op in ops if buffer in effects[op][0]]
        sources = {source for op in writers for source in effects[op][0]}
        copied = all(_is_copy(op) and len(effects[op][1]) == 1 for op in writers)
        written_first = all(w.is_before_in_block(r) for w in writers for r in readers)
        if sources and sources <= resident and copied and written_first:
            resident.add(buffer)
            for op in writers:
                op.attributes[SETUP] = UnitAttr()
    for op in ops:
        if isinstance(op, ScatterOp) and origin_of(op.host) in resident and _is_constant(op):
            op.attributes[SETUP] = UnitAttr()


def _is_copy(op: Operation) -> bool:
    """Whether a host op takes nothing from the call but the content of memrefs."""
    values = (value for inner in op.walk() for value in inner.operands)
    scalars = [v for v in values if not is_shaped(v.type) and not defined_in(v, op)]
    on_host = all(inner.dialect_name() != "cnm" for inner in op.walk())
    fixed = all(access.address.bounded for access in accesses_in(op))
    return on_host and fixed and all(isinstance(v.owner, arith.ConstantOp) for v in scalars)


def _is_constant(scatter: ScatterOp) -> bool:
    """Whether the buffer holds the same data for good."""
    users = [use.operation for use in scatter.buffer.uses if use.operation is not scatter]
    only_read = all(isinstance(op, LaunchOp) and scatter.buffer not in op.outputs for op in users)
    return only_read and scatter.window.offset.bounded
