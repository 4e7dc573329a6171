"""Search strategies, replayed on a table. Each gives the times of its distinct candidates."""

import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from functools import cache, partial
from io import StringIO
from typing import Any

import numpy as np
import optuna
from search_tables import Table

from autosched.objectives.wall import WallTime
from autosched.search.estimator import Estimator
from autosched.search.sampling import OptunaSampler, Points

KERNEL_TUNER = (
    "genetic_algorithm",
    "simulated_annealing",
    "greedy_ils",
    "pso",
    "diff_evo",
    "dual_annealing",
)

IsDone = Callable[[Sequence[float]], bool]


class Replay:
    def __init__(self, table: Table, is_done: IsDone) -> None:
        """A strategy sees one pass's time of a point, as a trial would, and is judged by all."""
        self.table, self.is_done, self.times = table, is_done, table.times
        self._numbers = {tuple(point.values()): n for n, point in enumerate(table.points)}
        self._estimator = Estimator(table.space, WallTime(None))

    def strategies(self) -> dict[str, Callable[[int], list[float]]]:
        own = {"auto": self._auto, "tpe": self._tpe}
        others = {name: partial(self._kernel_tuner, name) for name in KERNEL_TUNER}
        return own | {"estimate alone": self._by_estimate, "random": self._random} | others

    def _until_done(self, numbers: Iterator[int]) -> list[float]:
        found: list[float] = []
        for number in numbers:
            found.append(self.times[number])
            if self.is_done(found):
                break
        return found

    def _random(self, seed: int) -> list[float]:
        count = len(self.times)
        return self._until_done(iter(random.Random(seed).sample(range(count), count)))

    def _by_estimate(self, _: int) -> list[float]:
        """After the baseline, as `tune` would."""
        baseline = self._numbers[tuple(self.table.space.baseline().values())]
        guesses = [self._estimator.estimate(point).times for point in self.table.points]
        order = sorted(range(len(guesses)), key=lambda n: (n != baseline, guesses[n]))
        return self._until_done(iter(order))

    def _auto(self, seed: int) -> list[float]:
        sampler, noise = self._estimator.sampler(seed), random.Random(seed)

        def numbers() -> Iterator[int]:
            point = self.table.space.baseline()
            while point is not None:
                number = self._numbers[tuple(point.values())]
                sampler.observe(point, [noise.choice(self.table.passes[number])])
                yield number
                point = sampler.choose()

        return self._until_done(numbers())

    def _tpe(self, seed: int) -> list[float]:
        space, noise = self.table.space, random.Random(seed)
        points = Points(space.tree)
        sampler = OptunaSampler(optuna.samplers.TPESampler(seed=seed, multivariate=False), 1, [])

        def numbers() -> Iterator[int]:
            while points.free:
                point, asked = sampler.ask(points, None if points.taken else space.baseline())
                number = self._numbers[tuple(point.values())]
                seen = noise.choice(self.table.passes[number])
                sampler.tell(asked, points.as_indices(point), [seen])
                yield number

        return self._until_done(numbers())

    def _kernel_tuner(self, name: str, seed: int) -> list[float]:
        from kernel_tuner import util
        from kernel_tuner.interface import Options, strategy_map

        random.seed(seed)
        np.random.seed(seed)
        space, runner = _searchspace(self), _Runner(self, seed)
        options = Options(
            tune_params=space.tune_params,
            objective=["time"],
            objective_higher_is_better=[False],
            strategy_options=Options(max_fevals=300),
            max_fevals=300,
            restrictions=[],
            verbose=False,
        )
        with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()):
            for _ in range(20):  # A strategy that ends early starts again.
                options["budget"] = util.TuningBudget(None, 300)
                # A TypeError ends a walk that finds no legal neighbour.
                with suppress(_Done, util.StopCriterionReached, TypeError):
                    strategy_map[name].tune(space, runner, options)
                if self.is_done(runner.found):
                    break
        return runner.found


@cache
def _searchspace(replay: Replay) -> Any:
    """Each decision is a parameter whose values are numbered in their natural order.

    A class's leaves are left out: they follow from its factors, and would hide neighbours.
    """
    from kernel_tuner.searchspace import Searchspace

    points = replay.table.points
    names = dict.fromkeys(name for point in points for name in point if "leaves" not in name)
    options = {name: sorted({point[name] for point in points if name in point}) for name in names}
    options = {name: found for name, found in options.items() if len(found) > 1}
    configs = [{name: found.index(p[name]) for name, found in options.items()} for p in points]
    values = {name: list(range(len(found))) for name, found in options.items()}
    stored = {"tune_params": values, "cache": dict(enumerate(configs))}
    return Searchspace(None, None, None, from_cache=stored)


class _Done(Exception):
    pass


class _Runner:
    """Kernel Tuner's runner interface. A repeated configuration costs no trial."""

    def __init__(self, replay: Replay, seed: int) -> None:
        self._replay, self._noise, self._space = replay, random.Random(seed), _searchspace(replay)
        self._seen: dict[int, float] = {}
        self._calls = 0
        self.found: list[float] = []

    def add_strategy_time(self, _: float) -> None:
        """Replays count trials, not time."""

    def run(self, configs: Sequence[Sequence[int]], options: Any) -> list[dict[str, Any]]:
        results = []
        for config in configs:
            number, self._calls = self._space.get_param_config_index(tuple(config)), self._calls + 1
            if number not in self._seen:
                self._seen[number] = self._noise.choice(self._replay.table.passes[number])
                self.found.append(self._replay.times[number])
                options.budget.add_evaluations(1)
            if self._replay.is_done(self.found) or self._calls % 3000 == 0:
                raise _Done
            named = dict(zip(self._space.tune_params, config, strict=True))
            results.append(named | {"time": self._seen[number]})
        return results
