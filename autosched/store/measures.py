"""How each measure is named and shown, in the terminal, in tables and in pictures."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from autosched.formatting import format_energy, format_time
from autosched.store.trial import MEASURES, ObjectiveName


class Dimension(NamedTuple):
    """Time or energy, and the words that compare two amounts of it."""

    noun: str
    unit: str
    """That of pictures, which show a thousand times the stored value."""
    format: Callable[[float], str]
    gain: str
    """The name of a rival's amount over the winner's."""
    verb: str
    """With one of the next three it makes a comparison, such as "is faster"."""
    less: str
    more: str
    same: str


TIME = Dimension("time", "ms", format_time, "speed-up", "is", "faster", "slower", "as fast")
ENERGY = Dimension(
    "energy", "mJ", format_energy, "gain", "needs", "less energy", "more energy", "as much energy"
)


class MeasureWords(NamedTuple):
    """In `title` and `label`, `{}` stands for what a device time rests on."""

    dimension: Dimension
    name: str
    """In a sentence."""
    title: str
    """Of a table's column."""
    label: str
    """Of a picture's axis."""


WORDS: Mapping[str, MeasureWords] = {
    "wall_s": MeasureWords(TIME, "wall time", "wall time", "wall time, measured with numpy"),
    "device_s": MeasureWords(TIME, "modelled device time", "device ({})", "device time, {}"),
    "energy_j": MeasureWords(ENERGY, "modelled energy", "energy (modelled)", "energy, modelled"),
    "command_s": MeasureWords(
        TIME, "the command's time", "command", "time reported by the command"
    ),
}
HOST_ALONE = {"device_s": "host_only_s", "energy_j": "host_only_j"}
"""For each measure that the device model gives, the key of the same figure on the host alone."""


def modelled_measure(objective: ObjectiveName) -> str:
    """Return the measure in which a run's winner is compared with the host."""
    return next((x for x in MEASURES[objective] if x in HOST_ALONE), "device_s")


def device_basis(objectives: Iterable[str]) -> str:
    """Say how runs with these objectives find their device times."""
    kinds = {"simulated" if objective == "simulated" else "modelled" for objective in objectives}
    return " or ".join(sorted(kinds, reverse=True)) or "modelled"
