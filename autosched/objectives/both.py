"""The objective `both`: the Pareto front of wall time and modelled device time."""

from collections.abc import Sequence
from dataclasses import replace

from autosched.objectives.base import Estimate, LoweredCandidate, Objective
from autosched.objectives.device import DeviceTime
from autosched.objectives.wall import WallTime
from autosched.space.host_plan import AnyPlan
from autosched.store.trial import Measurement

_WALL_SLACK = 4
"""A candidate this many times slower in wall time may still be on the front, so it is timed
as carefully as the fastest."""


class WallAndDeviceTime(Objective):
    name = "both"
    noise = 0.05
    executes = True
    timed = "wall_s"
    needs_model = True

    def measure(self, candidate: LoweredCandidate, priced: Measurement) -> Measurement:
        if candidate.to_beat is not None:
            candidate = replace(candidate, to_beat=_WALL_SLACK * candidate.to_beat)
        return WallTime(self.machine).measure(candidate, priced)

    def estimate(self, plans: Sequence[AnyPlan]) -> Estimate:
        wall = WallTime(self.machine).estimate(plans)
        device = DeviceTime(self.machine).estimate(plans)
        return Estimate(wall.times + device.times, {**wall.features, **device.features})
