"""Arithmetic that takes a number, or an array with one for each plan of a batch, alike.

Numbers stay Python's own, since numpy is slow on single values and its integers overflow.
"""

import math
from typing import Any

import numpy as np

Batched = Any
"""A number or a truth value, or an array of them."""


def where(condition: Batched, chosen: Batched, otherwise: Batched) -> Batched:
    if isinstance(condition, np.ndarray):
        return np.where(condition, chosen, otherwise)
    return chosen if condition else otherwise


def anywhere(condition: Batched) -> bool:
    return bool(condition.any() if isinstance(condition, np.ndarray) else condition)


def negated(condition: Batched) -> Batched:
    return condition ^ True


def smaller(one: Batched, other: Batched) -> Batched:
    return np.minimum(one, other) if _is_batch(one, other) else min(one, other)


def larger(one: Batched, other: Batched) -> Batched:
    return np.maximum(one, other) if _is_batch(one, other) else max(one, other)


def gcd(one: Batched, other: Batched) -> Batched:
    return np.gcd(one, other) if _is_batch(one, other) else math.gcd(one, other)


def _is_batch(one: Batched, other: Batched) -> bool:
    return isinstance(one, np.ndarray) or isinstance(other, np.ndarray)
