from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from autosched.domains.classes import names_in
from autosched.domains.dependence import dependence_of
from autosched.domains.legality import why_not_pad
from autosched.domains.padding import Filler, excess_of_zeros, filler_of
from autosched.errors import ScheduleError
from autosched.ir.analysis.access import accesses_in, build_load, build_store
from autosched.ir.analysis.expr import Expr, Var, box, dot, exprs
from autosched.ir.analysis.loops import (
    Loop,
    after,
    before,
    build_nest,
    perfect_nest,
    rebuild_loop,
    trips,
    var_of,
)
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.views import Layout
from autosched.ir.dense import i64_array
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.cnm import UNPADDED, ZEROED
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.kernel import (
    accesses_to,
    add_input,
    build_buffer,
    build_resident,
    core_of,
    is_overwritten,
    pass_variable,
    rebind,
    redistribute,
    with_window,
)
from autosched.ir.dtypes import Shape, dtype_of, element_of, row_major, wrapped
from autosched.ir.scalars import build_constant
from autosched.ir.upstream.syntax import AffineParallelOp
from autosched.schedule.host_parts import HostLeaf, as_one_op
from autosched.schedule.step import Step, refuse, unknown_name


class _PaddedAxis(NamedTuple):
    """An axis of an operand's padded copy."""

    var: Var
    """The real part."""
    size: int
    zeros: bool = False


@dataclass(frozen=True)
class Pad(Step):
    """Grow the dimensions of the workgroup, and then the kernel's outer loops, to `sizes`.

    The host copies each operand that grows. Padding repeats real data, so it divides by no
    zero and makes no NaN that the program would not; zeros serve where they add nothing.

    ins(%a : 7x13) outs(%y : 7) on hierarchy<7> { for %k = 0 to 13 }
        ==>   ins(%a' : 8x16) outs(%y' : 8) on hierarchy<8> { for %k = 0 to 16 };  %y = %y'[:7]
    """

    sizes: tuple[int, ...]
    classes: tuple[str, ...] = ()
    """The class of each size. By default the sizes go by position."""

    def rewrite(self, compute: ComputeOp) -> None:
        dims, nest = compute.dims, perfect_nest(compute.kernel)
        extents = (*compute.hierarchy, *map(trips, nest))
        sizes = self._sizes(compute, extents)
        for extent, size in zip(extents, sizes, strict=True):
            if size < extent or size > extent == 1:
                raise ScheduleError(f"cannot pad a size of {extent} to {size}")
        hierarchy = sizes[: len(dims)]
        grown = {
            loop: n for loop, n in zip(nest, sizes[len(dims) :], strict=True) if n > trips(loop)
        }
        with read_only():
            for loop in grown:
                refuse(why_not_pad(compute, loop))
            fillers = {loop: filler_of(compute, loop) for loop in grown}
        for loop in (loop for loop in grown if fillers[loop] == Filler.ZERO):
            _subtract_excess(compute, loop, grown[loop] - trips(loop))
        for loop in grown:
            pass_variable(compute, loop)
        masks = [_mask(compute, loop) for loop in grown if fillers[loop] == Filler.MASK]

        operands = compute.distribution
        for position, operand in enumerate(operands):
            zeroed = operand.host in masks
            loops = [
                _PaddedAxis(var_of(loop), size, zeroed or fillers[loop] == Filler.ZERO)
                for loop, size in grown.items()
            ]
            operands[position] = _pad_operand(compute, position, operand, hierarchy, loops)
        redistribute(compute, hierarchy, operands)
        for loop, size in grown.items():
            rebuild_loop(loop, size, isinstance(loop, AffineParallelOp))

    def _sizes(self, compute: ComputeOp, extents: Shape) -> Shape:
        """Return the new size of every dimension and outer loop."""
        if not self.classes:
            if len(self.sizes) > len(extents):
                count = len(extents)
                raise ScheduleError(f"there are only {count} dimensions and outer loops to pad")
            return (*self.sizes, *extents[len(self.sizes) :])
        if not len(self.sizes) == len(self.classes) == len(set(self.classes)):
            raise ScheduleError("each class takes one size")
        sizes = dict(zip(names_in(compute).values(), extents, strict=False))
        if missing := [name for name in self.classes if name not in sizes]:
            raise unknown_name(compute, missing[0], "an inner loop, which cannot be padded")
        return tuple((sizes | dict(zip(self.classes, self.sizes, strict=True))).values())


def _subtract_excess(compute: ComputeOp, loop: Loop, iterations: int) -> None:
    """Let the host take back what so many iterations on zeros add to the outputs."""
    for output, indices, term in excess_of_zeros(compute, loop) or ():
        host, type = HostLeaf(compute, after(compute)), element_of(output.type)
        excess = build_constant(host.builder, wrapped(term * iterations, type), type)
        total = host.builder.insert(arith.SubiOp(host.load(host.builder, output, indices), excess))
        host.store(host.builder, total.result, output, indices)


