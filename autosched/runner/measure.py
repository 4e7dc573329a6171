"""From a schedule to its measurement: rewrite, lower, model, check and time."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf
from pathlib import Path
from time import perf_counter
from typing import Any

from xdsl.dialects import func

from autosched.computer import free_memory, one_blas_thread
from autosched.errors import VerificationError
from autosched.ir.dtypes import Array
from autosched.ir.text.mlir import print_function, verify
from autosched.lowering.lower import lower
from autosched.objectives.command import CommandError, Timer, time_with
from autosched.objectives.device.model import DeviceModel
from autosched.objectives.timing import Run, side_by_side, stable_time, timed
from autosched.objectives.wall import CheckedProgram
from autosched.reference.oracle import Oracle
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.store.trial import Measurement
from autosched.targets.fits import why_not_fit
from autosched.targets.occupancy import occupancy
from autosched.targets.target import Target

BUG = "This is a bug in autosched; please report it."


@dataclass(frozen=True)
class Bench:
    """All that measuring one function needs. What goes wrong with a candidate fails it alone."""

    function: func.FuncOp
    target: Target
    make_oracle: Callable[[], Oracle]
    operand_bits: int | None = None
    timeout: float | None = None
    memory: int | None = None
    """What the buffers of one candidate may take."""
    timer: Timer | None = None
    """The user's own objective."""
    constants: Sequence[Path] = ()
    """The stored constants, which a timer finds beside a candidate's files."""

    @cached_property
    def oracle(self) -> Oracle:
        return self.make_oracle()

    @cached_property
    def model(self) -> DeviceModel | None:
        return DeviceModel(self.target, self.operand_bits) if self.target.costs else None

    def measure(
        self, schedule: Schedule, description: Mapping[str, Any] | None, best: float | None = None
    ) -> Measurement:
        """With `best`, the wall time to beat, it is executed too.

        A schedule with no description is the user's own, and need not fit the target.
        """
        deadline = perf_counter() + (self.timeout or inf)
        try:
            function = apply_schedule(self.function, schedule)
            scheduled = print_function(function) if self.timer else ""
            found = Measurement("complete", occupancy=occupancy(function, self.target))
            lower(function)
            if self.timer:  # Otherwise only the winner's IR is handed on, and it is verified then.
                verify(function)
            if problem := why_not_fit(function, self.target):
                if description is not None:
                    return Measurement("failed", problem=f"it does not fit: {problem}. {BUG}")
                return replace(found, problem=problem)
            if self.model:
                device_s, details = self.model.predict(function)
                found = replace(found, device_s=device_s, device=details)
            if self.timer:
                texts = {
                    "lowered": print_function(function),
                    "scheduled": scheduled,
                    "schedule": str(schedule),
                    "params": json.dumps(description or {}, indent=2) + "\n",
                }
                found = replace(found, command_s=time_with(self.timer, texts, self.constants))
            if best is None:
                return found
            with one_blas_thread():
                program = CheckedProgram(function, self.oracle, deadline, self.memory)
                wall_s = stable_time(program.run, program.first_s, best, deadline)
                return replace(found, wall_s=wall_s, **_facts(program))
        except Exception as error:
            return self._failure(error)

    def time_together(
        self, schedules: Sequence[Schedule], plain: Callable[[Sequence[Array]], object] | None
    ) -> list[Measurement]:
        """Fresh wall times of the schedules, and then that of `plain`, taken in turns."""
        found: list[Measurement] = []
        runs: dict[int, tuple[Run, float]] = {}
        with one_blas_thread():
            for number, (run, first, measurement) in enumerate(self._prepared(schedules)):
                found.append(measurement)
                runs |= {number: (run, first)} if run else {}
            rivals = len(runs)
            if plain:
                run = partial(timed, partial(plain, self.oracle.inputs))
                runs[len(found)] = run, run()
                found.append(Measurement("complete"))
            actions, firsts = [run for run, _ in runs.values()], [s for _, s in runs.values()]
            intervals = side_by_side(actions, firsts, rivals)
        for number, (median, low, high) in zip(runs, intervals, strict=True):
            found[number] = replace(found[number], wall_s=median, interval_s=(low, high))
        return found

    def _prepared(
        self, schedules: Sequence[Schedule]
    ) -> Iterator[tuple[Run | None, float, Measurement]]:
        oracle = self.oracle
        for schedule in schedules:
            try:
                function = apply_schedule(self.function, schedule)
                lower(function)
                deadline = perf_counter() + (self.timeout or inf)
                program = CheckedProgram(function, oracle, deadline, self.memory)
                run, first, facts = program.run, program.first_s, _facts(program)
                if 2 * program.executable.buffer_bytes > free_memory():  # It must make room.
                    run = partial(_run_anew, function, oracle)
                del program
                yield run, first, Measurement("complete", **facts)
            except Exception as error:
                yield None, 0, self._failure(error)

    def _failure(self, error: Exception) -> Measurement:
        if isinstance(error, VerificationError):
            return Measurement("mismatch", problem=f"its result is wrong: {error}. {BUG}")
        if isinstance(error, TimeoutError):
            return Measurement("timeout", problem=str(error) or f"it took over {self.timeout:g} s")
        if isinstance(error, CommandError | MemoryError | OSError):
            return Measurement("failed", problem=str(error) or "it ran out of memory")
        return Measurement("failed", problem=f"{type(error).__name__}: {error}. {BUG}")


def _facts(program: CheckedProgram) -> dict[str, Any]:
    return {"setup_s": program.setup_time(), "bytes_moved": program.executable.bytes_moved}


def _run_anew(lowered: func.FuncOp, oracle: Oracle) -> float:
    return CheckedProgram(lowered, oracle).run()
