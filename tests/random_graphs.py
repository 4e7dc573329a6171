"""Seeded random programs of several ops, built and computed with numpy side by side."""

import random

import numpy as np

from autosched import builder as b
from tests.random_programs import Program

EXTENTS = (2, 3, 4, 4, 6)


class _Graph:
    """Each op takes pairs of a tensor and its value, and gives one."""

    def __init__(self, seed, extents):
        self.extents = extents
        self.rng, self.generator = random.Random(seed), np.random.default_rng(seed)
        self.dtype = self.rng.choice(["int32", "int64", "float64"])
        self.inputs, self.pool = [], []

    def input(self, shape, dtype=None, low=-4, high=5):
        self.inputs.append(self.generator.integers(low, high, shape).astype(dtype or self.dtype))
        return b.tensor(shape, dtype or self.dtype), self.inputs[-1]

    def like(self, shape):
        """An earlier tensor of this shape, or a new input."""
        found = [pair for pair in self.pool if pair[1].shape == tuple(shape)]
        return self.rng.choice(found) if found and self.rng.random() < 0.8 else self.input(shape)

    def pointwise(self, x, v):
        y, w = self.like(v.shape[self.rng.choice([0, 0, 1]) :])
        return self.rng.choice(
            [
                lambda: (x + y, v + w),
                lambda: (b.maximum(x, y) * 2, np.maximum(v, w) * 2),
                lambda: (b.where(x < y, 1 - x, y), np.where(v < w, 1 - v, w)),
            ]
        )()

    def reduce(self, x, v, axis):
        name, keep = self.rng.choice(["sum", "max", "min"]), self.rng.random() < 0.6
        y, w = getattr(b, name)(x, axis, keep), getattr(np, name)(v, axis, keepdims=keep)
        return (x - y, v - w) if keep and self.rng.random() < 0.7 else (y, w)

    def permute(self, x, v):
        order = self.rng.sample(range(v.ndim), v.ndim)
        return b.permute(x, order), v.transpose(order)

    def reshape(self, x, v):
        first = self.rng.choice([n for n in range(1, 9) if v.size % n == 0])
        shape = self.rng.choice([[first, -1], [-1], [-1, 1, first]])
        return b.reshape(x, shape), v.reshape(shape)

    def product(self, x, v):
        y, w = self.like([self.rng.choice([*self.extents, v.shape[0]]), v.shape[-1]])
        return b.einsum("...k,jk->...j", x, y), np.einsum("...k,jk->...j", v, w)

    def resize(self, x, v, axis):
        widths = [(1, 2) if n == axis else (0, 0) for n in range(v.ndim)]
        start, step = self.rng.randrange(v.shape[axis]), self.rng.choice([1, 2])
        return self.rng.choice(
            [
                lambda: (b.pad(x, widths, 3), np.pad(v, widths, constant_values=3)),
                lambda: (b.concat([x, x], axis), np.concatenate([v, v], axis)),
                lambda: (
                    b.slice(x, [None] * axis + [(start, None, step)]),
                    v[(slice(None),) * axis + (slice(start, None, step),)],
                ),
            ]
        )()

    def index(self, x, v, axis):
        keys, at = self.input([self.rng.choice(self.extents)], "int32", 0, v.shape[axis])
        taken = v.take(at, axis)
        if self.rng.random() < 0.5:
            return b.gather(x, keys, axis), taken
        (updates, values), result = self.like(taken.shape), np.moveaxis(v.copy(), axis, 0)
        combine = self.rng.choice(["add", "max", "set"])
        fold = {"add": np.add, "max": np.maximum, "set": lambda _, new: new}[combine]
        for key, row in zip(at, np.moveaxis(values, axis, 0), strict=True):
            result[key] = fold(result[key], row)
        return b.scatter(x, keys, updates, axis, combine), np.moveaxis(result, 0, axis)

    def start(self):
        return self.input([self.rng.choice(self.extents) for _ in range(self.rng.randint(2, 3))])

    def grow(self, length):
        rng = self.rng
        for _ in range(length):
            usable = [pair for pair in self.pool if pair[1].ndim and pair[1].size < 300]
            usable = usable or self.pool[:1]
            x, v = usable[-1] if rng.random() < 0.75 else rng.choice(usable)
            plain = [self.pointwise] * 3 + [self.permute, self.reshape, self.product]
            op = rng.choice([*plain, *[self.reduce] * 3, self.resize, self.index])
            x, v = op(x, v) if op in plain else op(x, v, rng.randrange(v.ndim))
            self.pool.append((x, np.asarray(v, self.dtype)))

    def stack(self, length, count):
        """Repeat one layer, or two in turn. Each has inputs of its own, and one that all share."""
        state, shared = self.start(), self.start()
        seeds = [self.rng.random() for _ in range(self.rng.choice([1, 1, 2]))]
        for number in range(count):
            self.rng.seed(seeds[number % len(seeds)])
            self.pool = [shared, state]
            self.grow(length)
            x, v = state
            for y, w in self.pool[2:]:
                if w.size != v.size:
                    x = x + b.sum(y)
                else:
                    y = y if w.shape == v.shape else b.reshape(y, v.shape)
                    x = self.rng.choice([y, x + y])
            state = x + 1, v
        return [state[0]]

    def build(self, length):
        self.pool.append(self.start())
        self.grow(length)
        last = self.pool[-1][0] + 1, np.asarray(self.pool[-1][1] + 1)
        self.results = [last, *self.rng.sample(self.pool[1:], self.rng.randint(0, 1))]
        return [x for x, _ in self.results]


def random_graph(seed, length=3, extents=EXTENTS):
    graph = _Graph(seed, extents)
    text = b.to_mlir(graph.build, length)
    return Program(text, graph.inputs, {f"result{n}": v for n, (_, v) in enumerate(graph.results)})


def random_stack(seed, length, count, extents=EXTENTS):
    """Return the text of a program of `count` layers, each of which feeds the next."""
    return b.to_mlir(_Graph(seed, extents).stack, length, count)
