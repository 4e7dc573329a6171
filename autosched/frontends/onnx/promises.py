"""Turning what an op requires of its integers into a range on an input, which a call checks."""

from math import ceil, prod

import numpy as np

from autosched.frontends.onnx.values import Node, Value
from autosched.ir.dialect.ranges import Range

_KEEP_VALUES = ("Cast", "Expand", "Flatten", "Reshape", "Squeeze", "Unsqueeze")


def promise(x: Value, low: int, high: int) -> bool:
    """Require each element of `x` to lie in a range. Return whether that is now certain."""
    return _promise(*_traced(x, low, high))


def promise_count(x: Value, low: int, high: int) -> bool:
    """Do what `promise` does, for a number of tokens that may be the sum of a mask.

    A mask may hold zeros only if one token is enough.
    """
    x, (low, high) = _traced(x, low, high)
    if x.source is None or x.source.op != "ReduceSum":
        return _promise(x, (low, high))
    mask = x.source[0]
    length = prod(mask.shape) // prod(x.shape)
    least = ceil(low / length) if low > 1 or length == 1 else 0
    if max(least, 1) > high // length:
        return False
    return promise(mask, least, high // length) and least * length >= low


def _traced(x: Value, low: int, high: int) -> tuple[Value, Range]:
    """Go back through casts, reshapes and added constants, and move the range along."""
    while x.dtype.kind in "iu":
        limits = np.iinfo(x.dtype)
        low, high = max(low, limits.min), min(high, limits.max)
        if x.source is not None:
            x.promise = low, high
        if x.source is None or (step := _step_back(x.source)) is None:
            break
        x, low, high = step[0], low - step[1], high - step[1]
    return x, (low, high)


def _step_back(node: Node) -> tuple[Value, int] | None:
    """Return the operand, and the number that the node adds to it."""
    if node.op in _KEEP_VALUES:
        return node[0], 0
    if node.op in ("Add", "Sub") and node[1].number is not None:
        return node[0], int(node[1].number) * (1 if node.op == "Add" else -1)
    if node.op == "Add" and node[0].number is not None:
        return node[1], int(node[0].number)
    return None


def _promise(x: Value, ends: Range) -> bool:
    low, high = ends
    if x.data is not None:
        if (wrong := x.data[(x.data < low) | (x.data > high)]).size:
            raise ValueError(f"'{x.name}' holds {wrong[0]}, and must lie from {low} to {high}")
        return True
    if not x.is_input or x.dtype.kind not in "iu":
        return False
    old = x.promise or ends
    x.promise = max(low, old[0]), min(high, old[1])
    if x.promise[0] > x.promise[1]:
        raise ValueError(f"no value of the input '{x.name}' suits both it and the other nodes")
    return True
