"""Inlining the functions that a model defines for itself.

The onnx package's inliner renames values. It drops the defaults of attributes, and knows one opset
for a whole model, so each call first gets a copy of its function in which those are settled.
"""

from collections.abc import Iterable, Mapping

import onnx
import onnx.inliner

from autosched.reference.onnx_nodes import nodes_in

MAX_INLINED_NODES = 100_000
STANDARD_DOMAINS = ("", "ai.onnx")

_OPSET = "autosched.opset"
"""The key under which an inlined node notes the opset of its function."""


def inline_functions(model: onnx.ModelProto) -> onnx.ModelProto:
    """Raises ValueError, or whatever the onnx package raises. The given model is changed."""
    functions = {(f.domain, f.name, f.overload): f for f in model.functions}
    copies: list[onnx.FunctionProto] = []
    pending = [(node, tuple[object, ...]()) for node in nodes_in(model.graph.node)]
    budget = MAX_INLINED_NODES
    while pending:
        call, callers = pending.pop()
        if (function := functions.get(key := (call.domain, call.op_type, call.overload))) is None:
            continue
        if key in callers:
            raise ValueError(f"{call.op_type} is recursive")
        copies.append(copy := _bound(function, call))
        copy.overload = call.overload = str(len(copies))
        nodes = list(nodes_in(copy.node))
        pending += [(node, (*callers, key)) for node in nodes]
        if (budget := budget - len(nodes)) < 0:
            raise ValueError(f"calls expand past the limit of {MAX_INLINED_NODES} nodes")
    del model.functions[:]
    model.functions.extend(copies)
    return onnx.inliner.inline_local_functions(model)


def _bound(function: onnx.FunctionProto, call: onnx.NodeProto) -> onnx.FunctionProto:
    """Return a copy that has the call's attributes, and whose nodes each note their opset."""
    copy = onnx.FunctionProto()
    copy.CopyFrom(function)
    bind_attributes(copy, {a.name: a for a in (*function.attribute_proto, *call.attribute)})
    if (opset := standard_opset(function.opset_import)) is not None:
        for node in nodes_in(copy.node):
            if all(entry.key != _OPSET for entry in node.metadata_props):
                node.metadata_props.add(key=_OPSET, value=str(opset))
    del copy.opset_import[:]
    return copy


def bind_attributes(function: onnx.FunctionProto, given: Mapping[str, onnx.AttributeProto]) -> None:
    """Replace each reference to an attribute by its value, or drop it if it has none."""
    for node in list(nodes_in(function.node)):
        for attribute in [a for a in node.attribute if a.ref_attr_name]:
            name, value = attribute.name, given.get(attribute.ref_attr_name)
            if value is None or not value.type:
                node.attribute.remove(attribute)
            else:
                attribute.CopyFrom(value)
                attribute.name = name


def standard_opset(imports: Iterable[onnx.OperatorSetIdProto]) -> int | None:
    return max((x.version for x in imports if x.domain in STANDARD_DOMAINS), default=None)


def opset_of(node: onnx.NodeProto, default: int) -> int:
    """Return the opset of the function that a node was inlined from, or else the default."""
    return next((int(x.value) for x in node.metadata_props if x.key == _OPSET), default)
