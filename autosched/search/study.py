"""The search: ask Optuna for candidates, measure them, and keep the results."""

from collections.abc import Iterator
from math import inf
from time import perf_counter

import optuna
from joblib import Parallel, cpu_count, delayed

from autosched.config.sections import Search
from autosched.schedule.schedule import Schedule
from autosched.search.measure import Bench
from autosched.search.sampling import Proposer, sampler_of
from autosched.search.space import ProgramSpace
from autosched.store.journal import Journal
from autosched.store.trial import Candidate, Trial, best_of


def search(
    space: ProgramSpace, bench: Bench, journal: Journal, settings: Search
) -> Iterator[Trial]:
    """The new trials, as they finish. The baseline is the first of a study."""
    trials, proposer = journal.trials(), Proposer(space.tree)
    for trial in trials:
        proposer.take(trial.candidate.parameters)
    baseline, *others = space.first_points()
    first = [baseline, *(others if settings.sampler == "auto" else ())]
    first = [point for point in first if all(point != t.candidate.parameters for t in trials)]
    journal.study.sampler = sampler_of(settings.sampler, (settings.seed + len(trials)) % (1 << 32))
    deadline, jobs = perf_counter() + (settings.timeout or inf), min(settings.jobs, cpu_count())
    with Parallel(jobs) as parallel:
        while len(trials) < settings.trials and not proposer.exhausted:
            if trials and perf_counter() > deadline:
                return
            batch: list[tuple[optuna.Trial, Candidate, Schedule]] = []
            while len(batch) < min(jobs, settings.trials - len(trials)) and not proposer.exhausted:
                planned = first.pop(0) if first else None
                if planned:
                    journal.study.enqueue_trial(proposer.indices(planned))
                asked = journal.study.ask()
                in_order = settings.sampler == "exhaustive" and not planned
                point = proposer.propose(None if in_order else asked)
                is_baseline = point == baseline
                batch.append((asked, *space.candidate(point, is_baseline)))
            best = best_of(trials)
            to_beat = best.measurement.wall_s if best else inf
            measured = parallel(delayed(bench.measure)(schedule, to_beat) for *_, schedule in batch)
            for (asked, candidate, _), measurement in zip(batch, measured, strict=True):
                assert measurement is not None
                trials.append(journal.record(asked, candidate, measurement))
                yield trials[-1]
