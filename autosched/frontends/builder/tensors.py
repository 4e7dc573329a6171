"""The `Tensor` handle, and the pointwise ops, which broadcast as numpy's do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.builder import Builder
from xdsl.dialects import arith, builtin, math
from xdsl.dialects.builtin import DYNAMIC_INDEX, TensorType
from xdsl.ir import Attribute, Operation, SSAValue

from autosched.frontends.builder.program import build_filled, build_loops, current
from autosched.ir import dtypes
from autosched.ir.dtypes import dtype_name, dtype_of, element_of, shape_of
from autosched.ir.scalars import build_constant, build_conversion
from autosched.ir.upstream.syntax import RemFOp
from autosched.passes.generic import ScalarBody

Binary = Callable[[SSAValue, SSAValue], Operation]


def _operator(name: str, reflected: bool = False) -> Callable[[Tensor, Tensor | float], Tensor]:
    return lambda self, other: binary(name, *((other, self) if reflected else (self, other)))


@dataclass(frozen=True, eq=False)
class Tensor:
    """A value of the program that is being built. It has the arithmetic operators, `@` and `.T`."""

    _value: SSAValue
    __array_ufunc__ = None

    @property
    def shape(self) -> tuple[int | None, ...]:
        """None stands for an unknown size."""
        return tuple(None if n == DYNAMIC_INDEX else n for n in shape_of(self._value.type))

    @property
    def dtype(self) -> str:
        return str(element_of(self._value.type))

    @property
    def T(self) -> Tensor:
        return permute(self, range(len(self.shape))[::-1])

    def named(self, name: str) -> Tensor:
        """The same tensor, which reports then call `%name`."""
        if not SSAValue.is_valid_name(name):
            raise ValueError(f"a name is a letter, and then letters, digits or _, not {name!r}")
        self._value.name_hint = name
        return self

    def __repr__(self) -> str:
        return str(self._value.type)

    def __bool__(self) -> bool:
        raise ValueError("a tensor has no value while the program is built; use where")

    def __neg__(self) -> Tensor:
        return self * -1

    def __invert__(self) -> Tensor:
        return self ^ (1 if self.dtype == "i1" else -1)

    def __abs__(self) -> Tensor:
        kind = math.AbsFOp if holds_floats(self) else math.AbsIOp
        return _pointwise([self], None, lambda builder, x: builder.insert(kind(x[0])).result)

    def __matmul__(self, other: Tensor) -> Tensor:
        if not all(1 <= len(shape_of(tensor_value(x).type)) <= 2 for x in (self, other)):
            raise ValueError("@ takes matrices and vectors; use einsum for more axes")
        rows, columns = [0] * (len(self.shape) - 1), [len(self.shape) - 1] * (len(other.shape) - 1)
        inner = len(rows + columns)
        return contract([(self, [*rows, inner]), (other, [inner, *columns])], rows + columns)

    __add__, __radd__ = _operator("+"), _operator("+", reflected=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", reflected=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", reflected=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", reflected=True)
    __floordiv__, __rfloordiv__ = _operator("//"), _operator("//", reflected=True)
    __mod__, __rmod__ = _operator("%"), _operator("%", reflected=True)
    __lshift__, __rlshift__ = _operator("<<"), _operator("<<", reflected=True)
    __rshift__, __rrshift__ = _operator(">>"), _operator(">>", reflected=True)
    __pow__, __rpow__ = _operator("**"), _operator("**", reflected=True)
    __and__, __or__, __xor__ = __rand__, __ror__, __rxor__ = tuple(map(_operator, "&|^"))
    __lt__, __le__, __gt__, __ge__ = map(_operator, ("<", "<=", ">", ">="))
    __eq__, __ne__ = map(_operator, ("==", "!="))  # pyright: ignore[reportAssignmentType]
    __hash__ = object.__hash__


def _comparison(on_floats: str, signed: str, unsigned: str) -> tuple[Binary, Binary, Binary]:
    return (
        lambda a, b: arith.CmpfOp(a, b, on_floats),
        lambda a, b: arith.CmpiOp(a, b, signed),
        lambda a, b: arith.CmpiOp(a, b, unsigned),
    )


COMPARISONS = {
    "<": _comparison("olt", "slt", "ult"),
    "<=": _comparison("ole", "sle", "ule"),
    ">": _comparison("ogt", "sgt", "ugt"),
    ">=": _comparison("oge", "sge", "uge"),
    "==": _comparison("oeq", "eq", "eq"),
    "!=": _comparison("une", "ne", "ne"),
}
OPERATORS: dict[str, tuple[Binary | None, Binary | None, Binary | None]] = {
    "+": (arith.AddfOp, arith.AddiOp, arith.AddiOp),
    "-": (arith.SubfOp, arith.SubiOp, arith.SubiOp),
    "*": (arith.MulfOp, arith.MuliOp, arith.MuliOp),
    "/": (arith.DivfOp, arith.DivSIOp, arith.DivUIOp),
    "//": (None, arith.FloorDivSIOp, None),
    "**": (math.PowFOp, math.IPowIOp, None),
    "%": (RemFOp, arith.RemSIOp, arith.RemUIOp),
    "<<": (None, arith.ShLIOp, arith.ShLIOp),
    ">>": (None, arith.ShRSIOp, arith.ShRUIOp),
    "&": (None, arith.AndIOp, arith.AndIOp),
    "|": (None, arith.OrIOp, arith.OrIOp),
    "^": (None, arith.XOrIOp, arith.XOrIOp),
    "max": (arith.MaximumfOp, arith.MaxSIOp, arith.MaxUIOp),
    "min": (arith.MinimumfOp, arith.MinSIOp, arith.MinUIOp),
    **COMPARISONS,
}
"""On floats, on signed integers and on unsigned ones, which only ONNX has."""


def tensor_value(x: object) -> SSAValue:
    if not isinstance(x, Tensor):
        raise ValueError(f"expected a tensor, not {type(x).__name__}")
    return x._value


def holds_floats(x: Tensor) -> bool:
    return dtypes.is_float(dtype_of(tensor_value(x).type))


def element_type(dtype: object) -> Attribute:
    return builtin.i1 if str(dtype) in ("i1", "bool") else getattr(builtin, dtype_name(dtype))


def binary_op(name: str, x: Tensor) -> Binary:
    kind = OPERATORS[name][0 if holds_floats(x) else 1]
    truncates = name == "/" and not holds_floats(x)  # numpy's `/` would give floats.
    if kind is None or truncates or (x.dtype == "i1" and name not in ("&", "|", "^", "==", "!=")):
        raise ValueError(f"'{name}' is not defined for {x.dtype}; use cast")
    return kind


def first_of_one_dtype(operands: Sequence[Tensor | float]) -> Tensor:
    tensors = [x for x in operands if isinstance(x, Tensor)]
    if not tensors:
        raise ValueError("at least one of the values must be a tensor, which gives the dtype")
    if len({x.dtype for x in tensors}) > 1:
        raise ValueError(f"expected tensors of one dtype, not {tensors}; use cast")
    return tensors[0]


def check_number(number: Any, element: Attribute) -> Any:
    if not isinstance(number, int | float | np.number):
        raise ValueError(f"expected a tensor or a number, not {type(number).__name__}")
    dtype = dtype_of(element)
    if not dtypes.is_float(dtype):
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if not low <= number <= high or number != int(number):
            raise ValueError(f"{number} is no {element}; use cast")
    return number


def _tensor_type(shape: Sequence[int | None], dtype: object) -> TensorType:
    if any(n is not None and (not isinstance(n, int | np.integer) or n < 1) for n in shape):
        raise ValueError(f"each size must be a whole number from 1, not {list(shape)}")
    return TensorType(element_type(dtype), [DYNAMIC_INDEX if n is None else int(n) for n in shape])


def _pointwise(
    operands: Sequence[Tensor | float], element: Attribute | None, body: ScalarBody
) -> Tensor:
    """Numbers become constants in the body, of the last tensor's dtype."""
    tensors = [x for x in operands if isinstance(x, Tensor)]
    rank, like = max(len(x.shape) for x in tensors), tensors[-1]
    wide = {rank - len(x.shape) + axis for x in tensors for axis, n in enumerate(x.shape) if n != 1}
    inputs: list[tuple[SSAValue, list[int | None]]] = []
    for x in tensors:
        loops = zip(range(rank - len(x.shape), rank), x.shape, strict=True)
        inputs.append((x._value, [None if n == 1 and loop in wide else loop for loop, n in loops]))

    def with_constants(builder: Builder, arguments: Sequence[SSAValue]) -> SSAValue:
        given, type = iter(arguments), element_of(like._value.type)
        return body(
            builder,
            [
                next(given)
                if isinstance(x, Tensor)
                else build_constant(builder, check_number(x, type), type)
                for x in operands
            ],
        )

    element = element or element_of(like._value.type)
    return Tensor(build_loops(inputs, range(rank), element, with_constants))


