"""What is known of a point before it runs."""

from collections.abc import Iterable, Iterator
from functools import partial
from math import log

from autosched.objectives.device.model import DeviceModel, breakdown_of
from autosched.objectives.estimate import estimate
from autosched.search.guide import Estimate, Guide
from autosched.space.compute_space import ComputeSpace
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import nearest
from autosched.store.trial import TIMES, ObjectiveName, Parameters

_NOISE: dict[ObjectiveName, float] = {"wall": 0.1, "device": 0.01, "both": 0.05, "command": 0.05}
"""The relative error that a trial's time is expected to have."""


class Priors:
    """The user's command is expected to behave like the device, if the target has a model."""

    def __init__(
        self, space: ProgramSpace, objective: ObjectiveName, model: DeviceModel | None
    ) -> None:
        self._space, self._model = space, None if objective == "wall" else model
        self._keys, self._noise = TIMES[objective], _NOISE[objective]
        self._known: dict[object, dict[str, float]] = {}

    def guide(self, seed: int) -> Guide:
        thoroughness = 0.3 if self._space.has_several else 1
        return Guide(self._space.tree, self.of, seed, self._noise, self._starts, thoroughness)

    def of(self, point: Parameters) -> Estimate:
        parts = self._space.parts(point)
        return self._summed((self._counts(p.space, p.decisions(point)) for p in parts), point)

    def _starts(self) -> Iterator[Parameters]:
        """The fixed points, and the same with each compute at its best estimate."""
        for point in self._space.first_points():
            yield point
            for part in self._space.parts(point) if self._space.has_several else ():
                of_part = partial(self._of_compute, part.space)
                best = Guide(part.space.tree, of_part, 0, self._noise, thoroughness=0.15).choose()
                point = point | {part.prefix + name: x for name, x in (best or {}).items()}
            yield nearest(self._space.tree, point)

    def _of_compute(self, space: ComputeSpace, decisions: Parameters) -> Estimate:
        return self._summed([self._counts(space, decisions)], {})

    def _counts(self, space: ComputeSpace, decisions: Parameters) -> dict[str, float]:
        """Times are in microseconds."""
        if (key := (space, *decisions.values())) not in self._known:
            model = self._model
            profile, effort = estimate([space.plan(decisions)], model and model.operand_bits)
            counts = vars(effort) | {"wall_s": effort.seconds * 1e6}
            if model:
                parts = breakdown_of(profile, model.values)
                counts |= {name: time * 1e6 for name, time in parts._asdict().items()}
                counts["device_s"] = sum(parts) * 1e6
            self._known[key] = counts
        return self._known[key]

    def _summed(self, parts: Iterable[dict[str, float]], point: Parameters) -> Estimate:
        totals: dict[str, float] = {}
        for counts in parts:
            for name, count in counts.items():
                totals[name] = totals.get(name, 0) + count
        features = {name: log(1 + total) for name, total in totals.items()}
        for name, option in point.items():
            if isinstance(option, str):
                features[f"{name}={option}"] = 1
            else:
                features[name] = float(option) if isinstance(option, bool) else log(option)
        otherwise = totals.get("device_s", totals["wall_s"])
        return Estimate(
            tuple(max(totals.get(k, otherwise), 1e-3) / 1e6 for k in self._keys), features
        )
