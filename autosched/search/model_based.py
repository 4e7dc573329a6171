"""The model-based sampler: it ranks points by their estimate, corrected by a surrogate."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from math import log

import numpy as np

from autosched.ir.dtypes import Array
from autosched.objectives.base import Estimate
from autosched.search.surrogate import Surrogate
from autosched.space.tree import Option, Tree, nearest_option, points_of, sample, walk
from autosched.store.trial import Parameters

_MAX_LISTED = 2000
"""A space up to this size is estimated whole. Of a larger one, a pool stands for the rest."""
_SAMPLED, _GENERATIONS, _CHILDREN = 500, 30, 40
_CHILDREN_PER_RANKING = 12
_LEAST_SECONDS = 1e-9
"""A time is 0 where the data lets no op run."""
_FAILURE_SLOWDOWN = 4
"""A candidate that failed counts as this many times slower than its estimate."""


class ModelBasedSampler:
    """`sampler: auto`. It ranks a pool of points, which stands for a space too large to list."""

    def __init__(
        self,
        tree: Tree,
        estimate: Callable[[Parameters], Estimate],
        seed: int,
        noise: float,
        starts: Callable[[], Iterable[Parameters]] = tuple,
        effort: float = 1,
    ) -> None:
        """`noise` is the relative error of a measurement, and with 0 there is no surrogate.
        The pool begins with `starts`, and `effort` scales its size."""
        self._tree, self._estimate, self._starts = tree, estimate, starts
        self._random, self._is_filled = random.Random(seed), False
        self._effort, self._is_listed = effort, tree.size <= _MAX_LISTED * effort
        self._numbers: dict[tuple[Option, ...], int] = {}
        self._points: list[Parameters] = []
        self._log_estimates: list[list[float]] = []
        self._surrogate = Surrogate(noise, seed) if noise else None
        self._taken: set[int] = set()
        self._measured: dict[int, list[float] | None] = {}
        self._shortlist: list[int] = []
        self._ranked_at = 0

    def take(self, point: Parameters) -> None:
        """Keep a point from being chosen again."""
        self._taken.add(self._add(point))

    def observe(self, point: Parameters, times: Sequence[float] | None) -> None:
        self.take(point)
        self._measured[self._add(point)] = _logarithms(times) if times else None

    def teach(self, estimate: Estimate, times: Sequence[float]) -> None:
        """Learn from a measurement in another space, which is no candidate in this one."""
        self._taken.add(number := self._append({}, estimate))
        self._measured[number] = _logarithms(times)

    def choose(self) -> Parameters | None:
        """Return the most promising point that is free, or None if the pool has none."""
        if not self._is_filled:
            self._fill()
        self._shortlist = [n for n in self._shortlist if n not in self._taken]
        # Once many are measured, one more changes little, so a ranking serves several trials.
        is_stale = len(self._measured) - self._ranked_at > len(self._measured) // 32
        if is_stale or not self._shortlist:
            self._shortlist, self._ranked_at = self._ranking(), len(self._measured)
        return self._points[self._shortlist[0]] if self._shortlist else None

    def _ranking(self) -> list[int]:
        # Several times are weighed at random, so that the trials spread along their front.
        weights = np.array([self._random.random() + 1e-3 for _ in self._log_estimates[0]])
        weights /= weights.sum()
        timed = {n: float(weights @ x) for n, x in self._measured.items() if x is not None}
        parents = sorted((n for n in timed if self._points[n]), key=timed.__getitem__)[:8]
        if parents and not self._is_listed:
            count = _CHILDREN_PER_RANKING * (1 + len(self._measured) // 64)
            self._add_all(self._children(parents, count, self._random))
        estimates = np.array(self._log_estimates) @ weights
        free = np.setdiff1d(np.arange(len(estimates)), list(self._taken))
        if not (self._surrogate and timed and free.size):
            return free[np.argsort(estimates[free], kind="stable")].tolist()
        errors = {n: time - estimates[n] for n, time in timed.items()}
        failed = float(np.median(list(errors.values()))) + log(_FAILURE_SLOWDOWN)
        errors |= {n: failed for n in self._measured if n not in timed}
        return self._surrogate.ranking(estimates, errors, free)

    def _fill(self) -> None:
        """Evolve a pool under the estimate alone. It is the same for every seed."""
        self._is_filled, generator = True, random.Random(0)
        self._add_all(self._starts())
        if self._is_listed:
            self._add_all(points_of(self._tree))
            return
        self._add_all(sample(self._tree, generator) for _ in range(int(_SAMPLED * self._effort)))
        children = int(_CHILDREN * self._effort)
        for generation in range(_GENERATIONS):
            estimates: Array = np.array(self._log_estimates)[
                :, generation % len(self._log_estimates[0])
            ]
            ranked = [n for n in np.argsort(estimates, kind="stable").tolist() if self._points[n]]
            best = ranked[: max(4, 2 * (_GENERATIONS - generation))]
            self._add_all(self._children(best, children, generator))

    def _children(
        self, parents: Sequence[int], count: int, generator: random.Random
    ) -> Iterator[Parameters]:
        for _ in range(count):
            one, other = (self._points[generator.choice(parents)] for _ in range(2))
            yield _mutated(self._tree, one, other, generator)

    def _add_all(self, points: Iterable[Parameters]) -> None:
        for point in points:
            self._add(point)

    def _add(self, point: Parameters) -> int:
        key = tuple(point.values())
        if key not in self._numbers:
            self._numbers[key] = self._append(point, self._estimate(point))
        return self._numbers[key]

    def _append(self, point: Parameters, estimate: Estimate) -> int:
        self._points.append(point)
        self._log_estimates.append(_logarithms(estimate.times))
        if self._surrogate:
            self._surrogate.add(estimate.features)
        return len(self._points) - 1


def _logarithms(times: Sequence[float]) -> list[float]:
    return [log(max(time, _LEAST_SECONDS)) for time in times]


def _mutated(
    tree: Tree, point: Parameters, other: Parameters, generator: random.Random
) -> Parameters:
    """Change a few decisions, and keep the later ones as near as they can be.

    Decisions that the point has not made are taken from the other one.
    """
    names = list(point)
    changed = generator.sample(names, min(len(names), 1 + int(generator.expovariate(0.5))))
    wanted = other | point

    def pick(name: str, options: list[Option], weights: list[float]) -> int:
        nearest, everything = nearest_option(options, wanted.get(name)), range(len(options))
        if nearest is None:
            return generator.choices(everything, weights)[0]
        if len(options) == 1 or (name not in changed and options[nearest] == wanted[name]):
            return nearest
        # A decision that must change, or cannot stay, mostly takes a plain option nearby.
        is_near = name not in changed or generator.random() < 0.5
        ranks = np.cumsum(weights) / max(weights)
        chances = np.array(weights) * (8.0 ** -abs(ranks - ranks[nearest]) if is_near else 1)
        chances[nearest] *= name not in changed
        return generator.choices(everything, chances.tolist())[0]

    return walk(tree, pick)
