"""Naming what a model holds, finely enough to tell whether an earlier reader got it wrong."""

from collections.abc import Iterator

import onnx

from autosched.frontends.onnx.model import dtype_names_in
from autosched.reference.onnx_nodes import all_nodes


def constructs_of(model: onnx.ModelProto) -> Iterator[str]:
    """Yield its dtypes, op types and some forms of ops, at any depth."""
    yield from dtype_names_in(model)
    if model.functions:
        yield "functions"
    for node in all_nodes(model):
        yield node.op_type
        yield from _forms_of(node)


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
