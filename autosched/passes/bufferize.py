"""Turning a function's tensors into memrefs. Its arguments and results keep their types."""

from collections.abc import Sequence
from itertools import accumulate

from xdsl.builder import Builder
from xdsl.dialects import arith, bufferization, func, memref, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseIntOrFPElementsAttr, NoneAttr, TensorType
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from autosched.ir.analysis.access import build_copy, build_subview
from autosched.ir.analysis.expr import box
from autosched.ir.analysis.loops import (
    after,
    before,
    block_of,
    defined_in,
    erase,
    move,
    terminator_of,
)
from autosched.ir.analysis.views import kept_axes, layout_of, reshape, root_of
from autosched.ir.dense import splat_of
from autosched.ir.dialect.cnm import GatherOp, ScatterOp
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import build_buffer
from autosched.ir.dtypes import element_of, memref_type, shape_of
from autosched.ir.scalars import build_constant
from autosched.passes.iter_args import build_replacement, to_buffer, to_tensor
from autosched.passes.windows import Slice


def bufferize(function: func.FuncOp) -> dict[SSAValue, SSAValue]:
    """Rewrite a function whose loops carry no values, and return the memref of each tensor."""
    bufferizer = _Bufferizer()
    bufferizer.run(function)
    return bufferizer.buffers


def padding_value(pad: tensor.PadOp) -> SSAValue | None:
    """The value of the padding, unless it differs from place to place."""
    value = terminator_of(pad.region.block).operands[0]
    return (
        value if isinstance(value.owner, arith.ConstantOp) or not defined_in(value, pad) else None
    )


def _is_tensor(value: SSAValue) -> bool:
    return isinstance(value.type, TensorType)


