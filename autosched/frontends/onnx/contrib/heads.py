"""Scaled dot-product attention over heads, which all the attention ops come down to.

The query heads that share a key head are one more loop, so keys and values are never repeated.
"""

from collections.abc import Callable, Sequence
from math import sqrt
from typing import NamedTuple

import numpy as np

from autosched.frontends.onnx.contractions import product
from autosched.frontends.onnx.contrib.signatures import check_shape
from autosched.frontends.onnx.elementwise import cast
from autosched.frontends.onnx.nests import (
    Read,
    concat,
    nest,
    part,
    pointwise,
    reshape,
    transpose,
    widened,
)
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.standard import apply
from autosched.frontends.onnx.values import Value
from autosched.ir.dtypes import wide_dtype

BATCH, GROUP, MEMBER, QUERY, KEY = range(5)
"""The axes of the scores. A group is the query heads of one key head."""


class Adjustment(NamedTuple):
    """A change to each score before the softmax, such as a mask."""

    read: Read
    term: Callable[[Scalar, Scalar], Scalar]
    """The new score, given the old one and an element of the operand."""


def softcap(limit: float) -> Adjustment:
    def capped(score: Scalar, cap: Scalar) -> Scalar:
        return (score / cap.to(score.dtype)).call("Tanh") * cap.to(score.dtype)

    return Adjustment((Value.constant(np.float32(limit)), []), capped)


def causal_mask(positions: Value, window: int | None = None) -> Adjustment:
    """Each query sees the keys up to its position, or only the last `window` of them."""

    def masked(score: Scalar, position: Scalar) -> Scalar:
        age = position - score.counter(KEY)
        return ((age >= 0) & (age < window) if window else age >= 0).select(score, -np.inf)

    return Adjustment((positions, [BATCH, QUERY]), masked)


def added_bias(bias: Value, groups: int) -> Adjustment:
    """The bias has the axes batch, heads, queries and keys. The first two may be 1."""
    check_shape(bias, "attention_bias", None, None, None, None)
    batch, heads, *rest = bias.shape
    grouped = reshape(bias, (batch, *((groups, -1) if heads > 1 else (1, 1)), *rest))
    return Adjustment((grouped, range(5)), lambda score, term: score + term.to(score.dtype))


def split_heads(x: Value, heads: int) -> Value:
    """Give each token's row one axis for the heads, and one for a head's elements."""
    if x.rank != 3 or x.shape[2] % heads:
        raise ValueError(f"the shape {list(x.shape)} is not [batch, tokens, {heads} x head size]")
    return reshape(x, (*x.shape[:2], heads, x.shape[2] // heads))


def split_packed(x: Value, widths: Sequence[int]) -> list[Value]:
    """Cut the last axis into queries, keys and values."""
    if x.rank != 3 or sum(widths) != x.shape[2]:
        raise ValueError(f"{list(x.shape)} does not split into queries, keys and values")
    return [part(x, {2: range(sum(widths[:n]), sum(widths[: n + 1]))}) for n in range(3)]


def as_cache(x: Value) -> Value:
    """Put the heads before the tokens."""
    return transpose(x, (0, 2, 1, 3))


def appended(past: Value | None, rows: Value) -> Value:
    if past is None:
        return rows
    check_shape(past, "past", *rows.shape[:2], None, rows.shape[3])
    return concat([past, rows], 2)


def attend(
    queries: Value,
    keys: Value,
    values: Value,
    scale: float | None,
    adjustments: Sequence[Adjustment],
) -> Value:
    """Return a row for each query. `queries` has split heads, and the others are as a cache."""
    (batch, count, heads, size), (_, groups, length, _) = queries.shape, keys.shape
    check_shape(keys, "keys", batch, None, None, size)
    check_shape(values, "values", batch, groups, length, None)
    if heads % groups:
        raise ValueError(f"{heads} query heads cannot share {groups} key heads")
    members, wide, inner = heads // groups, wide_dtype(queries.dtype), KEY + 1
    # Scaling comes first, since an unscaled score may overflow a half.
    queries = pointwise(widened(lambda x: x * (scale or 1 / sqrt(size))), queries)
    queries = reshape(queries, (batch, count, groups, members, size))
    reads: list[Read] = [
        (queries, [BATCH, QUERY, GROUP, MEMBER, inner]),
        (keys, [BATCH, GROUP, KEY, inner]),
    ]
    scores = nest(reads, (batch, groups, members, count, length, size), range(inner), product)

    def adjusted(score: Scalar, *operands: Scalar) -> Scalar:
        score = score.to(wide)
        for adjustment, operand in zip(adjustments, operands, strict=True):
            score = adjustment.term(score, operand)
        return score

    if adjustments:
        scores = pointwise(adjusted, scores, *(adjustment.read for adjustment in adjustments))
    weights = cast(apply("Softmax", scores), queries.dtype)
    # These loops are the batch, a query, a group, its member, an element, and the keys.
    extents = (batch, count, groups, members, values.shape[3], length)
    mixed = nest([(weights, [0, 2, 3, 1, 5]), (values, [0, 2, 5, 4])], extents, range(5), product)
    return reshape(mixed, (batch, count, -1))
