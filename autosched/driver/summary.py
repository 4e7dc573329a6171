"""Filling in `result.json` from the trials and the final comparison."""

from collections.abc import Mapping, Sequence

from xdsl.dialects import func

from autosched.computer import this_computer
from autosched.cost.host_only import host_only_time
from autosched.cost.prediction import assumed_powers
from autosched.driver.preparation import Preparation
from autosched.frontends.torch.sources import DecodeStep
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.constants import CONSTANT, marked
from autosched.ir.dialect.counts import CONTROL_FLOW, TAKEN, has_open_trips
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dialect.nodes import title_of
from autosched.ir.dtypes import bytes_of
from autosched.objectives.base import Objective
from autosched.partition.partition import host_only_time_of
from autosched.partition.tasks import Task
from autosched.reference.onnx_reader import ReaderCheck
from autosched.runner.pool import WHOLE
from autosched.search.finals import Comparison, MeasuredSchedule
from autosched.space.memory import capacity_of, wanted_bytes
from autosched.store.result import ScheduleRow, Summary, TaskRow
from autosched.store.result_types import MemoryUse, ParetoPoint
from autosched.store.schema import FORMAT
from autosched.store.trial import (
    Optimum,
    Trial,
    count_trials,
    pareto_front,
    plotted_pair,
    task_measure,
)
from autosched.targets.target import Target

_FEWEST_TO_CORRELATE = 5


def summarize(
    prepared: Preparation,
    trials: Sequence[Trial],
    outcome: Comparison,
    per_task: Sequence[Comparison],
    reader: ReaderCheck | None,
    host_only_s: float | None,
) -> Summary:
    objective, partition, winner = prepared.objective, prepared.partition, outcome.winner
    section = prepared.config.workload

    def rival(measured: MeasuredSchedule) -> ScheduleRow:
        row = _row(measured)
        row.tied_with_best = winner is not None and _is_tied(measured, winner, objective)
        return row

    def compared(measured: MeasuredSchedule) -> ScheduleRow:
        row = rival(measured)
        is_faster = winner is not None and _dominates(measured, winner, objective)
        row.beats_best = is_faster and not (row.tied_with_best or row.problem)
        return row

    measures = plotted_pair(objective.measures)
    pairs = [pair for x in trials if not x.task and (pair := x.measurement.values(measures))]
    summary = Summary(
        format=FORMAT,
        objective=objective.name,
        space_size=partition.space_size if partition.tasks else 0,
        space_is_counted=partition.is_counted,
        bound_s=None,
        device_bound_s=None,
        why=None,
        layers=[],
        reloads=0,
        not_resident={},
        trials=count_trials(trials),
        best=winner and _row(winner),
        baseline=outcome.baseline and rival(outcome.baseline),
        baseline_wins=bool(
            winner and outcome.baseline and winner.schedule == outcome.baseline.schedule
        ),
        compare={name: compared(measured) for name, measured in outcome.compared.items()},
        finalists=[rival(measured) for measured in outcome.finalists],
        weak_checks=list(winner.measurement.weak_checks) if winner else [],
        onnx_reader=reader.state if reader and not section.is_pytorch else None,
        host_only_s=host_only_s and _least_on_host(host_only_s, trials, outcome),
        numpy_s=outcome.numpy_s,
        numpy_is="plain numpy",
        device_is=_device_is(objective, winner),
        depends_on_data=_depends_on_data(prepared, trials, outcome),
        rank_correlation=rank_correlation(pairs),
        tasks=_task_rows(partition.tasks, per_task, trials, objective),
        constants=prepared.residency,
        notes=prepared.inputs.origin.notes or {},
        machine=this_computer(),
    )
    machine, on_host = objective.machine, summary.host_only_s
    summary.host_only_j = (
        on_host and on_host * machine.values["host_busy_watts"] if machine.has_energy else None
    )
    summary.energy_is_assumed = bool(assumed_powers(machine))
    if refused := machine.refusals(partition.function):
        summary.refused = refused
    if summary.constants["not_resident"]:
        summary.memory = _memory(partition.function, machine.target)
    if section.is_pytorch:
        summary.torch_reader = reader.state if reader else None
    if isinstance(step := prepared.config.torch_source, DecodeStep):
        seconds = summary.best and summary.best.device_s
        summary.tokens_per_s = step.batch / seconds if seconds else None
    if objective.has_front:
        summary.pareto = [
            ParetoPoint(trial=trial.number, **{x: trial.measurement.value(x) for x in measures})
            for trial in pareto_front(trials, measures)
        ]
    if reader:
        summary.weak_checks += reader.weaknesses
    if reader and reader.state == "differs":
        for row in (summary.best, summary.baseline, *summary.finalists, *summary.compare.values()):
            if row:
                row.verified, row.unverified_reason = False, reader.detail
    return summary


def _memory(function: func.FuncOp, target: Target) -> MemoryUse:
    return MemoryUse(
        wanted_bytes=wanted_bytes(function),
        resident_bytes=sum(bytes_of(x.type) for x in resident_arguments(function)),
        capacity_bytes=capacity_of(target),
    )


def _device_is(objective: Objective, winner: MeasuredSchedule | None) -> str | None:
    if objective.simulates and (winner is None or winner.measurement.is_verified):
        return "simulated"
    return "modelled" if objective.machine.has_costs else None


