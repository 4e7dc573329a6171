"""Deciding which loops run at once, and which ops a store does the work of."""

from collections.abc import Sequence
from math import prod

import numpy as np
from xdsl.dialects import memref
from xdsl.ir import Operation, SSAValue

from autosched.backend.values import extents
from autosched.domains.dependence import Kind, dependence_of
from autosched.ir.analysis.access import Load, Store, accesses_of, is_pure
from autosched.ir.analysis.expr import Var, divisors
from autosched.ir.analysis.loops import Loop, trips, var_of
from autosched.ir.dialect.accumulation import accumulation_of, overwritten, product_of
from autosched.ir.dialect.kernel import is_staging
from autosched.ir.dtypes import INDEX

_STRIP_ELEMENTS = 1 << 18
"""Temporaries stay about this small, so that they take little memory and stay in the cache."""
_SHORTEST_STRIP = 128


def factors_of(term: SSAValue, store: Operation) -> tuple[list[SSAValue], list[Operation]]:
    """The factors of a term that is added, and the multiplications. Other terms stay whole."""
    accumulation = accumulation_of(store)
    is_sum = accumulation is not None and accumulation.combiner.ufunc is np.add
    return product_of(term, store) if is_sum else ([term], [])


def copied_by(store: Store) -> Operation | None:
    """The load whose value the store only passes on."""
    load = store.value.owner
    if not (isinstance(load, Load) and load.parent is store.parent and store.value.has_one_use()):
        return None
    return None if overwritten(load, accesses_of(load)[0].buffer, until=store) else load


def absorbed_by(op: Operation) -> list[Operation]:
    """The ops that need no action, since a store does their work."""
    if not isinstance(op, Store):
        return []
    if load := copied_by(op):
        return [load]
    if accumulation := accumulation_of(op):
        products = (step for term in accumulation.terms for step in factors_of(term, op)[1])
        return [accumulation.load, *accumulation.steps, *products]
    return []


class Vectorizer:
    def __init__(self) -> None:
        self._independent: dict[Loop, bool] = {}

    def width(self, loop: Loop, lanes: Sequence[Var]) -> int:
        """How many iterations run at once. It divides their number."""
        count = trips(loop)
        if count == 1 or not self._can_run_at_once(loop):
            return 1
        if not (volume := self._largest_temporary(loop)):
            return count
        work = prod(extents(lanes)) * volume // count
        widest = max(_STRIP_ELEMENTS // work, _SHORTEST_STRIP * count // volume, 1)
        if count <= widest:
            return count
        width = max(divisor for divisor in divisors(count) if divisor <= widest)
        return width if width * work >= _STRIP_ELEMENTS // 64 else count

    def _can_run_at_once(self, loop: Loop) -> bool:
        """Launches and the staging of tiles really happen one after another."""
        if loop not in self._independent:
            moves = any(op.dialect_name() == "cnm" or is_staging(op) for op in loop.walk())
            self._independent[loop] = not moves and dependence_of(loop).kind != Kind.SEQUENTIAL
        return self._independent[loop]

    def _volume(self, op: Operation) -> int:
        """The most iterations of the loops in an op that could run at once."""
        inner = (x for region in op.regions for block in region.blocks for x in block.ops)
        volume = max(map(self._volume, inner), default=1)
        return volume * trips(op) if isinstance(op, Loop) and self._can_run_at_once(op) else volume

    def _largest_temporary(self, loop: Loop) -> int:
        """For each outer lane, the elements of the largest array that grows with the loop.

        Copies, folds and contractions make none.
        """
        ops = list(loop.walk())
        absorbed = {inner for op in ops for inner in absorbed_by(op)}
        varies: dict[object, set[Var]] = {}
        largest = 0
        for op in ops:
            if isinstance(op, Loop) and self._can_run_at_once(op):
                varies[var_of(op).key] = {var_of(op)}
            indirect = any(not access.address.bounded for access in accesses_of(op))
            if indirect or isinstance(op, memref.AllocaOp | memref.AllocOp):
                return self._volume(loop)
            used = set[Var]().union(*(varies.get(value, ()) for value in op.operands))
            varies.update(dict.fromkeys(op.results, used))
            computes = is_pure(op) and len(op.operands) > 1 and op.results[0].type != INDEX
            grows = var_of(loop) in used and op not in absorbed
            if grows and (computes or op.dialect_name() == "math"):
                largest = max(largest, prod(extents(used)))
        return largest
