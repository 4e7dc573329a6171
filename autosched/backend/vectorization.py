"""Deciding which loops run at once, and which ops a store does the work of."""

from collections.abc import Sequence
from math import prod
from typing import cast

import numpy as np
from xdsl.ir import Operation, SSAValue

from autosched.backend.values import extents
from autosched.domains.dependence import Kind, dependence_of
from autosched.ir.analysis.access import STORES, Load, Store, accesses_in, accesses_of, is_pure
from autosched.ir.analysis.expr import Var, divisors
from autosched.ir.analysis.loops import Loop, children, loops_in, trips, var_of
from autosched.ir.analysis.memo import memoized
from autosched.ir.analysis.walking import Kinds, ops_in
from autosched.ir.dialect.accumulation import accumulation_of, overwritten, product_of
from autosched.ir.dialect.kernel import Allocation, is_staging
from autosched.ir.dtypes import INDEX

_STRIP_ELEMENTS = 1 << 18
"""Temporaries stay about this small, so that they take little memory and stay in the cache."""
_SHORTEST_STRIP = 128
_ALLOCATIONS = Kinds(Allocation)


def factors_of(term: SSAValue, store: Operation) -> tuple[list[SSAValue], list[Operation]]:
    """The factors of a term that is added, and the multiplications. Other terms stay whole."""
    accumulation = accumulation_of(store)
    is_sum = accumulation is not None and accumulation.combiner.ufunc is np.add
    return product_of(term, store) if is_sum else ([term], [])


@memoized
def copied_by(store: Store) -> Operation | None:
    """The load whose value the store only passes on."""
    load = store.value.owner
    if not (isinstance(load, Load) and load.parent is store.parent and store.value.has_one_use()):
        return None
    return None if overwritten(load, accesses_of(load)[0].buffer, until=store) else load


def absorbed_by(op: Operation) -> list[Operation]:
    """The ops that need no action, since a store does their work."""
    if not STORES[type(op)]:
        return []
    if load := copied_by(cast(Store, op)):
        return [load]
    if accumulation := accumulation_of(op):
        products = (step for term in accumulation.terms for step in factors_of(term, op)[1])
        return [accumulation.load, *accumulation.steps, *products]
    return []


def width_of(loop: Loop, lanes: Sequence[Var]) -> int:
    """How many iterations run at once. It divides their number."""
    count = trips(loop)
    if count == 1 or not _can_run_at_once(loop):
        return 1
    if not (volume := _largest_temporary(loop)):
        return count
    work = prod(extents(lanes)) * volume // count
    widest = max(_STRIP_ELEMENTS // work, _SHORTEST_STRIP * count // volume, 1)
    if count <= widest:
        return count
    width = max(divisor for divisor in divisors(count) if divisor <= widest)
    return width if width * work >= _STRIP_ELEMENTS // 64 else count


@memoized
def _can_run_at_once(loop: Loop) -> bool:
    """Launches and the staging of tiles really happen one after another."""
    moves = any(op.name.startswith("cnm.") or is_staging(op) for op in ops_in(loop))
    return not moves and dependence_of(loop).kind != Kind.SEQUENTIAL


def _volume(op: Operation) -> int:
    """The most iterations of the loops in an op that could run at once."""
    volume = max(map(_volume, children(op)), default=1)
    return volume * trips(op) if isinstance(op, Loop) and _can_run_at_once(op) else volume


def _largest_temporary(loop: Loop) -> int:
    """For each outer lane, the elements of the largest array that grows with the loop.

    Copies, folds and contractions make none.
    """
    ops = ops_in(loop)
    indirect = not all(access.address.bounded for access in accesses_in(loop))
    if indirect or _ALLOCATIONS.within(loop):
        return _volume(loop)
    if not any(map(_makes_array, ops)):
        return 0
    absorbed = {inner for op in ops for inner in absorbed_by(op)}
    varies: dict[object, set[Var]] = {
        var_of(x).key: {var_of(x)} for x in (loop, *loops_in(loop)) if _can_run_at_once(x)
    }
    largest = 0
    for op in ops:
        used = set[Var]().union(*(varies.get(value, ()) for value in op.operands))
        varies.update(dict.fromkeys(op.results, used))
        if _makes_array(op) and op not in absorbed and var_of(loop) in used:
            largest = max(largest, prod(extents(used)))
    return largest


def _makes_array(op: Operation) -> bool:
    computes = is_pure(op) and len(op.operands) > 1 and op.results[0].type != INDEX
    return computes or op.name.startswith("math.")
