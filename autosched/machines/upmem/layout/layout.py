"""The device layout of a whole lowered function. `fits`, the model and the exporter all read it."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import NamedTuple, TypeVar

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.expr import box, dot, exprs
from autosched.ir.analysis.loops import following, unroll_of
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import BufferType, buffer_type
from autosched.ir.dtypes import Shape, row_major
from autosched.machines.memory import Placed, place_buffers
from autosched.machines.upmem.layout.code import binary_size
from autosched.machines.upmem.layout.kernel import KernelLayout, lay_out_kernel
from autosched.targets.alignment import contiguous
from autosched.targets.target import Target

T = TypeVar("T")

LAUNCH_ARGUMENT_BYTES = 8
"""The word that tells a unit which kernel to run, or that it is idle."""


class Packing(NamedTuple):
    """How the host brings the leaves' parts of an array into the layout of one unit's memory."""

    is_direct: bool
    """Whether each unit's part lies in the array just as in the unit, and needs no copy."""
    is_uniform: bool
    """Whether all units get the same bytes, so that they are packed once."""
    run: int
    """How many elements in a row are neighbours both in the array and in the unit."""


@dataclass(frozen=True)
class DeviceLayout:
    function: func.FuncOp
    target: Target
    buffers: Mapping[SSAValue, Placed]
    kernels: Mapping[cnm.LaunchOp, KernelLayout]
    """In the order of the text."""
    cleared_by_host: Sequence[cnm.SetZeroOp]
    """No launch follows these in their block, so the host sends the zeros."""

    @cached_property
    def units(self) -> Shape:
        """The most units of each level that any workgroup uses."""
        workgroups = (
            buffer_type(b).workgroup.hierarchy
            for b in self.buffers
            if isinstance(b.type, BufferType)
        )
        used = [*map(self.target.units_of, workgroups), *(k.units for k in self.kernels.values())]
        return widest(used, self.target)

    @property
    def memory_bytes(self) -> int:
        return max((placed.offset + placed.bytes for placed in self.buffers.values()), default=0)

    @property
    def stack(self) -> int:
        """The stack of each leaf. A binary has one size for all its kernels."""
        return max((kernel.stack for kernel in self.kernels.values()), default=0)

    @cached_property
    def deduplicated(self) -> Mapping[cnm.LaunchOp, cnm.LaunchOp]:
        """For each launch, the first whose code it runs too, on other offsets in memory.

        Kernels are compared only if they would not all fit the instruction memory otherwise.
        """
        kernels = list(self.kernels.values())
        if binary_size([kernel.code for kernel in kernels]) <= self.target.most_instructions:
            return {launch: launch for launch in self.kernels}
        first: dict[Hashable, cnm.LaunchOp] = {}
        return {k.launch: first.setdefault(_signature(k), k.launch) for k in kernels}

    @cached_property
    def binaries(self) -> list[list[cnm.LaunchOp]]:
        """The launches that each binary serves."""
        return binaries_of(list(self.kernels), self.size_of, self.target)

    def size_of(self, launches: Sequence[cnm.LaunchOp]) -> float:
        """Estimate the instructions of a binary that serves these launches."""
        distinct = dict.fromkeys(self.deduplicated[launch] for launch in launches)
        dispatch = sum(
            _CASE_INSTRUCTIONS + _OFFSET_INSTRUCTIONS * len(self.kernels[launch].memory)
            for launch in launches
            if self.deduplicated[launch] is not launch
        )
        return binary_size([self.kernels[launch].code for launch in distinct]) + dispatch

    def packing(self, transfer: cnm.Transfer) -> Packing:
        placed, window = self.buffers[transfer.buffer], transfer.window
        outer = max(len(transfer.dims) - self.target.reach(self.target.memory_level), 0)
        holders = buffer_type(transfer.buffer).holders[outer:]
        points = box("element", window.shape)
        own = {*holders, *points}
        parts = window.address(exprs(points)).partition(lambda var: var in own)
        packed = dot(
            exprs((*holders, *points)), row_major((*(v.extent for v in holders), *window.shape))
        )
        is_direct = parts is not None and parts[0] == packed and placed.row == placed.pitch
        is_uniform = not any(dim in window.offset.vars for dim in transfer.dims[:outer])
        axes = [axis for axis in zip(window.shape, window.strides, strict=True) if axis[0] > 1]
        run = contiguous(axes[0 if placed.row == placed.pitch else -1 :])[1]
        return Packing(is_direct, is_uniform, run)


