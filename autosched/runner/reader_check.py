"""Checking a model's reader in a worker, so that a crash of onnxruntime costs only that check."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from autosched.config.config import Config
from autosched.frontends.load import is_onnx
from autosched.frontends.sample import Sample
from autosched.frontends.torch.sample_check import check_sample, unchecked
from autosched.ir.analysis.memo import read_only
from autosched.progress import phase
from autosched.reference.onnx_reader import ReaderCheck, check_reader
from autosched.reference.oracle import Oracle
from autosched.runner.pool import WHOLE, WorkerPool
from autosched.runner.worker import Worker, WorkerError
from autosched.store.kept import Kept

_SECONDS = 600

_Check = Callable[[Oracle], ReaderCheck]


class OutsideJudge(NamedTuple):
    """onnxruntime or PyTorch, with whose results those of the reference are compared."""

    name: str
    check: _Check
    skipped: Callable[[str], ReaderCheck]

    @staticmethod
    def of(config: Config, sample: Sample | None) -> "OutsideJudge | None":
        """Other workloads than models have none."""
        if config.workload.is_pytorch:
            return OutsideJudge("PyTorch", partial(_check_sample, sample), unchecked)
        if is_onnx(model := config.folder / (config.workload.file or "")):
            return OutsideJudge("onnxruntime", partial(_check_model, model), ReaderCheck.skipped)
        return None

    def start(self, pool: WorkerPool, worker: Worker) -> None:
        """Have a worker of the run's pool begin, so that `verdict` only waits for it."""
        if not _kept(pool).find():
            worker.call_ahead(_run, self.check)

    def verdict(self, pool: WorkerPool, worker: Worker) -> ReaderCheck:
        if found := _kept(pool).find():
            return found
        phase("checking the program against %s", self.name)
        try:
            return worker.call(_run, self.check, timeout=_SECONDS)
        except WorkerError as error:
            return self.skipped(str(error))


def _run(pool: WorkerPool, check: _Check) -> ReaderCheck:
    with read_only():
        oracle = pool.evaluators[WHOLE].oracle
        return _kept(pool).keeping(partial(check, oracle), lambda x: x.state == "agrees")


def _kept(pool: WorkerPool) -> Kept[ReaderCheck]:
    return pool.finals.step(ReaderCheck, "judge")


def _check_model(model: Path, oracle: Oracle) -> ReaderCheck:
    if not model.is_file():
        return ReaderCheck.skipped("the model's file is gone")
    return check_reader(model, oracle)


def _check_sample(sample: Sample | None, oracle: Oracle) -> ReaderCheck:
    if sample is None:
        return unchecked("the run's copy of PyTorch's results is gone or damaged")
    return check_sample(sample, oracle)
