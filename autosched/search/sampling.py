"""The points of a space that are still free, and how Optuna sees and suggests a point."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import optuna
from optuna.distributions import CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState

from autosched.space.tree import Option, Tree, decisions_of, nearest, points_of
from autosched.store.journal import OptunaParameters, finished_trial, open_study
from autosched.store.trial import Parameters


class Points:
    """The points of one task's space. Each can be taken once."""

    def __init__(self, tree: Tree, prefix: str = "") -> None:
        """`prefix` keeps the Optuna parameters of several tasks apart."""
        self._tree, self._prefix = tree, prefix
        self._taken: dict[frozenset[tuple[str, Option]], Parameters] = {}
        self._in_order = points_of(tree)

    @cached_property
    def _first(self) -> Parameters | None:
        """It can take a second to find, and the exact search seldom asks."""
        return next(self._in_order, None)

    def __contains__(self, point: Parameters) -> bool:
        return decisions_of(self._tree, point) is not None

    @property
    def taken(self) -> int:
        return len(self._taken)

    @property
    def all_taken(self) -> list[Parameters]:
        return list(self._taken.values())

    @property
    def first_free(self) -> Parameters | None:
        """The first in the tree's order that is not taken, if there is one."""
        while self._first is not None and not self.is_free(self._first):
            self._first = next(self._in_order, None)
        return self._first

    def is_free(self, point: Parameters) -> bool:
        return frozenset(point.items()) not in self._taken

    def take(self, point: Parameters) -> Parameters:
        """Take a point of the space, and return it with its decisions in the tree's order."""
        point = nearest(self._tree, point)
        self._taken[frozenset(point.items())] = point
        return point

    def take_nearest(self, suggest: Callable[[str, int], int]) -> Parameters:
        """Take the free point nearest to a suggestion.

        `suggest` is given a decision's name and its last option's index, and returns an index.
        """
        wanted: dict[str, int] = {}

        def pick(name: str, options: list[Option], _: list[float]) -> int:
            if name not in wanted and len(options) > 1:
                wanted[name] = suggest(self._prefix + name, len(options) - 1)
            return min(wanted.get(name, 0), len(options) - 1)

        return self.take(next(filter(self.is_free, points_of(self._tree, pick))))

    def as_indices(self, point: Parameters) -> OptunaParameters:
        """Give each decision as an index into the options that the earlier ones leave."""
        found = OptunaParameters({}, {})
        for name, option, options in self._decisions(point):
            if len(options) > 1:
                found.values[name] = options.index(option)
                found.distributions[name] = IntDistribution(0, len(options) - 1)
        return found

    def as_factors(self, point: Parameters) -> OptunaParameters:
        """Give each decision as the option itself, such as a tile's size."""
        found = OptunaParameters({}, {})
        for name, option, options in self._decisions(point):
            found.values[name] = option
            numbers = [number for number in options if type(number) is int]
            if len(numbers) == len(options):
                found.distributions[name] = IntDistribution(min(numbers), max(numbers))
            else:
                found.distributions[name] = CategoricalDistribution(options)
        return found

    def _decisions(self, point: Parameters) -> list[tuple[str, Option, list[Option]]]:
        made = decisions_of(self._tree, point) or {}
        return [(self._prefix + name, point[name], options) for name, options in made.items()]


class OptunaSampler:
    """Asks one of Optuna's samplers for points, and tells it the points that were measured.

    It has a study of its own, in memory, so a suggestion that was replaced is in no journal.
    """

    def __init__(self, sampler: BaseSampler, directions: int, earlier: list[FrozenTrial]) -> None:
        self._study = open_study(None, directions)
        self._study.sampler = sampler
        self._study.add_trials(earlier)

    def ask(self, points: Points, fixed: Parameters | None) -> tuple[Parameters, optuna.Trial]:
        """Take the free point nearest to the sampler's suggestion, or else the `fixed` one."""
        if fixed is not None:
            self._study.enqueue_trial(points.as_indices(fixed).values)
        asked = self._study.ask()
        return points.take_nearest(lambda name, last: asked.suggest_int(name, 0, last)), asked

    def tell(
        self, asked: optuna.Trial, measured: OptunaParameters, times: Sequence[float] | None
    ) -> dict[str, Any]:
        """Return what the sampler has noted on the trial, which it needs again after a resume."""
        is_replaced = asked.params != measured.values
        # A sampler that has run out calls `Study.stop`, which only `Study.optimize` allows.
        with suppress(RuntimeError):
            if is_replaced or times is None:
                self._study.tell(asked, state=TrialState.FAIL)
            else:
                self._study.tell(asked, times)
        if is_replaced:
            self._study.add_trial(finished_trial(measured, times))
            return {}
        return self._study.get_trials(deepcopy=False)[asked.number].system_attrs
