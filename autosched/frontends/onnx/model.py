"""Loading an ONNX file, and binding the shapes of its inputs."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from autosched.errors import InputError, cause, suggest
from autosched.files import read_bytes
from autosched.formatting import format_bytes
from autosched.frontends.onnx.external import load_external_data
from autosched.frontends.onnx.inlining import inline_functions
from autosched.frontends.onnx.values import Value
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


def first_line(error: Exception) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def dtype_for(code: int) -> np.dtype[Any]:
    try:
        return np.dtype(onnx.helper.tensor_dtype_to_np_dtype(code))
    except KeyError:
        raise ValueError(f"{code} is the number of no ONNX dtype") from None


def array_of(tensor: onnx.TensorProto | onnx.SparseTensorProto) -> Array:
    if isinstance(tensor, onnx.TensorProto):
        return onnx.numpy_helper.to_array(tensor)
    values, indices = array_of(tensor.values), array_of(tensor.indices)
    dense = np.zeros(tuple(tensor.dims), values.dtype)
    (dense.reshape(-1) if indices.ndim == 1 else dense)[tuple(np.atleast_2d(indices.T))] = values
    return dense


def initializers_of(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto | onnx.SparseTensorProto]:
    return {
        **{tensor.name: tensor for tensor in graph.initializer},
        **{tensor.values.name: tensor for tensor in graph.sparse_initializer},
    }


def inputs_of(
    path: Path,
    graph: onnx.GraphProto,
    sizes: Mapping[str, int],
    shapes: Mapping[str, Sequence[int]],
) -> list[Value]:
    """A shape that is given also binds the names of its dimensions, for the other inputs."""
    constant = initializers_of(graph)
    inputs = [info for info in graph.input if info.name not in constant]
    keys = {f"arg{n}": n for n in range(len(inputs))} | {x.name: n for n, x in enumerate(inputs)}
    stated = [_stated_shape(path, info) for info in inputs]
    names = list(dict.fromkeys(n for shape in stated for n in shape or () if isinstance(n, str)))
    for name in sizes:
        if name not in names:
            hint = suggest(name, names) if names else "it names none"
            raise InputError(f"{path}: sizes: the model has no dimension '{name}'; {hint}")
    bound = dict(sizes)
    for key, shape in shapes.items():
        if key not in keys:
            raise InputError(f"{path}: shapes: there is no input '{key}'; {suggest(key, keys)}")
        old = stated[keys[key]]
        for size, given in zip(old or (), shape, strict=False):
            if isinstance(size, str):
                bound.setdefault(size, given)
        known = (
            list(shape)
            if old is None
            else [bound.get(n, n) if isinstance(n, str) else n for n in old]
        )
        if len(known) != len(shape) or any(
            a not in (None, b) for a, b in zip(known, shape, strict=True)
        ):
            raise InputError(
                f"{path}: shapes: {key} is {_shown(known)}, and cannot be {list(shape)}"
            )
        stated[keys[key]] = list(shape)
    if unbound := [name for name in names if name not in bound]:
        example = ", ".join(f"{name}: 1" for name in unbound)
        raise InputError(
            f"{path}: no size is given for {', '.join(map(repr, unbound))}; "
            f"set it in a config, as in workload.sizes: {{{example}}}"
        )
    values: list[Value] = []
    for number, (info, shape) in enumerate(zip(inputs, stated, strict=True)):
        if shape is None or None in shape:
            raise InputError(
                f"{path}: the input '{info.name}' has the shape {_shown(shape)}; "
                f"give it in a config, as workload.shapes.arg{number}"
            )
        extents = tuple(bound[n] if isinstance(n, str) else n or 0 for n in shape)
        if min(extents, default=1) < 1:
            raise InputError(f"{path}: the input '{info.name}' has a size of {min(extents)}")
        values.append(Value(dtype_for(info.type.tensor_type.elem_type), extents, name=info.name))
    return values


def _stated_shape(path: Path, info: onnx.ValueInfoProto) -> list[int | str | None] | None:
    type = info.type.tensor_type
    if type.elem_type not in onnx.helper.get_all_tensor_dtypes():
        raise InputError(f"{path}: the input '{info.name}' is no tensor, which is not supported")
    if not type.HasField("shape"):
        return None
    return [
        dim.dim_value
        if dim.HasField("dim_value") and dim.dim_value >= 0
        else dim.dim_param.strip("?") or None
        for dim in type.shape.dim
    ]


def _shown(shape: Sequence[int | str | None] | None) -> str:
    return "[…]" if shape is None else f"[{', '.join('?' if n is None else str(n) for n in shape)}]"
