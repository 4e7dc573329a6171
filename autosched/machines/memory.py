"""Where each buffer lies in the memory of a unit.

Every row of a buffer starts on a word, which is what a DMA can address. So each leaf's slot is
whole words too, and no two leaves write into one. The layout of a buffer depends on its shape
alone, so it is the same for all kernels that use it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

from xdsl.dialects import func
from xdsl.ir import Attribute, Operation, SSAValue

from autosched.ir.analysis.expr import Expr, dot
from autosched.ir.analysis.loops import ancestor_in
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import buffer_type
from autosched.ir.dialect.kernel import Allocation, is_register, is_staged
from autosched.ir.dtypes import Shape, dtype_of, row_major, shape_of
from autosched.targets.alignment import round_up, row_axis, word_of
from autosched.targets.target import Target


@dataclass(frozen=True)
class Placed:
    """A buffer in the memory of one unit: `copies` slots in a row, each for `sharers` leaves."""

    offset: int
    shape: Shape
    itemsize: int
    row: int
    """The elements of a row."""
    pitch: int
    """The elements from the start of one row to the start of the next."""
    copies: int
    sharers: int

    @staticmethod
    def of(type: Attribute, units: Shape, level: int, target: Target) -> "Placed":
        shape, itemsize = shape_of(type), dtype_of(type).itemsize
        axis = row_axis(shape)
        row = 1 if axis is None else shape[axis]
        copies = target.copies(units, target.memory_level, level)
        sharers = target.copies(units, target.memory_level) // copies
        pitch = round_up(row, word_of(itemsize, target))
        return Placed(0, shape, itemsize, row, pitch, copies, sharers)

    @property
    def slot_bytes(self) -> int:
        return prod(self.shape) * self.pitch * self.itemsize // self.row

    @property
    def bytes(self) -> int:
        return self.slot_bytes * self.copies

    def address(self, packed: Expr) -> Expr:
        """Return where in a slot an element lies, given its place among packed elements."""
        if self.pitch == self.row:
            return packed
        return (packed // self.row * self.pitch + packed % self.row).recombined()

    def address_of(self, indices: Sequence[Expr]) -> Expr:
        """Return where in a slot the element with these indices lies, counted in elements."""
        axis = row_axis(self.shape)
        if axis is None or self.shape[axis] != self.row:
            return self.address(dot(indices, row_major(self.shape)))
        padded = (*self.shape[:axis], self.pitch, *self.shape[axis + 1 :])
        return dot(indices, row_major(padded))


def lowest_offsets(function: func.FuncOp, sizes: Sequence[tuple[SSAValue, int]]) -> list[int]:
    """Give each of some buffers the lowest offset that is free while it lives.

    A buffer takes memory from its allocation to its last use, and a resident one always does.
    """
    block = function.body.block
    positions = {op: number for number, op in enumerate(block.ops)}
    lifetimes: list[tuple[int, int, int]] = []
    for number, (value, _) in enumerate(sizes):
        users = list(_users(value))
        assert isinstance(value.owner, Operation)
        span = [positions[ancestor_in(block, op)] for op in (value.owner, *users)]
        if any(cnm.SETUP in user.attributes for user in users):
            span = [-1, len(positions)]
        lifetimes.append((min(span), number, max(span)))
    offsets, live = [0] * len(sizes), list[tuple[int, int, int]]()
    for first, number, last in sorted(lifetimes):
        live, offset = sorted(taken for taken in live if taken[2] >= first), 0
        size = sizes[number][1]
        for start, end, _ in live:
            if offset + size <= start:
                break
            offset = end
        if live and live[-1][1:] == (offset, last):  # The resident buffers become one block.
            live[-1] = live[-1][0], offset + size, last
        else:
            live.append((offset, offset + size, last))
        offsets[number] = offset
    return offsets


def place_buffers(function: func.FuncOp, target: Target) -> dict[SSAValue, Placed]:
    """Place each buffer, and each array that a kernel keeps in memory."""
    found = dict(_unplaced(function, target))
    offsets = lowest_offsets(function, [(value, x.bytes) for value, x in found.items()])
    found = {v: replace(x, offset=n) for (v, x), n in zip(found.items(), offsets, strict=True)}
    for regroup in _REGROUPS.within(function):
        source, type = found[regroup.source], buffer_type(regroup.result)
        placed = Placed.of(type, target.units_of(type.workgroup.hierarchy), 0, target)
        if source.row < source.pitch or placed.row < placed.pitch:  # The rows stay as they lie.
            placed = replace(placed, row=source.row, pitch=source.pitch)
        found[regroup.result] = replace(placed, offset=source.offset)
    return found


_REGROUPS = Kinds(cnm.RegroupOp)
_OWNERS = Kinds(cnm.AllocOp | cnm.LaunchOp)
_ALLOCATIONS = Kinds(Allocation)


def _unplaced(function: func.FuncOp, target: Target) -> Iterator[tuple[SSAValue, Placed]]:
    for op in _OWNERS.within(function):
        if isinstance(op, cnm.AllocOp):
            type = buffer_type(op.result)
            units = target.units_of(type.workgroup.hierarchy)
            yield op.result, Placed.of(type, units, type.level.data, target)
            continue
        for local in (allocation.memref for allocation in _ALLOCATIONS.within(op)):
            if not (is_staged(local) or is_register(local)):
                yield local, Placed.of(local.type, target.units_of(op.hierarchy), 0, target)


def _users(buffer: SSAValue) -> Iterator[Operation]:
    for user in (use.operation for use in buffer.uses):
        yield user
        if isinstance(user, cnm.RegroupOp):
            yield from _users(user.result)
