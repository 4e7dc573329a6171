"""Marking the work that serves only resident arguments, and so is not part of a call."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence, Set
from itertools import pairwise

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import IntegerAttr, UnitAttr
from xdsl.ir import Block, Operation, SSAValue

from autosched.domains.dataflow import Effects
from autosched.ir.analysis.access import accesses_in, accesses_of
from autosched.ir.analysis.loops import defined_in, name_of
from autosched.ir.analysis.views import View
from autosched.ir.dialect.caches import Cache, cache_of
from autosched.ir.dialect.cnm import RESIDENT, SETUP, LaunchOp, ScatterOp
from autosched.ir.dialect.constants import user_arguments
from autosched.ir.dialect.effects import mark_arguments, origin_of, resident_arguments
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.static_data import (
    OTHER_READERS,
    STATIC_BYTES,
    StaticData,
    static_arguments,
    uses_in_a_call,
)
from autosched.ir.dtypes import bytes_of, is_shaped


def mark_setup(function: func.FuncOp) -> None:
    """Their scatters are set-up, and so is what the host computes from them alone."""
    resident, preparing = resident_memory(function)
    for op in preparing:
        op.attributes[SETUP] = UnitAttr()
    for op in function.body.block.ops if resident else ():
        if isinstance(op, ScatterOp) and origin_of(op.host) in resident and _is_constant(op):
            op.attributes[SETUP] = UnitAttr()


def set_resident(function: func.FuncOp, numbers: Collection[int]) -> None:
    """Make these the only resident ones among the user's arguments, before the lowering."""
    for op in function.body.block.ops:
        op.attributes.pop(SETUP, None)
    users = user_arguments(function)
    marks = {x.index: UnitAttr() if x.index in numbers else None for x in users}
    mark_arguments(function, RESIDENT, marks)


def resident_memory(function: func.FuncOp) -> tuple[set[SSAValue], list[Operation]]:
    """Return the memrefs that are the same in each call, and the host ops that prepare them."""
    resident, preparing = set[SSAValue](resident_arguments(function)), list[Operation]()
    ops = list(function.body.block.ops)
    if not (resident or any(RESIDENT in op.attributes for op in ops)):
        return resident, preparing
    effects, position = {op: Effects.of(op) for op in ops}, {op: n for n, op in enumerate(ops)}
    users = defaultdict[SSAValue, list[Operation]](list)
    for op in ops:
        for buffer in effects[op].reads | effects[op].writes:
            users[buffer].append(op)
    # A copy is made from buffers that are written before it, wherever they are allocated.
    written = {x.owner: position[op] for op in ops for x in effects[op].writes}
    allocations = (op for op in ops if isinstance(op, memref.AllocOp) and op in written)
    for allocation in sorted(allocations, key=written.__getitem__):
        buffer = allocation.memref
        writers = [op for op in users[buffer] if buffer in effects[op].writes]
        readers = [op for op in users[buffer] if buffer not in effects[op].writes]
        if readers and position[readers[0]] < position[writers[-1]]:
            continue
        fixed = [op for op in writers if effects[op].reads - {buffer} <= resident]
        fixed = [op for op in fixed if len(effects[op].writes) == 1 and _is_copy(op)]
        has_source = any(effects[op].reads - {buffer} for op in fixed)
        has_source |= RESIDENT in allocation.attributes
        if has_source and fixed == writers and buffer not in effects[writers[0]].reads:
            resident.add(buffer)
            preparing += writers
        elif has_source and _are_apart(writers):  # A concat keeps its resident parts.
            preparing += [op for op in fixed if buffer not in effects[op].reads]
    return resident, preparing


def static_data_of(
    function: func.FuncOp, resident: Set[SSAValue], preparing: Sequence[Operation]
) -> StaticData:
    """`resident` and `preparing` are what `resident_memory` returns for the function."""
    origins: set[SSAValue] = {x for x in static_arguments(function) if is_shaped(x.type)}
    whole = function.attributes.get(STATIC_BYTES)
    size = (
        whole.value.data
        if isinstance(whole, IntegerAttr)
        else sum(bytes_of(x.type) for x in origins)
    )
    for reads, writes in map(Effects.of, preparing):
        if reads & origins:
            origins |= {x for x in writes if x in resident}
    setup = {inner for op in preparing for inner in op.walk()}
    read = {x for x in origins if next(uses_in_a_call(x, setup), None)}
    return StaticData(read, size, setup, OTHER_READERS in function.attributes)