def _depends_on_data(prepared: Preparation, trials: Sequence[Trial], outcome: Comparison) -> bool:
    """Whether other inputs could give any candidate another simulated time."""
    measured = [x.measurement for x in (*trials, *outcome.finalists, outcome.baseline) if x]
    control = CONTROL_FLOW.within(prepared.partition.function)
    has_control = any(has_open_trips(op) or TAKEN in op.attributes for op in control)
    return prepared.objective.simulates and (has_control or any(x.is_counted for x in measured))


def certify(
    summary: Summary, objective: Objective, optima: Mapping[str, Optimum], is_exhausted: bool
) -> None:
    """Say whether the winner is optimal. `is_exhausted` tells that each schedule was a trial.

    The proof is about estimates, so it holds only if the winner's own price is not above them.
    Where data decides the time, there is no proof.
    """
    if summary.depends_on_data:
        summary.optimal, summary.floor_s, summary.floor_j = False, None, None
        return

    def is_optimal(name: str, price: float | None) -> bool:
        lower_bound = optima[name].lower_bound if name in optima else 0
        return price is not None and price <= lower_bound * (1 + 1e-6)

    is_energy = objective.machine.prices_energy
    for row in summary.tasks:
        row.optimal = is_optimal(row.name, row.best_j if is_energy else row.best_s)
    price = getattr(summary.best, objective.measures[0], None) if objective.is_exact else None
    is_listed = is_exhausted and not summary.trials["failed"]
    summary.optimal = is_optimal(WHOLE, price) or (is_listed and price is not None)
    floor = min(optima[WHOLE].lower_bound, price) if price and WHOLE in optima else None
    summary.floor_s, summary.floor_j = (None, floor) if is_energy else (floor, None)


def time_on_host(prepared: Preparation) -> float | None:
    machine = prepared.objective.machine
    constants = len(marked(prepared.workload.function, CONSTANT))
    return (
        host_only_time_of(prepared.partition, constants, machine.values)
        if machine.has_costs
        else None
    )


def _least_on_host(seconds: float, trials: Sequence[Trial], outcome: Comparison) -> float:
    """A schedule of the user's, or one of a stored run, may be fused better than ours."""
    rivals = (*outcome.finalists, outcome.baseline, *outcome.compared.values())
    priced = [x.measurement for x in (*(x for x in trials if not x.task), *rivals) if x]
    on_host = (x.device_s for x in priced if x.state == "complete" and x.occupancy == 0)
    return min([seconds, *filter(None, on_host)])


def _row(measured: MeasuredSchedule) -> ScheduleRow:
    return ScheduleRow.of(measured.measurement, measured.trial, measured.unverified_reason)


def _is_tied(rival: MeasuredSchedule, winner: MeasuredSchedule, objective: Objective) -> bool:
    """Whether a timed measure alone decides, and the confidence intervals of the two overlap."""
    if objective.measures != (objective.timed,) or rival.schedule == winner.schedule:
        return False
    own, best = rival.measurement.interval_s, winner.measurement.interval_s
    return bool(own and best and own[0] <= best[1] and best[0] <= own[1])


def _dominates(rival: MeasuredSchedule, winner: MeasuredSchedule, objective: Objective) -> bool:
    own, best = (
        rival.measurement.values(objective.measures),
        winner.measurement.values(objective.measures),
    )
    if own is None or best is None or rival.schedule == winner.schedule:
        return False
    return own != best and all(a <= b for a, b in zip(own, best, strict=True))


def _task_rows(
    tasks: Sequence[Task],
    outcomes: Sequence[Comparison],
    trials: Sequence[Trial],
    objective: Objective,
) -> list[TaskRow]:
    def seconds(measured: MeasuredSchedule | None) -> float | None:
        is_complete = measured and measured.measurement.values(objective.measures)
        return (
            measured.measurement.value(task_measure(objective.measures))
            if measured and is_complete
            else None
        )

    pairs = list(zip(tasks, outcomes, strict=False))
    bests = [seconds(outcome.joined or outcome.winner) for _, outcome in pairs]
    total = sum((x or 0) * len(task.instances) for x, task in zip(bests, tasks, strict=False))
    rows: list[TaskRow] = []
    for (task, outcome), best in zip(pairs, bests, strict=True):
        baseline, chosen = seconds(outcome.baseline), outcome.joined or outcome.winner
        fastest = None if objective.machine.prices_energy else seconds(outcome.winner)
        row = TaskRow(
            name=task.name,
            label=title_of(computes_in(task.function).values()),
            computes=[instance.computes for instance in task.instances],
            count=len(task.instances),
            space_size=task.space.tree.size,
            trials=sum(trial.task == task.name for trial in trials),
            baseline_s=baseline,
            best_s=best,
            best_j=chosen and chosen.measurement.energy_j,
            fastest_s=min(filter(None, (best, fastest)), default=None),
            share=best * len(task.instances) / total if best else None,
            gain=baseline / best if best and baseline else None,
            optimal=False,
        )
        if task.space.stays:
            row.too_short = True
        uses_device = chosen and chosen.description and chosen.description.get("computes")
        if uses_device and objective.machine.has_costs:
            row.host_only_s = host_only_time(task.function, objective.machine.values)
        rows.append(row)
    return rows


def rank_correlation(pairs: Sequence[Sequence[float]]) -> float | None:
    """Return Spearman's correlation, or None for a few pairs or where one side is constant."""
    sides = list(zip(*pairs, strict=True))
    if len(pairs) < _FEWEST_TO_CORRELATE or any(len(set(side)) == 1 for side in sides):
        return None
    from scipy.stats import spearmanr  # It is slow to load.

    return float(spearmanr(sides[0], sides[1]).statistic)  # pyright: ignore[reportAttributeAccessIssue]
