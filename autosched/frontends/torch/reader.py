"""The way into the PyTorch front end, which works only with the extra `torch`."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from autosched.errors import InputError
from autosched.frontends.program import Program
from autosched.frontends.torch.child import in_child
from autosched.frontends.torch.decode_step import DecodeStep, ExportedStep, weight_file
from autosched.ir.dialect.constants import mark_absent, mark_constants, mark_names
from autosched.ir.dialect.effects import mark_arguments
from autosched.ir.dialect.ranges import RANGE, as_attribute
from autosched.ir.dtypes import dtype_of, shape_of
from autosched.progress import phase

NO_WEIGHTS = "no_weights"
"""Among a program's notes: why its weights were not read."""

_WEIGHT_FILES = ("*.safetensors", "*.safetensors.index.json", "pytorch_model*.bin*")


def model_files(folder: Path, with_weights: bool) -> list[Path]:
    """Return the config of a model's folder, and then the files of its weights."""
    if not folder.is_dir():
        raise InputError(f"{folder}: there is no such folder")
    if not (config := folder / "config.json").is_file():
        raise InputError(f"{folder}: it has no config.json, so it is not the folder of a model")
    patterns = _WEIGHT_FILES if with_weights else ()
    return [config, *sorted(path for pattern in patterns for path in folder.glob(pattern))]


def read_decode_step(step: DecodeStep, with_weights: bool) -> Program:
    """The arguments are the tokens, their positions, the cache, and then the weights."""
    require_extra(step.model, "transformers")
    why_not = None if with_weights else "the config says verify: false"
    if isinstance(step.model, Path) and len(model_files(step.model, True)) == 1:
        why_not = f"{step.model.name} holds no weights"
    phase("exporting a decode step of %s", step.model)
    with TemporaryDirectory(prefix="autosched-") as name:
        folder = Path(name)
        exported: ExportedStep = in_child(
            step.model, "step:export_step", step, None if why_not else folder
        )
        program = _translated(step, exported)
        function, why_not = program.function, why_not or exported.why_no_weights
        first = len(function.args) - len(program.constants) - len(exported.weights)
        if why_not:
            mark_absent(function, dict(enumerate(exported.weights, first)))
            program = replace(program, notes={NO_WEIGHTS: why_not})
        else:
            weights: dict[str, Any] = {}
            for number, name in enumerate(exported.weights):
                type = function.args[first + number].type
                flat = np.fromfile(weight_file(folder, number), dtype_of(type))
                weights[name] = flat.reshape(shape_of(type))
            program = replace(program, constants={**weights, **program.constants})
    mark_constants(function, program.constants)
    mark_names(function, program.names[:first])
    return replace(program, names=program.names[:first])


def _translated(step: DecodeStep, exported: ExportedStep) -> Program:
    import onnx

    from autosched.frontends.onnx.graph import translate
    from autosched.frontends.onnx.sizes import Sizes
    from autosched.frontends.torch.quantization import OPS

    phase("translating the step")
    path, model = Path(step.model), onnx.load_model_from_string(exported.model)
    program = translate(path, model, Sizes(path, model.graph, {}, {}), OPS)
    ranges = (0, exported.vocabulary - 1), (step.context, step.context)
    mark_arguments(program.function, RANGE, dict(enumerate(map(as_attribute, ranges))))
    return program


def require_extra(subject: object, *packages: str) -> None:
    if any(find_spec(name) is None for name in ("torch", "onnx", "onnxscript", *packages)):
        raise InputError(f"{subject}: PyTorch models need an extra: pip install 'autosched[torch]'")
