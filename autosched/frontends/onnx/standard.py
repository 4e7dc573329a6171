"""The translations of ONNX's own ops, by name."""

from typing import Any

from autosched.frontends.onnx import (
    attention,
    caches,
    contractions,
    elementwise,
    movement,
    quantization,
    reductions,
    resizing,
    scatters,
    top_k,
    windows,
)
from autosched.frontends.onnx.checking import AUDITED_OPSET
from autosched.frontends.onnx.halves import translate_wide
from autosched.frontends.onnx.values import Node, Translation, Value

OPS: dict[str, Translation] = {
    name: translation
    for family in (
        attention,
        caches,
        contractions,
        elementwise,
        movement,
        quantization,
        reductions,
        resizing,
        scatters,
        top_k,
        windows,
    )
    for name, translation in family.OPS.items()
}


def apply(op: str, *inputs: Value | None, **attributes: Any) -> Value:
    """Return the first result of a standard op, as a step in the translation of another."""
    return translate_wide(OPS[op], Node(op, AUDITED_OPSET, inputs, attributes, ["result"]))[0]
