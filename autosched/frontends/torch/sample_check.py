"""Checking that a program computes what PyTorch does, and keeping the sample that shows it."""

from pathlib import Path

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import TensorType, f64

from autosched.files import write_file
from autosched.frontends.arrays import as_npz, read_arrays
from autosched.frontends.sample import Sample, relative_error
from autosched.ir.dialect.constants import user_arguments
from autosched.reference.comparison import THERE_AND_HERE, InputSet
from autosched.reference.onnx_reader import ReaderCheck
from autosched.reference.oracle import Oracle

STORED_SAMPLE = Path("run-inputs", "pytorch.npz")

_SHARP = 0.05
"""Logits that differ by more than this make the check weak."""


def check_sample(sample: Sample, oracle: Oracle) -> ReaderCheck:
    """Compare the reference's results with PyTorch's, on the sample's inputs."""
    subject, inputs = oracle.subject, [*sample.inputs, *oracle.inputs[len(sample.inputs) :]]
    ours = InputSet(subject.function, subject.uses, inputs, subject.evaluator(inputs))
    if len(ours.outputs) != len(sample.outputs):
        return _differs(f"it has {len(sample.outputs)} results there, and {len(ours.outputs)} here")
    for name, theirs, tolerance in zip(
        ours.outputs, sample.outputs, sample.tolerances, strict=True
    ):
        if found := ours.mismatch(ours.outputs | {name: theirs}, tolerance, THERE_AND_HERE):
            return _differs(found)
    if not sample.has_logits:
        return ReaderCheck("agrees")
    logits, theirs = ours.outputs["result0"], sample.outputs[0]
    if (logits.argmax(-1) != theirs.argmax(-1)).any():
        return ReaderCheck("agrees", "PyTorch picks another next token, which rounding may explain")
    if (error := relative_error(theirs, logits)) > _SHARP:
        detail = f"PyTorch's logits agree only to {error:.0%}, which rounding may explain"
        return ReaderCheck("agrees", detail)
    return ReaderCheck("agrees")


def unchecked(reason: str) -> ReaderCheck:
    return ReaderCheck("unchecked", f"the program is not checked against PyTorch, since {reason}")


def _differs(difference: str) -> ReaderCheck:
    return ReaderCheck("differs", f"autosched reads the model unlike PyTorch: {difference}")


def write_sample(path: Path, sample: Sample) -> None:
    arrays = {f"arg{number}": array for number, array in enumerate(sample.inputs)}
    arrays |= {f"result{number}": array for number, array in enumerate(sample.outputs)}
    write_file(path, as_npz(arrays | {"tolerances": np.array(sample.tolerances, np.float64)}))


def read_sample(path: Path, function: func.FuncOp, has_logits: bool) -> Sample:
    """Raise InputError if the file is missing or damaged."""
    arguments, results = user_arguments(function), function.function_type.outputs.data
    types = {f"arg{argument.index}": argument.type for argument in arguments}
    types |= {f"result{number}": type for number, type in enumerate(results)}
    *arrays, tolerances = read_arrays(path, types | {"tolerances": TensorType(f64, [len(results)])})
    return Sample(
        arrays[: len(arguments)], arrays[len(arguments) :], tolerances.tolist(), has_logits
    )
