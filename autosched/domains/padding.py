"""What a loop must be padded with, so that the padding changes no result."""

from collections.abc import Mapping
from enum import Enum, auto

import numpy as np
from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from autosched.domains.dependence import Dependence, dependence_of
from autosched.ir.analysis.access import Load, accesses_of
from autosched.ir.analysis.expr import Expr, Var, variables
from autosched.ir.analysis.loops import Loop, value_of, var_of
from autosched.ir.analysis.proofs import within
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import needs_value
from autosched.ir.dtypes import Array, dtype_of, shape_of
from autosched.ir.scalars import constant_of, function_of

Known = Mapping[SSAValue, Array]
"""The values of a kernel that are constants in a padded iteration."""


class Filler(Enum):
    """What makes the padded iterations of a loop harmless."""

    EDGE = auto()
    """They repeat the last real iteration, and their results are dropped or change nothing."""
    ZERO = auto()
    """Their inputs are zeros, from which the kernel accumulates only the identity."""
    MASK = auto()
    """They repeat the last real iteration, and accumulate the identity in place of its terms."""


def filler_of(compute: ComputeOp, loop: Loop) -> Filler:
    dependence, var = dependence_of(loop, compute), var_of(loop)
    if not needs_value(compute, loop) and _vanishes(compute, dependence, var):
        return Filler.ZERO
    repeatable = all(combiner.idempotent for combiner in dependence.reduced.values())
    return Filler.EDGE if repeatable else Filler.MASK


def _vanishes(compute: ComputeOp, dependence: Dependence, var: Var) -> bool:
    """Whether an iteration whose inputs along `var` are 0 is sure to change nothing."""
    known: dict[SSAValue, Array] = {}
    inputs = compute.kernel.args[: len(compute.inputs)]
    for op in compute.body.walk():
        if op.dialect_name() == "scf" or _may_fail(op, known):
            return False
        for access in accesses_of(op):
            if access.writes and not (access.buffer in dependence.reduced and _is_idle(op, known)):
                return False
            if isinstance(op, Load) and access.buffer in inputs and var.expr in access.indices:
                known[op.results[0]] = np.zeros((), dtype_of(op.results[0].type))
        if (value := _folded(op, known)) is not None:
            known[op.results[0]] = value
    return bool(dependence.reduced)


def _is_idle(store: Operation, known: Known) -> bool:
    """Whether a store accumulates only the identity."""
    accumulation = accumulation_of(store)
    return accumulation is not None and all(
        term in known and known[term] == accumulation.combiner.identity(known[term].dtype)
        for term in accumulation.terms
    )


def _may_fail(op: Operation, known: Known) -> bool:
    """Whether zeros may make an op divide by 0, or take an index out of its range."""
    if "div" in op.name or ".rem" in op.name:
        return not known.get(op.operands[1])
    for access in accesses_of(op):
        data = (var for var in variables(access.indices) if value_of(var) in known)
        values = {var: Expr.of(int(known[value_of(var)])) for var in data}
        for view, indices in access.to_check:
            at = (index.substitute(values) for index in indices)
            if not all(map(within, at, shape_of(view.type))):
                return True
    return False


def _folded(op: Operation, known: Known) -> Array | None:
    """Return an op's result, if the operands that are known decide it."""
    if isinstance(op, arith.ConstantOp):
        return constant_of(op.result)
    if isinstance(op, arith.SelectOp) and op.cond in known:
        return known.get(op.lhs if known[op.cond] else op.rhs)
    values = [known[operand] for operand in op.operands if operand in known]
    if isinstance(op, arith.SelectOp):
        is_same = len(values) == 2 and values[0].tobytes() == values[1].tobytes()
        return values[0] if is_same else None
    if isinstance(op, arith.MuliOp | arith.AndIOp) and not all(values):
        return np.zeros_like(values[0])  # This does not hold for floats, where 0 * inf is a NaN.
    if len(values) < len(op.operands) or (function := function_of(op)) is None:
        return None
    with np.errstate(all="ignore"):
        return np.asarray(function(*values))
