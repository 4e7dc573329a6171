"""Splitting the consumers of a concat that has a resident part, such as a KV cache.

    %k = concat(%past, %new);  %s = generic(%q, %k)
        ==>   %s = concat(generic(%q, %past), generic(%q, %new))

A sum over the joined axis runs over one part after the other. The resident part is then read where
it lies, and a call moves only the others.
"""

from collections.abc import Sequence
from itertools import accumulate
from math import prod
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType, UnitAttr
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import FillOp, IndexOp
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineDimExpr

from autosched.ir.analysis.loops import before, defined_in, erase
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dtypes import Shape, element_of, is_shaped, shape_of
from autosched.passes.bufferize import filler_of
from autosched.passes.generic import build_reshape

PREPARED = "cnm.prepared"
"""On a linalg op: it reads only resident data, so the host runs it once, at set-up."""

_RESHAPES = tensor.ExpandShapeOp | tensor.CollapseShapeOp
_MOVES = _RESHAPES | tensor.ExtractSliceOp | tensor.PadOp | tensor.ConcatOp


class _Joined(NamedTuple):
    axis: int
    parts: Sequence[SSAValue]

    @property
    def spans(self) -> list[range]:
        ends = list(accumulate((shape_of(part.type)[self.axis] for part in self.parts), initial=0))
        return list(map(range, ends, ends[1:]))


def split_concats(function: func.FuncOp) -> None:
    """A consumer that cannot be split keeps the whole concat."""
    resident = set[SSAValue](
        x for x in resident_arguments(function) if isinstance(x.type, TensorType)
    )
    ops = list(function.body.block.ops)
    if not (resident and any(isinstance(op, tensor.ConcatOp) for op in ops)):
        return
    splitter = _Splitter(resident)
    for op in ops:
        splitter.visit(op)
    for op in reversed(list(function.body.block.ops)) if splitter.joined else ():
        is_movement = isinstance(op, _MOVES) or PREPARED in op.attributes
        if is_movement and op.results[0].first_use is None:
            erase(op)


