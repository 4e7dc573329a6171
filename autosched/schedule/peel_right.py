from dataclasses import dataclass, replace

from autosched.domains.legality import why_not_peel_right
from autosched.ir.analysis.access import Access
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import name_loop, statements, terminator_of, var_of, wrap_in_loop
from autosched.ir.analysis.views import Layout
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.kernel import (
    permute_dims,
    rebind,
    redistribute,
    shared_outputs,
    with_window,
)
from autosched.passes.normalize import sink
from autosched.schedule.step import Reference, Step, dim_at, refuse


@dataclass(frozen=True)
class PeelRight(Step):
    """Turn a dimension of the workgroup, by default the last, into a loop around the kernel.

    %a[(i, j) -> (i, j)] on hierarchy<4x8> do (%x: memref<i32>) { … %x[] … }
        ==>   %a[(i) -> (i)] on hierarchy<4> do (%x: memref<8xi32>) { parallel %j { … %x[%j] … } }
    """

    dim: Reference | None = None

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        dim = dim_at(compute, len(compute.dims) - 1 if self.dim is None else self.dim)
        refuse(why_not_peel_right(compute, dim))
        shared = max(shared_outputs(compute).values(), default=0)
        is_parallel = dim not in compute.dims[len(compute.dims) - shared :]
        permute_dims(compute, [*(other for other in compute.dims if other != dim), dim])
        dim, end = compute.dims[-1], terminator_of(compute.kernel)
        loop = wrap_in_loop(statements(compute.kernel), end, dim.extent, is_parallel, name="i")
        *names, name = compute.dim_names
        name_loop(loop, name)
        compute.name_dims(names)
        operands = [
            _widen(compute, position, operand, dim, var_of(loop))
            for position, operand in enumerate(compute.distribution)
        ]
        redistribute(compute, compute.hierarchy[:-1], operands)
        sink(compute.kernel)


def _widen(compute: ComputeOp, position: int, operand: Operand, dim: Var, loop: Var) -> Operand:
    """Give a leaf the parts of all leaves along `dim`."""
    window = operand.window
    parts = window.offset.partition(lambda var: var == dim)
    assert parts is not None
    moving, offset = parts
    if not moving.terms:
        return replace(operand, indices=tuple(i.substitute({dim: Expr()}) for i in operand.indices))
    for index, extent, stride in moving.as_axes():
        at = index.substitute({dim: loop.expr})
        window = _extend(compute, position, window, extent, stride, at)
    return with_window(compute, operand, replace(window, offset=offset + moving.low))


def _extend(
    compute: ComputeOp, position: int, window: Layout, extent: int, stride: int, index: Expr
) -> Layout:
    """Axes stay in the order of the host's memory, so that the scatter copies long runs."""
    shape, strides = list(window.shape), list(window.strides)
    sliding = [axis for axis, size in enumerate(shape) if size > 1 and strides[axis] == stride]
    if sliding:  # The windows of neighbours overlap, so the leaf holds them once, with a halo.
        axis = sliding[0]
        shape[axis] += extent - 1
    else:
        axis = sum(other > stride for other in strides)
        shape.insert(axis, extent)
        strides.insert(axis, stride)

    def indices(access: Access) -> list[Expr]:
        old = access.indices
        if sliding:
            return [*old[:axis], old[axis] + index, *old[axis + 1 :]]
        return [*old[:axis], index, *old[axis:]]

    rebind(compute, position, tuple(shape), indices)
    return replace(window, shape=tuple(shape), strides=tuple(strides))
