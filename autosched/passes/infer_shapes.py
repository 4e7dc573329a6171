"""Binding dynamic sizes: the arguments' shapes flow forward, and arithmetic on sizes is folded."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import affine, arith, bufferization, cf, func, memref, scf, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from autosched.ir.analysis.access import erase_unused
from autosched.ir.analysis.loops import before, erase
from autosched.ir.analysis.views import kept_axes
from autosched.ir.dtypes import (
    ELEMENTS,
    Array,
    Shape,
    dtype_of,
    element_of,
    is_float,
    is_shaped,
    shape_of,
)
from autosched.ir.scalars import build_constant, constant_of, function_of
from autosched.ir.text.mlir import blaming
from autosched.ir.upstream.cinm import CinmOp
from autosched.ir.upstream.exported import GenerateOp
from autosched.ir.upstream.frameworks import LinalgExtOp, OptimizationBarrierOp, PackOp
from autosched.ir.upstream.syntax import TransposeOp
from autosched.passes.cinm_to_linalg import result_shape

_SLICE = ("static_offsets", "static_sizes", "static_strides")
_LISTS: dict[str, tuple[int, tuple[str, ...]]] = {
    "tensor.extract_slice": (1, _SLICE),
    "tensor.insert_slice": (2, _SLICE),
    "memref.subview": (1, _SLICE),
    "memref.reinterpret_cast": (1, _SLICE),
    "tensor.pad": (1, ("static_low", "static_high")),
    "tensor.expand_shape": (1, ("static_output_shape",)),
    "memref.expand_shape": (1, ("static_output_shape",)),
}
"""How many operands come before an op's lists of numbers, and where those lists are."""
_CREATES = (
    tensor.EmptyOp
    | tensor.SplatOp
    | GenerateOp
    | memref.AllocOp
    | memref.AllocaOp
    | bufferization.AllocTensorOp
)
_UPDATES = scf.ForOp | affine.ForOp | OptimizationBarrierOp | LinalgExtOp
_UNRANKED = UnrankedTensorType | UnrankedMemRefType


def is_open(type: Attribute) -> bool:
    return isinstance(type, _UNRANKED) or DYNAMIC_INDEX in shape_of(type)


def suits(shape: Shape, type: Attribute) -> bool:
    stated = shape_of(type)
    pairs = zip(shape, stated, strict=False)
    agree = all(a == b or DYNAMIC_INDEX in (a, b) for a, b in pairs)
    return isinstance(type, _UNRANKED) or (len(shape) == len(stated) and agree)


def _refine(value: SSAValue, shape: Shape) -> None:
    type: Any = value.type
    if not suits(shape, type):
        sizes = ", ".join("?" if size == DYNAMIC_INDEX else str(size) for size in shape)
        raise ValueError(f"at these sizes, its {type} would have the shape [{sizes}]")
    if not is_open(type):
        return
    shape = tuple(map(max, shape, shape_of(type) or shape))
    if isinstance(type, TensorType | UnrankedTensorType):
        refined = TensorType(type.element_type, shape)
    else:
        layout = getattr(type, "layout", NoneAttr())
        refined = MemRefType(type.element_type, shape, layout, type.memory_space)
    Rewriter.replace_value_with_new_type(value, refined)


def _refine_like(values: Sequence[SSAValue], sources: Sequence[SSAValue]) -> None:
    for value, source in zip(values, sources, strict=False):
        if is_open(value.type):
            _refine(value, shape_of(source.type))


def bind_sizes(
    function: func.FuncOp, shapes: Mapping[int, Shape], sizes: Mapping[int, int] | None = None
) -> None:
    """`shapes` are those of some arguments, and `sizes` the values of some integer ones.

    What they leave open stays dynamic.
    """
    for number, shape in shapes.items():
        _refine(function.args[number], shape)
    binder, start = _Binder(), Builder(InsertPoint.at_start(function.body.block))
    for number, size in (sizes or {}).items():
        constant = build_constant(start, size, function.args[number].type)
        function.args[number].replace_all_uses_with(constant)
        binder.derived.add(constant)
    for op in list(function.body.walk()):
        with blaming(op):
            binder.visit(op)
    for value in reversed(binder.unused):
        if isinstance(value.owner, Operation) and value.owner.parent is not None:
            erase_unused(value)
    function.update_function_type()


