"""Running cells on a Dask cluster, through joblib's Dask backend."""

import logging
import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from distributed import Client, get_worker
from joblib import Parallel, delayed
from joblib._dask import DaskDistributedBackend

from autosched.errors import InputError
from autosched.runner.worker import Worker
from autosched.sweeps.parcels import Files, at_home, pack, read_run, unpack, write_run
from autosched.sweeps.running import Gate, Job, Outcome, Run, open_gate, run_job
from autosched.sweeps.survey import Survey

_CONNECT_SECONDS = 3
_WORKER_SECONDS = 10
_POLL_SECONDS = 0.5

_gates: list[Gate] = []
"""The one gate of a worker's process, once it has had a cell."""
_opening = threading.Lock()


@contextmanager
def connected(address: str) -> Iterator[Client]:
    """To a scheduler that has workers, all with this version of autosched."""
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


class _Backend(DaskDistributedBackend):
    def effective_n_jobs(self, n_jobs: int) -> int:
        return 2  # At one, joblib would run the cells here. `pre_dispatch` sets how many run.

    def submit(self, func: Any, callback: Any = None) -> Any:
        """joblib would wait forever for a task that Dask has given up."""
        name = func.items[0][1][0]

        def give_up(future: Future[Any]) -> None:
            if error := future.exception():
                callback([(Outcome(name, f"the cluster gave it up: {error}"), {})])

        future: Any = super().submit(func, callback)
        future.add_done_callback(give_up)
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, CancelledError):
            raise OSError("the Dask scheduler is gone; the same command resumes the sweep")
        return super().retrieve_result_callback(out)


def run_there(
    client: Client,
    jobs: Sequence[Job],
    count: int | None,
    surveys: Mapping[str, Survey],
    folder: Path,
) -> Iterator[Outcome]:
    """`count` at a time, or as many as the cluster has threads. `folder` is the sweep file's."""
    threads: Any = client.nthreads()
    parallel = Parallel(
        backend=_Backend(client=client),
        batch_size=1,  # pyright: ignore[reportArgumentType]
        pre_dispatch=count or 2 * sum(threads.values()),  # pyright: ignore[reportArgumentType]
        return_as="generator_unordered",
    )
    # Bytes travel in the task. Objects would be scattered, and be lost with the worker.
    calls = (
        delayed(_run_parcel)(
            job.name,
            version("autosched"),
            str(job.out),
            pickle.dumps(pack(job, surveys[job.name].files, folder)),
        )
        for job in jobs
    )
    named = {job.name: job for job in jobs}
    answers: Any = parallel(calls)
    for outcome, files in answers:
        job = named[outcome.name]
        if "config.yaml" in files:
            files["config.yaml"] = job.config.filled_in().encode()
        write_run(job.out, files)
        yield outcome


def _run_parcel(name: str, wanted: str, out: str, parcel: bytes) -> tuple[Outcome, Files]:
    """On a worker of Dask, which may have joined after the others were checked."""
    host = get_worker()
    if (own := version("autosched")) != wanted:
        return Outcome(name, _mismatch(host.address, own, wanted)), {}
    with _opening:
        _gates[:] = _gates or [open_gate()]
    with TemporaryDirectory(prefix="autosched-", dir=host.local_directory) as temporary:
        root = Path(temporary).resolve()
        try:
            job = unpack(pickle.loads(parcel), root)
        except (InputError, OSError) as error:
            return Outcome(name, f"on the worker {host.address}: {error}"), {}
        worker, task = Worker(Run(job)), host.state.tasks[host.get_current_task()]
        with _ending(
            worker, lambda: task.state == "cancelled" or host.status.name.startswith("clos")
        ):
            outcome = run_job(job, worker, _gates[0])
        problem = outcome.problem and at_home(outcome.problem, root, out)
        said = [at_home(warning, root, out) for warning in outcome.warnings]
        return Outcome(name, problem, said), read_run(job.out)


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
