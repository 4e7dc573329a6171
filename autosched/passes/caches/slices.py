"""The slices of resident tensors: the layers of a stack, and updates at fixed positions."""

from collections import defaultdict
from collections.abc import Sequence
from math import prod

from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from autosched.ir.analysis.loops import after, replace_uses
from autosched.ir.analysis.views import kept_axes
from autosched.ir.dtypes import element_of, shape_of
from autosched.passes.caches.consumers import builder_for
from autosched.passes.caches.resident import ResidentTensors
from autosched.passes.generic import build_cast, build_empty_like, build_reshape
from autosched.passes.windows import Slice, Window

FEWEST_LAYERS = 3


def _spans(op: Slice) -> list[range | None] | None:
    """Return what a slice takes of each axis, unless it has gaps. None is an offset from data."""
    axes = zip(op.static_offsets.get_values(), op.static_sizes.get_values(), strict=True)
    spans = [None if start == DYNAMIC_INDEX else range(start, start + n) for start, n in axes]
    return spans if {*op.static_strides.get_values()} <= {1} else None


def _before_updates(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, tensor.InsertSliceOp):
        value = value.owner.dest
    return value


def skip_overwritten(function: func.FuncOp) -> None:
    """Where the same rows are updated twice in a row, the second update takes the old tensor."""
    for op in function.body.block.ops:
        if not isinstance(op, tensor.InsertSliceOp):
            continue
        earlier = op.dest.owner
        if isinstance(earlier, tensor.InsertSliceOp) and Window.of(earlier).is_same(Window.of(op)):
            op.operands[1] = earlier.dest


def update_layers_apart(function: func.FuncOp, resident: ResidentTensors) -> None:
    """Where a slice is taken of an updated stack, update only that slice."""
    sliced = set(filter(_is_only_sliced, function.args))
    for op in list(function.body.block.ops):
        if isinstance(op, tensor.ExtractSliceOp):
            stack = _before_updates(op.source)
            if stack in sliced or stack in resident:
                _take_first(op)


def _is_only_sliced(stack: SSAValue) -> bool:
    """Whether nothing needs all of a tensor, before or after its updates."""
    pending = [stack]
    while pending:
        for use in pending.pop().uses:
            if isinstance(use.operation, tensor.InsertSliceOp) and use.index == 1:
                pending.append(use.operation.result)
            elif not isinstance(use.operation, tensor.ExtractSliceOp):
                return False
    return True


def _take_first(op: tensor.ExtractSliceOp) -> None:
    taken, shape = _spans(op), shape_of(op.source.type)
    while isinstance(update := op.source.owner, tensor.InsertSliceOp):
        if op.offsets or taken is None or (written := _spans(update)) is None:
            return
        pairs = [(a or range(0), b) for a, b in zip(taken, written, strict=True)]
        if any(b and (a.stop <= b.start or b.stop <= a.start) for a, b in pairs):
            op.operands[0] = update.dest
            continue
        covered = (b or range(n) for (_, b), n in zip(pairs, shape, strict=True))
        if not all(b[0] in a and b[-1] in a for (a, _), b in zip(pairs, covered, strict=True)):
            return
        kept = kept_axes(op.static_sizes.get_values(), shape_of(op.result.type))
        if any(b is None for axis, (_, b) in enumerate(pairs) if axis not in kept):
            return
        starts = [b.start - a.start if b else DYNAMIC_INDEX for a, b in pairs]
        sizes = tuple(update.static_sizes.get_values()[axis] for axis in kept)
        builder, uses = after(op), list(op.result.uses)
        rows = build_reshape(builder, update.source, sizes)
        offsets = [starts[axis] for axis in kept]
        new = tensor.InsertSliceOp.get(
            rows, op.result, sizes, offsets, [1] * len(kept), update.offsets, [], [], op.result.type
        )
        builder.insert(new).location = update.location
        replace_uses(uses, new.result)
        op.operands[0] = update.dest


def concatenate_fixed_updates(function: func.FuncOp, resident: ResidentTensors) -> None:
    """Rows that replace those at a constant position are a concat of three parts."""
    for op in list(function.body.block.ops):
        if not (isinstance(op, tensor.InsertSliceOp) and op.dest in resident) or op.offsets:
            continue
        shape, sizes = shape_of(op.dest.type), tuple(op.static_sizes.get_values())
        cut, spans = [axis for axis, n in enumerate(shape) if sizes[axis] != n], _spans(op)
        is_chained = any(isinstance(x.operation, tensor.InsertSliceOp) for x in op.result.uses)
        if len(cut) != 1 or not spans or is_chained or not (span := spans[cut[0]]):
            continue
        (axis,), builder = cut, builder_for(op)
        first, last = (
            [Window.over(op.dest, {axis: own}).build_extract(builder, op.dest)] if own else []
            for own in (range(span.start), range(span.stop, shape[axis]))
        )
        parts = [*first, build_reshape(builder, op.source, sizes), *last]
        joined = builder.insert(tensor.ConcatOp(parts, axis, op.result.type))
        Rewriter.replace_op(op, [], joined.results)


def copy_layers(function: func.FuncOp, resident: ResidentTensors) -> None:
    """Have set-up copy each layer out of a stack. The computes of all layers are then equal."""
    layers = defaultdict[tuple[SSAValue, Sequence[int]], list[tensor.ExtractSliceOp]](list)
    for op in function.body.block.ops:
        if isinstance(op, tensor.ExtractSliceOp) and op.result in resident:
            layers[op.source, shape_of(op.result.type)].append(op)
    for (stack, shape), ops in layers.items():
        is_stack = len({op.static_offsets for op in ops}) >= FEWEST_LAYERS
        if not is_stack or FEWEST_LAYERS * prod(shape) > prod(shape_of(stack.type)):
            continue
        for op in ops:
            builder, uses = after(op), list(op.result.uses)
            empty = build_empty_like(builder, op.result, element_of(stack.type))
            (copy,) = build_cast(builder, op.result, empty)
            copy.name_hint = op.result.name_hint
            resident.prepare(copy)
            replace_uses(uses, copy)
