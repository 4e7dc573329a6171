"""The objective `wall`: this computer's time on the numpy backend, never the device's."""

from collections.abc import Sequence
from dataclasses import replace

from autosched.computer import one_blas_thread
from autosched.cost.backend_work import backend_work_of
from autosched.cost.estimate import events_of
from autosched.objectives.base import Estimate, LoweredCandidate, Objective
from autosched.objectives.checked import CheckedProgram
from autosched.objectives.timing import stable_time
from autosched.space.host_plan import AnyPlan
from autosched.store.trial import Measurement


class WallTime(Objective):
    name = "wall"
    noise = 0.1
    executes = True
    timed = "wall_s"
    is_additive = True

    def measure(self, candidate: LoweredCandidate, priced: Measurement) -> Measurement:
        best, deadline = candidate.to_beat, candidate.deadline
        if best is None:
            return priced
        oracle = candidate.oracle()
        with one_blas_thread():
            program = CheckedProgram(candidate.lowered, oracle, deadline, candidate.memory)
            return replace(
                priced,
                wall_s=stable_time(program.run, program.first_s, best, deadline),
                setup_s=program.setup_time(),
                bytes_moved=program.executable.bytes_moved,
            )

    def estimate(self, plans: Sequence[AnyPlan]) -> Estimate:
        work = backend_work_of(events_of(plans, self.machine))
        return Estimate((work.seconds,), vars(work) | {"wall_s": work.seconds * 1e6})
