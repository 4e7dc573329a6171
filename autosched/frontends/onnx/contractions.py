"""Matrix products and einsums."""

import operator
from collections.abc import Sequence
from functools import reduce
from math import prod

from autosched.frontends.einsum import ELLIPSIS, Einsum
from autosched.frontends.onnx.nests import (
    Read,
    Term,
    broadcast_shape,
    nest,
    parts_of,
    pointwise,
    reshape,
)
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import INT32, Node, Translation, Value
from autosched.ir.dtypes import wide_dtype

_LONGEST_INTEGER_SUM = (1 << 31) // 255**2
"""More products of 8 bits than this might overflow `i32`."""


def product(*factors: Scalar) -> Scalar:
    return reduce(operator.mul, factors)


def is_quantized(x: Value) -> bool:
    """Whether a value is 8-bit integers, less a zero point and times a scale."""
    encoding = x.encoding
    return bool(encoding and encoding.is_quantized and encoding.parts[0].dtype.itemsize == 1)


def centred(x: Scalar, zero: Scalar, zeros: Value) -> Scalar:
    """Return `x` less its zero point, in `i32`. `zero` is an element of `zeros`."""
    return x.to(INT32) if zeros.number == 0 else x.to(INT32) - zero.to(INT32)


def centred_product(first_zeros: Value, second_zeros: Value) -> Term:
    """Return the term `(x - p) * (y - q)` in `i32`, for operands with these zero points."""
    return lambda x, y, p, q: centred(x, p, first_zeros) * centred(y, q, second_zeros)


def build_contraction(reads: Sequence[Read], extents: Sequence[int], kept: int) -> Value:
    """Sum over all loops but the first `kept`. Quantized operands are multiplied as integers."""
    if all(is_quantized(x) for x, _ in reads) and prod(extents[kept:]) <= _LONGEST_INTEGER_SUM:
        (a, s, p), (b, t, q) = (parts_of(read, extents) for read in reads)
        if all(_is_outside(scale, kept) for scale in (s, t)):
            dtype = reads[0][0].dtype
            wide = wide_dtype(dtype)

            def scaled(total: Scalar, s: Scalar, t: Scalar) -> Scalar:
                return (total.to(wide) * (s.to(wide) * t.to(wide))).to(dtype)

            total = nest([a, b, p, q], extents, range(kept), centred_product(p[0], q[0]))
            return pointwise(scaled, total, *map(_on_kept_loops, (s, t)))
    return nest(reads, extents, range(kept), product)


def _is_outside(read: Read, kept: int) -> bool:
    """Whether an operand moves only with the first `kept` loops."""
    axes = zip(read[0].shape, read[1], strict=True)
    return all(size == 1 or (isinstance(loop, int) and loop < kept) for size, loop in axes)


def _on_kept_loops(read: Read) -> Read:
    moving = [(size, loop) for size, loop in zip(read[0].shape, read[1], strict=True) if size > 1]
    return reshape(read[0], [size for size, _ in moving]), [loop for _, loop in moving]


def _swap(axes: Sequence[int], wanted: bool) -> list[int]:
    return [*axes[:-2], *axes[-2:][::-1]] if wanted else list(axes)


def matmul(
    a: Value,
    b: Value,
    term: Term = product,
    offsets: Sequence[Value] = (),
    swapped: tuple[bool, bool] = (False, False),
) -> Value:
    """As `numpy.matmul`. `term` also gets the offsets: one by row of `a`, one by column of `b`."""
    first, second = _swap(a.shape, swapped[0]), _swap(b.shape, swapped[1])
    if not a.rank or not b.rank or first[-1] != second[-min(b.rank, 2)]:
        raise ValueError(f"the shapes {first} and {second} cannot be multiplied")
    batch = broadcast_shape(first[:-2], second[:-2])
    shape = (*batch, *first[-2:-1], *(second[-1:] if b.rank > 1 else ()))
    inner = len(shape)
    left, right = ([*range(len(batch) - len(x.shape[:-2]), len(batch))] for x in (a, b))
    left += _swap([len(batch), inner] if a.rank > 1 else [inner], swapped[0])
    right += _swap([inner, inner - 1] if b.rank > 1 else [inner], swapped[1])
    reads: list[Read] = [(a, left), (b, right)]
    for offset, loops in zip(offsets, (left, right), strict=False):
        if offset.rank == 1 and loops is left and a.rank > 1:
            offset = reshape(offset, (*offset.shape, 1))
        reads.append((offset, loops[len(loops) - offset.rank :]))
    if term is product:
        return build_contraction(reads, (*shape, first[-1]), inner)
    return nest(reads, (*shape, first[-1]), range(inner), term)


def _gemm(node: Node) -> Value:
    a, b, alpha, beta = node[0], node[1], node.get("alpha", 1), node.get("beta", 1)
    y = matmul(a, b, swapped=(bool(node.get("transA")), bool(node.get("transB"))))

    def scaled(x: Scalar, factor: float) -> Scalar:
        if not x.is_float and factor != int(factor):
            raise ValueError(f"the factor {factor} is not supported on {x.dtype}")
        return x if factor == 1 else x * factor

    if (c := node.optional(2)) is not None and beta:
        return pointwise(lambda x, z: scaled(x, alpha) + scaled(z, beta), y, c)
    return y if alpha == 1 else pointwise(lambda x: scaled(x, alpha), y)


def _einsum(node: Node) -> Value:
    equation, operands = "".join(node.get("equation").split()), node.operands
    left, arrow, output = equation.partition("->")
    terms = left.split(",")
    if len(terms) != len(operands):
        raise ValueError(f"'{equation}' takes {len(terms)} operands, not {len(operands)}")
    sizes: dict[str, int | list[int]] = {index: 1 for index in left if index.isalpha()}
    spans = [x.rank - len(t.replace(ELLIPSIS, "")) for t, x in zip(terms, operands, strict=True)]
    if ELLIPSIS in left:
        sizes[ELLIPSIS] = [1] * max(spans)
    summed = bool(arrow) and ELLIPSIS in left and ELLIPSIS not in output
    parsed = Einsum.parse(f"{left}->{output}{ELLIPSIS}" if summed else equation, sizes)
    batch = "".join(index for index in parsed.sizes if index not in sizes)
    extents = dict.fromkeys(parsed.output + parsed.reduced, 1)
    reads: list[Read] = []
    for term, span, x in zip(terms, spans, operands, strict=True):
        term = term.replace(ELLIPSIS, batch[len(batch) - span :])
        for index, size in zip(term, x.shape, strict=False):
            extents[index] = max(extents[index], size)
        reads.append((x, [list(extents).index(index) for index in term]))
    kept = range(len(output if summed else parsed.output))
    return nest(reads, list(extents.values()), kept, product)


OPS: dict[str, Translation] = {
    "Einsum": _einsum,
    "Gemm": _gemm,
    "MatMul": lambda node: matmul(node[0], node[1]),
}
