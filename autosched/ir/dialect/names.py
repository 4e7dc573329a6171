"""The attributes that hold the names of classes and computes, in which equal layers differ."""

from collections.abc import Iterable

from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Attribute

from autosched.ir.analysis.loops import CLASS
from autosched.ir.dialect.cnm import AXES, CLASSES
from autosched.ir.dialect.nodes import NODES

NAMING = (AXES, CLASS, CLASSES, "name")
LABELS = (*NAMING, NODES)
"""Those, and the nodes of the model that an op comes from."""


def texts_in(mark: Attribute | None) -> list[str]:
    items: Iterable[object] = mark if isinstance(mark, ArrayAttr) else [mark]
    return [item.data for item in items if isinstance(item, StringAttr)]


def with_texts(mark: Attribute, texts: Iterable[str]) -> Attribute:
    """Return a mark of the same kind, a list or a single name, that holds these texts."""
    items = list(map(StringAttr, texts))
    return ArrayAttr(items) if isinstance(mark, ArrayAttr) else items[0]
