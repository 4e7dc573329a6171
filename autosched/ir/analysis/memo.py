"""Remembering analyses for as long as the IR does not change."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")

Analyses = dict[tuple[object, Hashable], Any]

_KNOWN: ContextVar[Analyses | None] = ContextVar("known", default=None)


@contextmanager
def read_only(earlier: Analyses | None = None) -> Iterator[None]:
    """Promise that no IR changes inside this block, or inside the function that it decorates.

    `earlier` carries analyses from block to block, for IR that does not change between them.
    """
    known = _KNOWN.get() if earlier is None else earlier
    token = _KNOWN.set({} if known is None else known)
    try:
        yield
    finally:
        _KNOWN.reset(token)


def memoized(analysis: Callable[[Key], Result]) -> Callable[[Key], Result]:
    """Under `read_only`, analyse each op or value once. Callers must not change the result."""

    @wraps(analysis)
    def remembering(subject: Key) -> Result:
        if (known := _KNOWN.get()) is None:
            return analysis(subject)
        if (key := (analysis, subject)) not in known:
            known[key] = analysis(subject)
        return known[key]

    return remembering
