"""What a plan costs, by arithmetic alone.

It steers the search. No reported figure comes from it: those are read from the lowered IR.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from autosched.ir.dtypes import Shape
from autosched.objectives.device.profile import (
    Launch,
    Profile,
    Spread,
    Transfer,
    count_dma,
    no_counts,
)
from autosched.space.outline import Buffer, Span, Tile
from autosched.space.plan import Plan, tile_sharing


@dataclass
class Effort:
    """What the numpy backend has to do."""

    transferred_bytes: float = 0
    staged_bytes: float = 0
    rows: float = 0
    """The contiguous pieces in which those bytes are copied."""
    calls: float = 0
    """Of numpy, from Python."""
    operations: float = 0
    inner_loops: float = 0
    """How often an innermost loop starts, in all leaves."""
    host_ops: float = 0

    @property
    def seconds(self) -> float:
        """On a typical core. The weights need only be in proportion: a surrogate corrects them."""
        return 1e-9 * (
            0.08 * self.transferred_bytes
            + 0.15 * self.staged_bytes
            + 3 * self.rows
            + 6000 * self.calls
            + 0.015 * self.operations
            + 2 * self.inner_loops
            + 0.2 * self.host_ops
        )


def estimate(plans: Sequence[Plan], operand_bits: int | None) -> tuple[Profile, Effort]:
    """Count what a whole candidate does, from the plans of its computes."""
    profile, effort = Profile(), Effort()
    for plan in plans:
        counter = _Counter(plan)
        for buffer in plan.outline.buffers:
            if buffer.input is not None or buffer.is_output:
                counter.transfer(buffer)
        counter.instructions(operand_bits)
        for tile in plan.staging.tiles if plan.staging else ():
            counter.stage(tile)
        profile.launches += counter.profile.launches
        profile.transfers += counter.profile.transfers
        profile.host_ops += counter.profile.host_ops
        profile.host_bytes += counter.profile.host_bytes
        for name, count in vars(counter.effort).items():
            setattr(effort, name, getattr(effort, name) + count)
    return profile, effort


def _row(spans: Sequence[Span], part: Sequence[int], whole: Sequence[int]) -> int:
    """How many elements of a part of a buffer are neighbours in the whole."""
    row = 1
    for span in reversed(spans):
        row *= (size := span.size(part))
        if size < span.size(whole):
            break
    return row


class _Counter:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.leaf, placement = plan, plan.leaf, plan.placement
        self.tile: Shape = plan.tile if plan.staging and plan.staging.tiles else self.leaf
        self.units, self.launches = placement.units, prod(plan.host)
        self.spread, self.leaves = Spread.of(self.units, plan.target), prod(self.units)
        self.launch = Launch(self.launches, self.spread, no_counts(), no_counts())
        self.profile, self.effort = Profile(launches=[self.launch]), Effort()
        padded = [a * b for a, b in zip(placement.spread, placement.tile, strict=True)]
        self.extents = [model.extent for model in plan.outline.classes]
        self.padded = [*padded, *self.extents[len(padded) :]]

    def transfer(self, buffer: Buffer) -> None:
        plan, target, profile, outline = (
            self.plan,
            self.plan.target,
            self.profile,
            self.plan.outline,
        )
        if buffer.is_resident and not buffer.is_output:
            return
        classes = [n for n in buffer.classes if n < outline.outer]
        copies = target.copies(self.units, target.memory_level, plan.sharing.get(buffer.input, 0))
        size = buffer.bytes(self.leaf) * copies
        # A transfer leaves the inner host loops that it does not change with.
        times = prod(plan.host[: max((n for n in classes if plan.host[n] > 1), default=-1) + 1])
        is_padded = any(self.padded[n] > self.extents[n] for n in classes)
        profile.host_bytes += is_padded * (1 + buffer.is_output) * buffer.bytes(self.padded)
        kinds: list[Transfer] = []
        if not buffer.is_output:
            varies = any(plan.placement.factors[target.memory_level][n] > 1 for n in classes)
            is_same = self.spread.units > 1 and not varies
            kinds.append(Transfer("broadcast" if is_same else "scatter", times, size, self.spread))
        else:
            partials = prod(plan.placement.spread[outline.dims :])
            is_cleared = buffer.starts_at_zero and not is_padded
            if not (buffer.is_overwritten or is_cleared or partials > 1):
                kinds.append(Transfer("scatter", times, size, self.spread))
            if plan.combined is not None:
                group = plan.placement.factors[-1][plan.combined]
                self._combine(size // copies, group)
                size, partials = size // group, partials // group
            kinds.append(Transfer("gather", times, size, self.spread))
            if partials > 1 or plan.combined is not None:
                elements = buffer.bytes(self.padded) // buffer.itemsize * partials
                profile.host_ops += elements
                profile.host_bytes += elements * buffer.itemsize
        profile.transfers += kinds
        row = _row(buffer.spans, self.leaf, self.padded) * buffer.itemsize
        for transfer in kinds:
            moved = transfer.times * transfer.bytes * self.spread.groups * self.spread.units
            self.effort.transferred_bytes += moved
            self.effort.rows += moved / row
            self.effort.calls += transfer.times
        self.effort.host_ops = profile.host_ops + profile.host_bytes / 4

    def _combine(self, size: int, group: int) -> None:
        """A second launch, in which one leaf of each group folds the partials."""
        instructions, dma = no_counts(), no_counts()
        for name in ("loop_cycles", "access_cycles", "integer_cycles"):
            instructions[name] = size / 4 * group
        count_dma(dma, 1, group + 2, size, False, self.plan.target)
        spread = self.spread._replace(leaves=self.spread.leaves // group)
        self.profile.launches.append(Launch(self.launches, spread, instructions, dma))
        self.effort.staged_bytes += 2 * size * self.leaves * self.launches
        self.effort.calls += 6 * self.launches

    def instructions(self, operand_bits: int | None) -> None:
        paid, everywhere = self.launch.instructions, self.leaves * self.launches
        for classes, once_a_tile, name, amount, times in self.plan.outline.work:
            count = times * prod(self.leaf[n] for n in classes)
            if once_a_tile is not None:
                count /= self.tile[once_a_tile]
            if name == "multiply_bit_cycles":
                paid[name] += count * min(amount, operand_bits or 64)
                continue
            paid[name] += count * amount
            if name == "loop_cycles":
                inner = next((self.tile[n] for n in reversed(classes) if self.tile[n] > 1), 1)
                self.effort.inner_loops += everywhere * count / inner
            else:
                self.effort.operations += everywhere * count
        if elements := len(self.plan.staging.elements) if self.plan.staging else 0:
            count = elements * prod(self.leaf[: self.plan.outline.outer])
            count_dma(self.launch.dma, count, 1, 4, False, self.plan.target)
            self.effort.rows += everywhere * count

    def stage(self, tile: Tile) -> None:
        plan, buffer, leaf = self.plan, tile.buffer, self.leaf
        assert plan.staging is not None
        nest = plan.staging.nests[tile.nest]
        moving = {n for span in tile.spans for n, _ in span.paces}
        loops = plan.tile_loops(nest)
        self.effort.calls += self.launches * prod(leaf[n] // self.tile[n] for n in loops)
        while loops and loops[-1] not in moving:
            loops.pop()
        times = prod(leaf[n] // self.tile[n] for n in loops)
        sizes: Sequence[int] = self.tile
        if nest.loops is not None:  # The outer loops run one iteration at a time.
            times *= prod(leaf[: plan.outline.outer])
            sizes = [size if n in nest.classes else 1 for n, size in enumerate(self.tile)]
        row = _row(tile.spans, sizes, leaf)
        rows = prod(span.size(sizes) for span in tile.spans) // row
        level = tile_sharing(plan.sharing, plan.target).get(buffer.input, 0)
        sharers = prod(self.units[len(self.units) - level :])
        is_written = buffer.input is None
        for saving in [False] * (not buffer.is_overwritten) + [True] * is_written:
            share = times / sharers
            issued = count_dma(
                self.launch.dma, share, rows, row * buffer.itemsize, saving, plan.target
            )
            self.launch.instructions["dma_issue_cycles"] += issued
            self.launch.instructions["barrier_cycles"] += 2 * times * (sharers > 1)
            copied = share * rows * self.leaves * self.launches
            self.effort.staged_bytes += copied * row * buffer.itemsize
            self.effort.rows += copied
            self.effort.calls += times * self.launches
