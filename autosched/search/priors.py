"""What is known of a point before it runs."""

from math import log

from autosched.objectives.device.model import DeviceModel, breakdown_of
from autosched.search.estimate import estimate
from autosched.search.guide import Estimate
from autosched.search.space import ProgramSpace
from autosched.store.trial import TIMES, Objective, Parameters

NOISE: dict[Objective, float] = {"wall": 0.1, "device": 0.01, "both": 0.05, "command": 0.05}
"""The relative error that a trial's time is expected to have."""


def prior_of(
    space: ProgramSpace, objective: Objective, model: DeviceModel | None, point: Parameters
) -> Estimate:
    """The user's command is expected to behave like the device, if the target has a model."""
    wall, device, totals = 1e-6, 0.0, dict[str, float]()
    for plan in space.plans(point):
        profile, effort = estimate(plan, model and model.operand_bits)
        wall += effort.seconds
        counts = vars(effort)
        if model and objective != "wall":
            parts = breakdown_of(profile, model.values)
            device += sum(parts)
            counts = counts | {name: time * 1e6 for name, time in parts._asdict().items()}
        for name, count in counts.items():
            totals[name] = totals.get(name, 0) + count
    features = {name: log(1 + total) for name, total in totals.items()}
    for name, option in point.items():
        if isinstance(option, str):
            features[f"{name}={option}"] = 1
        else:
            features[name] = float(option) if isinstance(option, bool) else log(option)
    times = (wall if name == "wall_s" else device or wall for name in TIMES[objective])
    return Estimate(tuple(times), features)
