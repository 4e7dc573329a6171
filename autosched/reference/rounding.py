"""How far rounding may move a program's results, found by evaluating it with errors put in.

Each sum is moved by the most that another order of its terms would move it, and each other
float op that had to round is moved by a few last bits. Whatever was exact stays as it is. So an
output jumps only if a value that it depends on lies on a threshold.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf, prod
from typing import Any

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Operation

from autosched.ir.analysis.access import Access
from autosched.ir.dialect.accumulation import Accumulation
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import Allocation
from autosched.ir.dtypes import Array, epsilon_of, is_float, wide_dtype
from autosched.ir.scalars import Combiner, Function
from autosched.reference.evaluate import Interpreter
from autosched.reference.flow import may_round
from autosched.reference.products import sum_of_products

_ARITH_ULPS, _MATH_ULPS = 1, 4
_ARITHMETIC = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
}
_FINEST_BITS = 20
"""A term with more bits than this after the binary point is taken to make its sum inexact."""
_COARSE = 1 / 16
"""Terms whose last bit is this large absorb the small numbers that they are added to."""


@dataclass
class Rounding:
    """What had to round in one evaluation."""

    anything: bool = False
    longest_sum: float = 0
    """The most terms in a sum that was not exact."""
    outgrew: bool = False
    """Whether a sum would have been exact, had its terms been smaller."""
    cancelled: bool = False
    """Whether huge terms cancelled in a sum, so that any small number is a right result."""

    def note_inexact_sums(self, lengths: Array, quantum: float) -> None:
        """`quantum` is a power of two that divides all their terms, or 0."""
        self.anything = True
        self.longest_sum = max(self.longest_sum, lengths.max())
        self.outgrew |= quantum > 0


def perturbed(
    function: func.FuncOp,
    arguments: Sequence[Array],
    run: int,
    repeats: bool,
    critical: Sequence[float],
) -> tuple[dict[str, Array], Rounding]:
    """Evaluate with all errors upwards in run 0, downwards in run 1, and later at random.

    The ends of an error bound miss what happens only inside it: a sum that cancels to 0, or equals
    a constant. So a value goes to the nearest of the `critical` ones, if that is within its bound.

    `repeats` says that the inputs hold few distinct values, whose errors do not average out.
    """
    interpreter = _Perturbing(run, repeats, critical)
    return interpreter.call(function, arguments).outputs, interpreter.rounding


@dataclass
class _OpenSums:
    """The sums in one memref that nothing has read yet, element by element."""

    flat: Array
    magnitudes: Array
    """The sum of the terms' absolute values."""
    counts: Array
    quantum: float = inf
    """A power of two that divides every term, or 0."""


def _quantum(array: Array) -> float:
    def scaled(part: Array) -> Array | None:
        product = part * 2.0**_FINEST_BITS
        whole = product.astype(np.int64)
        return whole if (whole == product).all() else None

    if scaled(array.flat[:16]) is None or (whole := scaled(array)) is None:
        return 0
    bits = int(np.bitwise_or.reduce(whole, axis=None))
    return (bits & -bits) / 2**_FINEST_BITS if bits else 2.0**64


