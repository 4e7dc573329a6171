"""Which pictures a report has. One that does not apply is left out."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations, islice

from xdsl.dialects import func

from autosched.plots import sweeps, times, trials
from autosched.plots.call_time import call_time
from autosched.plots.cells import is_numeric, varying
from autosched.plots.energy_front import energy_fronts
from autosched.plots.operands import distribution_of, heaviest_first
from autosched.plots.roofline import roofline
from autosched.plots.schedule import schedule
from autosched.plots.style import Picture
from autosched.plots.timeline import timeline
from autosched.store.groups import compute_names
from autosched.store.reasons import is_tuned_for_device
from autosched.store.stored_run import StoredRun
from autosched.store.stored_sweep import StoredSweep

_MOST_COMPUTES = 3
_MOST_AXES = 4


def schedules(run: StoredRun, function: func.FuncOp | None, only: str | None) -> list[Picture]:
    """Draw the compute named `only`, or else of the heaviest few."""
    if function is None or not run.description:
        return []
    described = run.description["computes"]
    computes = heaviest_first(function, run.description)
    levels = list(next(iter(described.values()), {}).get("units", ()))
    distinct = (name for name in computes if "same_as" not in described.get(name, ()))
    names = (
        [name for name in computes if name == only] if only else islice(distinct, _MOST_COMPUTES)
    )
    titles = compute_names(run.summary)
    found = {name: distribution_of(name, computes[name], levels) for name in names}
    return [
        schedule(
            replace(distribution, name=titles.get(name, distribution.name)),
            f"schedule-{number + 1}" if number else "schedule",
            len(computes) == 1,
        )
        for number, (name, distribution) in enumerate(found.items())
    ]


def of_run(run: StoredRun, function: func.FuncOp | None) -> list[Picture]:
    """`function` is the winner, applied."""
    opening = call_time(run.summary)
    pictures = [
        opening,
        *schedules(run, function, None),
        timeline(run),
        times.breakdown(run.summary.rows, [run.summary.objective]),
        roofline(run.summary),
        None if opening and is_tuned_for_device(run.summary) else times.tasks(run),
        *(trials.convergence(run, time) for time in run.measures),
        trials.spread(run, run.measures[0]),
        trials.choices(run, run.measures[0]),
        trials.front(run),
    ]
    return [picture for picture in pictures if picture]


def of_runs(runs: Mapping[str, StoredRun]) -> list[Picture]:
    tuned_for = dict.fromkeys(time for run in runs.values() for time in run.measures)
    best = [(name, run.summary.best) for name, run in runs.items() if run.summary.best]
    phases = times.breakdown(best, [run.summary.objective for run in runs.values()])
    pictures = [
        *(times.winners(runs, time) for time in tuned_for),
        phases and replace(phases, name="breakdowns"),  # It may lie beside the first run's own.
        *(times.searches(runs, time) for time in tuned_for),
    ]
    return [picture for picture in pictures if picture]


def axes_of(sweep: StoredSweep) -> list[str]:
    """Numbers before words, and then those with the most values."""
    return sorted(
        varying(sweep),
        key=lambda k: (not is_numeric(sweep, k), -len({c.keys[k] for c in sweep.cells})),
    )


def of_sweep(sweep: StoredSweep) -> list[Picture]:
    axes, pictures = axes_of(sweep)[:_MOST_AXES], list[Picture | None]()
    curves = [key for key in axes if is_numeric(sweep, key)] or axes[:1]
    for time in sweep.times:
        pictures += [sweeps.scaling(sweep, x, time, {}) for x in curves]
        pictures += [sweeps.heat_map(sweep, x, y, time, {}) for x, y in combinations(axes[:3], 2)]
        pictures.append(sweeps.speedups(sweep, time, {}))
    pictures += energy_fronts(sweep, {})
    return [picture for picture in pictures if picture]
