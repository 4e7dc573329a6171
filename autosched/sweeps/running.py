"""Running cells on this computer: each in a process of its own, as memory and cores allow."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from time import perf_counter
from typing import cast

from joblib import Parallel, cpu_count, delayed

from autosched import plots
from autosched.api.tuning import carry_out
from autosched.computer import free_memory, one_blas_thread
from autosched.config.config import Config
from autosched.driver.preparation import Preparation
from autosched.runner.worker import Worker, WorkerError
from autosched.store.trial import TIMES

_PROCESS_BYTES = 200 << 20
"""About what a cell's processes take besides its data."""
_COPIES = 4
"""Of the operands, in a cell that verifies."""
_SLOW_IMPORTS = ("sklearn.gaussian_process", "scipy.stats", "matplotlib.backends.backend_agg")


@dataclass(frozen=True)
class Job:
    name: str
    config: Config
    out: Path
    operand_bytes: int


@dataclass(frozen=True)
class Outcome:
    name: str
    problem: str | None = None
    warnings: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Claim:
    memory: float
    cores: int = 1
    is_timed: bool = False


class Gate:
    """Admits cells while they fit together. One that fits with no other runs alone."""

    def __init__(self, memory: float, cores: int) -> None:
        self.memory, self._cores = memory, cores
        self._admitted, self._changed = list[Claim](), threading.Condition()

    @contextmanager
    def admit(self, claim: Claim) -> Iterator[None]:
        with self._changed:
            self._changed.wait_for(lambda: not self._admitted or self._fits(claim))
            self._admitted.append(claim)
        try:
            yield
        finally:
            with self._changed:
                self._admitted.remove(claim)
                self._changed.notify_all()

    def _fits(self, claim: Claim) -> bool:
        claims = [*self._admitted, claim]
        is_crowded = any(c.is_timed for c in claims) and sum(c.cores for c in claims) > self._cores
        fits = sum(c.memory for c in claims) <= self.memory and claim.memory <= free_memory()
        return fits and not is_crowded


def open_gate() -> Gate:
    """For this computer. What every cell needs is loaded now, once, since cells are forked."""
    drawing = (found.name for found in iter_modules(plots.__path__, "autosched.plots."))
    for module in (*_SLOW_IMPORTS, *drawing):
        import_module(module)
    return Gate(0.9 * free_memory(), cpu_count())


@dataclass
class Run:
    """A job's state in its own process."""

    job: Job
    prepared: Preparation | None = None
    seconds: float = 0
    warnings: list[str] = field(default_factory=list[str])


def run_job(job: Job, worker: Worker, gate: Gate) -> Outcome:
    """`worker` has the job's `Run` as its subject."""
    is_timed, needed = "wall_s" in TIMES[job.config.objective], _COPIES * job.operand_bytes
    try:
        with worker:
            # Preparing looks whether the operands fit in what is free, so others must leave it.
            with gate.admit(Claim(_PROCESS_BYTES + needed * (needed < gate.memory), 1, is_timed)):
                memory = worker.call(_prepare)
            with gate.admit(Claim(memory, job.config.search.jobs, is_timed)):
                return Outcome(job.name, None, worker.call(_tune))
    except WorkerError as error:
        return Outcome(job.name, str(error).replace("its worker", "its process"))


def _prepare(run: Run) -> float:
    """About how much memory the run will take."""
    start, search = perf_counter(), run.job.config.search
    run.prepared = prepared = Preparation(run.job.config)
    run.seconds = perf_counter() - start
    if prepared.excuse:
        return _PROCESS_BYTES
    trials = (search.jobs if prepared.is_timed else 1) * prepared.trial_bytes
    return _PROCESS_BYTES + _COPIES * run.job.operand_bytes + trials


def _tune(run: Run) -> list[str]:
    assert run.prepared

    def keep(record: logging.LogRecord) -> bool:
        run.warnings.append(record.getMessage())
        return False

    if hasattr(os, "fork"):  # Otherwise this is the sweep's own process, and its own log.
        logging.getLogger("autosched").addFilter(keep)
    with one_blas_thread():
        carry_out(run.prepared, run.job.out, perf_counter() - run.seconds)
    return run.warnings


@contextmanager
def run_here(jobs: Sequence[Job], count: int) -> Iterator[Iterator[Outcome]]:
    """`count` at a time. Leaving the context ends the cells that are running."""
    gate, workers = open_gate(), [Worker(Run(job)) for job in jobs]
    parallel = Parallel(count, backend="threading", return_as="generator_unordered")
    calls = (delayed(run_job)(job, worker, gate) for job, worker in zip(jobs, workers, strict=True))
    try:
        yield cast(Iterator[Outcome], parallel(calls))
    finally:
        for worker in reversed(workers):
            worker.__exit__()
