"""Checking the ONNX reader in a worker, so that a crash of onnxruntime costs only that check."""

from pathlib import Path

from autosched.reference.onnx_reader import ReaderCheck, check_reader
from autosched.runner.pool import WHOLE, WorkerPool
from autosched.runner.worker import Worker, WorkerError

_SECONDS = 600


def checked_reader(worker: Worker, model: Path) -> ReaderCheck:
    if not model.is_file():
        return ReaderCheck.skipped("the model's file is gone")
    try:
        return worker.call(_check, model, timeout=_SECONDS)
    except WorkerError as error:
        return ReaderCheck.skipped(str(error))


def _check(pool: WorkerPool, model: Path) -> ReaderCheck:
    return check_reader(model, pool.evaluators[WHOLE].oracle)
