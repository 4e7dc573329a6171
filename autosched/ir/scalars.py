"""What each `arith` and `math` op computes, as a function of whole numpy arrays."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr, i1
from xdsl.ir import Attribute, Operation, SSAValue

from autosched.ir.dense import array_of
from autosched.ir.dtypes import INDEX, Array, computed_in, dtype_of, is_float, is_half, rounded
from autosched.ir.extrema import MAXIMUM, MAXNUM, MINIMUM, MINNUM, Extremum
from autosched.ir.fma import fma

Function = Callable[..., Any]


def _unsigned(x: Array) -> Array:
    return x if x.dtype.kind == "b" else x.view(f"u{x.itemsize}")


def _signed(x: Array) -> Array:
    return -x.astype(np.int8) if x.dtype.kind == "b" else x


def _on_unsigned(function: Function) -> Function:
    return lambda a, b: function(_unsigned(a), _unsigned(b)).view(a.dtype)


def _ceildiv(a: Array, b: Array) -> Array:
    return a // b + (a % b != 0)


def _round(x: Array) -> Array:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def _power(base: Array, exponent: Array) -> Array:
    inverse = np.where(np.abs(base) == 1, np.power(base, exponent & 1), 0)
    return np.where(exponent < 0, inverse, np.power(base, np.maximum(exponent, 0)))


def _float_power(base: Array, exponent: Array) -> Array:
    """The sign comes from the integer, since a large one is even once it is a double."""
    size = np.power(np.abs(base), _signed(exponent).astype(np.float64))
    return np.where(exponent & 1, np.copysign(size, base), size).astype(base.dtype)


def _ones(x: Array) -> Array:
    return np.bitwise_count(_unsigned(x)).astype(x.dtype)


def _leading_zeros(x: Array) -> Array:
    for shift in (1, 2, 4, 8, 16, 32):
        x = x | x >> shift
    return _ones(~x)


def _erf(x: Array) -> Array:
    from scipy.special import erf  # Numpy has none, and scipy takes long to import.

    return erf(x)


_FUNCTIONS: dict[str, Function] = {
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.divsi": lambda a, b: (a - np.fmod(a, b)) // b,
    "arith.divui": _on_unsigned(np.floor_divide),
    "arith.floordivsi": np.floor_divide,
    "arith.ceildivsi": _ceildiv,
    "arith.ceildivui": _on_unsigned(_ceildiv),
    "arith.remsi": np.fmod,
    "arith.remui": _on_unsigned(np.remainder),
    "arith.minsi": np.minimum,
    "arith.maxsi": np.maximum,
    "arith.minui": _on_unsigned(np.minimum),
    "arith.maxui": _on_unsigned(np.maximum),
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "arith.shrui": _on_unsigned(np.right_shift),
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.negf": np.negative,
    "arith.maximumf": MAXIMUM,
    "arith.minimumf": MINIMUM,
    "arith.maxnumf": MAXNUM,
    "arith.minnumf": MINNUM,
    "arith.select": np.where,
    "math.absf": np.abs,
    "math.absi": np.abs,
    "math.ctlz": _leading_zeros,
    "math.ctpop": _ones,
    "math.cttz": lambda x: _ones(~x & (x - 1)),
    "math.erf": _erf,
    "math.fpowi": _float_power,
    "math.ipowi": _power,
    "math.powf": np.power,
    "math.round": _round,
    "math.roundeven": np.rint,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
    **{
        f"math.{name}": getattr(np, name)
        for names in (
            ("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "cos", "cosh", "sin"),
            ("sinh", "tan", "tanh", "cbrt", "sqrt", "ceil", "floor", "trunc", "copysign"),
            ("exp", "exp2", "expm1", "log", "log10", "log1p", "log2"),
        )
        for name in names
    },
}
_SIGNED_CASTS = {
    f"arith.{n}" for n in ("extsi", "trunci", "index_cast", "sitofp", "fptosi", "extf", "truncf")
}
_BITWISE = {"arith.andi", "arith.ori", "arith.xori", "arith.select"}
_ORDERINGS: dict[str, Function] = {
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}


def _convert(x: Array, dtype: np.dtype[Any]) -> Array:
    return (x.astype(np.int64) & 1).astype(dtype) if dtype.kind == "b" else rounded(x, dtype)


def _compare_floats(predicate: str) -> Function:
    def compare(a: Array, b: Array) -> Array:
        unordered = np.isnan(a) | np.isnan(b)
        if predicate in ("true", "false"):
            return np.full_like(unordered, predicate == "true")
        if predicate in ("ord", "uno"):
            return unordered == (predicate == "uno")
        return np.where(unordered, predicate[0] == "u", _ORDERINGS[predicate[1:]](a, b))

    ordered_in_numpy = predicate in ("oeq", "olt", "ole", "ogt", "oge", "une")
    return _ORDERINGS[predicate[1:]] if ordered_in_numpy else compare


def function_of(op: Operation) -> Function | None:
    """The op as a function whose result shares no memory with its arguments, if supported."""
    if len(op.results) != 1 or op.dialect_name() not in ("arith", "math"):
        return None
    if op.name == "math.fma":  # It takes halves as they are, or it would round twice.
        return fma
    function = _function_of(op)
    moves_bits = op.name in ("arith.bitcast", "arith.select")
    if function is None or moves_bits or not any(map(is_half, op.operand_types)):
        return function
    dtypes = [dtype_of(computed_in(type)) for type in op.operand_types]
    result = dtype_of(op.results[0].type)

    def on_halves(*operands: Array) -> Array:
        wide = (x.astype(dtype) for x, dtype in zip(operands, dtypes, strict=True))
        return np.asarray(function(*wide)).astype(result, copy=False)

    return on_halves


def _function_of(op: Operation) -> Function | None:
    dtype = dtype_of(op.results[0].type)
    if isinstance(op, arith.CmpiOp):
        predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
        read = _unsigned if predicate[0] == "u" else _signed
        return lambda a, b: _ORDERINGS[predicate[-2:]](read(a), read(b))
    if isinstance(op, arith.CmpfOp):
        return _compare_floats(arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data])
    if op.name in _SIGNED_CASTS:
        return lambda x: _convert(_signed(x), dtype)
    if op.name in ("arith.extui", "arith.uitofp", "arith.index_castui"):
        return lambda x: _convert(_unsigned(x), dtype)
    if op.name == "arith.fptoui":
        return lambda x: _convert(x.astype(np.uint64), dtype)
    if op.name == "arith.bitcast":
        return lambda x: x.view(dtype).copy()
    function = _FUNCTIONS.get(op.name)
    if function is None or dtype.kind != "b" or op.name in _BITWISE:
        return function
    if op.name in ("math.ctlz", "math.cttz"):
        return np.logical_not
    if op.name == "math.ctpop":
        return np.copy
    # A bit is computed as an integer, since numpy's True + True is True.
    return lambda *bits: _convert(function(*map(_signed, bits)), dtype)


def constant_of(value: SSAValue) -> Array | None:
    """The value of an `arith.constant`."""
    if not isinstance(value.owner, arith.ConstantOp):
        return None
    attribute, dtype = value.owner.value, dtype_of(value.type)
    if isinstance(attribute, DenseIntOrFPElementsAttr):
        return array_of(attribute).copy()
    assert isinstance(attribute, IntegerAttr | FloatAttr)
    return np.array(attribute.value.data).astype(dtype)


def build_constant(builder: Builder, number: float, type: Attribute) -> SSAValue:
    if is_float(dtype_of(type)):
        attribute = FloatAttr(float(number), cast(Any, type))
    else:
        attribute = IntegerAttr(int(number), cast(Any, type))
    return builder.insert(arith.ConstantOp(attribute)).result


@dataclass(frozen=True)
class Combiner:
    """An op that may take its terms in any order."""

    op: Callable[[SSAValue, SSAValue], Operation]
    ufunc: np.ufunc | Extremum
    identity: Callable[[np.dtype[Any]], float]
    idempotent: bool = False
    unsigned: bool = False

    def read(self, x: Array) -> Array:
        """`x` as the ufunc must see it."""
        return _unsigned(x) if self.unsigned else x

    def neutral(self, dtype: np.dtype[Any]) -> Array:
        """Return the identity as an array. That of a float sum is -0, since -0 + +0 is +0."""
        number = -0.0 if self.op is arith.AddfOp else self.identity(dtype)
        return np.array(number).astype(dtype)

    def fold(self, terms: Array, axes: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
        """Combine along some axes, in `dtype`. The terms are as `read` gives them."""
        start: dict[str, Any] = {"initial": -0.0} if self.op is arith.AddfOp else {}
        return np.asarray(self.ufunc.reduce(terms, axes, dtype=dtype, **start))

    def prefixes(self, terms: Array, axis: int) -> Array:
        """Return the running totals along an axis, in the dtype of the terms."""
        read = self.read(terms)
        return self.ufunc.accumulate(read, axis, dtype=read.dtype).view(terms.dtype)


COMBINERS = {
    combiner.op: combiner
    for combiner in (
        Combiner(arith.AddiOp, np.add, lambda _: 0),
        Combiner(arith.AddfOp, np.add, lambda _: 0),
        Combiner(arith.MuliOp, np.multiply, lambda _: 1),
        Combiner(arith.MulfOp, np.multiply, lambda _: 1),
        Combiner(arith.XOrIOp, np.bitwise_xor, lambda _: 0),
        Combiner(arith.OrIOp, np.bitwise_or, lambda _: 0, idempotent=True),
        Combiner(arith.AndIOp, np.bitwise_and, lambda _: -1, idempotent=True),
        Combiner(arith.MinSIOp, np.minimum, lambda dtype: np.iinfo(dtype).max, idempotent=True),
        Combiner(arith.MaxSIOp, np.maximum, lambda dtype: np.iinfo(dtype).min, idempotent=True),
        Combiner(arith.MinUIOp, np.minimum, lambda _: -1, idempotent=True, unsigned=True),
        Combiner(arith.MaxUIOp, np.maximum, lambda _: 0, idempotent=True, unsigned=True),
        Combiner(arith.MinimumfOp, MINIMUM, lambda _: math.inf, idempotent=True),
        Combiner(arith.MaximumfOp, MAXIMUM, lambda _: -math.inf, idempotent=True),
        Combiner(arith.MinnumfOp, MINNUM, lambda _: math.nan, idempotent=True),
        Combiner(arith.MaxnumfOp, MAXNUM, lambda _: math.nan, idempotent=True),
    )
}


def combiner_of(op: object) -> Combiner | None:
    if not isinstance(op, Operation) or (combiner := COMBINERS.get(type(op))) is None:  # pyright: ignore[reportArgumentType]
        return None
    type_ = op.results[0].type
    if type_ == i1 and op.name not in _BITWISE:
        return None
    if is_half(type_) and not combiner.idempotent:
        return None  # Each step rounds so coarsely that another order gives another result.
    return combiner


def build_conversion(
    builder: Builder, value: SSAValue, type: Attribute, unsigned: bool = False
) -> SSAValue:
    """The value in another element type, as numpy's `astype` gives it. A bit is unsigned."""
    return build_signless_cast(builder, value, type, unsigned or value.type == i1)


def build_signless_cast(
    builder: Builder, value: SSAValue, type: Attribute, unsigned: bool = False
) -> SSAValue:
    """The value in another element type, as linalg casts it. A signed bit that is set is -1."""
    old, new = dtype_of(value.type), dtype_of(type)
    if value.type == type:
        return value
    wider = new.itemsize > old.itemsize or old.kind == "b"
    if is_half(value.type) and is_half(type):
        return build_conversion(builder, build_conversion(builder, value, computed_in(type)), type)
    if is_float(old) and is_float(new):
        kind = arith.ExtFOp if wider else arith.TruncFOp
    elif is_float(old):
        kind = arith.FPToUIOp if unsigned else arith.FPToSIOp
    elif is_float(new):
        kind = arith.UIToFPOp if unsigned else arith.SIToFPOp
    elif INDEX in (value.type, type):
        kind = arith.IndexCastOp
    else:
        kind = arith.TruncIOp if not wider else arith.ExtUIOp if unsigned else arith.ExtSIOp
    return builder.insert(kind.create(operands=[value], result_types=[type])).results[0]
