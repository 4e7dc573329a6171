"""What one plan's compute does, before any transfer is saved between computes."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import lru_cache
from math import prod
from typing import NamedTuple

from autosched.ir.dtypes import Shape
from autosched.machines.upmem.cost.kernel import added_buffers, kernel_body
from autosched.machines.upmem.layout.code import Body, Code, Statement, compile_body
from autosched.machines.upmem.layout.dma import clearing_dmas
from autosched.machines.upmem.layout.kernel import moving
from autosched.machines.upmem.layout.layout import Packing
from autosched.space.geometry import Geometry, Strided
from autosched.space.plan import Plan, combining_plan
from autosched.space.summary import Buffer
from autosched.targets.alignment import contiguous, slot_bytes
from autosched.targets.events import HostTransfer, Spread, with_packing
from autosched.targets.host_work import NO_WORK, HostWork, missed_share


class Held(NamedTuple):
    """What a transfer leaves on the device, in the terms in which the lowering compares that."""

    array: Hashable
    level: int
    levels: tuple[tuple[Strided, ...], ...]
    axes: tuple[Strided, ...]


class Movement(NamedTuple):
    """One scatter or gather, or one access of the host's own to an operand."""

    buffer: Buffer
    writes_host: bool
    transfer: HostTransfer | None = None
    held: Held | None = None
    """None if it stands in a host loop or moves a copy, and so cannot be saved."""
    is_setup: bool = False
    run_bytes: int = 0
    """How many bytes in a row a leaf's part has on the host."""


class KernelRun(NamedTuple):
    times: float
    units: Shape
    code: Code
    body: Body


@dataclass
class ComputeCost:
    movements: list[Movement] = field(default_factory=list[Movement])
    kernels: list[KernelRun] = field(default_factory=list[KernelRun])
    host: HostWork = NO_WORK


@lru_cache(maxsize=4096)
def cost_of(
    plan: Plan, operand_bits: int | None, strided: frozenset[Buffer] = frozenset()
) -> ComputeCost:
    """The elements of a `strided` input are forwarded from other leaves, each in its own word."""
    return _Counter(plan, operand_bits, strided).cost


