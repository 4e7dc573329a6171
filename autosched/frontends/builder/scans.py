"""The ops whose iterations run in order: prefix sums, compaction and binary search."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import arith, scf, tensor
from xdsl.dialects.builtin import AffineMapAttr, TensorType, i1, i8, i32, i64
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Block, Region, SSAValue
from xdsl.ir.affine import AffineExpr, AffineMap
from xdsl.rewriter import InsertPoint

from autosched.frontends.builder.program import build_filled, build_loops, current
from autosched.frontends.builder.shapes import axis_of, reshape, static_shape
from autosched.frontends.builder.tensors import (
    Tensor,
    binary_op,
    first_of_one_dtype,
    holds_floats,
    tensor_value,
)
from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import build_index
from autosched.ir.dtypes import INDEX, computed_in, element_of
from autosched.ir.scalars import build_constant, build_conversion
from autosched.passes.generic import build_extract, build_generic, projection


def cumsum(x: Tensor, axis: int | None = None) -> Tensor:
    """As `numpy.cumsum`, in the dtype of `x`."""
    if axis is None:
        return prefix_sums(reshape(x, [-1]), 0)
    return prefix_sums(x, axis_of(axis, len(static_shape(x))))


def prefix_sums(x: Tensor, axis: int, exclusive: bool = False, reverse: bool = False) -> Tensor:
    """A `linalg.generic` that reduces the axis, and also yields each total on the way."""
    shape, add, element = static_shape(x), binary_op("+", x), element_of(tensor_value(x).type)
    rank, wide = len(shape), computed_in(element)
    kept = [n for n in range(rank) if n != axis]
    inputs, indices = [tensor_value(x)], [AffineExpr.dimension(n) for n in range(rank)]
    if reverse:
        indices[axis] = indices[axis] * -1 + (shape[axis] - 1)
    maps = [AffineMapAttr(AffineMap(rank, 0, tuple(indices)))]
    if reverse:  # Linalg takes the length of each loop from an operand.
        inputs.append(build_filled(TensorType(i8, [shape[axis]]), 0))
        maps.append(projection(rank, [axis]))
    outputs = [
        build_filled(TensorType(element, shape), None),
        build_filled(TensorType(wide, [shape[n] for n in kept]), 0),
    ]
    block = Block(arg_types=[element_of(value.type) for value in (*inputs, *outputs)])
    body, old = Builder(InsertPoint.at_end(block)), block.args[-1]
    new = body.insert(add(old, build_conversion(body, block.args[0], wide))).results[0]
    body.insert(YieldOp(build_conversion(body, old if exclusive else new, element), new))
    maps += [maps[0], projection(rank, kept)]
    return Tensor(build_generic(current().builder, inputs, outputs, maps, Region(block))[0])


def compress(condition: Tensor, x: Tensor) -> tuple[Tensor, Tensor]:
    """The elements of a vector where a comparison holds, and their count as an `i32`.

    They are in order, and zeros fill them up to the length of `x`.
    """
    shape, host = static_shape(x), current().builder
    if element_of(tensor_value(condition).type) != i1:
        raise ValueError(f"the condition must be a comparison, not {condition}")
    if len(shape) != 1 or condition.shape != shape or shape[0] >= 1 << 31:
        raise ValueError(f"expected two vectors of one length below 2^31, not {condition} and {x}")
    block = Block(arg_types=[INDEX, tensor_value(x).type, i32])
    body, (position, kept, count) = Builder(InsertPoint.at_end(block)), block.args
    keep = build_extract(body, tensor_value(condition), [position])
    then = Builder(InsertPoint.at_end(taken := Block()))
    element = build_extract(then, tensor_value(x), [position])
    slot = build_conversion(then, count, INDEX)
    then.insert(scf.YieldOp(then.insert(tensor.InsertOp(element, kept, [slot]))))
    branch = body.insert(scf.IfOp(keep, [kept.type], [taken], [Block([scf.YieldOp(kept)])]))
    advanced = body.insert(arith.AddiOp(count, build_conversion(body, keep, i32)))
    body.insert(scf.YieldOp(branch.results[0], advanced))
    bounds = [build_index(host, Expr.of(n)) for n in (0, shape[0], 1)]
    initial = build_filled(kept.type, 0), build_constant(host, 0, i32)
    values, total = host.insert(scf.ForOp(bounds[0], bounds[1], bounds[2], initial, block)).res
    boxed = tensor.InsertOp(total, build_filled(TensorType(i32, []), None), [])
    return Tensor(values), Tensor(host.insert(boxed).result)


def searchsorted(sorted: Tensor, queries: Tensor) -> Tensor:
    """As `numpy.searchsorted`: for each query, how many elements of a sorted vector are less."""
    first_of_one_dtype([sorted, queries])
    shape, less = static_shape(sorted), binary_op("<", sorted)
    if len(shape) != 1:
        raise ValueError(f"the sorted values must be a vector, not {sorted}")
    counter, steps = i32 if shape[0] < 1 << 30 else i64, shape[0].bit_length()

    def precedes(builder: Builder, place: SSAValue, query: SSAValue) -> SSAValue:
        element = build_extract(
            builder, tensor_value(sorted), [build_conversion(builder, place, INDEX)]
        )
        found = builder.insert(less(element, query)).results[0]
        if not holds_floats(sorted):
            return found
        # NaNs sort last.
        is_last = builder.insert(arith.CmpfOp(query, query, "uno"))
        is_number = builder.insert(arith.CmpfOp(element, element, "ord"))
        return builder.insert(arith.SelectOp(is_last, is_number, found)).result

    def search(builder: Builder, arguments: Sequence[SSAValue]) -> SSAValue:
        """Advance the last place that is known to precede the query, by strides that halve."""
        block = Block(arg_types=[INDEX, counter, counter])
        body, (_, known, stride) = Builder(InsertPoint.at_end(block)), block.args
        end, one = (build_constant(body, n, counter) for n in (shape[0] - 1, 1))
        probe = body.insert(arith.MinSIOp(body.insert(arith.AddiOp(known, stride)), end)).result
        chosen = body.insert(arith.SelectOp(precedes(body, probe, arguments[0]), probe, known))
        body.insert(scf.YieldOp(chosen, body.insert(arith.ShRUIOp(stride, one))))
        start, stop, step = (build_index(builder, Expr.of(n)) for n in (0, steps, 1))
        initial = [build_constant(builder, n, counter) for n in (-1, 1 << steps - 1)]
        last = builder.insert(scf.ForOp(start, stop, step, initial, block)).res[0]
        count = builder.insert(arith.AddiOp(last, build_constant(builder, 1, counter))).result
        return build_conversion(builder, count, i64)

    loops = range(len(queries.shape))
    return Tensor(build_loops([(tensor_value(queries), loops)], loops, i64, search))
