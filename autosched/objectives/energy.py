"""The objective `energy`: the modelled joules of a call."""

from collections.abc import Sequence

from autosched.cost.estimate import events_of
from autosched.objectives.base import Estimate
from autosched.objectives.device import DeviceTime
from autosched.space.host_plan import AnyPlan


class ModelledEnergy(DeviceTime):
    """It is the search of `device`, on a machine that `prices_energy`."""

    name = "energy"

    def estimate(self, plans: Sequence[AnyPlan]) -> Estimate:
        energy = self.machine.energy(events_of(plans, self.machine))
        microjoules = {name: joules * 1e6 for name, joules in energy._asdict().items()}
        return Estimate((energy.joules,), microjoules | {"energy_j": energy.joules * 1e6})
