"""Marking the work that serves only resident arguments, and so is not part of a call."""

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import accesses_in
from autosched.ir.analysis.loops import defined_in
from autosched.ir.dialect.cnm import SETUP, LaunchOp, ScatterOp
from autosched.ir.dialect.effects import effects_of, origin_of, resident_arguments
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dtypes import is_shaped


def mark_setup(function: func.FuncOp) -> None:
    """Their scatters are set-up, and so is what the host computes from them alone."""
    resident, preparing = resident_memory(function)
    for op in preparing:
        op.attributes[SETUP] = UnitAttr()
    for op in function.body.block.ops if resident else ():
        if isinstance(op, ScatterOp) and origin_of(op.host) in resident and _is_constant(op):
            op.attributes[SETUP] = UnitAttr()


def resident_memory(function: func.FuncOp) -> tuple[set[SSAValue], list[Operation]]:
    """Return the memrefs that are the same in each call, and the host ops that prepare them."""
    resident, preparing = set[SSAValue](resident_arguments(function)), list[Operation]()
    ops = list(function.body.block.ops) if resident else []
    effects = {op: [set(map(origin_of, roots)) for roots in effects_of(op)] for op in ops}
    for buffer in (op.memref for op in ops if isinstance(op, memref.AllocOp)):
        writers = [op for op in ops if buffer in effects[op][1]]
        readers = [op for op in ops if buffer in effects[op][0] and op not in writers]
        sources = {source for op in writers for source in effects[op][0]} - {buffer}
        copied = all(_is_copy(op) and len(effects[op][1]) == 1 for op in writers)
        written_first = all(w.is_before_in_block(r) for w in writers for r in readers)
        starts_afresh = bool(writers) and buffer not in effects[writers[0]][0]
        if sources and sources <= resident and copied and written_first and starts_afresh:
            resident.add(buffer)
            preparing += writers
    return resident, preparing


def _is_copy(op: Operation) -> bool:
    """Whether a host op takes nothing from the call but the content of memrefs."""
    values = (value for inner in op.walk() for value in inner.operands)
    scalars = [v for v in values if not is_shaped(v.type) and not defined_in(v, op)]
    on_host = all(inner.dialect_name() != "cnm" and not is_on_host(inner) for inner in op.walk())
    fixed = all(access.address.bounded for access in accesses_in(op))
    return on_host and fixed and all(isinstance(v.owner, arith.ConstantOp) for v in scalars)


def _is_constant(scatter: ScatterOp) -> bool:
    """Whether the buffer holds the same data for good."""
    users = [use.operation for use in scatter.buffer.uses if use.operation is not scatter]
    only_read = all(isinstance(op, LaunchOp) and scatter.buffer not in op.outputs for op in users)
    return only_read and scatter.window.offset.bounded
