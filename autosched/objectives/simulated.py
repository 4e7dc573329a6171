"""The objective `simulated`: the device's time, from the clock that the backend keeps."""

from dataclasses import dataclass, replace

from xdsl.dialects import func

from autosched.cost.prediction import with_model
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.walking import ops_in
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.counts import CONTROL_FLOW, STEPS, is_counted
from autosched.objectives.base import LoweredCandidate, Objective
from autosched.objectives.checked import CheckedProgram
from autosched.objectives.clock import probes_of
from autosched.objectives.device import DeviceTime
from autosched.space.program_space import FEW_COMPUTES
from autosched.store.trial import Measurement


@dataclass(frozen=True)
class SimulatedTime(DeviceTime):
    """It is the device model, with the backend's counts wherever data decides the work."""

    has_data: bool = True
    """Whether candidates run on the program's own data. The tasks of a cut program do not."""

    name = "simulated"
    noise = 0.01
    executes = True
    simulates = True

    def for_tasks(self) -> Objective:
        return replace(self, has_data=False)

    @read_only()
    def may_cut(self, function: func.FuncOp) -> bool:
        """A small program stays whole if data decides its work, so that all trials run on it."""
        if len(computes_in(function)) > FEW_COMPUTES:
            return True
        has_steps = any(STEPS in op.attributes for op in ops_in(function))
        return not (has_steps or any(map(is_counted, CONTROL_FLOW.within(function))))

    def measure(self, candidate: LoweredCandidate, priced: Measurement) -> Measurement:
        lowered = candidate.lowered
        probes = probes_of(lowered, self.machine) if self.has_data else {}
        if not probes and candidate.to_beat is None:
            return priced
        try:
            program = CheckedProgram(
                lowered, candidate.oracle(), candidate.deadline, candidate.memory, 0, probes
            )
        except MemoryError:
            if probes or candidate.memory:
                raise
            return priced  # Its time is known all the same, and it may be the target's best.
        executed = replace(priced, was_checked=True, bytes_moved=program.executable.bytes_moved)
        if not probes:
            return executed
        with read_only():
            layout = self.machine.lay_out_counted(lowered, program.executable.tallies)
            return with_model(replace(executed, is_counted=True), layout, self.machine)
