"""The kernels of a lowered function, in their binaries. The model and the exporter read them."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, pairwise
from math import prod

from xdsl.dialects import func
from xdsl.ir import Operation

from autosched.formatting import format_bytes
from autosched.ir.analysis.loops import stays_rolled, unroll_of
from autosched.ir.analysis.structure import structure_of, values_of
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import BufferType, buffer_type
from autosched.ir.dtypes import Shape
from autosched.machines.family import KernelCall
from autosched.machines.layout import DeviceLayout
from autosched.machines.upmem.layout.annotate import annotate_kernel
from autosched.machines.upmem.layout.binaries import launches_in_binaries
from autosched.machines.upmem.layout.code import binary_size, compile_body
from autosched.machines.upmem.layout.kernel import KernelLayout, lay_out_kernel, leaves_of
from autosched.targets.alignment import round_up
from autosched.targets.events import Event, HostTransfer, Reload, Spread
from autosched.targets.target import Target


class DpuLayout(DeviceLayout):
    def __init__(self, function: func.FuncOp, target: Target, operand_bits: int | None) -> None:
        """`operand_bits` is the hint with which multiplies are counted."""
        super().__init__(function, target)
        self._operand_bits = operand_bits
        self.kernels = {
            launch: lay_out_kernel(launch, self.buffers, cleared, target, operand_bits)
            for launch, cleared in self.cleared.items()
        }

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
    def stack(self) -> int:
        """The stack of each leaf. A binary has one size for all its kernels."""
        return max((kernel.stack for kernel in self.kernels.values()), default=0)

    @cached_property
    def deduplicated(self) -> Mapping[cnm.LaunchOp, cnm.LaunchOp]:
        """For each launch, the first whose code it runs too, on other offsets in memory."""
        if len(self.kernels) == 1:
            return {launch: launch for launch in self.kernels}
        kernels, first = self.kernels.values(), dict[Hashable, cnm.LaunchOp]()
        return {k.launch: first.setdefault(_signature(k, self.target), k.launch) for k in kernels}

    @cached_property
    def binaries(self) -> list[list[cnm.LaunchOp]]:
        """The launches that each binary serves."""
        launches = iter(self.kernels)
        counts = launches_in_binaries(self.calls, self.target)
        return [list(islice(launches, count)) for count in counts]

    @cached_property
    def calls(self) -> list[KernelCall]:
        """What each launch needs of its binary, in order."""
        return [
            KernelCall(self.deduplicated[launch], kernel.code, len(kernel.memory))
            for launch, kernel in self.kernels.items()
        ]

    def launch_events(self, launch: cnm.LaunchOp, times: float) -> Iterator[Event]:
        kernel = self.kernels[launch]
        if reloads := self._reloads[launch]:
            yield Reload(reloads)
        if len(self.kernels) > 1:
            yield launch_argument(times, kernel.units, self.units, self.target)
        spread, code = Spread.of(kernel.units, self.target), kernel.code
        if any(map(launch.is_ancestor, self.tallies)):
            code = compile_body(kernel.read(self.tallies), self.target, self._operand_bits)
        yield code.launch(times, spread)

    @cached_property
    def _reloads(self) -> Mapping[Operation, float]:
        """Count the changes of binary before each launch: from the launch before it, and from the
        last launch of the call or of a loop, when that starts over."""
        binary = {launch: n for n, launches in enumerate(self.binaries) for launch in launches}
        launches = [(op, place) for op, place in self.executions if isinstance(op, cnm.LaunchOp)]
        counts = defaultdict[Operation, float](float)
        for (earlier, before), (launch, place) in pairwise(launches):
            if binary[earlier] != binary[launch]:
                counts[launch] += min(before.times, place.times)
        for loop in (None, *dict.fromkeys(loop for _, place in launches for loop in place.loops)):
            inside = [(op, place) for op, place in launches if loop is None or loop in place.loops]
            if inside and binary[first := inside[0][0]] != binary[inside[-1][0]]:
                counts[first] += 1 if loop is None else min(place.times for _, place in inside) - 1
        return counts

    def overflows(self) -> Iterator[str]:
        yield from super().overflows()
        target = self.target
        if 0 < target.largest_stack < self.stack:
            needed, limit = format_bytes(self.stack), format_bytes(target.largest_stack)
            yield f"a kernel needs a stack of about {needed}, and the target allows {limit}"
        for kernel in self.kernels.values():
            if (size := binary_size([kernel.code])) > target.most_instructions:
                limit = f"a {target.unit_name} holds {target.most_instructions:,.0f}"
                yield f"a kernel takes about {size:,.0f} instructions, and {limit}"
            if target.scratchpad_level is not None:
                # Stacks that are sized from the kernels belong to a binary, and to all its leaves.
                units = self.units if target.largest_stack else kernel.units
                free = target.free_scratchpad(units, self.stack)
                if (needed := kernel.scratchpad_bytes(target)) > free:
                    yield (
                        f"its tiles take {format_bytes(needed)}, and the stacks and the runtime "
                        f"leave {format_bytes(max(free, 0))} of a scratchpad"
                    )

    def annotate(self) -> None:
        super().annotate()
        for number, launches in enumerate(self.binaries):
            for launch in launches:
                annotate_kernel(self.kernels[launch], number, self.stack, self.target)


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


def launch_argument_bytes(target: Target) -> int:
    """Each leaf has 16 bits, which it clears as it starts, so a unit idles unless it is told."""
    return round_up(2 * leaves_of(target.counts, target), 8)


def launch_argument(times: float, units: Shape, allocated: Shape, target: Target) -> HostTransfer:
    """Return the transfer that tells the units of a launch which kernel to run."""
    spread = Spread.of(units, target)
    is_same = spread.units > 1 and Spread.of(allocated, target)[:2] == spread[:2]
    return HostTransfer(times, launch_argument_bytes(target), spread, is_broadcast=is_same)


def _signature(kernel: KernelLayout, target: Target) -> Hashable:
    """Equal for kernels that differ only in names, and in where their buffers lie."""
    body, ops = kernel.launch.body.block, list(kernel.launch.body.walk())
    values = (*body.args, *(value for op in ops for value in values_of(op)))
    numbers = {value: number for number, value in enumerate(values)}
    outer = tuple(dict.fromkeys(x for op in ops for x in op.operands if x not in numbers))
    attributes = {name for op in ops for name in op.attributes}
    # Of the attributes, only these change the code.
    marks = tuple(
        (
            unroll_of(op),
            stays_rolled(op),
            cnm.SHARED in op.attributes,
            cnm.BYTEWISE in op.attributes,
        )
        for op in ops
    )
    places = [
        (numbers[value], replace(placed, offset=0, copies=1))
        for value, placed in kernel.memory.items()
    ]
    cleared = tuple(numbers[value] for value in kernel.cleared)
    # Leaves that share nothing run the same code, however many they are.
    is_apart = all(x.sharers == 1 for x in (*kernel.memory.values(), *kernel.tiles.values()))
    leaves = leaves_of(kernel.units, target)
    return (
        min(leaves, 2) if is_apart else leaves,
        structure_of(body.ops, (*body.args, *outer), ignored=attributes),
        outer,
        marks,
        frozenset(places),
        tuple(tile.sharers for tile in kernel.tiles.values()),
        cleared,
    )
