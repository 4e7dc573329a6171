"""Stores of the form `buffer[i] = buffer[i] ⊕ term`, from which reductions are made."""

from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Load, Store, accesses_of
from autosched.ir.analysis.loops import following, ops_between
from autosched.ir.analysis.memo import memoized
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.effects import writes
from autosched.ir.scalars import Combiner, combiner_of

_MAX_FACTORS = 24
"""A longer product stays one term, since numpy's einsum takes only so many operands."""


@dataclass(frozen=True)
class Accumulation:
    """The parts of one store `buffer[i] = buffer[i] ⊕ terms`."""

    combiner: Combiner
    terms: tuple[SSAValue, ...]
    load: Operation
    steps: tuple[Operation, ...]
    """The combining ops. Like the load, they serve the store alone."""


def flatten(
    value: SSAValue, kinds: tuple[type, ...], user: Operation, steps: list[Operation]
) -> list[SSAValue]:
    """The leaves of a tree of like ops that stand beside `user` and have no other use."""
    leaves, pending = list[SSAValue](), [value]
    while pending:
        op = (current := pending.pop()).owner
        if type(op) in kinds and op.parent is user.parent and current.has_one_use():
            assert isinstance(op, Operation)
            steps.append(op)
            pending += reversed(op.operands)
        else:
            leaves.append(current)
    return leaves


@memoized
def accumulation_of(store: Operation) -> Accumulation | None:
    """Return the parts of a store that only combines terms into the element that it writes."""
    if not isinstance(store, Store) or (combiner := combiner_of(store.value.owner)) is None:
        return None
    steps: list[Operation] = []
    leaves = flatten(store.value, (type(store.value.owner),), store, steps)
    (written,) = accesses_of(store)
    sources = [root_of(leaf.owner.memref) for leaf in leaves if isinstance(leaf.owner, Load)]
    if sources.count(written.buffer) > 1:  # As `y[j] += y[j - 1]`, which is a scan.
        return None
    for leaf in leaves:
        load = leaf.owner
        if not (isinstance(load, Load) and load.parent is store.parent and leaf.has_one_use()):
            continue
        (read,) = accesses_of(load)
        same_place = read.buffer is written.buffer and read.address == written.address
        if same_place and not overwritten(load, read.buffer, until=store):
            return Accumulation(
                combiner, tuple(x for x in leaves if x is not leaf), load, (*steps,)
            )
    return None


def feeds_itself(load: Operation) -> bool:
    """Whether a load only serves to accumulate into the buffer that it reads."""
    sums = (accumulation_of(op) for op in following(load))
    return any(found is not None and found.load is load for found in sums)


def overwritten(start: Operation, buffer: SSAValue, until: Operation | None = None) -> bool:
    """Whether an op of the same block, after `start` and before `until`, writes the buffer."""
    return any(writes(op, buffer) for op in ops_between(start, until))


def product_of(term: SSAValue, store: Operation) -> tuple[list[SSAValue], list[Operation]]:
    """The factors of a term, and the multiplications that serve nothing else."""
    steps: list[Operation] = []
    factors = flatten(term, (arith.MuliOp, arith.MulfOp), store, steps)
    return (factors, steps) if len(factors) <= _MAX_FACTORS else ([term], [])
