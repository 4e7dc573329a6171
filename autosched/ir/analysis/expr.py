"""Affine expressions in a normal form, simplified with the bounds of their variables.

xDSL's `AffineExpr` knows no bounds, so it cannot turn `(d0 * 16 + d1) floordiv 16` into
`d0`. All index arithmetic is done on `Expr`, and converted at the edge of the IR.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import lru_cache
from math import gcd, isqrt
from typing import Any, Literal, NamedTuple

from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)

UNBOUNDED = 1 << 62
_CACHED = 512


class Var(NamedTuple):
    """An integer in `low..high`. The key is an SSA value, a dimension's number, or a label."""

    key: Hashable
    low: int = -UNBOUNDED
    high: int = UNBOUNDED

    @staticmethod
    def below(key: Hashable, extent: int) -> Var:
        return Var(key, 0, extent - 1)

    @property
    def extent(self) -> int:
        return self.high - self.low + 1

    @property
    def bounded(self) -> bool:
        return self.high < UNBOUNDED

    @property
    def expr(self) -> Expr:
        return Expr({self: 1})

    @property
    def vars(self) -> tuple[Var, ...]:
        return (self,)


class Division(NamedTuple):
    """A `floordiv` or `mod` that does not simplify."""

    kind: Literal["floordiv", "mod"]
    dividend: Expr
    divisor: int

    @property
    def low(self) -> int:
        return 0 if self.kind == "mod" else self.dividend.low // self.divisor

    @property
    def high(self) -> int:
        return self.divisor - 1 if self.kind == "mod" else self.dividend.high // self.divisor

    @property
    def bounded(self) -> bool:
        return self.dividend.bounded

    @property
    def expr(self) -> Expr:
        return Expr({self: 1})

    @property
    def vars(self) -> tuple[Var, ...]:
        return self.dividend.vars


Atom = Var | Division


