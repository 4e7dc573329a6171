"""IREE's and torch-mlir's `scatter` and `scan`, as loop nests that update a tensor."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import arith, tensor
from xdsl.dialects.builtin import TensorType, i1
from xdsl.ir import SSAValue

from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import before, build_index, statements, terminator_of
from autosched.ir.dtypes import INDEX, Shape, dtype_of, element_of, is_float, shape_of
from autosched.ir.scalars import build_constant, build_conversion
from autosched.ir.upstream.frameworks import LinalgExtOp
from autosched.passes.generic import Insertion, build_extract, build_updates


def expand_linalg_ext(op: LinalgExtOp) -> Sequence[SSAValue]:
    """Build the op's loops before it, and return the results. Raises ValueError."""
    counts = (3, 4) if op.name == "iree_linalg_ext.scatter" else (3,)
    if len(op.operands) not in counts or not all(
        isinstance(t, TensorType) for t in op.operand_types
    ):
        raise ValueError("it takes three tensors")
    outputs = op.operands[1:] if op.is_scan else op.operands[-1:]
    if list(op.result_types) != [output.type for output in outputs]:
        raise ValueError("its results must have the types of its outs")
    element, block = element_of(op.operands[0].type), op.regions[0].block
    types = [*block.arg_types, *terminator_of(block).operand_types]
    if types != [element] * 3 or any(element_of(output.type) != element for output in outputs):
        raise ValueError(f"its outs must hold {element}, and its body must combine two into one")
    return _scan(op) if op.is_scan else _scatter(op)


def _combine(builder: Builder, op: LinalgExtOp, *operands: SSAValue) -> SSAValue:
    """Build a copy of the op's body on these operands, and return what it yields."""
    block = op.regions[0].block
    values: dict[SSAValue, SSAValue] = dict(zip(block.args, operands, strict=True))
    for inner in statements(block):
        builder.insert(inner.clone(values))
    result = terminator_of(block).operands[0]
    return values.get(result, result)


def _scatter(op: LinalgExtOp) -> Sequence[SSAValue]:
    """Each row of the indices says where a slice of the updates starts, on the mapped axes.

    IREE may leave out the axis of rows that hold one index, and may add a mask of the rows.
    """
    updates, indices, *masks, original = op.operands
    shape, rank, rows = shape_of(updates.type), len(shape_of(original.type)), shape_of(indices.type)
    axes = op.integers("dimension_map") or list(range(rows[-1] if rows else 1))
    has_columns = len(axes) > 1 or rows != shape[: max(len(shape) - rank + 1, 0)]
    batch = rows[:-1] if has_columns else rows
    if (has_columns and rows != (*batch, len(axes))) or batch != shape[: len(batch)]:
        raise ValueError(f"the indices must have a row of {len(axes)} for each update")
    if is_float(dtype_of(indices.type)) or any(m.type != TensorType(i1, batch) for m in masks):
        raise ValueError("the indices must be integers, and a mask needs an i1 for each update")
    unsliced = rank - len(shape[len(batch) :])
    if len(set(axes)) < len(axes) or not set(axes) <= set(range(rank)):
        raise ValueError(f"dimension_map must name {len(axes)} distinct axes below {rank}")
    if unsliced < 0 or not set(range(unsliced)) <= set(axes):
        raise ValueError("the indices and the updates' slices must cover each axis of the output")

    def update(builder: Builder, carried: SSAValue, at: list[SSAValue]) -> Insertion:
        row, place = at[: len(batch)], dict(enumerate(at[len(batch) :], unsliced))
        is_kept = build_extract(builder, masks[0], row) if masks else None
        for column, axis in enumerate(axes):
            columns = [build_index(builder, Expr.of(column))] if has_columns else []
            key = build_extract(builder, indices, [*row, *columns])
            if is_kept:  # The index of a row that is masked off may be out of range.
                zero = build_constant(builder, 0, key.type)
                key = builder.insert(arith.SelectOp(is_kept, key, zero)).result
            start = build_conversion(builder, key, INDEX)
            if axis in place:
                start = builder.insert(arith.AddiOp(start, place[axis])).result
            place[axis] = start
        target = [place[axis] for axis in range(rank)]
        new = build_extract(builder, updates, at)
        is_read = is_kept or op.regions[0].block.args[1].first_use is not None
        old = build_extract(builder, carried, target) if is_read else new
        value = _combine(builder, op, new, old)
        if is_kept:
            value = builder.insert(arith.SelectOp(is_kept, value, old)).result
        return value, target

    return [build_updates(before(op), original, shape, update)]


def _scan(op: LinalgExtOp) -> Sequence[SSAValue]:
    """An exclusive scan starts from the accumulator. The accumulator ends as the last slice."""
    host, (source, output, accumulator) = before(op), op.operands
    if op.setting("dimension") is None or op.setting("inclusive") is None:
        raise ValueError("it needs dimension(…) and inclusive(…)")
    (axis,), shape = op.integers("dimension"), shape_of(source.type)
    is_inclusive = any(op.integers("inclusive"))
    if not 0 <= axis < len(shape):
        raise ValueError(f"{source.type} has no axis {axis}")
    if output.type != source.type or shape_of(accumulator.type) != shape[:axis] + shape[axis + 1 :]:
        raise ValueError(f"its outs must have the input's shape, with and without axis {axis}")
    zeros, ones = [0] * len(shape), [1] * len(shape)

    def with_axis(numbers: Sequence[int], number: int) -> Shape:
        return (*numbers[:axis], number, *numbers[axis + 1 :])

    def slice_of(whole: SSAValue, index: int) -> SSAValue:
        offsets, sizes = with_axis(zeros, index), with_axis(shape, 1)
        cut = tensor.ExtractSliceOp(whole, offsets, sizes, ones, accumulator.type)
        return host.insert(cut).result

    def update(builder: Builder, carried: SSAValue, at: list[SSAValue]) -> Insertion:
        successor = builder.insert(arith.AddiOp(at[axis], build_index(builder, Expr.of(1))))
        target = [*at[:axis], successor.result, *at[axis + 1 :]]
        total = build_extract(builder, carried, at)
        term = build_extract(builder, source, target if is_inclusive else at)
        return _combine(builder, op, total, term), target

    first = slice_of(source, 0) if is_inclusive else accumulator
    start = tensor.InsertSliceOp.from_static_parameters(first, output, zeros, with_axis(shape, 1))
    result = host.insert(start).result
    if shape[axis] == 1:
        return [result, accumulator]
    result = build_updates(host, result, with_axis(shape, shape[axis] - 1), update)
    return [result, slice_of(result, shape[axis] - 1)]
