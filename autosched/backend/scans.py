"""Computing the running totals of a scan for all iterations of its loop at once."""

from functools import reduce

import numpy as np

from autosched.backend.elements import Elements, Scope
from autosched.backend.values import Action, Frame, LaneValue, combine, union
from autosched.ir.analysis.expr import Var
from autosched.ir.dialect.scans import Scan
from autosched.ir.dtypes import Array


def totals_before(scan: Scan, lane: Var, scope: Scope) -> LaneValue:
    """What the scan's load gives in each iteration. Its terms must have been computed."""
    combiner, elements = scan.combiner, Elements.of(scope, scan.load)

    def joined(a: Array, b: Array) -> Array:
        return np.asarray(combiner.ufunc(combiner.read(a), combiner.read(b))).view(a.dtype)

    term = reduce(lambda a, b: combine(joined, a, b), map(scope.value, scan.terms))
    loaded = elements.load()
    lanes = (*(other for other in union([loaded, term]) if other != lane), lane)
    first, terms = loaded.broadcast(lanes), term.broadcast(lanes)

    def get(frame: Frame) -> Array:
        return combiner.prefixes(
            np.concatenate([first(frame)[..., :1], terms(frame)[..., :-1]], -1), -1
        )

    return LaneValue(lanes, get)


def store_last(scan: Scan, lane: Var, scope: Scope) -> Action:
    """Store the total of the last iteration, where all iterations store to one element."""
    total = scope.value(scan.store.op.operands[0])
    others = tuple(other for other in total.lanes if other != lane)
    get = total.aligned((*others, lane))
    return Elements.of(scope, scan.store).store(
        LaneValue(others, lambda frame: get(frame)[..., -1])
    )
