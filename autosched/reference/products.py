"""Sums of products, which need no array with an element for each term."""

from collections.abc import Collection, Sequence
from math import prod
from typing import Any

import numpy as np
from xdsl.dialects import scf
from xdsl.ir import Operation

from autosched.ir.analysis.access import Store
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import Loop, var_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import Allocation
from autosched.ir.dtypes import Array, Shape


def sum_of_products(factors: Sequence[Array], lanes: Shape, summed: Collection[int]) -> Array:
    """The summed axes stay, with size 1. Floats are summed as doubles, and integers wrap."""
    dtype, operands = factors[0].dtype, list[tuple[Array, list[int]]]()
    for factor in factors:
        sizes = enumerate(factor.shape, len(lanes) - factor.ndim)
        operands.append((factor.squeeze(), [axis for axis, size in sizes if size > 1]))
    used = {axis for _, axes in operands for axis in axes}
    operands += [(np.ones(lanes[axis], dtype), [axis]) for axis in summed if axis not in used]
    kept = sorted(used - set(summed))
    doubles = dtype.kind == "f"
    if not doubles:
        largest = (max(-int(factor.min()), int(factor.max())) for factor in factors)
        doubles = prod(largest) * prod(lanes[axis] for axis in summed) < 1 << 53
    arguments: list[Any] = []
    for array, axes in operands:
        arguments += [array.astype(np.float64) if doubles else array, axes]
    total = np.asarray(np.einsum(*arguments, kept, optimize=doubles or len(operands) > 2))
    total = total if dtype.kind == "f" else total.astype(np.int64)
    return total.reshape([size if axis in kept else 1 for axis, size in enumerate(lanes)])


def reuse_in(
    compute: ComputeOp, absorbed: Collection[Operation], sums: Collection[Operation]
) -> int:
    """A compute's iterations for each element of the largest array that it needs.

    `sums` are the stores that add up products, and `absorbed` the ops whose work they do.
    """
    ops = list(compute.kernel.walk())
    stores = [op for op in ops if isinstance(op, Store)]
    if (
        len(stores) != 1
        or stores[0] not in sums
        or any(isinstance(op, scf.IfOp | scf.ForOp | scf.WhileOp | Allocation) for op in ops)
    ):
        return 1
    loops = [var_of(op) for op in ops if isinstance(op, Loop)]
    varies: dict[object, set[Var]] = {var.key: {var} for var in loops}
    for argument, operand in zip(compute.kernel.args, compute.distribution, strict=True):
        varies[argument] = {var for var in operand.window.offset.vars if var in compute.dims}
    largest = 1
    for op in ops:
        operands = op.operands[1:] if op in stores else op.operands
        used = set[Var]().union(*(varies.get(value, ()) for value in operands))
        varies.update(dict.fromkeys(op.results, used))
        if op not in absorbed:
            largest = max(largest, prod(var.extent for var in used))
    return prod(var.extent for var in (*compute.dims, *loops)) // largest
