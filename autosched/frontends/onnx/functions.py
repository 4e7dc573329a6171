"""The ops that are read as the graphs of other ops by which ONNX defines them."""

from typing import Any

import onnx
from onnx import helper

from autosched.frontends.onnx.inlining import bind_attributes
from autosched.frontends.onnx.values import Node

FUNCTIONS = ("GeGLU", "MeanVarianceNormalization", "RotaryEmbedding", "SwiGLU")


def definition_of(proto: onnx.NodeProto, node: Node) -> tuple[onnx.GraphProto, int]:
    """The graph has the node's inputs and outputs, in order. It comes with its opset."""
    schema: Any = onnx.defs.get_schema(node.op, node.opset)
    if schema.has_function:
        function = schema.function_body
    else:
        types = [
            helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            if x
            else onnx.TypeProto()
            for x in node.inputs
        ]
        function = onnx.FunctionProto.FromString(
            schema.get_context_dependent_function(
                proto.SerializeToString(), [type.SerializeToString() for type in types]
            )
        )
    given = {name: attribute.default_value for name, attribute in schema.attributes.items()}
    given |= {attribute.name: attribute for attribute in proto.attribute}
    bind_attributes(function, given)
    outputs = [name for name, wanted in zip(function.output, node.outputs, strict=False) if wanted]
    inputs, results = (
        [*map(helper.make_empty_tensor_value_info, names)] for names in (function.input, outputs)
    )
    opset = next(entry.version for entry in function.opset_import if not entry.domain)
    return helper.make_graph(function.node, node.op, inputs, results), opset
