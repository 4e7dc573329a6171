"""The nodes of the user's model that a compute comes from, by which reports and the C call it."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Operation

NODES = "cnm.nodes"
"""On a compute, and on what it is lowered to: the name and the op type of each node, in turn."""


class SourceNode(NamedTuple):
    name: str
    op_type: str

    def __str__(self) -> str:
        return f"{self.name} ({self.op_type})"


def name_hint(name: str) -> str:
    """Return a name of the model as the name of a value."""
    hint = "_".join(re.findall(r"[A-Za-z0-9]+", name.removesuffix("_output_0")))
    hint = re.sub(r"_(?=\d)", "", hint)  # xDSL drops a number that follows an underscore.
    return hint if hint[:1].isalpha() else f"v{hint}"


def nodes_of(op: Operation) -> list[SourceNode]:
    mark: Any = op.attributes.get(NODES)
    items = mark.data if isinstance(mark, ArrayAttr) else ()
    words = [item.data for item in items if isinstance(item, StringAttr)]
    return list(map(SourceNode, words[::2], words[1::2]))


def nodes_mark(nodes: Iterable[SourceNode]) -> ArrayAttr[StringAttr]:
    return ArrayAttr(StringAttr(word) for node in dict.fromkeys(nodes) for word in node)


def set_nodes(op: Operation, nodes: Iterable[SourceNode]) -> None:
    op.attributes.pop(NODES, None)
    if (mark := nodes_mark(nodes)).data:
        op.attributes[NODES] = mark


def title_of(ops: Iterable[Operation]) -> str | None:
    """Return what a report calls some computes: their first node, and the op types of all."""
    nodes = list(dict.fromkeys(node for op in ops for node in nodes_of(op)))
    return f"{nodes[0].name} ({', '.join(node.op_type for node in nodes)})" if nodes else None


@contextmanager
def without_nodes(function: func.FuncOp) -> Iterator[None]:
    """Take the names off for a while. They are no part of what a program computes."""
    ops = [op for op in function.body.block.ops if NODES in op.attributes]
    marks = [op.attributes.pop(NODES) for op in ops]
    try:
        yield
    finally:
        for op, mark in zip(ops, marks, strict=True):
            op.attributes[NODES] = mark
