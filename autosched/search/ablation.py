"""Ablations: a winner's estimate with each of its choices set back to the baseline's."""

from collections.abc import Callable, Iterator

from autosched.space.program_space import PROGRAM_CHOICES, ProgramSpace
from autosched.space.tree import nearest
from autosched.store.trial import Parameters

_OF_PROGRAM = PROGRAM_CHOICES | {"on_host": "host or device", "fused_until": "fusion"}
_OF_LAUNCHES = {
    "share": "sharing",
    "combine": "combining",
    "lock": "combining",
    "host": "host loops",
}
_PLACEMENT = "placement"


def ablations_of(
    space: ProgramSpace, point: Parameters, estimate: Callable[[Parameters], float]
) -> dict[str, float]:
    """Return what each choice saves, where it differs from the baseline's.

    The decisions that follow the one that is set back stay as near to the winner's as they can.
    """
    price = estimate(point)
    return {
        choice: estimate(other) - price
        for choice, other in _set_back(space, point)
        if other != point
    }


def _set_back(space: ProgramSpace, point: Parameters) -> Iterator[tuple[str, Parameters]]:
    baseline = space.baseline()
    for word, choice in _OF_PROGRAM.items():
        own = {name: option for name, option in baseline.items() if _last(name) == word}
        if any(point.get(name, option) != option for name, option in own.items()):
            parts, fixed = space.parts(nearest(space.tree, point | own)), Parameters()
            for part in parts:  # A compute that the winner does not have keeps its baseline.
                fixed |= part.prefixed(part.space.baseline)
            yield choice, nearest(space.tree, fixed | point | own)
    changes: dict[str, Parameters] = {}
    for part in space.parts(point):
        placing = part.space.placement_decisions(part.space.baseline)
        for name, option in part.space.baseline.items():
            choice = _OF_LAUNCHES.get(_last(name)) or part.space.kernel.choice_of(name)
            choice = _PLACEMENT if name in placing else choice
            changes.setdefault(choice, {})[part.prefix + name] = option
    for choice, own in changes.items():
        yield choice, nearest(space.tree, point | own)


def _last(name: str) -> str:
    return name.rpartition(".")[2]
