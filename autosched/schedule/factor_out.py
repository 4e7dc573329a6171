from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import prod

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from autosched.domains.inner_loops import Factor, ScaledSum, scaled_sum, why_not_factor_out
from autosched.ir.analysis.access import Load, accesses_of, build_load, build_store
from autosched.ir.analysis.expr import Expr, Var, exprs
from autosched.ir.analysis.loops import (
    after,
    before,
    build_index,
    build_nest,
    index_of,
    perfect_nest,
    var_of,
)
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.kernel import with_window
from autosched.ir.dtypes import shape_of, wrapped
from autosched.ir.scalars import build_constant
from autosched.schedule.host_parts import build_filled_buffer, drop_unused_operands
from autosched.schedule.step import Step, refuse

Indexing = Callable[[Sequence[Expr]], list[Expr]]


@dataclass(frozen=True)
class FactorOut(Step):
    """Take the zero points and the scales out of a sum of integers. Wrapping keeps that exact.

    The kernel sums the bare products. The host sums each factor that the other's zero point
    multiplies, once if it is resident, and then corrects the result.

    y += s * sum((a - z) * b)   ==>   t = sum(a * b);  y += s * (t - z * sum(b))
    """

    def rewrite(self, compute: ComputeOp) -> None:
        refuse(why_not_factor_out(compute))
        found = scaled_sum(compute)
        assert found is not None
        *inputs, output = compute.distribution
        host, element = _Host(compute), found.term.type
        bare = build_filled_buffer(
            before(compute), element, shape_of(output.window.root.type), "products", 0
        )
        window = replace(output.window, root=bare)
        products = with_window(compute, replace(output, host=bare), window)
        _correct(host, found, output, products)
        product, *others = (factor.value for factor in found.factors)
        user = found.store.value.owner
        assert isinstance(user, Operation)
        for other in others:
            product = before(user).insert(arith.MuliOp(product, other)).result
        user.operands = [product if value is found.term else value for value in user.operands]
        compute.distribute(compute.hierarchy, [*inputs, products])
        drop_unused_operands(compute)


class _Host:
    """Computes values of a kernel on the host, from the operands as they lie there."""

    def __init__(self, compute: ComputeOp) -> None:
        self.compute = compute
        self.loops = [var_of(loop) for loop in perfect_nest(compute.kernel)]
        self._operands: dict[SSAValue, Operand] = dict(
            zip(compute.kernel.args, compute.distribution, strict=True)
        )

    def value(self, value: SSAValue, builder: Builder, at: Indexing) -> SSAValue:
        op = value.owner
        if not isinstance(op, Operation):
            return build_index(builder, *at([index_of(value)]))
        if isinstance(op, Load):
            (access,) = accesses_of(op)
            operand = self._operands[access.buffer]
            return build_load(builder, operand.host, at([*operand.indices, *access.indices]))
        operands = {operand: self.value(operand, builder, at) for operand in op.operands}
        return builder.insert(op.clone(operands)).results[0]

    def dims_of(self, value: SSAValue) -> set[Var]:
        """Return the dimensions that a value varies with."""
        op = value.owner
        if isinstance(op, Load):
            return {*self._operands[op.memref].window.offset.vars} & {*self.compute.dims}
        operands = op.operands if isinstance(op, Operation) else ()
        return {dim for operand in operands for dim in self.dims_of(operand)}

    def total(self, value: SSAValue) -> tuple[SSAValue, tuple[Expr, ...]]:
        """Sum a value over the kernel's loops, before the compute. Return where the sums lie."""
        moving = self.dims_of(value)
        dims = [dim for dim in self.compute.dims if dim in moving]
        shape = tuple(dim.extent for dim in dims)
        sums = build_filled_buffer(before(self.compute), value.type, shape, "sums", 0)
        builder, at = build_nest(before(self.compute), [*dims, *self.loops])
        term = self.value(value, builder, at)
        total = builder.insert(arith.AddiOp(build_load(builder, sums, at(exprs(dims))), term))
        build_store(builder, total.result, sums, at(exprs(dims)))
        return sums, exprs(dims)


def _correct(host: _Host, found: ScaledSum, output: Operand, bare: Operand) -> None:
    """Add `scales * (t + p * sum(b) + q * sum(a) + n * p * q)` to the output, after the compute."""
    compute, element = host.compute, found.term.type
    first, second = found.factors[0], found.factors[-1]
    pairs = [(first, second), (second, first)] if len(found.factors) == 2 else []
    sums = [(own, host.total(other.value)) for own, other in pairs if own.offset]
    builder, at = build_nest(after(compute), compute.dims)

    def combine(
        op: type[arith.AddiOp | arith.SubiOp | arith.MuliOp], a: SSAValue, b: SSAValue
    ) -> SSAValue:
        return builder.insert(op(a, b)).result

    def times_offset(value: SSAValue, factor: Factor) -> SSAValue:
        assert factor.offset is not None
        return combine(arith.MuliOp, value, host.value(factor.offset, builder, at))

    origin = [Expr()] * len(output.shape)
    total = build_load(builder, bare.host, at([*bare.indices, *origin]))
    for factor, (buffer, indices) in sums:
        term = times_offset(build_load(builder, buffer, at(indices)), factor)
        total = combine(arith.SubiOp if factor.subtracts else arith.AddiOp, total, term)
    if all(factor.offset for factor in found.factors):
        count = wrapped(prod(loop.extent for loop in host.loops), element)
        term = reduce(times_offset, found.factors, build_constant(builder, count, element))
        is_negative = sum(factor.subtracts for factor in found.factors) % 2
        total = combine(arith.SubiOp if is_negative else arith.AddiOp, total, term)
    for scale in found.scales:
        total = combine(arith.MuliOp, total, host.value(scale, builder, at))
    place = at([*output.indices, *origin])
    total = combine(arith.AddiOp, build_load(builder, output.host, place), total)
    build_store(builder, total, output.host, place)
