"""From a schedule to its measurement: rewrite, lower, price, and ask the objective."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from xdsl.dialects import func

from autosched.cost.prediction import with_model
from autosched.errors import BUG, VerificationError
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import computes_in
from autosched.lowering.lower import lower
from autosched.machines.layout import DeviceLayout
from autosched.objectives.base import LoweredCandidate, Objective, ObjectiveError
from autosched.reference.oracle import HUGE_PROGRAM, LARGE_PROGRAM, Oracle
from autosched.schedule.prefixes import PrefixCache
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.store.trial import Measurement
from autosched.targets.occupancy import occupancy


class Rewritten(NamedTuple):
    scheduled: func.FuncOp
    lowered: func.FuncOp

    @staticmethod
    def of(function: func.FuncOp, schedule: Schedule) -> "Rewritten":
        scheduled = apply_schedule(function, schedule)
        lower(lowered := scheduled.clone())
        return Rewritten(scheduled, lowered)


@dataclass(frozen=True)
class Evaluator:
    """Measures the schedules of one function. What goes wrong with a candidate fails it alone."""

    function: func.FuncOp
    objective: Objective
    make_oracle: Callable[[], Oracle]
    timeout: float | None = None
    memory: int | None = None
    """The bytes that the buffers of one candidate may take."""
    constants: Sequence[Path] = ()
    """The files that hold the program's constants."""

    @cached_property
    def oracle(self) -> Oracle:
        return self.make_oracle()

    @cached_property
    def _rewriter(self) -> PrefixCache:
        return PrefixCache(self.function)

    @cached_property
    def is_large(self) -> bool:
        """Whether rewriting and evaluating the function take seconds."""
        return len(computes_in(self.function)) > LARGE_PROGRAM

    @cached_property
    def is_huge(self) -> bool:
        """Whether that takes so long that only the winner is rewritten."""
        return len(computes_in(self.function)) > HUGE_PROGRAM

    @cached_property
    def _fastest(self) -> list[tuple[float, Schedule, Rewritten, DeviceLayout]]:
        """Of a large function, the schedule with the lowest price so far."""
        return []

    @cached_property
    def _held(self) -> dict[Schedule, Rewritten]:
        return {}

    def rewritten(self, schedule: Schedule) -> Rewritten:
        """Return the function under a schedule. The caller must not change it."""
        return self._at_hand(schedule) or Rewritten.of(self.function, schedule)

    def hold(self, schedule: Schedule, make: Callable[[], Rewritten]) -> Rewritten:
        """Have that at hand from now on, also in the workers that start later."""
        self._held[schedule] = self._at_hand(schedule) or make()
        return self._held[schedule]

    def _at_hand(self, schedule: Schedule) -> Rewritten | None:
        fastest = (found for _, known, found, _ in self._fastest if known == schedule)
        return self._held.get(schedule) or next(fastest, None)

    def layout_of(self, lowered: func.FuncOp) -> DeviceLayout:
        known = (layout for *_, layout in self._fastest if layout.function is lowered)
        return next(known, None) or self.objective.machine.lay_out(lowered)

    def deadline(self) -> float:
        """Return when a candidate that starts now runs out of time."""
        return perf_counter() + (self.timeout or inf)

    def price(self, schedule: Schedule) -> tuple[func.FuncOp, Measurement]:
        """Return the lowered program, with its occupancy and its modelled time.

        If it does not fit the target, it has no time, and the measurement's problem says why.
        """
        rewrite = partial(apply_schedule, self.function) if self.is_large else self._rewriter.apply
        scheduled, machine = rewrite(schedule), self.objective.machine
        priced = Measurement("complete", occupancy=occupancy(scheduled, machine.target))
        lower(function := scheduled.clone() if self.is_large else scheduled)
        with read_only():
            if isinstance(layout := machine.fit(function), str):
                return function, replace(priced, problem=layout)
            if not machine.has_costs:
                return function, priced
            priced = with_model(priced, layout, machine)
        price = (priced.energy_j if machine.prices_energy else priced.device_s) or 0
        if self.is_large and all(price < best for best, *_ in self._fastest):
            self._fastest[:] = [(price, schedule, Rewritten(scheduled, function), layout)]
        return function, priced

    def measure(
        self,
        schedule: Schedule,
        description: Mapping[str, Any] | None,
        to_beat: float | None = None,
    ) -> Measurement:
        """Measure a schedule. One with no description is the user's own, and need not fit."""
        deadline = self.deadline()
        try:
            lowered, priced = self.price(schedule)
            if priced.problem and description is None:
                return priced
            if priced.problem:
                return Measurement("failed", problem=f"it does not fit: {priced.problem}. {BUG}")
            candidate = LoweredCandidate(
                source=self.function,
                schedule=schedule,
                lowered=lowered,
                description=description or {},
                oracle=lambda: self.oracle,
                constants=self.constants,
                to_beat=to_beat,
                deadline=deadline,
                memory=self.memory,
            )
            return self.objective.measure(candidate, priced)
        except Exception as error:
            return self.failure(error)

    def failure(self, error: Exception) -> Measurement:
        """Return the measurement of a candidate that raised `error`."""
        if isinstance(error, VerificationError):
            return Measurement("mismatch", problem=f"its result is wrong: {error}. {BUG}")
        if isinstance(error, TimeoutError):
            return Measurement("timeout", problem=str(error) or f"it took over {self.timeout:g} s")
        if isinstance(error, ObjectiveError | MemoryError | OSError):
            return Measurement("failed", problem=str(error) or "it ran out of memory")
        return Measurement("failed", problem=f"{type(error).__name__}: {error}. {BUG}")
