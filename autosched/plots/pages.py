"""`report.html`, for a run, for several, and for a sweep. `figures` are HTML, by name."""

import os
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from textwrap import dedent

from autosched.files import read_text
from autosched.formatting import plural
from autosched.plots import call_time
from autosched.plots.break_even import contest_of
from autosched.plots.markup import code, listing, page, paragraph, section, table, warning
from autosched.plots.style import basis_of, time_name
from autosched.plots.times import machines_of
from autosched.store.groups import Group, compute_names, folded, is_model, layer_groups
from autosched.store.reasons import (
    headline,
    host_advice,
    is_tuned_for_device,
    reasons,
    space_in_words,
    token_rates,
)
from autosched.store.remarks import caveats, legend, remarks
from autosched.store.result import ScheduleRow
from autosched.store.result_tables import (
    group_table,
    measure_cell,
    measure_titles,
    row_cell,
    schedule_table,
    sweep_cell,
    sweep_columns,
    task_table,
    time_cell,
)
from autosched.store.schema import MAX_BYTES
from autosched.store.stored_run import StoredRun
from autosched.store.stored_sweep import StoredCell, StoredSweep
from autosched.store.tables import MEASURE_COLUMNS
from autosched.store.trial import task_measure
from autosched.store.verdicts import misfit, wins_and_losses
from autosched.store.words import in_words, subject_of

_LEGEND = (
    "Wall times are measured with numpy on a CPU, and are not device times. Device times are "
    "simulated or modelled, and are not hardware times; * marks those that are extrapolated from "
    "constants that no measurement covers. Energy is modelled, from the target's powers."
)
_MOST_PROBLEMS = 10
_MOST_LAYERS = 16


def _times(row: ScheduleRow | None) -> list[str]:
    return [row_cell(x, row) if row else "" for x in MEASURE_COLUMNS]


def _ratio(slow: ScheduleRow | None, fast: ScheduleRow | None, time: str) -> str:
    above, below = getattr(slow, time, None), getattr(fast, time, None)
    return f"{above / below:.2f}×" if above and below else ""


def _name(folder: Path) -> str:
    return Path(os.path.abspath(folder)).name


def _command(verb: str, folder: Path, file: str) -> str:
    whole = os.path.abspath(folder)
    return shlex.join(["autosched", verb, str(Path(whole, file)), "--out", f"{whole}-again"])


def _unlike(machines: Sequence[str]) -> str:
    if len(machines) < 2:
        return paragraph("".join(f"Wall times were taken on {name}." for name in machines))
    return warning(
        f"Wall times come from unlike computers, and cannot be compared: {'; '.join(machines)}."
    )


def _verdict(run: StoredRun, with_times: bool = True) -> str:
    summary, counts = run.summary, run.summary.trials
    measured, failed = counts.get("measured", 0), counts.get("failed", 0)
    words = f"{subject_of(run.config)}: {plural(measured, 'complete trial')}"
    if failed:
        words += f" and {failed:,} failed"
    words += f", in {space_in_words(summary)}." if summary.space_size else "."
    for time in run.measures if with_times else ():
        if summary.best and (seconds := getattr(summary.best, time)):
            name = time_name(time, basis_of([summary.objective], summary.best.is_time_extrapolated))
            gain = _ratio(summary.baseline, summary.best, time)
            words += f" The best takes {measure_cell(time, seconds)} ({name})"
            words += f", a gain of {gain} over the baseline." if gain else "."
    return words


def _opening(run: StoredRun, picture: str) -> list[str]:
    """Return the headline, and for a model its `picture` with what that shows."""
    summary = run.summary
    too_large, advice = misfit(summary), host_advice(summary)
    top = warning(" ".join(too_large)) if too_large else ""
    verdicts = list(wins_and_losses(summary)) if is_model(summary) else []
    where = [picture, paragraph(" ".join(verdicts))]
    if not is_tuned_for_device(summary):
        rates = map(paragraph, token_rates(summary))
        return [top, *rates, warning(advice) if advice else "", paragraph(_verdict(run)), *where]
    lines = [warning(x) if x == advice else paragraph(x) for x in headline(summary)]
    return [top, *lines, *where, paragraph(_verdict(run, with_times=False))]


def _caveats(run: StoredRun) -> Iterator[str]:
    summary = run.summary
    if not run.is_finished:
        yield "The run did not finish. These figures come from its trials alone."
    elif summary.interrupted:
        yield "The run was interrupted. This is the best so far, and it was not timed again."
    yield from caveats(summary)


def _winner(run: StoredRun) -> str:
    lines = in_words(run.description, compute_names(run.summary)) if run.description else []
    return code(dedent("\n".join(lines)))


def _results(run: StoredRun) -> Iterator[str]:
    def verified(row: ScheduleRow) -> str | None:
        is_schedule = row.occupancy or row.problem  # The row of plain numpy is none.
        return ("yes" if row.verified else "no") if is_schedule else None

    yield table(*schedule_table(run.summary, {"verified": verified}))
    yield from map(paragraph, legend(run.summary, "a CPU"))
    yield _unlike(machines_of({"": run}))


def _tasks(run: StoredRun) -> str:
    time = time_name(task_measure(run.measures), "modelled")
    note = f"For one instance by itself, as the winner schedules it: {time}."
    return table(*task_table(run.summary)) + paragraph(note if run.summary.tasks else "")


