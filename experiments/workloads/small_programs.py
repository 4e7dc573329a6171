"""Programs of a few ops, whose winners `compiled_winners.py` compares with compiled code."""

from collections.abc import Mapping

from autosched import builder as b

Sizes = Mapping[str, int]


def _vector(sizes: Sizes, dtype: str, name: str = "x") -> b.Tensor:
    return b.tensor([sizes["n"]], dtype, name, "n")


def gelu(sizes: Sizes, dtype: str) -> b.Tensor:
    x = _vector(sizes, dtype)
    return x * 0.5 * (b.erf(x * 0.70710678) + 1)


def tanh(sizes: Sizes, dtype: str) -> b.Tensor:
    return b.tanh(_vector(sizes, dtype))


def exp(sizes: Sizes, dtype: str) -> b.Tensor:
    return b.exp(_vector(sizes, dtype))


def sqrt(sizes: Sizes, dtype: str) -> b.Tensor:
    return b.sqrt(abs(_vector(sizes, dtype)))


def log(sizes: Sizes, dtype: str) -> b.Tensor:
    return b.log(abs(_vector(sizes, dtype)))


def sin(sizes: Sizes, dtype: str) -> b.Tensor:
    return b.sin(_vector(sizes, dtype))


def power(sizes: Sizes, dtype: str) -> b.Tensor:
    return abs(_vector(sizes, dtype)) ** _vector(sizes, dtype, "y")


def cube(sizes: Sizes, dtype: str) -> b.Tensor:
    return _vector(sizes, dtype) ** 3


def maths(sizes: Sizes, dtype: str) -> b.Tensor:
    """Seven math routines in one kernel."""
    x = _vector(sizes, dtype)
    first = b.sin(x) + b.cos(x) * b.tanh(x) + b.erf(x)
    return first + b.log(abs(x)) + abs(x) ** x + b.sqrt(abs(x))


def divide(sizes: Sizes, dtype: str) -> b.Tensor:
    return _vector(sizes, dtype) // _vector(sizes, dtype, "y")


def times(sizes: Sizes, dtype: str) -> b.Tensor:
    return _vector(sizes, dtype) * _vector(sizes, dtype, "y")


def relu(sizes: Sizes, dtype: str) -> b.Tensor:
    return b.maximum(_vector(sizes, dtype), 0)


def argmax(sizes: Sizes, dtype: str) -> b.Tensor:
    return b.argmax(b.tensor([sizes["i"], sizes["j"]], dtype, "x", "ij"), 1)


def dense(sizes: Sizes, dtype: str) -> b.Tensor:
    """A layer that sums in `i32`, with a bias and a ReLU."""
    weights = b.tensor([sizes["i"], sizes["k"]], dtype, "w", "ik")
    x = b.tensor([sizes["k"]], dtype, "x", "k")
    product = b.cast(weights, "i32") @ b.cast(x, "i32")
    return b.maximum(product + b.tensor([sizes["i"]], "i32", "c", "i"), 0)
