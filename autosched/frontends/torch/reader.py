"""The entry point of the PyTorch front end, which needs the extra `torch`."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from xdsl.dialects import func

from autosched.errors import InputError
from autosched.frontends.program import Program
from autosched.frontends.torch.child import in_child, in_this_process
from autosched.frontends.torch.export_folder import MODEL, Contents, other_files_of, weight_file
from autosched.frontends.torch.sources import IN_MEMORY, DecodeStep, ProgramFunction
from autosched.ir.dialect.constants import mark_absent, mark_constants, mark_names
from autosched.ir.dialect.effects import mark_arguments
from autosched.ir.dialect.ranges import RANGE, as_attribute
from autosched.ir.dtypes import Array, dtype_of, shape_of
from autosched.progress import phase

NO_WEIGHTS = "no_weights"
"""Among a program's notes: why its weights were not read."""


def read_torch(source: object, folder: Path | None = None) -> Program:
    """`source` is a `DecodeStep`, a `ProgramFunction` or an `ExportedProgram`.

    A `folder` holds its export already, which is then only translated.
    """
    if folder is None:
        with TemporaryDirectory(prefix="autosched-") as scratch:
            export_torch(source, Path(scratch))
            return read_torch(source, Path(scratch))
    phase("translating %s", _name_of(source))
    return replace(_translated(_name_of(source), folder), other_files=other_files_of(folder))


def _name_of(source: object) -> str:
    return str(source) if isinstance(source, DecodeStep | ProgramFunction) else IN_MEMORY


def export_torch(source: object, folder: Path) -> None:
    name = _name_of(source)
    packages = ["torch", "onnx", "onnxscript"]
    if isinstance(source, DecodeStep):
        packages.append("transformers")
    if isinstance(source, DecodeStep | ProgramFunction):
        source.files()  # What is wrong with a path shows before PyTorch is loaded.
    if not all(map(find_spec, packages)):
        raise InputError(f"{name}: PyTorch models need an extra: pip install 'autosched[torch]'")
    phase("exporting %s with PyTorch", name)
    if isinstance(source, DecodeStep):
        in_child(name, "step:export_step", source, folder)
    elif isinstance(source, ProgramFunction):
        in_child(name, "programs:export_function", source, folder)
    else:
        in_this_process(name, "programs:export_program", source, folder)


def _translated(name: str, folder: Path) -> Program:
    from autosched.frontends.onnx.graph import translate
    from autosched.frontends.onnx.model import load_model
    from autosched.frontends.onnx.sizes import Sizes
    from autosched.frontends.torch.quantization import OPS

    contents, model = Contents.read(folder), load_model(folder / MODEL)
    program = translate(Path(name), model, Sizes(Path(name), model.graph, {}, {}), OPS)
    function, count = program.function, len(program.names) - len(contents.weights)
    program = replace(program, names=program.names[:count], sample=contents.sample)
    weights = dict(enumerate(contents.weights, count))
    if contents.why_no_weights:
        mark_absent(function, weights)
        program = replace(program, notes={NO_WEIGHTS: contents.why_no_weights})
    else:
        program = replace(
            program, constants={**_read(folder, function, weights), **program.constants}
        )
    mark_constants(function, program.constants)
    mark_names(function, program.names)
    mark_arguments(function, RANGE, dict(enumerate(map(as_attribute, contents.ranges))))
    return program


def _read(folder: Path, function: func.FuncOp, weights: dict[int, str]) -> dict[str, Array]:
    """`weights` names arguments by their numbers."""
    types = [function.args[number].type for number in weights]
    return {
        name: np.fromfile(weight_file(folder, number), dtype_of(type)).reshape(shape_of(type))
        for number, (name, type) in enumerate(zip(weights.values(), types, strict=True))
    }