def _layers(run: StoredRun) -> str:
    def computes(group: Group) -> str | None:
        return None if is_grouped else ", ".join(group.layers[0]["computes"])

    def limited_by(group: Group) -> str:
        return max(group.layers, key=lambda layer: layer["device_s"])["limited_by"]

    def software_floats(group: Group) -> str:
        return time_cell(sum(layer["software_floats_s"] or 0 for layer in group.layers))

    note = "Device times, each with the layer's transfers. Fused nodes share a row."
    if is_grouped := is_model(run.summary):
        groups = folded(layer_groups(run.summary), _MOST_LAYERS, "layers")
        note += " So do equal layers, and their times are added. result.json has every layer."
    else:
        groups = [Group(layer["name"], 1, [layer]) for layer in run.summary.layers]
    more = {"limited by": limited_by, "software floats": software_floats, "computes": computes}
    return table(*group_table(groups, more)) + paragraph(note if groups else "")


def run_page(run: StoredRun, scheduled: str | None, figures: Mapping[str, str]) -> str:
    failures = Counter(
        trial.measurement.problem or trial.measurement.state
        for trial in run.trials
        if trial.measurement.state != "complete"
    )
    problems = [[problem, str(count)] for problem, count in failures.most_common(_MOST_PROBLEMS)]
    is_python = run.summary.objective == "command" and isinstance(run.config.get("objective"), str)
    texts = {
        "scheduled.mlir": scheduled,
        "lowered.mlir": run.text("lowered.mlir") if run.is_finished and scheduled else "",
        "program.mlir": run.text("program.mlir"),
    }
    is_brief = is_model(run.summary)
    files = [
        listing("schedule.mlir", run.script, len(run.script or "") < 4000, is_brief),
        *(listing(name, text, is_brief=is_brief) for name, text in texts.items()),
    ]
    layers = section("Layers", [_layers(run), *map(paragraph, remarks(run.summary))])
    again = [
        code(_command("tune", run.folder, "config.yaml")),
        paragraph(
            "The objective was a Python function: pass it to autosched.tune." if is_python else ""
        ),
        listing("config.yaml", run.text("config.yaml")),
    ]
    parts = [
        *_opening(run, figures.get(call_time.NAME, "")),
        *map(warning, _caveats(run)),
        layers if is_brief else "",
        section("The winner", [_winner(run)]),
        section("Why it wins, by the model", map(paragraph, reasons(run.summary))),
        section("Results", _results(run)),
        "" if is_brief else layers,
        section("Tasks", [_tasks(run)]),
        section("Pictures", (x for name, x in figures.items() if name != call_time.NAME)),
        section("Failed trials", [table(["problem", "trials"], problems)]),
        section("Script and IR", files),
        section("To reproduce it", again),
    ]
    return page(f"autosched run: {_name(run.folder)}", parts)


def comparison_page(runs: Mapping[str, StoredRun], figures: Mapping[str, str]) -> str:
    rows = [
        [
            name,
            run.summary.objective,
            str(len(run.trials)),
            *_times(run.summary.best),
            ", ".join(
                filter(
                    None, (_ratio(run.summary.baseline, run.summary.best, t) for t in run.measures)
                )
            ),
        ]
        for name, run in runs.items()
    ]
    titles = measure_titles(run.summary.objective for run in runs.values()).values()
    results = table(["run", "objective", "trials", *titles, "gain over the baseline"], rows)
    parts = [
        section("Winners", [results, paragraph(_LEGEND), _unlike(machines_of(runs))]),
        section("Pictures", figures.values()),
    ]
    for name, run in runs.items():
        warnings = [*misfit(run.summary), *_caveats(run)]
        about = [paragraph(_verdict(run)), *map(warning, warnings), _winner(run)]
        again = code(_command("tune", run.folder, "config.yaml"))
        parts.append(section(name, [*about, listing("schedule.mlir", run.script), again]))
    return page(f"autosched: {len(runs)} runs compared", parts)


def _against_host(cell: StoredCell) -> str:
    if not (contest := contest_of([cell], "device_s")):
        return ""
    return f"{contest.host / contest.winner:.3g}×" if contest.uses_device else "stays on the host"


def sweep_page(sweep: StoredSweep, figures: Mapping[str, str]) -> str:
    columns = sweep_columns(cell.objective for cell in sweep.cells)

    def row(cell: StoredCell) -> list[str]:
        times = [sweep_cell(x, cell.times.get(x), cell.is_extrapolated) for x in columns]
        gains = ", ".join(f"{gain:.2f}×" for t in sweep.times if (gain := cell.speedup(t)))
        verified = "yes" if cell.is_verified else "no"
        results = [*times, _against_host(cell), gains, verified if cell.times else ""]
        return [*cell.keys.values(), cell.state, *results]

    states = Counter(cell.state for cell in sweep.cells)
    words = plural(len(sweep.cells), "cell")
    if sweep.keys:
        words += f" over {', '.join(sweep.keys)}"
    words += f": {', '.join(f'{count} {state}' for state, count in states.items())}."
    keys = [key.replace(".", ".\N{ZERO WIDTH SPACE}") for key in sweep.keys]
    gains = ["speed-up over the host", "gain over the baseline"]
    titles = [*keys, "state", *columns.values(), *gains, "verified"]
    problems = [[cell.name, cell.problem] for cell in sweep.cells if cell.problem]
    source, again = sweep.folder / "sweep.yaml", list[str]()
    if source.is_file():
        again = [code(_command("sweep", sweep.folder, source.name))]
        again.append(listing(source.name, read_text(source, MAX_BYTES)))
    parts = [
        paragraph(words),
        _unlike(sweep.machines) if "wall_s" in columns else "",
        section("Pictures", figures.values()),
        section("Cells", [table(titles, list(map(row, sweep.cells))), paragraph(_LEGEND)]),
        section("Problems", [table(["cell", "problem"], problems)]),
        section("To reproduce it", again),
    ]
    return page(f"autosched sweep: {_name(sweep.folder)}", parts)