class _Splitter:
    def __init__(self, resident: set[SSAValue]) -> None:
        self._resident = resident
        self.joined: dict[SSAValue, _Joined] = {}
        """The concats that have both resident parts and others."""

    def visit(self, op: Operation) -> None:
        if isinstance(op, _MOVES) and all(x in self._resident for x in op.operands):
            self._resident.add(op.results[0])
        elif isinstance(op, tensor.ConcatOp):
            self._note(op)
        elif any(x in self.joined for x in op.operands) and (new := self._split(op, before(op))):
            new.name_hint = new.name_hint or op.results[0].name_hint
            op.results[0].replace_all_uses_with(new)
            erase(op)

    def _note(self, op: tensor.ConcatOp) -> None:
        axis, parts = op.dim.value.data, list[SSAValue]()
        for part in op.inputs:
            inner = self.joined.get(part)
            parts += inner.parts if inner and inner.axis == axis else [part]
        if any(part in self._resident for part in parts):
            self.joined[op.result] = _Joined(axis, parts)

    def _split(self, op: Operation, builder: Builder) -> SSAValue | None:
        if isinstance(op, LinalgStructuredOperation):
            return self._structured(op, builder)
        if (source := self.joined.get(op.operands[0])) is None:
            return None
        if isinstance(op, _RESHAPES):
            return self._reshaped(source, shape_of(op.results[0].type), builder)
        if isinstance(op, tensor.ExtractSliceOp):
            return self._sliced(op, builder)
        return self._padded(op, source, builder) if isinstance(op, tensor.PadOp) else None

    def _derived(self, new: SSAValue, source: SSAValue) -> SSAValue:
        if source in self._resident:
            self._resident.add(new)
        return new

    def _concat(self, axis: int, parts: Sequence[SSAValue], builder: Builder) -> SSAValue:
        if len(parts) == 1:
            return parts[0]
        size = sum(shape_of(part.type)[axis] for part in parts)
        concat = builder.insert(tensor.ConcatOp(parts, axis, _resized(parts[0], axis, size)))
        self.visit(concat)
        return concat.result

    def _reshaped(self, source: _Joined, shape: Shape, builder: Builder) -> SSAValue | None:
        """The joined axis must begin an axis of the new shape, which each part fills evenly."""
        outer = prod(shape_of(source.parts[0].type)[: source.axis])
        sizes = [prod(shape_of(part.type)) // outer for part in source.parts]
        for axis in range(len(shape)):
            inner = prod(shape[axis + 1 :])
            if prod(shape[:axis]) == outer and not any(size % inner for size in sizes):
                shapes = ((*shape[:axis], size // inner, *shape[axis + 1 :]) for size in sizes)
                parts = [
                    self._derived(build_reshape(builder, part, new), part)
                    for part, new in zip(source.parts, shapes, strict=True)
                ]
                return self._concat(axis, parts, builder)
        return None

    def _sliced(self, op: tensor.ExtractSliceOp, builder: Builder) -> SSAValue | None:
        offsets, sizes = op.static_offsets.get_values(), op.static_sizes.get_values()
        is_plain = DYNAMIC_INDEX not in offsets and set(op.static_strides.get_values()) == {1}
        if not is_plain or tuple(sizes) != shape_of(op.result.type):
            return None
        spans = {axis: range(n, n + sizes[axis]) for axis, n in enumerate(offsets)}
        return self._slice(op.source, spans, builder)

    def _slice(self, value: SSAValue, spans: dict[int, range], builder: Builder) -> SSAValue:
        shape, owner = shape_of(value.type), value.owner
        ranges = [spans.get(axis, range(size)) for axis, size in enumerate(shape)]
        sizes = list(map(len, ranges))
        type = TensorType(element_of(value.type), sizes)
        if tuple(sizes) == shape:
            return value
        if isinstance(owner, tensor.EmptyOp | FillOp):
            empty = builder.insert(tensor.EmptyOp([], type)).tensor
            is_filled = isinstance(owner, FillOp)
            return (
                builder.insert(FillOp(owner.operands[:1], [empty])).res[0] if is_filled else empty
            )
        if joined := self.joined.get(value):
            wanted, parts = ranges[joined.axis], list[SSAValue]()
            for part, span in zip(joined.parts, joined.spans, strict=True):
                start, stop = max(wanted.start, span.start), min(wanted.stop, span.stop)
                if own := range(start - span.start, stop - span.start):
                    parts.append(self._slice(part, spans | {joined.axis: own}, builder))
            return self._concat(joined.axis, parts, builder)
        starts = [span.start for span in ranges]
        cut = tensor.ExtractSliceOp(value, starts, sizes, [1] * len(sizes), type)
        return self._derived(builder.insert(cut).result, value)

    def _padded(self, op: tensor.PadOp, source: _Joined, builder: Builder) -> SSAValue | None:
        filler = filler_of(op)
        if len(op.operands) > 1 or filler is None or not isinstance(filler.owner, arith.ConstantOp):
            return None
        parts: list[SSAValue] = []
        for number, part in enumerate(source.parts):
            low, high = list(op.static_low.get_values()), list(op.static_high.get_values())
            low[source.axis] *= number == 0
            high[source.axis] *= number == len(source.parts) - 1
            shape = map(sum, zip(shape_of(part.type), low, high, strict=True))
            type = TensorType(element_of(part.type), list(shape))
            padded = builder.insert(tensor.PadOp(part, [], [], op.region.clone(), low, high, type))
            parts.append(self._derived(padded.result, part))
        return self._concat(source.axis, parts, builder)

    def _structured(self, op: LinalgStructuredOperation, builder: Builder) -> SSAValue | None:
        number = next((n for n, x in enumerate(op.inputs) if x in self.joined), None)
        if number is None or len(op.results) != 1:
            return None
        joined = self.joined[op.inputs[number]]
        axes = _axes_along(op, number, joined.axis)
        if axes is None:
            return None
        pieces, (output,) = list[SSAValue](), op.outputs
        for span in joined.spans:
            operands = [
                self._slice(x, dict.fromkeys(own, span), builder) if own else x
                for x, own in zip((*op.inputs, output), axes, strict=True)
            ]
            piece = type(op).create(
                operands=operands,
                result_types=[operands[-1].type],
                properties=dict(op.properties),
                attributes=dict(op.attributes),
                regions=[region.clone() for region in op.regions],
                location=op.location,
            )
            pieces.append(builder.insert(piece).results[0])
            pieces[-1].name_hint = op.results[0].name_hint
            output = output if axes[-1] else pieces[-1]
            if self._is_preparation(piece):
                piece.attributes[PREPARED] = UnitAttr()
                self._resident.add(pieces[-1])
        return self._concat(axes[-1][0], pieces, builder) if axes[-1] else output

    def _is_preparation(self, op: LinalgStructuredOperation) -> bool:
        """Whether an op maps resident data element by element, as a transpose does."""
        used = (x for inner in op.body.walk() for x in inner.operands if not defined_in(x, op))
        return (
            all(
                x in self._resident or isinstance(x.owner, arith.ConstantOp)
                for x in (*op.inputs, *used)
            )
            and isinstance(op.outputs[0].owner, tensor.EmptyOp)
            and all(op.get_indexing_maps().data[-1].data.used_dims_bit_vector())
        )


def _resized(value: SSAValue, axis: int, size: int) -> TensorType:
    shape = shape_of(value.type)
    return TensorType(element_of(value.type), (*shape[:axis], size, *shape[axis + 1 :]))


def _axes_along(op: LinalgStructuredOperation, operand: int, axis: int) -> list[list[int]] | None:
    """For each operand, return its axes over the loop that runs along one operand's axis.

    Return None unless that loop only indexes whole axes, so that it can be cut anywhere.
    """
    maps = [attribute.data for attribute in op.get_indexing_maps()]
    loop = maps[operand].results[axis]
    if not isinstance(loop, AffineDimExpr):
        return None
    if any(isinstance(x, IndexOp) and x.dim.value.data == loop.position for x in op.body.walk()):
        return None
    axes = [[n for n, x in enumerate(m.results) if loop.position in x.used_dims()] for m in maps]
    is_whole = all(m.results[n] == loop for m, own in zip(maps, axes, strict=True) for n in own)
    on_tensors = all(isinstance(x.type, TensorType) or not is_shaped(x.type) for x in op.operands)
    return axes if is_whole and on_tensors and max(map(len, axes)) == 1 else None
