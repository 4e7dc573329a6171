"""The steps that merge the siblings of a program, such as a query, key and value projection."""

from collections.abc import Callable, Iterator, Sequence, Set
from functools import partial
from math import prod

from xdsl.dialects import func
from xdsl.ir import SSAValue

from autosched.domains.siblings import are_siblings, corresponding, is_common, why_not_merge
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dtypes import shape_of
from autosched.lowering.residency import resident_memory
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.inlining import with_producers


def merging(function: func.FuncOp, may_join: bool) -> tuple[Schedule, func.FuncOp]:
    """Merge all siblings whose kernels are equal, once their own producers are recomputed."""
    steps = Schedule()
    for names in list(_groups(computes_in(function), _share_an_input)) if may_join else ():
        more, merged, has_merged = Schedule(), function, False
        for name in names:
            inlining, merged = with_producers(merged, name)
            more += inlining
        computes, can_merge = computes_in(merged), partial(_can_merge, resident_memory(merged)[0])
        for *siblings, last in list(_groups({x: computes[x] for x in names}, can_merge)):
            members = [computes_in(merged)[name] for name in (*siblings, last)]
            if along := _class_to_merge_along(members):
                step = Schedule().select(last).merge(siblings, along)
                more, merged, has_merged = more + step, apply_schedule(merged, step), True
        if has_merged:
            steps, function = steps + more, merged
    return steps, function


def _groups(
    computes: dict[str, ComputeOp], belong_together: Callable[[Sequence[ComputeOp]], bool]
) -> Iterator[list[str]]:
    """Put each compute into the first group that takes it, and yield the groups of several."""
    groups: list[list[str]] = []
    for name in computes:
        fitting = (x for x in groups if belong_together([computes[n] for n in (*x, name)]))
        if group := next(fitting, None):
            group.append(name)
        else:
            groups.append([name])
    return (group for group in groups if len(group) > 1)


def _share_an_input(members: Sequence[ComputeOp]) -> bool:
    *earlier, last = members
    return bool(last.dims) and all(are_siblings(member, last) for member in earlier)


def _can_merge(resident: Set[SSAValue], members: Sequence[ComputeOp]) -> bool:
    """Resident data that is joined with any other would have to be sent in each call."""
    return _class_to_merge_along(members) is not None and all(
        len({origin_of(operand.host) in resident for operand in operands}) == 1
        for operands in corresponding(members)
        if prod(shape_of(operands[0].host.type)) > 1
    )


def _class_to_merge_along(members: Sequence[ComputeOp]) -> str | None:
    """Return a class along which they can merge, and keep an array in common."""
    for position, name in enumerate(members[-1].dim_names):
        if not why_not_merge(members, position):
            common = (x[0] for x in corresponding(members) if is_common(members, x, position))
            if any(prod(shape_of(operand.host.type)) > 1 for operand in common):
                return name
    return None
