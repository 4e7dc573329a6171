"""`TopK`, made of reductions. Of equal elements the first wins, and a NaN counts as infinity."""

import numpy as np

from autosched.frontends.builder.shapes import axis_of
from autosched.frontends.onnx.nests import (
    Read,
    concat,
    identity_of,
    look_up,
    nest,
    reduce,
    reshape,
)
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import INT64, Node, Translation, Value

_ELEMENTS_PER_ROUND = 64
"""With more elements than this for each that is picked, rounds pay for their many computes."""


def _key(x: Scalar) -> Scalar:
    return x.differs(x).select(x.like(np.inf), x) if x.is_float else x


def _precedes(a: Scalar, a_at: Scalar, b: Scalar, b_at: Scalar, largest: bool) -> Scalar:
    return (a > b if largest else a < b) | (a.equals(b) & (a_at < b_at))


def _by_ranks(x: Value, axis: int, k: int, largest: bool) -> Value:
    """Count the elements that precede each one, and then find the element of each rank."""
    own, other = range(x.rank), x.rank
    across = [other if n == axis else n for n in own]

    def precedes(a: Scalar, b: Scalar) -> Scalar:
        return _precedes(_key(a), a.counter(other), _key(b), a.counter(axis), largest).to(INT64)

    def place(rank: Scalar) -> Scalar:
        return rank.equals(rank.counter(axis)).select(rank.counter(other), 0)

    ranks = nest([(x, across), (x, own)], (*x.shape, x.shape[axis]), own, precedes)
    shape = (*x.shape[:axis], k, *x.shape[axis + 1 :])
    return nest([(ranks, across)], (*shape, x.shape[axis]), own, place)


def _by_rounds(x: Value, axis: int, k: int, largest: bool) -> Value:
    """Each round finds the best element among those that follow the last round's, and its place."""
    combiner = "max" if largest else "min"

    def follows(value: Scalar, last: Scalar, last_at: Scalar) -> Scalar:
        return _precedes(last, last_at, _key(value), value.counter(axis), largest)

    def candidate(value: Scalar, *last: Scalar) -> Scalar:
        worst = identity_of(combiner, x.dtype)
        return follows(value, *last).select(_key(value), worst) if last else _key(value)

    def place(value: Scalar, best: Scalar, *last: Scalar) -> Scalar:
        found = _key(value).equals(best)
        found = found & follows(value, *last) if last else found
        return found.select(value.counter(axis), x.shape[axis] - 1)

    last, places = list[Read](), list[Value]()
    for _ in range(k):
        best = reduce(combiner, [axis], candidate, x, *last)
        last = [best, reduce("min", [axis], place, x, best, *last)]
        places.append(reshape(last[1][0], (*x.shape[:axis], 1, *x.shape[axis + 1 :])))
    return concat(places, axis)


def _top_k(node: Node) -> list[Value]:
    """The results are always in order, which `sorted=0` allows too."""
    x, axis = node[0], axis_of(node.get("axis", -1), node[0].rank)
    (k,), size = np.ravel(node.static(1, "k")).tolist(), x.shape[axis]
    if not 0 <= k <= size:
        raise ValueError(f"k is {k}, and must be from 0 to {size}")
    if k == 0:
        shape = (*x.shape[:axis], 0, *x.shape[axis + 1 :])
        return [Value.constant(np.zeros(shape, dtype)) for dtype in (x.dtype, INT64)]
    find = _by_rounds if k == 1 or size > k * _ELEMENTS_PER_ROUND else _by_ranks
    places = find(x, axis, k, bool(node.get("largest", 1)))
    at = [None if n == axis else n for n in range(x.rank)]
    return [look_up(x, [(places, range(x.rank))], at, places.shape), places]


OPS: dict[str, Translation] = {"TopK": _top_k}
