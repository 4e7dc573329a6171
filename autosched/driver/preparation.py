"""All that a run needs before its first trial. Whatever is wrong with the input shows here."""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from xdsl.dialects import func

from autosched.computer import check_memory
from autosched.config.config import Config
from autosched.config.workload import load_workload
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dialect.kernel import Allocation
from autosched.ir.dtypes import bytes_of
from autosched.objectives.command import Command, Timer
from autosched.objectives.estimate import estimate
from autosched.objectives.registry import objective_of
from autosched.partition.partition import Division, divide
from autosched.reference.evaluate import evaluate
from autosched.reference.oracle import Oracle
from autosched.runner.measure import Bench
from autosched.runner.pool import Crew, possible_jobs
from autosched.schedule.schedule import Schedule, apply_schedule, read_schedule
from autosched.space.program_space import MAX_COMPUTES_TO_FUSE, EmptySpace
from autosched.store.trial import TIMES, ObjectiveName
from autosched.targets.costs import values_of

AS_WRITTEN = "as written"
_SLOW_TILES = 10_000
_TRIAL_SECONDS = 600
"""The time limit of a trial where none is set. The user's own objective has none."""

_log = logging.getLogger("autosched")


class Preparation:
    def __init__(self, config: Config, timer: Timer | None = None) -> None:
        """`timer` stands in for the config's objective."""
        self.config, self.timer = config, timer or _command_of(config)
        self.objective: ObjectiveName = "command" if timer else config.objective
        self.is_timed = "wall_s" in TIMES[self.objective]
        self.workload = workload = load_workload(config)
        if not computes_in(workload.function):
            message = "nothing to tune: it has no cnm.compute or linalg op, and at most moves data"
            raise config.document.error(message, "workload")
        self.compared = {name: read_schedule(path) for name, path in config.compare.items()}
        for schedule in self.compared.values():
            apply_schedule(workload.function, schedule)
        if any(isinstance(op, ComputeOp) for op in workload.source.walk()):
            self.compared.setdefault(AS_WRITTEN, Schedule())
        self.excuse = self._why_not_execute()
        """Why not even the winner is executed."""
        self.division = self._divide()

    def _why_not_execute(self) -> str | None:
        if not (self.is_timed or self.config.sections.verify):
            return "the config says verify: false"
        try:
            needed = 4 * _operand_bytes(self.workload.function)
            check_memory(needed, "its operands, with the copies that verify them,")
        except MemoryError as error:
            if self.is_timed:
                message = f"{error}; objective: device needs no memory for them"
                raise self.config.document.error(message, "workload") from None
            return str(error)
        return None

    def _divide(self) -> Division:
        config, function = self.config, self.workload.function
        try:
            constants = len(self.workload.constants)
            return divide(
                function, constants, config.target, config.space, objective_of(config, self.timer)
            )
        except EmptySpace as error:
            if config.search.trials:
                raise config.document.error(str(error), "workload") from None
            return Division(function, [])

    @property
    def identity(self) -> dict[str, str]:
        """What must stay the same in a run folder."""
        config, target = self.config, self.config.target
        identity = {
            "workload": self.workload.fingerprint,
            "target": target.model_dump_json(include={"hierarchy"}, exclude_defaults=True),
            "space": config.space.model_dump_json(),
            "objective": self.objective,
        }
        if isinstance(self.timer, Command):
            identity["command"] = json.dumps(self.timer.identity)
        if target.costs and "device_s" in TIMES[self.objective]:
            model = [values_of(target.costs), config.workload.operand_bits]
            identity["device model"] = json.dumps(model, sort_keys=True)
        return identity

    @property
    def residency(self) -> dict[str, list[str]]:
        """Which of the workload's constants stay on the device, by name."""
        function, names = self.division.function, list(self.workload.constants)
        resident = resident_arguments(function)
        stays = [a in resident for a in function.args[len(function.args) - len(names) :]]
        return {
            key: [name for name, found in zip(names, stays, strict=True) if found == wanted]
            for key, wanted in (("resident", True), ("not_resident", False))
        }

    def crew(self, constants: list[Path]) -> Crew:
        """Operands that are timed are made here, once, so that all workers share them."""
        config, tasks, seed = self.config, self.division.tasks, self.config.search.seed
        bench = partial(
            Bench,
            target=config.target,
            operand_bits=config.workload.operand_bits,
            timeout=config.search.trial_timeout or (None if self.timer else _TRIAL_SECONDS),
            memory=config.search.trial_memory,
            timer=self.timer,
            constants=constants,
        )
        whole = bench(self.division.function, make_oracle=partial(self.workload.oracle, seed))
        pieces = [task.instances[0] for task in tasks if task.name]
        benches = [
            bench(piece, make_oracle=partial(Oracle.of, piece, partial(evaluate, piece), seed))
            for piece in pieces
        ] or [whole] * len(tasks)
        for timed in (whole, *benches) if self.is_timed else ():
            if timed.oracle.weakness and timed is whole:
                _log.warning(whole.oracle.weakness)
        memory = config.search.trial_memory
        return Crew(benches, whole, self.workload.plain, self._jobs(), memory, self.is_timed)

    def _jobs(self) -> int:
        wanted = min(self.config.search.jobs, max(self.config.search.trials, 1))
        if self.timer or wanted == 1:
            return wanted
        needed = self.config.search.trial_memory or self.is_timed * self.trial_bytes
        jobs, limit = possible_jobs(wanted, needed)
        if jobs < wanted:
            _log.warning("%d of %d jobs run, for lack of %s", jobs, wanted, limit)
        return jobs

    @property
    def trial_bytes(self) -> float:
        """About what executing one candidate takes: twice the largest baseline's buffers."""
        sizes = [
            _operand_bytes(task.instances[0])
            + sum(
                estimate([plan], None)[1].transferred_bytes
                for plan in task.space.plans(task.space.baseline())
            )
            for task in self.division.tasks
        ]
        return 2 * max(sizes, default=0)

    def warnings(self) -> Iterator[str]:
        config = self.config
        yield from self.workload.warnings
        if not (config.search.trials or self.compared):
            yield "with no trials and nothing under compare, no schedule is measured"
        if 0 < config.search.trials < (needed := 2 * len(self.division.tasks)) and needed > 2:
            yield f"with fewer than {needed} trials, some tasks keep their baseline"
        if self.is_timed and not config.sections.verify:
            yield "verify: false is ignored, since a candidate that is timed is always checked"
        for task in self.division.tasks:
            size = len(computes_in(task.instances[0]))
            if "fuse" in config.space.allow and size > MAX_COMPUTES_TO_FUSE:
                yield f"fusion is searched only in programs of up to {MAX_COMPUTES_TO_FUSE} ops"
            for plan in task.space.plans(task.space.baseline()) if self.is_timed else ():
                for name, found in plan.describe()["classes"].items():
                    if (found["tile"] or _SLOW_TILES) < 8 and found["kernel"] > _SLOW_TILES:
                        yield (
                            f"a leaf stages its {found['kernel']:,} of {name} only "
                            f"{found['tile']} at a time, so trials are slow; a size with small "
                            "factors, or pad in the space, may help"
                        )


def _command_of(config: Config) -> Command | None:
    if not (words := config.command):
        return None
    if not (folder := config.command_folder).is_dir():
        raise config.document.error(f"{folder} is no folder", "objective", "folder")
    program = folder / words[0] if Path(words[0]).name != words[0] else words[0]
    if shutil.which(program) is None:
        why = "is not executable" if os.path.isfile(folder / program) else "is not found"
        raise config.document.error(f"the program '{words[0]}' {why}", "objective", "command")
    return Command(words, folder, config.search.trial_timeout)


def _operand_bytes(function: func.FuncOp) -> int:
    buffers = (op.memref for op in function.walk() if isinstance(op, Allocation))
    return sum(bytes_of(value.type) for value in (*function.args, *buffers))
