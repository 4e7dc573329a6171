"""A cell's row of `summary.csv`, from its run folder."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from autosched.store.stored_run import PHASES
from autosched.store.stored_sweep import TIME_COLUMNS

_PHASES = [f"{phase}_s" for phase in (*PHASES, "setup")]
_BEFORE_UNITS = (
    *("state", "objective", *TIME_COLUMNS),
    *(f"baseline_{time}" for time in TIME_COLUMNS),
    *("numpy_s", *_PHASES, "occupancy"),
)
_AFTER_UNITS = ("verified", "extrapolated", "trials", "machine", "problem")


def columns(keys: list[str], levels: list[str]) -> list[str]:
    units = (f"units.{level}" for level in levels)
    return list(dict.fromkeys(["cell", *keys, *_BEFORE_UNITS, *units, *_AFTER_UNITS]))


def read_json(path: Path) -> dict[str, Any]:
    """Nothing, if it is missing or damaged."""
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return data if isinstance(data, dict) else {}


def figures(folder: Path, result: Mapping[str, Any]) -> dict[str, Any]:
    """`result` is the content of the folder's `result.json`."""
    best, baseline = result["best"] or {}, result["baseline"] or {}
    phases = best.get("device_breakdown") or {"setup_s": best.get("setup_s")}
    units: dict[str, int] = {}
    for compute in read_json(folder / "schedule.json").get("computes", {}).values():
        for level, count in compute["units"].items():
            units[f"units.{level}"] = max(count, units.get(f"units.{level}", 0))
    own = (*TIME_COLUMNS, "occupancy", "verified", "extrapolated")
    return {
        **{key: best.get(key) for key in own},
        **{f"baseline_{key}": baseline.get(key) for key in TIME_COLUMNS},
        **{key: result[key] for key in ("numpy_s", "machine")},
        **{phase: phases.get(phase) for phase in _PHASES},
        **units,
        "trials": sum(result["trials"].values()),
    }
