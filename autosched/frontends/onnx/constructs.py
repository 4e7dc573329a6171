"""Naming what a model holds, finely enough to tell whether an earlier reader got it wrong."""

from collections.abc import Iterator
from typing import Any

import onnx

from autosched.frontends.onnx.external import messages_in
from autosched.reference.onnx_nodes import all_nodes


def constructs_of(model: onnx.ModelProto) -> Iterator[str]:
    """Yield its dtypes, op types and some forms of ops, at any depth."""
    codes = set(map(_dtype_code, messages_in(model)))
    yield from (name for name, code in onnx.TensorProto.DataType.items() if code in codes)
    if model.functions:
        yield "functions"
    for node in all_nodes(model):
        yield node.op_type
        yield from _forms_of(node)


def _dtype_code(message: Any) -> int | None:
    """Return the number of the dtype of a tensor, a value or a cast."""
    if isinstance(message, onnx.TypeProto.Tensor | onnx.TypeProto.SparseTensor):
        return message.elem_type
    if isinstance(message, onnx.AttributeProto) and message.name in ("to", "output_dtype"):
        return message.i
    return message.data_type if isinstance(message, onnx.TensorProto) else None


def _forms_of(node: onnx.NodeProto) -> Iterator[str]:
    attributes = {attribute.name: attribute for attribute in node.attribute}
    if node.op_type == "Clip":
        bounds = [*filter(None, node.input[1:]), *attributes.keys() & {"min", "max"}]
        if len(bounds) < 2:
            yield "Clip with an absent bound"
    elif node.op_type in ("Resize", "Upsample"):
        if "mode" not in attributes or attributes["mode"].s not in (b"linear", b"cubic"):
            yield "nearest Resize"
    elif (level := attributes.get("accuracy_level")) and (level.i == 4 or level.ref_attr_name):
        yield "accuracy_level=4"
