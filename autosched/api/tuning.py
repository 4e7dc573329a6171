"""One run: from a config to its folder."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from optuna.samplers import BaseSampler
from xdsl.dialects import func

from autosched.api import reporting
from autosched.computer import rare_collections
from autosched.config.config import ConfigSource, load_config
from autosched.driver.default_objective import as_begun
from autosched.driver.finished import finished_result
from autosched.driver.preparation import Preparation
from autosched.driver.result import Result
from autosched.driver.run import Progress, run_search
from autosched.errors import InputError
from autosched.objectives.command import Timer
from autosched.progress import phase
from autosched.store.folder import preparing_run

_log = logging.getLogger("autosched")


def tune(
    config: ConfigSource,
    *,
    out: str | Path | None = None,
    trials: int | None = None,
    jobs: int | None = None,
    seed: int | None = None,
    overrides: Mapping[str, Any] | None = None,
    progress: Progress | None = None,
    objective: Timer | str | None = None,
    sampler: BaseSampler | str | None = None,
    report: bool = True,
) -> Result:
    """Search for the best schedule, and write the run folder. Call again to resume or extend.

    `config` is a YAML file, or a mapping of the same shape. `overrides` maps dotted keys to
    values. `progress` is called with the trials done, the trials to do, and the best time.
    `objective` is given the paths of a candidate's files, under the keys `lowered`,
    `scheduled`, `schedule` and `params`, and returns seconds. The key `export` gives its
    exported folder, which is written when it is asked for. `sampler` is any of Optuna's.
    Either may also be a name, as in a config.
    Without `report`, no picture and no `report.html` is made.
    """
    settings: dict[str, Any] = {"search.trials": trials, "search.jobs": jobs, "search.seed": seed}
    if isinstance(sampler, str):
        settings["search.sampler"], sampler = sampler, None
    if isinstance(objective, str):
        settings["objective"], objective = objective, None
    if not isinstance(sampler, BaseSampler | None):
        raise InputError(f"sampler: expected a name, or one such as TPESampler(), not {sampler!r}")
    if not (objective is None or callable(objective)):
        raise InputError(f"objective: expected a name or a function, not {objective!r}")
    given = {key: value for key, value in settings.items() if value is not None}
    loaded = load_config(config, {**(overrides or {}), **given})
    folder, is_plain = loaded.output if out is None else Path(out), not (objective or sampler)
    if not objective:
        loaded = as_begun(loaded, folder)
    with rare_collections():
        if is_plain and (result := finished_result(loaded, folder, _draw if report else None)):
            return result
        with preparing_run(folder) as checkpoints:
            prepared = Preparation(loaded, objective, folder, checkpoints)
        return tune_prepared(prepared, progress, sampler, report)


def tune_prepared(
    prepared: Preparation,
    progress: Progress | None = None,
    sampler: BaseSampler | None = None,
    report: bool = True,
) -> Result:
    """Do the part of `tune` that follows its preparation."""
    return run_search(prepared, _draw if report else None, progress, sampler)


def _draw(folder: Path, scheduled: func.FuncOp | None) -> bool:
    phase("drawing the report")
    try:
        reporting.write_report([folder], None, "png", scheduled)
    except Exception as error:  # The results are on disk, and no picture is worth losing them.
        _log.warning("the results are saved, but the report could not be made: %s", error)
        return False
    return True
