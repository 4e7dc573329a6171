"""Keeping in a memref a tensor that a loop carries beside other values, and updates by elements.

Bufferizing would copy the whole tensor in each iteration. A loop nest that carries nothing but
the tensor is left alone: it becomes a compute as it is.
"""

from collections.abc import Iterator

from xdsl.dialects import func, scf, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, Operation, SSAValue

from autosched.ir.analysis.loops import after, ancestor_in, before, terminator_of
from autosched.passes.infer_shapes import is_open
from autosched.passes.iter_args import (
    CarryingLoop,
    access_in_place,
    drop_results,
    store_value,
    to_tensor,
)


def update_in_place(function: func.FuncOp) -> None:
    for loop in [op for op in _host_loops(function.body.block) if len(op.results) > 1]:
        for number in reversed(range(len(loop.results))):
            carried = loop.body.block.args[number + 1]
            is_tensor = isinstance(carried.type, TensorType) and not is_open(carried.type)
            if is_tensor and (ops := _updates(loop.body.block, carried, number)):
                loop = _to_memref(loop, number, ops)


def _host_loops(block: Block) -> Iterator[CarryingLoop]:
    """Yield a block's loops, and those that stand beside computes in them, as in a layer."""
    for loop in (op for op in block.ops if isinstance(op, CarryingLoop)):
        if any(op.dialect_name() in ("cinm", "linalg") for op in loop.body.block.ops):
            yield from _host_loops(loop.body.block)
        yield loop


def update_nests_in_place(function: func.FuncOp) -> set[Operation]:
    """Do the same for the imperfect nests that hold no compute, and return the ops in them."""
    found = set[Operation]()
    for loop in [op for op in function.body.block.ops if isinstance(op, CarryingLoop)]:
        is_nest = any(isinstance(op, CarryingLoop) for op in loop.body.walk())
        if not is_nest or any(op.dialect_name() in ("cnm", "linalg") for op in loop.walk()):
            continue
        for number in reversed(range(len(loop.results))):
            carried = loop.body.block.args[number + 1]
            is_tensor = isinstance(carried.type, TensorType)
            if is_tensor and (ops := _updates(loop.body.block, carried, number, enters_loops=True)):
                loop = _to_memref(loop, number, ops)
                found.update(loop.walk())
    return found


def _updates(
    block: Block, value: SSAValue, number: int, enters_loops: bool = False
) -> list[Operation] | None:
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
        if enters_loops and isinstance(taker, CarryingLoop) and len(results) == 1:
            (result,), body = results, taker.body.block
            is_initial = taker.operands[result.index - len(taker.results)] is value
            if not is_initial or any(op is not taker and taker.is_ancestor(op) for op in users):
                return None
            if (inner := _updates(body, body.args[result.index + 1], result.index, True)) is None:
                return None
            found += [*inner[:-1], taker]
            value = result
            continue
        if not isinstance(taker, scf.IfOp) or len(results) != 1 or not taker.false_region.blocks:
            return None
        for region in taker.regions:
            if (inner := _updates(region.block, value, results[0].index, enters_loops)) is None:
                return None
            found += inner[:-1]
        found.append(taker)
        value = results[0]


def _to_memref(loop: CarryingLoop, number: int, ops: list[Operation]) -> CarryingLoop:
    carried = loop.body.block.args[number + 1]
    position = len(loop.operands) - len(loop.results) + number
    buffer = store_value(before(loop), loop.operands[position])
    buffer.name_hint = carried.name_hint
    for op in ops:
        if isinstance(op, tensor.ExtractOp | tensor.InsertOp):
            access_in_place(op, buffer)
        elif isinstance(op, scf.IfOp | CarryingLoop):
            result = next(x for x in op.results if isinstance(x.type, TensorType))
            result.replace_all_uses_with(carried)
            drop_results(op, [x for x in op.results if x is not result])
    loop.results[number].replace_all_uses_with(to_tensor(after(loop), buffer))
    return drop_results(loop, [x for x in loop.results if x.index != number])