def binary(name: str, a: Tensor | float, b: Tensor | float) -> Tensor:
    kind = binary_op(name, first_of_one_dtype([a, b]))
    if name == "%":
        return _modulo(a, b)
    if name in ("<<", ">>"):
        return _shift(name, a, b)
    element = builtin.i1 if name in COMPARISONS else None
    return _pointwise([a, b], element, lambda builder, x: builder.insert(kind(*x)).results[0])


def _modulo(a: Tensor | float, b: Tensor | float) -> Tensor:
    """As in numpy, the result has the divisor's sign, and an integer modulo 0 is 0."""
    like = first_of_one_dtype([a, b])
    on_floats = holds_floats(like)
    if not on_floats and isinstance(b, int | np.integer) and b > 0 and b & (b - 1) == 0:
        return binary("&", a, b - 1)

    def body(builder: Builder, x: Sequence[SSAValue]) -> SSAValue:
        def apply(name: str, left: SSAValue, right: SSAValue) -> SSAValue:
            return builder.insert(binary_op(name, like)(left, right)).results[0]

        (dividend, divisor), zero = x, build_constant(builder, 0, x[0].type)
        if not on_floats and (isinstance(b, Tensor) or b in (0, -1)):
            # Dividing by 0 or -1 may trap, and dividing by 1 leaves the same 0.
            minus, one = (build_constant(builder, n, zero.type) for n in (-1, 1))
            traps = builder.insert(
                arith.OrIOp(apply("==", divisor, zero), apply("==", divisor, minus))
            )
            divisor = builder.insert(arith.SelectOp(traps, one, divisor)).result
        rest = apply("%", dividend, divisor)
        differs = builder.insert(arith.XOrIOp(apply("<", rest, zero), apply("<", divisor, zero)))
        wraps = builder.insert(arith.AndIOp(differs, apply("!=", rest, zero)))
        result = builder.insert(arith.SelectOp(wraps, apply("+", rest, divisor), rest)).result
        return builder.insert(math.CopySignOp(result, divisor)).result if on_floats else result

    return _pointwise([a, b], None, body)