class _Perturbing(Interpreter):
    def __init__(self, run: int, repeats: bool, critical: Sequence[float]) -> None:
        super().__init__()
        self.number, self.repeats = run, repeats
        self.critical = np.unique(np.array(critical, np.float64))
        self.generator = np.random.default_rng(run)
        self.open: dict[int, _OpenSums] = {}
        self.rounding = Rounding()

    def moved(self, values: Array, errors: Array) -> Array:
        if self.number < 2:
            direction: Any = 1 - 2 * self.number
        else:
            # Smaller errors tip fewer values at a time, as a real order of summing does.
            size = (1, 1 / 4, 1 / 16)[(self.number - 2) % 3]
            direction = size * (2 * self.generator.integers(0, 2, errors.shape, np.int8) - 1)
        shifted = (values + direction * errors).astype(values.dtype)
        if self.critical.size:
            midpoints = (self.critical[:-1] + self.critical[1:]) / 2
            nearest = self.critical.astype(values.dtype)[np.searchsorted(midpoints, values)]
            shifted = np.where(np.abs(nearest - values) <= errors, nearest, shifted)
        return np.where(np.isfinite(errors) & (errors > 0), shifted, values)

    def run_body(self, function: func.FuncOp) -> None:
        super().run_body(function)
        self.close_all()

    def compute(self, op: ComputeOp) -> None:
        self.close_all()
        super().compute(op)
        self.close_all()

    def execute(self, op: Operation) -> None:
        if isinstance(op, Allocation) and op.memref in self.values:
            self.open.pop(id(self.values[op.memref].flat), None)
        super().execute(op)

    def scalar(self, op: Operation, function: Function) -> Array:
        result = super().scalar(op, function)
        if not may_round(op):
            return result
        is_half = wide_dtype(result.dtype) != result.dtype
        if op.name not in _ARITHMETIC:
            inexact, ulps = (result != 0) & (np.abs(result) != 1), 1 if is_half else _MATH_ULPS
        else:
            wider = np.longdouble if result.dtype == np.float64 else np.float64
            precise = _ARITHMETIC[op.name](*(self.values[x].astype(wider) for x in op.operands))
            # A half is rounded from an f32, in which all right programs agree.
            inexact, ulps = precise != result.astype(wider), 0 if is_half else _ARITH_ULPS
        if not np.any(inexact):
            return result
        self.rounding.anything = True
        size = np.abs(result.astype(wide_dtype(result.dtype)))
        return self.moved(result, np.asarray(size * inexact * (ulps * epsilon_of(result.dtype))))

    def running(self, combiner: Combiner, terms: Array) -> Array:
        """Move each running total by the error bound of a sum of its terms."""
        totals = super().running(combiner, terms)
        if not is_float(terms.dtype) or combiner.idempotent:
            return totals
        epsilon, sizes = epsilon_of(terms.dtype), np.abs(totals, dtype=np.float64)
        counts = np.cumsum(terms != combiner.identity(terms.dtype), 0)
        is_sum = combiner.ufunc is np.add
        magnitudes = np.cumsum(np.abs(terms), 0, np.float64) * is_sum
        quantum = _quantum(terms) * is_sum
        inexact = (counts > 1) & ~(magnitudes < quantum * 2 / epsilon)
        if not inexact.any():
            return totals
        self.rounding.note_inexact_sums(counts[inexact], quantum)
        errors = self.sum_errors(sizes, magnitudes, counts)
        return self.moved(totals, epsilon * errors * inexact)

    def sum_errors(self, sizes: Array, magnitudes: Array, counts: Array) -> Array:
        """Terms of both signs err by their magnitudes, and terms of one sign by their total."""
        errors = 2 * magnitudes + 2 * np.sqrt(counts) * sizes
        if self.repeats:
            errors += (np.sqrt(counts) * magnitudes + counts * sizes) / 2
        return errors

    def load(self, access: Access) -> Array:
        self.close_at(access)
        return super().load(access)

    def store(self, access: Access, value: Any, accumulation: Accumulation | None) -> None:
        flat = self.values[access.buffer].flat
        if accumulation and is_float(flat.dtype) and not accumulation.combiner.idempotent:
            self.add_terms(access, accumulation)
        else:
            self.close_at(access)
        super().store(access, value, accumulation)

    def add_terms(self, access: Access, accumulation: Accumulation) -> None:
        flat, address = self.address(access)
        address, axes = self.reduced_axes(address)
        places = np.clip(address, 0, flat.size - 1).ravel()
        if id(flat) not in self.open:
            self.open[id(flat)] = _OpenSums(flat, np.zeros(flat.size), np.zeros(flat.size))
        sums = self.open[id(flat)]
        fresh = places[sums.counts[places] == 0]
        sums.magnitudes[fresh], sums.counts[fresh] = np.abs(flat[fresh]), 1
        sums.quantum = min(sums.quantum, _quantum(flat[fresh]))
        length = float(prod(self.lanes[axis] for axis in axes))
        if accumulation.combiner.ufunc is np.multiply:
            sums.magnitudes[fresh], sums.quantum = 0, 0
            np.add.at(sums.counts, places, length * len(accumulation.terms))
            return

        def total(factors: Sequence[Array]) -> Array:
            summed = sum_of_products(factors, self.lanes, axes)
            return np.broadcast_to(summed, address.shape).ravel()

        product = self.factors.get(access.op)
        for term in [product] if product else [[term] for term in accumulation.terms]:
            factors = [np.asarray(self.values[factor]) for factor in term]
            if not self.mask.all():
                factors = [np.where(self.mask, factor, 0) for factor in factors]
            sums.quantum = min(sums.quantum, prod(map(_quantum, factors)))
            np.add.at(sums.magnitudes, places, total([np.abs(factor) for factor in factors]))
            if self.repeats and not all(factor.all() for factor in factors):
                nonzero = [(factor != 0).astype(np.float32) for factor in factors]
                np.add.at(sums.counts, places, total(nonzero))
            else:
                np.add.at(sums.counts, places, length)

    def close_at(self, access: Access) -> None:
        if sums := self.open.get(id(self.values[access.buffer].flat)):
            flat, address = self.address(access)
            self.close(sums, np.clip(address, 0, flat.size - 1).ravel())

    def close_all(self) -> None:
        while self.open:
            self.close(self.open.popitem()[1], slice(None))

    def close(self, sums: _OpenSums, places: Array | slice) -> None:
        """Move the finished sums at these places by their error bounds."""
        values, magnitudes, counts = sums.flat[places], sums.magnitudes[places], sums.counts[places]
        epsilon = epsilon_of(values.dtype)
        inexact = (counts > 1) & ~(magnitudes < sums.quantum * 2 / epsilon)
        if inexact.any():
            self.rounding.note_inexact_sums(counts[inexact], sums.quantum)
            errors = self.sum_errors(np.abs(values), magnitudes, counts)
            is_coarse = epsilon * magnitudes >= _COARSE * counts
            is_lost = inexact & is_coarse & (epsilon * errors >= np.abs(values))
            self.rounding.cancelled |= bool(is_lost.any())
            sums.flat[places] = self.moved(values, epsilon * errors * inexact)
        sums.counts[places] = 0
