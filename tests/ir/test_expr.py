"""The simplifier and the proofs, against plain integers."""

from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st

from autosched.ir.analysis.expr import Expr, Var, exprs, from_map, to_map
from autosched.ir.analysis.proofs import determined

VARS = (Var.below(0, 4), Var.below(1, 6), Var(2, -2, 2))
POINTS = list(product(*(range(var.low, var.high + 1) for var in VARS)))


def _grow(inner):
    small, divisor = st.integers(-12, 12), st.integers(1, 12)
    return st.one_of(
        st.builds(lambda a, b: lambda x: a(x) + b(x), inner, inner),
        st.builds(lambda a, n: lambda x: a(x) + n, inner, small),
        st.builds(lambda a, n: lambda x: a(x) * n, inner, small),
        st.builds(lambda a, n: lambda x: a(x) // n, inner, divisor),
        st.builds(lambda a, n: lambda x: a(x) % n, inner, divisor),
    )


formulas = st.recursive(st.builds(lambda n: lambda x: x[n], st.integers(0, 2)), _grow, max_leaves=6)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(formulas)
def test_simplifying_keeps_the_value_and_the_bounds_hold(formula):
    expr = formula(exprs(VARS)).recombined()
    affine_map = to_map([expr], VARS)
    (again,) = from_map(affine_map, exprs(VARS))
    for point in POINTS:
        assert expr.low <= formula(point) <= expr.high
        assert affine_map.eval(point, []) == (formula(point),)
        assert again.evaluate(dict(zip(VARS, point, strict=True)).get) == formula(point)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(formulas, min_size=1, max_size=3))
def test_what_is_proved_determined_is(formulas):
    for var in determined([formula(exprs(VARS)) for formula in formulas], VARS):
        seen = {}
        for point in POINTS:
            values = tuple(formula(point) for formula in formulas)
            assert seen.setdefault(values, point[var.key]) == point[var.key]


def test_digits_come_apart_and_go_back_together():
    outer, inner, merged = Var.below("a", 5), Var.below("b", 16), Var.below("m", 80)
    assert (outer.expr * 16 + inner.expr) // 16 == outer.expr
    assert (outer.expr * 16 + inner.expr) % 16 == inner.expr
    assert (merged.expr // 16 * 16 + merged.expr % 16).recombined() == merged.expr
    assert determined([merged.expr // 16, merged.expr // 4 % 4, merged.expr % 4], [merged])
    assert (Expr.of(5) - inner.expr).high == 5
