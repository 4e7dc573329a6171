"""The decisions for one compute, as numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod
from typing import Any, NamedTuple

from autosched.domains.classes import fresh_name
from autosched.ir.dtypes import Shape
from autosched.schedule.split_reduction import element_loop
from autosched.space.placements import Placement
from autosched.space.summary import INDICES, Buffer, ClassModel, KernelSummary, Span
from autosched.store.description import ClassFactors, ComputeDescription, InputSharing
from autosched.store.trial import Parameters
from autosched.targets.batched import Batched, anywhere, where
from autosched.targets.events import Spread
from autosched.targets.target import Target

Sharing = tuple[tuple[int | None, int], ...]
"""Pairs of an input and the level at which it is shared."""


class KernelShape(NamedTuple):
    """All that a kernel's own decisions depend on. Many placements give the same."""

    sizes: Shape
    """A leaf's share of each class in one launch."""
    units: Shape
    sharing: Sharing


@dataclass(frozen=True, eq=False)
class Plan:
    """A family's subclass adds what follows from the kernel's own decisions."""

    summary: KernelSummary
    target: Target
    placement: Placement
    host: Shape
    """The trips of each class's host loop."""
    sharing: Mapping[int | None, Batched]
    """The level of each input that is shared."""
    combined: int | None = None
    """The reduction class whose partials a memory's leaves combine."""
    combining: "Plan | None" = None
    """The plan of the second compute, which does that. Under locks there is none."""
    decisions: Parameters = field(default_factory=Parameters)
    """The kernel's own."""

    @cached_property
    def leaf(self) -> Shape:
        return leaf_sizes(self.summary, self.placement.tile, self.host)

    @cached_property
    def padded(self) -> list[Batched]:
        """The extent of each class, with its padding."""
        outer = [a * b for a, b in zip(self.placement.spread, self.placement.tile, strict=True)]
        return [*outer, *self.leaf[len(outer) :]]

    @cached_property
    def split(self) -> list[int]:
        """The reductions that are spread over several leaves. The combined one comes last."""
        loops, spread = range(self.summary.dims, self.summary.outer), self.placement.spread
        split = (n for n in loops if anywhere(spread[n] > 1))
        return sorted(split, key=lambda number: number == self.combined)

    @cached_property
    def buffers(self) -> list[Buffer]:
        """The summary's buffers, without the indices and masks that no step of this plan adds."""

        def is_needed(buffer: Buffer, n: int) -> bool:
            extent = self.summary.classes[n].extent
            return self.padded[n] > extent or (buffer.name == INDICES and self.leaf[n] < extent)

        return [b for b in self.summary.buffers if b.added_for is None or is_needed(b, b.added_for)]

    @cached_property
    def units(self) -> Shape:
        return self.placement.units

    @cached_property
    def spread(self) -> Spread:
        return Spread.of(self.units, self.target)

    def level(self, buffer: Buffer) -> Batched:
        return level_of(buffer, self.sharing, self.summary.is_locked)

    def copies(self, buffer: Buffer) -> Batched:
        """Return how many slots of a buffer a unit holds."""
        level, inner = self.level(buffer), self.units[: self.target.memory_level : -1]
        return prod(where(depth < level, 1, count) for depth, count in enumerate(inner))

    @property
    def shape(self) -> KernelShape:
        return KernelShape(self.leaf, self.units, tuple(self.sharing.items()))

    @property
    def launches(self) -> float:
        return prod(self.host) * self.summary.repeats

    def describe(self) -> ComputeDescription:
        """Describe the plan as `schedule.json` does."""
        names = [level.name for level in self.target.hierarchy]
        summary, classes = self.summary, dict[str, ClassFactors]()
        for n, model in enumerate(summary.classes):
            outer = n < summary.outer
            levels = [factors[n] if outer else 1 for factors in self.placement.factors]
            classes[model.name] = ClassFactors(
                kind=str(model.kind),
                extent=model.extent,
                levels=dict(zip(names, levels, strict=True)),
                host=self.host[n] if outer else 1,
                kernel=self.leaf[n],
                tile=None,
            )
        inputs = [buffer for buffer in summary.buffers if buffer.input is not None]
        return ComputeDescription(
            units=dict(zip(names, self.placement.units, strict=True)),
            classes=classes,
            loop_order=[],
            sharing=[
                InputSharing(operand=b.input, name=b.name, level=self.sharing.get(b.input, 0))
                for b in inputs
            ],
            combine=None if self.combined is None else summary.classes[self.combined].name,
            **({"locked": True} if summary.is_locked else {}),
            **self._described_kernel(),
        )

    def _described_kernel(self) -> dict[str, Any]:
        return {"decisions": self.decisions}


