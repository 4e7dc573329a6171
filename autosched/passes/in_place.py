"""Keeping in a memref a tensor that a loop carries beside other values, and updates by elements.

Bufferizing would copy the whole tensor in each iteration. A loop nest that carries nothing but
the tensor is left alone: it becomes a compute as it is.
"""

from xdsl.dialects import affine, func, memref, scf, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import Rewriter

from autosched.ir.analysis.access import build_copy
from autosched.ir.analysis.loops import after, ancestor_in, before, erase, terminator_of
from autosched.ir.dialect.kernel import build_buffer
from autosched.ir.dtypes import element_of, shape_of
from autosched.passes.infer_shapes import is_open
from autosched.passes.iter_args import CarryingLoop, to_buffer, to_tensor


def update_in_place(function: func.FuncOp) -> None:
    for loop in [op for op in function.body.block.ops if isinstance(op, CarryingLoop)]:
        for number in reversed(range(len(loop.results))):
            carried = loop.body.block.args[number + 1]
            is_tensor = isinstance(carried.type, TensorType) and not is_open(carried.type)
            if (
                is_tensor
                and len(loop.results) > 1
                and (ops := _updates(loop.body.block, carried, number))
            ):
                loop = _to_memref(loop, number, ops)


def _updates(block: Block, value: SSAValue, number: int) -> list[Operation] | None:
    """Return the ops that read and update a tensor until a block yields it as operand `number`.

    None if an old version is still read after an update, or if any other op takes it.
    """
    end, found = terminator_of(block), list[Operation]()
    while True:
        users = [use.operation for use in value.uses if block.is_ancestor(use.operation)]
        reads = [op for op in users if isinstance(op, tensor.ExtractOp)]
        takers = {ancestor_in(block, op) for op in users if op not in reads}
        if len(takers) != 1:
            return None
        (taker,) = takers
        places = [ancestor_in(block, read) for read in reads]
        if any(taker.is_before_in_block(op) for op in places if op is not taker):
            return None
        found += [read for read, op in zip(reads, places, strict=True) if op is not taker]
        if taker is end:
            positions = [n for n, x in enumerate(end.operands) if x is value]
            return [*found, end] if positions == [number] else None
        if isinstance(taker, tensor.InsertOp):
            found.append(taker)
            value = taker.result
            continue
        results = [x for x in taker.results if isinstance(x.type, TensorType)]
        if not isinstance(taker, scf.IfOp) or len(results) != 1 or not taker.false_region.blocks:
            return None
        for region in taker.regions:
            if (inner := _updates(region.block, value, results[0].index)) is None:
                return None
            found += inner[:-1]
        found.append(taker)
        value = results[0]


def _to_memref(loop: CarryingLoop, number: int, ops: list[Operation]) -> CarryingLoop:
    builder, carried = before(loop), loop.body.block.args[number + 1]
    position = len(loop.operands) - len(loop.results) + number
    buffer = build_buffer(builder, element_of(carried.type), shape_of(carried.type), None)
    buffer.name_hint = carried.name_hint
    build_copy(builder, to_buffer(builder, loop.operands[position]), buffer)
    for op in ops:
        if isinstance(op, tensor.ExtractOp):
            new = memref.LoadOp.get(buffer, op.indices)
            new.location = op.location
            Rewriter.replace_op(op, new)
        elif isinstance(op, tensor.InsertOp):
            new = memref.StoreOp.get(op.scalar, buffer, op.indices)
            new.location = op.location
            Rewriter.replace_op(op, new, [carried])
        elif isinstance(op, scf.IfOp):
            result = next(x for x in op.results if isinstance(x.type, TensorType))
            result.replace_all_uses_with(carried)
            _without_result(op, result.index, list(op.operands))
    loop.results[number].replace_all_uses_with(to_tensor(after(loop), buffer))
    new = _without_result(loop, number, [*loop.operands[:position], *loop.operands[position + 1 :]])
    assert isinstance(new, CarryingLoop)
    new.body.block.erase_arg(carried)
    return new


def _without_result(op: Operation, number: int, operands: list[SSAValue]) -> Operation:
    """Replace a branch or a loop by one that does not yield an unused result."""
    for end in (terminator_of(region.block) for region in op.regions):
        end.operands = [x for n, x in enumerate(end.operands) if n != number]
    kept = [result for result in op.results if result.index != number]
    body = list(map(Rewriter.move_region_contents_to_new_regions, op.regions))
    if isinstance(op, affine.ForOp):
        bounds = op.lowerBoundOperands, op.upperBoundOperands
        initial, types = operands[len(operands) - len(kept) :], [x.type for x in kept]
        maps = op.lowerBoundMap, op.upperBoundMap
        new = affine.ForOp.from_region(*bounds, initial, types, *maps, body[0], op.step)
    else:
        new = type(op).create(operands=operands, result_types=[x.type for x in kept], regions=body)
    new.location, new.attributes = op.location, op.attributes
    before(op).insert(new)
    for old, result in zip(kept, new.results, strict=True):
        old.replace_all_uses_with(result)
    erase(op)
    return new
