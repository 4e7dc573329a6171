"""Splits, merges and reorders of whole classes, which reach every tensor and compute in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import func

from autosched.domains.graph import Node, Site
from autosched.domains.naming import Names
from autosched.domains.rules import LoopRule
from autosched.errors import ScheduleError, suggest
from autosched.ir.analysis.loops import perfect_nest
from autosched.ir.dialect.compute import computes_in
from autosched.schedule.schedule import Schedule, apply_schedule, swapped
from autosched.schedule.step import quotient


@dataclass(frozen=True)
class _Split:
    name: str
    factor: int
    size: int | None

    @property
    def parts(self) -> list[str]:
        return [f"{self.name}.outer", f"{self.name}.inner"]

    def of(self, classes: Sequence[str]) -> list[str]:
        return [part for name in classes for part in (self.parts if name == self.name else [name])]


@dataclass(frozen=True)
class _Merge:
    outer: str
    inner: str

    @property
    def name(self) -> str:
        return f"{self.outer}*{self.inner}"

    def of(self, classes: Sequence[str]) -> list[str]:
        if self.outer not in classes or self.inner not in classes:
            return list(classes)
        return [self.name if name == self.outer else name for name in classes if name != self.inner]


@dataclass(frozen=True)
class ClassLoops:
    """The loops over a program's classes. No tensor serves as the reference for the others."""

    names: Names
    order: tuple[str, ...]
    extents: Mapping[str, int | None]
    transforms: tuple[_Split | _Merge, ...] = ()

    @staticmethod
    def of(names: Names) -> "ClassLoops":
        graph = names.graph
        extents = {
            n: graph.extents.extent(graph.extent_key(m[0])) for n, m in names.members.items()
        }
        return ClassLoops(names, tuple(extents), extents)

    def split(self, name: str, factor: int) -> "ClassLoops":
        self._check([name])
        extent = self.extents[name]
        step = _Split(name, factor, extent and quotient(extent, factor))
        extents = {**self.extents, **dict(zip(step.parts, (factor, step.size), strict=True))}
        return ClassLoops(self.names, tuple(step.of(self.order)), extents, (*self.transforms, step))

    def merge(self, outer: str, inner: str) -> "ClassLoops":
        """A tensor that has only one of the two keeps it, so both stay in the order."""
        self._check([outer, inner])
        step, position = _Merge(outer, inner), self.order.index(outer)
        a, b = self.extents[outer], self.extents[inner]
        order = (*self.order[:position], step.name, *self.order[position:])
        merged = ClassLoops(
            self.names,
            order,
            {**self.extents, step.name: a and b and a * b},
            (*self.transforms, step),
        )
        used = {name for classes in merged.of_tensors().values() for name in classes}
        if step.name not in used:
            raise ScheduleError(f"cannot merge {outer} and {inner}: no tensor has both")
        return replace(
            merged, order=tuple(n for n in order if n in used or n not in (outer, inner))
        )

    def reorder(self, names: Sequence[str]) -> "ClassLoops":
        self._check(names)
        wanted = iter(names)
        return replace(self, order=tuple(next(wanted) if n in names else n for n in self.order))

    def of_tensors(self) -> dict[str, list[str]]:
        return {self.names.of(node): self._over(node) for node in self.names.graph.nodes}

    def _over(self, owner: Node | Site) -> list[str]:
        classes = self.names.classes_of(owner)
        for transform in self.transforms:
            classes = transform.of(classes)
        return self._sorted(classes)

    def _sorted(self, classes: Sequence[str]) -> list[str]:
        """A class that was merged away stands where the merged one does."""
        return sorted(classes, key=lambda name: self.order.index(name) if name in self.order else 0)

    def _check(self, names: Sequence[str]) -> None:
        for name in names:
            if name not in self.order:
                raise ScheduleError(f"there is no class '{name}'; {suggest(name, self.order)}")
            if list(names).count(name) > 1:
                raise ScheduleError(f"the class '{name}' is given twice")

    def schedule(self, function: func.FuncOp) -> Schedule:
        """Dimensions are expanded, merged and swapped; kernel loops are tiled and reordered."""
        schedule, computes = Schedule(), computes_in(function)
        for site in self.names.graph.sites:
            if not isinstance(site.rule, LoopRule):
                continue
            name, classes = self.names.of(site), self.names.classes_of(site)
            dims = [classes[loop] for loop in site.rule.dims]
            if tuple(self.extents[dim] for dim in dims) != computes[name].hierarchy:
                raise ScheduleError(
                    f"the workgroup of {name} is not one dimension a parallel class"
                )
            loops = [c for c in classes if c not in dims][
                : len(perfect_nest(computes[name].kernel))
            ]
            schedule = self._steps(schedule.select(name), dims, loops)
        apply_schedule(function, schedule)
        return schedule.select(None)

    def _steps(self, schedule: Schedule, dims: list[str], loops: list[str]) -> Schedule:
        for step in self.transforms:
            if isinstance(step, _Split):
                if step.name in dims:
                    schedule = schedule.expand_dim(dims.index(step.name), step.factor)
                if step.name in loops:
                    schedule = schedule.tile(loops.index(step.name), step.size or 1)
                dims, loops = step.of(dims), step.of(loops)
            elif step.outer in dims and step.inner in dims:
                others = [dim for dim in dims if dim not in (step.outer, step.inner)]
                schedule = swapped(schedule, dims, [step.outer, step.inner, *others]).merge_dims(0)
                dims = [step.name, *others]
            elif {step.outer, step.inner} <= {*dims, *loops}:
                raise ScheduleError(
                    f"cannot merge {step.outer} and {step.inner}: an op reduces one"
                )
        if (wanted := self._sorted(loops)) != loops:
            schedule = schedule.reorder([loops.index(name) for name in wanted])
        return swapped(schedule, dims, self._sorted(dims))
