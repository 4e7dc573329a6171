"""Reading the axes of a compute's operands as functions of the sizes of its classes."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from xdsl.ir import Operation, SSAValue

from autosched.domains.classes import classes_of
from autosched.domains.dependence import Kind, dependence_of
from autosched.ir.analysis.access import Access, accesses_in, footprint
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import Loop, defined_in, perfect_nest, var_of
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.kernel import Allocation, by_buffer
from autosched.ir.dtypes import shape_of
from autosched.space.summary import Span

T = TypeVar("T")

_DIVIDED = 1 << 40
"""This stands for the stride of a dimension that a map divides, and equals no real one."""


class AxesReader:
    def __init__(self, compute: ComputeOp) -> None:
        self.compute, self.classes = compute, classes_of(compute)
        self.operands: dict[SSAValue, Operand] = dict(
            zip(compute.kernel.args, compute.distribution, strict=True)
        )
        self.number: dict[Hashable, int] = {
            var: n for n, found in enumerate(self.classes) for var in found.loops
        }
        """The class of each dimension and loop."""
        self.accesses = accesses_in(compute)
        self.grouped = by_buffer(self.accesses)
        self.band = tileable(perfect_nest(compute.kernel), compute)
        """The outer loops of the kernel, which can be spread and tiled."""
        self.locals: list[SSAValue] = [
            op.memref for op in compute.walk() if isinstance(op, Allocation)
        ]

    def spans(
        self, accesses: Sequence[Access], loops: Sequence[Loop], scope: Operation
    ) -> tuple[list[Span], list[Span]]:
        """Return the axes of what the accesses touch in one run of `scope`, and their origins."""
        tiled = set(map(var_of, loops))
        box = footprint(
            accesses,
            lambda v: v in tiled or (isinstance(v.key, SSAValue) and not defined_in(v.key, scope)),
        )
        spans, origins = list[Span](), list[Span]()
        for offset, extent, step in zip(box.offsets, box.shape, box.steps, strict=True):
            strides = {var: offset.stride(var) for var in offset.vars}
            if any(strides[var] is None for var in tiled & strides.keys()):
                spans.append(Span(shape_of(accesses[0].buffer.type)[len(spans)]))
            else:
                moves = ((self.number[v], abs(s or 0)) for v, s in strides.items() if v in tiled)
                spans.append(Span((extent - 1) * step + 1, tuple(moves)))
            # Where a division or data moves it, it may start anywhere.
            known = tuple((self.number[v], s or 1) for v, s in strides.items() if v in self.number)
            is_known = len(known) == len(strides) and None not in strides.values()
            origins.append(Span(offset.constant if is_known else 1, known))
        return spans, origins

    def dim_span(self, dim: Var, _: int) -> Span:
        return Span(1, ((self.number[dim], 1),))

    def dim_origin(self, dim: Var, _: int) -> Span:
        return Span(0, ((self.number[dim], 1),))

    def with_dims(
        self, value: SSAValue, axes: Sequence[T], of_dim: Callable[[Var, int], T]
    ) -> tuple[T, ...]:
        """Add an item for each dimension that moves an operand, where `peel_right` puts it."""
        if value not in self.operands:
            return tuple(axes)
        window = self.operands[value].window
        found = list(zip(window.strides, axes, strict=True))
        for dim in reversed(self.compute.dims):
            if dim in window.offset.vars:
                stride = window.offset.stride(dim) or _DIVIDED + self.number[dim]
                position = sum(other > abs(stride) for other, _ in found)
                found.insert(position, (abs(stride), of_dim(dim, stride)))
        return tuple(item for _, item in found)


def tileable(nest: list[Loop], scope: Operation) -> list[Loop]:
    """Tiling interleaves loops, so it stops before a second sequential one."""
    kinds = [dependence_of(loop, scope).kind for loop in nest]
    sequential = [n for n, kind in enumerate(kinds) if kind in (Kind.SCAN, Kind.SEQUENTIAL)]
    return nest[: sequential[1]] if len(sequential) > 1 else nest
