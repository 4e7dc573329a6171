"""Keeping several workers busy, each from a thread of its own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from queue import SimpleQueue
from typing import TypeVar, cast

from joblib import Parallel, delayed

from autosched.runner.worker import Worker

T = TypeVar("T")
R = TypeVar("R")


@contextmanager
def map_on_workers(
    action: Callable[[Worker, T], R], items: Iterable[T], workers: Sequence[Worker]
) -> Iterator[Iterator[R]]:
    """Call `action` with each item and an idle worker, and give the results as they come.

    Leaving the context ends the workers, and so the calls that wait for them. A single worker
    is driven by the caller's own thread.
    """
    idle = SimpleQueue[Worker]()

    def call(item: T) -> R:
        worker = idle.get()
        try:
            return action(worker, item)
        finally:
            idle.put(worker)

    with ExitStack() as stack:
        for worker in workers:
            stack.enter_context(worker).start()  # Forking is safest before there are threads.
            idle.put(worker)
        parallel = Parallel(len(workers), backend="threading", return_as="generator_unordered")
        yield cast(Iterator[R], parallel(map(delayed(call), items)))
