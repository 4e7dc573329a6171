"""Planning memory by lifetime, for programs whose tables do not fit their computes' shares.

A compute's buffers are free once it has run, but for those that `lowering.forwarding` may hand
on: of each array, what its last writer and its last reader have held. Resident operands stay.
"""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.ir import SSAValue

from autosched.ir.analysis.access import accesses_in
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dtypes import bytes_of, dtype_of, shape_of
from autosched.lowering.residency import resident_memory
from autosched.space.memory import capacity_of, shares_of
from autosched.space.settings import Space
from autosched.space.summary import KernelSummary
from autosched.targets.target import Target

_FILLED = 0.75
"""The part of a memory that is planned. The rest is for the gaps between buffers."""
_TIGHT = 0.9
"""A table that takes this much of a share leaves no room for the other operands."""


class LifetimePlan(NamedTuple):
    memory: float
    """What each compute may take of one memory while it runs."""
    single: frozenset[int]
    """The sizes of the resident tables of which all readers use one copy."""

    def space_of(self, summary: KernelSummary, space: Space, target: Target) -> Space:
        """A buffer serves one workgroup, so all readers of such a table fill the target."""
        tables = (x.host.bytes for x in summary.buffers if x.host and x.is_resident)
        if self.single.isdisjoint(tables):
            return space
        asked = {name: (max(counts),) for name, counts in space.units.items()}
        units = {level.name: (level.count,) for level in target.hierarchy}
        return space.model_copy(update={"units": units | asked})


@read_only()
def lifetime_plan(function: func.FuncOp, target: Target) -> LifetimePlan | None:
    """Return None if every table fits its compute's share, or if lifetimes give no more room."""
    named = computes_in(function)
    tables = {name: _table_bytes(compute) for name, compute in named.items()}
    if len(named) < 2 or not any(tables.values()):
        return None
    shares = shares_of(function, capacity_of(target))
    short = [
        shares[n] * target.memory for n in named if tables[n] > _TIGHT * shares[n] * target.memory
    ]
    if not short:
        return None
    computes, leaves = list(named.values()), prod(target.counts[target.memory_level + 1 :])
    resident = resident_memory(function)[0]
    read = [root_of(x) for compute in computes for x in compute.inputs]
    stay = [root for root in read if origin_of(root) in resident]
    single = {root for root in stay if _has_one_copy(root, computes, leaves, target)}
    staying = [_most(root, target) * leaves for root in stay if root not in single]
    room = _FILLED * target.memory - sum(bytes_of(root.type) for root in single)
    memory = min(_budget(room, [*staying, *held]) for held in _handed_on(computes, stay, target))
    memory = min(memory, target.memory / 2)
    sizes = frozenset(bytes_of(root.type) for root in single)
    return LifetimePlan(memory, sizes) if memory > min(short) else None


def _table_bytes(compute: ComputeOp) -> int:
    """Return the least that a memory holds of the axes that data indexes, which no step cuts."""
    sizes: dict[SSAValue, int] = {}
    for access in accesses_in(compute):
        axes = zip(access.indices, shape_of(access.buffer.type), strict=True)
        if whole := [extent for index, extent in axes if not index.bounded]:
            sizes[access.buffer] = prod(whole) * dtype_of(access.buffer.type).itemsize
    return sum(sizes.values())


def _has_one_copy(
    root: SSAValue, computes: Sequence[ComputeOp], leaves: int, target: Target
) -> bool:
    """Whether every reader looks values up in all of an array, and has to share it."""
    readers = [(c, o) for c in computes for o in c.distribution if o.window.root is root]
    size = bytes_of(root.type)
    return size * leaves > target.memory / 2 and all(
        operand.host is root and not operand.indices and _table_bytes(compute) >= size
        for compute, operand in readers
    )


def _most(root: SSAValue, target: Target) -> int:
    """Return the size of an array if each element takes a word of its own."""
    return prod(shape_of(root.type)) * target.aligned(dtype_of(root.type).itemsize)


def _handed_on(
    computes: Sequence[ComputeOp], resident: Sequence[SSAValue], target: Target
) -> Iterator[list[int]]:
    """Yield, for each compute, the largest size of each buffer that may be alive as it starts."""
    last = {root_of(x): n for n, compute in enumerate(computes) for x in compute.inputs}
    leaves, held = (
        prod(target.counts[target.memory_level + 1 :]),
        dict[tuple[SSAValue, bool], int](),
    )
    for number, compute in enumerate(computes):
        held = {key: size for key, size in held.items() if last.get(key[0], -1) >= number}
        yield list(held.values())
        for operand in (o for o in compute.distribution if o.window.root not in resident):
            root = operand.window.root
            # Every leaf may have a copy of an input.
            held[root, operand.is_output] = _most(root, target) * (
                1 if operand.is_output else leaves
            )


def _budget(room: float, sizes: Sequence[int]) -> float:
    """Return the largest budget that fits beside buffers of these sizes, none of them over it."""
    for number, size in enumerate(sorted(sizes)):
        if size >= room / (sharers := len(sizes) - number + 1):
            return room / sharers
        room -= size
    return room
