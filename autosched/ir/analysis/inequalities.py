"""Whether affine constraints can hold together, by Fourier-Motzkin elimination."""

from collections.abc import Hashable, Iterable
from math import gcd

from autosched.ir.analysis.expr import Expr, Var

_Row = dict[Hashable, int]
"""The factor of each unknown in a sum. The constant has the key None."""

_MOST_ROWS = 2000


def may_hold(zeros: Iterable[Expr], nonnegatives: Iterable[Expr]) -> bool:
    """Return False only if no integers within their variables' bounds satisfy all constraints."""
    bounds: dict[Hashable, list[_Row]] = {}
    equations = [_linear(expr, bounds) for expr in zeros]
    rows = [_linear(expr, bounds) for expr in nonnegatives]
    rows += [row for own in bounds.values() for row in own]
    while equations:
        equation = equations.pop()
        divisor, constant = gcd(*_factors(equation).values()), equation.get(None, 0)
        if constant % divisor if divisor else constant:
            return False
        equation = {key: factor // (divisor or 1) for key, factor in equation.items()}
        unit = next((key for key, f in _factors(equation).items() if abs(f) == 1), None)
        if unit is None:
            rows += [equation, _sum(equation, -1, {}, 0)]
            continue
        equations, rows = (
            [_sum(row, 1, equation, -row.get(unit, 0) * equation[unit]) for row in group]
            for group in (equations, rows)
        )
    return _eliminate(rows)


def _linear(expr: Expr, bounds: dict[Hashable, list[_Row]]) -> _Row:
    """Each quotient becomes an unknown. `bounds` collects the rows that limit the unknowns."""
    row: _Row = {None: expr.constant}
    for atom, factor in expr.terms.items():
        term: _Row = {atom: 1}
        if not isinstance(atom, Var):
            quotient = atom.dividend, atom.divisor
            rest = _sum(_linear(atom.dividend, bounds), 1, {quotient: 1}, -atom.divisor)
            bounds[quotient] = [rest, _sum(rest, -1, {None: 1}, atom.divisor - 1)]
            term = rest if atom.kind == "mod" else {quotient: 1}
        elif atom.bounded:
            bounds[atom] = [{atom: 1, None: -atom.low}, {atom: -1, None: atom.high}]
        row = _sum(row, 1, term, factor)
    return row


def _eliminate(rows: list[_Row]) -> bool:
    """Return whether all rows may be at least 0."""
    while len(rows) <= _MOST_ROWS:
        tightest: dict[frozenset[tuple[Hashable, int]], _Row] = {}
        for row in rows:
            factors, constant = _factors(row), row.get(None, 0)
            if divisor := gcd(*factors.values()):
                reduced: _Row = {key: factor // divisor for key, factor in factors.items()}
                form, reduced[None] = frozenset(reduced.items()), constant // divisor
                if form not in tightest or reduced[None] < tightest[form][None]:
                    tightest[form] = reduced
            elif constant < 0:
                return False
        sides: dict[Hashable, tuple[list[_Row], list[_Row]]] = {}
        for row in tightest.values():
            for key, factor in _factors(row).items():
                sides.setdefault(key, ([], []))[factor < 0].append(row)
        if not sides:
            return True
        # Eliminating an unknown whose factors are all 1 loses nothing about the integers.
        key = min(sides, key=lambda key: _cost(key, *sides[key]))
        lower, upper = sides[key]
        rows = [row for row in tightest.values() if key not in row]
        rows += [_sum(a, -b[key], b, a[key]) for a in lower for b in upper]
    return True


def _cost(key: Hashable, lower: list[_Row], upper: list[_Row]) -> tuple[bool, int]:
    is_inexact = all(any(abs(row[key]) > 1 for row in side) for side in (lower, upper))
    return is_inexact, len(lower) * len(upper)


def _factors(row: _Row) -> _Row:
    return {key: factor for key, factor in row.items() if key is not None and factor}


def _sum(first: _Row, times: int, second: _Row, other_times: int) -> _Row:
    keys = {**first, **second}
    return {
        key: total
        for key in keys
        if (total := first.get(key, 0) * times + second.get(key, 0) * other_times)
    }
