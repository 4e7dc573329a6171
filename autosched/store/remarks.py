"""What must be said beside a result's table, for `tune`, the report and a notebook."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from autosched.formatting import first_few, format_time, plural
from autosched.store.groups import is_model
from autosched.store.result import Summary

_MOST_ALIKE = 3
_NOTABLE = 1.005


def caveats(summary: Summary) -> Iterator[str]:
    """Yield what may keep a user from relying on the winner."""
    if summary.best and not summary.best.verified:
        yield f"The best is not verified: {summary.best.unverified_reason or 'it was not run'}."
    for _, alike in _by_reason({x: re.sub(r"\d+", "", x) for x in summary.weak_checks}):
        if len(alike) > _MOST_ALIKE:  # They differ only in numbers, as a model's results do.
            alike = [f"{alike[0]}; result.json has {len(alike) - 1} more like this"]
        yield from (f"The check is weak: {weakness}." for weakness in alike)
    for name, row in summary.rows:
        if row.beats_best:
            yield f"Your schedule '{name}' beats the best that the search found."
        if row.problem and row.occupancy is None:  # One that failed has no figures at all.
            yield f"{name}: {row.problem}"
        elif row.problem:
            yield f"{name}: would not run on the target: {row.problem}"


def legend(summary: Summary, computer: str | None = "this computer") -> Iterator[str]:
    """`computer` says where wall times were taken, and is None where none is shown."""
    rows = [row for _, row in summary.rows]
    if unmeasured := dict.fromkeys(name for row in rows for name in row.extrapolated_from):
        yield f"* Extrapolated: no measurement covers {', '.join(unmeasured)}."
    if summary.device_is == "simulated":
        yield "A simulated time is the device model's price of what ran. It is not a hardware time."
    if computer and any(row.wall_s for row in rows):
        yield f"Wall times are measured with numpy on {computer}. They are not device times."
    if rows and not any(row.device_s for row in rows) and not summary.device_is:
        yield "The target has no cost constants, so there is no device time."


def _on_joining(summary: Summary) -> Iterator[str]:
    """Say where the program is slower than its parts would be."""
    if summary.reloads:
        seconds = sum(layer["device_s"] for layer in summary.layers if not layer["computes"])
        yield (
            f"Its kernels do not fit the instruction memory together, so a call changes binary "
            f"{plural(round(summary.reloads), 'time')}, which takes {format_time(seconds)}."
        )
    used = sum((task.best_s or 0) * task.count for task in summary.tasks)
    fastest = sum((task.fastest_s or task.best_s or 0) * task.count for task in summary.tasks)
    if used > _NOTABLE * fastest:
        kept = "the baseline's" if summary.baseline_wins else "the winner's"
        yield (
            f"Each task's fastest schedule would bring their sum from {format_time(used)} to "
            f"{format_time(fastest)}, but joined those are slower. The table shows {kept}."
        )


def _by_reason(reasons: Mapping[str, str]) -> Iterator[tuple[str, list[str]]]:
    by_reason = defaultdict[str, list[str]](list)
    for name, reason in reasons.items():
        by_reason[reason].append(name)
    return iter(by_reason.items())


def refusals_in_words(refused: Mapping[str, str], by_name: bool = True) -> Iterator[str]:
    """Say why the device cannot run some computes, once for each reason."""
    for reason, names in _by_reason(refused):
        kept = first_few(names, 8) if by_name else plural(len(names), "op")
        yield f"The host keeps {kept}: {reason}"


def remarks(summary: Summary) -> Iterator[str]:
    """Yield what the result says about the user's own layers and operands."""
    yield from summary.device_remarks
    if error := summary.rounding_error:
        yield (
            "With the device's rounding of sums, the largest error of a result on the trials' "
            f"inputs is {error:.2%} of its mean magnitude."
        )
    yield from (f"{x}." for x in refusals_in_words(summary.refused, not is_model(summary)))
    yield from _on_joining(summary)
    for reason, names in _by_reason(summary.not_resident):
        verb = "does" if len(names) == 1 else "do"
        yield f"The resident {first_few(names)} {verb} not stay on the device: {reason}."
    slow = [layer for layer in summary.layers if layer["software_floats_s"]]
    if slow and summary.best and summary.best.device_s:
        slow.sort(key=lambda layer: -(layer["software_floats_s"] or 0))
        names = first_few([layer["name"] for layer in slow])
        saved = sum(layer["software_floats_s"] or 0 for layer in slow)
        yield (
            f"Float activations force software floats on the integer weights of {names}. "
            f"Quantizing the activations to 8 bits would save about {format_time(saved)} of "
            f"{format_time(summary.best.device_s)} (modelled), less the cost of quantizing."
        )
