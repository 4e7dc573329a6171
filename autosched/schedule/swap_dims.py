from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import substitute_dims
from autosched.ir.dialect.transform import SwapDimsOp
from autosched.schedule.step import Step, dim_at

T = TypeVar("T")


def swaps(dims: Sequence[T], wanted: Sequence[T]) -> Iterator[tuple[int, int]]:
    """The exchanges that bring labelled dimensions into the wanted order."""
    current = list(dims)
    for position, dim in enumerate(wanted):
        if (found := current.index(dim)) != position:
            current[position], current[found] = dim, current[position]
            yield position, found


@dataclass(frozen=True)
class SwapDims(Step):
    """Exchange two dimensions of the workgroup.

    %a[(i, j) -> (i, j)] on hierarchy<4x8>   ==>   %a[(j, i) -> (i, j)] on hierarchy<8x4>
    """

    op = SwapDimsOp
    first: int
    second: int

    def rewrite(self, compute: ComputeOp) -> None:
        order = list(compute.dims)
        order[self.first], order[self.second] = (
            dim_at(compute, self.second),
            dim_at(compute, self.first),
        )
        hierarchy = tuple(dim.extent for dim in order)
        new = dims_of(hierarchy)
        substitute_dims(compute, hierarchy, [new[order.index(dim)].expr for dim in compute.dims])
