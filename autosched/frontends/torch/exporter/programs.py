"""Exporting a user's own `ExportedProgram`, at the sizes of its example inputs."""

from pathlib import Path
from typing import Any

import onnx_ir
import torch
from torch import Tensor
from torch.export import ExportedProgram
from torch.export.graph_signature import ConstantArgument, OutputKind
from torch.utils._pytree import tree_leaves, tree_map_only

from autosched.frontends.sample import HALF_TOLERANCE, TOLERANCE, Sample
from autosched.frontends.torch.export_folder import MODEL, Contents, write_other_files
from autosched.frontends.torch.exporter.conversion import convert, optimize
from autosched.frontends.torch.exporter.tensors import as_numpy
from autosched.frontends.torch.other_files import noting_files
from autosched.frontends.torch.sources import ProgramFunction
from autosched.frontends.user_code import user_function


def export_function(source: ProgramFunction, folder: Path) -> None:
    torch.manual_seed(0)  # Random weights are then the same in each run.
    with (
        noting_files(source.path.parent) as other_files,
        user_function(source.path, source.name, source.sizes, source.dtype) as function,
    ):
        program = function()
    if not isinstance(program, ExportedProgram):
        raise ValueError(
            f"{source.name} returns a {type(program).__name__}; "
            "expected the ExportedProgram that torch.export.export gives"
        )
    export_program(program, folder)
    write_other_files(folder, other_files)


def export_program(program: ExportedProgram, folder: Path) -> None:
    if program.example_inputs is None:
        raise ValueError("it has no example inputs, which give its sizes")
    for spec in program.graph_signature.output_specs:
        if isinstance(spec.arg, ConstantArgument) and spec.arg.value is not None:
            raise ValueError(f"it returns the constant {spec.arg.value!r}; return only tensors")
    converted = convert(program)
    _check_is_pure(converted.exported_program or program)
    args, kwargs = tree_map_only(Tensor, _informative, program.example_inputs)
    inputs = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
    if len(inputs) != len(converted.model.graph.inputs):
        raise ValueError("only its tensors may be dynamic, and not its other arguments")
    for value, example in zip(converted.model.graph.inputs, inputs, strict=True):
        value.shape = onnx_ir.Shape(example.shape)
    optimize(converted)
    _restore_input_names(converted.model.graph)
    converted.save(folder / MODEL, external_data=True)
    with torch.no_grad():
        results = [x for x in tree_leaves(program.module()(*args, **kwargs)) if x is not None]
    outputs = [x for x in map(torch.as_tensor, results) if x.numel()]
    tensors = (*inputs, *outputs, *program.parameters())
    has_halves = any(x.dtype in (torch.float16, torch.bfloat16) for x in tensors)
    tolerances = [HALF_TOLERANCE if has_halves else TOLERANCE] * len(outputs)
    Contents(Sample([*map(as_numpy, inputs)], [*map(as_numpy, outputs)], tolerances)).write(folder)


def _check_is_pure(program: ExportedProgram) -> None:
    for spec in program.graph_signature.output_specs:
        if spec.kind != OutputKind.USER_OUTPUT and spec.target:
            raise ValueError(
                f"it changes '{spec.target}' in place, and a call must be a pure function; "
                "return the new value, or export a model in eval() mode"
            )


def _restore_input_names(graph: onnx_ir.Graph) -> None:
    """Where an argument is returned as it is, the exporter gives its name to the output."""
    outputs = {value.name: value for value in graph.outputs}
    for value in graph.inputs:
        name = str(value.name).removesuffix("_orig")
        if name != value.name and name in outputs:
            outputs[name].name, value.name = f"{name}.returned", name


def _informative(example: Tensor) -> Any:
    """Replace floats that are all equal, or not finite, since they would make a weak check."""
    if not example.is_floating_point() or not example.numel():
        return example
    if example.isfinite().all() and example.min() < example.max():
        return example
    generator = torch.Generator().manual_seed(0)
    return torch.rand(example.shape, generator=generator).to(example)
