"""How much of a machine a scheduled program keeps busy."""

from math import prod

import numpy as np
from xdsl.dialects import func
from xdsl.ir import Operation

from autosched.ir.analysis.loops import Loop, children, trips
from autosched.ir.analysis.proofs import listable, tabulate
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.host import ends_on_host
from autosched.ir.dialect.padded import real_shape
from autosched.ir.dtypes import shape_of
from autosched.targets.target import Target


def occupancy(function: func.FuncOp, target: Target) -> float:
    """Leaves with real work, not padding, over the target's leaves, in the largest launch."""
    on_device = [op for op in computes_in(function).values() if not ends_on_host(op)]
    return _busy_leaves(max(on_device, key=_work)) / target.leaves if on_device else 0.0


def _work(op: Operation) -> int:
    inner = sum(map(_work, children(op)))
    if isinstance(op, ComputeOp):
        return inner * prod(op.hierarchy)
    return inner * trips(op) if isinstance(op, Loop) else 1 + inner


def _busy_leaves(compute: ComputeOp) -> int:
    """A leaf is idle if its part of some operand starts in the padding."""
    if not listable(compute.dims):
        return prod(compute.hierarchy)
    busy = np.ones(compute.hierarchy, np.bool_)
    for window in (operand.window for operand in compute.distribution):
        if real := real_shape(window.root):
            starts = np.unravel_index(
                tabulate(window.offset, compute.dims), shape_of(window.root.type)
            )
            for start, extent in zip(starts, real, strict=True):
                busy &= start < extent
    return int(busy.sum())
