"""Refusing, by name and place, what autosched cannot run."""

from math import prod

from xdsl.dialects import affine, arith, func, memref, scf, tensor
from xdsl.dialects.builtin import (
    MemRefType,
    StridedLayoutAttr,
)
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Operation

from autosched.domains.locks import why_not_locked
from autosched.domains.repeated_layers import distinct_ops
from autosched.errors import InputError
from autosched.ir.analysis.access import Load, Store
from autosched.ir.analysis.expr import Expr, box, exprs, from_map
from autosched.ir.analysis.loops import (
    ancestors,
    index_of,
    indices_of,
    name_of,
    ranges_of,
    terminator_of,
)
from autosched.ir.analysis.views import View, indices_in_source, kept_axes, layout_of
from autosched.ir.dialect import verifiers
from autosched.ir.dialect.caches import cache_of
from autosched.ir.dialect.effects import effects_of, origin_of, resident_arguments
from autosched.ir.dialect.kernel import Kernel
from autosched.ir.dtypes import INDEX, element_of, row_major, shape_of
from autosched.ir.text.mlir import blaming, error_at
from autosched.passes.unsupported import MAX_ELEMENTS, unsupported_ops
from autosched.passes.windows import Slice

MAX_TRIPS = 1 << 32


def check_supported(function: func.FuncOp) -> None:
    ops = distinct_ops(function)
    if unsupported_ops(function, ops):  # The message names the places in all layers.
        raise InputError(unsupported_ops(function, function.walk()))
    for argument in function.args:
        with blaming(function):
            cache_of(argument)
        if isinstance(argument.type, MemRefType) and not _may_be_contiguous(argument.type):
            raise error_at(function, f"{name_of(argument)} must be contiguous, not {argument.type}")
    for op in ops:
        with blaming(op):
            for span in ranges_of(op) or ():
                if span.step < 1 or max(abs(span.start), abs(span.stop)) > MAX_ELEMENTS:
                    raise ValueError("the step must be positive, and the bounds within 2^48")
                if len(span) > MAX_TRIPS:
                    raise ValueError(f"its {len(span):,} trips are past the limit of 2^32")
            is_index = isinstance(op, arith.ConstantOp) and op.result.type == INDEX
            if is_index and not -(1 << 63) <= index_of(op.results[0]).constant < 1 << 63:
                raise ValueError("an index has 64 bits")
            if isinstance(op, View):
                layout_of(op.results[0])
            if isinstance(op, Slice):
                check_slice(op)
            if isinstance(op, LinalgStructuredOperation | scf.IfOp):
                _check_yields(op)
            if isinstance(op, affine.LoadOp | affine.StoreOp):
                from_map(op.map.data, indices_of(op.indices))
            if isinstance(op, affine.ApplyOp):
                index_of(op.result)


def check_slice(op: Slice) -> None:
    extracts = isinstance(op, tensor.ExtractSliceOp)
    whole, part = (op.source, op.result) if extracts else (op.result, op.source)
    rank = len(shape_of(whole.type))
    if {len(op.static_offsets), len(op.static_sizes), len(op.static_strides)} != {rank}:
        raise ValueError(f"{whole.type} takes {rank} offsets, sizes and strides")
    if op.sizes or op.strides:
        raise ValueError("its sizes and strides must be constants")
    if element_of(part.type) != element_of(whole.type):
        raise ValueError(f"a slice of a {whole.type} cannot be a {part.type}")
    kept_axes(op.static_sizes.get_values(), shape_of(part.type))


def _check_yields(op: LinalgStructuredOperation | scf.IfOp) -> None:
    values = op.results if isinstance(op, scf.IfOp) else op.outputs
    expected = [element_of(value.type) for value in values]
    for region in op.regions:
        found = terminator_of(region.block).operand_types if region.blocks else []
        if list(found) != expected:
            raise ValueError(f"it must yield ({', '.join(map(str, expected))})")


def _may_be_contiguous(type: MemRefType) -> bool:
    if not isinstance(type.layout, StridedLayoutAttr):
        return type.get_strides() is not None
    strides = zip(type.layout.get_strides(), row_major(type.get_shape()), strict=True)
    return not type.get_offset() and all(stated in (None, stride) for stated, stride in strides)


def check_accesses(function: func.FuncOp) -> None:
    """Refuse views and accesses that are certain to leave their memref, and writes to constants."""
    for op in function.walk():
        if isinstance(op, View | Load | Store):
            with blaming(op):
                _check_access(op)
        elif isinstance(op, Kernel) and (reason := why_not_locked(op)):
            raise error_at(op, reason)
    resident = set(resident_arguments(function))
    for written in map(origin_of, effects_of(function)[1]):
        if written in resident:
            raise error_at(function, f"{name_of(written)} is written, so it cannot be resident")
        if not isinstance(written.type, MemRefType):
            raise error_at(function, f"the tensor {name_of(written)} is written through a memref")


def _check_access(op: Operation) -> None:
    guarded = any(isinstance(outer, scf.IfOp | scf.ForOp | scf.WhileOp) for outer in ancestors(op))
    if isinstance(op, View):
        layout = layout_of(op.results[0])
        points = exprs(box("view", layout.shape))
        if isinstance(op, memref.SubviewOp) and not guarded:
            verifiers.check_bounds(op.source, indices_in_source(op, points))
        address: Expr = layout.address(points)
        outside = address.low < 0 or address.high >= prod(shape_of(layout.root.type))
        if isinstance(op, memref.ReinterpretCastOp) and (
            outside or min(layout.strides, default=0) < 0
        ):
            raise ValueError(f"the view must lie inside {name_of(layout.root)}, and run forwards")
        return
    assert isinstance(op, Load | Store)
    indices = indices_of(op.indices)
    if isinstance(op, affine.LoadOp | affine.StoreOp):
        indices = from_map(op.map.data, indices)
    if len(indices) != len(shape_of(op.memref.type)):
        raise ValueError(f"{op.memref.type} does not take {len(indices)} indices")
    if not guarded:
        verifiers.check_bounds(op.memref, indices)
