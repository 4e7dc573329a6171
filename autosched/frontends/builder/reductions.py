"""Reductions and einsums."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import SSAValue

from autosched.frontends.builder.program import build_loops
from autosched.frontends.builder.shapes import axis_of, broadcast, reshape
from autosched.frontends.builder.tensors import (
    Tensor,
    binary_op,
    contract,
    holds_floats,
    tensor_value,
)
from autosched.frontends.einsum import ELLIPSIS, Einsum
from autosched.ir.dtypes import dtype_of, element_of
from autosched.ir.scalars import COMBINERS, build_constant, build_conversion

Axes = int | Sequence[int] | None


def _reduce(name: str, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    type, loops = tensor_value(x).type, range(len(x.shape))
    given = loops if axis is None else [axis] if isinstance(axis, int) else axis
    reduced, kind = sorted({axis_of(n, len(loops)) for n in given}), binary_op(name, x)

    def body(builder: Builder, arguments: Sequence[SSAValue]) -> SSAValue:
        return builder.insert(kind(arguments[1], arguments[0])).results[0]

    kept = [n for n in loops if n not in reduced]
    identity = COMBINERS[kind].identity(dtype_of(type))
    result = Tensor(build_loops([(tensor_value(x), loops)], kept, element_of(type), body, identity))
    return broadcast(result, reduced) if keepdims else result


def sum(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """As `numpy.sum`, in the dtype of `x`."""
    return _reduce("+", x, axis, keepdims)


def max(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """As `numpy.max`."""
    return _reduce("max", x, axis, keepdims)


def min(x: Tensor, axis: Axes = None, keepdims: bool = False) -> Tensor:
    """As `numpy.min`."""
    return _reduce("min", x, axis, keepdims)


def _position(name: str, x: Tensor, axis: int | None) -> Tensor:
    """The first place that holds the extreme. A NaN is one, as in numpy."""
    x, axis = (reshape(x, [-1]), 0) if axis is None else (x, axis_of(axis, len(x.shape)))
    best, loops, beyond = _reduce(name, x, axis, False), range(len(x.shape)), (1 << 63) - 1
    kept = [n for n in loops if n != axis]

    def body(builder: Builder, arguments: Sequence[SSAValue]) -> SSAValue:
        value, extreme, first = arguments
        found = builder.insert(binary_op("==", x)(value, extreme))
        if holds_floats(x):
            found = builder.insert(
                arith.OrIOp(found, builder.insert(binary_op("!=", x)(value, value)))
            )
        here = build_conversion(builder, builder.insert(IndexOp(axis)).result, i64)
        place = builder.insert(arith.SelectOp(found, here, build_constant(builder, beyond, i64)))
        return builder.insert(arith.MinSIOp(first, place)).result

    inputs = [(tensor_value(x), loops), (tensor_value(best), kept)]
    return Tensor(build_loops(inputs, kept, i64, body, beyond))


def argmax(x: Tensor, axis: int | None = None) -> Tensor:
    """As `numpy.argmax`, as an `i64`."""
    return _position("max", x, axis)


def argmin(x: Tensor, axis: int | None = None) -> Tensor:
    """As `numpy.argmin`, as an `i64`."""
    return _position("min", x, axis)


def einsum(subscripts: str, *operands: Tensor) -> Tensor:
    """As `numpy.einsum`. An index has one size, and an ellipsis one shape, in all operands."""
    terms = "".join(subscripts.split()).partition("->")[0].split(",")
    if len(terms) != len(operands):
        raise ValueError(f"'{subscripts}' takes {len(terms)} operands, not {len(operands)}")
    sizes: dict[str, int | list[int]] = {i: 1 for term in terms for i in term if i.isalpha()}
    for term, x in zip(terms, operands, strict=True):
        if ELLIPSIS in term:
            sizes[ELLIPSIS] = [1] * (len(x.shape) - len(term) + len(ELLIPSIS))
    parsed = Einsum.parse(subscripts, sizes)
    loops = parsed.output + parsed.reduced
    for term, x in zip(parsed.inputs, operands, strict=True):
        if len(term) != len(x.shape):
            raise ValueError(f"'{subscripts}' does not have one index for each axis of {x}")
    indexed = [(x, list(map(loops.index, t))) for t, x in zip(parsed.inputs, operands, strict=True)]
    return contract(indexed, range(len(parsed.output)))