def leaf_sizes(summary: KernelSummary, tile: Shape, host: Shape) -> Shape:
    """How much of each class a leaf holds in one launch."""
    outer = (size // trips if trips > 1 else size for size, trips in zip(tile, host, strict=True))
    return (*outer, *(model.extent for model in summary.classes[summary.outer :]))


def level_of(buffer: Buffer, sharing: Mapping[int | None, Batched], is_locked: bool) -> Batched:
    """Return how many of the innermost levels share one copy of a buffer."""
    return int(is_locked) if buffer.is_output else sharing.get(buffer.input, 0)


def sharing_level(buffer: Buffer, factors: Sequence[Sequence[Batched]], target: Target) -> Batched:
    """Count the innermost levels of a unit along which an input stays the same."""
    level, is_same = 0, True
    for row in reversed(factors[target.memory_level + 1 :]):
        is_same = is_same & (prod(row[n] for n in buffer.classes if n < len(row)) == 1)
        level = level + is_same
    return level


def split_name(plan: Plan, number: int) -> str:
    """Name the dimension that splitting a reduction adds, after the innermost level it spans."""
    levels = list(zip(plan.target.hierarchy, plan.placement.factors, strict=True))
    if number == plan.combined:
        levels.pop()  # The partials that are combined have a dimension of their own.
    spanned = [level.name for level, factors in levels if factors[number] > 1]
    return level_part(plan, number, spanned[-1] if spanned else "split")


def part_name(plan: Plan, whole: str, role: str) -> str:
    """Name a part that is cut from a class, such as `k.tile`, apart from the other classes."""
    return fresh_name(f"{whole}.{role}", [model.name for model in plan.summary.classes])


def level_part(plan: Plan, number: int, level: str) -> str:
    """Name the part of a class that a level spreads. A level may itself be called `tile`."""
    role = fresh_name(level, ("tile", "host", "combine"))
    return part_name(plan, plan.summary.classes[number].name, role)


def combining_plan(plan: Plan) -> Plan:
    """Plan the second compute of a split reduction, so that the partials need not move."""
    summary, placement, combined = plan.summary, plan.placement, plan.combined
    assert combined is not None
    dims = [*range(summary.dims), *plan.split]
    names = [summary.classes[n].name if n < summary.dims else split_name(plan, n) for n in dims]
    factors = [[row[n] for n in dims] for row in placement.factors]
    group, factors[-1][-1] = placement.factors[-1][combined], 1
    spread = [prod(row[position] for row in factors) for position in range(len(dims))]
    tile = [plan.leaf[n] if n < summary.dims else 1 for n in dims]
    output = next(buffer for buffer in summary.buffers if buffer.is_output)
    spans: list[Span] = []
    for span in output.spans:
        if span.strides and span.strides[0][0] < summary.dims:
            spans.append(span)
        elif (size := span.size(plan.leaf)) > 1:
            spans.append(Span(1, ((len(tile), 1),)))
            names.append(element_loop(len(tile) - len(dims)))
            tile.append(size)
    names.append(part_name(plan, summary.classes[combined].name, "combine"))
    tile.append(group)
    loops = len(tile) - len(dims)
    spread += [1] * loops
    total = Buffer("total", output.itemsize, tuple(spans), is_output=True)
    partials = Buffer("partials", output.itemsize, (Span(1, ((len(tile) - 1, 1),)), *spans), 0)
    classes = tuple(
        ClassModel(name, leaves * size, summary.classes[combined].kind)
        for name, leaves, size in zip(names, spread, tile, strict=True)
    )
    second = KernelSummary(
        classes, len(dims), len(tile), (partials, total), repeats=summary.repeats
    )
    rows = tuple((*row, *[1] * loops) for row in factors)
    placed = Placement(rows, tuple(spread), tuple(tile), 0)
    return Plan(second, plan.target, placed, (1,) * len(tile), {})
