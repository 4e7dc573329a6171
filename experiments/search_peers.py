"""Search strategies on a table. Each gives the numbers of its distinct candidates, in order."""

import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from functools import cache, partial
from io import StringIO
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np
import optuna
from search_tables import Table

from autosched.machines.registry import machine_of
from autosched.objectives.wall import WallTime
from autosched.search.estimator import Estimator
from autosched.search.sampling import OptunaSampler, Points
from autosched.store.trial import Parameters

KERNEL_TUNER = ("bayes_opt", "genetic_algorithm", "simulated_annealing", "pso", "diff_evo")
WARM_POINTS = 5
"""How many of the estimate's best points a warm TPE starts from."""

Strategy = Callable[[int], list[int]]


class Replay:
    def __init__(self, table: Table, trials: int) -> None:
        """A strategy sees one pass's time of a point, as a trial would, and is judged by all."""
        self.table, self.trials = table, trials
        self._estimator = Estimator(table.space, WallTime(machine_of(table.space.target)))
        self._by_estimate = cache(self._by_estimate)

    def strategies(self) -> dict[str, Strategy]:
        """Those that need no list of the space."""
        tpe = partial(optuna.samplers.TPESampler, multivariate=False)
        warm = partial(tpe, n_startup_trials=WARM_POINTS)
        walks: dict[str, Callable[[int], Iterator[int]]] = {
            "auto": self.auto,
            "estimate alone": lambda _: map(self.table.number, self._by_estimate()),
            "TPE from the estimate": lambda seed: self._optuna(warm(seed=seed), seed, WARM_POINTS),
            "TPE": lambda seed: self._optuna(tpe(seed=seed), seed),
            "random": lambda seed: self._optuna(optuna.samplers.RandomSampler(seed), seed),
        }
        return {
            name: lambda seed, walk=walk: list(islice(walk(seed), self.trials))
            for name, walk in walks.items()
        }

    def kernel_tuner(self) -> dict[str, Strategy]:
        """Its strategies need the table to hold the whole space."""
        return {name: partial(self._kernel_tuner, name) for name in KERNEL_TUNER}

    def _by_estimate(self) -> list[Parameters]:
        """Return the baseline, and then the points that `auto` knows, in the estimate's order."""
        sampler, points = self._estimator.sampler(0), [self.table.space.baseline()]
        while len(points) < self.trials:
            sampler.take(points[-1])
            if (point := sampler.choose()) is None:
                break
            points.append(point)
        return points

    def auto(self, seed: int) -> Iterator[int]:
        space, sampler, noise = self.table.space, self._estimator.sampler(seed), random.Random(seed)
        planned = space.first_points() if space.has_several else [space.baseline()]
        while point := planned.pop(0) if planned else sampler.choose():
            number = self.table.number(point)
            sampler.observe(point, [noise.choice(self.table.passes[number])])
            yield number

    def _optuna(self, own: optuna.samplers.BaseSampler, seed: int, warm: int = 0) -> Iterator[int]:
        """Start from the baseline, and from the estimate's `warm` best points."""
        points, sampler = Points(self.table.space.tree), OptunaSampler(own, 1, [])
        planned, noise = self._by_estimate()[: 1 + warm], random.Random(seed)
        while points.first_free:
            point, asked = sampler.ask(points, planned.pop(0) if planned else None)
            number = self.table.number(point)
            sampler.tell(asked, points.as_indices(point), [noise.choice(self.table.passes[number])])
            yield number

    def _kernel_tuner(self, name: str, seed: int) -> list[int]:
        from kernel_tuner import util
        from kernel_tuner.interface import Options, strategy_map

        random.seed(seed)
        np.random.seed(seed)
        space, runner = _searchspace(self), _Runner(self, seed)
        options = Options(
            tune_params=space.tune_params,
            objective=["time"],
            objective_higher_is_better=[False],
            # The Bayesian strategy's default sample of 20 would take most of the trials.
            strategy_options=Options(
                max_fevals=300, **({"popsize": 6} if name == "bayes_opt" else {})
            ),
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
                if len(runner.found) >= self.trials:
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

    dev = SimpleNamespace(max_threads=None)
    """The Bayesian strategy asks for a GPU's limit, which does not apply."""

    def __init__(self, replay: Replay, seed: int) -> None:
        self._replay, self._noise, self._space = replay, random.Random(seed), _searchspace(replay)
        self._seen: dict[int, float] = {}
        self._calls = 0
        self.found: list[int] = []

    def add_strategy_time(self, _: float) -> None:
        """Replays count trials, not time."""

    def run(self, configs: Sequence[Sequence[int]], options: Any) -> list[dict[str, Any]]:
        results = []
        for config in configs:
            number, self._calls = self._space.get_param_config_index(tuple(config)), self._calls + 1
            if number not in self._seen:
                self._seen[number] = self._noise.choice(self._replay.table.passes[number])
                self.found.append(number)
                options.budget.add_evaluations(1)
            if len(self.found) >= self._replay.trials or self._calls % 3000 == 0:
                raise _Done
            named = dict(zip(self._space.tune_params, config, strict=True))
            results.append(named | {"time": self._seen[number]})
        return results