class _Bufferizer:
    def __init__(self) -> None:
        self.buffers: dict[SSAValue, SSAValue] = {}
        self.owned: set[SSAValue] = set()
        """Tensors whose memref nothing else can see, so that their only user may overwrite it."""
        self.fills: dict[SSAValue, SSAValue | None] = {}
        """Tensors of one value, or of none yet. Each user gets a memref of its own."""

    def run(self, function: func.FuncOp) -> None:
        ops = [op for op in function.walk() if any(map(_is_tensor, (*op.operands, *op.results)))]
        replaced = [op for op in ops if self._convert(op, before(op))]
        for op in reversed(replaced):
            erase(op)

    def read(self, value: SSAValue) -> SSAValue:
        if not _is_tensor(value):
            return value
        if value not in self.buffers:
            owner = value.owner
            builder = (
                Builder(InsertPoint.at_start(owner)) if isinstance(owner, Block) else after(owner)
            )
            is_fill = value in self.fills
            self.buffers[value] = (
                self.copy(value, builder) if is_fill else to_buffer(builder, value)
            )
        return self.buffers[value]

    def write(self, value: SSAValue, user: Operation) -> SSAValue:
        if not _is_tensor(value):
            return value
        if value in self.owned and value.has_one_use() and block_of(value) is user.parent:
            return self.buffers[value]
        return self.copy(value, before(user))

    def copy(self, value: SSAValue, builder: Builder) -> SSAValue:
        buffer = build_buffer(
            builder, element_of(value.type), shape_of(value.type), value.name_hint
        )
        if value not in self.fills:
            build_copy(builder, self.read(value), buffer)
        elif (filler := self.fills[value]) is not None:
            builder.insert(FillOp([filler], [buffer], []))
        return buffer

    def contiguous(self, value: SSAValue, builder: Builder) -> SSAValue:
        buffer = self.read(value)
        plain = isinstance(getattr(buffer.type, "layout", None), NoneAttr)
        return buffer if plain else self.copy(value, builder)

    def define(self, result: SSAValue, buffer: SSAValue) -> None:
        self.buffers[result] = buffer
        self.owned.add(result)
        buffer.name_hint = result.name_hint or buffer.name_hint

    def _convert(self, op: Operation, builder: Builder) -> bool:
        """Build the op's counterpart on memrefs. True if the op itself is to go."""
        match op:
            case tensor.EmptyOp():
                self.fills[op.tensor] = None
            case FillOp():
                self.fills[op.results[0]] = op.inputs[0]
                op.results[0].name_hint = op.results[0].name_hint or op.outputs[0].name_hint
            case arith.ConstantOp(value=DenseIntOrFPElementsAttr() as data):
                if (number := splat_of(data)) is None:
                    return False
                element = element_of(op.result.type)
                self.fills[op.result] = build_constant(builder, number.item(), element)
            case bufferization.ToTensorOp():
                self.buffers[op.tensor] = op.memref
            case bufferization.ToBufferOp():
                op.memref.replace_all_uses_with(self.contiguous(op.tensor, builder))
            case tensor.ExpandShapeOp() | tensor.CollapseShapeOp():
                source = self.contiguous(op.src, builder)
                self.buffers[op.result] = reshape(builder, source, shape_of(op.result.type))
            case tensor.ExtractSliceOp():
                source = self.read(op.source)
                if op.offsets and not _takes_whole_axes(source):
                    source = self.contiguous(op.source, builder)  # Its own bounds must be checked.
                self.buffers[op.result] = _slice(builder, op, source, op.result)
            case tensor.InsertSliceOp():
                self.define(op.result, target := self.write(op.dest, op))
                build_copy(builder, self.read(op.source), _slice(builder, op, target, op.source))
            case tensor.CastOp():
                self.buffers[op.dest] = self.read(op.source)
            case tensor.PadOp():
                filler = padding_value(op)
                assert filler is not None
                if isinstance(filler.owner, Operation) and defined_in(filler, op):
                    move([filler.owner], builder)
                self._assemble(
                    op.result, [(op.source, op.static_low.get_values())], builder, filler
                )
            case tensor.ConcatOp():
                axis, rank = op.dim.value.data, len(shape_of(op.result.type))
                ends = accumulate((shape_of(part.type)[axis] for part in op.inputs), initial=0)
                starts = ([end if n == axis else 0 for n in range(rank)] for end in ends)
                self._assemble(op.result, list(zip(op.inputs, starts, strict=False)), builder)
            case tensor.ExtractOp():
                load = builder.insert(memref.LoadOp.get(self.read(op.tensor), op.indices))
                load.location = op.location
                op.result.replace_all_uses_with(load.res)
            case tensor.InsertOp():
                self.define(op.result, target := self.write(op.dest, op))
                builder.insert(memref.StoreOp.get(op.scalar, target, op.indices))
            case ComputeOp() | LinalgStructuredOperation():
                self._rebuild(op, range(len(op.operands) - len(op.outputs), len(op.operands)))
            case GatherOp():
                self._rebuild(op, range(1))
            case ScatterOp():
                self._rebuild(op, range(0))
            case func.ReturnOp():
                for position, value in enumerate(op.operands):
                    if _is_tensor(value):
                        op.operands[position] = to_tensor(builder, self.contiguous(value, builder))
                return False
            case _:
                return False
        return True

    def _assemble(
        self,
        result: SSAValue,
        parts: Sequence[tuple[SSAValue, Sequence[int]]],
        builder: Builder,
        filler: SSAValue | None = None,
    ) -> None:
        """A new memref, with each part copied to where it starts."""
        buffer = build_buffer(builder, element_of(result.type), shape_of(result.type), None)
        if filler is not None:
            builder.insert(FillOp([filler], [buffer], []))
        for part, starts in parts:
            points = box("part", shape_of(part.type))
            at = [point.expr + start for point, start in zip(points, starts, strict=True)]
            build_copy(builder, self.read(part), build_subview(builder, buffer, at, points))
        self.define(result, buffer)

    def _rebuild(self, op: Operation, outputs: range) -> None:
        """The same op on memrefs, with no results."""
        operands = [
            self.write(value, op) if position in outputs else self.read(value)
            for position, value in enumerate(op.operands)
        ]
        written = [operands[position] for position in outputs if _is_tensor(op.operands[position])]
        for result, buffer in zip(op.results, written, strict=True):
            self.define(result, buffer)
        build_replacement(op, operands, [])


def _takes_whole_axes(view: SSAValue) -> bool:
    """Whether an index that leaves a subview also leaves the contiguous memref behind it."""
    if not isinstance(op := view.owner, memref.SubviewOp):
        return False
    shape, whole = shape_of(view.type), shape_of(op.source.type)
    kept = kept_axes(op.static_sizes.get_values(), shape)
    return root_of(op.source) is op.source and shape == tuple(whole[axis] for axis in kept)


def _slice(
    builder: Builder,
    op: Slice,
    whole: SSAValue,
    part: SSAValue,
) -> SSAValue:
    """The subview that a slice op names."""
    offsets, sizes = op.static_offsets.get_values(), op.static_sizes.get_values()
    steps, shape, layout = op.static_strides.get_values(), shape_of(part.type), layout_of(whole)
    units, is_static = layout.strides, not (layout.offset.terms or DYNAMIC_INDEX in offsets)
    strides = tuple(units[axis] * steps[axis] for axis in kept_axes(sizes, shape))
    start = sum(map(int.__mul__, offsets, units), layout.offset.constant) if is_static else None
    result = memref_type(element_of(part.type), shape, strides, start)
    view = memref.SubviewOp(whole, op.offsets, op.sizes, op.strides, offsets, sizes, steps, result)
    view.location = op.location
    return builder.insert(view).result
