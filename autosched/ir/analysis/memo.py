"""Remembering analyses for as long as the IR does not change."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar, TypeVarTuple

_Subjects = TypeVarTuple("_Subjects")
_T = TypeVar("_T")

Analyses = dict[tuple[object, Hashable], Any]

_UNKNOWN: Any = object()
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


def memoized(analysis: Callable[[*_Subjects], _T]) -> Callable[[*_Subjects], _T]:
    """Under `read_only`, analyse each op or value once. Callers must not change the result."""

    @wraps(analysis)
    def remembering(*subjects: *_Subjects) -> _T:
        if (known := _KNOWN.get()) is None:
            return analysis(*subjects)
        if (found := known.get(key := (analysis, subjects), _UNKNOWN)) is _UNKNOWN:
            found = known[key] = analysis(*subjects)
        return found

    return remembering
