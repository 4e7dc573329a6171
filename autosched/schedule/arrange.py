from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from autosched.domains.classes import fresh_name, names_in
from autosched.errors import ScheduleError
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import substitute_dims
from autosched.ir.dtypes import row_major
from autosched.schedule.step import Reference, Step, dim_at


@dataclass(frozen=True)
class Arrange(Step):
    """Make one dimension of each group of dimensions. An empty group gives a dimension of 1.

    With one group for each level of a target, this says which classes each level spreads.

    [["k"], [], ["i", "j"]]:   hierarchy<4x8x2> of i, j and k   ==>   hierarchy<2x1x32>
    """

    groups: tuple[tuple[Reference, ...], ...]

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        groups = [[dim_at(compute, dim) for dim in group] for group in self.groups]
        listed = [dim for group in groups for dim in group]
        for dim, name in zip(compute.dims, compute.dim_names, strict=True):
            if listed.count(dim) > 1:
                raise ScheduleError(f"the dimension '{name}' is given twice")
            if dim not in listed and dim.extent > 1:
                raise ScheduleError(f"the dimension '{name}' is in no group")
        arrange(compute, groups)


def merged_name(names: Sequence[str]) -> str:
    """Parts that rejoin their class take its name. Other dimensions join theirs, as `i*j`."""
    whole = min(names, key=len, default="unit")
    return (
        whole
        if all(name.startswith(f"{whole}.") for name in {*names} - {whole})
        else "*".join(names)
    )


def arrange(compute: ComputeOp, groups: Sequence[Sequence[Var]]) -> None:
    """Merge each group into one dimension, which is named after its members."""
    hierarchy = tuple(prod(dim.extent for dim in group) for group in groups)
    old_names, names = names_in(compute), list[str]()
    values = dict.fromkeys(compute.dims, Expr())
    for group, merged in zip(groups, dims_of(hierarchy), strict=True):
        for dim, unit in zip(group, row_major(tuple(dim.extent for dim in group)), strict=True):
            values[dim] = merged.expr // unit % dim.extent
        taken = [*names, *(name for var, name in old_names.items() if var not in group)]
        names.append(fresh_name(merged_name([old_names[dim] for dim in group]), taken))
    substitute_dims(compute, hierarchy, names, list(values.values()))
