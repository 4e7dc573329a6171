"""The schema of `timeline.json`, which is Chrome's trace format. Perfetto opens it."""

from typing import Any, Literal

from pydantic import BaseModel

from autosched.store.schema import StoredFile

TIMELINE = "timeline.json"
UNIT = "unit"
"""The category of one unit's part in a launch. Any other slice has its phase as its category."""


class TraceEvent(BaseModel):
    """A slice of a track, or the name of a track. Times are in microseconds."""

    name: str
    ph: Literal["X", "M"]
    pid: int
    tid: int
    cat: str = ""
    ts: float = 0
    dur: float = 0
    args: dict[str, Any] = {}


class TimelineNotes(BaseModel):
    device_is: str
    """Whether the times are simulated or modelled. None of them is a hardware time."""
    unit: str
    """The target's own word for a unit."""


class Timeline(StoredFile):
    traceEvents: list[TraceEvent]
    otherData: TimelineNotes

    @property
    def slices(self) -> list[TraceEvent]:
        return [event for event in self.traceEvents if event.ph == "X"]
