"""The folder in which the exporter hands a model to the reader, and the words that both use."""

import pickle
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from autosched.frontends.sample import Sample

MODEL = "model.onnx"
DOMAIN = "autosched"
"""The ONNX domain of the ops that only this front end writes and reads."""
LARGEST_INTEGER = 127
LEAST_PEAK = 1e-30
"""A row is quantized as if its largest size were at least this, so that zeros stay zeros."""

_CONTENTS = "contents.pickle"


@dataclass(frozen=True)
class Contents:
    """What the folder holds besides the ONNX model. It is written last."""

    sample: Sample | None = None
    weights: Sequence[str] = ()
    """The model's last inputs, which are constants. Each has a file, unless none was read."""
    why_no_weights: str | None = None
    ranges: Sequence[tuple[int, int]] = ()
    """Those of the first inputs."""

    def write(self, folder: Path) -> None:
        (folder / _CONTENTS).write_bytes(pickle.dumps(self))

    @staticmethod
    def read(folder: Path) -> "Contents":
        return pickle.loads((folder / _CONTENTS).read_bytes())


def is_exported(folder: Path) -> bool:
    return (folder / _CONTENTS).exists()


def weight_file(folder: Path, number: int) -> Path:
    return folder / f"{number}.bin"