class _Binder:
    def __init__(self) -> None:
        self.known: dict[SSAValue, Array] = {}
        self.derived: set[SSAValue] = set()
        """The constants that stand for arithmetic on sizes."""
        self.unused: list[SSAValue] = []

    def number(self, value: SSAValue) -> int:
        return int(self.known.get(value, DYNAMIC_INDEX))

    def visit(self, op: Operation) -> None:
        if isinstance(op, cf.AssertOp):
            if not self.known.get(op.operands[0], True):
                raise ValueError(f"it fails at these sizes: {op.msg.data}")
            self.unused += op.operands
            erase(op)
            return
        if (value := self.fold(op)) is not None:
            self.keep(op, value)
        shape = self.shape(op)
        if shape is not None:
            _refine(op.results[0], shape)
        elif isinstance(op, scf.YieldOp) and isinstance(branch := op.parent_op(), scf.IfOp):
            _refine_like(branch.results, op.operands)
        elif op.dialect_name() in ("linalg", "cnm") or isinstance(op, _UPDATES):
            initials = op.operands[len(op.operands) - len(op.results) :]
            _refine_like(op.results, initials)
            if isinstance(op, scf.ForOp | affine.ForOp):
                _refine_like(op.body.block.args[1:], initials)
        elif op.dialect_name() == "arith" and len(op.results) == 2:
            _refine_like(op.results, op.operands)
        if isinstance(op, tensor.CastOp | memref.CastOp) and op.source.type == op.dest.type:
            Rewriter.replace_op(op, [], [op.source])

    def keep(self, op: Operation, value: Array) -> None:
        result = op.results[0]
        on_sizes = isinstance(op, tensor.DimOp | memref.DimOp) or self.derived & set(op.operands)
        if on_sizes and not is_shaped(result.type):
            result = build_constant(before(op), int(value), result.type)
            self.unused += [*(x for x in op.operands if not is_shaped(x.type)), result]
            Rewriter.replace_op(op, [], [result])
        self.known[result] = value
        if on_sizes:
            self.derived.add(result)

    def fold(self, op: Operation) -> Array | None:
        """The value of an integer, or of a short list of them, that no input changes."""
        type = op.results[0].type if len(op.results) == 1 else None
        if type is None or element_of(type) not in ELEMENTS or is_float(dtype_of(type)):
            return None
        if isinstance(op, tensor.DimOp | memref.DimOp) and op.index in self.known:
            shape, axis = shape_of(op.source.type), self.number(op.index)
            if isinstance(op.source.type, _UNRANKED):
                return None
            if not 0 <= axis < len(shape):
                raise ValueError(f"{op.source.type} has no axis {axis}")
            return None if shape[axis] == DYNAMIC_INDEX else np.array(shape[axis])
        if not 0 < prod(shape_of(type)) <= 32 or not all(x in self.known for x in op.operands):
            return None
        values = [self.known[operand] for operand in op.operands]
        match op:
            case arith.ConstantOp(value=IntegerAttr() as number):
                return constant_of(op.result) if abs(number.value.data) < 1 << 63 else None
            case arith.ConstantOp(value=DenseIntOrFPElementsAttr()):
                return constant_of(op.result)
            case tensor.FromElementsOp():
                return np.reshape(values, shape_of(type))
            case tensor.ExtractOp():
                return np.asarray(values[0][tuple(values[1:])])
            case affine.ApplyOp() | affine.MinOp():
                numbers, dims = list(map(int, values)), op.map.data.num_dims
                return np.array(min(op.map.data.eval(numbers[:dims], numbers[dims:])))
            case _:
                function = function_of(op)
        with np.errstate(all="ignore"):
            return np.asarray(function(*values)) if function else None

    def lists(self, op: Operation) -> list[Shape]:
        """Move the known operands of a slice, a pad or a reshape into its lists of numbers."""
        count, names = _LISTS[op.name]
        pending, kept = iter(op.operands[count:]), list(op.operands[:count])
        lists: list[Shape] = []
        for name in names:
            stated: Any = op.properties[name]
            numbers = list(stated.get_values())
            for position in (n for n, number in enumerate(numbers) if number == DYNAMIC_INDEX):
                operand = next(pending)
                numbers[position] = self.number(operand)
                (self.unused if operand in self.known else kept).append(operand)
            lists.append(tuple(numbers))
            op.properties[name] = DenseArrayBase.from_list(i64, numbers)
        _set_operands(op, kept, [*[1] * count, *(n.count(DYNAMIC_INDEX) for n in lists)])
        return lists

    def shape(self, op: Operation) -> Shape | None:
        """What the operands say of the op's one result."""
        types = [value.type for value in (*op.operands, *op.results)]
        if op.name in _LISTS and len(op.operands) > _LISTS[op.name][0]:
            stated: Any = op.properties.get("static_sizes")
            lists = self.lists(op)
            if op.name in ("tensor.extract_slice", "memref.subview") and is_open(types[-1]):
                return tuple(
                    lists[1][n] for n in kept_axes(stated.get_values(), shape_of(types[-1]))
                )
        if len(op.results) != 1 or not any(map(is_open, types)):
            return None
        shapes = [shape_of(operand.type) for operand in op.operands]
        if any(isinstance(type, _UNRANKED) for type in types[:-1]):
            return None
        if isinstance(op, _CREATES):
            return self.created(op)
        match op:
            case CinmOp():
                return result_shape(op) if is_open(types[-1]) else None
            case PackOp():
                return shapes[1]
            case tensor.InsertSliceOp() | tensor.InsertOp():
                return shape_of(op.dest.type)
            case memref.ReinterpretCastOp():
                return op.static_sizes.get_values()
            case TransposeOp():
                return tuple(shapes[0][axis] for axis in op.order)
            case tensor.PadOp():
                widths = (op.static_low.get_values(), op.static_high.get_values())
                return tuple(map(_sum, zip(shapes[0], *widths, strict=True)))
            case tensor.ConcatOp():
                axes = enumerate(zip(*shapes, strict=True))
                return tuple(_sum(n) if axis == op.dim.value.data else max(n) for axis, n in axes)
            case tensor.CollapseShapeOp() | memref.CollapseShapeOp():
                groups = ([shapes[0][axis.value.data] for axis in g] for g in op.reassociation)
                return tuple(DYNAMIC_INDEX if DYNAMIC_INDEX in g else prod(g) for g in groups)
            case tensor.ExpandShapeOp() | memref.ExpandShapeOp():
                return _expanded(op, shapes[0])
            case tensor.ReshapeOp() if op.shape in self.known:
                return tuple(map(int, self.known[op.shape]))
            case _:
                alike = op.dialect_name() in ("arith", "math", "bufferization")
        alike |= op.name in (
            "tensor.cast",
            "tensor.bitcast",
            "memref.cast",
            "memref.assume_alignment",
        )
        return shapes[-1] if alike and shapes else None

    def created(self, op: Operation) -> Shape | None:
        if isinstance(op, bufferization.AllocTensorOp) and op.copy:
            return shape_of(op.copy.type)
        first, stated = int(isinstance(op, tensor.SplatOp)), shape_of(op.results[0].type)
        sizes = op.operands[first:]
        if len(sizes) != stated.count(DYNAMIC_INDEX) or not all(x in self.known for x in sizes):
            return None
        self.unused += sizes
        numbers = map(self.number, sizes)
        _set_operands(op, op.operands[:first], [0, 0, 0] if op.name.endswith("tensor") else [0, 0])
        return tuple(next(numbers) if size == DYNAMIC_INDEX else size for size in stated)


