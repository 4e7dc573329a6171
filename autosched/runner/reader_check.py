"""Checking a model's reader in a worker, so that a crash of onnxruntime costs only that check."""

from pathlib import Path

from autosched.config.config import Config
from autosched.frontends.load import is_onnx
from autosched.frontends.sample import Sample
from autosched.frontends.torch.sample_check import check_sample, unchecked
from autosched.progress import phase
from autosched.reference.onnx_reader import ReaderCheck, check_reader
from autosched.runner.pool import WHOLE, WorkerPool
from autosched.runner.worker import Worker, WorkerError

_SECONDS = 600


def checked_reader(worker: Worker, config: Config, sample: Sample | None) -> ReaderCheck | None:
    """Compare the reference with onnxruntime or PyTorch. Other workloads have no such check."""
    if config.workload.is_pytorch:
        return _against_pytorch(worker, sample)
    model = config.folder / (config.workload.file or "")
    return _against_onnxruntime(worker, model) if is_onnx(model) else None


def _against_onnxruntime(worker: Worker, model: Path) -> ReaderCheck:
    if not model.is_file():
        return ReaderCheck.skipped("the model's file is gone")
    phase("checking the reader against onnxruntime")
    try:
        return worker.call(_check_model, model, timeout=_SECONDS)
    except WorkerError as error:
        return ReaderCheck.skipped(str(error))


def _against_pytorch(worker: Worker, sample: Sample | None) -> ReaderCheck:
    if sample is None:
        return unchecked("the run's copy of PyTorch's results is gone or damaged")
    phase("checking the program against PyTorch")
    try:
        return worker.call(_check_sample, sample, timeout=_SECONDS)
    except WorkerError as error:
        return unchecked(str(error))


def _check_model(pool: WorkerPool, model: Path) -> ReaderCheck:
    return check_reader(model, pool.evaluators[WHOLE].oracle)


def _check_sample(pool: WorkerPool, sample: Sample) -> ReaderCheck:
    return check_sample(sample, pool.evaluators[WHOLE].oracle)
