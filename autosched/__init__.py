"""An autotuner for compute-near-memory programs.

The names in `__all__` are the public API. Every submodule but `builder`, `plot` and
`xdsl_passes` is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from autosched.errors import InputError as InputError
from autosched.errors import ScheduleError as ScheduleError
from autosched.errors import VerificationError as VerificationError

if TYPE_CHECKING:
    from autosched import builder as builder
    from autosched import plot as plot
    from autosched.api.calibrating import Calibration as Calibration
    from autosched.api.calibrating import calibrate as calibrate
    from autosched.api.calibrating import predict as predict
    from autosched.api.compiling import compile as compile
    from autosched.api.explaining import Analysis as Analysis
    from autosched.api.explaining import explain as explain
    from autosched.api.exporting import export as export
    from autosched.api.programs import apply as apply
    from autosched.api.programs import run as run
    from autosched.api.reporting import report as report
    from autosched.api.tuning import tune as tune
    from autosched.api.verifying import Verdict as Verdict
    from autosched.api.verifying import verify as verify
    from autosched.driver.result import Result as Result
    from autosched.schedule.schedule import Schedule as Schedule
    from autosched.sweeps.sweeping import Sweep as Sweep
    from autosched.sweeps.sweeping import sweep as sweep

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
_MODULES = ("builder", "plot")


def _load(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"autosched.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'autosched' has no attribute '{name}'")
    return getattr(import_module(f"autosched.{_HOMES[name]}"), name)


# A type checker reads the imports above. It would take `__getattr__` to mean that any name exists.
if not TYPE_CHECKING:
    __all__ = sorted(["InputError", "ScheduleError", "VerificationError", *_HOMES, *_MODULES])
    __getattr__ = _load

    def __dir__() -> list[str]:
        return __all__
