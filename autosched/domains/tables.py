"""Whether an input that data indexes, a *table*, may be divided by rows."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from autosched.domains.legality import why_not_bounded
from autosched.ir.analysis.access import Access, Load, Store, accesses_in, is_pure
from autosched.ir.analysis.loops import innermost_body, name_of, perfect_nest, statements, trips
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import accesses_to, by_buffer, is_overwritten
from autosched.ir.dtypes import shape_of


class Lookup(NamedTuple):
    """The loads from a table, which all take the same row."""

    loads: list[Access]
    axis: int
    """The axis of its rows."""


def lookup_of(compute: ComputeOp, number: int) -> Lookup | None:
    """Return how data indexes an input, along the longest axis at which all its loads agree."""
    loads = accesses_to(compute.kernel.args[number], compute)
    if number >= len(compute.inputs) or not loads:
        return None
    if not all(isinstance(x.op, Load) and x.in_view is None for x in loads):
        return None
    shape, rows = shape_of(loads[0].buffer.type), zip(*(x.indices for x in loads), strict=True)
    axes = [n for n, (row, *rest) in enumerate(rows) if not row.bounded and {*rest} <= {row}]
    return Lookup(loads, max(axes, key=shape.__getitem__)) if axes else None


@read_only()
def why_not_split_table(compute: ComputeOp, number: int) -> str | None:
    name = name_of(compute.distribution[number].window.root)
    if lookup_of(compute, number) is None:
        reason = "it is not an input whose loads all take one row that data selects"
        if tables := [n for n in range(len(compute.inputs)) if lookup_of(compute, n)]:
            reason += f"; operand {tables[0]} is"
    else:
        reason = _why_not_repeatable(compute)
    return reason and f"cannot split {name}: {reason}"


def _why_not_repeatable(compute: ComputeOp) -> str | None:
    """Each iteration runs once for each part, and only one of those runs may count."""
    nest, operands = perfect_nest(compute.kernel), compute.distribution
    ops = statements(innermost_body(compute.kernel))
    if not all(is_pure(op) or isinstance(op, Load | Store) for op in ops):
        return "the kernel is not one loop nest of straight code"
    if reason := why_not_bounded(compute):
        return reason
    grouped, roots = by_buffer(accesses_in(compute)), [x.window.root for x in operands]
    for argument, output in zip(compute.kernel.args, operands, strict=True):
        accesses, root = grouped.get(argument, []), output.window.root
        if not output.is_output or accumulates(accesses):
            continue
        is_whole = prod(compute.hierarchy) * prod(output.shape) == prod(shape_of(root.type))
        is_set_once = len(accesses) == 1 and is_overwritten(accesses, prod(output.shape), compute)
        loops = prod(map(trips, nest))
        if not (is_whole and is_set_once and loops == prod(output.shape)) or roots.count(root) > 1:
            return f"{name_of(root)} is neither a reduction, nor an array that is set once"
    return None


def accumulates(accesses: Sequence[Access]) -> bool:
    """Whether these accesses to an output are one accumulation and nothing else."""
    return len(accesses) == 2 and accumulation_of(accesses[1].op) is not None
