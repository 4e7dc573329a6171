"""Running a lowered program on the backend, and checking its result."""

from collections.abc import Mapping
from math import inf
from time import perf_counter

from xdsl.dialects import func
from xdsl.ir import Operation

from autosched.backend.counter import Probe
from autosched.backend.executable import Executable, copied_if_written, without_roundings
from autosched.computer import check_memory
from autosched.errors import VerificationError
from autosched.formatting import format_bytes
from autosched.ir.dtypes import Array
from autosched.objectives.timing import timed
from autosched.reference.comparison import InputSet
from autosched.reference.oracle import Oracle


class CheckedProgram:
    """A lowered program that has run once and given the right result."""

    def __init__(
        self,
        lowered: func.FuncOp,
        oracle: Oracle | InputSet,
        deadline: float = inf,
        memory: int | None = None,
        most_bytes: float = inf,
        probes: Mapping[Operation, Probe] | None = None,
    ) -> None:
        """Raises VerificationError for a wrong result, TimeoutError and MemoryError."""
        self.executable = Executable(lowered, most_bytes, probes, without_roundings(lowered))
        self._inputs = oracle.inputs
        needed = self.executable.buffer_bytes
        if memory and needed > memory:
            limit = f"trial_memory is {format_bytes(memory)}"
            raise MemoryError(f"its buffers would take {format_bytes(needed)}, and {limit}")
        check_memory(needed, "its buffers")
        self._arguments = copied_if_written(lowered, oracle.inputs)
        self._outputs: dict[str, Array] = {}
        self._set_up()
        self.first_s = self.run(deadline)
        if perf_counter() > deadline:
            raise TimeoutError
        if mismatch := oracle.mismatch(self._outputs):
            raise VerificationError(mismatch)

    def run(self, deadline: float = inf) -> float:
        """Return the time of one call, from the original inputs."""
        for argument, original in zip(self._arguments, self._inputs, strict=True):
            if argument is not original:
                argument[...] = original
        return timed(lambda: self._outputs.update(self.executable(self._arguments, deadline)))

    def check(self, other: InputSet, deadline: float = inf) -> None:
        """Run it on other inputs too. Raises VerificationError for a wrong result."""
        arguments = [
            array if own is original else array.copy()
            for array, own, original in zip(
                other.inputs, self._arguments, self._inputs, strict=True
            )
        ]
        if not other.is_later_call:
            self.executable.setup(arguments)
        mismatch = other.mismatch(self.executable(arguments, deadline))
        if not other.is_later_call:
            self._set_up()
        if mismatch:
            raise VerificationError(mismatch)

    def setup_time(self) -> float | None:
        """Return the time of scattering the resident operands, if there are any."""
        return min(self._set_up(), self._set_up()) if self.executable.has_setup else None

    def _set_up(self) -> float:
        return timed(lambda: self.executable.setup(self._arguments))


def rounded_outputs(lowered: func.FuncOp, inputs: InputSet) -> dict[str, Array]:
    """Run a program with the roundings that its schedule has added."""
    executable = Executable(lowered, most_bytes=0)
    arguments = copied_if_written(lowered, inputs.inputs)
    executable.setup(arguments)
    return executable(arguments)
