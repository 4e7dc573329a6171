"""The reference's results, which a run keeps on disk until it has chosen its winner."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter

from autosched.config.workload import Workload
from autosched.digests import text_digest
from autosched.errors import InputError
from autosched.frontends.arrays import read_with_notes, write_with_notes
from autosched.ir.dialect.constants import digest_of
from autosched.ir.dtypes import Array
from autosched.progress import phase
from autosched.reference.evaluate import Evaluation
from autosched.reference.oracle import Oracle
from autosched.store.checkpoints import Checkpoints, is_slow_since

_WRITTEN_BYTES_PER_SECOND = 50e6
"""An evaluation is kept if it took clearly longer than writing its outputs would."""
_OUTPUTS = "outputs.npz"


class KeptReference:
    """The slow evaluations that make a run's oracle, each under a digest of its inputs."""

    def __init__(self, checkpoints: Checkpoints, fingerprint: str) -> None:
        """`fingerprint` is that of the workload."""
        self._checkpoints, self._key = checkpoints, fingerprint

    def oracle(self, workload: Workload, seed: int) -> Oracle:
        """Return the workload's oracle. The reference runs only on inputs that are not kept."""
        evaluations = self._read()
        if not evaluations:
            phase("running the reference")

        def key_of(inputs: Sequence[Array]) -> str:
            own = inputs[: len(inputs) - len(workload.constants)]  # The fingerprint has the rest.
            return text_digest(" ".join(map(digest_of, own)))

        def reference(inputs: Sequence[Array]) -> Evaluation:
            if evaluations and (kept := evaluations.get(key_of(inputs))):
                return kept
            start, evaluation = perf_counter(), workload.reference(inputs)
            writing = sum(x.nbytes for x in evaluation.outputs.values()) / _WRITTEN_BYTES_PER_SECOND
            if is_slow_since(start + writing):
                evaluations[key_of(inputs)] = evaluation
                write = partial(_write, evaluations)
                self._checkpoints.keep_once_allowed("reference", self._key, write)
            return evaluation

        oracle = replace(workload, reference=reference).oracle(seed)
        return replace(oracle, subject=replace(oracle.subject, evaluator=workload.reference))

    def _read(self) -> dict[str, Evaluation]:
        evaluations: dict[str, Evaluation] = {}
        if folder := self._checkpoints.find("reference", self._key):
            with suppress(InputError):  # Another cell of a sweep is replacing it.
                arrays, notes = read_with_notes(folder / _OUTPUTS)
                for key, entry in notes.items():
                    outputs = {name: arrays[f"{key}/{name}"] for name in entry["outputs"]}
                    evaluations[key] = Evaluation(**entry | {"outputs": outputs})
        return evaluations


def _write(evaluations: Mapping[str, Evaluation], folder: Path) -> None:
    arrays, notes = dict[str, Array](), dict[str, object]()
    for key, evaluation in evaluations.items():
        arrays |= {f"{key}/{name}": array for name, array in evaluation.outputs.items()}
        notes[key] = vars(evaluation) | {"outputs": list(evaluation.outputs)}
    write_with_notes(folder / _OUTPUTS, arrays, notes)
