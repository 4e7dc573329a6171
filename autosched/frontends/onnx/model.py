"""Loading an ONNX file, and the arrays in it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from autosched.errors import InputError, cause, first_line
from autosched.files import read_bytes
from autosched.formatting import format_bytes
from autosched.frontends.onnx.external import load_external_data
from autosched.frontends.onnx.inlining import inline_functions
from autosched.ir.dtypes import Array

MAX_BYTES = 1 << 31
"""Protobuf's own limit. Larger models keep their weights in other files."""


def load_model(path: Path) -> onnx.ModelProto:
    """With its external data read, and its own functions inlined."""
    model = parse_model(path)
    load_external_data(path, model)
    try:
        return inline_functions(model) if model.functions else model
    except Exception as error:
        raise InputError(f"{path}: cannot inline its functions: {first_line(error)}") from None


def parse_model(path: Path) -> onnx.ModelProto:
    """Return the model as its file has it, without its external data."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: an ONNX file is at most {format_bytes(MAX_BYTES)}")
        content = read_bytes(path, MAX_BYTES)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot read it: {cause(error)}") from None
    if content.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: this is a Git LFS pointer; fetch the model with git lfs pull")
    broken = f"{path}: this is not an ONNX model, or it is damaged or cut short"
    try:
        model = onnx.load_model_from_string(content)
    except Exception:  # Protobuf has many kinds.
        raise InputError(broken) from None
    if not model.graph.output or (model.ir_version >= 3 and not model.opset_import):
        raise InputError(f"{broken}: it has no outputs, or names no opset")
    if any(isinstance(name, bytes) for name in _names(model.graph)):
        raise InputError(f"{broken}: a name is not UTF-8")
    return model


def _names(graph: onnx.GraphProto) -> Iterator[object]:
    yield from initializers_of(graph)
    for info in (*graph.input, *graph.output):
        yield from (info.name, *(dim.dim_param for dim in info.type.tensor_type.shape.dim))
    for node in graph.node:
        yield from (node.name, node.op_type, node.domain, *node.input, *node.output)
        for attribute in node.attribute:
            yield from _names(attribute.g)


def dtype_for(code: int) -> np.dtype[Any]:
    try:
        return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        raise ValueError(f"{code} is the number of no ONNX dtype") from None


def tensor_data(tensor: onnx.TensorProto | onnx.SparseTensorProto) -> Array:
    if isinstance(tensor, onnx.TensorProto):
        return onnx.numpy_helper.to_array(tensor)
    values, indices = tensor_data(tensor.values), tensor_data(tensor.indices)
    dense = np.zeros(tuple(tensor.dims), values.dtype)
    (dense.reshape(-1) if indices.ndim == 1 else dense)[tuple(np.atleast_2d(indices.T))] = values
    return dense


def initializers_of(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto | onnx.SparseTensorProto]:
    return {
        **{tensor.name: tensor for tensor in graph.initializer},
        **{tensor.values.name: tensor for tensor in graph.sparse_initializer},
    }
