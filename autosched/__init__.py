"""An autotuner for compute-near-memory programs.

The names in `__all__` are the public API. Every submodule but `builder`, `plot` and
`xdsl_passes` is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from autosched.errors import InputError, ScheduleError, VerificationError

if TYPE_CHECKING:
    from autosched import builder, plot
    from autosched.api.calibrating import Calibration, calibrate, predict
    from autosched.api.compiling import compile
    from autosched.api.explaining import Analysis, explain
    from autosched.api.exporting import export
    from autosched.api.programs import apply, run
    from autosched.api.reporting import report
    from autosched.api.tuning import tune
    from autosched.api.verifying import Verdict, verify
    from autosched.driver.result import Result
    from autosched.schedule.schedule import Schedule
    from autosched.sweeps.sweeping import Sweep, sweep

__all__ = [
    "Analysis",
    "Calibration",
    "InputError",
    "Result",
    "Schedule",
    "ScheduleError",
    "Sweep",
    "Verdict",
    "VerificationError",
    "apply",
    "builder",
    "calibrate",
    "compile",
    "explain",
    "export",
    "plot",
    "predict",
    "report",
    "run",
    "sweep",
    "tune",
    "verify",
]

# Loaded on first use, so that `autosched --help` needs none of xDSL, Optuna and matplotlib.
_HOMES = {
    "Analysis": "api.explaining",
    "explain": "api.explaining",
    "compile": "api.compiling",
    "export": "api.exporting",
    "Calibration": "api.calibrating",
    "calibrate": "api.calibrating",
    "predict": "api.calibrating",
    "Result": "driver.result",
    "Schedule": "schedule.schedule",
    "apply": "api.programs",
    "report": "api.reporting",
    "run": "api.programs",
    "Sweep": "sweeps.sweeping",
    "sweep": "sweeps.sweeping",
    "tune": "api.tuning",
    "Verdict": "api.verifying",
    "verify": "api.verifying",
}


def _load(name: str) -> Any:
    if name in ("builder", "plot"):
        return import_module(f"autosched.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'autosched' has no attribute '{name}'")
    return getattr(import_module(f"autosched.{_HOMES[name]}"), name)


if not TYPE_CHECKING:  # A type checker would take it to mean that every name exists.
    __getattr__ = _load


def __dir__() -> list[str]:
    return __all__
