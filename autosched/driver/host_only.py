"""The time of a run's program with every op on the host."""

from collections.abc import Callable, Sequence

from autosched.cost.host_only import best_on_host
from autosched.driver.preparation import Preparation
from autosched.ir.analysis.loops import ancestors
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.counts import CONTROL_FLOW, is_counted
from autosched.partition.partition import host_only_time_of
from autosched.schedule.schedule import Schedule
from autosched.search.finals import Comparison
from autosched.store.trial import Measurement, Trial


def host_only_seconds(
    prepared: Preparation,
    trials: Sequence[Trial],
    outcome: Comparison,
    measure: Callable[[Schedule], Measurement],
) -> float | None:
    """A schedule of the user's, or one of a stored run, may be fused better than ours."""
    machine, constants = prepared.objective.machine, len(prepared.workload.constants)
    if not machine.has_costs:
        return None
    if (seconds := host_only_time_of(prepared.partition, constants, machine.values)) is None:
        return None
    if prepared.objective.simulates and _data_decides_what_runs(prepared):
        schedule, _ = best_on_host(prepared.partition.function, machine.values)
        seconds = measure(schedule).device_s or seconds
    rivals = (*outcome.finalists, outcome.baseline, *outcome.compared.values())
    priced = [x.measurement for x in (*(x for x in trials if not x.task), *rivals) if x]
    on_host = (x.device_s for x in priced if x.state == "complete" and x.occupancy == 0)
    return min([seconds, *filter(None, on_host)])


@read_only()
def _data_decides_what_runs(prepared: Preparation) -> bool:
    """Whether the host's own ops branch or loop on data, outside all computes."""
    function = prepared.partition.function
    computes = set(computes_in(function).values())
    control = CONTROL_FLOW.within(function)
    return any(is_counted(op) for op in control if computes.isdisjoint(ancestors(op)))
