"""Moving into memory the values that loops carry (`iter_args`), and the tensors of an `scf.if`.

All dependences then pass through loads and stores, where one analysis sees them.
"""

from collections.abc import Sequence
from typing import TypeVar

from xdsl.builder import Builder
from xdsl.dialects import affine, bufferization, memref, scf, tensor
from xdsl.dialects.builtin import MemRefType, TensorType
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from autosched.ir.analysis.access import Load, Store, build_copy, is_pure
from autosched.ir.analysis.loops import after, before, erase, move, statements, terminator_of
from autosched.ir.analysis.views import root_of
from autosched.ir.dense import segment_sizes
from autosched.ir.dialect.kernel import build_buffer, build_local
from autosched.ir.dtypes import element_of, memref_type, shape_of
from autosched.ir.text.mlir import error_at
from autosched.ir.upstream.syntax import OpT

CarryingLoop = affine.ForOp | scf.ForOp
_YieldingT = TypeVar("_YieldingT", bound=CarryingLoop | scf.IfOp)


def to_buffer(builder: Builder, value: SSAValue) -> SSAValue:
    type = memref_type(element_of(value.type), shape_of(value.type))
    op = bufferization.ToBufferOp.create(operands=[value], result_types=[type])
    op.memref.name_hint = value.name_hint
    return builder.insert(op).memref


def to_tensor(builder: Builder, buffer: SSAValue) -> SSAValue:
    return builder.insert(bufferization.ToTensorOp(buffer, restrict=True)).tensor


def store_carried_values(function: Operation) -> None:
    for loop in [op for op in function.walk() if isinstance(op, CarryingLoop) and op.results]:
        block = loop.body.block
        end = terminator_of(block)
        if list(end.operand_types) != list(loop.result_types):
            raise error_at(end, "it must yield one value for each of the loop's iter_args")
        if any(isinstance(type, MemRefType) for type in loop.result_types):
            raise error_at(loop, "a loop cannot carry a memref; use the memref directly")
        if not _accumulate_in_place(loop):
            _carry_in_buffers(loop, end)
        drop_results(loop)
    for loop in [op for op in function.walk() if isinstance(op, scf.WhileOp)]:
        _normalize_while(loop)


def _normalize_while(loop: scf.WhileOp) -> None:
    """Leave a loop that carries nothing, and does all its work before its condition."""
    first, second = loop.before_region.block, loop.after_region.block
    condition, end = terminator_of(first), terminator_of(second)
    passed = condition.operands[1:]
    if not (
        isinstance(condition, scf.ConditionOp)
        and isinstance(end, scf.YieldOp)
        and list(first.arg_types) == list(loop.operand_types) == list(end.operand_types)
        and [x.type for x in passed] == list(second.arg_types) == list(loop.result_types)
    ):
        raise error_at(loop, "its condition and its yield must pass on the types of its regions")
    if not (loop.operands or loop.results or statements(second)):
        return
    state = dict(
        zip(first.args, (store_value(before(loop), x) for x in loop.operands), strict=True)
    )
    for result, argument, value in zip(loop.results, second.args, passed, strict=True):
        argument.replace_all_uses_with(value)
        buffer = next((state[x] for x in first.args if x is value), None)
        if buffer is None:
            buffer = build_local(before(loop), memref_type(value.type, ()), None)
            store_value(before(condition), value, buffer)
        result.replace_all_uses_with(_read(after(loop), buffer))
    last = scf.YieldOp()
    before(condition).insert(scf.IfOp(condition.condition, [], Region(Block([last]))))
    move(statements(second), before(last))
    for buffer, value in zip(state.values(), end.operands, strict=True):
        store_value(before(last), value, buffer)
    end.operands, condition.operands = [], [condition.condition]
    for argument, buffer in state.items():
        buffer.name_hint = argument.name_hint
        argument.replace_all_uses_with(_read(Builder(InsertPoint.at_start(first)), buffer))
    for block in (first, second):
        for argument in block.args:
            block.erase_arg(argument)
    build_replacement(loop, [], [])
    erase(loop)


def store_branch_results(op: scf.IfOp) -> list[SSAValue]:
    """Build a branch that copies its tensors to new memrefs, and return the new results."""
    builder = before(op)
    buffers = {
        result: build_buffer(builder, element_of(result.type), shape_of(result.type), None)
        for result in op.results
        if isinstance(result.type, TensorType)
    }
    for region in op.regions:
        if not region.blocks or terminator_of(region.block).operand_types != op.result_types:
            raise ValueError(f"both branches must yield ({', '.join(map(str, op.result_types))})")
        end = terminator_of(region.block)
        pairs = list(zip(op.results, end.operands, strict=True))
        for result, value in pairs:
            if result in buffers:
                store_value(before(end), value, buffers[result])
        end.operands = [value for result, value in pairs if result not in buffers]
    types = [result.type for result in op.results if result not in buffers]
    then, otherwise = map(Rewriter.move_region_contents_to_new_regions, op.regions)
    scalars = iter(builder.insert(scf.IfOp(op.cond, types, then, otherwise)).results)
    return [to_tensor(builder, buffers[x]) if x in buffers else next(scalars) for x in op.results]


