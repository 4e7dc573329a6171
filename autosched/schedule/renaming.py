"""A schedule of one function, carried over to an equal function whose names differ."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any

from autosched.schedule.schedule import Schedule, entries_of, schedule_of
from autosched.schedule.script import Entry
from autosched.schedule.step import Step


def renamed(
    schedule: Schedule, computes: Mapping[str, str], classes: Mapping[str, str]
) -> Schedule:
    """Replace the names of computes and classes, also in the parts that are cut from a class."""
    longest_first = "|".join(map(re.escape, sorted(classes, key=len, reverse=True)))
    pattern = re.compile(rf"(?:^|(?<=\*))(?:{longest_first})(?=$|[.#*'])")

    def rename_class(name: str) -> str:
        return pattern.sub(lambda match: classes[match[0]], name) if classes else name

    def rename_step(step: Step) -> Step:
        changed: dict[str, Any] = {}
        for name in (field.name for field in fields(step) if field.name not in step.keyword_fields):
            rename = computes.__getitem__ if name in step.compute_fields else rename_class
            changed[name] = _each_name(getattr(step, name), rename)
        return replace(step, **changed)

    entries = entries_of(schedule)
    return schedule_of([Entry(computes[x.compute or ""], rename_step(x.step)) for x in entries])


def _each_name(argument: Any, rename: Callable[[str], str]) -> Any:
    if isinstance(argument, tuple):
        return tuple(_each_name(part, rename) for part in argument)
    return rename(argument) if isinstance(argument, str) else argument
