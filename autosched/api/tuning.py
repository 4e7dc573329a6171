"""One run: from a config to its folder."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from autosched.backend.host import check_memory
from autosched.config.config import Config, ConfigSource, load_config
from autosched.config.workload import Workload, load_workload
from autosched.errors import VerificationError
from autosched.ir.compute import ComputeOp, computes_in
from autosched.ir.dtypes import bytes_of
from autosched.ir.kernel import Allocation
from autosched.ir.text import print_op
from autosched.lowering.lower import lower
from autosched.objectives.wall import WallTime, time_numpy
from autosched.schedule.schedule import Schedule, apply_schedule, read_schedule
from autosched.search.measure import Bench
from autosched.search.space import MAX_COMPUTES_TO_FUSE, EmptySpace, ProgramSpace
from autosched.search.study import search
from autosched.store.folder import RunFolder, open_run
from autosched.store.trial import Measurement, Trial, best_of

AS_WRITTEN = "as written"
_SLOW_TILES = 10_000

Progress = Callable[[int, int, float | None], object]

_log = logging.getLogger("autosched")


@dataclass(frozen=True)
class Result:
    """What a run found."""

    folder: Path
    schedule: Schedule | None
    """The winner. None if the run has no trial."""
    summary: dict[str, Any]
    """The content of `result.json`."""
    description: dict[str, Any] | None = field(repr=False)
    """The content of `schedule.json`."""


def tune(
    config: ConfigSource,
    *,
    out: str | Path | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
) -> Result:
    """Search for the fastest schedule, and write the run folder. Call again to resume or extend.

    `config` is a YAML file, or a mapping of the same shape. `overrides` maps dotted keys to
    values. `progress` is called with the trials done, the trials to do, and the best time.
    """
    start = perf_counter()
    settings = {"search.trials": trials, "search.jobs": jobs, "search.seed": seed}
    given = {key: value for key, value in settings.items() if value is not None}
    run = _Run(load_config(config, {**(overrides or {}), **given}), progress)
    identity = {
        "workload": run.workload.fingerprint,
        "target": run.config.target.model_dump_json(exclude_defaults=True),
        "space": run.config.space.model_dump_json(),
        "objective": run.config.sections.objective,
    }
    with open_run(run.config.output if out is None else Path(out), identity) as folder:
        folder.write("config.yaml", run.config.filled_in())
        folder.write("program.mlir", _as_module(run.workload.function))
        try:
            run.measure(folder)
        finally:  # Also after Ctrl-C, the best so far is written.
            result = run.write(folder, start)
    if result.summary["trials"]["failed"] and result.schedule is None:
        raise VerificationError(f"every trial failed; see {folder.path / 'trials.csv'}")
    return result


def _as_module(function: func.FuncOp) -> str:
    return print_op(ModuleOp([function.clone()]))


class _Run:
    def __init__(self, config: Config, progress: Progress | None) -> None:
        """Finds all that can be wrong with the input, before any long work."""
        self.config, self.progress = config, progress
        self.workload = workload = load_workload(config)
        if not computes_in(workload.function):
            raise config.document.error("it has no cnm.compute or linalg op to tune", "workload")
        self.compared = {name: read_schedule(path) for name, path in config.compare.items()}
        for schedule in self.compared.values():
            apply_schedule(workload.function, schedule)
        if any(isinstance(op, ComputeOp) for op in workload.source.walk()):
            self.compared.setdefault(AS_WRITTEN, Schedule())
        try:
            check_memory(
                _operand_bytes(workload) * 4, "its operands, with the copies that verify them,"
            )
            self.space = ProgramSpace(workload.function, config.target, config.space)
        except MemoryError as error:
            raise config.document.error(str(error), "workload") from None
        except EmptySpace as error:
            if config.search.trials:
                raise config.document.error(str(error), "workload") from None
            self.space = None
        for warning in (*workload.warnings, *self._warnings()):
            _log.warning(warning)
        self.numpy_s: float | None = None
        self.comparisons: dict[str, Measurement] = {}

    def _warnings(self) -> Iterator[str]:
        if not (self.config.search.trials or self.compared):
            yield "with no trials and nothing under compare, no schedule is measured"
        if (
            "fuse" in self.config.space.allow
            and len(computes_in(self.workload.function)) > MAX_COMPUTES_TO_FUSE
        ):
            yield f"fusion is searched only in programs of up to {MAX_COMPUTES_TO_FUSE} ops"
        baseline = self.space and self.space.candidate(self.space.baseline())[0].description
        for compute in baseline["computes"].values() if baseline else ():
            for name, found in compute["classes"].items():
                if (found["tile"] or _SLOW_TILES) < 8 and found["kernel"] > _SLOW_TILES:
                    yield (
                        f"a leaf stages its {found['kernel']:,} of {name} only {found['tile']} at "
                        "a time, so trials are slow; a size with small factors, or pad in the "
                        "space, may help"
                    )

    def measure(self, folder: RunFolder) -> None:
        config, workload, trials = self.config, self.workload, folder.journal.trials()
        self._report(trials)
        oracle = workload.oracle(config.search.seed)
        if oracle.weakness:
            _log.warning(oracle.weakness)
        bench = Bench(
            workload.function, config.target, WallTime(oracle, config.search.trial_timeout)
        )
        for trial in search(self.space, bench, folder.journal, config.search) if self.space else ():
            trials.append(trial)
            _complain(f"trial {trial.number}", trial.measurement, trial.candidate.script)
            self._report(trials)
        self.numpy_s = time_numpy(workload.plain, oracle.inputs)
        for name, schedule in self.compared.items():
            self.comparisons[name] = bench.measure(schedule, must_fit=False)
            _complain(f"the schedule '{name}'", self.comparisons[name], str(schedule))

    def _report(self, trials: list[Trial]) -> None:
        if self.progress and self.space:
            best, wanted = best_of(trials), min(self.config.search.trials, self.space.tree.size)
            self.progress(len(trials), max(wanted, len(trials)), best and best.measurement.wall_s)

    def write(self, folder: RunFolder, start: float) -> Result:
        trials = folder.journal.trials()
        best, schedule = best_of(trials), None
        baseline = next((trial for trial in trials if trial.candidate.is_baseline), None)
        numpy_is = "numpy reference" if self.config.workload.einsum is None else "plain numpy"
        folder.write_trials(trials)
        if best:
            from autosched.plots.convergence import convergence_png  # matplotlib is slow to load.

            schedule = Schedule.parse(best.candidate.script)
            function = apply_schedule(self.workload.function, schedule)
            folder.write("schedule.mlir", best.candidate.script)
            folder.write_json("schedule.json", best.candidate.description)
            folder.write("scheduled.mlir", _as_module(function))
            lower(function)
            folder.write("lowered.mlir", _as_module(function))
            folder.write("plots/convergence.png", convergence_png(trials, self.numpy_s, numpy_is))
        failed = sum(trial.measurement.state != "complete" for trial in trials)
        summary = {
            "format": 1,
            "objective": self.config.sections.objective,
            "space_size": self.space.tree.size if self.space else 0,
            "trials": {"measured": len(trials) - failed, "failed": failed},
            "best": best and best.measurement.summary(),
            "baseline": baseline and baseline.measurement.summary(),
            "compare": {
                name: measured.summary() | {"problem": measured.problem}
                for name, measured in self.comparisons.items()
            },
            "numpy_s": self.numpy_s,
            "numpy_is": numpy_is,
            "elapsed_s": perf_counter() - start,
        }
        folder.write_json("result.json", summary)
        return Result(folder.path, schedule, summary, best and best.candidate.description)


def _operand_bytes(workload: Workload) -> int:
    function = workload.function
    buffers = (op.memref for op in function.walk() if isinstance(op, Allocation))
    return sum(bytes_of(value.type) for value in (*function.args, *buffers))


def _complain(what: str, measurement: Measurement, script: str) -> None:
    if measurement.state == "timeout":
        _log.warning("%s is left out: %s", what, measurement.problem)
    elif measurement.state != "complete":
        bug = (
            ""
            if "MemoryError" in str(measurement.problem)
            else " This is a bug in autosched; please report it."
        )
        _log.error("%s failed: %s.%s Its schedule:\n%s", what, measurement.problem, bug, script)
