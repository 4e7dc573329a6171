"""PyTorch's ONNX exporter, with each node named after its module."""

import ast
import logging
import warnings
from collections.abc import Sequence
from typing import Any

import onnx
import onnx_ir
import torch
from onnxscript import opset18

from autosched.frontends.torch.child import root_cause

OPSET = 23
"""The one for which the exporter joins the nodes of an RMS norm."""
_SCOPES = "pkg.torch.onnx.name_scopes"


def convert(
    model: torch.nn.Module | torch.export.ExportedProgram, *inputs: Any, **options: Any
) -> torch.onnx.ONNXProgram:
    log = logging.getLogger("torch.onnx")
    level = log.level
    log.setLevel(logging.ERROR)  # It warns of each optional package that is missing.
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                model, inputs, opset_version=OPSET, optimize=False, verbose=False, **options
            )
    except torch.onnx.OnnxExporterError as error:
        raise ValueError(f"PyTorch cannot export it: {root_cause(error)}") from None
    finally:
        log.setLevel(level)
    assert program is not None
    return program


def optimize(program: torch.onnx.ONNXProgram, root: str = "") -> None:
    """Simplify the model, and name its nodes by their module's path below `root`."""
    program.optimize()
    for node in program.model.graph:
        node.name = _module_of(node).removeprefix(root).lstrip(".")


def _module_of(node: onnx_ir.Node) -> str:
    """The scopes of a node are the modules around it, and then its own name."""
    scopes = ast.literal_eval(node.metadata_props.get(_SCOPES, "[]"))
    return scopes[-2] if len(scopes) > 1 else ""


def graph_of(
    module: torch.nn.Module, inputs: Sequence[torch.Tensor], root: str, **options: Any
) -> onnx.GraphProto:
    """Export a module without data. The weights that it uses become the graph's last inputs.

    They and the nodes are named by their paths below the submodule `root`.
    """
    table = {torch.ops.aten.linear.default: _linear}
    program = convert(module.eval(), *inputs, custom_translation_table=table, **options)
    graph = program.model.graph
    weights = {
        **dict(module.named_parameters(remove_duplicate=False)),
        **dict(module.named_buffers(remove_duplicate=False)),
    }
    for name in list(graph.initializers):
        if name in weights:
            value = graph.initializers.pop(name)
            value.const_value, value.name = None, name.removeprefix(f"{root}.")
            if value.uses():
                graph.inputs.append(value)
    optimize(program, root)
    return program.model_proto.graph


def _linear(input: Any, weight: Any, bias: Any = None) -> Any:
    """PyTorch's own translation would transpose the weights, in each call."""
    product: Any = opset18.Einsum(input, weight, equation="...k,nk->...n")
    return product if bias is None else opset18.Add(product, bias)
