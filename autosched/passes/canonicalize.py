"""Rewriting the ops that are other spellings of `linalg.generic`, of reshapes and of loops."""

from collections.abc import Sequence
from itertools import product

from xdsl.builder import Builder
from xdsl.dialects import arith, bufferization, func, scf, tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseResourceAttr, MemRefType, TensorType
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import Rewriter

from autosched.ir.analysis.access import build_copy
from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import before, build_index, move, statements, terminator_of
from autosched.ir.analysis.views import reshape
from autosched.ir.dialect import cnm
from autosched.ir.dialect.kernel import build_buffer
from autosched.ir.dtypes import ELEMENTS, INDEX, element_of, shape_of
from autosched.ir.scalars import build_constant, build_conversion, build_signless_cast
from autosched.ir.text.mlir import blaming
from autosched.ir.upstream.cinm import CinmOp
from autosched.ir.upstream.exported import (
    AssumeAlignmentOp,
    BitcastOp,
    GenerateOp,
    MemrefReshapeOp,
    ToMemrefOp,
    is_dynamic,
)
from autosched.ir.upstream.frameworks import LinalgExtOp, OptimizationBarrierOp, PackOp, UndefOp
from autosched.ir.upstream.named import NamedOp
from autosched.passes.cinm_to_linalg import expand_cinm
from autosched.passes.decompose_pack import decompose_pack
from autosched.passes.expand_extended import Extended, build_result
from autosched.passes.generalize_named import expand_named
from autosched.passes.generic import (
    Insertion,
    build_extract,
    build_from_indices,
    build_pointwise,
    build_reshape,
    build_tensor,
    build_updates,
)
from autosched.passes.in_place import update_in_place
from autosched.passes.iter_args import drop_results, store_branch_results, to_buffer
from autosched.passes.linalg_ext_to_loops import expand_linalg_ext


def respell_constants(function: func.FuncOp) -> None:
    """Make a `tensor.empty` of each `alloc_tensor`, and of each constant whose data was elided."""
    for op in list(function.walk()):
        elided = isinstance(op, arith.ConstantOp) and isinstance(op.value, DenseResourceAttr)
        if elided or (isinstance(op, bufferization.AllocTensorOp) and not op.copy):
            sizes = (
                [] if elided else op.operands[: shape_of(op.results[0].type).count(DYNAMIC_INDEX)]
            )
            empty = tensor.EmptyOp(sizes, op.results[0].type)
            empty.location = op.location
            Rewriter.replace_op(op, empty)


def respell(function: func.FuncOp) -> None:
    """Replace each op that has a canonical form by that form.

    Ops on unsupported types stay, so that one message can name them all.
    """
    for op in list(function.body.walk()):  # These would hide a chain of updates.
        is_hint = isinstance(op, bufferization.MaterializeInDestinationOp)
        if is_hint and op.result_types == op.operand_types[:1]:
            Rewriter.replace_op(op, [], op.operands[:1])
    update_in_place(function)
    for op in list(function.body.walk(region_first=True)):
        if any(element_of(x.type) not in ELEMENTS for x in (*op.operands, *op.results)):
            continue
        previous = op.prev_op
        with blaming(op):
            results = _respelt(op)
            if results is None:
                continue
            new = op.prev_op
            while new is not None and new is not previous:
                new.location = op.location
                for inner in new.walk():
                    inner.verify_()
                new = new.prev_op
            Rewriter.replace_op(op, [], results)


def _respelt(op: Operation) -> Sequence[SSAValue] | None:
    """Build the op's other spelling before it, if it has one, and return the results."""
    if isinstance(op, NamedOp):
        return {"tensor.gather": _gather, "tensor.scatter": _scatter}.get(op.name, expand_named)(op)
    if isinstance(op, CinmOp):
        return expand_cinm(op)
    if isinstance(op, AssumeAlignmentOp | OptimizationBarrierOp | bufferization.AllocTensorOp):
        return op.operands[: len(op.results)]
    if isinstance(op, UndefOp) and op.results[0].type in ELEMENTS:
        return [build_constant(before(op), 0, op.results[0].type)]
    if isinstance(op, cnm.BarrierOp):  # The device layout places them anew.
        return []
    if isinstance(op, FillOp) and op.inputs[0].type != (element := element_of(op.outputs[0].type)):
        number = build_signless_cast(before(op), op.inputs[0], element)
        return before(op).insert(FillOp([number], op.outputs, op.result_types)).res
    if isinstance(op, scf.ForOp):
        _drop_fixed_memrefs(op)
        return None
    return None if is_dynamic(op) else _respelt_static(op)


