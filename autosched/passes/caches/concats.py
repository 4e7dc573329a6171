"""Splitting the consumers of a concat that has a resident part, such as a KV cache.

    %k = concat(%past, %new);  %s = generic(%q, %k)
        ==>   %s = concat(generic(%q, %past), generic(%q, %new))

A sum over the joined axis runs over one part after the other. The resident part is then read where
it lies, and a call moves only the others.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from math import prod
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects import arith, func, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.loops import erase
from autosched.ir.dtypes import Shape, element_of, shape_of
from autosched.passes.bufferize import padding_value
from autosched.passes.caches.consumers import (
    axes_along,
    build_like,
    build_rounded,
    builder_for,
    is_bf16_product,
)
from autosched.passes.caches.resident import ResidentTensors
from autosched.passes.generic import RESHAPES, build_reshape, build_resized
from autosched.passes.windows import Window


class _Joined(NamedTuple):
    axis: int
    parts: Sequence[SSAValue]

    @property
    def spans(self) -> list[range]:
        ends = list(accumulate((shape_of(part.type)[self.axis] for part in self.parts), initial=0))
        return list(map(range, ends, ends[1:]))


def split_concats(function: func.FuncOp, resident: ResidentTensors) -> None:
    """Split each consumer of such a concat. One that cannot be split keeps the whole concat."""
    splitter, ops = _Splitter(resident), list(function.body.block.ops)
    for op in ops:
        splitter.visit(op)
    for joined in filter(None, (splitter.joined.get(x) for op in ops for x in op.results)):
        sizes = dict(zip(joined.parts, map(len, joined.spans), strict=True))
        cached = {part: size for part, size in sizes.items() if part in resident}
        added, tokens = sum(sizes.values()) - sum(cached.values()), sum(cached.values())
        for part in cached:
            if readers := set(_do_readers_sum(part, joined.axis, resident)):
                resident.note_cache(part, added, tokens, any(readers))


def _do_readers_sum(value: SSAValue, axis: int, resident: ResidentTensors) -> Iterator[bool]:
    """Yield for each op that computes from a resident tensor whether it reduces one of its axes."""
    shape = shape_of(value.type)
    for op, number in ((use.operation, use.index) for use in value.uses):
        new = shape_of(op.results[0].type) if len(op.results) == 1 else ()
        if isinstance(op, LinalgStructuredOperation) and (axes := axes_along(op, number, axis)):
            if axes[-1] and op.results[0] in resident:
                yield from _do_readers_sum(op.results[0], axes[-1][0], resident)
            else:
                yield not axes[-1]
        elif isinstance(op, RESHAPES):
            same = (n for n in reversed(range(len(new))) if prod(new[:n]) == prod(shape[:axis]))
            for own in islice(same, 1):
                yield from _do_readers_sum(op.results[0], own, resident)
        elif isinstance(op, tensor.ExtractSliceOp | tensor.PadOp) and len(new) == len(shape):
            yield from _do_readers_sum(op.results[0], axis, resident)


class _Splitter:
    def __init__(self, resident: ResidentTensors) -> None:
        self._resident = resident
        self.joined: dict[SSAValue, _Joined] = {}
        """The concats that have both resident parts and others."""

    def visit(self, op: Operation) -> None:
        if isinstance(op, tensor.ConcatOp):
            self._note(op)
        elif any(x in self.joined for x in op.operands) and (new := self._split(op)):
            new.name_hint = new.name_hint or op.results[0].name_hint
            op.results[0].replace_all_uses_with(new)
            erase(op)

    def _note(self, op: tensor.ConcatOp) -> None:
        axis, parts = op.dim.value.data, list[SSAValue]()
        for part in op.inputs:
            inner = self.joined.get(part)
            parts += inner.parts if inner and inner.axis == axis else [part]
        if {part in self._resident for part in parts} == {True, False}:
            self.joined[op.result] = _Joined(axis, parts)

    def _split(self, op: Operation) -> SSAValue | None:
        builder = builder_for(op)
        if isinstance(op, LinalgStructuredOperation):
            return self._structured(op, builder)
        if (source := self.joined.get(op.operands[0])) is None:
            return None
        if isinstance(op, RESHAPES):
            return self._reshaped(source, shape_of(op.results[0].type), builder)
        if isinstance(op, tensor.ExtractSliceOp):
            return self._sliced(op, builder)
        return self._padded(op, source, builder) if isinstance(op, tensor.PadOp) else None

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
                    build_reshape(builder, part, new)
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
        window = Window.over(value, spans)
        if (sizes := tuple(window.sizes)) == shape_of(value.type):
            return value
        if resized := build_resized(builder, value, sizes):
            return resized
        if joined := self.joined.get(value):
            wanted, parts = spans.get(joined.axis, range(sizes[joined.axis])), list[SSAValue]()
            for part, span in zip(joined.parts, joined.spans, strict=True):
                start, stop = max(wanted.start, span.start), min(wanted.stop, span.stop)
                if own := range(start - span.start, stop - span.start):
                    parts.append(self._slice(part, spans | {joined.axis: own}, builder))
            return self._concat(joined.axis, parts, builder)
        return window.build_extract(builder, value)

    def _padded(self, op: tensor.PadOp, source: _Joined, builder: Builder) -> SSAValue | None:
        filler = padding_value(op)
        if len(op.operands) > 1 or filler is None or not isinstance(filler.owner, arith.ConstantOp):
            return None
        parts: list[SSAValue] = []
        for number, part in enumerate(source.parts):
            low, high = list(op.static_low.get_values()), list(op.static_high.get_values())
            if number > 0:
                low[source.axis] = 0
            if number < len(source.parts) - 1:
                high[source.axis] = 0
            shape = map(sum, zip(shape_of(part.type), low, high, strict=True))
            type = TensorType(element_of(part.type), list(shape))
            padded = builder.insert(tensor.PadOp(part, [], [], op.region.clone(), low, high, type))
            parts.append(padded.result)
        return self._concat(source.axis, parts, builder)

    def _structured(self, op: LinalgStructuredOperation, builder: Builder) -> SSAValue | None:
        number = next((n for n, x in enumerate(op.inputs) if x in self.joined), None)
        if number is None or len(op.results) != 1:
            return None
        joined = self.joined[op.inputs[number]]
        axes = axes_along(op, number, joined.axis)
        if axes is None:
            return None
        pieces, (output,) = list[SSAValue](), op.outputs
        for part, span in zip(joined.parts, joined.spans, strict=True):
            operands = [
                self._slice(x, dict.fromkeys(own, span), builder) if own else x
                for x, own in zip((*op.inputs, output), axes, strict=True)
            ]
            piece = build_like(builder, op, operands)
            if piece in self._resident:
                self._resident.prepare(piece)
            elif part in self._resident and is_bf16_product(op):
                piece = build_rounded(builder, piece)
            pieces.append(piece)
            output = output if axes[-1] else piece
        return self._concat(axes[-1][0], pieces, builder) if axes[-1] else output


def _resized(value: SSAValue, axis: int, size: int) -> TensorType:
    shape = shape_of(value.type)
    return TensorType(element_of(value.type), (*shape[:axis], size, *shape[axis + 1 :]))
