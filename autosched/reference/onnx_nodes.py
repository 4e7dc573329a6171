"""Walking the nodes of an ONNX model, at any depth."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onnx import ModelProto, NodeProto


def nodes_in(nodes: Iterable["NodeProto"]) -> Iterator["NodeProto"]:
    """Yield the nodes, and those of the graphs that they hold."""
    for node in nodes:
        yield node
        for attribute in node.attribute:
            yield from nodes_in(attribute.g.node)


def all_nodes(model: "ModelProto") -> Iterator["NodeProto"]:
    """Yield the nodes of the model's graph and of its functions."""
    return nodes_in(node for holder in (model.graph, *model.functions) for node in holder.node)


def nodes_of(model: Path) -> Iterator["NodeProto"]:
    """Yield all nodes of a model's file."""
    return all_nodes(import_module("onnx").load(str(model), load_external_data=False))
