"""The constants that a user has changed with nothing to back them, and that bear on a price."""

from collections.abc import Callable
from functools import cache
from math import isfinite
from pathlib import Path

from autosched.config.presets import resolve_target
from autosched.documents import Document
from autosched.machines.family import Machine
from autosched.machines.registry import machine_of
from autosched.targets.constants import Values


def changed_constants(machine: Machine, price: Callable[[Values], float]) -> list[str]:
    """Name the assumed constants that differ from the family's, if that changes the price at all.

    Scaling a constant would not tell: an op that was made cheap, or free, stays so when doubled.
    Each is set back alone, and also kept alone, since one slow part may hide another.
    """
    values, usual = machine.values, _usual_values(machine.typical_target)
    undone = {
        # A constant that the family leaves out has no value to go back to, so any other serves.
        name: usual[name] if isfinite(usual[name]) else 2 * constant.value + 1
        for name, constant in (machine.target.costs or {}).items()
        if not (constant.measured or constant.counted) and constant.value != usual[name]
    }
    if not undone:
        return []
    with_all, with_none = price(values), price(restored := {**values, **undone})
    return [
        name
        for name in undone
        if price({**values, name: undone[name]}) != with_all
        or price({**restored, name: values[name]}) != with_none
    ]


@cache
def _usual_values(name: str) -> Values:
    return machine_of(resolve_target(name, Document({}, name), Path())).values
