"""What is asked of a language model, and what its exporter answers. Neither needs PyTorch."""

from dataclasses import dataclass
from pathlib import Path

DTYPES = {"f32": "float32", "f16": "float16", "bf16": "bfloat16", "i8": "float32"}
"""For each dtype of a step, PyTorch's name for that of its activations and its cache."""
TOKENS, POSITIONS = "input_ids", "position_ids"
CACHE = "past_*"
"""The pattern that matches the arguments of the cache."""
DOMAIN = "autosched"
"""The ONNX domain of the ops that only this front end writes and reads."""
LARGEST_INTEGER = 127
LEAST_PEAK = 1e-30
"""A row is quantized as if its largest size were at least this, so that zeros stay zeros."""


@dataclass(frozen=True)
class DecodeStep:
    """One new token for each of `batch` sequences, which have `context` tokens in the cache."""

    model: str | Path
    """A name on the hub, or a folder."""
    context: int
    batch: int
    dtype: str

    @property
    def is_quantized(self) -> bool:
        return self.dtype == "i8"


@dataclass(frozen=True)
class ExportedStep:
    model: bytes
    """An ONNX model. Its last inputs are the weights, so it is the same with and without them."""
    weights: list[str]
    vocabulary: int
    why_no_weights: str | None
    """If there is no such reason, the exporter has written a file for each weight."""


def cache_names(layer: int) -> list[str]:
    return [f"past_key_{layer}", f"past_value_{layer}"]


def weight_file(folder: Path, number: int) -> Path:
    return folder / f"{number}.bin"
