"""Why the winner wins, and how much better any schedule could be. All of it is modelled."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from autosched.cost.program_bound import bound, device_bound, peak_cycles, works_of
from autosched.driver.preparation import Preparation
from autosched.machines.family import Machine
from autosched.machines.layout import profile_of
from autosched.machines.upmem.cost.limits import kernel_split, limit_of
from autosched.machines.upmem.layout.layout import DeviceLayout
from autosched.objectives.device import DeviceTime
from autosched.search.ablation import ablations_of
from autosched.search.finals import MeasuredSchedule
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import decisions_of
from autosched.store.result import Rates, Summary, Why
from autosched.store.trial import Parameters


def explain_winner(
    summary: Summary, prepared: Preparation, winner: MeasuredSchedule, layout: DeviceLayout
) -> None:
    """Fill in the bounds, the winner's limit and `why`."""
    model, seconds = prepared.objective.model, winner.measurement.device_s
    assert model is not None
    assert summary.best is not None
    assert seconds is not None
    profile = profile_of(layout)
    pieces = [task.instances for task in prepared.partition.tasks]
    works = works_of(prepared.partition.function, model, pieces)
    summary.best.limited_by = limit_of(profile, model.values)
    if not works:
        return
    summary.bound_s, summary.device_bound_s = bound(works, model), device_bound(works, model)
    operations, cycles = sum(x.operations for x in works), sum(x.cycles for x in works)
    staged = sum(
        x.times * x.dma["dma_byte_cycles"] * x.spread.groups * x.spread.units * x.spread.leaves
        for x in profile.launches
    )
    clocks = model.target.usable[model.target.memory_level] * model.values["clock_mhz"] * 1e6
    byte_cycles = model.values["dma_byte_cycles"]
    summary.why = Why(
        kernel=kernel_split(profile, model.values)._asdict(),
        operations=Rates(
            count=operations,
            per_s=operations / seconds,
            peak_per_s=operations / cycles * peak_cycles(model) if cycles else None,
        ),
        dma_bytes=Rates(
            count=staged,
            per_s=staged / seconds,
            peak_per_s=clocks / byte_cycles if byte_cycles else None,
        ),
        set_back={choice: seconds + saved for choice, saved in _ablations(prepared, winner, model)},
    )


def _ablations(
    prepared: Preparation, winner: MeasuredSchedule, model: Machine
) -> Iterator[tuple[str, float]]:
    """Add up, over the tasks, what each choice saves. The largest comes first."""
    saved = Counter[str]()

    def estimate(space: ProgramSpace, point: Parameters) -> float:
        return DeviceTime(model).estimate(space.plans(point)).times[0]

    for task in prepared.partition.searched:
        point = winner.points.get(task.name)
        if point is not None and decisions_of(task.space.tree, point) is not None:
            own = ablations_of(task.space, point, partial(estimate, task.space))
            saved.update({choice: x * len(task.instances) for choice, x in own.items()})
    return iter(saved.most_common())
