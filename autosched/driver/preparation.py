"""All that a run needs before its first trial. Whatever is wrong with the input shows here."""

import json
import logging
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from time import perf_counter

from xdsl.dialects import func

from autosched.backend.marking import mark_control_flow, mark_routines
from autosched.computer import check_memory, this_computer
from autosched.config.config import Config
from autosched.cost.backend_work import backend_work_of
from autosched.cost.estimate import events_of
from autosched.digests import text_digest
from autosched.driver.default_objective import why_not_simulated
from autosched.driver.earlier import experience_of
from autosched.driver.identity import RunIdentity
from autosched.driver.inputs import WorkloadReader, load_inputs
from autosched.driver.kept_reference import KeptReference
from autosched.errors import suggest
from autosched.frontends.torch.reader import NO_WEIGHTS
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.constants import CONSTANT, absent_constants, marked
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dialect.kernel import Allocation
from autosched.ir.dtypes import bytes_of
from autosched.ir.text.mlir import print_function, with_signature_of
from autosched.objectives.clock import step_counters
from autosched.objectives.command import Timer
from autosched.objectives.registry import objective_of
from autosched.partition.partition import Attempt, Partition, partition
from autosched.partition.pieces import is_cut_of
from autosched.partition.pins import names_to_pin
from autosched.partition.tasks import Task
from autosched.reference.evaluate import evaluate
from autosched.reference.limits import TooLong
from autosched.reference.oracle import Oracle
from autosched.runner.evaluator import Evaluator
from autosched.runner.meanwhile import meanwhile
from autosched.runner.pool import WHOLE, WorkerPool, possible_jobs
from autosched.space.program_space import MAX_COMPUTES_TO_FUSE, EmptySpace
from autosched.store.checkpoints import NO_CHECKPOINTS, PROGRAM_PHASES, Checkpoints
from autosched.store.description import Description
from autosched.store.kept import Kept, KeptBytes, KeptFinals

_SMALL_TILE, _LONG_LOOP = 8, 10_000
_TRIAL_SECONDS = 600
"""The time limit of a trial where none is set. The user's own objective has none."""

_log = logging.getLogger("autosched")


