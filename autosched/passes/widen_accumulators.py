"""Accumulating the sums and products of a half type in f32.

A sum that is rounded to f16 after each term stops growing at 2048, and its value depends on the
order of its terms. So the accumulator is widened, and only the total is rounded:

    %y = generic outs(%init : f16) { addf(%acc, mulf(%a, %b)) }

    %wide = generic { extf %init }
    %sum  = generic outs(%wide : f32) { addf(%acc, mulf(extf %a, extf %b)) }
    %y    = generic { truncf %sum }

The front ends do this to linalg's reductions, and to the loop nests that update a tensor. Any
other loop runs in its order, and rounds as it is written.
"""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import arith, func, math, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.dialects.linalg.ops import FillOp, GenericOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from autosched.ir.analysis.access import erase_unused, is_pure
from autosched.ir.analysis.loops import before, replace_uses, terminator_of
from autosched.ir.analysis.tensor_nests import TensorNest, tensor_nest
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.accumulation import flatten
from autosched.ir.dialect.kernel import build_buffer, is_in_kernel
from autosched.ir.dtypes import computed_in, element_of, is_half, shape_of
from autosched.ir.scalars import build_constant, build_conversion, constant_of
from autosched.passes.generic import build_cast, build_empty_like
from autosched.passes.infer_shapes import is_open

_STEPS = (arith.AddfOp, arith.SubfOp, arith.MulfOp, math.FmaOp)


def widen_accumulators(function: func.FuncOp) -> None:
    """Widen each accumulator of a half type, except in hand-written kernels."""
    for op in list(function.walk()):
        if isinstance(op, GenericOp):
            for number in range(len(op.outputs)):
                if _accumulates_in_half(op, number):
                    _widen_output(op, number)
        elif op.results and is_half(op.results[0].type) and (nest := tensor_nest(op)):
            _widen_nest(nest)


def _steps_of(value: SSAValue, block: Block) -> list[Operation]:
    """Return the sums and products that serve only to compute `value`, in the block's order."""
    found: list[Operation] = []
    flatten(value, _STEPS, terminator_of(block), found)
    return [op for op in block.ops if op in found]


def _operands_of(steps: Sequence[Operation]) -> set[SSAValue]:
    return {operand for step in steps for operand in step.operands}


def _accumulates_in_half(op: GenericOp, number: int) -> bool:
    output, position, block = op.outputs[number], len(op.inputs) + number, op.body.block
    if not is_half(output.type) or is_in_kernel(op):
        return False
    if not isinstance(output.type, TensorType):
        roots = [root_of(operand) for inner in op.walk() for operand in inner.operands]
        if is_open(output.type) or roots.count(root_of(output)) > 1:
            return False  # Another operand would not see the updates.
    output_map = op.indexing_maps.data[position].data
    reduces = len(output_map.results) < output_map.num_dims or not all(
        output_map.used_dims_bit_vector()
    )
    steps = _steps_of(terminator_of(block).operands[number], block)
    return reduces and block.args[position] in _operands_of(steps)


def _widen_steps(steps: Sequence[Operation], accumulators: Sequence[SSAValue]) -> None:
    """Compute the steps in the wide type, to which the accumulators change too."""
    half = accumulators[0].type
    wide = computed_in(half)
    for accumulator in accumulators:
        others = [use for use in accumulator.uses if use.operation not in steps]
        widened = Rewriter.replace_value_with_new_type(accumulator, wide)
        for use in others:
            rounded = build_conversion(before(use.operation), widened, half)
            use.operation.operands[use.index] = rounded
    for step in steps:
        step.operands = [build_conversion(before(step), value, wide) for value in step.operands]
        Rewriter.replace_value_with_new_type(step.results[0], wide)
        if isinstance(step, math.FmaOp):  # The wide type holds the product of two halves.
            product = arith.MulfOp(step.a, step.b)
            Rewriter.replace_op(step, [product, arith.AddfOp(product, step.c)])


def _widen_output(op: GenericOp, number: int) -> None:
    output, position, block = op.outputs[number], len(op.inputs) + number, op.body.block
    _widen_steps(_steps_of(terminator_of(block).operands[number], block), [block.args[position]])
    if isinstance(output.type, TensorType):
        _widen_tensor(op, position, op.results[number])
        return
    wide = build_buffer(before(op), computed_in(output.type), shape_of(output.type), None)
    op.operands[position] = wide
    build_cast(_located(InsertPoint.before(op), op), output, wide)
    build_cast(_located(InsertPoint.after(op), op), wide, output)


def _widen_nest(nest: TensorNest) -> None:
    first, steps = nest.loops[0], _steps_of(nest.insert.scalar, nest.body)
    carried = [read.result for read in nest.reads if read.tensor is nest.insert.dest]
    if is_in_kernel(first):
        return
    if not _operands_of(steps).intersection(carried):
        return
    _widen_steps(steps, carried)
    wide = _widen_tensor(first, len(first.operands) - 1, first.results[0])
    variables = [loop.body.block.args[1] for loop in nest.loops]
    for value in (*variables, *(loop.results[0] for loop in nest.loops[1:]), nest.insert.result):
        Rewriter.replace_value_with_new_type(value, wide)


def _widen_tensor(op: Operation, position: int, result: SSAValue) -> Attribute:
    """Extend the operand that the op starts from, round its result, and return their new type."""
    initial, half = op.operands[position], element_of(result.type)
    wide = op.operands[position] = _extended(_located(InsertPoint.before(op), op), initial)
    _erase_if_unused(initial)
    uses, name = list(result.uses), result.name_hint
    total = Rewriter.replace_value_with_new_type(result, wide.type)
    total.name_hint = name and f"{name}_wide"
    builder = _located(InsertPoint.after(op), op)
    (rounded,) = build_cast(builder, total, build_empty_like(builder, total, half))
    rounded.name_hint = name
    replace_uses(uses, rounded)
    return wide.type


def _extended(builder: Builder, initial: SSAValue) -> SSAValue:
    """Return the tensor in the wide type. A tensor of one number needs no compute."""
    wide, owner = computed_in(initial.type), initial.owner
    is_static = not is_open(initial.type)
    sized = owner.outputs[0] if isinstance(owner, FillOp) and not is_static else initial
    empty = build_empty_like(builder, sized, wide)
    if not isinstance(owner, FillOp):
        return build_cast(builder, initial, empty)[0]
    if (number := constant_of(owner.inputs[0])) is None:
        filler = build_conversion(builder, owner.inputs[0], wide)
    else:
        filler = build_constant(builder, float(number), wide)
    return builder.insert(FillOp([filler], [empty], [empty.type])).res[0]


def _erase_if_unused(value: SSAValue) -> None:
    erase_unused(value, lambda op: isinstance(op, FillOp | tensor.EmptyOp) or is_pure(op))


def _located(point: InsertPoint, origin: Operation) -> Builder:
    """Return a builder whose ops take the place in the user's file of `origin`."""

    def locate(op: Operation) -> None:
        op.location = origin.location

    return Builder(point, operation_insertion_handler=[locate])
