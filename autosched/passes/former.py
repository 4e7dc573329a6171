"""Offloading a program as earlier versions did, for the scripts and runs that were made with them.

Those widened quantized ONNX weights and split no concat, so their computes and classes differ.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import ParamSpec, TypeVar

from autosched.errors import InputError, ScheduleError

P = ParamSpec("P")
T = TypeVar("T")

_IS_FORMER = ContextVar("is_former", default=False)
_DIFFERENCES = ContextVar[set[str] | None]("differences", default=None)
_log = logging.getLogger("autosched")


def may_differ(how: str) -> bool:
    """Return whether a program may be built in a newer way, and note `how` it then differs."""
    if (differences := _DIFFERENCES.get()) is not None:
        differences.add(how)
    return not _IS_FORMER.get()


@contextmanager
def formerly() -> Iterator[None]:
    token = _IS_FORMER.set(True)
    try:
        yield
    finally:
        _IS_FORMER.reset(token)


def accepting_former_scripts(action: Callable[P, T]) -> Callable[P, T]:
    """Try an action again in the former way, if its schedule does not apply."""

    @wraps(action)
    def trying(*arguments: P.args, **options: P.kwargs) -> T:
        token = _DIFFERENCES.set(differences := set[str]())
        try:
            return action(*arguments, **options)
        except ScheduleError as error:
            if not differences:
                raise
            try:
                with formerly():
                    result = action(*arguments, **options)
            except InputError:
                raise error from None
        finally:
            _DIFFERENCES.reset(token)
        _log.warning(
            "the schedule was made for an earlier version's program, so this one does without %s",
            " and ".join(sorted(differences)),
        )
        return result

    return trying