_CASE_INSTRUCTIONS = 6
_OFFSET_INSTRUCTIONS = 2
_HOST_OPS = Kinds(cnm.LaunchOp | cnm.SetZeroOp)


def binaries_of(
    kernels: Sequence[T], size_of: Callable[[Sequence[T]], float], target: Target
) -> list[list[T]]:
    """Group kernels in their order, and start a new binary where the last is full."""
    binaries: list[list[T]] = []
    for kernel in kernels:
        if binaries and size_of([*binaries[-1], kernel]) <= target.most_instructions:
            binaries[-1].append(kernel)
        else:
            binaries.append([kernel])
    return binaries


def widest(used: Sequence[Shape], target: Target) -> Shape:
    """Return the units that the host allocates for some workgroups.

    Several groups are taken whole, so that a unit has the same number in each workgroup.
    """
    units = [max(counts) for counts in zip(*used, strict=True)] or [1] * len(target.counts)
    for level in range(1, target.memory_level + 1):
        if prod(units[:level]) > 1:
            whole = min(target.counts[level], target.usable[level] // prod(units[:level]))
            units[level] = max(units[level], whole)
    return tuple(units)


@read_only()
def lay_out(function: func.FuncOp, target: Target, operand_bits: int | None = None) -> DeviceLayout:
    """Lay out a lowered function, whose workgroups have no more dimensions than there are levels.

    `operand_bits` is the hint with which multiplies are counted.
    """
    buffers, ops = place_buffers(function, target), _HOST_OPS.within(function)
    cleared: dict[Operation, set[SSAValue]] = {op: set() for op in ops}
    by_host: list[cnm.SetZeroOp] = []
    for op in (op for op in ops if isinstance(op, cnm.SetZeroOp)):
        users = [use.operation for use in op.buffer.uses]
        user = next((x for x in following(op) if any(map(x.is_ancestor, users))), None)
        if isinstance(user, cnm.LaunchOp) and buffers[op.buffer].sharers == 1:
            cleared[user].add(op.buffer)
        else:
            by_host.append(op)
    kernels = {
        op: lay_out_kernel(op, buffers, cleared[op], target, operand_bits)
        for op in ops
        if isinstance(op, cnm.LaunchOp)
    }
    return DeviceLayout(function, target, buffers, kernels, by_host)


def _signature(kernel: KernelLayout) -> Hashable:
    """Equal for kernels that differ only in names, and in where their buffers lie."""
    body, numbers = kernel.launch.body, dict[SSAValue, int]()
    for value in (*body.block.args, *(v for op in body.walk() for v in _defined_by(op))):
        numbers[value] = len(numbers)
    ops = tuple(
        (
            op.name,
            (*op.properties.items(), unroll_of(op)),
            (cnm.SHARED in op.attributes, cnm.BYTEWISE in op.attributes),
            (*op.result_types, *map(numbers.get, op.operands)),
            op.next_op is None,
        )
        for op in body.walk()
    )
    places = [
        (numbers[value], replace(placed, offset=0)) for value, placed in kernel.memory.items()
    ]
    cleared = tuple(numbers[value] for value in kernel.cleared)
    return kernel.units[-1:], ops, body.block.arg_types, frozenset(places), cleared


def _defined_by(op: Operation) -> list[SSAValue]:
    return [*op.results, *(a for region in op.regions for b in region.blocks for a in b.args)]
