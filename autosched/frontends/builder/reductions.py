"""Reductions and einsums."""

from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.ir import SSAValue

from autosched.frontends.builder.program import build_loops
from autosched.frontends.builder.shapes import axis_of, broadcast
from autosched.frontends.builder.tensors import Tensor, binary_op, contract, value_of
from autosched.frontends.einsum import ELLIPSIS, Einsum
from autosched.ir.dtypes import dtype_of, element_of
from autosched.ir.scalars import COMBINERS

Axes = int | Sequence[int] | None


def _reduce(name: str, x: Tensor, axis: Axes, keepdims: bool) -> Tensor:
    type, loops = value_of(x).type, range(len(x.shape))
    given = loops if axis is None else [axis] if isinstance(axis, int) else axis
    reduced, kind = sorted({axis_of(n, len(loops)) for n in given}), binary_op(name, x)

    def body(builder: Builder, arguments: Sequence[SSAValue]) -> SSAValue:
        return builder.insert(kind(arguments[1], arguments[0])).results[0]

    kept, identity = (
        [n for n in loops if n not in reduced],
        COMBINERS[kind].identity(dtype_of(type)),
    )
    result = Tensor(build_loops([(value_of(x), loops)], kept, element_of(type), body, identity))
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