def _carry_in_buffers(loop: CarryingLoop, end: Operation) -> None:
    start = Builder(InsertPoint.at_start(loop.body.block))
    initials = loop.operands[-len(loop.results) :]
    buffers = [store_value(before(loop), initial) for initial in initials]
    # All reads are built first, since the body may hold nothing but its yield.
    for buffer, argument, result in zip(
        buffers, loop.body.block.args[1:], loop.results, strict=True
    ):
        buffer.name_hint = argument.name_hint
        argument.replace_all_uses_with(_read(start, buffer))
        result.replace_all_uses_with(_read(after(loop), buffer))
    for position, value in enumerate(list(end.operands)):
        if isinstance(value.type, TensorType) and len(buffers) > 1:
            # Through a copy, since tensors may trade places.
            end.operands[position] = _read(before(end), store_value(before(end), value))
    for buffer, yielded in zip(buffers, end.operands, strict=True):
        store_value(before(end), yielded, buffer)


def store_value(builder: Builder, value: SSAValue, buffer: SSAValue | None = None) -> SSAValue:
    """Store a scalar or a tensor in a memref, by default a new one, and return that."""
    if isinstance(value.type, TensorType):
        buffer = buffer or build_buffer(builder, element_of(value.type), shape_of(value.type), None)
        build_copy(builder, to_buffer(builder, value), buffer)
    else:
        buffer = buffer or build_local(builder, memref_type(value.type, ()), None)
        builder.insert(memref.StoreOp.get(value, buffer, []))
    return buffer


def _read(builder: Builder, buffer: SSAValue) -> SSAValue:
    if isinstance(buffer.owner, memref.AllocOp):
        return to_tensor(builder, buffer)
    return builder.insert(memref.LoadOp.get(buffer, [])).res


def _accumulate_in_place(loop: CarryingLoop) -> bool:
    """Carry a result in the element that it is stored to, which keeps the nest perfect."""
    store = loop.next_op
    if len(loop.results) > 1 or not isinstance(store, Store):
        return False
    if store.value is not loop.results[0] or not store.value.has_one_use():
        return False
    root = root_of(store.memref)
    if any(root_of(operand) is root for op in loop.walk() for operand in op.operands):
        return False
    block, initial = loop.body.block, loop.operands[-1]
    end = terminator_of(block)
    kind = affine.LoadOp if isinstance(store, affine.StoreOp) else memref.LoadOp
    place = store.operands[1:]
    load = kind.create(operands=place, result_types=[initial.type], properties=store.properties)
    if not _still_holds(initial, load, loop):
        before(loop).insert(store.clone({store.value: initial}))
    move([store], before(end))
    store.operands[0] = end.operands[0]
    Builder(InsertPoint.at_start(block)).insert(load)
    block.args[1].replace_all_uses_with(load.results[0])
    return True


def _still_holds(value: SSAValue, load: Operation, loop: Operation) -> bool:
    """Whether `value` was loaded, just before the loop, from the element that `load` reads."""
    op = loop.prev_op
    while op is not None and op is not value.owner and (is_pure(op) or isinstance(op, Load)):
        op = op.prev_op
    if op is None or op is not value.owner or op.name != load.name:
        return False
    return list(op.operands) == list(load.operands) and op.properties == load.properties


def build_replacement(op: OpT, operands: Sequence[SSAValue], types: Sequence[Attribute]) -> OpT:
    """Build before an op its like with other operands and results, which takes its regions."""
    new = type(op).create(
        operands=operands,
        result_types=types,
        properties=op.properties,
        attributes=op.attributes,
        regions=list(map(Rewriter.move_region_contents_to_new_regions, op.regions)),
        location=op.location,
    )
    return before(op).insert(new)


def drop_results(op: _YieldingT, kept: Sequence[OpResult] = ()) -> _YieldingT:
    """Replace a loop or a branch by one that has only the `kept` results.

    Nothing may use the others, nor the values that a loop carries for them.
    """
    numbers, operands = [result.index for result in kept], list(op.operands)
    for end in (terminator_of(region.block) for region in op.regions):
        end.operands = [end.operands[number] for number in numbers]
    if isinstance(op, CarryingLoop):
        block, first = op.body.block, len(operands) - len(op.results)
        operands[first:] = [operands[first + number] for number in numbers]
        for argument in [x for number, x in enumerate(block.args[1:]) if number not in numbers]:
            block.erase_arg(argument)
    new = build_replacement(op, operands, [result.type for result in kept])
    if isinstance(op, affine.ForOp):
        bounds = len(op.lowerBoundOperands), len(op.upperBoundOperands)
        new.properties |= segment_sizes(*bounds, len(kept))
    for old, result in zip(kept, new.results, strict=True):
        old.replace_all_uses_with(result)
    erase(op)
    return new


def access_in_place(op: tensor.ExtractOp | tensor.InsertOp, buffer: SSAValue) -> None:
    """Load or store the element in a memref. An insert's users get the tensor that it took."""
    if isinstance(op, tensor.ExtractOp):
        new, results = memref.LoadOp.get(buffer, op.indices), None
    else:
        new, results = memref.StoreOp.get(op.scalar, buffer, op.indices), [op.dest]
    new.location = op.location
    Rewriter.replace_op(op, new, results)
