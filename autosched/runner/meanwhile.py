"""Work that another core does until its result is needed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from autosched.progress import phase
from autosched.runner.worker import Worker, WorkerError

T = TypeVar("T")


@contextmanager
def meanwhile(
    work: Callable[[], T], is_slow: bool, keeps: bool = False
) -> Iterator[Callable[[], T]]:
    """Start on work that `is_slow` in a fork, and give a function that returns its result.

    The work must change nothing in memory. If the fork fails, this process does the work itself.
    Work that `keeps` a checkpoint outlasts the first Ctrl-C.
    """

    def result() -> T:
        worker.wait()
        with suppress(WorkerError):
            return worker.call(_do)
        return work()

    with Worker(work) as worker:
        if is_slow:
            worker.call_ahead(_do)
        try:
            yield result if is_slow else work
        except KeyboardInterrupt:
            if is_slow and keeps:
                phase("keeping what is finished; Ctrl-C again stops at once")
                worker.wait()
            raise


def _do(work: Callable[[], Any]) -> Any:
    return work()
