"""A process in which candidates run, so that a hang or a crash costs one trial."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from math import inf
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from time import monotonic, sleep
from typing import Any, Literal, Self, TypeVar

import psutil
from joblib.externals.loky.backend.process import LokyProcess

from autosched.computer import kill_tree, remove_scratch
from autosched.formatting import format_bytes

T = TypeVar("T")

_POLL_SECONDS = 0.1
_STARTING = threading.Lock()


class WorkerError(Exception):
    def __init__(self, state: Literal["timeout", "failed"], problem: str) -> None:
        super().__init__(problem)
        self.state: Literal["timeout", "failed"] = state


class Worker:
    """It is forked, so it starts at once and shares the operands with its parent.

    A call starts it if need be, as after a failure. Where a system cannot fork,
    calls run in this process, and only the limits that they keep by themselves hold.
    """

    def __init__(
        self,
        subject: Any,
        core: int | None = None,
        memory: float = inf,
        limits_children: bool = False,
        is_fresh: bool = False,
    ) -> None:
        """Each call is given `subject`. `memory` limits what one may allocate, and with
        `limits_children` the processes that it starts count too.

        One that `is_fresh` is a new interpreter, which gets a pickled copy of `subject`.
        """
        self._limits_children, self._is_fresh = limits_children, is_fresh
        self._subject, self._core, self._memory = subject, core, memory
        self._running: tuple[BaseProcess, Connection] | None = None
        self._inherited, self.is_closed, self._is_ahead = 0, False, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.is_closed = True
        self.stop()

    def start(self) -> None:
        if hasattr(os, "fork"):
            self._started()

    def call_ahead(self, action: Callable[..., object], *arguments: Any) -> None:
        """Start on what the next `call` will ask for, which then only waits for the answer.

        The process ends once it has answered, and so frees its memory.
        """
        if hasattr(os, "fork"):
            with suppress(OSError):
                self._started()[1].send((action, arguments, True))
                self._is_ahead = True

    def wait(self) -> None:
        """Return once the call that was started ahead has ended. Ctrl-C does not stop that call."""
        if self._running and self._is_ahead:
            self._running[1].poll(None)

    def call(self, action: Callable[..., T], *arguments: Any, timeout: float | None = None) -> T:
        """Return `action(subject, *arguments)`, or raise WorkerError if it does not return."""
        if not hasattr(os, "fork"):
            return action(self._subject, *arguments)
        if self._running and not (self._is_ahead or self._running[0].is_alive()):
            self.stop()  # No trial is to blame for that.
        process, connection = self._started()
        deadline = monotonic() + (timeout or inf)
        try:
            if not self._is_ahead:
                connection.send((action, arguments, False))
            while not connection.poll(_POLL_SECONDS):
                if monotonic() > deadline:
                    raise WorkerError("timeout", f"it was stopped after {timeout:g} s")
                used = _resident_bytes(process.pid, self._limits_children) - self._inherited
                if used > self._memory:
                    limit = format_bytes(self._memory)
                    raise WorkerError("failed", f"it took more than {limit} of memory")
            answer = connection.recv()
        except (EOFError, OSError, psutil.Error):
            self.stop()
            raise WorkerError("failed", _exit_reason(process.exitcode)) from None
        except BaseException:
            self.stop()
            raise
        if self._is_ahead:
            self.stop()
        if isinstance(answer, _Raised):
            raise WorkerError("failed", answer)
        return answer

    def _started(self) -> tuple[BaseProcess, Connection]:
        with _STARTING, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            if self.is_closed:
                raise WorkerError("failed", "the run was interrupted")
            if self._running is None:
                # A daemon, such as a worker of Dask, may have children that end with it.
                multiprocessing.current_process().daemon = False
                ours, theirs = multiprocessing.Pipe()
                # Unlike "spawn", joblib's way does not run the caller's main script again.
                kind = (
                    LokyProcess if self._is_fresh else multiprocessing.get_context("fork").Process
                )
                # As a daemon, it ends with us even if a second Ctrl-C cuts `stop` short.
                process = kind(
                    target=_serve,
                    args=(self._subject, theirs, self._core, os.getpid()),
                    daemon=True,
                )
                process.start()
                theirs.close()
                self._running, self._inherited = (process, ours), _own_bytes(psutil.Process())
            return self._running

    def stop(self) -> None:
        """End the process. The next call starts another, unless the worker is closed."""
        with _STARTING:
            running, self._running, self._is_ahead = self._running, None, False
            if running is not None and (pid := running[0].pid):
                kill_tree(pid)
                with suppress(OSError):
                    os.killpg(pid, signal.SIGKILL)
                running[0].join()
                remove_scratch(pid)


class _Raised(str):
    """The message of an exception that a call raised."""


def _own_bytes(process: psutil.Process) -> int:
    """Return the resident bytes without mapped files, none of whose pages a fork starts with."""
    memory = process.memory_info()
    return memory.rss - getattr(memory, "shared", 0)


def _resident_bytes(pid: int | None, with_children: bool) -> int:
    """Return the memory of a process, and if asked that of the command that it runs."""
    process = psutil.Process(pid)
    total = _own_bytes(process)
    for child in process.children(recursive=True) if with_children else ():
        with suppress(psutil.Error):
            total += _own_bytes(child)
    return total


def _exit_reason(status: int | None) -> str:
    if status == -signal.SIGKILL:
        return "its worker was killed, perhaps for lack of memory"
    return f"its worker crashed ({signal.strsignal(-status) if status and status < 0 else status})"


def _serve(subject: Any, connection: Connection, core: int | None, parent: int) -> None:
    os.setsid()  # Ctrl-C is the parent's to handle.
    if _STARTING.locked():  # It was held at the fork, and a sweep's cell has workers of its own.
        _STARTING.release()
    gc.freeze()  # Collecting the parent's objects would copy their pages.
    # The run folder's lock must not outlive the parent.
    for lock in (f for f in psutil.Process().open_files() if f.path.endswith(".lock")):
        os.close(lock.fd)
    if sys.platform == "linux":
        with suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")
        if core is not None:
            os.sched_setaffinity(0, {core})
    threading.Thread(target=_end_with, args=(parent,), daemon=True).start()
    with suppress(EOFError, OSError):
        is_last = False
        while not is_last:
            action, arguments, is_last = connection.recv()
            try:
                answer = action(subject, *arguments)
            except Exception as error:
                answer = _Raised(str(error) or type(error).__name__)
            connection.send(answer)
    os._exit(0)


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        sleep(2 * _POLL_SECONDS)
    remove_scratch(os.getpid())
    os.killpg(0, signal.SIGKILL)


def idle_cores(count: int) -> list[int | None]:
    """Return a core for each worker. A single one is left to the system, which sees other runs."""
    if count == 1 or sys.platform != "linux":
        return [None] * count
    allowed = sorted(os.sched_getaffinity(0))
    load = psutil.cpu_percent(0.05, percpu=True) if len(allowed) > count else []
    order = sorted(allowed, key=lambda n: (_is_second_thread(n), n < len(load) and load[n] > 50))
    return [*order, *[None] * count][:count]


def _is_second_thread(core: int) -> bool:
    """Whether it shares its physical core with one of a lower number."""
    with suppress(OSError, ValueError):
        siblings = Path(f"/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list")
        return int(siblings.read_text().replace("-", ",").split(",")[0]) != core
    return False
