"""Telling the user of the candidates that failed."""

import logging

from autosched.errors import BUG
from autosched.schedule.schedule import Schedule
from autosched.search.finals import Comparison
from autosched.store.trial import Measurement

_MOST_LOGGED = 5

_log = logging.getLogger("autosched")


class FailureLog:
    """It logs the first few failures of a run, and every one that is a bug of ours."""

    def __init__(self) -> None:
        self._count = 0

    def note_finals(self, outcome: Comparison) -> None:
        named = {f"the schedule '{name}'": other for name, other in outcome.compared.items()}
        named |= {f"finalist {n}": finalist for n, finalist in enumerate(outcome.finalists, 1)}
        baseline = outcome.baseline
        if baseline and (baseline.trial is None or baseline.measurement.state == "mismatch"):
            named["the baseline"] = baseline
        for name, measured in named.items():
            self.note(name, measured.measurement, measured.schedule)

    def note(self, what: str, measurement: Measurement, script: Schedule | str) -> None:
        if measurement.state == "complete":
            return
        self._count += 1
        if str(measurement.problem).endswith(BUG):
            _log.error("%s failed: %s Its schedule:\n%s", what, measurement.problem, script)
        elif self._count < _MOST_LOGGED:
            _log.warning("%s is left out: %s", what, measurement.problem)
        elif self._count == _MOST_LOGGED:
            _log.warning(
                "%s is left out: %s; later failures are in trials.csv", what, measurement.problem
            )