def caches_in(function: func.FuncOp, preparing: Iterable[Operation]) -> dict[SSAValue, Cache]:
    """Return the resident caches, and the copies of them that these ops of set-up make."""
    caches: dict[SSAValue, Cache] = {
        x: cache for x in resident_arguments(function) if (cache := cache_of(x))
    }
    for reads, writes in map(Effects.of, preparing if caches else ()):
        for source in sorted(reads & caches.keys(), key=caches.__getitem__)[-1:]:
            caches |= dict.fromkeys(writes, caches[source])
    return caches


def _are_apart(writers: Sequence[Operation]) -> bool:
    """Whether all are copies, into parts of their buffer that lie one behind another."""
    if not all(isinstance(op, memref.CopyOp) for op in writers):
        return False
    boxes = [accesses_of(op)[-1].indices for op in writers]
    return any(
        all(first.high < second.low for first, second in pairwise(axis))
        for axis in zip(*boxes, strict=True)
    )


def moved_in_each_call(lowered: func.FuncOp) -> dict[str, str]:
    """Return the resident arguments whose data each call scatters all the same, and why."""
    wanted = set(resident_arguments(lowered))
    holds: dict[SSAValue, set[str]] = {
        x: {f"arg{x.index}"} for x in user_arguments(lowered) if x in wanted
    }
    fixed, found = resident_memory(lowered)[0], dict[str, str]()
    for op in _host_steps(lowered.body.block) if holds else ():
        if isinstance(op, ScatterOp) and SETUP not in op.attributes:
            origin = origin_of(op.host)
            reason = "the launches take it in parts, or write it"
            if origin not in fixed:
                reason = (
                    f"the host copies it into {name_of(origin)} inside a loop, at an offset that "
                    "varies, or beside data that changes"
                )
            found = dict.fromkeys(sorted(holds.get(origin, ())), reason) | found
        elif not (isinstance(op, LaunchOp) or is_on_host(op)):
            reads, writes = Effects.of(op)
            for written in writes:
                holds.setdefault(written, set()).update(*(holds.get(x, ()) for x in reads - writes))
    return found


def _host_steps(block: Block) -> Iterator[Operation]:
    """Yield a block's ops, and in place of a loop or branch around a compute the ops inside it."""
    for op in block.ops:
        inside = (inner for region in op.regions for inner in region.walk())
        if not is_on_host(op) and any(isinstance(x, LaunchOp) or is_on_host(x) for x in inside):
            yield from (x for r in op.regions for inner in r.blocks for x in _host_steps(inner))
        else:
            yield op


def _is_copy(op: Operation) -> bool:
    """Whether a host op takes nothing from the call but the content of memrefs."""
    on_host = all(inner.dialect_name() != "cnm" and not is_on_host(inner) for inner in op.walk())
    fixed = all(access.address.bounded for access in accesses_in(op) if access.writes)
    return on_host and fixed and _has_constant_scalars(op)


def _has_constant_scalars(op: Operation) -> bool:
    """Whether all scalars that reach an op are constants, the offsets of its views too."""
    for value in (x for inner in op.walk() for x in inner.operands if not defined_in(x, op)):
        if isinstance(view := value.owner, View) and not _has_constant_scalars(view):
            return False
        if not (is_shaped(value.type) or isinstance(value.owner, arith.ConstantOp)):
            return False
    return True


def _is_constant(scatter: ScatterOp) -> bool:
    """Whether the buffer holds the same data for good."""
    users = [use.operation for use in scatter.buffer.uses if use.operation is not scatter]
    only_read = all(isinstance(op, LaunchOp) and scatter.buffer not in op.outputs for op in users)
    return only_read and scatter.window.offset.bounded
