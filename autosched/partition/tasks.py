"""A model cut into tasks, which are tuned apart and put together again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from xdsl.dialects import func

from autosched.domains.classes import classes_of
from autosched.ir.dialect.compute import computes_in
from autosched.schedule.fuse import Fuse
from autosched.schedule.recompute import Recompute
from autosched.schedule.schedule import Schedule, entries_of, schedule_of
from autosched.schedule.script import Entry
from autosched.schedule.split_reduction import combiner_name
from autosched.space.program_space import ProgramSpace


@dataclass(frozen=True)
class Task:
    name: str
    """Empty if the task is the whole program."""
    instances: Sequence[func.FuncOp]
    """Equal pieces of the program, each as a function. The first is the one that is tuned."""
    space: ProgramSpace

    def in_program(self, schedule: Schedule) -> Schedule:
        """A schedule of the first instance, for all of them."""
        others = (entry for x in self.instances[1:] for entry in self._entries_for(x, schedule))
        return schedule + schedule_of(list(others))

    def described(self, description: Mapping[str, Any]) -> dict[str, Any]:
        """The computes of `schedule.json`, for all instances."""
        computes = dict(description["computes"])
        for other in self.instances[1:]:
            names = self._names_in(other)
            for name, found in description["computes"].items():
                fused = [names[producer] for producer in found["fused"]]
                computes[names[name]] = found | {"fused": fused, "same_as": name}
        return computes

    def _names_in(self, other: func.FuncOp) -> dict[str, str]:
        ours, theirs = computes_in(self.instances[0]), computes_in(other)
        pairs = list(zip(ours, theirs, strict=True))
        return dict(pairs) | {combiner_name(a, ours): combiner_name(b, theirs) for a, b in pairs}

    def _entries_for(self, other: func.FuncOp, schedule: Schedule) -> Iterator[Entry]:
        """Fusion names classes, which each instance calls otherwise. So both are fused in step."""
        names = self._names_in(other)
        entries = entries_of(schedule)
        fusing = max((n for n, e in enumerate(entries) if isinstance(e.step, Fuse)), default=-1)
        ours, theirs = self.instances[0].clone(), other.clone()
        for number, entry in enumerate(entries):
            step, name = entry.step, entry.compute or ""
            if isinstance(step, Fuse | Recompute):
                step = replace(step, producer=names[step.producer])
            if number <= fusing:
                here, there = computes_in(ours)[name], computes_in(theirs)[names[name]]
                if isinstance(step, Fuse):
                    pairs = zip(classes_of(here), classes_of(there), strict=True)
                    classes = {a.name: b.name for a, b in pairs}
                    step = replace(step, at=tuple(classes[at] for at in step.at))
                entry.step.rewrite(here)
                step.rewrite(there)
            yield Entry(names[name], step)