def _set_operands(op: Operation, operands: Sequence[SSAValue], segments: Sequence[int]) -> None:
    op.operands = operands
    if "operandSegmentSizes" in op.properties:
        op.properties["operandSegmentSizes"] = DenseArrayBase.from_list(i32, segments)


def _sum(sizes: Sequence[int]) -> int:
    return DYNAMIC_INDEX if DYNAMIC_INDEX in sizes else sum(sizes)


def _expanded(op: tensor.ExpandShapeOp | memref.ExpandShapeOp, source: Shape) -> Shape:
    """With no `output_shape`, a group's one dynamic size is what the others leave."""
    shape = list(map(max, op.static_output_shape.get_values(), shape_of(op.result.type)))
    for size, group in zip(source, op.reassociation, strict=False):
        axes = [axis.value.data for axis in group]
        unknown = [axis for axis in axes if shape[axis] == DYNAMIC_INDEX]
        rest = prod(shape[axis] for axis in axes if axis not in unknown)
        if size != DYNAMIC_INDEX and len(unknown) == 1:
            shape[unknown.pop()] = size // rest
        if size != DYNAMIC_INDEX and not unknown and prod(shape[axis] for axis in axes) != size:
            raise ValueError(f"an axis of size {size} cannot be split in this way")
    if len(op.operands) == 1:
        op.properties["static_output_shape"] = DenseArrayBase.from_list(i64, shape)
    return tuple(shape)
