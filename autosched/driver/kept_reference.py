"""The reference's results, which a run keeps on disk until it has chosen its winner."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import perf_counter

from autosched.config.workload import Workload
from autosched.digests import text_digest
from autosched.errors import InputError
from autosched.files import write_file
from autosched.frontends.arrays import as_npz, open_npz, read_member
from autosched.ir.dialect.constants import digest_of
from autosched.ir.dtypes import Array
from autosched.reference.evaluate import Evaluation
from autosched.reference.oracle import Oracle

_SLOW_SECONDS = 1
_WRITTEN_BYTES_PER_SECOND = 50e6
"""An evaluation is kept if it took clearly longer than writing its outputs would."""
_INDEX = "index.json"


class KeptReference:
    """The slow evaluations that made a run's oracle, each under a digest of its inputs."""

    def __init__(self) -> None:
        self.evaluations: dict[str, Evaluation] = {}
        self.has_new = False
        """Whether any was computed, and not read."""

    def oracle(self, workload: Workload, seed: int) -> Oracle:
        """Return the workload's oracle. The reference runs only on inputs that are not kept."""

        def key_of(inputs: Sequence[Array]) -> str:
            own = inputs[: len(inputs) - len(workload.constants)]  # The program has their digests.
            return text_digest(" ".join(map(digest_of, own)))

        def reference(inputs: Sequence[Array]) -> Evaluation:
            if self.evaluations and (kept := self.evaluations.get(key_of(inputs))):
                return kept
            start, evaluation = perf_counter(), workload.reference(inputs)
            writing = sum(x.nbytes for x in evaluation.outputs.values()) / _WRITTEN_BYTES_PER_SECOND
            if perf_counter() - start > _SLOW_SECONDS + writing:
                self.evaluations[key_of(inputs)], self.has_new = evaluation, True
            return evaluation

        oracle = replace(workload, reference=reference).oracle(seed)
        return replace(oracle, subject=replace(oracle.subject, evaluator=workload.reference))

    def write(self, path: Path, program: str) -> None:
        """`program` is the digest of the run's `program.mlir`."""
        arrays, index = dict[str, Array](), dict[str, object]()
        for key, evaluation in self.evaluations.items():
            arrays |= {f"{key}/{name}": array for name, array in evaluation.outputs.items()}
            dtypes = {name: array.dtype.name for name, array in evaluation.outputs.items()}
            index[key] = vars(evaluation) | {"outputs": dtypes}
        write_file(path, as_npz(arrays | {_INDEX: json.dumps({program: index}, default=int)}))

    def read(self, path: Path, program: str) -> None:
        """Take the evaluations of this program. A missing or damaged file has none."""
        with suppress(InputError, KeyError), open_npz(path, "it") as archive:
            index = json.loads(read_member(archive, f"{_INDEX}.npy").item())
            for key, entry in index[program].items():
                # An .npz file has no name for bfloat16, and holds it as raw bytes.
                outputs = {
                    name: read_member(archive, f"{key}/{name}.npy").view(dtype)
                    for name, dtype in entry["outputs"].items()
                }
                self.evaluations[key] = Evaluation(**entry | {"outputs": outputs})
