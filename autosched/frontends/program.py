"""What a front end is asked for, and what it gives: a function, with its constant data apart."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from autosched.frontends.sample import Sample
from autosched.ir.dtypes import Array, Shape


@dataclass(frozen=True)
class Request:
    """Which program of a file is wanted, and at which sizes."""

    function: str | None = None
    sizes: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """Of ONNX's named dimensions, or the values of an MLIR function's integer arguments."""
    shapes: Mapping[str, Shape] = field(default_factory=dict[str, Shape])
    seen: Mapping[str, Shape] = field(default_factory=dict[str, Shape])
    """The shapes of the inputs at hand. They bind what `sizes` and `shapes` leave open."""
    every: bool = False
    """With no function named: all of them, and not the only entry point."""
    values: bool = True
    """Whether a stored program must have its `constants.npz`."""


@dataclass(frozen=True)
class Program:
    function: func.FuncOp
    constants: Mapping[str, Array] = field(default_factory=dict[str, Array])
    """The values of the function's last arguments, in order, by the names that the file gave.
    Constants whose values were not read come before them."""
    notes: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """What the file says besides the computation, for `result.json`."""
    inline: frozenset[str] = frozenset()
    """The constants that stood in the text of an MLIR file."""
    module: ModuleOp | None = None
    """That file, which may hold a schedule too."""
    names: Sequence[str] = ()
    """The first arguments' own names, such as those of an ONNX model's inputs."""
    sample: Sample | None = None
    """A call of the model in PyTorch."""
    fingerprint: str | None = None
    """Given if it was taken before the function was printed and read back."""
    other_files: Mapping[str, str] = field(default_factory=dict[str, str])
    """What a `torch` function has read, as `torch.other_files.noting_files` gives it."""
