"""What a loop must be padded with, so that the padding changes no result."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from autosched.domains.dependence import dependence_of
from autosched.ir.analysis.access import Access, Load, accesses_of
from autosched.ir.analysis.expr import Expr, variables
from autosched.ir.analysis.loops import Loop, loops_in, value_of, var_of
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
    """Their inputs are zeros, from which the kernel accumulates nothing, or a known constant."""
    MASK = auto()
    """They repeat the last real iteration, and accumulate the identity in place of its terms."""


class Excess(NamedTuple):
    """What each padded iteration adds to one element of an output."""

    output: SSAValue
    indices: list[Expr]
    term: int


def filler_of(compute: ComputeOp, loop: Loop) -> Filler:
    if excess_of_zeros(compute, loop) is not None:
        return Filler.ZERO
    reduced = dependence_of(loop, compute).reduced
    return Filler.EDGE if all(x.idempotent for x in reduced.values()) else Filler.MASK


def excess_of_zeros(compute: ComputeOp, loop: Loop) -> list[Excess] | None:
    """Fold an iteration whose inputs along a loop are 0, and return what it adds to the outputs.

    None means that zeros cannot pad the loop: the iteration may fail, or do what is not undone.
    """
    reduced, var = dependence_of(loop, compute).reduced, var_of(loop)
    if not reduced or needs_value(compute, loop):
        return None
    known, found = dict[SSAValue, Array](), list[Excess]()
    inputs, is_only = compute.kernel.args[: len(compute.inputs)], loops_in(compute) == [loop]
    for op in compute.body.walk():
        if op.dialect_name() == "scf" or _may_fail(op, known):
            return None
        for access in accesses_of(op):
            if isinstance(op, Load) and access.buffer in inputs and var.expr in access.indices:
                known[op.results[0]] = np.zeros((), dtype_of(op.results[0].type))
            elif access.writes and access.buffer not in reduced:
                return None
            elif access.writes and not _is_idle(op, known):
                if not (is_only and not compute.dims and (excess := _excess(access, known))):
                    return None
                found.append(excess)
        if (value := _folded(op, known)) is not None:
            known[op.results[0]] = value
    return found


def _is_idle(store: Operation, known: Known) -> bool:
    """Whether a store accumulates only the identity."""
    accumulation = accumulation_of(store)
    return accumulation is not None and all(
        term in known and known[term] == accumulation.combiner.identity(known[term].dtype)
        for term in accumulation.terms
    )


def _excess(store: Access, known: Known) -> Excess | None:
    """A constant that is added to an integer, as a count's 1 is, can be subtracted exactly."""
    found, indices = accumulation_of(store.op), _substituted(store.indices, known)
    if not (found and found.combiner.op is arith.AddiOp) or variables(indices):
        return None
    terms = [int(known[term]) for term in found.terms if term in known]
    return Excess(store.buffer, indices, sum(terms)) if len(terms) == len(found.terms) else None


def _substituted(indices: Sequence[Expr], known: Known) -> list[Expr]:
    data = (var for var in variables(indices) if value_of(var) in known)
    values = {var: Expr.of(int(known[value_of(var)])) for var in data}
    return [index.substitute(values) for index in indices]


def _may_fail(op: Operation, known: Known) -> bool:
    """Whether zeros may make an op divide by 0, or take an index out of its range."""
    if "div" in op.name or ".rem" in op.name:
        return not known.get(op.operands[1])
    checks = (check for access in accesses_of(op) for check in access.to_check)
    return not all(all(map(within, _substituted(at, known), shape_of(x.type))) for x, at in checks)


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
