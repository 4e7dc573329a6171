"""What a run says of its winner: its script, its description and its timeline."""

from collections.abc import Callable, Sequence
from typing import Any

from xdsl.dialects import func

from autosched.cost.layers import layers_of
from autosched.cost.program_bound import Work
from autosched.cost.timeline import timeline_of
from autosched.driver.layers import layer_rows
from autosched.driver.preparation import Preparation
from autosched.driver.why import explain_winner, least_works
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.host import names_on_host
from autosched.ir.dialect.nodes import title_of
from autosched.ir.dialect.roundings import roundings_in
from autosched.lowering.residency import moved_in_each_call
from autosched.machines.family import Machine
from autosched.machines.layout import DeviceLayout
from autosched.objectives.checked import CheckedProgram, rounded_outputs
from autosched.objectives.clock import probes_of
from autosched.runner.evaluator import Evaluator, Rewritten
from autosched.search.finals import MeasuredSchedule
from autosched.store.description import DESCRIPTION, Description
from autosched.store.folder import RunFolder
from autosched.store.result import Summary
from autosched.store.timeline import TIMELINE
from autosched.targets.events import Reload


def describe_winner(
    winner: MeasuredSchedule,
    rewritten: Rewritten,
    summary: Summary,
    prepared: Preparation,
    whole: Evaluator,
    folder: RunFolder,
    works: Callable[[], Sequence[Work]],
) -> dict[str, Any]:
    """Explain the winner in `summary`, and write its script, description and timeline.

    `works` gives what `least_works` does, where data does not decide the time.
    """
    function, lowered = rewritten
    description = _described(winner, function)
    assert summary.best is not None
    summary.best.on_host = description.on_host or names_on_host(function)
    summary.not_resident = moved_in_each_call(lowered)
    if winner.measurement.is_verified and roundings_in(lowered):
        first = whole.oracle.first
        summary.rounding_error = first.largest_error(rounded_outputs(lowered, first))
    if (machine := prepared.objective.machine).has_costs:
        layout = _counted_layout(winner, lowered, whole)
        least = least_works(prepared, depends_on_data=True) if summary.depends_on_data else works()
        explain_winner(summary, prepared, winner, layout, least)
        _write_layers(summary, description, list(computes_in(function)), layout, machine, folder)
    description.write(folder.path / DESCRIPTION)
    folder.write("schedule.mlir", str(winner.schedule))
    return description.as_data()


def _described(winner: MeasuredSchedule, function: func.FuncOp) -> Description:
    description = Description.model_validate(winner.description)
    computes = computes_in(function)
    for name in computes.keys() & description.computes.keys():
        if label := title_of([computes[name]]):
            description.computes[name].label = label
    return description


def _counted_layout(
    winner: MeasuredSchedule, lowered: func.FuncOp, whole: Evaluator
) -> DeviceLayout:
    if not winner.measurement.is_counted:
        return whole.layout_of(lowered)
    machine = whole.objective.machine  # A worker's tallies refer to its own copy of the IR.
    program = CheckedProgram(
        lowered, whole.oracle, most_bytes=0, probes=probes_of(lowered, machine)
    )
    return machine.lay_out_counted(lowered, program.executable.tallies)


def _write_layers(
    summary: Summary,
    description: Description,
    computes: Sequence[str],
    layout: DeviceLayout,
    machine: Machine,
    folder: RunFolder,
) -> None:
    launched = [description.computes[name] for name in computes if name in description.computes]
    if remarks := machine.remarks(layout, launched):
        summary.device_remarks = remarks
    layers = layers_of(layout, computes)
    reloads = [event for event in layout.call if isinstance(event, Reload)]
    summary.layers = layer_rows(layers, reloads, machine)
    summary.reloads = sum(reload.times for reload in reloads)
    timeline_of(layout.call, layers, machine, summary.device_is).write(folder.path / TIMELINE)
