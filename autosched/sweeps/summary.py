"""A cell's row of `summary.csv`, from its run folder."""

from pathlib import Path
from typing import Any

from autosched.store.description import DESCRIPTION, Description
from autosched.store.result import Summary
from autosched.store.tables import MEASURE_COLUMNS, PHASE_COLUMNS


def figures(folder: Path, summary: Summary) -> dict[str, Any]:
    """Return the columns that a finished run fills."""
    row: dict[str, Any] = {
        "objective": summary.objective,
        "host_only_s": summary.host_only_s,
        "host_only_j": summary.host_only_j,
        "tokens_per_s": summary.tokens_per_s,
        "numpy_s": summary.numpy_s,
        "machine": summary.machine,
        "trials": sum(summary.trials.values()),
    }
    if best := summary.best:
        row |= best.model_dump(include={*MEASURE_COLUMNS, "occupancy", "verified", "extrapolated"})
        phases = best.device_breakdown or {"setup_s": best.setup_s}
        row |= {phase: phases.get(phase) for phase in PHASE_COLUMNS}
    if summary.baseline:
        row |= {f"baseline_{time}": getattr(summary.baseline, time) for time in MEASURE_COLUMNS}
    if description := Description.read_if_sound(folder / DESCRIPTION):
        for compute in description.computes.values():
            for level, count in compute.units.items():
                row[f"units.{level}"] = max(count, row.get(f"units.{level}", 0))
    return row
