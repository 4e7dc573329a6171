"""What a loop must be padded with, so that the padding changes no result."""

from enum import Enum, auto

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from autosched.domains.dependence import Dependence, dependence_of
from autosched.ir.analysis.access import Load, accesses_in, accesses_of
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import (
    Loop,
    var_of,
)
from autosched.ir.dialect.accumulation import accumulation_of, product_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import needs_value
from autosched.ir.dtypes import dtype_of, is_float


class Filler(Enum):
    """What makes the padded iterations of a loop harmless."""

    EDGE = auto()
    """They repeat the last real iteration, and their results are dropped or change nothing."""
    ZERO = auto()
    """They add products of zeros."""
    MASK = auto()
    """They repeat the last real iteration, and accumulate the identity in place of its terms."""


def filler_of(compute: ComputeOp, loop: Loop) -> Filler:
    dependence, var = dependence_of(loop, compute), var_of(loop)
    if not needs_value(compute, loop) and _sums_products(compute, dependence, var):
        return Filler.ZERO
    repeatable = all(combiner.idempotent for combiner in dependence.reduced.values())
    return Filler.EDGE if repeatable else Filler.MASK


_CASTS = arith.ExtSIOp | arith.ExtUIOp | arith.TruncIOp | arith.ExtFOp | arith.SIToFPOp


def _sums_products(compute: ComputeOp, dependence: Dependence, var: Var) -> bool:
    """Whether all that the kernel does is add products that are 0 when its inputs along var are."""
    stores = [access for access in accesses_in(compute) if access.writes]
    for store in stores:
        accumulation = accumulation_of(store.op)
        if accumulation is None or store.buffer not in dependence.reduced:
            return False
        if accumulation.combiner.op not in (arith.AddiOp, arith.AddfOp) or not store.in_bounds:
            return False
        for term in accumulation.terms:
            addresses = [_address(factor) for factor in product_of(term, store.op)[0]]
            vanish = [address is not None and var in address.vars for address in addresses]
            # 0 * inf is a NaN, so every float factor must vanish.
            enough = all if is_float(dtype_of(term.type)) else any
            if None in addresses or not enough(vanish):
                return False
    return bool(stores) and not any(op.dialect_name() == "scf" for op in compute.walk())


def _address(value: SSAValue) -> Expr | None:
    """Where a value that is at most converted was loaded from."""
    op = value.owner
    if isinstance(op, _CASTS):
        return _address(op.operands[0])
    if isinstance(op, Load) and (read := accesses_of(op)[0]).in_bounds:
        return read.address
    return None
