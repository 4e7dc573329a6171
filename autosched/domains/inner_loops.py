"""Whether the rewrites that cut a kernel's instructions apply: each gives a reason, or None."""

from dataclasses import dataclass
from math import prod

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, i32, i64
from xdsl.ir import BlockArgument, Operation, SSAValue

from autosched.domains.legality import describe, why_not_reorder
from autosched.domains.value_ranges import RangeAnalysis
from autosched.ir.analysis.access import ACCESSING, Load, Store, accesses_of, is_pure
from autosched.ir.analysis.loops import (
    Loop,
    function_around,
    loops_in,
    name_of,
    perfect_nest,
    statements,
    var_of,
)
from autosched.ir.analysis.memo import memoized
from autosched.ir.analysis.views import root_of
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect.accumulation import accumulation_of, product_of
from autosched.ir.dialect.cnm import BYTEWISE
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.effects import origin_of, users_of, writes
from autosched.ir.dialect.kernel import accesses_to, has_staging
from autosched.ir.dialect.ranges import (
    NarrowType,
    Range,
    narrowest,
    range_of,
    range_of_constant,
)
from autosched.ir.dtypes import dtype_of, element_of

_PRODUCTS = Kinds(arith.MuliOp)


def why_not_unroll(compute: ComputeOp, loop: Loop) -> str | None:
    """A loop with others inside is jammed: its iterations run side by side in the innermost."""
    nest, reason = [loop, *perfect_nest(loop.body.block)], None
    if has_staging(loop):
        reason = "it stages data; unroll a loop inside the staged tile"
    elif loops_in(nest[-1]):
        reason = "the loops inside it are not one perfect nest"
    elif len(nest) > 1 and any(op.regions for op in nest[-1].body.block.ops):
        reason = "the loops inside it hold a branch, or a data-dependent loop"
    elif len(nest) > 1:
        reason = why_not_reorder(compute, nest, [*nest[1:], loop])
    return reason and f"cannot unroll {describe(compute, var_of(loop))}: {reason}"


def known_range(memory: SSAValue) -> Range | None:
    """Return the range of all that a memref holds. A promise ends where an argument is written."""
    if isinstance(memory, BlockArgument) and any(writes(op, memory) for op in users_of(memory)):
        return None
    return range_of_constant(memory) or range_of(memory)


def narrow_type(operand: Operand) -> NarrowType | None:
    ends = known_range(origin_of(operand.host))
    return ends and narrowest(ends, dtype_of(operand.host.type).itemsize)


def why_not_narrow(compute: ComputeOp, number: int) -> str | None:
    operand, reason = compute.distribution[number], None
    if operand.is_output:
        reason = "it is an output"
    elif not isinstance(element_of(operand.host.type), IntegerType):
        reason = "it does not hold integers"
    elif narrow_type(operand) is None:
        reason = "its values are not known to fit 8 or 16 bits; see workload.ranges"
    elif not operand.window.offset.bounded:
        reason = "its map has a symbol that is no loop variable"
    elif any(not isinstance(a.op, Load) for a in accesses_to(compute.kernel.args[number], compute)):
        reason = "it is staged already"
    return reason and f"cannot narrow {name_of(root_of(operand.host))}: {reason}"


def wide_products(kernel: Operation) -> list[arith.MuliOp]:
    """Return the products of two loaded `i32` values that are only summed."""
    sums = (accumulation_of(op) for op in ACCESSING.within(kernel))
    terms = (
        term
        for found in sums
        if found and found.combiner.op is arith.AddiOp
        for term in found.terms
    )
    return [
        op
        for term in terms
        if isinstance(op := term.owner, arith.MuliOp) and term.type == i32 and term.has_one_use()
        if all(isinstance(factor.owner, Load) for factor in op.operands)
    ]


def drop_stale_bytewise(kernel: Operation) -> None:
    """Unmark each product that a later step has changed, so that it may no longer be bytewise."""
    for product in _PRODUCTS.within(kernel):
        if not all(isinstance(factor.owner, Load) for factor in product.operands):
            product.attributes.pop(BYTEWISE, None)


@memoized
def _ranges_in(function: Operation) -> RangeAnalysis:
    return RangeAnalysis(function)


def narrowable_products(compute: ComputeOp) -> dict[arith.MuliOp, list[Range]]:
    """Return the `i64` products whose values are known to fit `i32`, with their factors' ranges."""
    products = _PRODUCTS.within(compute)
    if not (products := [op for op in products if op.result.type == i64]):
        return {}
    analysis, found = _ranges_in(function_around(compute)), dict[arith.MuliOp, list[Range]]()
    for op in products:
        *factors, (low, high) = filter(None, map(analysis.of, (*op.operands, op.result)))
        if low >= -(1 << 31) and high < 1 << 31:
            found[op] = factors
    return found


@dataclass(frozen=True)
class Factor:
    """A factor `value + offset` or `value - offset`, whose offset is the same in all iterations."""

    value: SSAValue
    offset: SSAValue | None = None
    subtracts: bool = False


@dataclass(frozen=True)
class ScaledSum:
    """A kernel that does nothing but sum a product of scales and of one or two `Factor`s."""

    store: Store
    term: SSAValue
    scales: list[SSAValue]
    factors: list[Factor]


def scaled_sum(compute: ComputeOp) -> ScaledSum | None:
    """Return the kernel as such a sum of integers, if it has a scale or an offset."""
    nest, operands = perfect_nest(compute.kernel), compute.distribution
    if not nest or len(compute.outputs) != 1 or prod(operands[-1].shape) != 1:
        return None
    work = statements(nest[-1].body.block)
    store = work.pop() if work else None
    if not isinstance(store, Store) or (found := accumulation_of(store)) is None:
        return None
    inputs = compute.kernel.args[:-1]
    loads = [op for op in work if isinstance(op, Load) and op is not found.load]
    is_plain = all(is_pure(op) or isinstance(op, Load) for op in work) and all(
        op.memref in inputs and accesses_of(op)[0].in_bounds for op in loads
    )
    is_apart = all(
        o.window.offset.bounded and o.window.root is not operands[-1].window.root
        for o in operands[:-1]
    )
    if (
        found.combiner.op is not arith.AddiOp
        or len(found.terms) != 1
        or not (is_plain and is_apart)
    ):
        return None
    (term,) = found.terms
    varying: set[SSAValue] = {loop.body.block.args[0] for loop in nest}
    for op in work:
        varying.update(op.results if varying.intersection(op.operands) else ())
    product = product_of(term, store)[0]
    scales = [value for value in product if value not in varying]
    factors = [_factor(value, varying) for value in product if value in varying]
    gains = scales or any(factor.offset for factor in factors)
    is_bounded = operands[-1].window.offset.bounded
    return (
        ScaledSum(store, term, scales, factors)
        if gains and is_bounded and 1 <= len(factors) <= 2
        else None
    )


def _factor(value: SSAValue, varying: set[SSAValue]) -> Factor:
    op = value.owner
    if isinstance(op, arith.AddiOp | arith.SubiOp) and op.rhs not in varying:
        return Factor(op.lhs, op.rhs, isinstance(op, arith.SubiOp))
    if isinstance(op, arith.AddiOp) and op.lhs not in varying:
        return Factor(op.rhs, op.lhs)
    return Factor(value)


def why_not_factor_out(compute: ComputeOp) -> str | None:
    if scaled_sum(compute) is None:
        return (
            "cannot factor out: the kernel must be one sum of integers, such as that of "
            "s * (a - z) * b, with a zero point or a scale that is the same in all its iterations"
        )
    return None
