"""Computing the nodes whose inputs are all constants, as the model is read."""

from dataclasses import replace

import numpy as np
import onnx

from autosched.frontends.builder.program import building
from autosched.frontends.builder.tensors import Tensor, tensor_value
from autosched.frontends.onnx.halves import translate_wide
from autosched.frontends.onnx.inlining import STANDARD_DOMAINS
from autosched.frontends.onnx.values import ELEMENT_OF_DTYPE, Node, Translation, Value, listed
from autosched.ir.dtypes import Array
from autosched.passes.offload import offload
from autosched.reference.evaluate import evaluate

_ON_ARRAYS = {
    *("Constant", "ConstantOfShape", "Range", "Shape", "Size", "Expand", "Identity", "Dropout"),
    *("Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Split", "Tile"),
}
"""Their translations give constants for constants."""
_BY_ONNX = {
    *("Add", "Sub", "Mul", "Div", "Neg", "Sqrt", "Cast", "CastLike", "Concat", "Where"),
    *("Equal", "Less", "Greater", "Not", "Mod", "DequantizeLinear"),
}
"""Shape arithmetic is too common to build a function for, and weights are too large."""
_RANDOM = ("Random", "Bernoulli", "Multinomial")


def is_foldable(proto: onnx.NodeProto) -> bool:
    has_graph = any(attribute.HasField("g") for attribute in proto.attribute)
    return (
        proto.domain in STANDARD_DOMAINS and not has_graph and not proto.op_type.startswith(_RANDOM)
    )


def fold(proto: onnx.NodeProto, node: Node, translation: Translation | None) -> list[Value]:
    """A constant may have any op and dtype that the onnx package can compute."""
    if translation is not None and node.op in _ON_ARRAYS:
        return listed(translation(node))
    if (array := _by_numpy(node)) is not None:
        return [Value.constant(array)]
    if node.op == "Resize":
        # Exporters write an empty tensor for an input that they leave out.
        given = node.inputs
        node = replace(node, inputs=[x if x and 0 not in x.shape else None for x in given])
        if not _picks_nearest(node) and any(x and 0 in x.shape for x in given):
            return _by_onnx(proto, node)
    plain = all(x.dtype in ELEMENT_OF_DTYPE and 0 not in x.shape for x in node.operands)
    if translation is not None and plain and (node.op not in _BY_ONNX or node.opset < 7):
        return _by_translation(node, translation)
    return _by_onnx(proto, node)


def _by_numpy(node: Node) -> Array | None:
    """Compute what some versions of the onnx package get wrong, such as the quotient -7 / 2."""
    if node.opset >= 7 and node.op == "Gather":
        return np.take(node[0].elements(), node[1].elements(), node.get("axis", 0))
    if node.opset >= 7 and node.op == "Div" and node[0].dtype.kind in "iu":
        a, b = node[0].elements(), node[1].elements()
        with np.errstate(all="ignore"):
            return (a - np.fmod(a, b)) // b if a.dtype == b.dtype else None
    return None


def _picks_nearest(node: Node) -> bool:
    """The onnx package places pixels in double precision, and so picks others than runtimes do."""
    crops = node.get("coordinate_transformation_mode") == "tf_crop_and_resize"
    return node.get("mode", "nearest") == "nearest" and not crops


def _by_translation(node: Node, translation: Translation) -> list[Value]:
    with building() as program:
        inputs = [x and replace(x, built=None) for x in node.inputs]
        results = translate_wide(translation, replace(node, inputs=inputs))
        pending = [x for x in results if x.data is None]
        tensors: list[Tensor] = [x.tensor for x in pending]
        function = program.finish(list(map(tensor_value, tensors)))
    offload(function)
    arrays = iter(evaluate(function, list(program.constants.values())).outputs.values())
    return [Value.constant(next(arrays).view(x.dtype) if x in pending else x.data) for x in results]


def _by_onnx(proto: onnx.NodeProto, node: Node) -> list[Value]:
    from onnx.reference import ReferenceEvaluator  # It takes long to import.

    feeds = {name: x.data for name, x in zip(proto.input, node.inputs, strict=True) if x}
    # DequantizeLinear has gained only attributes, and the evaluator lacks its older forms.
    opset = max(node.opset, 21) if node.op == "DequantizeLinear" else node.opset
    inputs, outputs = (
        [onnx.helper.make_empty_tensor_value_info(name) for name in names if name]
        for names in (feeds, proto.output)
    )
    graph = onnx.helper.make_graph([proto], "constant", inputs, outputs)
    graph.node[0].domain = ""
    graph.node[0].input[:] = [name if name in feeds else "" for name in proto.input]
    with np.errstate(all="ignore"):
        arrays = iter(ReferenceEvaluator(graph, opsets={"": opset}).run(None, feeds))
    return [Value.constant(next(arrays) if name else 0) for name in proto.output]
