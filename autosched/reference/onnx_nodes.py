"""Walking the nodes of an ONNX model, at any depth."""

from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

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


class ModelFacts(NamedTuple):
    """What a check needs to know of a model's nodes. Unlike them, it keeps no weights in memory."""

    path: Path
    op_types: frozenset[str]
    attentions: list[tuple[list[str], list[str]]]
    """The inputs and the outputs of each `GroupQueryAttention`."""
    has_accuracy_level: bool
    """Whether a node leaves it to the runtime how far its activations are rounded."""

    @staticmethod
    def of(path: Path) -> "ModelFacts":
        nodes = list(all_nodes(import_module("onnx").load(str(path), load_external_data=False)))
        attentions = (node for node in nodes if node.op_type == "GroupQueryAttention")
        return ModelFacts(
            path,
            frozenset(node.op_type for node in nodes),
            [(list(node.input), list(node.output)) for node in attentions],
            any(a.name == "accuracy_level" and a.i > 1 for node in nodes for a in node.attribute),
        )
