"""Partitioning a new run's program, with its cut kept until the run's journal has it."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import TypeAdapter
from xdsl.dialects import func

from autosched.config.config import Config
from autosched.driver.misreads import READER_VERSION
from autosched.errors import InputError
from autosched.files import read_bytes
from autosched.ir.dialect.constants import CONSTANT, marked
from autosched.objectives.base import Objective
from autosched.objectives.device import MODEL_VERSION
from autosched.partition.partition import Attempt, Partition, partition
from autosched.partition.pieces import is_cut_of
from autosched.store.checkpoints import Checkpoints
from autosched.store.schema import MAX_BYTES

_ATTEMPT, _FILE = TypeAdapter(Attempt), "attempt.json"


def partition_with_checkpoint(
    function: func.FuncOp,
    fingerprint: str,
    config: Config,
    objective: Objective,
    checkpoints: Checkpoints,
) -> Partition:
    """Go on from the last attempt that is kept for the workload with this fingerprint."""
    settings = (x.model_dump_json() for x in (config.workload, config.target, config.space))
    key = json.dumps([READER_VERSION, MODEL_VERSION, fingerprint, *settings, objective.name])
    earlier = None
    if folder := checkpoints.find("cut", key):
        with suppress(InputError):  # Another cell of a sweep is replacing it.
            earlier = _ATTEMPT.validate_json(read_bytes(folder / _FILE, MAX_BYTES))

    def keep(attempt: Attempt) -> None:
        checkpoints.keep("cut", key, partial(_write, attempt))

    constants = len(marked(function, CONSTANT))
    earlier = earlier if earlier and is_cut_of(function, earlier.cut) else None
    return partition(function, constants, config.space, objective, earlier=earlier, on_cut=keep)


def _write(attempt: Attempt, folder: Path) -> None:
    (folder / _FILE).write_bytes(_ATTEMPT.dump_json(attempt))
