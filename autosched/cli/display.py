"""What `tune` prints: the winner in words, and short tables."""

from collections.abc import Iterator, Mapping
from typing import Any

from autosched.cli.tables import lines_of
from autosched.driver.result import Result
from autosched.formatting import first_few, plural, printable
from autosched.objectives.registry import OBJECTIVES
from autosched.store.groups import folded, is_model, task_groups
from autosched.store.measures import WORDS, modelled_measure
from autosched.store.reasons import (
    headline,
    host_advice,
    is_tuned_for_device,
    limit,
    reasons,
    space_in_words,
    token_rates,
)
from autosched.store.remarks import caveats, legend, remarks
from autosched.store.result import Summary
from autosched.store.result_tables import group_table, schedule_table, task_table
from autosched.store.trial import MEASURES
from autosched.store.verdicts import misfit, wins_and_losses
from autosched.store.words import in_words

_MOST_TASKS = 8


def outcome(result: Result) -> str:
    summary = Summary.model_validate(result.summary)
    winner = list(_winner(summary, result.description)) if result.description else []
    notes = [*caveats(summary), *remarks(summary), *_notes(summary)]
    if is_tuned_for_device(summary) and summary.best:
        if is_model(summary):
            winner = list(_model(summary))
        paragraphs = [
            [*misfit(summary), *headline(summary), *_own_schedules(summary)],
            winner,
            [*limit(summary), *notes],
            list(legend(summary, None)),
        ]
    else:
        paragraphs = [
            [*misfit(summary), *token_rates(summary)],
            [advice] if (advice := host_advice(summary)) else [],
            winner,
            lines_of(schedule_table(summary)),
            [*reasons(summary), *notes],
            list(legend(summary)),
        ]
    paragraphs[-1].append(f"Run folder: {result.folder}")
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)


def _own_schedules(summary: Summary) -> Iterator[str]:
    measure = modelled_measure(summary.objective)
    best, dimension = getattr(summary.best, measure, None), WORDS[measure].dimension
    for name, row in summary.compare.items():
        if best and (own := getattr(row, measure)):
            ratio = f"{own / best:.2f}x the winner's {dimension.noun}"
            yield f"Your schedule '{printable(name)}' takes {dimension.format(own)}, or {ratio}."


def _model(summary: Summary) -> Iterator[str]:
    """Yield where a model's time goes. The figures of its search are left to the report."""
    if summary.interrupted:
        yield "The run was interrupted, so this is the best so far."
    yield from lines_of(group_table(folded(task_groups(summary), _MOST_TASKS, "tasks")))
    if verdicts := list(wins_and_losses(summary)):
        yield from ("", *verdicts)


def _winner(summary: Summary, description: Mapping[str, Any]) -> Iterator[str]:
    counts, space = summary.trials, space_in_words(summary)
    failed = f", {counts['failed']} failed" if counts["failed"] else ""
    kind = "verified " if OBJECTIVES[summary.objective].executes else ""
    best = "Best so far" if summary.interrupted else "Best"
    if counts["measured"]:
        proof = ", and proved optimal" if summary.optimal else ","
        yield f"{best} of {plural(counts['measured'], f'{kind}trial')}{failed}{proof} in {space}:"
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
        measures = " and ".join(WORDS[x].name for x in MEASURES[summary.objective])
        yield f"{len(summary.pareto)} on the Pareto front of {measures}{rank}."
    if (left := summary.constants["not_resident"]) and not is_model(summary):
        yield f"Not resident, for lack of device memory: {first_few(left, 5)}."
    if shape := summary.notes.get("workgroup_shape"):
        yield f"The file asks for the workgroup {shape}; the config's target decides."
