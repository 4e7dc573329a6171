"""An objective's estimate of the points of one space, and the sampler that is built on it."""

from collections.abc import Iterator, Sequence
from functools import partial
from math import log
from typing import NamedTuple

from autosched.objectives.base import Estimate, Objective
from autosched.search.model_based import ModelBasedSampler
from autosched.space.compute_space import ComputeSpace
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import nearest
from autosched.store.trial import Parameters

_EFFORT_FOR_SEVERAL, _EFFORT_FOR_PART = 0.3, 0.15
"""A program of several computes has a smaller pool, which starts from each compute's best."""
_MOST_LEADERS = 20


class WarmStartObservation(NamedTuple):
    """A measurement of another run, beside its estimate there."""

    estimate: Estimate
    times: Sequence[float]


class Estimator:
    def __init__(self, space: ProgramSpace, objective: Objective) -> None:
        self._space, self._objective = space, objective
        self._best_of_part: dict[ComputeSpace, Parameters] = {}

    def sampler(self, seed: int) -> ModelBasedSampler:
        space, noise = self._space, self._objective.noise
        effort = _EFFORT_FOR_SEVERAL if space.has_several else 1
        return ModelBasedSampler(space.tree, self.estimate, seed, noise, self._starts, effort)

    def estimate(self, point: Parameters) -> Estimate:
        """Estimate a point. Its features are logarithms of counts and factors, and flags."""
        times, counts = self._objective.estimate(self._space.plans(point))
        features = {name: log(1 + count) for name, count in counts.items()}
        for name, option in point.items():
            if isinstance(option, str):
                features[f"{name}={option}"] = 1
            elif isinstance(option, bool):
                features[name] = float(option)
            else:
                features[name] = log(max(option, 0.5))
        return Estimate(times, features)

    def _starts(self) -> Iterator[Parameters]:
        """Yield the space's first points, and each again with every compute at its own best.

        From there, each compute in turn lends its distribution to all the others.
        """
        for point in self._space.first_points():
            yield point
            if self._space.has_several:
                for part in self._space.parts(point):
                    best = self._best_alone(part.space)
                    point = point | {part.prefix + name: option for name, option in best.items()}
                yield (point := nearest(self._space.tree, point))
                for leader in self._space.parts(point)[:_MOST_LEADERS]:
                    yield self._space.matched(point, leader)

    def _best_alone(self, space: ComputeSpace) -> Parameters:
        if space not in self._best_of_part:
            estimate = partial(self._of_compute, space)
            sampler = ModelBasedSampler(space.tree, estimate, 0, noise=0, effort=_EFFORT_FOR_PART)
            self._best_of_part[space] = sampler.choose() or {}
        return self._best_of_part[space]

    def _of_compute(self, space: ComputeSpace, decisions: Parameters) -> Estimate:
        return self._objective.estimate([space.plan(decisions)])
