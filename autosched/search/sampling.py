"""Asking Optuna for points of a space, none of them twice."""

from collections import Counter
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial

from autosched.search.guide import Guide
from autosched.space.tree import Option, Tree, nearest, walk
from autosched.store.trial import Parameters


class Proposer:
    """Optuna's parameters are indices into the options that are legal at each decision.

    Where all points under the wished option are taken, the nearest option with a free one
    stands in for it.
    """

    def __init__(self, tree: Tree, prefix: str = "") -> None:
        """`prefix` keeps the parameters of several tasks apart."""
        self._tree, self._prefix = tree, prefix
        self._taken = Counter[tuple[Option, ...]]()

    @property
    def taken(self) -> int:
        return self._taken[()]

    @property
    def exhausted(self) -> bool:
        return self.taken >= self._tree.size

    def take(self, point: Parameters) -> bool:
        """Note a point that was measured earlier, and say whether the space still has it."""
        if (found := nearest(self._tree, point)) == point:
            self._count(found)
        return found == point

    def indices(self, point: Parameters) -> dict[str, int]:
        """The Optuna parameters that lead to a point."""
        found: dict[str, int] = {}

        def pick(name: str, options: list[Option], _: list[int]) -> int:
            found[self._prefix + name] = index = options.index(point[name])
            return index

        walk(self._tree, pick)
        return found

    def propose(self, trial: optuna.Trial | None) -> Parameters:
        """The free point nearest to what the trial suggests, or without one the first."""
        path: list[Option] = []

        def pick(name: str, options: list[Option], sizes: list[int]) -> int:
            last = len(options) - 1
            wished = trial.suggest_int(self._prefix + name, 0, last) if trial and last else 0
            free = [n for n, size in enumerate(sizes) if self._taken[*path, options[n]] < size]
            chosen = min(free, key=lambda n: abs(n - wished))
            path.append(options[chosen])
            return chosen

        point = walk(self._tree, pick)
        self._count(point)
        return point

    def _count(self, point: Parameters) -> None:
        path = tuple(point.values())
        self._taken.update(path[:length] for length in range(len(path) + 1))


class GuidedSampler(BaseSampler):
    """`sampler: auto`. It chooses a whole point at once, and then answers for each decision."""

    def __init__(self, guide: Guide, proposer: Proposer, seed: int) -> None:
        self._guide, self._proposer = guide, proposer
        self._fallback = optuna.samplers.RandomSampler(seed)
        self._trial, self._indices = -1, dict[str, int]()

    def infer_relative_search_space(
        self, study: optuna.Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        return {}  # Each decision's options depend on those before it.

    def sample_relative(
        self, study: optuna.Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return {}

    def sample_independent(
        self,
        study: optuna.Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        if trial.number != self._trial:
            point = self._guide.choose()
            self._trial = trial.number
            self._indices = {} if point is None else self._proposer.indices(point)
        if param_name in self._indices:
            return self._indices[param_name]
        return self._fallback.sample_independent(study, trial, param_name, param_distribution)