def _shift(name: str, a: Tensor | float, b: Tensor | float) -> Tensor:
    """As in numpy, a count that is negative or as large as the width shifts all bits out."""
    like = first_of_one_dtype([a, b])
    kind, width = binary_op(name, like), 8 * dtype_of(tensor_value(like).type).itemsize

    def body(builder: Builder, x: Sequence[SSAValue]) -> SSAValue:
        if not isinstance(b, Tensor) and 0 <= b < width:
            return builder.insert(kind(*x)).results[0]
        most, zero = (build_constant(builder, n, x[0].type) for n in (width - 1, 0))
        shifted = builder.insert(kind(x[0], builder.insert(arith.MinUIOp(x[1], most)).result))
        if name == ">>":
            return shifted.results[0]
        is_short = builder.insert(arith.CmpiOp(x[1], most, "ule"))
        return builder.insert(arith.SelectOp(is_short, shifted, zero)).result

    return _pointwise([a, b], None, body)


def contract(operands: Sequence[tuple[Tensor, Sequence[int]]], kept: Sequence[int]) -> Tensor:
    """The product of the operands, summed over the loops that are not kept."""
    like = first_of_one_dtype([x for x, _ in operands])
    sums = any(loop not in kept for _, loops in operands for loop in loops)

    def body(builder: Builder, arguments: Sequence[SSAValue]) -> SSAValue:
        value, *factors, total = arguments
        for factor in factors:
            value = builder.insert(binary_op("*", like)(value, factor)).results[0]
        return builder.insert(binary_op("+", like)(total, value)).results[0] if sums else value

    inputs, element = [(tensor_value(x), loops) for x, loops in operands], element_type(like.dtype)
    return Tensor(build_loops(inputs, kept, element, body, 0 if sums else None))


