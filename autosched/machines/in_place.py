"""Where a transfer reaches the real elements of a padded copy in their own array.

If only its first axis is padded, a copy starts with the very bytes of its source. The units whose
parts lie within those use the source, and the host copies only what the others hold.
"""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Operation

from autosched.ir.analysis.expr import Expr, Var, box, exprs
from autosched.ir.analysis.views import Layout
from autosched.ir.dialect.cnm import Transfer
from autosched.ir.dialect.padded import PaddedCopy, padded_copies
from autosched.ir.dtypes import row_major
from autosched.targets.target import Target


class InPlace(NamedTuple):
    source: Layout
    elements: int
    """How many of the first elements stay in the source."""

    @property
    def copied(self) -> int:
        return prod(self.source.shape) - self.elements


def in_place_parts(function: func.FuncOp, target: Target) -> dict[Operation, InPlace]:
    """Return what stays in place, for each transfer and each copying loop nest that it concerns."""
    found: dict[Operation, InPlace] = {}
    for copy in padded_copies(function).values():
        counts = {_elements_in_place(copy, transfer, target) for transfer in copy.transfers}
        if len(counts) == 1 and (count := counts.pop()):
            ops = filter(None, (*copy.transfers, copy.copy_in, copy.copy_out))
            found |= dict.fromkeys(ops, InPlace(copy.source, count))
    return found


def unit_dims(dims: Sequence[Var], target: Target) -> Sequence[Var]:
    """Return the dimensions of a workgroup that number its units."""
    return dims[: max(len(dims) - target.reach(target.memory_level), 0)]


def unit_start(transfer: Transfer, target: Target) -> Expr:
    """Return the address from which a unit's leaves count their elements."""
    inner = transfer.dims[len(unit_dims(transfer.dims, target)) :]
    return transfer.window.offset.substitute(dict.fromkeys(inner, Expr()))


def _elements_in_place(copy: PaddedCopy, transfer: Transfer, target: Target) -> int:
    source, window, dims = copy.source, transfer.window, unit_dims(transfer.dims, target)
    axes = zip(source.shape, source.strides, row_major(copy.shape), strict=True)
    if source.shape[1:] != copy.shape[1:] or any(n > 1 and a != b for n, a, b in axes):
        return 0
    start = unit_start(transfer, target)
    own = window.address(exprs(box("element", window.shape))) - start
    if own.low < 0 or not {*start.vars} <= {*dims} or {*own.vars} & {*dims}:
        return 0
    grids = dict(zip(dims, np.ix_(*(range(dim.extent) for dim in dims)), strict=True))
    starts = np.ravel(start.evaluate(grids.__getitem__))
    real = prod(source.shape)
    count = int(starts[starts + own.high >= real].min(initial=real))
    is_clean = not np.any((starts < count) & (starts + own.high >= count))
    return count if is_clean else 0
