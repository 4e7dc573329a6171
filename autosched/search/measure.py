"""From a schedule to its measurement: rewrite, lower, check and time."""

from dataclasses import dataclass
from math import inf

from xdsl.dialects import func

from autosched.errors import VerificationError
from autosched.ir.text import parse_module, print_op, verify
from autosched.lowering.lower import lower
from autosched.objectives.wall import WallTime
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.store.trial import Measurement
from autosched.targets.fits import why_not_fit
from autosched.targets.occupancy import occupancy
from autosched.targets.target import Target


@dataclass(frozen=True)
class Bench:
    """All that measuring needs. It can be sent to another process."""

    function: func.FuncOp
    target: Target
    objective: WallTime

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (print_op(self.function), self.target, self.objective)

    def measure(self, schedule: Schedule, best: float = inf, must_fit: bool = True) -> Measurement:
        """Whatever goes wrong with one candidate is its own failure, and not the run's."""
        try:
            function = apply_schedule(self.function, schedule)
            busy = occupancy(function, self.target)
            lower(function)
            verify(function)
            problem = why_not_fit(function, self.target)
            if problem and must_fit:
                return Measurement("failed", problem=f"it does not fit the target: {problem}")
            timing = self.objective.measure(function, best)
        except VerificationError as error:
            return Measurement("mismatch", problem=f"its result is wrong: {error}")
        except TimeoutError:
            return Measurement("timeout", problem=f"it took over {self.objective.timeout} s")
        except Exception as error:
            return Measurement("failed", problem=f"{type(error).__name__}: {error}")
        return Measurement(
            "complete", timing.wall_s, timing.setup_s, busy, timing.bytes_moved, problem
        )


def _restore(text: str, target: Target, objective: WallTime) -> Bench:
    (function,) = parse_module(text).ops
    assert isinstance(function, func.FuncOp)
    return Bench(function, target, objective)
