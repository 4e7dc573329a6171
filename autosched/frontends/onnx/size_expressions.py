"""The text of a symbolic size: a name, or a formula of names such as `past + 2*n`."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from math import ceil, floor
from typing import Any

_OPERATORS: dict[type[ast.AST], Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
}
_FUNCTIONS: dict[tuple[str, int], Callable[..., Any]] = {
    ("floor", 1): floor,
    ("ceil", 1): ceil,
    ("ceiling", 1): ceil,
    ("min", 2): min,
    ("max", 2): max,
    ("mod", 2): operator.mod,
    ("floordiv", 2): operator.floordiv,
}
"""By their names in lower case, and their numbers of arguments."""
_LONGEST_TEXT = 200

_Formula = Callable[[Mapping[str, int]], Fraction]


@dataclass(frozen=True)
class SizeExpression:
    text: str
    names: tuple[str, ...]
    formula: _Formula

    @staticmethod
    def name(text: str) -> SizeExpression:
        return SizeExpression(text, (text,), lambda sizes: Fraction(sizes[text]))

    @staticmethod
    def parse(text: str) -> SizeExpression:
        """A text that is no formula, such as `batch size`, is one name."""
        if len(text) <= _LONGEST_TEXT and not text.isidentifier():
            with suppress(SyntaxError, ValueError):
                names: list[str] = []
                formula = _formula(ast.parse(text.strip(), mode="eval").body, names)
                if names:
                    return SizeExpression(text, tuple(dict.fromkeys(names)), formula)
        return SizeExpression.name(text)

    @property
    def is_name(self) -> bool:
        return self.names == (self.text,)

    def value(self, sizes: Mapping[str, int]) -> int | None:
        """Return the size, rounded down, or None if `sizes` does not decide it."""
        try:
            return floor(self.formula(sizes))
        except (KeyError, ZeroDivisionError):
            return None

    def solution(self, name: str, size: int, sizes: Mapping[str, int]) -> Fraction | None:
        """Solve for the one unknown name. Return None unless the size is linear in it."""
        probes = (0, 1, 2, 1 << 40)
        try:
            values = [self.formula({**sizes, name: n}) for n in probes]
        except ZeroDivisionError:
            return None
        first, slope = values[0], values[1] - values[0]
        if slope and slope.denominator == 1 and values == [first + slope * n for n in probes]:
            return (size - floor(first)) / slope
        return None


def _formula(tree: ast.expr, names: list[str]) -> _Formula:
    """Append the tree's names to `names`. Raises ValueError for what is no arithmetic."""
    match tree:
        case ast.Name(id=name):
            names.append(name)
            return lambda sizes: Fraction(sizes[name])
        case ast.Constant(value=int(number)):
            return lambda _: Fraction(number)
        case ast.BinOp(left, op, right):
            function, operands = _OPERATORS.get(type(op)), [left, right]
        case ast.UnaryOp(op, operand):
            function, operands = _OPERATORS.get(type(op)), [operand]
        case ast.Call(ast.Name(id=name), operands, []):
            function = _FUNCTIONS.get((name.lower(), len(operands)))
        case _:
            function, operands = None, []
    if function is None:
        raise ValueError("it is no formula")
    parts = [_formula(operand, names) for operand in operands]
    return lambda sizes: Fraction(function(*(part(sizes) for part in parts)))