def _mask(compute: ComputeOp, loop: Loop) -> SSAValue:
    """Accumulate the identity where an input is false. Padding with zeros makes it so."""
    reduced = dependence_of(loop, compute).reduced
    stores = [a.op for a in accesses_in(loop) if a.writes and a.buffer in reduced]
    mask = build_resident(before(compute), i1, (trips(loop),), "real")
    builder, at = build_nest(before(compute), [var_of(loop)])
    build_store(builder, build_constant(builder, 1, i1), mask, at([var_of(loop).expr]))
    real = build_load(core_of(compute), add_input(compute, mask), [var_of(loop).expr])
    for store in stores:
        accumulation = accumulation_of(store)
        assert accumulation is not None
        for step in accumulation.steps:
            for position, term in enumerate(step.operands):
                if term in accumulation.terms:
                    number = accumulation.combiner.identity(dtype_of(term.type))
                    identity = build_constant(before(step), number, term.type)
                    chosen = before(step).insert(arith.SelectOp(real, term, identity))
                    step.operands[position] = chosen.result
    return mask


def _pad_operand(
    compute: ComputeOp,
    position: int,
    operand: Operand,
    hierarchy: Shape,
    loops: Sequence[_PaddedAxis],
) -> Operand:
    window, tile = operand.window, box("tile", operand.shape)
    accesses = accesses_to(compute.kernel.args[position], compute)
    trailing = [_PaddedAxis(var, var.extent) for var in tile]
    for loop in loops:
        for axis, index in enumerate(accesses[0].indices if accesses else ()):
            if index == loop.var.expr:
                trailing[axis] = loop._replace(var=Var.below(tile[axis].key, loop.var.extent))
    new_dims = dict(zip(compute.dims, dims_of(hierarchy), strict=True))
    leading = [
        _PaddedAxis(dim, new.extent) for dim, new in new_dims.items() if dim in window.offset.vars
    ]
    if all(axis.size == axis.var.extent for axis in (*leading, *trailing)):
        values = {dim: new.expr if new == dim else Expr() for dim, new in new_dims.items()}
        return replace(operand, indices=tuple(i.substitute(values) for i in operand.indices))

    # The copy keeps the order of the axes in memory, so that it moves long runs.
    source = [*operand.indices, *(axis.var.expr for axis in trailing)]
    address = window.address(source[len(operand.indices) :])
    axes = sorted((*leading, *trailing), key=lambda axis: -abs(address.stride(axis.var) or 0))
    shape, points = tuple(axis.size for axis in axes), [axis.var for axis in axes]
    padded = build_buffer(before(compute), element_of(operand.host.type), shape, "padded")
    assert isinstance(padded.owner, Operation)
    padded.owner.attributes[UNPADDED] = i64_array(tuple(var.extent for var in points))
    padded.owner.attributes[ZEROED] = i64_array(tuple(n for n, x in enumerate(axes) if x.zeros))
    real = prod(axis.var.extent for axis in trailing)
    if not (operand.is_output and is_overwritten(accesses, real, compute)):
        _copy_in(before(compute), operand.host, source, padded, axes)
    if operand.is_output:
        builder, at = build_nest(after(compute), points)
        build_store(
            builder, build_load(builder, padded, at(exprs(points))), operand.host, at(source)
        )

    strides = dict(zip(points, row_major(shape), strict=True))
    window = Layout(
        padded,
        dot([new_dims[axis.var].expr for axis in leading], [strides[axis.var] for axis in leading]),
        tuple(axis.size for axis in trailing),
        tuple(strides[axis.var] for axis in trailing),
    )
    rebind(compute, position, window.shape, lambda access: access.indices)
    return with_window(compute, replace(operand, host=padded), window)


def _copy_in(
    host: Builder,
    source: SSAValue,
    indices: Sequence[Expr],
    padded: SSAValue,
    axes: list[_PaddedAxis],
) -> None:
    """One nest for the real part, and one for each edge and corner of the padding."""
    choices = [(False, True) if axis.size > axis.var.extent else (False,) for axis in axes]
    for beyond in product(*choices):
        tails = [axis for axis, is_tail in zip(axes, beyond, strict=True) if is_tail]
        points = [
            Var(axis.var.key, axis.var.extent, axis.size - 1) if axis in tails else axis.var
            for axis in axes
        ]
        is_lone = all(var.extent == 1 for var in points)
        around = as_one_op(host) if is_lone else host
        builder, at = build_nest(around, points)
        if any(axis.zeros for axis in tails):
            value = build_constant(builder, 0, element_of(padded.type))
        else:
            edge = {axis.var: Expr.of(axis.var.high) for axis in tails}
            value = build_load(builder, source, at([index.substitute(edge) for index in indices]))
        build_store(builder, value, padded, at(exprs(points)))
