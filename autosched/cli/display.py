"""What `tune` prints: the winner in words, and short tables."""

from collections.abc import Iterator, Sequence

from autosched.cli.tables import Columns, Row, cell, device_time, table
from autosched.driver.run import Result
from autosched.formatting import format_bytes, format_time, plural, printable
from autosched.objectives.registry import OBJECTIVES
from autosched.store.reasons import host_advice, reasons, space_in_words
from autosched.store.remarks import remarks
from autosched.store.result import Summary
from autosched.store.trial import MEASURES
from autosched.store.words import in_words

_LONGEST_NAME = 72


def summary(result: Result) -> str:
    data = result.summary
    named = [("best", data["best"]), ("baseline", data["baseline"]), *data["compare"].items()]
    if data["numpy_s"]:
        named.append((data["numpy_is"], {"wall_s": data["numpy_s"]}))
    rows = [(name, row) for name, row in named if row]
    paragraphs = [
        [advice] if (advice := host_advice(Summary.model_validate(data))) else [],
        list(_winner(result)),
        table(rows, _time_columns(data)) if rows else [],
        list(_remarks(data, rows)),
        [*_legend(data, rows), f"Run folder: {result.folder}"],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _winner(result: Result) -> Iterator[str]:
    data, counts = result.summary, result.summary["trials"]
    if not result.description:
        return
    failed = f", {counts['failed']} failed" if counts["failed"] else ""
    kind = "verified " if OBJECTIVES[data["objective"]].executes else ""
    space = space_in_words(Summary.model_validate(data))
    best = "Best so far" if data["interrupted"] else "Best"
    if counts["measured"]:
        yield f"{best} of {plural(counts['measured'], f'{kind}trial')}{failed}, in {space}:"
    else:
        yield "No stored trial fits any longer, so the baseline wins; ask for more with --trials:"
    if not data["tasks"]:
        yield from in_words(result.description)
        return
    columns: Columns = {
        "instances": cell("count", str),
        "trials": cell("trials", str),
        "baseline": cell("baseline_s", format_time),
        "best": cell("best_s", format_time),
        "gain": cell("gain", "{:.2f}x".format),
        "share": cell("share", "{:.1%}".format),
    }
    yield from table([(f"  task {_task_name(task)}", task) for task in data["tasks"]], columns)


def _task_name(task: Row) -> str:
    name = printable(task.get("label") or task["name"])
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…"


def _time_columns(data: Row) -> Columns:
    key = MEASURES[data["objective"]][-1]
    best = data["best"] and data["best"][key]

    def ratio(row: Row) -> str | None:
        if row.get("tied_with_best"):
            return "tie"
        return f"{row[key] / best:.2f}x" if best and row.get(key) else None

    def interval(row: Row) -> str | None:
        ends = row.get("wall_interval_s")
        return ends and f"±{max(abs(end / row['wall_s'] - 1) for end in ends):.0%}"

    def modelled_setup(row: Row) -> str | None:
        seconds = (row.get("device_breakdown") or {}).get("setup_s")
        return format_time(seconds) if seconds else None

    times = {
        "wall_s": {"wall time": cell("wall_s", format_time), "": interval},
        "device_s": {"device (modelled)": device_time},
        "command_s": {"command": cell("command_s", format_time)},
    }
    times[key] |= {"vs best": ratio}
    return {title: cell for group in times.values() for title, cell in group.items()} | {
        "set-up (numpy)": cell("setup_s", format_time),
        "set-up (modelled)": modelled_setup,
        "moved": cell("bytes_moved", format_bytes),
        "occupancy": cell("occupancy", "{:.1%}".format),
    }


def _remarks(data: Row, rows: Sequence[tuple[str, Row]]) -> Iterator[str]:
    best = data["best"] or {}
    yield from reasons(Summary.model_validate(data))
    if unmeasured := dict.fromkeys(x for _, row in rows for x in row.get("extrapolated_from", ())):
        yield f"* Extrapolated: no measurement covers {', '.join(unmeasured)}."
    if best and not best["verified"]:
        yield f"The best is not verified: {best['unverified_reason']}."
    for weakness in data.get("weak_checks", ()):
        yield f"The check is weak: {weakness}."
    if ties := [
        f"trial {x['trial']}" for x in data["finalists"] if x["tied_with_best"] and x["trial"]
    ]:
        yield f"The best, trial {best['trial']}, ties with {', '.join(ties)}."
    for name, row in data["compare"].items():
        if row["beats_best"]:
            yield f"Your schedule '{name}' beats the best that the search found."
    if "pareto" in data:
        found = data["rank_correlation"]
        rank = "" if found is None else f"; their rank correlation is {found:.2f}"
        yield f"{len(data['pareto'])} on the Pareto front of wall and device time{rank}."
    for name, row in rows:
        if problem := row.get("problem"):
            if row["occupancy"] is not None:  # One that failed has no figures at all.
                problem = f"would not run on the target: {problem}"
            yield f"{name}: {problem}"
    yield from remarks(Summary.model_validate(data))
    if left := data["constants"]["not_resident"]:
        more = f" and {len(left) - 5} more" if len(left) > 5 else ""
        yield f"Not resident, for lack of device memory: {', '.join(left[:5])}{more}."
    if shape := data["notes"].get("workgroup_shape"):
        yield f"The file asks for the workgroup {shape}; the config's target decides."


def _legend(data: Row, rows: Sequence[tuple[str, Row]]) -> Iterator[str]:
    if any(row["wall_s"] for _, row in rows):
        yield "Wall times are measured with numpy on this computer. They are not device times."
    if rows and not data["device_is"]:
        yield "The target has no cost constants, so there is no device time."
