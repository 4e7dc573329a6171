"""Unrolling the loops whose trips each take another slice of a resident tensor.

In a loop, each trip would bring its slice to the device. Unrolled, all slices stay there.
"""

from collections import defaultdict

from xdsl.dialects import func, memref, tensor
from xdsl.dialects.bufferization import ToBufferOp
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.rewriter import Rewriter

from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import (
    ancestor_in,
    before,
    build_index,
    counter_range,
    index_of,
    move,
    precedes,
    statements,
    terminator_of,
)
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dense import i64_array, segment_sizes
from autosched.ir.dialect.compute import MAX_COMPUTES
from autosched.ir.dialect.effects import resident_arguments, users_of
from autosched.passes.caches.slices import FEWEST_LAYERS
from autosched.passes.generic import RESHAPES
from autosched.passes.iter_args import CarryingLoop
from autosched.passes.windows import Slice

_MOST_LAYERS = 128
_SLICES, _STRUCTURED = Kinds(Slice), Kinds(LinalgStructuredOperation)


def unroll_stacked_layers(function: func.FuncOp) -> None:
    """Unroll such loops from the outside in, until a level would make too many computes."""
    resident = set[SSAValue](resident_arguments(function))
    while resident:
        outermost = (op for op in function.body.block.ops if isinstance(op, CarryingLoop))
        loops = {op: trips for op in outermost if (trips := _layers_of(op, resident))}
        added = sum(len(_STRUCTURED.within(op)) * (len(x) - 1) for op, x in loops.items())
        if not loops or len(_STRUCTURED.within(function)) + added > MAX_COMPUTES:
            return
        for loop, trips in loops.items():
            _unroll(loop, trips)


def hoist_layer_copies(function: func.FuncOp) -> None:
    """Have a call begin with the copies of the layers that it updates in a stacked argument.

    They differ in their offsets, so next to a layer's computes they would make its task unique.
    """
    block, copies = function.body.block, defaultdict[SSAValue, list[list[Operation]]](list)
    for op in (op for op in block.ops if isinstance(op, memref.CopyOp)):
        view, layer = op.source.owner, op.destination.owner
        if not (isinstance(view, memref.SubviewOp) and isinstance(layer, memref.AllocOp)):
            continue
        if len(view.operands) > 1 or not isinstance(cast := view.source.owner, ToBufferOp):
            continue
        is_first = all(
            user is op or precedes(op, ancestor_in(block, user)) for user in users_of(layer.memref)
        )
        if cast.tensor in function.args and is_first and not layer.operands:
            copies[cast.tensor].append([cast, view, layer, op])
    stacks = (layers for layers in copies.values() if len(layers) >= FEWEST_LAYERS)
    if hoisted := dict.fromkeys(op for layers in stacks for ops in layers for op in ops):
        move(list(hoisted), before(next(op for op in block.ops if op not in hoisted)))


def _layers_of(loop: CarryingLoop, resident: set[SSAValue]) -> range | None:
    """Return the trips of a loop whose variable alone chooses a slice of a resident tensor."""
    trips, variable = counter_range(loop), loop.body.block.args[0]
    if not (0 < len(trips) <= _MOST_LAYERS and _STRUCTURED.within(loop)):
        return None
    for op in (op for op in _SLICES.within(loop) if isinstance(op, tensor.ExtractSliceOp)):
        is_chosen = any([var.key for var in index_of(x).vars] == [variable] for x in op.offsets)
        if is_chosen and _stack_behind(op.source) in resident:
            return trips
    return None


def _stack_behind(value: SSAValue) -> SSAValue:
    """Look through slices, reshapes, updates, and the loops that carry a tensor."""
    while True:
        op = value.owner
        if isinstance(op, tensor.InsertSliceOp):
            value = op.dest
        elif isinstance(op, tensor.ExtractSliceOp | RESHAPES):
            value = op.operands[0]
        elif isinstance(value, BlockArgument) and isinstance(loop := op.parent_op(), CarryingLoop):
            value = loop.operands[value.index - 1 - len(loop.results)]
        else:
            return value


def _unroll(loop: CarryingLoop, trips: range) -> None:
    block, builder = loop.body.block, before(loop)
    carried = list(loop.operands[len(loop.operands) - len(loop.results) :])
    for trip in trips:
        values = (build_index(builder, Expr.of(trip)), *carried)
        copies = dict[SSAValue, SSAValue](zip(block.args, values, strict=True))
        for op in statements(block):
            for inner in _SLICES.within(builder.insert(op.clone(copies))):
                _fold_offsets(inner)
        carried = [copies.get(x, x) for x in terminator_of(block).operands]
    Rewriter.replace_op(loop, [], carried)


def _fold_offsets(op: Slice) -> None:
    """Write into a slice those of its offsets that are now constants."""
    offsets, open_ones, given = list(op.static_offsets.get_values()), list[SSAValue](), op.offsets
    axes = [axis for axis, offset in enumerate(offsets) if offset == DYNAMIC_INDEX]
    for axis, value in zip(axes, given, strict=True):
        if (index := index_of(value)).terms:
            open_ones.append(value)
        else:
            offsets[axis] = index.constant
    tensors = [op.source, op.dest] if isinstance(op, tensor.InsertSliceOp) else [op.source]
    sizes, strides = op.sizes, op.strides
    op.operands = [*tensors, *open_ones, *sizes, *strides]
    op.properties |= segment_sizes(*[1] * len(tensors), len(open_ones), len(sizes), len(strides))
    op.static_offsets = i64_array(tuple(offsets))