def tensor(
    shape: Sequence[int | None],
    dtype: object = "f32",
    name: str | None = None,
    axes: Sequence[str] = (),
) -> Tensor:
    """The next argument of the program. A size may be None; `axes` names the axes."""
    if axes and len(axes) != len(shape):
        raise ValueError(f"axes must name each of the {len(shape)} axes")
    argument = current().add_argument(_tensor_type(shape, dtype), list(axes))
    return Tensor(argument).named(name or f"arg{len(current().block.args) - 1}")


def full(shape: Sequence[int], number: float, dtype: object = "f32") -> Tensor:
    """A tensor of one number."""
    if None in shape:
        raise ValueError(f"this op needs known sizes, not {list(shape)}")
    type = _tensor_type(shape, dtype)
    return Tensor(build_filled(type, check_number(number, type.element_type)))


def permute(x: Tensor, order: Sequence[int]) -> Tensor:
    """As `numpy.transpose`."""
    order = [axis + len(x.shape) if axis < 0 else axis for axis in order]
    if sorted(order) != list(range(len(x.shape))):
        raise ValueError(f"{list(order)} is not an order of the axes of {x}")
    return contract([(x, [list(order).index(axis) for axis in sorted(order)])], sorted(order))


def cast(x: Tensor, dtype: object) -> Tensor:
    """As numpy's `astype`."""
    element = element_type(dtype)
    if element == builtin.i1:
        return x if x.dtype == "i1" else binary("!=", x, 0)
    return _pointwise([x], element, lambda builder, v: build_conversion(builder, v[0], element))


def where(condition: Tensor, a: Tensor | float, b: Tensor | float) -> Tensor:
    """`a` where a comparison holds, and `b` elsewhere. At least one is a tensor."""
    first_of_one_dtype([a, b])
    if element_of(tensor_value(condition).type) != builtin.i1:
        raise ValueError(f"the condition must be a comparison, not {condition}")
    return _pointwise(
        [condition, a, b], None, lambda builder, x: builder.insert(arith.SelectOp(*x)).result
    )


def maximum(a: Tensor | float, b: Tensor | float) -> Tensor:
    """The greater of each pair of elements."""
    return binary("max", a, b)


def minimum(a: Tensor | float, b: Tensor | float) -> Tensor:
    """The lesser of each pair of elements."""
    return binary("min", a, b)


def _function(kind: Callable[[SSAValue], Operation]) -> Callable[[Tensor], Tensor]:
    def apply(x: Tensor) -> Tensor:
        """A pointwise function of floats."""
        if not holds_floats(x):
            raise ValueError(f"this function takes floats, not {x}; use cast")
        return _pointwise([x], None, lambda builder, v: builder.insert(kind(v[0])).results[0])

    return apply


exp, log, sqrt, rsqrt = map(_function, (math.ExpOp, math.LogOp, math.SqrtOp, math.RsqrtOp))
tanh, erf, sin, cos = map(_function, (math.TanhOp, math.ErfOp, math.SinOp, math.CosOp))
floor, ceil = map(_function, (math.FloorOp, math.CeilOp))
