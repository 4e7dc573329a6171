"""A model cut into tasks, which are tuned apart and put together again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.dialects import func

from autosched.partition.pieces import Instance
from autosched.schedule.renaming import renamed
from autosched.schedule.schedule import Schedule
from autosched.schedule.split_reduction import combiner_name
from autosched.schedule.split_scan import totals_name
from autosched.space.program_space import ProgramSpace
from autosched.store.trial import Parameters


@dataclass(frozen=True, eq=False)
class Task:
    name: str
    """Empty if the task is the whole program."""
    function: func.FuncOp
    """The piece of the program that is tuned."""
    instances: Sequence[Instance]
    """That piece, and those that equal it."""
    space: ProgramSpace

    def in_program(self, schedule: Schedule) -> Schedule:
        """A schedule of the first instance, for all of them."""
        whole = schedule
        for other in self.instances[1:]:
            classes = dict(zip(self.instances[0].classes, other.classes, strict=True))
            whole += renamed(schedule, self._names_in(other), classes)
        return whole

    def described(self, description: Mapping[str, Any]) -> dict[str, Any]:
        """The computes of `schedule.json`, for all instances."""
        computes = dict(description["computes"])
        for other in self.instances[1:]:
            names = self._names_in(other)
            for name, found in description["computes"].items():
                fused = [names[producer] for producer in found["fused"]]
                computes[names[name]] = found | {"fused": fused, "same_as": name}
        return computes

    def on_host(self, description: Mapping[str, Any]) -> list[str]:
        """The computes that stay on the host, in all instances."""
        own: list[str] = description.get("on_host", [])
        return [
            *own,
            *(self._names_in(other)[name] for other in self.instances[1:] for name in own),
        ]

    def _names_in(self, other: Instance) -> dict[str, str]:
        ours, theirs = self.instances[0].computes, other.computes
        pairs = list(zip(ours, theirs, strict=True))
        pairs += [(totals_name(a, ours), totals_name(b, theirs)) for a, b in pairs]
        return dict(pairs) | {combiner_name(a, ours): combiner_name(b, theirs) for a, b in pairs}


Assembly = list[tuple[Task, Parameters]]
"""A point of each task, or one point of the uncut program."""
