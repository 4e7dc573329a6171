"""A control candidate, timed now and then, that tells how the computer's speed has changed."""

from math import inf
from statistics import median
from time import perf_counter

from autosched.store.trial import Trial

_NOTICED = 1.05
"""A smaller change is the control's own noise."""
_SECONDS, _SHARE = 2.0, 0.05
"""It is timed at most this often, and takes at most this share of the search."""


class Drift:
    def __init__(self, control: Trial, reference: float, is_resumed: bool) -> None:
        """`reference` is the control's time as the study has it."""
        self.control, self._reference = control, reference
        self._times = [] if is_resumed else [reference]
        self._due = perf_counter() + (0 if is_resumed else _SECONDS)

    def claim(self) -> bool:
        """Whether the control is due. If so, the caller must time it and `note` that."""
        is_due = perf_counter() >= self._due
        self._due = inf if is_due else self._due
        return is_due

    def note(self, seconds: float | None, cost: float) -> None:
        if seconds:
            self._times.append(seconds)
        pause = _SECONDS if len(self._times) >= 3 else 0
        self._due = perf_counter() + max(pause, cost / _SHARE)

    @property
    def factor(self) -> float:
        """How much slower the computer is now. One slow timing is no drift yet."""
        latest = self._times[-3:] or [self._reference]
        factor = (median(latest) if len(latest) == 3 else min(latest)) / self._reference
        return factor if max(factor, 1 / factor) > _NOTICED else 1
