"""Affine expressions as C, with no signed overflow whatever the data."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from autosched.ir.analysis.expr import Atom, Expr, Var
from autosched.machines.upmem.export.text import grouped


@dataclass(frozen=True)
class IndexPrinter:
    name_of: Callable[[Var], str]
    bits: int
    """The width of loop counters and addresses."""

    def value(self, expr: Expr) -> str:
        """Return the value, wrapped to 64 bits as the backend's indices are."""
        if self._is_small(expr):
            return _sum(self._terms(expr), expr.constant)
        if expr.atom is not None:
            return self._atom(expr.atom)
        return f"(int64_t)({self._wrapping(expr, 64)})"

    def address(self, expr: Expr) -> str:
        """Return a value that is known to lie in a buffer, so that its low bits suffice."""
        return self.value(expr) if self._is_small(expr) else self._wrapping(expr, self.bits)

    def offset(self, pointer: str, expr: Expr) -> str:
        return pointer if expr == Expr() else f"{pointer} + {grouped(self.address(expr))}"

    def _is_small(self, expr: Expr) -> bool:
        """Whether no partial sum can overflow a counter."""
        sizes = (abs(f) * max(abs(atom.low), abs(atom.high)) for atom, f in expr.terms.items())
        return expr.bounded and abs(expr.constant) + sum(sizes) < 1 << self.bits - 1

    def _terms(self, expr: Expr) -> list[tuple[str, int]]:
        ordered = sorted(expr.terms.items(), key=lambda term: (term[1] < 0, -abs(term[1])))
        return [(self._atom(atom), factor) for atom, factor in ordered]

    def _wrapping(self, expr: Expr, bits: int) -> str:
        def reduced(number: int) -> int:
            return abs(number) % (1 << bits) * (-1 if number < 0 else 1)

        terms = [(f"(uint{bits}_t){grouped(x)}", reduced(f)) for x, f in self._terms(expr)]
        return _sum(terms, reduced(expr.constant), "u")

    def _atom(self, atom: Atom) -> str:
        if isinstance(atom, Var):
            return self.name_of(atom)
        dividend = self.value(atom.dividend)
        is_small = self._is_small(atom.dividend) and atom.divisor < 1 << self.bits - 1
        if is_small and atom.dividend.low >= 0:
            return f"{grouped(dividend)} {'%' if atom.kind == 'mod' else '/'} {atom.divisor}"
        return f"{atom.kind}_i{self.bits if is_small else 64}({dividend}, {atom.divisor})"


def _sum(terms: Iterable[tuple[str, int]], constant: int, suffix: str = "") -> str:
    parts = [
        (factor < 0, text if abs(factor) == 1 else f"{grouped(text)} * {abs(factor)}{suffix}")
        for text, factor in terms
    ]
    if constant or not parts:
        parts.append((constant < 0, f"{abs(constant)}{suffix}"))
    (is_negative, first), *others = sorted(parts, key=lambda part: part[0])
    head = f"0 - {first}" if is_negative and suffix else f"-{first}" if is_negative else first
    return head + "".join(f" {'-' if minus else '+'} {text}" for minus, text in others)
