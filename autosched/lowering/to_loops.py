"""Lowered IR as plain loops on memrefs, which MLIR's own tools can run."""

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, bufferization, func, memref
from xdsl.dialects.builtin import FunctionType, TensorType
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from autosched.ir.analysis.access import build_load, build_store
from autosched.ir.analysis.expr import Expr, box, exprs
from autosched.ir.analysis.loops import before, build_nest, erase, move, statements, terminator_of
from autosched.ir.analysis.views import reshape
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import buffer_type, dims_of
from autosched.ir.dialect.kernel import (
    Allocation,
    accesses_to,
    build_buffer,
    is_staged,
    move_local,
    redirect_all,
)
from autosched.ir.dtypes import element_of, memref_type, shape_of
from autosched.ir.scalars import build_constant, constant_of
from autosched.passes.normalize import expand_copy, remove_dead_code


def lower_to_loops(function: func.FuncOp) -> None:
    """Each buffer becomes one memref for all its copies. Tensors become memrefs throughout."""
    _remove_tensors(function)
    for op in [op for op in function.walk() if isinstance(op, memref.CopyOp | FillOp)]:
        expand_copy(op)
    remove_dead_code(function)
    memrefs: dict[SSAValue, SSAValue] = {}
    ops = [op for op in function.walk() if op.dialect_name() == "cnm"]
    for op in ops:
        _lower(op, memrefs)
    for op in reversed(ops):
        if not isinstance(op, cnm.TerminatorOp):
            erase(op)
    # A compute that was staged and then left on the host still has its tiles.
    for tile in [op.memref for op in function.walk() if isinstance(op, Allocation)]:
        if is_staged(tile):
            move_local(tile, accesses_to(tile, function), None)
    for op in function.walk():
        op.attributes = {k: v for k, v in op.attributes.items() if not k.startswith("cnm.")}
    function.arg_attrs = None


def _lower(op: Operation, memrefs: dict[SSAValue, SSAValue]) -> None:
    match op:
        case cnm.AllocOp():
            type, name = buffer_type(op.result), op.result.name_hint
            memrefs[op.result] = build_buffer(before(op), type.element_type, type.full_shape, name)
        case cnm.RegroupOp():
            shape = buffer_type(op.result).full_shape
            memrefs[op.result] = reshape(before(op), memrefs[op.source], shape)
        case cnm.SetZeroOp():
            type = buffer_type(op.buffer)
            points = box("all", type.full_shape)
            builder, at = build_nest(before(op), points)
            zero = build_constant(builder, 0, type.element_type)
            build_store(builder, zero, memrefs[op.buffer], at(exprs(points)))
        case cnm.Transfer():
            type = buffer_type(op.buffer)
            tile = box("tile", type.get_shape())
            builder, at = build_nest(before(op), (*type.holders, *tile))
            host = op.host, at([*op.indices, *exprs(tile)])
            device = memrefs[op.buffer], at(exprs((*type.holders, *tile)))
            source, target = (host, device) if isinstance(op, cnm.ScatterOp) else (device, host)
            build_store(builder, build_load(builder, *source), *target)
        case cnm.LaunchOp():
            _lower_launch(op, memrefs)
        case _:
            pass


def _lower_launch(launch: cnm.LaunchOp, memrefs: dict[SSAValue, SSAValue]) -> None:
    """Leaves run one after another, so one allocation serves them all for each tile."""
    for local in [op for op in launch.walk() if isinstance(op, Allocation)]:
        old = local.memref
        new = build_buffer(before(launch), element_of(old.type), shape_of(old.type), old.name_hint)
        redirect_all(accesses_to(old, launch), new, lambda access: access.indices)
        erase(local)
    builder, at = build_nest(before(launch), dims_of(launch.hierarchy))
    for argument, buffer in zip(launch.body.block.args, launch.buffers, strict=True):
        leaf = at(exprs(buffer_type(buffer).holders))
        accesses = accesses_to(argument, launch)
        redirect_all(accesses, memrefs[buffer], lambda access, leaf=leaf: [*leaf, *access.indices])
    move(statements(launch.body.block), builder)


def _remove_tensors(function: func.FuncOp) -> None:
    for argument in function.args:
        if isinstance(argument.type, TensorType):
            type = memref_type(element_of(argument.type), shape_of(argument.type))
            Rewriter.replace_value_with_new_type(argument, type)
    for op in list(function.walk()):
        if isinstance(op, arith.ConstantOp) and isinstance(op.result.type, TensorType):
            Rewriter.replace_op(op, [], [_stored(before(op), op.result)])
        elif isinstance(op, bufferization.ToBufferOp | bufferization.ToTensorOp):
            Rewriter.replace_op(op, [], [op.operands[0]])
    end = terminator_of(function.body.block)
    function.function_type = FunctionType.from_lists(
        function.body.block.arg_types, end.operand_types
    )


def _stored(builder: Builder, constant: SSAValue) -> SSAValue:
    """A memref that holds a dense constant."""
    data = constant_of(constant)
    assert data is not None
    element = element_of(constant.type)
    buffer = build_buffer(builder, element, data.shape, constant.name_hint)
    for at, number in np.ndenumerate(data):
        build_store(builder, build_constant(builder, number, element), buffer, [*map(Expr.of, at)])
    return buffer
