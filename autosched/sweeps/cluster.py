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
from tempfile import TemporaryDirectory
from typing import Any, cast

from distributed import Client, Future, as_completed, get_worker

from autosched.errors import InputError
from autosched.runner.worker import Worker
from autosched.sweeps.bundles import (
    Files,
    pack,
    read_folder,
    unpack,
    with_senders_paths,
    write_folder,
)
from autosched.sweeps.running import Job, Outcome, admission_control, run_job

_CONNECT_SECONDS = 3
_WORKER_SECONDS = 10
_POLL_SECONDS = 0.5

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


def run_on_cluster(
    client: Client, jobs: Sequence[Job], count: int | None, folder: Path
) -> Iterator[Outcome]:
    """Run `count` jobs at a time, or fill the cluster. `folder` is that of the sweep's file."""
    threads: Any = client.nthreads()
    waiting, running, finished = iter(jobs), dict[Future, Job](), as_completed(loop=client.loop)

    def submit(number: int) -> None:
        for job in islice(waiting, number):
            # Bytes travel in the task. Scattered objects would be lost with their worker.
            bundle = pickle.dumps(pack(job, folder))
            arguments = (job.name, version("autosched"), str(job.out), bundle)
            future = client.submit(_run_bundle, *arguments, pure=False)
            running[future] = job
            finished.add(future)

    submit(count or 2 * sum(threads.values()))
    for future in cast(Iterator[Future], finished):
        job = running.pop(future)
        outcome, files = _result_of(future, job)
        if "config.yaml" in files:
            files["config.yaml"] = job.config.filled_in(job.out).encode()
        write_folder(job.out, files)
        yield outcome
        submit(1)


def _result_of(future: Future, job: Job) -> tuple[Outcome, Files]:
    try:
        return cast(tuple[Outcome, Files], future.result())
    except CancelledError:
        raise OSError("the Dask scheduler is gone; the same command resumes the sweep") from None
    except Exception as error:  # For one, Dask gives up a task that has killed several workers.
        return Outcome(job.name, f"the cluster gave it up: {error}"), {}


def _run_bundle(name: str, wanted: str, out: str, bundle: bytes) -> tuple[Outcome, Files]:
    """Run a cell on a worker of Dask, which may have joined after the others were checked."""
    host = get_worker()
    if (own := version("autosched")) != wanted:
        return Outcome(name, _mismatch(host.address, own, wanted)), {}
    with _opening:
        admission = _admission()
    with TemporaryDirectory(prefix="autosched-", dir=host.local_directory) as temporary:
        root = Path(temporary).resolve()
        try:
            job = unpack(pickle.loads(bundle), root)
        except (InputError, OSError) as error:
            return Outcome(name, f"on the worker {host.address}: {error}"), {}
        worker, task = Worker([]), host.state.tasks[host.get_current_task()]
        with _ending(
            worker, lambda: task.state == "cancelled" or host.status.name.startswith("clos")
        ):
            outcome = run_job(worker, job, admission)
        problem = outcome.problem and with_senders_paths(outcome.problem, root, out)
        said = [with_senders_paths(warning, root, out) for warning in outcome.warnings]
        return Outcome(name, problem, said), read_folder(job.out)


@contextmanager
def _ending(worker: Worker, is_unwanted: Callable[[], bool]) -> Iterator[None]:
    """Dask cannot stop a task that has begun, so the task looks whether its sweep is gone."""
    done = threading.Event()

    def watch() -> None:
        while not done.wait(_POLL_SECONDS):
            if is_unwanted():
                worker.__exit__()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