class _Counter:
    def __init__(self, plan: Plan, operand_bits: int | None, strided: frozenset[Buffer]) -> None:
        self.plan, self.target, summary = plan, plan.target, plan.summary
        self.cost, self._operand_bits = ComputeCost(host=summary.host_work), operand_bits
        self._launches = prod(plan.host) * summary.repeats
        added = added_buffers(plan)
        buffers = [b for b in summary.buffers if b.added_for is None or b in added]
        geometries = {buffer: Geometry(buffer, plan) for buffer in buffers}
        for buffer in buffers:
            if buffer.input is not None or buffer in added:
                self._input(geometries[buffer])
        outputs = [geometries[buffer] for buffer in buffers if buffer.is_output]
        clearing = [s for geometry in outputs for s in self._prepare_output(geometry)]
        self._launch(plan, [*clearing, *kernel_body(plan, geometries, strided)], self._launches)
        for geometry in outputs:
            self._finish_output(geometry)

    def _launch(self, plan: Plan, body: Body, times: float) -> None:
        code = compile_body(body, self.target, self._operand_bits)
        self.cost.kernels.append(KernelRun(times, plan.placement.units, code, body))

    def _on_host(self, elements: float, itemsize: int) -> None:
        work = HostWork(bytes=elements * itemsize)
        self.cost.host = self.cost.host.plus(work, self.plan.summary.repeats)

    def _fold(self, partials: float, totals: float, itemsize: int) -> None:
        """Each step loads a partial result and a total, and either may miss the cache."""
        missed = missed_share(partials * itemsize) + missed_share(totals * itemsize)
        work = HostWork(partials, partials * itemsize, partials * missed)
        self.cost.host = self.cost.host.plus(work, self.plan.summary.repeats)

    def _times(self, geometry: Geometry) -> float:
        """A transfer leaves the inner host loops that it does not change with."""
        host, array = self.plan.host, geometry.buffer.host
        moving = [n for n in geometry.buffer.classes if n < len(host) and host[n] > 1]
        if array and not (moving or geometry.is_padded or geometry.partials):
            return array.repeats
        return prod(host[: max(moving, default=-1) + 1]) * self.plan.summary.repeats

    def _is_setup(self, geometry: Geometry) -> bool:
        """Inside the program's own loop, a padded copy is made in each trip."""
        is_made_anew = geometry.is_padded and self.plan.summary.repeats != 1
        return geometry.buffer.is_resident and not (geometry.buffer.is_output or is_made_anew)

    def _input(self, geometry: Geometry) -> None:
        buffer = geometry.buffer
        if buffer.added_for is not None:
            self._on_host(self.plan.summary.classes[buffer.added_for].extent, buffer.itemsize)
        if geometry.is_padded and not self._is_setup(geometry):
            self._on_host(prod(buffer.shape(geometry.sizes)), buffer.itemsize)
        self._move(geometry, is_gather=False)

    def _prepare_output(self, geometry: Geometry) -> list[Statement]:
        """Count how an output gets its first values, and return what the kernel does for that."""
        buffer, spread = geometry.buffer, self.plan.placement.spread
        if geometry.is_padded and not buffer.is_overwritten:
            self._on_host(prod(buffer.shape(geometry.sizes)), buffer.itemsize)
        if geometry.partials:
            assert buffer.reduction is not None
            is_zeros, elements = buffer.reduction.starts_at_zero, geometry.partial_elements
            for n in geometry.partials:  # The host fills all but those that the device clears.
                elements *= spread[n]
                self._on_host(
                    elements * (n != geometry.partials[-1] or not is_zeros), buffer.itemsize
                )
        elif buffer.is_overwritten:
            return []
        else:
            assert buffer.host is not None
            is_zeros = buffer.host.is_zeros and not geometry.is_padded
            covered = prod(buffer.shape(geometry.sizes)) * buffer.itemsize == buffer.host.bytes
            self._on_host(-buffer.host.bytes * (is_zeros and covered), 1)
        if not is_zeros:
            self._move(geometry, is_gather=False)
            return []
        size = slot_bytes(geometry.shape, buffer.itemsize, self.target)
        if self._times(geometry) == self._launches:
            return [moving([clearing_dmas(size, self.target)])]
        transfer = self._transfer(geometry, geometry.levels, False)
        kind = "broadcast" if transfer.spread.units > 1 else "scatter"
        zeros = HostTransfer(kind, transfer.times, transfer.bytes, transfer.spread)
        self.cost.movements.append(Movement(_NOTHING, False, zeros, run_bytes=size))
        return []

    def _finish_output(self, geometry: Geometry) -> None:
        buffer, plan = geometry.buffer, self.plan
        group = 1 if plan.combined is None else plan.placement.factors[-1][plan.combined]
        if group > 1:
            self._combine(geometry, group)
        else:
            self._move(geometry, is_gather=True)
        elements = geometry.partial_elements if geometry.partials else 0
        for n in geometry.partials:
            totals = elements
            elements *= plan.placement.spread[n] // (group if n == plan.combined else 1)
            self._fold(elements, totals, buffer.itemsize)
        if geometry.is_padded:
            extents = [model.extent for model in plan.summary.classes]
            self._on_host(prod(buffer.shape(extents)), buffer.itemsize)
        if geometry.partials or geometry.is_padded:  # The host itself reads and writes the array.
            self.cost.movements += [Movement(buffer, False)] * (not buffer.is_overwritten)
            self.cost.movements.append(Movement(buffer, True))

    def _combine(self, geometry: Geometry, group: int) -> None:
        """Count a second launch, in which one leaf of each group folds the group's partials."""
        buffer, second = geometry.buffer, combining_plan(self.plan)
        assert buffer.reduction is not None
        partials, _ = second.summary.buffers
        is_strided = not geometry.shape and buffer.itemsize < self.target.align
        geometries = {own: Geometry(own, second) for own in second.summary.buffers}
        body = list(kernel_body(second, geometries, [partials] * is_strided))
        levels = _without_group(geometry, group)
        if buffer.reduction.starts_at_zero:
            size = slot_bytes(geometry.shape, buffer.itemsize, self.target)
            body.insert(0, moving([clearing_dmas(size, self.target)]))
        else:
            spread = prod(self.plan.placement.spread[n] for n in geometry.partials)
            self._on_host(geometry.partial_elements * spread // group, buffer.itemsize)
            self._move(geometry, is_gather=False, levels=levels)
        self._launch(second, body, self.plan.summary.repeats)
        self._move(geometry, is_gather=True, levels=levels)

    def _move(
        self, geometry: Geometry, is_gather: bool, levels: list[list[Strided]] | None = None
    ) -> None:
        buffer, levels = geometry.buffer, levels or geometry.levels
        transfer, held = self._transfer(geometry, levels, is_gather), None
        is_copy = geometry.is_padded or bool(geometry.partials)
        if buffer.host and not is_copy and transfer.times == 1:
            level = self.plan.sharing.get(buffer.input, 0)
            axes = tuple(geometry.leaf_axes)
            held = Held(buffer.host[:3], level, tuple(map(tuple, levels)), axes)
        run = contiguous(geometry.leaf_axes)[1] * buffer.itemsize
        is_setup = self._is_setup(geometry)
        self.cost.movements.append(Movement(buffer, is_gather, transfer, held, is_setup, run))

    def _transfer(
        self, geometry: Geometry, levels: list[list[Strided]], is_gather: bool
    ) -> HostTransfer:
        target, buffer, memory = self.target, geometry.buffer, self.target.memory_level
        units = tuple(prod(extent for extent, _ in level) for level in levels)
        sharing = self.plan.sharing.get(buffer.input, 0)
        copies, spread = target.copies(units, memory, sharing), Spread.of(units, target)
        varies = [any(stride for _, stride in level) for level in levels]
        kind = "broadcast" if spread.units > 1 and not varies[memory] else "scatter"
        size = slot_bytes(geometry.shape, buffer.itemsize, target)
        is_packed = size == prod(geometry.shape) * buffer.itemsize
        holders = [axis for level in levels[memory + 1 : len(levels) - sharing] for axis in level]
        is_direct = is_packed and not contiguous([*holders, *geometry.leaf_axes])[0]
        run = contiguous(geometry.leaf_axes[0 if is_packed else -1 :])[1]
        packing = Packing(is_direct, not any(varies[: memory + 1]), run)
        transfer = HostTransfer(
            "gather" if is_gather else kind, self._times(geometry), size * copies, spread
        )
        return with_packing(transfer, packing, prod(geometry.shape) * copies)


_NOTHING = Buffer("zeros", 1, ())


def _without_group(geometry: Geometry, group: int) -> list[list[Strided]]:
    """Return the levels of the combined results, which lie `group` times closer than partials."""
    plan = geometry.plan
    factors = [list(row) for row in plan.placement.factors]
    assert plan.combined is not None
    factors[-1][plan.combined] //= group
    return geometry.levels_of(factors)
