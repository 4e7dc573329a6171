"""A winner's energy in words, for `tune` and for the report."""

from collections.abc import Iterator

from autosched.formatting import format_energy, format_ratio
from autosched.store.groups import is_model
from autosched.store.result import Summary

_PARTS = {
    "host_j": "host",
    "standby_j": "device's standby",
    "activity_j": "device's commands and link",
}


def energy_headline(summary: Summary, host_advice: str | None) -> Iterator[str]:
    """Yield the energy of a winner that was chosen for it, beside the baseline's and the host's."""
    if not ((best := summary.best) and (joules := best.energy_j)):
        return
    star = "*" if best.extrapolated else ""
    yield f"The best schedule takes {format_energy(joules)}{star} a call (modelled)."
    if summary.baseline_wins:
        yield "The baseline wins: no other schedule that was tried takes less energy."
    elif not is_model(summary) and summary.baseline and (baseline := summary.baseline.energy_j):
        yield _comparison(joules, "the baseline", baseline)
    if host_advice:
        yield host_advice
    elif best.occupancy == 0:
        yield "It is the host alone: no schedule that was found saves energy with the device."
    elif host := summary.host_only_j:
        yield _comparison(joules, "the host alone", host)


def _comparison(joules: float, rival: str, rival_j: float) -> str:
    ratio, way = max(rival_j / joules, joules / rival_j), "less" if joules < rival_j else "more"
    words = "as much energy as" if ratio < 1.005 else f"{format_ratio(ratio)} {way} energy than"
    return f"It needs {words} {rival}, which takes {format_energy(rival_j)}."


def energy_in_words(summary: Summary) -> Iterator[str]:
    """Yield where the winner's energy goes."""
    if not ((best := summary.best) and best.energy_j and (parts := best.energy_breakdown)):
        return
    named = [f"{name} {format_energy(x)}" for key, name in _PARTS.items() if (x := parts[key])]
    if summary.objective == "energy":
        yield f"Its energy: {', '.join(named)}."
        return
    basis = "modelled, from assumed powers" if summary.energy_is_assumed else "modelled"
    line = f"Its energy is {format_energy(best.energy_j)} ({basis})"
    if best.occupancy and (host := summary.host_only_j):
        line += f", against {format_energy(host)} on the host alone"
    yield f"{line}."
