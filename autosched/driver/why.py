"""Why the winner wins, and how much better any schedule could be."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from math import prod

from autosched.cost.estimate import events_of
from autosched.cost.prediction import kernel_parts, limit_of
from autosched.cost.program_bound import Work, bound, device_bound, works_of
from autosched.driver.preparation import Preparation
from autosched.machines.family import Machine
from autosched.machines.layout import DeviceLayout
from autosched.partition.tasks import Task
from autosched.search.ablation import ablations_of
from autosched.search.finals import MeasuredSchedule
from autosched.space.kernel_space import without_compaction
from autosched.space.tree import decisions_of
from autosched.store.result import Summary
from autosched.store.result_types import Rates, Why
from autosched.store.trial import Parameters
from autosched.targets.events import Event, Launch, groups_of


def least_works(prepared: Preparation, depends_on_data: bool = False) -> list[Work]:
    """Return each compute's least work. Where data decides, it is that on the best data."""
    machine, found = prepared.objective.machine, prepared.partition
    pieces = [(x.function, [y.computes for y in x.instances]) for x in found.tasks]
    return works_of(found.function, machine.without_steps if depends_on_data else machine, pieces)


def explain_winner(
    summary: Summary,
    prepared: Preparation,
    winner: MeasuredSchedule,
    layout: DeviceLayout,
    works: Sequence[Work],
) -> None:
    """Fill in the bounds, the winner's limit and `why`."""
    machine = prepared.objective.machine
    seconds = machine.total(layout.call).seconds
    assert summary.best is not None
    summary.best.limited_by = limit_of(layout.call, machine)
    if not (works and seconds):
        return
    summary.bound_s, summary.device_bound_s = bound(works, machine), device_bound(works, machine)
    operations, unit_s = sum(x.operations for x in works), sum(x.unit_s for x in works)
    launches = (event for event in layout.call if isinstance(event, Launch))
    staged = sum(x.times * x.staged_bytes * prod(x.spread) for x in launches)
    units, bandwidth = machine.target.usable_units, machine.staging_bandwidth
    # An ablation is an estimate, so it is scaled as the counts have scaled the winner's own.
    modelled = machine.lay_out(layout.function) if layout.tallies else layout
    scale = seconds / machine.total(modelled.call).seconds
    price, ablations = machine.price(layout.call), _ablations(prepared, winner, machine, seconds)
    set_back = {choice: float(price + scale * saved) for choice, saved in ablations}
    summary.why = Why(
        kernel=kernel_parts(layout.call, machine),
        operations=Rates(
            count=operations,
            per_s=operations / seconds,
            peak_per_s=operations / unit_s * units if unit_s and not summary.best.on_host else None,
        ),
        dma_bytes=Rates(
            count=staged, per_s=staged / seconds, peak_per_s=bandwidth and bandwidth * units
        ),
        set_back={} if machine.prices_energy else set_back,
    )
    if machine.prices_energy:
        summary.why["set_back_j"] = set_back


def _ablations(
    prepared: Preparation, winner: MeasuredSchedule, machine: Machine, seconds: float
) -> Iterator[tuple[str, float]]:
    """Return what each choice saves of the price of a call of `seconds`, the largest first."""
    saved, chosen = Counter[str](), list[tuple[Task, Parameters, list[Event]]]()
    for task in prepared.partition.searched:
        point = without_compaction(winner.points.get(task.name, {}))
        if task.name in winner.points and decisions_of(task.space.tree, point) is not None:
            chosen.append((task, point, events_of(task.space.plans(point), machine)))

    def estimate(task: Task, others_s: float, others_groups: int, point: Parameters) -> float:
        """The groups that any task uses draw power during all of them."""
        events = events_of(task.space.plans(point), machine)
        groups = max(others_groups, groups_of(events))
        own = len(task.instances) * machine.price(events, groups)
        return own + others_s * machine.price_of_second(groups)

    widths = {task.name: groups_of(events) for task, _, events in chosen}
    for task, point, events in chosen:
        others_s = max(seconds - len(task.instances) * machine.total(events).seconds, 0)
        groups = max((width for name, width in widths.items() if name != task.name), default=0)
        saved.update(ablations_of(task.space, point, partial(estimate, task, others_s, groups)))
    return iter(saved.most_common())