def _respelt_static(op: Operation) -> Sequence[SSAValue] | None:
    builder = before(op)
    match op:
        case PackOp():
            return decompose_pack(op)
        case LinalgExtOp():
            return expand_linalg_ext(op)
        case _ if isinstance(op, Extended):
            return [_extended_result(op, number) for number in range(2)]
        case scf.IfOp() if any(isinstance(type, TensorType) for type in op.result_types):
            return store_branch_results(op)
        case tensor.ReshapeOp():
            return [build_reshape(builder, op.source, shape_of(op.result.type))]
        case MemrefReshapeOp():
            return [reshape(builder, op.operands[0], shape_of(op.results[0].type))]
        case tensor.SplatOp():
            return builder.insert(FillOp([op.input], [_empty_result(op)], op.result_types)).res
        case tensor.FromElementsOp():
            result = _empty_result(op)
            for value, at in zip(
                op.elements, product(*map(range, shape_of(result.type))), strict=True
            ):
                indices = [build_index(builder, Expr.of(index)) for index in at]
                result = builder.insert(tensor.InsertOp(value, result, indices)).result
            return [result]
        case BitcastOp():
            return _pointwise(op, arith.BitcastOp)
        case GenerateOp():
            return _generate(op)
        case bufferization.CloneOp():
            copy = build_buffer(builder, element_of(op.input.type), shape_of(op.input.type), None)
            build_copy(builder, op.input, copy)
            return [copy]
        case bufferization.MaterializeInDestinationOp():
            if not op.results:
                build_copy(builder, to_buffer(builder, op.source), op.dest)
            return [op.source] if op.results else []
        case ToMemrefOp():
            return [to_buffer(builder, op.operands[0])]
        case _:
            on_tensors = len(op.results) == 1 and isinstance(op.results[0].type, TensorType)
    arithmetic = op.operands and op.dialect_name() in ("arith", "math")
    return _pointwise(op, type(op)) if on_tensors and arithmetic else None


def _drop_fixed_memrefs(loop: scf.ForOp) -> None:
    """Bufferization leaves loops that carry a memref, and yield it as it came."""
    carried, yielded = loop.body.block.args[1:], list(terminator_of(loop.body.block).operands)
    kept = list(loop.results)
    for old, first, new, result in zip(carried, loop.iter_args, yielded, loop.results, strict=True):
        if isinstance(new.type, MemRefType) and new in (old, first):
            old.replace_all_uses_with(first)
            result.replace_all_uses_with(first)
            kept.remove(result)
    if len(kept) < len(loop.results):
        drop_results(loop, kept).attributes = {}  # The fingerprints of stored runs lack them.


def _generate(op: GenerateOp) -> Sequence[SSAValue]:
    def element(builder: Builder, at: list[SSAValue]) -> SSAValue:
        block = op.regions[0].block
        for argument, index in zip(block.args, at, strict=True):
            argument.replace_all_uses_with(index)
        move(statements(block), builder)
        return terminator_of(block).operands[0]

    return [build_from_indices(before(op), _static_type(op), element)]


def _static_type(op: Operation) -> Attribute:
    if DYNAMIC_INDEX in shape_of(op.results[0].type):
        raise ValueError("its sizes must be constants")
    return op.results[0].type


def _empty_result(op: Operation) -> SSAValue:
    return build_tensor(before(op), _static_type(op))


def _pointwise(op: Operation, kind: type[Operation]) -> Sequence[SSAValue]:
    def body(builder: Builder, values: Sequence[SSAValue]) -> SSAValue:
        types = [values[-1].type]
        scalar = kind.create(operands=values[:-1], result_types=types, properties=op.properties)
        return builder.insert(scalar).results[0]

    return build_pointwise(before(op), op.operands, _empty_result(op), body)


def _extended_result(op: Extended, number: int) -> SSAValue:
    builder, type = before(op), op.result_types[number]
    if op.results[number].first_use is None:
        return op.operands[0]  # Any value stands for a result that nothing uses.
    if not isinstance(type, TensorType):
        return build_result(builder, op, number, *op.operands)

    def body(inner: Builder, values: Sequence[SSAValue]) -> SSAValue:
        return build_result(inner, op, number, *values[:2])

    return build_pointwise(builder, op.operands, build_tensor(builder, type), body)[0]


def _coordinates(
    builder: Builder, op: NamedOp, whole: SSAValue, at: Sequence[SSAValue]
) -> list[SSAValue]:
    """Where in `whole` the element `at` of a gather's result, or of a scatter's updates, lies.

    Its leading axes pick a row of the indices. The axes that they index are of size 1, or gone.
    """
    indices, rank = op.operands[-1], len(shape_of(whole.type))
    dims = list((op.setting("gather_dims") or op.setting("scatter_dims")).get_values())
    batch = len(shape_of(indices.type)) - 1
    rest = list(at[batch:])
    if shape_of(indices.type)[-1] != len(dims) or len(rest) not in (rank, rank - len(dims)):
        raise ValueError(f"its types do not suit the indexed axes {dims}")
    if len(rest) == rank:
        rest = [value for axis, value in enumerate(rest) if axis not in dims]
    for number, axis in enumerate(dims):
        key = build_extract(builder, indices, [*at[:batch], build_index(builder, Expr.of(number))])
        rest.insert(axis, build_conversion(builder, key, INDEX))
    return rest


def _gather(op: NamedOp) -> Sequence[SSAValue]:
    def element(builder: Builder, at: list[SSAValue]) -> SSAValue:
        return build_extract(builder, op.operands[0], _coordinates(builder, op, op.operands[0], at))

    return [build_from_indices(before(op), _static_type(op), element)]


def _scatter(op: NamedOp) -> Sequence[SSAValue]:
    updates, initial, _ = op.operands
    if DYNAMIC_INDEX in shape_of(updates.type):
        raise ValueError("its sizes must be constants")

    def update(builder: Builder, _: SSAValue, at: list[SSAValue]) -> Insertion:
        return build_extract(builder, updates, at), _coordinates(builder, op, initial, at)

    return [build_updates(before(op), initial, shape_of(updates.type), update)]