class Preparation:
    def __init__(
        self,
        config: Config,
        timer: Timer | None = None,
        out: Path | None = None,
        checkpoints: Checkpoints = NO_CHECKPOINTS,
        read: WorkloadReader | None = None,
    ) -> None:
        """`timer` stands in for the config's objective, and `out` for its output folder."""
        self.started, self.out = perf_counter(), out or config.output
        if timer is None:
            check_command(config)
        self.config, self.objective = config, objective_of(config, timer)
        self.inputs = load_inputs(config, self.out, checkpoints, read)
        self.workload, self.checkpoints = self.inputs.workload, checkpoints
        self._reference = KeptReference(checkpoints, self.inputs.origin.workload)
        with self._keeping_program() as offloaded_text:
            self.skip_reason = self._why_not_execute()
            """Why not even the winner is executed, if so."""
            if self.skip_reason and self.objective.simulates:
                self.config = replace(config, objective="device")
                self.objective = objective_of(self.config)
            is_new = self.inputs.record is None
            has_counts = is_new and self.objective.simulates and self._mark_counts()
            self.partition = self._partition()
            if has_counts:
                text = print_function(self.partition.function)
            elif is_new:
                text = with_signature_of(self.partition.function, offloaded_text())
            else:
                text = offloaded_text()
        self.program_text = text
        """The run's `program.mlir`. Once written, it stays as it is."""
        self.experience = experience_of(self.config, self.partition, self.objective, self.out)

    def _keeping_program(self) -> AbstractContextManager[Callable[[], str]]:
        """Give the offloaded program's text. Another core prints and keeps a large one."""
        inputs = self.inputs
        if text := inputs.text:
            return nullcontext(lambda: text)
        if keep := inputs.keeping():
            return meanwhile(keep, is_slow=True, keeps=True)
        return nullcontext(partial(print_function, inputs.workload.function))

    @cached_property
    def identity(self) -> RunIdentity:
        origin = self.inputs.origin.model_copy(update={"program": text_digest(self.program_text)})
        return RunIdentity(self.config, self.objective, origin)

    @cached_property
    def oracle(self) -> Oracle:
        """The inputs on which trials run, and the reference's results for them."""
        seed = self.config.search.seed
        if not self.objective.simulates:
            return self._reference.oracle(self.workload, seed)
        # Times from different inputs do not compare, so the seed changes only the further sets.
        oracle = self._reference.oracle(self.workload, 0)
        return replace(oracle, subject=replace(oracle.subject, seed=seed))

    def _why_not_execute(self) -> str | None:
        """Raise InputError if the objective must execute, and the run may take no other."""
        config, objective = self.config, self.objective
        if not (objective.executes or config.sections.verify):
            return "the config says verify: false"
        is_fixed = config.names_objective or self.inputs.record or not objective.simulates
        if absent_constants(self.workload.function):
            reason = (self.inputs.origin.notes or {}).get(NO_WEIGHTS, "its weights were not read")
            if objective.executes and is_fixed:
                # The next try may have the memory for the weights.
                Checkpoints.within(self.out).clear(PROGRAM_PHASES)
                message = (
                    f"{reason}, so nothing can be executed; objective: device needs no weights"
                )
                raise config.document.error(message, "workload")
            return reason
        try:
            needed = 4 * _operand_bytes(self.workload.function)
            check_memory(needed, "its operands, with the copies that verify them,")
            if objective.simulates:
                _ = self.oracle
        except (MemoryError, TooLong) as error:
            if not (objective.executes and is_fixed):
                return str(error)
            if isinstance(error, TooLong):
                raise
            message = f"{error}; objective: device needs no memory for them"
            raise config.document.error(message, "workload") from None
        return None

    def _mark_counts(self) -> bool:
        """Give the estimate, the bounds and the host's price the mean counts on the trials' data.

        The control flow of a workload with inputs is marked when it is loaded.
        Return whether any op has counts.
        """
        function, arguments = self.workload.function, self.oracle.inputs
        if self.workload.inputs is None:
            return mark_control_flow(function, arguments, are_generated=True)
        counters = step_counters(function, self.objective.machine)
        mark_routines(function, counters, arguments)
        return bool(counters)

    def _partition(self) -> Partition:
        config, function = self.config, self.workload.function
        names = [word for words in names_to_pin(function).values() for word in words]
        for name in config.space.pin.keys() - {*names}:
            message = f"the program has no such op; {suggest(name, names)}"
            raise config.document.error(message, "space", "pin", name)
        cut = partial(
            partition, function, space=config.space, objective=self.objective, kept=self.checkpoints
        )
        try:
            # A run's own program says which of its constants are resident.
            if record := self.inputs.record:
                if self.inputs.is_from(self.out) and is_cut_of(function, record.cut):
                    return cut(0, earlier=Attempt([], record.cut))
                return cut(0, tried=record.task_names())
            constants = len(marked(function, CONSTANT))
            if not self.inputs.is_worth_keeping:
                return cut(constants)
            kept = self._kept_cut()
            earlier = kept.find()
            is_usable = earlier and is_cut_of(function, earlier.cut)
            return cut(constants, earlier=earlier if is_usable else None, on_cut=kept.keep)
        except EmptySpace as error:
            if config.search.trials:
                raise config.document.error(str(error), "workload") from None
            return Partition(function, [])

    def _kept_cut(self) -> Kept[Attempt]:
        """A new run keeps its last attempt at a cut, until its journal has that."""
        config = self.config
        settings = (x.model_dump_json() for x in (config.workload, config.target, config.space))
        key = json.dumps([self.inputs.origin.workload, *settings, self.objective.name])
        return Kept(Attempt, KeptBytes(self.checkpoints, "cut", key))

    @property
    def residency(self) -> dict[str, list[str]]:
        """Which of the workload's constants stay on the device, by name."""
        function = self.partition.function
        resident = set(resident_arguments(function))
        return {
            key: [
                name for x, name in marked(function, CONSTANT).items() if (x in resident) == wanted
            ]
            for key, wanted in (("resident", True), ("not_resident", False))
        }

    def worker_pool(self, constants: Sequence[Path] = ()) -> WorkerPool:
        """`constants` are the files that hold the program's constants."""
        settings, objective = self.config.search, self.objective
        whole = Evaluator(
            function=self.partition.function,
            objective=objective,
            make_oracle=lambda: self.oracle,
            timeout=settings.trial_timeout or (None if objective.is_external else _TRIAL_SECONDS),
            memory=settings.trial_memory,
            constants=constants,
        )
        evaluators = {WHOLE: whole}
        for task in self.partition.tasks:
            if task.name != WHOLE:
                piece = task.function
                make_oracle = partial(Oracle.of, piece, partial(evaluate, piece), settings.seed)
                evaluators[task.name] = replace(
                    whole, function=piece, objective=objective.for_tasks(), make_oracle=make_oracle
                )
        if objective.executes:
            # The operands are made here, before workers are forked, so that all share them.
            oracles = {name: evaluator.oracle for name, evaluator in evaluators.items()}
            if weakness := oracles[WHOLE].weakness:
                _log.warning(weakness)
        return WorkerPool(evaluators, self.workload.plain, self._jobs(), self._kept_finals())

    def _kept_finals(self) -> KeptFinals:
        """A verification also takes a wall time, which is this computer's."""
        parts = (self.identity.present, self.config.workload, self.config.target)
        key = [*(x.model_dump_json() for x in parts), self.config.search.seed, this_computer()]
        return KeptFinals(Checkpoints.within(self.out), json.dumps(key))

    def _jobs(self) -> int:
        wanted = min(self.config.search.jobs, max(self.config.search.trials, 1))
        if self.objective.is_external or wanted == 1:
            return wanted
        needed = self.config.search.trial_memory or (
            self.trial_bytes if self.objective.executes else 0
        )
        jobs, limit = possible_jobs(wanted, needed)
        if jobs < wanted:
            _log.warning("%d of %d jobs run, for lack of %s", jobs, wanted, limit)
        return jobs

    @property
    def trial_bytes(self) -> float:
        """About what executing one candidate takes: twice the largest baseline's buffers."""
        sizes = [
            _operand_bytes(task.function)
            + backend_work_of(
                events_of(task.space.plans(task.space.baseline()), self.config.machine)
            ).transferred_bytes
            for task in self.partition.tasks
        ]
        return 2 * max(sizes, default=0)

    @cached_property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(self._warnings()))

    def _warnings(self) -> Iterator[str]:
        config = self.config
        if not self.objective.is_external and (why := why_not_simulated(config, self.skip_reason)):
            yield why
        yield from config.machine.adjustments()
        yield from self.workload.warnings
        yield from map(str, self.workload.obstacles)
        if not (config.search.trials or self.inputs.compared):
            yield "with no trials and nothing under compare, no schedule is measured"
        needed = 2 * len(self.partition.tasks)
        if len(self.partition.tasks) > 1 and 0 < config.search.trials < needed:
            yield f"with fewer than {needed} trials, some tasks keep their baseline"
        if self.objective.executes and not config.sections.verify:
            yield "verify: false is ignored, since a candidate that is executed is always checked"
        for task in self.partition.tasks:
            size = len(computes_in(task.function))
            if "fuse" in config.space.allow and size > MAX_COMPUTES_TO_FUSE:
                yield f"fusion is searched only in programs of up to {MAX_COMPUTES_TO_FUSE} ops"
            if self.objective.timed:
                yield from _slow_staging(task)


def _slow_staging(task: Task) -> Iterator[str]:
    baseline, _ = task.space.candidate(task.space.baseline())
    for compute in Description.model_validate(baseline.description).computes.values():
        for name, factors in compute.classes.items():
            if factors.tile and factors.tile < _SMALL_TILE and factors.kernel > _LONG_LOOP:
                yield (
                    f"a leaf stages its {factors.kernel:,} of {name} only {factors.tile} at a "
                    "time, so trials are slow; a size with small factors, or pad in the space, "
                    "may help"
                )


def check_command(config: Config) -> None:
    """Raise InputError if the objective is a command that cannot be started."""
    if not (words := config.command):
        return
    if not (folder := config.command_folder).is_dir():
        raise config.document.error(f"{folder} is no folder", "objective", "folder")
    program = folder / words[0] if Path(words[0]).name != words[0] else words[0]
    if shutil.which(program) is None:
        why = "is not executable" if os.path.isfile(folder / program) else "is not found"
        raise config.document.error(f"the program '{words[0]}' {why}", "objective", "command")


def _operand_bytes(function: func.FuncOp) -> int:
    buffers = (op.memref for op in function.walk() if isinstance(op, Allocation))
    return sum(bytes_of(value.type) for value in (*function.args, *buffers))
