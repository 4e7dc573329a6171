"""One element in the body of a loop nest, with Python's operators and ONNX's dtype."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from xdsl.builder import Builder
from xdsl.dialects import arith, math
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Operation, SSAValue

from autosched.frontends.builder.tensors import COMPARISONS, OPERATORS
from autosched.frontends.onnx.values import BOOL, INT64, DType, element_for, number_for
from autosched.ir.dtypes import INDEX, is_float
from autosched.ir.scalars import build_constant, build_conversion

_ON_BITS = {"max": "|", "min": "&", "&": "&", "|": "|", "^": "^"}


def _operator(name: str, reflected: bool = False) -> Callable[[Scalar, Scalar | float], Scalar]:
    return lambda a, b: a.like(b).binary(name, a) if reflected else a.binary(name, b)


@dataclass(frozen=True, eq=False)
class Scalar:
    builder: Builder
    value: SSAValue
    dtype: DType

    @staticmethod
    def constant(builder: Builder, number: Any, dtype: DType) -> Scalar:
        value = build_constant(builder, number_for(number, dtype), element_for(dtype))
        return Scalar(builder, value, dtype)

    @property
    def is_float(self) -> bool:
        return is_float(self.dtype)

    def emit(self, op: Operation, dtype: DType | None = None) -> Scalar:
        result = self.builder.insert(op).results[0]
        return Scalar(self.builder, result, self.dtype if dtype is None else dtype)

    def like(self, other: Scalar | float) -> Scalar:
        if not isinstance(other, Scalar):
            return Scalar.constant(self.builder, other, self.dtype)
        if other.dtype != self.dtype:
            raise ValueError(
                f"its operands must have one dtype, not {self.dtype} and {other.dtype}"
            )
        return other

    def binary(self, name: str, other: Scalar | float) -> Scalar:
        on_bits = self.dtype == BOOL and name not in COMPARISONS
        kinds = OPERATORS.get(_ON_BITS.get(name, "") if on_bits else name)
        kind = kinds and kinds[0 if self.is_float else 1 if self.dtype.kind == "i" else 2]
        if kind is None or (name == "%" and self.is_float):
            raise ValueError(f"it is not supported on {self.dtype}")
        op = kind(self.value, self.like(other).value)
        return self.emit(op, BOOL if name in COMPARISONS else None)

    def call(self, function: str) -> Scalar:
        """A function of the math dialect, by the name of its class: `Exp`."""
        if not self.is_float:
            raise ValueError(f"it is not supported on {self.dtype}")
        return self.emit(getattr(math, f"{function}Op")(self.value))

    def to(self, dtype: DType) -> Scalar:
        if dtype == BOOL:
            return self if self.dtype == BOOL else self.differs(0)
        unsigned = (dtype if self.is_float else self.dtype).kind == "u"
        value = build_conversion(self.builder, self.value, element_for(dtype), unsigned)
        return Scalar(self.builder, value, dtype)

    def bitcast(self, dtype: DType) -> Scalar:
        """Read the same bits as another dtype of that size."""
        if element_for(dtype) == self.value.type:
            return Scalar(self.builder, self.value, dtype)
        return self.emit(arith.BitcastOp(self.value, element_for(dtype)), dtype)

    def select(self, a: Scalar, b: Scalar | float) -> Scalar:
        if self.dtype != BOOL:
            raise ValueError(f"the condition must be bool, not {self.dtype}")
        return a.emit(arith.SelectOp(self.value, a.value, a.like(b).value))

    def clip(self, low: Scalar | float, high: Scalar | float) -> Scalar:
        return self.max(low).min(high)

    def counter(self, loop: int) -> Scalar:
        """The iteration of a loop around this element."""
        return self.emit(IndexOp(loop), INT64).to(INT64)

    def as_index(self, size: int | None = None) -> SSAValue:
        """With the `size` of its axis, it may count from the back."""
        key = self
        if size is not None:
            key = key.to(INT64)
            key = ((key < 0) & (key >= -size)).select(key + size, key)
        return self.builder.insert(arith.IndexCastOp(key.value, INDEX)).result

    def __neg__(self) -> Scalar:
        return self.emit(arith.NegfOp(self.value)) if self.is_float else 0 - self

    def __abs__(self) -> Scalar:
        kind = math.AbsFOp if self.is_float else math.AbsIOp
        return self.emit(kind(self.value)) if self.is_float or self.dtype.kind == "i" else self

    def __invert__(self) -> Scalar:
        return self ^ -1

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __and__, __or__, __xor__, max, min = map(_operator, ("&", "|", "^", "max", "min"))
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    equals, differs = map(_operator, ("==", "!="))
