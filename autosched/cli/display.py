"""What `tune` prints: the winner in words, and short tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from autosched.cli.tables import lines_of
from autosched.driver.result import Result
from autosched.formatting import plural
from autosched.objectives.registry import OBJECTIVES
from autosched.store.reasons import host_advice, reasons, space_in_words
from autosched.store.remarks import caveats, legend, remarks
from autosched.store.result import Summary
from autosched.store.result_tables import schedule_table, task_table
from autosched.store.trial import MEASURES
from autosched.store.words import MEASURE_NAMES, in_words


def outcome(result: Result) -> str:
    summary = Summary.model_validate(result.summary)
    paragraphs = [
        [advice] if (advice := host_advice(summary)) else [],
        list(_winner(summary, result.description)) if result.description else [],
        lines_of(schedule_table(summary)),
        [*reasons(summary), *caveats(summary), *remarks(summary), *_notes(summary)],
        [*legend(summary), f"Run folder: {result.folder}"],
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _winner(summary: Summary, description: Mapping[str, Any]) -> Iterator[str]:
    counts, space = summary.trials, space_in_words(summary)
    failed = f", {counts['failed']} failed" if counts["failed"] else ""
    kind = "verified " if OBJECTIVES[summary.objective].executes else ""
    best = "Best so far" if summary.interrupted else "Best"
    if counts["measured"]:
        yield f"{best} of {plural(counts['measured'], f'{kind}trial')}{failed}, in {space}:"
    else:
        yield "No stored trial fits any longer, so the baseline wins; ask for more with --trials:"
    yield from lines_of(task_table(summary, "  task ")) or in_words(description)


def _notes(summary: Summary) -> Iterator[str]:
    ties = [f"trial {x.trial}" for x in summary.finalists if x.tied_with_best and x.trial]
    if summary.best and ties:
        yield f"The best, trial {summary.best.trial}, ties with {', '.join(ties)}."
    if summary.pareto:
        found = summary.rank_correlation
        rank = "" if found is None else f"; their rank correlation is {found:.2f}"
        measures = " and ".join(MEASURE_NAMES[x] for x in MEASURES[summary.objective])
        yield f"{len(summary.pareto)} on the Pareto front of {measures}{rank}."
    if left := summary.constants["not_resident"]:
        more = f" and {len(left) - 5} more" if len(left) > 5 else ""
        yield f"Not resident, for lack of device memory: {', '.join(left[:5])}{more}."
    if shape := summary.notes.get("workgroup_shape"):
        yield f"The file asks for the workgroup {shape}; the config's target decides."
