"""The reference's results, which a run keeps on disk until it has chosen its winner."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter

from autosched.config.workload import Workload
from autosched.digests import text_digest
from autosched.driver.misreads import READER_VERSION
from autosched.errors import InputError
from autosched.frontends.arrays import read_with_notes, write_with_notes
from autosched.ir.dialect.constants import digest_of
from autosched.ir.dtypes import Array
from autosched.progress import phase
from autosched.reference.evaluate import Evaluation
from autosched.reference.oracle import Oracle
from autosched.store.checkpoints import Checkpoints

_SLOW_SECONDS = 1
_WRITTEN_BYTES_PER_SECOND = 50e6
"""An evaluation is kept if it took clearly longer than writing its outputs would."""
_OUTPUTS = "outputs.npz"


class KeptReference:
    """The slow evaluations that make a run's oracle, each under a digest of its inputs."""

    def __init__(self, checkpoints: Checkpoints, fingerprint: str) -> None:
        """`fingerprint` is that of the workload."""
        self._checkpoints, self._key = checkpoints, f"{READER_VERSION} {fingerprint}"
        self._unsaved: dict[str, Evaluation] = {}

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
            if perf_counter() - start > _SLOW_SECONDS + writing:
                evaluations[key_of(inputs)], self._unsaved = evaluation, evaluations
                self._save()
            return evaluation

        oracle = replace(workload, reference=reference).oracle(seed)
        return replace(oracle, subject=replace(oracle.subject, evaluator=workload.reference))

    def allow_saving(self) -> None:
        """Keep the evaluations so far and all later ones, once the folder is known to be ours."""
        self._checkpoints = replace(self._checkpoints, is_read_only=False)
        self._save()

    def _save(self) -> None:
        if self._unsaved and self._checkpoints.keep("reference", self._key, self._write):
            self._unsaved = {}

    def _write(self, folder: Path) -> None:
        arrays, notes = dict[str, Array](), dict[str, object]()
        for key, evaluation in self._unsaved.items():
            arrays |= {f"{key}/{name}": array for name, array in evaluation.outputs.items()}
            notes[key] = vars(evaluation) | {"outputs": list(evaluation.outputs)}
        write_with_notes(folder / _OUTPUTS, arrays, notes)

    def _read(self) -> dict[str, Evaluation]:
        evaluations: dict[str, Evaluation] = {}
        if folder := self._checkpoints.find("reference", self._key):
            with suppress(InputError):  # Another cell of a sweep is replacing it.
                arrays, notes = read_with_notes(folder / _OUTPUTS)
                for key, entry in notes.items():
                    outputs = {name: arrays[f"{key}/{name}"] for name in entry["outputs"]}
                    evaluations[key] = Evaluation(**entry | {"outputs": outputs})
        return evaluations
