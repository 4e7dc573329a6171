"""The plan of neighbouring computes that stay on the host. It has nothing to decide."""

from dataclasses import dataclass

from autosched.schedule.schedule import Schedule
from autosched.space.plan import Plan
from autosched.space.summary import Buffer
from autosched.targets.constants import Values
from autosched.targets.events import HostEvent


@dataclass(frozen=True, eq=False)
class HostPlan:
    names: tuple[str, ...]
    """The computes before they are fused, in dataflow order."""
    steps: Schedule
    """They fuse the computes, and leave on the host those that remain."""
    events: tuple[HostEvent, ...]
    """The fused computes, and the host's own ops before them."""
    buffers: tuple[Buffer, ...] = ()
    """The operands of the computes, which tell what the device must give back."""

    def seconds(self, values: Values) -> float:
        return sum(event.times * event.work.seconds(values) for event in self.events)


AnyPlan = Plan | HostPlan