class Expr:
    """A constant plus multiples of atoms. Immutable; equal forms compare equal."""

    __slots__ = ("_hash", "_vars", "bounded", "constant", "high", "low", "terms")

    def __init__(self, terms: Mapping[Atom, int] | None = None, constant: int = 0) -> None:
        self.terms: dict[Atom, int] = dict(terms) if terms else {}
        least, most, self.bounded = 0, 0, True
        for atom, factor in terms.items() if terms else ():
            low, high = atom.low * factor, atom.high * factor
            if low == high:
                constant += low
                del self.terms[atom]
                continue
            if low > high:
                low, high = high, low
            least, most = least + low, most + high
            self.bounded &= atom.bounded
        self.constant, self.low, self.high = constant, constant + least, constant + most
        self._hash = 0
        self._vars: tuple[Var, ...] | None = None

    @staticmethod
    def of(value: Expr | int) -> Expr:
        return value if isinstance(value, Expr) else Expr(None, value)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Expr):
            return False
        return self.constant == other.constant and self.terms == other.terms

    def __hash__(self) -> int:
        self._hash = self._hash or hash((frozenset(self.terms.items()), self.constant))
        return self._hash

    def __repr__(self) -> str:
        return f"Expr({self.terms}, {self.constant})"

    @property
    def vars(self) -> tuple[Var, ...]:
        if self._vars is None:
            found: Any = self.terms
            if Division in map(type, found):
                found = dict.fromkeys(var for atom in found for var in atom.vars)
            self._vars = tuple(found)
        return self._vars

    @property
    def atom(self) -> Atom | None:
        """The atom, if the expression is nothing else."""
        if self.constant == 0 and list(self.terms.values()) == [1]:
            return next(iter(self.terms))
        return None

    def __add__(self, other: Expr | int) -> Expr:
        if isinstance(other, int):
            return Expr(self.terms, self.constant + other) if other else self
        if not (self.terms and other.terms):
            return self + other.constant if self.terms else other + self.constant
        terms = dict(self.terms)
        for atom, factor in other.terms.items():
            terms[atom] = terms.get(atom, 0) + factor
        return Expr(terms, self.constant + other.constant)

    __radd__ = __add__

    def __sub__(self, other: Expr | int) -> Expr:
        return self + other * -1

    def __mul__(self, factor: int) -> Expr:
        if factor == 1:
            return self
        return Expr({atom: f * factor for atom, f in self.terms.items()}, self.constant * factor)

    def times(self, other: Expr) -> Expr | None:
        """Return the product, or None if it is not affine."""
        if self.terms and other.terms:
            return None
        return other * self.constant if other.terms else self * other.constant

    def __floordiv__(self, divisor: int) -> Expr:
        return _divided(self, divisor)[0]

    def __mod__(self, divisor: int) -> Expr:
        return _divided(self, divisor)[1]

    def _split(self, unit: int) -> tuple[Expr, Expr]:
        """`whole` and `rest` such that `self == whole * unit + rest`."""
        whole = {atom: f // unit for atom, f in self.terms.items() if f % unit == 0}
        rest = Expr({a: f for a, f in self.terms.items() if a not in whole}, self.constant)
        carry = rest.low // unit if rest.bounded else 0
        return Expr(whole, carry), rest - carry * unit

    def _divide(self, divisor: int) -> tuple[Expr, Expr]:
        whole, rest = self._split(divisor)
        if rest.low >= 0 and rest.high < divisor:
            return whole, rest
        # Digits below a common factor pass through: (8a + b) mod 16 is 8 (a mod 2) + b.
        for unit in sorted({gcd(f, divisor) for f in rest.terms.values()} - {1}, reverse=True):
            upper, lower = rest._split(unit)
            if lower.low >= 0 and lower.high < unit:
                quotient, remainder = upper._divide(divisor // unit)
                return whole + quotient, remainder * unit + lower
        remainder = Division("mod", rest, divisor).expr
        match rest.atom:
            case Division("floordiv", dividend, inner):
                return whole + dividend // (inner * divisor), remainder
            case Division("mod", dividend, inner) if inner % divisor == 0:
                return whole + dividend // divisor % (inner // divisor), dividend % divisor
            case _:
                return whole + Division("floordiv", rest, divisor).expr, remainder

    def evaluate(self, value_of: Callable[[Var], Any]) -> Any:
        """The value for given variables, which may be ints, numpy arrays or expressions."""
        total: Any = self.constant
        for atom, factor in self.terms.items():
            if isinstance(atom, Var):
                value = value_of(atom)
            elif atom.kind == "mod":
                value = atom.dividend.evaluate(value_of) % atom.divisor
            else:
                value = atom.dividend.evaluate(value_of) // atom.divisor
            total = total + (value if factor == 1 else value * factor)
        return total

    def substitute(self, values: Mapping[Var, Expr]) -> Expr:
        if Division in map(type, self.terms):
            return Expr.of(self.evaluate(lambda var: values.get(var, var.expr))).recombined()
        if not (values and self.terms):
            return self
        terms, constant = dict[Atom, int](), self.constant
        for var, factor in self.terms.items():
            value = values.get(var)  # pyright: ignore[reportArgumentType]
            for atom, inner in value.terms.items() if value is not None else ((var, 1),):
                terms[atom] = terms.get(atom, 0) + factor * inner
            constant += 0 if value is None else factor * value.constant
        return Expr(terms, constant).recombined()

    def recombined(self) -> Expr:
        """With each `(e floordiv n) * n + e mod n` put back together as `e`."""
        has_division = Division in map(type, self.terms)
        return _recombined(self) if has_division else self

    def _recombine(self) -> Expr:
        for atom, factor in self.terms.items():
            if isinstance(atom, Division) and atom.kind == "mod":
                quotient = atom.dividend // atom.divisor
                joined = self + (atom.dividend - quotient * atom.divisor - atom.expr) * factor
                if joined.terms.keys().isdisjoint(quotient.terms):
                    return joined.recombined()
        return self

    def partition(self, chosen: Callable[[Var], bool]) -> tuple[Expr, Expr] | None:
        """The terms of the chosen variables, and the rest. None if a division mixes them."""
        terms: dict[Atom, int] = {}
        for atom, factor in self.terms.items():
            sides = {chosen(var) for var in atom.vars}
            if len(sides) == 2:
                return None
            if True in sides:
                terms[atom] = factor
        return Expr(terms), self - Expr(terms)

    def as_axes(self) -> list[tuple[Expr, int, int]]:
        """For each term an index, its extent and a positive stride. They count from `low`."""
        return [
            (x.expr - x.low if f > 0 else x.expr * -1 + x.high, x.high - x.low + 1, abs(f))
            for x, f in self.terms.items()
        ]

    def stride(self, var: Var) -> int | None:
        """How far one step of `var` moves the value. None if that is not constant."""
        if any(isinstance(atom, Division) and var in atom.vars for atom in self.terms):
            return None
        return self.terms.get(var, 0)


# A candidate's few addresses are simplified again by each step and each analysis.
_divided = lru_cache(_CACHED)(Expr._divide)
_recombined = lru_cache(_CACHED)(Expr._recombine)


def dot(indices: Iterable[Expr], strides: Iterable[int]) -> Expr:
    """The address of an element. Indices that are left out count as 0."""
    terms: dict[Atom, int] = {}
    constant = 0
    for index, stride in zip(indices, strides, strict=False):
        constant += index.constant * stride
        for atom, factor in index.terms.items():
            terms[atom] = terms.get(atom, 0) + factor * stride
    return Expr(terms, constant).recombined()


def digit_in(expr: Expr, among: Sequence[Var]) -> tuple[Var, int] | None:
    """A variable that a division cuts in two, as after merging dimensions, and the lower extent."""
    for atom in (atom for atom in expr.terms if isinstance(atom, Division)):
        for var, factor in atom.dividend.terms.items():
            base = atom.divisor // gcd(factor, atom.divisor)
            if isinstance(var, Var) and var in among and base in divisors(var.extent)[1:-1]:
                return var, base
        if found := digit_in(atom.dividend, among):
            return found
    return None


@lru_cache(maxsize=1 << 14)
def divisors(number: int) -> tuple[int, ...]:
    small = [n for n in range(1, isqrt(number) + 1) if number % n == 0]
    return (*small, *(number // n for n in reversed(small) if n * n != number))


def exprs(variables: Iterable[Var]) -> tuple[Expr, ...]:
    return tuple(var.expr for var in variables)


def variables(expressions: Iterable[Expr]) -> tuple[Var, ...]:
    return tuple(dict.fromkeys(var for expr in expressions for var in expr.vars))


def box(label: Hashable, shape: Sequence[int]) -> tuple[Var, ...]:
    """One variable for each axis of a shape."""
    return tuple(Var.below((label, axis), extent) for axis, extent in enumerate(shape))


def from_map(affine_map: AffineMap, arguments: Sequence[Expr]) -> tuple[Expr, ...]:
    """The results of a map, given its dimensions and then its symbols."""
    return _results(_ByIdentity(affine_map), tuple(arguments))


class _ByIdentity(NamedTuple):
    """A map as a key. Hashing it by its structure takes as long as converting it."""

    map: AffineMap

    def __hash__(self) -> int:
        return id(self.map)


@lru_cache(_CACHED)
def _results(key: _ByIdentity, arguments: tuple[Expr, ...]) -> tuple[Expr, ...]:
    affine_map = key.map

    def convert(expr: AffineExpr) -> Expr:
        match expr:
            case AffineConstantExpr(value=value):
                return Expr.of(value)
            case AffineDimExpr(position=position):
                return arguments[position]
            case AffineSymExpr(position=position):
                return arguments[affine_map.num_dims + position]
            case AffineBinaryOpExpr(kind=kind, lhs=lhs, rhs=rhs):
                return _combine(kind, convert(lhs), convert(rhs))
            case _:
                raise ValueError(f"{expr} is not affine")

    return tuple(convert(result).recombined() for result in affine_map.results)


def _combine(kind: AffineBinaryOpKind, left: Expr, right: Expr) -> Expr:
    if kind == AffineBinaryOpKind.Add:
        return left + right
    if kind == AffineBinaryOpKind.Mul and (product := left.times(right)) is not None:
        return product
    if right.terms or right.constant <= 0:
        raise ValueError(f"the right side of '{kind.get_token()}' must be a positive constant")
    if kind == AffineBinaryOpKind.Mod:
        return left % right.constant
    rounding = right.constant - 1 if kind == AffineBinaryOpKind.CeilDiv else 0
    return (left + rounding) // right.constant


def to_map(results: Iterable[Expr], dims: Sequence[Var], symbols: Sequence[Var] = ()) -> AffineMap:
    positions = {var: position for position, var in enumerate((*dims, *symbols))}

    def form(expr: Expr) -> _Form:
        return expr.constant, tuple(
            (factor, positions[x] if isinstance(x, Var) else (x.kind, form(x.dividend), x.divisor))
            for x, factor in expr.terms.items()
        )

    return _map_of(tuple(map(form, results)), len(dims), len(symbols))


_Form = tuple[int, tuple[tuple[int, "int | tuple[str, _Form, int]"], ...]]
"""A constant and terms, with positions for variables, so that it recurs among candidates."""


@lru_cache(maxsize=4096)
def _map_of(results: tuple[_Form, ...], dims: int, symbols: int) -> AffineMap:
    names = [*map(AffineExpr.dimension, range(dims)), *map(AffineExpr.symbol, range(symbols))]

    def convert(form: _Form) -> AffineExpr:
        total, (constant, terms) = AffineExpr.constant(0), form
        for factor, atom in sorted(terms, key=lambda term: -abs(term[0])):
            match atom:
                case "mod", dividend, divisor:
                    total += convert(dividend) % divisor * factor
                case _, dividend, divisor:
                    total += convert(dividend) // divisor * factor
                case _:
                    total += names[atom] * factor
        return total + constant

    return AffineMap(dims, symbols, tuple(map(convert, results)))
