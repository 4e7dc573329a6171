"""Running cells on a Dask cluster."""

import logging
import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, cast
from uuid import uuid4

from distributed import Client, Event, Future, KilledWorker, get_worker

from autosched.errors import InputError
from autosched.runner.worker import Worker
from autosched.store.folder import JOURNAL
from autosched.store.journal import read_trials
from autosched.sweeps.bundles import (
    Files,
    pack,
    read_folder,
    unpack,
    with_senders_paths,
    write_folder,
)
from autosched.sweeps.relay import JournalTail, Piece, write_piece
from autosched.sweeps.running import Job, Outcome, admission_control, run_job

_CONNECT_SECONDS = 3
_WORKER_SECONDS = 10
_POLL_SECONDS = 0.1
_MOST_DEATHS = 4
_TOPIC = "autosched-journals"
"""The scheduler keeps the last events of each topic for good, so all sweeps share one."""

_admission = cache(admission_control)
"""That of a worker's process, which its first cell makes."""
_opening = threading.Lock()


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """Connect to a scheduler that has workers, all with this version of autosched."""
    log = logging.getLogger("distributed.client")
    level = log.level
    log.setLevel(logging.CRITICAL)  # It logs tracebacks of what is reported here in one line.
    try:
        with _client(address) as client, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            _check_workers(client, address)
            yield client
    finally:
        log.setLevel(level)


def _client(address: str) -> Client:
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception:  # Each protocol, and each way to mistype an address, has its own.
        raise InputError(
            f"--scheduler {address}: no Dask scheduler answers there; expected the address "
            "that `dask scheduler` prints, such as tcp://HOST:8786"
        ) from None


def _check_workers(client: Client, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        raise InputError(
            f"--scheduler {address}: it has no worker; start some with `dask worker {address}`"
        ) from None
    found: Any = client.run(version, "autosched", on_error="return")
    for worker, theirs in found.items():
        if theirs != (ours := version("autosched")):
            raise InputError(f"--scheduler {address}: {_mismatch(worker, theirs, ours)}")


def _mismatch(worker: str, theirs: object, ours: str) -> str:
    has = f"autosched {theirs}" if isinstance(theirs, str) else "no autosched"
    return f"the worker {worker} has {has}; install autosched {ours} on every worker"


class _Attempt(NamedTuple):
    """One task of Dask. A cell takes another whenever its worker dies."""

    job: Job
    future: Future
    deaths: tuple[int, ...]
    """For each worker that has died under the cell, the trials that the cell had by then."""


def run_on_cluster(
    client: Client, jobs: Sequence[Job], count: int | None, folder: Path
) -> Iterator[Outcome]:
    """Run `count` jobs at a time, or fill the cluster. `folder` is that of the sweep's file."""
    threads: Any = client.nthreads()
    waiting, running = iter(jobs), dict[str, _Attempt]()
    inbox = SimpleQueue[tuple[str, Piece | None]]()
    """It has a task's key with each piece of its journal, and with None once it has ended."""

    def submit(job: Job, deaths: tuple[int, ...] = ()) -> None:
        # Bytes travel in the task. Scattered objects would be lost with their worker.
        bundle, key = pickle.dumps(pack(job, folder)), f"cell-{uuid4().hex}"
        arguments = (job.name, version("autosched"), str(job.out), bundle)
        running[key] = _Attempt(job, client.submit(_run_bundle, *arguments, key=key), deaths)
        running[key].future.add_done_callback(lambda _: inbox.put((key, None)))

    def receive(event: tuple[float, Any]) -> None:
        key, offset, content = event[1]
        inbox.put((key, Piece(offset, content)))

    client.subscribe_topic(_TOPIC, receive)
    for job in islice(waiting, count or 2 * sum(threads.values())):
        submit(job)
    while running:
        key, piece = inbox.get()
        if not (attempt := running.get(key)):  # Another sweep may share the cluster.
            continue
        if piece:
            write_piece(attempt.job.out / JOURNAL, piece)
            continue
        outcome = _finish(running.pop(key))
        Event(key, client).clear()
        if outcome is None:
            deaths = (*attempt.deaths, len(read_trials(attempt.job.out / JOURNAL)))
            if deaths.count(deaths[-1]) < _MOST_DEATHS:
                submit(attempt.job, deaths)
                continue
            outcome = Outcome(attempt.job.name, f"{_MOST_DEATHS} workers in a row died under it")
        yield outcome
        for job in islice(waiting, 1):
            submit(job)


def _finish(attempt: _Attempt) -> Outcome | None:
    """Store what a task has returned. Return None if its worker has died."""
    job = attempt.job
    try:
        result = cast(tuple[Outcome, Files] | None, attempt.future.result())
    except CancelledError:
        raise OSError("the Dask scheduler is gone; the same command resumes the sweep") from None
    except KilledWorker:
        return None
    except Exception as error:
        return Outcome(job.name, f"the cluster gave it up: {error}")
    if result is None:
        return None
    outcome, files = result
    if "config.yaml" in files:
        files["config.yaml"] = job.config.filled_in(job.out).encode()
    write_folder(job.out, files)
    return outcome


def _run_bundle(name: str, wanted: str, out: str, bundle: bytes) -> tuple[Outcome, Files] | None:
    """Run a cell on a worker of Dask, which may have joined after the others were checked.

    Dask repeats the task of a worker that has died. The bundle then lacks that worker's trials,
    so the task returns None, which asks the sweep for a new one.
    """
    host = get_worker()
    if (own := version("autosched")) != wanted:
        return Outcome(name, _mismatch(host.address, own, wanted)), {}
    key = host.get_current_task()
    if (begun := Event(key)).is_set():
        return None
    begun.set()
    with _opening:
        admission = _admission()
    with TemporaryDirectory(prefix="autosched-", dir=host.local_directory) as temporary:
        root = Path(temporary).resolve()
        try:
            job = unpack(pickle.loads(bundle), root)
        except (InputError, OSError) as error:
            return Outcome(name, f"on the worker {host.address}: {error}"), {}
        worker, task, tail = Worker([]), host.state.tasks[key], JournalTail(job.out / JOURNAL)

        def watch() -> None:
            """Dask cannot stop a task that has begun, so it looks whether its sweep is gone."""
            if piece := tail.news():
                host.log_event(_TOPIC, (key, *piece))
            if task.state == "cancelled" or host.status.name.startswith("clos"):
                worker.__exit__()

        with _repeating(watch):
            outcome = run_job(worker, job, admission)
        problem = outcome.problem and with_senders_paths(outcome.problem, root, out)
        said = [with_senders_paths(warning, root, out) for warning in outcome.warnings]
        return Outcome(name, problem, said), read_folder(job.out)


@contextmanager
def _repeating(action: Callable[[], None]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.wait(_POLL_SECONDS):
            action()

    (thread := threading.Thread(target=repeat, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
