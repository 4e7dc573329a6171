"""Checking a node's operands and attributes, so that none is passed over."""

import onnx
from onnx import helper

from autosched.frontends.onnx.values import Node, Value

AUDITED_OPSET = 29
"""Up to this opset, each attribute of a translated op is honoured, refused, or changes no value.

Those that change none are `consumed_inputs`, `momentum` and `seed`; `saturate` and `round_mode`,
which concern float8; `extrapolation_value`, whose mode is refused; and `stash_type`, a precision.
"""


def check_node(proto: onnx.NodeProto, node: Node) -> None:
    """Raise an error if the node breaks its schema. onnx checks it as a model of its own."""
    inputs = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in dict(zip(proto.input, node.inputs, strict=True)).items()
        if x is not None
    ]
    graph = helper.make_graph([proto], "node", inputs, [])
    graph.node[0].domain = ""
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", node.opset)])
    onnx.checker.check_model(model)


def check_attributes(node: Node) -> None:
    """Refuse the attributes that the translation of a node would not heed."""
    opset = min(node.opset, AUDITED_OPSET)
    known = onnx.defs.get_schema(node.op, opset).attributes if node.attributes else {}
    for name in node.attributes:
        if name not in known or name in ("height_scale", "width_scale"):
            raise ValueError(f"the attribute '{name}' is not supported")
    if node.get("is_test") == 0:
        raise ValueError("training mode is not supported")


def count_of(node: Node, name: str, default: int | None = None) -> int:
    """Return an attribute that is a whole number from 1."""
    count = node.get(name, default)
    if not isinstance(count, int) or count < 1:
        raise ValueError(f"its attribute '{name}' must be a whole number from 1")
    return count


def check_shape(x: Value, what: str, *sizes: int | None) -> None:
    """None stands for any size."""
    if x.rank != len(sizes) or any(n not in (None, m) for n, m in zip(sizes, x.shape, strict=True)):
        wanted = ", ".join("?" if size is None else str(size) for size in sizes)
        raise ValueError(f"its {what} must have the shape [{wanted}], not {list(x.shape)}")
