"""The part of a tensor that an `extract_slice` takes, or an `insert_slice` replaces."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.ir import SSAValue

from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import index_of
from autosched.ir.dtypes import element_of, shape_of
from autosched.passes.generic import build_reshape

Slice = tensor.ExtractSliceOp | tensor.InsertSliceOp


class Window(NamedTuple):
    offsets: Sequence[int | SSAValue]
    sizes: Sequence[int]
    strides: Sequence[int]

    @staticmethod
    def of(op: Slice) -> "Window":
        given = iter(op.offsets)
        offsets = [next(given) if n == DYNAMIC_INDEX else n for n in op.static_offsets.get_values()]
        return Window(offsets, op.static_sizes.get_values(), op.static_strides.get_values())

    @staticmethod
    def over(value: SSAValue, spans: Mapping[int, range]) -> "Window":
        """Return the window of these spans of a tensor's axes, and all of its other axes."""
        ranges = [spans.get(axis, range(size)) for axis, size in enumerate(shape_of(value.type))]
        return Window([x.start for x in ranges], [*map(len, ranges)], [x.step for x in ranges])

    @property
    def starts(self) -> list[Expr]:
        return [Expr.of(x) if isinstance(x, int) else index_of(x) for x in self.offsets]

    def is_same(self, other: "Window") -> bool:
        ours, theirs = ((*x.starts, *x.sizes, *x.strides) for x in (self, other))
        return ours == theirs

    def build_extract(self, builder: Builder, source: SSAValue) -> SSAValue:
        if self.is_same(Window.over(source, {})):
            return source
        type = TensorType(element_of(source.type), self.sizes)
        return builder.insert(tensor.ExtractSliceOp(source, *self, type)).result

    def build_insert(self, builder: Builder, part: SSAValue, whole: SSAValue) -> SSAValue:
        """The part may have any shape with the window's number of elements."""
        part = build_reshape(builder, part, tuple(self.sizes))
        if self.is_same(Window.over(whole, {})):
            return part
        static = [x if isinstance(x, int) else DYNAMIC_INDEX for x in self.offsets]
        given = [x for x in self.offsets if not isinstance(x, int)]
        op = tensor.InsertSliceOp.get(
            part, whole, self.sizes, static, self.strides, given, [], [], whole.type
        )
        return builder.insert(op).result
