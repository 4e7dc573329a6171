"""A schedule of one function, carried over to an equal function whose names differ."""

import re
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from autosched.schedule.schedule import Schedule, entries_of, schedule_of
from autosched.schedule.script import Entry


def renamed(
    schedule: Schedule, computes: Mapping[str, str], classes: Mapping[str, str]
) -> Schedule:
    """Replace the names of computes and classes, also in the parts that are cut from a class."""
    longest_first = "|".join(map(re.escape, sorted(classes, key=len, reverse=True)))
    pattern = re.compile(rf"(?:^|(?<=\*))(?:{longest_first})(?=$|[.#*'])")

    def translate(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(translate, value))
        if isinstance(value, str) and classes:
            return pattern.sub(lambda match: classes[match[0]], value)
        return value

    entries: list[Entry] = []
    for entry in entries_of(schedule):
        arguments = {field.name: getattr(entry.step, field.name) for field in fields(entry.step)}
        changed = {name: translate(value) for name, value in arguments.items()}
        if "producer" in arguments:
            changed["producer"] = computes[arguments["producer"]]
        if "siblings" in arguments:
            changed["siblings"] = tuple(computes[name] for name in arguments["siblings"])
        if "stationary" in arguments:  # A class may be called "row" too.
            changed["stationary"] = arguments["stationary"]
        entries.append(Entry(computes[entry.compute or ""], replace(entry.step, **changed)))
    return schedule_of(entries)
