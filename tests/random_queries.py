"""Seeded random queries, sibling products and table lookups, each with its result from numpy."""

import random
import re

import numpy as np

from autosched import builder as b
from tests.random_programs import Program


class _Draw:
    def __init__(self, seed):
        self.rng, self.generator = random.Random(seed), np.random.default_rng(seed)
        self.inputs, self.resident, self.outputs = [], [], []

    def input(self, shape, dtype, low=-100, high=100, may_stay=True):
        """Return a new argument and its value. Most of those that may are resident."""
        self.resident.append(may_stay and self.rng.random() < 0.8)
        self.inputs.append(self.generator.integers(low, high, shape).astype(dtype))
        return b.tensor(shape, dtype, f"in{len(self.inputs)}x"), self.inputs[-1]

    def program(self, build):
        """`build` returns pairs of a tensor and its value."""

        def tensors():
            self.outputs = build()
            return [tensor for tensor, _ in self.outputs]

        text = b.to_mlir(tensors)
        for number in (n for n, stays in enumerate(self.resident, 1) if stays):
            text = re.sub(rf"(%in{number}x ?: tensor<[^>]*>)", r"\1 {cnm.resident}", text, count=1)
        values = {f"result{n}": np.asarray(value) for n, (_, value) in enumerate(self.outputs)}
        return Program(text, self.inputs, values)


def random_query(seed, rows=None):
    """Aggregates of the rows that pass a filter, over a table of an odd length."""
    draw = _Draw(seed)
    rng = draw.rng
    drawn = rng.choice([7, 53, 101, 211])
    rows = rows or drawn

    def build():
        columns = [draw.input([rows], rng.choice(["int8", "int16"])) for _ in range(2)]
        (x, v), (y, w) = ((b.cast(x, "i64"), v.astype(np.int64)) for x, v in columns)
        limit = rng.choice([-20, 30])  # A row of zeros passes one of these, and not the other.
        kept, is_kept = x < limit, v < limit
        terms = [
            lambda: (y, w),
            lambda: (x * y, v * w),
            lambda: (y + 1, w + 1),
            lambda: (1000 // (y * y + 1), 1000 // (w * w + 1)),
            lambda: (b.full([rows], 1, "i64"), np.ones(rows, np.int64)),
        ]
        return [aggregate(*rng.choice(terms)(), kept, is_kept) for _ in range(rng.randint(1, 3))]

    def aggregate(term, values, kept, is_kept):
        term, values = b.where(kept, term, 0), np.where(is_kept, values, 0)
        if (name := rng.choice(["sum", "sum", "max", "group", "column"])) == "column":
            return term, values
        if name != "group":
            return getattr(b, name)(term, 0), getattr(np, name)(values)
        (keys, at), totals = draw.input([rows], "int32", 0, 3), np.zeros(3, np.int64)
        np.add.at(totals, at, values)
        return b.scatter(b.full([3], 0, "i64"), keys, term, 0, "add"), totals

    return draw.program(build)


def random_siblings(seed, rows=None):
    """Products of one input with weights of several sizes and layouts, and ops that follow."""
    draw = _Draw(seed)
    rng = draw.rng
    depth, batch, has_zero_points = rng.choice([5, 8, 24]), rng.choice([[], [3]]), seed % 3 == 0

    def widened(shape, may_stay=True):
        x, v = draw.input(shape, "int8", may_stay=may_stay)
        return b.cast(x, "i32"), v.astype(np.int32)

    def product(x, v):
        count = rng.choice([3, 2, 7, 12, 17]) * (rows or 1)
        axes = rng.choice(["jk", "jk", "kj"])
        weights, w = widened([count if axis == "j" else depth for axis in axes])
        if has_zero_points:
            zero, z = draw.input([], "int32")
            weights, w = weights - zero, w - z
        subscripts = f"...k,{axes}->...j"
        y, u = b.einsum(subscripts, x, weights), np.einsum(subscripts, v, w)
        return (b.maximum(y, 0), np.maximum(u, 0)) if rng.random() < 0.4 else (y, u)

    def build():
        x, v = widened([*batch, depth], may_stay=False)
        return [product(x, v) for _ in range(rng.randint(2, 3))]

    return draw.program(build)


def random_lookup(seed, rows=None):
    """Rows of a table, which are returned as they are, scaled, or reduced in bags."""
    draw = _Draw(seed)
    rng = draw.rng
    drawn, dtype = rng.choice([5, 16, 37]), rng.choice(["int32", "int64", "float32"])
    rows, axis = rows or drawn, rng.randrange(2)

    def build():
        table, values = draw.input([rows, 3][:: 1 - 2 * axis], dtype)
        keys, at = draw.input([4, 5], rng.choice(["int32", "int64"]), 0, rows, may_stay=False)
        at[0, :2] = 0, rows - 1
        x, v = b.gather(table, keys, axis), values.take(at, axis)
        if rng.random() < 0.4:
            x, v = x * 3, v * 3
        if name := rng.choice(["sum", "sum", "min", None]):
            return [(getattr(b, name)(x, axis + 1), getattr(np, name)(v, axis + 1).astype(dtype))]
        return [(x, v)]

    return draw.program(build)


MAKERS = (random_query, random_siblings, random_lookup)
