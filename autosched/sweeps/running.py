"""Running cells on this computer: each in a process of its own, as memory and cores allow."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from joblib import cpu_count

from autosched import plots
from autosched.api.tuning import tune_prepared
from autosched.computer import free_memory, one_blas_thread, rare_collections
from autosched.config.config import Config
from autosched.driver.preparation import Preparation
from autosched.objectives.registry import objective_of
from autosched.runner.threads import map_on_workers
from autosched.runner.worker import Worker, WorkerError
from autosched.store.result import Summary
from autosched.store.verdicts import misfit
from autosched.sweeps.preflight import Preflight

_PROCESS_BYTES = 200 << 20
"""About what a cell's processes take besides its data."""
_COPIES = 4
"""A cell that verifies holds this many copies of the operands."""
_SLOW_IMPORTS = ("sklearn.gaussian_process", "scipy.stats", "matplotlib.backends.backend_agg")


@dataclass(frozen=True)
class Job:
    name: str
    config: Config
    out: Path
    preflight: Preflight


@dataclass(frozen=True)
class Outcome:
    name: str
    problem: str | None = None
    warnings: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Reservation:
    memory: float
    cores: int = 1
    is_timed: bool = False


class AdmissionControl:
    """Admits cells while they fit together. One that fits with no other runs alone."""

    def __init__(self, memory: float, cores: int) -> None:
        self.memory, self._cores = memory, cores
        self._admitted, self._changed = list[Reservation](), threading.Condition()

    @contextmanager
    def admit(self, reservation: Reservation) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._admitted or self._fits(reservation))
            self._admitted.append(reservation)
        try:
            yield
        finally:
            with self._changed:
                self._admitted.remove(reservation)
                self._changed.notify_all()

    def _fits(self, reservation: Reservation) -> bool:
        reservations = [*self._admitted, reservation]
        is_crowded = (
            any(c.is_timed for c in reservations)
            and sum(c.cores for c in reservations) > self._cores
        )
        fits = (
            sum(c.memory for c in reservations) <= self.memory
            and reservation.memory <= free_memory()
        )
        return fits and not is_crowded


def admission_control() -> AdmissionControl:
    """Return that of this computer, and load what every cell needs, since cells are forked."""
    drawing = (found.name for found in iter_modules(plots.__path__, "autosched.plots."))
    for module in (*_SLOW_IMPORTS, *drawing):
        import_module(module)
    return AdmissionControl(0.9 * free_memory(), cpu_count())


def run_job(worker: Worker, job: Job, admission: AdmissionControl) -> Outcome:
    """Run a job in a process that then ends. The worker's subject is an empty list."""
    is_timed, needed = bool(objective_of(job.config).timed), _COPIES * job.preflight.operand_bytes
    try:
        # Preparing looks whether the operands fit in what is free, so others must leave it.
        operands = needed if needed < admission.memory else 0
        with admission.admit(Reservation(_PROCESS_BYTES + operands, 1, is_timed)):
            memory = worker.call(_prepare, job)
        with admission.admit(Reservation(memory, job.config.search.jobs, is_timed)):
            return Outcome(job.name, None, worker.call(_tune))
    except WorkerError as error:
        return Outcome(job.name, str(error).replace("its worker", "its process"))
    finally:
        worker.stop()


def _prepare(kept: list[Preparation], job: Job) -> float:
    """Prepare the run and keep it for `_tune`. Return about how much memory it will take."""
    loaded = job.preflight
    with rare_collections():
        prepared = Preparation(job.config, None, job.out, loaded.checkpoints, loaded.read)
    kept.append(prepared)
    if prepared.skip_reason:
        return _PROCESS_BYTES
    trials = (job.config.search.jobs if prepared.objective.executes else 1) * prepared.trial_bytes
    return _PROCESS_BYTES + _COPIES * loaded.operand_bytes + trials


def _tune(kept: list[Preparation]) -> list[str]:
    warnings: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        warnings.append(record.getMessage())
        return False

    if hasattr(os, "fork"):  # Otherwise this is the sweep's own process, and its own log.
        logging.getLogger("autosched").addFilter(keep)
    with one_blas_thread(), rare_collections():
        result = tune_prepared(kept.pop())
    return [*warnings, *misfit(Summary.model_validate(result.summary))[:1]]


def run_locally(jobs: Sequence[Job], count: int) -> AbstractContextManager[Iterator[Outcome]]:
    """Run `count` jobs at a time. Leaving the context ends the cells that are running."""
    workers = [Worker([]) for _ in jobs[:count]]
    return map_on_workers(partial(run_job, admission=admission_control()), jobs, workers)
