"""The files of a run's winner."""

from typing import Any

from xdsl.dialects import func

from autosched.cost.layers import layers_of
from autosched.cost.timeline import timeline_of
from autosched.driver.layers import layer_rows
from autosched.driver.preparation import Preparation
from autosched.driver.why import explain_winner
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.counts import Tallies
from autosched.ir.dialect.host import names_on_host
from autosched.ir.dialect.nodes import title_of
from autosched.ir.dialect.roundings import roundings_in
from autosched.ir.text.mlir import print_function, verify
from autosched.lowering.residency import moved_in_each_call
from autosched.objectives.checked import CheckedProgram, rounded_outputs
from autosched.objectives.clock import probes_of
from autosched.progress import phase
from autosched.runner.evaluator import Evaluator
from autosched.search.finals import MeasuredSchedule
from autosched.store.description import DESCRIPTION, Description
from autosched.store.folder import RunFolder
from autosched.store.result import Summary
from autosched.store.timeline import TIMELINE
from autosched.targets.events import Reload


def write_winner(
    winner: MeasuredSchedule,
    summary: Summary,
    prepared: Preparation,
    whole: Evaluator,
    folder: RunFolder,
) -> tuple[func.FuncOp, dict[str, Any]]:
    """Write the winner's files, and explain it in `summary`. Return it applied, and described."""
    phase("writing the winner")
    function, lowered = whole.rewritten(winner.schedule)
    assert summary.best is not None
    description = Description.model_validate(winner.description)
    summary.best.on_host = description.on_host or names_on_host(function)
    computes = computes_in(function)
    for name in computes.keys() & description.computes.keys():
        if label := title_of([computes[name]]):
            description.computes[name].label = label
    description.write(folder.path / DESCRIPTION)
    folder.write("schedule.mlir", str(winner.schedule))
    folder.write("scheduled.mlir", print_function(function))
    with read_only():
        verify(lowered)
    summary.not_resident = moved_in_each_call(lowered)
    if winner.measurement.is_verified and roundings_in(lowered):
        first = whole.oracle.first
        summary.rounding_error = first.largest_error(rounded_outputs(lowered, first))
    folder.write("lowered.mlir", print_function(lowered))
    if (machine := prepared.objective.machine).has_costs:
        tallies: Tallies = {}
        if winner.measurement.is_counted:  # A worker's tallies refer to its own copy of the IR.
            probes = probes_of(lowered, machine)
            program = CheckedProgram(lowered, whole.oracle, most_bytes=0, probes=probes)
            tallies = program.executable.tallies
        layout = machine.lay_out_counted(lowered, tallies)
        explain_winner(summary, prepared, winner, layout)
        launched = [description.computes[name] for name in computes if name in description.computes]
        if remarks := machine.remarks(layout, launched):
            summary.device_remarks = remarks
        layers = layers_of(layout, list(computes))
        reloads = [event for event in layout.call if isinstance(event, Reload)]
        summary.layers = layer_rows(layers, reloads, machine)
        summary.reloads = sum(reload.times for reload in reloads)
        timeline_of(layout.call, layers, machine, summary.device_is).write(folder.path / TIMELINE)
    return function, description.as_data()
