"""One run: open its folder, resume what is there, search, and write the results."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

from optuna.samplers import BaseSampler

from autosched.computer import this_computer
from autosched.cost.program_bound import Work
from autosched.driver.assembly import assemblies
from autosched.driver.finished import Checkpoint, DrawReport
from autosched.driver.preparation import Preparation
from autosched.driver.repricing import repriced
from autosched.driver.result import Result
from autosched.driver.summary import certify, summarize, time_on_host
from autosched.driver.why import least_works
from autosched.driver.winner import describe_winner, write_ir, writing_ir
from autosched.errors import BUG, InputError, VerificationError
from autosched.formatting import plural
from autosched.frontends.constants import CONSTANTS_FILE, read_constants, write_constants
from autosched.partition.tasks import Task
from autosched.progress import phase
from autosched.runner.evaluator import Rewritten
from autosched.runner.meanwhile import meanwhile
from autosched.runner.pool import WHOLE
from autosched.runner.reader_check import OutsideJudge
from autosched.runner.remeasure import remeasure
from autosched.runner.worker import Worker
from autosched.schedule.schedule import Schedule
from autosched.search.exact.tasks import optima_of
from autosched.search.finals import Comparison, Finals, MeasuredSchedule
from autosched.search.shared_code import estimate_of
from autosched.search.study import SamplerError, Study
from autosched.store.folder import PROGRAM, RunFolder, open_run
from autosched.store.identity import Identity
from autosched.store.measures import WORDS
from autosched.store.result import RESULT, Summary
from autosched.store.trial import Measurement, Trial, pareto_front

Progress = Callable[[int, int, float | None], object]

_LEAST_CORRELATION = 0.3
"""Below this rank correlation, a time on this computer says little about the other measure."""
_MAX_FAILURES_LOGGED = 5

_log = logging.getLogger("autosched")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C ended a run, and the best schedule so far is in its folder."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result


def run_search(
    prepared: Preparation,
    draw: DrawReport | None,
    progress: Progress | None = None,
    sampler: BaseSampler | None = None,
) -> Result:
    """Make, resume or extend a run."""
    for warning in prepared.warnings:
        _log.warning(warning)
    path = prepared.out
    with open_run(path) as folder:
        run = _OpenRun(prepared, folder, sampler)
        try:
            with run.pricing_baseline(), run.judging_reader():
                run.search(progress)
                result = run.finish()
        except (KeyboardInterrupt, OSError, SamplerError) as error:
            so_far = None
            with suppress(OSError):  # The best so far is written, as far as the disk allows.
                so_far = run.finish(is_interrupted=True)
            if so_far and isinstance(error, KeyboardInterrupt):
                with suppress(KeyboardInterrupt):
                    run.draw(draw)
                raise Interrupted(so_far) from None
            raise
        run.draw(draw)
    readers = result.summary["onnx_reader"], result.summary.get("torch_reader")
    if (best := result.summary["best"]) and "differs" in readers:
        raise VerificationError(f"{best['unverified_reason']}. {BUG}")
    if result.schedule is None and folder.journal.trials:
        if result.summary["trials"]["measured"]:
            raise VerificationError(
                f"there is no winner, since no finalist passed its check; see {path / RESULT}"
            )
        raise VerificationError(f"every trial failed; see {path / 'trials.csv'}")
    return result


class _Chosen(NamedTuple):
    """A winner of which only the IR and `result.json` are left to write."""

    schedule: Schedule
    rewritten: Rewritten
    summary: Summary
    description: dict[str, Any]


class _OpenRun:
    def __init__(
        self, prepared: Preparation, folder: RunFolder, sampler: BaseSampler | None
    ) -> None:
        self._prepared, self._folder, self._journal = prepared, folder, folder.journal
        self._failures, self._has_own_sampler = 0, sampler is not None
        phase("preparing the run in %s", folder.path)
        self._checkpoint = Checkpoint(folder.path)
        self._chosen: _Chosen | None = None
        stored = self._claim_journal()
        if prepared.inputs.record is None:  # A program that is made anew may have other ops.
            self._journal.keep_cut(prepared.partition.cut)
        folder.mark_unfinished()
        self._pool = prepared.worker_pool(self._write_inputs())
        self._judge = OutsideJudge.of(prepared.config, prepared.workload.sample)
        self._judging: Worker | None = None
        self._other_machines = self._note_conditions()
        tasks, settings = prepared.partition.tasks, prepared.config.search
        self._study = Study(
            tasks,
            prepared.objective,
            self._pool,
            self._journal,
            settings,
            sampler,
            prepared.experience,
        )
        self._study.resume(prepared.identity.succeeding(stored), self._priced_trials(stored))

    def _claim_journal(self) -> Identity:
        """Refuse the journal of another run, start one if need be, and return its identity."""
        prepared, journal, path = self._prepared, self._journal, self._folder.path
        stored = journal.identity
        changes = prepared.identity.changes(stored) if stored else []
        if changes and not (changes == ["command"] and journal.all_failed):
            raise InputError(
                f"{path}: this folder holds a run of another {changes[0]}, and is left "
                "as it is; choose another folder with --out"
            )
        goal = min(prepared.config.search.trials, prepared.partition.space_size)
        if stored and not changes:
            if not (journal.all_failed and 0 < goal <= len(journal.trials)):
                return stored
            _log.warning("every trial in %s had failed, so the search starts again", path)
        journal.start(prepared.identity.present)
        return prepared.identity.present

    def _write_inputs(self) -> list[Path]:
        """Write what the run resumes from, and return the files of the program's constants."""
        prepared, folder = self._prepared, self._folder
        folder.write("config.yaml", prepared.config.filled_in(folder.path))
        folder.write(PROGRAM, prepared.program_text)
        prepared.inputs.save_copies(folder.path)
        if not prepared.workload.constants:
            return []
        path = folder.path / CONSTANTS_FILE
        try:
            read_constants(path, prepared.partition.function)
        except InputError:  # It is missing, or damaged.
            path.unlink(missing_ok=True)
            write_constants(path, prepared.workload.constants)
        return [path]

    def _note_conditions(self) -> list[str]:
        """Warn if the stored times were taken otherwise, and return the other computers."""
        objective, path = self._prepared.objective, self._folder.path
        if objective.version is not None and self._journal.note("programs", objective.version):
            _log.warning(
                "%s holds times from another version of the command's program; if they do not "
                "compare with new ones, choose another folder with --out",
                path,
            )
        others = self._journal.note("machines", this_computer()) if objective.timed else []
        if others:
            _log.warning(
                "%s holds times from another computer (%s). New ones are scaled to them by a "
                "control candidate, and the reported ones are all taken here",
                path,
                others[0],
            )
        return others

    def _priced_trials(self, stored: Identity) -> list[Trial]:
        """Return the stored trials, with their times under the present device model."""
        trials = self._journal.trials
        if not (trials and self._prepared.identity.needs_repricing(stored)):
            return trials
        trials = [repriced(trial, self._pool.evaluators) for trial in trials]
        unfit = sum(trial.measurement.state == "unfit" for trial in trials)
        _log.warning(
            "the device model or the target has changed since %s was stored, so its %d trials "
            "are priced again%s",
            self._folder.path,
            len(trials),
            f"; {unfit} no longer fit, and cannot win" if unfit else "",
        )
        return trials

    def pricing_baseline(self) -> AbstractContextManager[None]:
        """A large program's baseline takes seconds to price, which need not wait for the search."""
        is_priced = self._pool.prices_here and not self._pool.is_huge
        if not (is_priced and self._prepared.config.search.trials):
            return nullcontext()
        tasks = self._prepared.partition.tasks
        parts = (task.in_program(task.space.candidate(task.space.baseline())[1]) for task in tasks)
        return self._pool.pricing_ahead(sum(parts, Schedule()))

    @contextmanager
    def judging_reader(self) -> Iterator[None]:
        """So does the comparison of its reference with an outside judge."""
        if not (self._judge and self._pool.prices_here and self._prepared.objective.executes):
            yield
            return
        with self._pool.final_worker() as self._judging:
            self._judge.start(self._judging)
            yield

    def search(self, progress: Progress | None) -> None:
        def show_progress() -> None:
            if progress and self._prepared.partition.tasks:
                is_time = not self._prepared.objective.machine.prices_energy
                best = self._study.best if is_time else None
                progress(len(self._journal.trials), self._study.goal, best)

        def on_trial(trial: Trial) -> None:
            self._log_failure(f"trial {trial.number}", trial.measurement, trial.candidate.script)
            show_progress()

        show_progress()
        if self._study.is_exact:
            self._search_exactly()
        self._study.run(on_trial)

    def _search_exactly(self) -> None:
        """Find the best few points of each task, unless the journal has them."""
        if missing := self._tasks_to_search():
            phase("searching for the optimum of %s", plural(len(missing), "task"))
            weights, machine = self._study.weights, self._prepared.objective.machine
            weights.setdefault(WHOLE, sum(weights.values()))
            found = optima_of(missing, weights, machine, self._prepared.config.search.timeout)
            self._journal.keep(self._journal.optima | found)
        self._study.plan(self._journal.optima)

    def _tasks_to_search(self) -> list[Task]:
        """Return those that lack an optimum, as after their search ran out of memory."""
        settings, optima = self._prepared.config.search, self._journal.optima
        if not self._study.is_exact or settings.trials < 2:
            return []
        return [
            task
            for task in self._prepared.partition.searched
            if task.name not in optima or (settings.timeout and not optima[task.name].is_proved)
        ]

    def draw(self, draw: DrawReport | None) -> None:
        self._checkpoint.draw(draw, self._chosen and self._chosen.rewritten.scheduled)

    def finish(self, is_interrupted: bool = False) -> Result:
        """Select the winner and write the results. After an interruption, nothing is executed."""
        if chosen := self._chosen:  # Only its writing was interrupted, so it stays verified.
            write_ir(chosen.rewritten, self._folder.path)
            return self._write_result(chosen.summary, chosen.schedule, chosen.description)
        phase("choosing the winner")
        prepared, is_slow = self._prepared, self._pool.is_huge
        self._checkpoint = Checkpoint(self._folder.path)
        with (
            meanwhile(partial(time_on_host, prepared), is_slow) as on_host,
            meanwhile(partial(least_works, prepared), is_slow) as works,
        ):
            return self._finish(is_interrupted, on_host, works)

    def _finish(
        self,
        is_interrupted: bool,
        on_host: Callable[[], float | None],
        works: Callable[[], list[Work]],
    ) -> Result:
        prepared, folder, trials = self._prepared, self._folder, self._journal.trials
        folder.write_trials("trials.csv", trials)
        if prepared.objective.has_front:
            folder.write_trials("pareto.csv", pareto_front(trials, prepared.objective.measures))
        whole, machine = self._pool.evaluators[WHOLE], prepared.objective.machine
        with self._pool.final_worker() as worker:
            finals = Finals(
                prepared.objective,
                partial(self._pool.measure, worker),
                partial(remeasure, self._pool, worker),
                "the run was interrupted" if is_interrupted else prepared.skip_reason,
                bool(prepared.objective.timed) or not whole.is_large,
                partial(estimate_of, whole.function, machine) if self._pool.is_huge else None,
            )
            compared = {} if is_interrupted else prepared.inputs.compared
            optima, is_exact = self._journal.optima, prepared.objective.is_exact
            offered = (
                assemblies(prepared.partition, optima, trials, prepared.objective)
                if is_exact
                else ()
            )
            outcome, per_task = finals.select(prepared.partition.tasks, trials, compared, offered)
            reader = None
            if self._judge and outcome.winner and not finals.skip_reason:
                reader = self._judge.verdict(self._judging or worker)
        summary = summarize(prepared, trials, outcome, per_task, reader, on_host())
        summary.other_machines, summary.interrupted = self._other_machines, is_interrupted
        is_exhausted = not summary.tasks and self._study.is_exhausted
        certify(summary, prepared.objective, self._journal.optima, is_exhausted)
        self._log_final_failures(outcome)
        return self._write(outcome.winner, summary, works)

    def _write(
        self, winner: MeasuredSchedule | None, summary: Summary, works: Callable[[], list[Work]]
    ) -> Result:
        prepared, folder, whole = self._prepared, self._folder, self._pool.evaluators[WHOLE]
        caveats, description = list(self._caveats(summary)), None
        for caveat in caveats:
            _log.warning(caveat)
        if winner:
            rewritten = whole.rewritten(winner.schedule)
            with writing_ir(rewritten, folder.path):
                description = describe_winner(
                    winner, rewritten, summary, prepared, whole, folder, works
                )
                summary.elapsed_s = perf_counter() - prepared.started
                is_users = self._has_own_sampler or prepared.objective.is_external
                if not (is_users or self._tasks_to_search()):
                    self._checkpoint.keep_choice(prepared, summary, [*prepared.warnings, *caveats])
                self._chosen = _Chosen(winner.schedule, rewritten, summary, description)
        else:
            folder.remove_winner()
        return self._write_result(summary, winner and winner.schedule, description)

    def _write_result(
        self, summary: Summary, schedule: Schedule | None, description: dict[str, Any] | None
    ) -> Result:
        summary.elapsed_s = perf_counter() - self._prepared.started
        self._checkpoint.write_result(summary)
        return Result(self._folder.path, schedule, summary.as_dict(), description)

    def _caveats(self, summary: Summary) -> Iterator[str]:
        objective, correlation = self._prepared.objective, summary.rank_correlation
        is_mixed = objective.has_front and objective.timed
        if is_mixed and correlation is not None and correlation < _LEAST_CORRELATION:
            names = " and ".join(WORDS[measure].name for measure in objective.measures)
            yield (
                f"{names} disagree on this workload (rank correlation {correlation:.2f}); "
                "for the device, tune with objective: simulated"
            )
        if summary.depends_on_data and not self._prepared.config.workload.inputs:
            yield (
                "data decides this program's time, and its inputs were generated; "
                "give your own as workload.inputs"
            )
        best = summary.best
        if best and objective.timed and not (summary.interrupted or best.wall_interval_s):
            yield (
                "the finalists could not be timed again, so the wall times are those of the "
                "search; the same command tries once more"
            )

    def _log_final_failures(self, outcome: Comparison) -> None:
        named = {f"the schedule '{name}'": other for name, other in outcome.compared.items()}
        named |= {f"finalist {n}": finalist for n, finalist in enumerate(outcome.finalists, 1)}
        baseline = outcome.baseline
        if baseline and (baseline.trial is None or baseline.measurement.state == "mismatch"):
            named["the baseline"] = baseline
        for name, measured in named.items():
            self._log_failure(name, measured.measurement, measured.schedule)

    def _log_failure(self, what: str, measurement: Measurement, script: Schedule | str) -> None:
        if measurement.state == "complete":
            return
        self._failures += 1
        if str(measurement.problem).endswith(BUG):
            _log.error("%s failed: %s Its schedule:\n%s", what, measurement.problem, script)
        elif self._failures < _MAX_FAILURES_LOGGED:
            _log.warning("%s is left out: %s", what, measurement.problem)
        elif self._failures == _MAX_FAILURES_LOGGED:
            _log.warning(
                "%s is left out: %s; later failures are in trials.csv", what, measurement.problem
            )
