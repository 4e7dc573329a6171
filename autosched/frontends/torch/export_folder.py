"""The folder in which the exporter hands a model to the reader, and the words that both use."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from autosched.frontends.arrays import read_with_notes, write_with_notes
from autosched.frontends.sample import Sample
from autosched.ir.dtypes import Array

MODEL = "model.onnx"
DOMAIN = "autosched"
"""The ONNX domain of the ops that only this front end writes and reads."""
LARGEST_INTEGER = 127
LEAST_PEAK = 1e-30
"""A row is quantized as if its largest size were at least this, so that zeros stay zeros."""

_CONTENTS, _OTHER_FILES = "contents.npz", "other_files.json"


@dataclass(frozen=True)
class Contents:
    """What the folder holds besides the ONNX model."""

    sample: Sample | None = None
    weights: Sequence[str] = ()
    """The model's last inputs, which are constants. Each has a file, unless none was read."""
    why_no_weights: str | None = None
    ranges: Sequence[tuple[int, int]] = ()
    """Those of the first inputs."""

    def write(self, folder: Path) -> None:
        """Unlike a pickle, this file is safe to read from a run folder of someone else's."""
        arrays, notes = list[Array](), dict(vars(self))
        if sample := self.sample:
            arrays = [*sample.inputs, *sample.outputs]
            notes["sample"] = [len(sample.inputs), sample.tolerances, sample.has_logits]
        write_with_notes(folder / _CONTENTS, {str(n): x for n, x in enumerate(arrays)}, notes)

    @staticmethod
    def read(folder: Path) -> "Contents":
        numbered, notes = read_with_notes(folder / _CONTENTS)
        if notes["sample"]:
            arrays, (count, *rest) = list(numbered.values()), notes["sample"]
            notes["sample"] = Sample(arrays[:count], arrays[count:], *rest)
        return Contents(**notes)


def weight_file(folder: Path, number: int) -> Path:
    return folder / f"{number}.bin"


def write_other_files(folder: Path, digests: Mapping[str, str]) -> None:
    (folder / _OTHER_FILES).write_text(json.dumps(digests))


def other_files_of(folder: Path) -> dict[str, str]:
    """Return the digests of what a user's function has read. Any other export has none."""
    path = folder / _OTHER_FILES
    return json.loads(path.read_text()) if path.exists() else {}
