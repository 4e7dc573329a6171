"""One run: open its folder, resume what is there, search, and write the results."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from time import perf_counter

from optuna.samplers import BaseSampler

from autosched.cost.program_bound import Work
from autosched.driver.assembly import assemblies
from autosched.driver.failures import FailureLog
from autosched.driver.finished import Conclusion, DrawReport
from autosched.driver.opening import claim_journal, note_conditions, write_inputs
from autosched.driver.preparation import Preparation
from autosched.driver.repricing import repriced
from autosched.driver.result import Result
from autosched.driver.summary import certify, summarize, time_on_host
from autosched.driver.why import least_works
from autosched.driver.winner import describe_winner
from autosched.driver.winner_ir import FinalistsIR, write_ir
from autosched.errors import BUG, VerificationError
from autosched.formatting import plural
from autosched.ir.dialect.compute import computes_in
from autosched.partition.tasks import Task
from autosched.progress import phase
from autosched.reference.oracle import HUGE_PROGRAM
from autosched.runner.meanwhile import meanwhile
from autosched.runner.pool import WHOLE
from autosched.runner.reader_check import OutsideJudge
from autosched.runner.remeasure import remeasure
from autosched.runner.worker import Worker
from autosched.schedule.schedule import Schedule
from autosched.search.exact.tasks import optima_of
from autosched.search.finals import Finals, MeasuredSchedule
from autosched.search.shared_code import estimate_of
from autosched.search.study import SamplerError, Study
from autosched.store.checkpoints import PROGRAM_PHASES
from autosched.store.folder import RunFolder, open_run
from autosched.store.identity import Identity
from autosched.store.measures import WORDS
from autosched.store.result import RESULT, Summary
from autosched.store.trial import Measurement, Trial, pareto_front

Progress = Callable[[int, int, float | None], object]

_LEAST_CORRELATION = 0.3
"""Below this rank correlation, a time on this computer says little about the other measure."""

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
    # What a huge program's winner is compared with takes seconds to find, and needs no search.
    size = len(computes_in(prepared.partition.function))
    is_slow = size > HUGE_PROGRAM and prepared.objective.is_exact  # A clock needs idle cores.
    with (
        open_run(path) as folder,
        meanwhile(partial(time_on_host, prepared), is_slow) as on_host,
        meanwhile(partial(least_works, prepared), is_slow) as works,
    ):
        run = _OpenRun(prepared, folder, sampler, on_host, works)
        try:
            with run.pricing_baseline(), run.judging_reader():
                run.search(progress)
                conclusion = run.finish()
        except (KeyboardInterrupt, OSError, SamplerError) as error:
            so_far = None
            with suppress(OSError):  # The best so far is written, as far as the disk allows.
                so_far = run.finish(is_interrupted=True)
            if so_far and isinstance(error, KeyboardInterrupt):
                with suppress(KeyboardInterrupt):
                    so_far.draw(draw)
                raise Interrupted(so_far.result) from None
            raise
        folder.checkpoints.clear()
        conclusion.draw(draw)
    result = conclusion.result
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


class _OpenRun:
    def __init__(
        self,
        prepared: Preparation,
        folder: RunFolder,
        sampler: BaseSampler | None,
        on_host: Callable[[], float | None],
        works: Callable[[], list[Work]],
    ) -> None:
        self._time_on_host, self._least_works = on_host, works
        self._prepared, self._folder, self._journal = prepared, folder, folder.journal
        self._failures, self._has_own_sampler = FailureLog(), sampler is not None
        phase("preparing the run in %s", folder.path)
        self._conclusion: Conclusion | None = None
        stored = claim_journal(prepared, folder)
        prepared.checkpoints.allow_writing()
        self._pool = prepared.worker_pool(write_inputs(prepared, folder))
        # The run's own files now hold the results of these phases.
        folder.checkpoints.clear([*PROGRAM_PHASES, "cut"])
        self._judge = OutsideJudge.of(prepared.config, prepared.workload.sample)
        self._judging: Worker | None = None
        self._other_machines = note_conditions(prepared.objective, folder)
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
            self._judge.start(self._pool, self._judging)
            yield

    def search(self, progress: Progress | None) -> None:
        def show_progress() -> None:
            if progress and self._prepared.partition.tasks:
                is_time = not self._prepared.objective.machine.prices_energy
                best = self._study.best if is_time else None
                progress(len(self._journal.trials), self._study.goal, best)

        def on_trial(trial: Trial) -> None:
            self._failures.note(f"trial {trial.number}", trial.measurement, trial.candidate.script)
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

    def finish(self, is_interrupted: bool = False) -> Conclusion:
        """Select the winner and write the results. After an interruption, nothing is executed."""
        whole, program = self._pool.evaluators[WHOLE], self._prepared.identity.present.program
        with FinalistsIR(whole, self._folder.checkpoints, program) as finalists:
            # If only its writing was interrupted, the winner stays verified.
            self._conclusion = self._conclusion or self._choose(is_interrupted, finalists)
            if (schedule := self._conclusion.schedule) is not None:
                write_ir(finalists.prepare(schedule), self._folder.path)
        self._conclusion.summary.elapsed_s = perf_counter() - self._prepared.started
        self._conclusion.write_result()
        return self._conclusion

    def _choose(self, is_interrupted: bool, finalists: FinalistsIR) -> Conclusion:
        phase("choosing the winner")
        prepared, folder, trials = self._prepared, self._folder, self._journal.trials
        folder.write_trials("trials.csv", trials)
        if prepared.objective.has_front:
            folder.write_trials("pareto.csv", pareto_front(trials, prepared.objective.measures))
        whole, machine = self._pool.evaluators[WHOLE], prepared.objective.machine
        with self._pool.final_worker() as worker:
            finals = Finals(
                prepared.objective,
                partial(self._pool.measure, worker),
                partial(self._verify, worker, finalists),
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
                reader = self._judge.verdict(self._pool, self._judging or worker)
        summary = summarize(prepared, trials, outcome, per_task, reader, self._time_on_host())
        summary.other_machines, summary.interrupted = self._other_machines, is_interrupted
        is_exhausted = not summary.tasks and self._study.is_exhausted
        certify(summary, prepared.objective, self._journal.optima, is_exhausted)
        self._failures.note_finals(outcome)
        caveats = list(self._caveats(summary))
        for caveat in caveats:
            _log.warning(caveat)
        if outcome.winner:
            finalists.prepare(outcome.winner.schedule)
            return self._conclude(outcome.winner, summary, caveats)
        folder.remove_winner()
        return Conclusion(folder.path, summary)

    def _verify(
        self, worker: Worker, finalists: FinalistsIR, task: str, schedules: Sequence[Schedule]
    ) -> list[Measurement]:
        """The IR of a large program's likely winner is kept while that is verified."""
        if task == WHOLE and schedules and self._pool.prices_here:
            finalists.prepare(schedules[0])
        return remeasure(self._pool, worker, task, schedules)

    def _conclude(
        self, winner: MeasuredSchedule, summary: Summary, caveats: list[str]
    ) -> Conclusion:
        prepared, folder, whole = self._prepared, self._folder, self._pool.evaluators[WHOLE]
        rewritten = whole.rewritten(winner.schedule)
        description = describe_winner(
            winner, rewritten, summary, prepared, whole, folder, self._least_works
        )
        summary.elapsed_s = perf_counter() - prepared.started
        conclusion = Conclusion(folder.path, summary, winner.schedule, description, rewritten)
        is_users = self._has_own_sampler or prepared.objective.is_external
        if not (is_users or self._tasks_to_search()):
            conclusion.keep(prepared, [*prepared.warnings, *caveats])
        return conclusion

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
