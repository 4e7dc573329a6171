"""Work that another core does until its result is needed."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from autosched.runner.worker import Worker, WorkerError

T = TypeVar("T")


@contextmanager
def meanwhile(work: Callable[[], T], is_slow: bool) -> Iterator[Callable[[], T]]:
    """Start on work that `is_slow` in a fork, and give a function that returns its result.

    The work must change nothing in memory. If the fork fails, this process does the work itself.
    """

    def result() -> T:
        with suppress(WorkerError):
            return worker.call(_do)
        return work()

    with Worker(work) as worker:
        if is_slow:
            worker.call_ahead(_do)
        yield result if is_slow else work


def _do(work: Callable[[], Any]) -> Any:
    return work()
