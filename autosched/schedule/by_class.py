"""Splits, merges and reorders of whole classes, which reach every tensor and compute in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from xdsl.dialects import func

from autosched.domains.graph import ArrayNode, Site
from autosched.domains.naming import Names
from autosched.errors import ScheduleError, suggest
from autosched.ir.analysis.loops import loop_name, perfect_nest
from autosched.ir.dialect.compute import computes_in
from autosched.schedule.arrange import merged_name
from autosched.schedule.schedule import Schedule, apply_schedule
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
        extents = {n: graph.extent_of(m[0]) for n, m in names.members.items()}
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

    def _over(self, owner: ArrayNode | Site) -> list[str]:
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
        schedule = Schedule()
        for name, compute in computes_in(function).items():
            dims = compute.dim_names
            if tuple(map(self.extents.get, dims)) != compute.hierarchy:
                raise ScheduleError(
                    f"the workgroup of {name} is not one dimension a parallel class"
                )
            loops = [loop_name(loop) or "" for loop in perfect_nest(compute.kernel)]
            schedule = self._steps(schedule.select(name), dims, loops)
        apply_schedule(function, schedule)
        return schedule.select(None)

    def _steps(self, schedule: Schedule, dims: list[str], loops: list[str]) -> Schedule:
        in_ir = {name: name for name in (*dims, *loops)}  # There, `i.inner` is still called `i`.
        for step in self.transforms:
            if isinstance(step, _Split) and step.name in in_ir:
                (outer, inner), whole = step.parts, in_ir.pop(step.name)
                if step.name in dims:
                    schedule = schedule.expand_dim(whole, step.factor, outer)
                else:
                    schedule = schedule.tile(whole, step.size or 1, outer)
                in_ir |= {outer: outer, inner: whole}
            elif isinstance(step, _Merge) and {step.outer, step.inner} <= in_ir.keys():
                if step.outer in loops or step.inner in loops:
                    raise ScheduleError(
                        f"cannot merge {step.outer} and {step.inner}: an op reduces one"
                    )
                parts = in_ir.pop(step.outer), in_ir.pop(step.inner)
                schedule = schedule.arrange([parts, *(in_ir[d] for d in dims if d in in_ir)])
                in_ir[step.name] = merged_name(parts)
            dims, loops = step.of(dims), step.of(loops)
        if (wanted := self._sorted(loops)) != loops:
            schedule = schedule.reorder([in_ir[name] for name in wanted])
        if self.transforms or self._sorted(dims) != dims:
            schedule = schedule.arrange([in_ir[name] for name in self._sorted(dims)])
        return schedule
