"""What can be exported: a decode step of a language model, or the program of a user's function."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autosched.errors import InputError

DTYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16", "i8": "float32"}
"""For each dtype of a step, PyTorch's name for that of its activations and its cache."""
CACHE = "past_*"
"""The pattern that matches the arguments of a step's cache."""
IN_MEMORY = "<ExportedProgram>"
"""What stands for such an object in messages, and in a run's `config.yaml`."""

_WEIGHT_FILES = ("*.safetensors", "*.safetensors.index.json", "pytorch_model*.bin*")
_CODE_AND_DATA = {".py", ".pt", ".pth", ".pt2", ".ckpt", ".safetensors", ".bin", ".npy", ".npz"}


@dataclass(frozen=True)
class DecodeStep:
    """One new token for each of `batch` sequences, which have `context` tokens in the cache."""

    model: str | Path
    """A name on the hub, or a folder."""
    context: int
    batch: int
    dtype: str
    wants_weights: bool = True

    def __str__(self) -> str:
        return str(self.model)

    @property
    def is_quantized(self) -> bool:
        return self.dtype == "i8"

    @property
    def settings(self) -> list[object]:
        """All that decides the program, besides the files."""
        on_hub = [] if isinstance(self.model, Path) else [self.model, self.wants_weights]
        return [*on_hub, self.context, self.batch, self.dtype]

    def files(self) -> list[Path]:
        """Return the config in the model's folder, and then the weights that are to be read."""
        if not isinstance(folder := self.model, Path):
            return []
        if not folder.is_dir():
            raise InputError(f"{folder}: there is no such folder; expected that of a model")
        if not (config := folder / "config.json").is_file():
            raise InputError(f"{folder}: it has no config.json, so it is not a model's folder")
        patterns = _WEIGHT_FILES if self.wants_weights else ()
        return [config, *sorted(path for pattern in patterns for path in folder.glob(pattern))]


@dataclass(frozen=True)
class ProgramFunction:
    """A function of the user's that returns an `ExportedProgram`."""

    path: Path
    name: str
    sizes: Mapping[str, Any]
    dtype: str

    def __str__(self) -> str:
        return str(self.path)

    @property
    def settings(self) -> list[object]:
        return [self.name, sorted(self.sizes.items()), self.dtype]

    def files(self) -> list[Path]:
        """Return the function's file, and then the code and the data beside it."""
        if not self.path.is_file():
            raise InputError(f"{self.path}: there is no such file")
        beside = (x for x in self.path.parent.iterdir() if x.suffix in _CODE_AND_DATA)
        return [self.path, *sorted(x for x in beside if x.is_file() and x != self.path)]
