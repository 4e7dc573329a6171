"""What the device does for a model, in words: whether it fits, and where it wins and loses."""

from collections.abc import Iterator, Sequence

from autosched.formatting import format_bytes, format_time, plural
from autosched.store.groups import Group, task_groups
from autosched.store.result import Summary

_NOTABLE = 0.002
"""A smaller share of a call is no gain or loss to speak of."""


def misfit(summary: Summary) -> list[str]:
    """Say so if the data that should be resident exceeds the device."""
    if not (memory := summary.memory):
        return []
    wanted, capacity = memory["wanted_bytes"], memory["capacity_bytes"]
    subject, data = "program", "constants and resident operands"
    if summary.tokens_per_s:
        subject, data = "model", "weights and cache"
    besides = ", of which copies, padding and each call's data need a part"
    return [
        f"The {subject} does not fit one device: its {data} take {format_bytes(wanted)}, and the "
        f"device holds {format_bytes(capacity)}{besides if wanted <= capacity else ''}.",
        f"Only {memory['resident_bytes'] * 100 // max(wanted, 1)}% of those bytes can stay "
        "resident. The times below are with the rest sent in each call, or used on the host.",
    ]


def wins_and_losses(summary: Summary) -> Iterator[str]:
    """Say which tasks the device speeds up, which it slows down, and which it does not get."""
    groups = task_groups(summary)
    if not (total := sum(group.seconds for group in groups)):
        return
    if wins := [x for x in groups if -x.loss_s > _NOTABLE * total]:
        yield f"The device saves {_difference(wins)}."
    if losses := [x for x in groups if x.loss_s > _NOTABLE * total]:
        yield f"The device loses {_difference(losses)}."
    on_host = [x for x in groups if x.runs_on == "host"]
    if 0 < len(on_host) < len(groups):
        share = sum(x.seconds for x in on_host) / total
        yield f"The host keeps {len(on_host)} of {len(groups)} tasks, with {share:.1%} of the time."
    if short := sum(task.too_short for task in summary.tasks):
        yield (
            f"The search did not try the device for {plural(short, 'task')} (too short): "
            "the host is done before one launch and gather would be."
        )


def _difference(groups: Sequence[Group]) -> str:
    seconds = format_time(abs(sum(group.loss_s for group in groups)))
    name = max(groups, key=lambda group: abs(group.loss_s)).name
    where = f"{len(groups)} tasks, most in {name}" if len(groups) > 1 else name
    return f"{seconds} against the host in {where.removesuffix('.')}"  # A name may end in "etc."
