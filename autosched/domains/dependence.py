"""What the iterations of a loop have to do with each other."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from math import gcd

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Access, accesses_in
from autosched.ir.analysis.expr import Expr, Var, variables
from autosched.ir.analysis.loops import Loop, defined_in, var_of
from autosched.ir.analysis.memo import memoized, read_only
from autosched.ir.analysis.proofs import determined
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.kernel import by_buffer
from autosched.ir.dialect.scans import Scan, buffers_in, scans_in
from autosched.ir.scalars import Combiner


class Kind(StrEnum):
    PARALLEL = "parallel"
    """No iteration touches an element that another writes."""
    REDUCTION = "reduction"
    """Iterations meet only where they accumulate, so any order will do."""
    SCAN = "scan"
    """Iterations meet only in running totals, which they use."""
    SEQUENTIAL = "sequential"
    BROADCAST = "broadcast"
    """A unit axis that stands for a whole class."""


@dataclass(frozen=True)
class Dependence:
    reduced: dict[SSAValue, Combiner] = field(default_factory=dict[SSAValue, Combiner])
    """The buffers into which several iterations accumulate."""
    carrier: SSAValue | None = None
    """A buffer through which one iteration may depend on another in any other way."""
    scans: tuple[Scan, ...] = ()
    """The running totals, if they account for all such dependences."""

    @property
    def kind(self) -> Kind:
        if self.carrier is not None:
            return Kind.SCAN if self.scans else Kind.SEQUENTIAL
        return Kind.REDUCTION if self.reduced else Kind.PARALLEL


@read_only()
def dependence_of(loop: Loop, scope: Operation | None = None) -> Dependence:
    """Compare two iterations within one run of `scope`, by default the loop itself.

    With an op around a perfect nest as the scope, the answer holds wherever in that nest
    the loop is moved.
    """
    return _dependence(loop, scope or loop)


@memoized
def _dependence(loop: Loop, scope: Operation) -> Dependence:
    var, reduced = var_of(loop), dict[SSAValue, Combiner]()
    scans: tuple[Scan, ...] = ()
    for buffer, accesses in by_buffer(accesses_in(loop)).items():
        if var.extent == 1 or not any(access.writes for access in accesses):
            continue
        if defined_in(buffer, loop) or separates(var, accesses, scope):
            continue
        if (combiner := common_combiner(accesses)) is not None:
            reduced[buffer] = combiner
        elif buffer not in buffers_in(scans := scans or scans_in(loop)):
            return Dependence(carrier=buffer)
    return Dependence(reduced, scans[0].store.buffer if scans else None, scans)


def carries(loop: Loop | scf.ForOp, accesses: Sequence[Access], scope: Operation) -> bool:
    """Whether these accesses to one buffer keep the iterations of a loop in their order."""
    if not any(access.writes for access in accesses) or defined_in(accesses[0].buffer, loop):
        return False
    var = var_of(loop) if isinstance(loop, Loop) else Var(loop.body.block.args[0])
    return not (var.extent == 1 or separates(var, accesses, scope) or common_combiner(accesses))


def separates(var: Var, accesses: Sequence[Access], *scopes: Operation) -> bool:
    """Whether accesses at different values of `var` never meet, in one run of the scopes."""
    axes = zip(*((*access.indices, access.address) for access in accesses), strict=True)
    known = [_cover(indices, axis) for axis, indices in enumerate(axes)]
    varying = {
        other
        for other in variables(known)
        if not isinstance(other.key, SSAValue) or any(defined_in(other.key, s) for s in scopes)
    }
    return var in determined(known, varying)


def _cover(indices: Sequence[Expr], axis: int) -> Expr:
    """One expression that can equal each index: their common terms, and a range for the rest."""
    if all(index == indices[0] for index in indices[1:]):
        return indices[0]
    terms = indices[0].terms.items()
    common = Expr({a: f for a, f in terms if all(index.terms.get(a) == f for index in indices)})
    rests = [index - common for index in indices]
    low, high = min(rest.low for rest in rests), max(rest.high for rest in rests)
    step = gcd(*(n for rest in rests for n in (rest.constant - low, *rest.terms.values()))) or 1
    return common + Var(("rest", axis), 0, (high - low) // step).expr * step


def common_combiner(accesses: Sequence[Access]) -> Combiner | None:
    """The one op with which all these accesses accumulate, if they do nothing else."""
    found = [accumulation_of(access.op) for access in accesses if access.writes]
    loads = {accumulation.load for accumulation in found if accumulation}
    combiners = {accumulation and accumulation.combiner for accumulation in found}
    only_accumulates = all(access.writes or access.op in loads for access in accesses)
    return combiners.pop() if only_accumulates and len(combiners) == 1 else None
