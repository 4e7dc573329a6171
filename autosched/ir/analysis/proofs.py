"""Facts about index expressions, proved from their strides.

Where the strides prove nothing, small cases are settled by listing them, which also finds
the example that an error message shows.
"""

from collections.abc import Collection, Iterable, Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray

from autosched.ir.analysis.expr import Atom, Division, Expr, Var

LISTING_LIMIT = 1 << 22


def determined(known: Iterable[Expr], varying: Collection[Var]) -> set[Var]:
    """The varying variables that the values of `known` fix, like digits of a number."""
    known = set(known)
    fixed: set[Atom] = set()

    def free(atom: Atom) -> bool:
        return atom not in fixed and any(v in varying and v not in fixed for v in atom.vars)

    while True:
        before = len(known), len(fixed)
        for expr in known:
            digits = sorted(
                ((abs(factor), atom) for atom, factor in expr.terms.items() if free(atom)),
                key=lambda digit: -digit[0],
            )
            span = sum(stride * (atom.high - atom.low) for stride, atom in digits)
            for stride, atom in digits:
                span -= stride * (atom.high - atom.low)
                if stride <= span:
                    break
                fixed.add(atom)
        for atom in (atom for atom in fixed if isinstance(atom, Division)):
            if atom.kind == "mod" and not any(map(free, (atom.dividend // atom.divisor).terms)):
                known.add(atom.dividend)
        if (len(known), len(fixed)) == before:
            return {var for var in varying if var in fixed or var.extent == 1}


def injective(indices: Iterable[Expr], varying: Collection[Var]) -> bool:
    """Whether the strides prove that no two points of `varying` share their indices."""
    return determined(indices, varying) == set(varying)


def listable(points: Iterable[Var]) -> bool:
    return prod(var.extent for var in points) <= LISTING_LIMIT


def tabulate(expr: Expr, points: Sequence[Var]) -> NDArray[np.int64]:
    """The value at every point, with one axis a variable. Other variables are at their lowest."""
    grids = np.ix_(*(np.arange(var.low, var.high + 1) for var in points))
    grid = dict(zip(points, grids, strict=True))
    values = expr.evaluate(lambda var: grid.get(var, var.low))
    return np.broadcast_to(values, [var.extent for var in points])


def escape(index: Expr, extent: int) -> int | None:
    """A value of `index` outside `0..extent - 1`. None if there is none, or data decides."""
    if not index.bounded:
        return None
    low, high = index.low, index.high
    if (low < 0 or high >= extent) and Division in map(type, index.terms) and listable(index.vars):
        values = tabulate(index, index.vars)
        low, high = int(values.min()), int(values.max())
    return low if low < 0 else high if high >= extent else None


def within(index: Expr, extent: int) -> bool:
    """Whether `index` is certain to lie in `0..extent - 1`."""
    return index.bounded and escape(index, extent) is None
