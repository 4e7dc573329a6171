"""The errors that autosched raises on purpose."""

from collections.abc import Iterable
from difflib import get_close_matches

BUG = "This is a bug in autosched; please report it."


class InputError(Exception):
    """The user's input is wrong. The message names the place and the cause."""


class ScheduleError(InputError):
    """A step does not apply to the program."""


class VerificationError(Exception):
    """A candidate failed or disagreed with the reference, which is a bug in autosched."""


def suggest(word: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest known one, or all of them."""
    known = list(known)
    if nearest := get_close_matches(word, known, n=1):
        return f"did you mean '{nearest[0]}'?"
    return f"choose from {', '.join(known)}"


def cause(error: Exception) -> str:
    """Return why a file operation failed, without the path that the caller names already."""
    return (isinstance(error, OSError) and error.strerror) or str(error)


def first_line(error: BaseException) -> str:
    """Return the first line of a library's error, or the name of its class if it has none."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0]
