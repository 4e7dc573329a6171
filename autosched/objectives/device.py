"""The objective `device`: the modelled time on the target."""

from collections.abc import Sequence

from autosched.cost.estimate import estimated_cost
from autosched.objectives.base import Estimate, LoweredCandidate, Objective
from autosched.space.host_plan import AnyPlan
from autosched.store.trial import Measurement

MODEL_VERSION = 10
"""Raise this with any change to what the device model or `fits` says of a lowered program,
or to the points of a space.
A run that was stored under another version has its trials priced again when it resumes."""


class DeviceTime(Objective):
    name = "device"
    noise = 0
    is_exact = True
    is_additive = True
    needs_model = True

    def measure(self, candidate: LoweredCandidate, priced: Measurement) -> Measurement:
        """The model's price of the lowered IR is the whole measurement."""
        return priced

    def estimate(self, plans: Sequence[AnyPlan]) -> Estimate:
        phases = estimated_cost(plans, self.machine)
        microseconds = {name: seconds * 1e6 for name, seconds in phases._asdict().items()}
        return Estimate((phases.seconds,), microseconds | {"device_s": phases.seconds * 1e6})
