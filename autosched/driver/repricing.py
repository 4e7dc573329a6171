"""Pricing stored trials again, after the device model or a built-in target has changed."""

from collections.abc import Mapping
from dataclasses import replace

from autosched.errors import InputError
from autosched.runner.evaluator import Evaluator
from autosched.schedule.schedule import Schedule
from autosched.store.trial import Measurement, Trial


def repriced(trial: Trial, evaluators: Mapping[str, Evaluator]) -> Trial:
    """Return the trial with the present price of its script. What was measured is kept."""
    old = trial.measurement
    if old.state not in ("complete", "unfit"):
        return trial

    def priced_as(priced: Measurement) -> Trial:
        return replace(trial, measurement=old.with_price(priced))

    def unfit(problem: str) -> Trial:
        return priced_as(Measurement("unfit", occupancy=old.occupancy, problem=problem))

    if trial.task not in evaluators:
        return unfit(f"the program is no longer cut into the task {trial.task}")
    try:
        evaluator, schedule = evaluators[trial.task], Schedule.parse(trial.candidate.script)
        _, priced = evaluator.price(schedule)
    except InputError as error:
        return unfit(f"its schedule no longer applies: {error}")
    if priced.problem:
        return unfit(f"it no longer fits the target: {priced.problem}")
    if evaluator.objective.simulates:  # Where data decides, it runs again to be counted.
        priced = evaluator.measure(schedule, trial.candidate.description)
    return priced_as(priced)
