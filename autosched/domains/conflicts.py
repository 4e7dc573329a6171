"""Which two accesses of a loop may touch one element, and in which order.

`dependence_of` judges a loop as a whole, from strides. Moving single statements takes the
direction of each dependence, and the conditions under which an access runs.
"""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from autosched.domains.dependence import carries
from autosched.ir.analysis.access import Access, accesses_in
from autosched.ir.analysis.expr import Expr, Var, variables
from autosched.ir.analysis.inequalities import may_hold
from autosched.ir.analysis.loops import (
    Loop,
    ancestor_in,
    ancestors,
    defined_in,
    index_of,
    name_of,
)
from autosched.ir.analysis.memo import memoized, read_only
from autosched.ir.dialect.kernel import by_buffer
from autosched.ir.dialect.scans import scans_in
from autosched.ir.dtypes import INDEX
from autosched.ir.text.mlir import place_of

_PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge")
_OPPOSITES = dict(zip(_PREDICATES, ("ne", "eq", "sge", "sgt", "sle", "slt"), strict=True))


class Conflict(NamedTuple):
    """An access, and one of a later iteration that may touch the same element."""

    earlier: Access
    later: Access

    @property
    def is_flow(self) -> bool:
        return self.earlier.writes and not self.later.writes

    def __str__(self) -> str:
        kind = "a flow" if self.is_flow else "an output" if self.earlier.writes else "an anti"
        return (
            f"{kind} dependence on {name_of(self.later.buffer)}: an iteration may "
            f"{'overwrite' if self.later.writes else 'read'}{_line(self.later.op)} what an earlier "
            f"one {'wrote' if self.earlier.writes else 'read'}{_line(self.earlier.op)}"
        )


def _line(op: Operation) -> str:
    parts = place_of(op).rsplit(":", 2)
    return f" (line {parts[1]})" if len(parts) == 3 else ""


@read_only()
def conflict_in(loop: Loop | scf.ForOp) -> Conflict | None:
    """Return a dependence that orders the iterations of a loop, if possible a flow dependence."""
    found: Conflict | None = None
    totals = {scan.store.buffer for scan in scans_in(loop)} if isinstance(loop, Loop) else ()
    # A running total stands in the way only if nothing else does.
    for buffer, accesses in sorted(
        by_buffer(accesses_in(loop)).items(), key=lambda x: x[0] in totals
    ):
        if not carries(loop, accesses, loop) or (found and buffer in totals):
            continue
        for pair in (Conflict(a, b) for a in accesses for b in accesses):
            if (pair.is_flow or not found) and may_meet(*pair, loop, is_later=True):
                if pair.is_flow:
                    return pair
                found = pair
    return found


def may_meet(first: Access, second: Access, loop: Operation, is_later: bool) -> bool:
    """Whether two accesses, of which one writes, may touch one element in one run of a loop.

    `second` runs in a later iteration than `first`, or else in the same.
    """
    if first.buffer is not second.buffer or not (first.writes or second.writes):
        return False
    if is_later and defined_in(first.buffer, loop):
        return False
    conditions = _conditions(second.op)
    copies = {
        var: Var(("second", var.key), var.low, var.high).expr
        for var in variables((*second.indices, *conditions))
        if not isinstance(var.key, SSAValue) or defined_in(var.key, loop)
    }
    pairs = zip(first.indices, second.indices, strict=True)
    zeros = [a - b.substitute(copies) for a, b in pairs]
    nonnegatives = [*_conditions(first.op), *(x.substitute(copies) for x in conditions)]
    if isinstance(loop, Loop | scf.ForOp):
        ours = index_of(loop.body.block.args[0])
        own = {var: Var(("second", var.key), var.low, var.high).expr for var in ours.vars}
        distance = ours.substitute(own) - ours
        nonnegatives += [distance - 1] if is_later else [distance, distance * -1]
    return may_hold(zeros, nonnegatives)


def may_precede(first: Access, second: Access, nest: Operation) -> bool:
    """Whether, in one run of a nest, `second` may touch an element after `first` has."""
    common = [
        op for op in ancestors(first.op) if nest.is_ancestor(op) and op.is_ancestor(second.op)
    ]
    loops = [op for op in common if not isinstance(op, scf.IfOp)]
    if any(may_meet(first, second, loop, is_later=True) for loop in loops):
        return True
    block = next(b for r in common[0].regions for b in r.blocks if b.is_ancestor(first.op))
    is_above = not block.is_ancestor(second.op) or ancestor_in(block, first.op).is_before_in_block(
        ancestor_in(block, second.op)
    )
    return is_above and may_meet(first, second, loops[0], is_later=False)


@memoized
def _conditions(op: Operation) -> list[Expr]:
    """Return expressions that are at least 0 whenever the op runs."""
    return [
        expr
        for branch in ancestors(op)
        if isinstance(branch, scf.IfOp)
        for expr in _implied(branch.cond, branch.true_region.is_ancestor(op))
    ]


def _implied(condition: SSAValue, holds: bool) -> Iterator[Expr]:
    op = condition.owner
    if isinstance(op, arith.AndIOp if holds else arith.OrIOp):
        yield from (expr for operand in op.operands for expr in _implied(operand, holds))
    if not (isinstance(op, arith.CmpiOp) and op.lhs.type == INDEX):
        return
    gap, number = index_of(op.rhs) - index_of(op.lhs), op.predicate.value.data
    if gap.bounded and number < len(_PREDICATES):
        predicate = _PREDICATES[number] if holds else _OPPOSITES[_PREDICATES[number]]
        if predicate in ("eq", "slt", "sle"):
            yield gap - int(predicate == "slt")
        if predicate in ("eq", "sgt", "sge"):
            yield gap * -1 - int(predicate == "sgt")
