"""The winner's layers, grouped by their place in the instances of a task.

Equal tasks have equal structure, so no group depends on what a workload calls its layers.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autosched.store.names import common_name, name_of
from autosched.store.result import Summary, TaskRow
from autosched.store.result_types import LayerRow

UNSPLIT = "unsplit_s"
"""The part that holds the time of a layer on the device, in a run that stored no `parts`."""
_MAJOR = 0.25
"""A layer lends its name to its group if it takes this share of the slowest one's time."""


@dataclass(frozen=True)
class Group:
    """All instances of a task, or of one layer of it. Its times count them all."""

    name: str
    count: int
    layers: Sequence[LayerRow]
    task: TaskRow | None = None
    host_only_s: float | None = None
    """Its time on the host alone. Only a whole task that uses the device has one."""

    @property
    def seconds(self) -> float:
        return sum(layer["device_s"] for layer in self.layers)

    @property
    def runs_on(self) -> str:
        sides = {layer["runs_on"] for layer in self.layers}
        return sides.pop() if len(sides) == 1 else "both"

    @property
    def side(self) -> str:
        """Where it runs, and whether the search had no other choice."""
        return "host (too short)" if self.task and self.task.too_short else self.runs_on

    @property
    def parts(self) -> dict[str, float]:
        total = defaultdict[str, float](float)
        for layer in self.layers:
            whole = {"host_s" if layer["runs_on"] == "host" else UNSPLIT: layer["device_s"]}
            for part, seconds in layer.get("parts", whole).items():
                total[part] += seconds
        return total

    @property
    def loss_s(self) -> float:
        """How much longer it takes than on the host alone. A gain is negative."""
        return self.seconds - self.host_only_s if self.host_only_s else 0


class _Placed(NamedTuple):
    layer: LayerRow
    task: TaskRow | None
    instance: int
    place: Hashable
    """The same for equal layers."""


def is_model(summary: Summary) -> bool:
    """Whether the result is shown by groups: it has a repeated task, or is a language model's."""
    repeats = any(task.count > 1 for task in summary.tasks)
    return bool(summary.layers and summary.tasks and (repeats or summary.tokens_per_s))


def task_groups(summary: Summary) -> list[Group]:
    """Return a group for each task, the slowest first. Reloads are one of their own."""
    placed = list(_placed(summary))
    keys = [x.task.name if x.task else x.place for x in placed]
    return _groups(placed, keys, are_tasks=True)


def layer_groups(summary: Summary) -> list[Group]:
    """Return a group for each distinct layer, the slowest first."""
    placed = list(_placed(summary))
    return _groups(placed, [x.place for x in placed], are_tasks=False)


def compute_names(summary: Summary) -> dict[str, str]:
    """Return what a model calls each compute: the name of its group of layers."""
    groups = layer_groups(summary) if is_model(summary) else []
    return {name: x.name for x in groups for layer in x.layers for name in layer["computes"]}


def folded(groups: Sequence[Group], most: int, noun: str) -> list[Group]:
    """Return at most so many groups. The last one then stands for all that are left."""
    if len(groups) <= most:
        return list(groups)
    rest = groups[most - 1 :]
    layers = [layer for group in rest for layer in group.layers]
    others = Group(f"{len(rest)} other {noun}", sum(group.count for group in rest), layers)
    return [*groups[: most - 1], others]


def _placed(summary: Summary) -> Iterator[_Placed]:
    found = {
        compute: (task, instance, position)
        for task in summary.tasks
        for instance, computes in enumerate(task.computes)
        for position, compute in enumerate(computes)
    }
    last: _Placed | None = None
    for number, layer in enumerate(summary.layers):
        if known := [found[name] for name in layer["computes"] if name in found]:
            task, instance, _ = max(known, key=lambda x: x[0].best_s or 0)
            last = _Placed(layer, task, instance, tuple((x.name, at) for x, _, at in known))
        elif last and layer["computes"]:  # A step made it, to combine the last one's results.
            last = last._replace(layer=layer, place=("after", last.place))
        else:
            last = _Placed(layer, None, 0, number)
        yield last


def _groups(placed: Sequence[_Placed], keys: Iterable[Hashable], are_tasks: bool) -> list[Group]:
    by_key = defaultdict[Hashable, list[_Placed]](list)
    for key, x in zip(keys, placed, strict=True):
        by_key[key].append(x)
    names = [_names(members) for members in by_key.values()]
    commons, firsts = Counter(x[0] for x in names), Counter(x[1] for x in names)
    groups = list[Group]()
    for members, (common, first, count) in zip(by_key.values(), names, strict=True):
        task, layers = members[0].task, [x.layer for x in members]
        host = task.host_only_s * task.count if are_tasks and task and task.host_only_s else None
        tells_apart = commons[common] > firsts[first]
        groups.append(Group(first if tells_apart else common, count, layers, task, host))
    return sorted(groups, key=lambda group: -group.seconds)


def _names(members: Sequence[_Placed]) -> tuple[str, str, int]:
    """Return the instances' common name, a name after the first of them, and their count."""
    instances = defaultdict[int, list[LayerRow]](list)
    least = _MAJOR * max(x.layer["device_s"] for x in members)
    for x in members:
        instances[x.instance] += [x.layer] if x.layer["device_s"] >= least else []
    names, types = zip(*(name_of(x) for x in instances.values() if x), strict=True)
    first = f"{names[0]} etc." if len(instances) > 1 else names[0]
    if not types[0]:  # The numbers of computes say nothing about the layers that they are in.
        return first, first, len(instances)
    return f"{common_name(names)} ({types[0]})", f"{first} ({types[0]})", len(instances)
