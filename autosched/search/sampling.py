"""Asking Optuna for points of a space, none of them twice."""

from collections import Counter

import optuna

from autosched.search.tree import Option, Tree, walk
from autosched.store.trial import Parameters


def sampler_of(name: str, seed: int) -> optuna.samplers.BaseSampler:
    """`exhaustive` asks no sampler."""
    if name in ("auto", "tpe"):
        return optuna.samplers.TPESampler(seed=seed, multivariate=False)
    return optuna.samplers.RandomSampler(seed)


class Proposer:
    """Optuna's parameters are indices into the options that are legal at each decision.

    Where all points under the wished option are taken, the nearest option with a free one
    stands in for it.
    """

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self._taken = Counter[tuple[Option, ...]]()

    @property
    def exhausted(self) -> bool:
        return self._taken[()] >= self._tree.size

    def take(self, point: Parameters) -> None:
        """Note a point that was measured earlier, unless the space does not have it."""

        def pick(name: str, options: list[Option], _: list[int]) -> int:
            return options.index(point[name]) if point.get(name) in options else 0

        if (found := walk(self._tree, pick)) == point:
            self._count(found)

    def indices(self, point: Parameters) -> dict[str, int]:
        """The Optuna parameters that lead to a point."""
        found: dict[str, int] = {}

        def pick(name: str, options: list[Option], _: list[int]) -> int:
            found[name] = options.index(point[name])
            return found[name]

        walk(self._tree, pick)
        return found

    def propose(self, trial: optuna.Trial | None) -> Parameters:
        """The free point nearest to what the trial suggests, or without one the first."""
        path: list[Option] = []

        def pick(name: str, options: list[Option], sizes: list[int]) -> int:
            wished = trial.suggest_int(name, 0, len(options) - 1) if trial and options[1:] else 0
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
