"""Write a tensor program in Python. The functions are named as numpy's are.

>>> from autosched import builder as b
>>> def softmax():
...     x = b.tensor([4, 8], "f32")
...     e = b.exp(x - b.max(x, axis=1, keepdims=True))
...     return e / b.sum(e, axis=1, keepdims=True)
>>> b.to_mlir(softmax).count("linalg.generic")
5
"""

from autosched.frontends.builder.reductions import argmax, argmin, einsum, max, min, sum
from autosched.frontends.builder.scans import compress, cumsum, searchsorted
from autosched.frontends.builder.shapes import (
    broadcast,
    concat,
    gather,
    pad,
    reshape,
    scatter,
    slice,
)
from autosched.frontends.builder.tensors import (
    Tensor,
    cast,
    ceil,
    cos,
    erf,
    exp,
    floor,
    full,
    log,
    maximum,
    minimum,
    permute,
    rsqrt,
    sin,
    sqrt,
    tanh,
    tensor,
    where,
)
from autosched.frontends.python import to_mlir

__all__ = [
    "Tensor",
    "argmax",
    "argmin",
    "broadcast",
    "cast",
    "ceil",
    "compress",
    "concat",
    "cos",
    "cumsum",
    "einsum",
    "erf",
    "exp",
    "floor",
    "full",
    "gather",
    "log",
    "max",
    "maximum",
    "min",
    "minimum",
    "pad",
    "permute",
    "reshape",
    "rsqrt",
    "scatter",
    "searchsorted",
    "sin",
    "slice",
    "sqrt",
    "sum",
    "tanh",
    "tensor",
    "to_mlir",
    "where",
]
