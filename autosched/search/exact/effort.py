"""How long the exact search may go on. Work is counted, so that equal runs give equal trials."""

from collections.abc import Sequence
from math import inf
from time import perf_counter

_BATCH_SECONDS, _FACTOR_SECONDS = 1e-3, 1.2e-7
"""About what bounding takes on one core: for a batch, and for each factor in it."""
_SECONDS_FOR_ONE, _SECONDS_FOR_SEVERAL, _SECONDS_FOR_TASKS = 30, 3, 8
"""The effort for one op, for several that are searched together, and for all tasks of a model."""


class Effort:
    def __init__(
        self, seconds: float, deadline: float = inf, whole: "Effort | None" = None
    ) -> None:
        """`seconds` is nominal, while `deadline` is on the clock."""
        self.left, self._deadline, self._whole = seconds, deadline, whole

    def part(self, share: float) -> "Effort":
        """Return a share of what is left. What is spent of it is spent of this one too."""
        return Effort(self.left * share, self._deadline, self)

    def anew(self, share: float) -> "Effort":
        """Return a further effort, of a share of what is left of this one."""
        return Effort(self.left * share, self._deadline)

    def spend(self, seconds: float) -> None:
        self.left -= seconds
        if self._whole:
            self._whole.spend(seconds)

    def spend_on_rows(self, factors: int) -> None:
        self.spend(_BATCH_SECONDS + factors * _FACTOR_SECONDS)

    @property
    def is_spent(self) -> bool:
        return self.left <= 0 or perf_counter() > self._deadline


def efforts_for(weights: Sequence[float], has_several: bool, timeout: float | None) -> list[Effort]:
    """Divide the effort among a program's tasks: half evenly, and half by their weights."""
    seconds = _SECONDS_FOR_TASKS if len(weights) > 1 else _SECONDS_FOR_ONE
    most = _SECONDS_FOR_SEVERAL if has_several else inf
    deadline = perf_counter() + (timeout or inf)
    shares = ((weight / (sum(weights) or 1) + 1 / len(weights)) / 2 for weight in weights)
    return [Effort(timeout * x if timeout else min(seconds * x, most), deadline) for x in shares]
