"""The content of `result.json`."""

from collections.abc import Mapping, Sequence
from typing import Any

from autosched.ir.dialect.compute import computes_in
from autosched.partition.tasks import Task
from autosched.search.finals import Entrant, Heat
from autosched.store.trial import ObjectiveName, Trial, pareto_front

_FEWEST_TO_CORRELATE = 5


def outcome(heat: Heat, objective: ObjectiveName) -> dict[str, Any]:
    def row(entrant: Entrant) -> dict[str, Any]:
        is_rival = heat.winner is not None and entrant.schedule != heat.winner.schedule
        is_tied = objective == "wall" and is_rival and heat.is_tied(entrant)
        return _row(entrant, objective) | {"tied_with_best": is_tied}

    return {
        "best": heat.winner and _row(heat.winner, objective),
        "baseline": heat.baseline and row(heat.baseline),
        "compare": {name: row(entrant) for name, entrant in heat.compared.items()},
        "finalists": [row(entrant) for entrant in heat.finalists],
        "numpy_s": heat.numpy_s,
    }


def _row(entrant: Entrant, objective: ObjectiveName) -> dict[str, Any]:
    measured, device = entrant.measurement, dict(entrant.measurement.device or {})
    extrapolated = device.pop("extrapolated", [])
    return {
        "trial": entrant.trial,
        "wall_s": measured.wall_s,
        "wall_interval_s": measured.interval_s and list(measured.interval_s),
        "device_s": measured.device_s,
        "device_breakdown": device or None,
        "extrapolated": bool(extrapolated),
        "extrapolated_from": extrapolated,
        **({"command_s": measured.command_s} if objective == "command" else {}),
        "setup_s": measured.setup_s,
        "occupancy": measured.occupancy,
        "bytes_moved": measured.bytes_moved,
        "verified": measured.is_verified,
        "unverified_reason": entrant.unverified,
        "problem": measured.problem,
    }


def task_table(
    tasks: Sequence[Task], heats: Sequence[Heat], trials: Sequence[Trial], objective: ObjectiveName
) -> list[dict[str, Any]]:
    """Times are those of one instance by itself. Shares count all instances."""

    def time(entrant: Entrant | None) -> float | None:
        times = entrant and entrant.measurement.times(objective)
        return times[0] if times else None

    rows: list[dict[str, Any]] = [
        {
            "name": task.name,
            "computes": [list(computes_in(instance)) for instance in task.instances],
            "count": len(task.instances),
            "space_size": task.space.tree.size,
            "trials": sum(trial.task == task.name for trial in trials),
            "baseline_s": time(heat.baseline),
            "best_s": time(heat.winner),
        }
        for task, heat in zip(tasks, heats, strict=False)
    ]
    total = sum((row["best_s"] or 0) * row["count"] for row in rows)
    for row in rows:
        best, baseline = row["best_s"], row["baseline_s"]
        row |= {"share": best and best * row["count"] / total}
        row |= {"gain": best and baseline and baseline / best}
    return rows


def agreement(trials: Sequence[Trial], objective: ObjectiveName) -> Mapping[str, Any]:
    """How wall and device time relate, over the trials that have both."""
    pairs = [times for t in trials if not t.task and (times := t.measurement.times("both"))]
    front = [
        {"trial": t.number, "wall_s": t.measurement.wall_s, "device_s": t.measurement.device_s}
        for t in pareto_front(trials)
    ]
    correlation = rank_correlation(pairs)
    return {"rank_correlation": correlation} | ({"pareto": front} if objective == "both" else {})


def rank_correlation(pairs: Sequence[Sequence[float]]) -> float | None:
    """Spearman's. None for a few pairs, or where one side is constant."""
    from scipy.stats import spearmanr  # It is slow to load.

    sides = list(zip(*pairs, strict=True))
    if len(pairs) < _FEWEST_TO_CORRELATE or any(len(set(side)) == 1 for side in sides):
        return None
    return float(spearmanr(sides[0], sides[1]).statistic)  # pyright: ignore[reportAttributeAccessIssue]
