"""Short names for layers that a model repeats."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from autosched.formatting import printable
from autosched.store.result_types import LayerRow

_PRODUCT = re.compile(r"MatMul|Gemm|Conv|Einsum|Attention|QuantizedLinear")
"""The op types that do the work of a fused layer, and so give it its name."""
_MOST_JOINED = 4


def name_of(layers: Iterable[LayerRow]) -> tuple[str, str]:
    """Return one name for some layers, and their op type: those of their products, if any."""
    layers = list(layers)
    nodes = [node for layer in layers for node in _nodes(layer)]
    if not nodes:
        return joined([layer["name"] for layer in layers]), ""
    nodes = [node for node in nodes if _PRODUCT.search(node[1])] or nodes[:1]
    return joined([name for name, _ in nodes]), nodes[0][1]


def _nodes(layer: LayerRow) -> list[tuple[str, str]]:
    """A layer's stored name ends in the op type of each of its nodes."""
    types = layer["name"].rpartition(" (")[2].removesuffix(")").split(", ")
    return list(zip(layer["nodes"], types, strict=False))


def joined(names: Sequence[str]) -> str:
    """Name several nodes at once, as a shell would.

    >>> joined(["mlp.up_proj", "mlp.gate_proj"]), joined(["op1", "op2"])
    ('mlp.{gate_proj,up_proj}', 'op1 + op2')
    """
    names = sorted(set(map(printable, names)))
    if len(names) == 1:
        return names[0]
    shown = names if len(names) <= _MOST_JOINED else names[: _MOST_JOINED - 1]
    more = ["…"] if shown != names else []
    starts = (names[0][: found.end()] for found in re.finditer(r"[./_]", names[0]))
    if prefix := max((x for x in starts if names[-1].startswith(x)), key=len, default=""):
        return f"{prefix}{{{','.join([*(x.removeprefix(prefix) for x in shown), *more])}}}"
    return " + ".join([*shown, *more])


def common_name(names: Sequence[str]) -> str:
    """Put a star for each number in which the names differ. Their most frequent form decides.

    >>> common_name(["layers.0.fc1", "layers.1.fc1", "head"])
    'layers.*.fc1'
    """
    forms = defaultdict[tuple[str, ...], list[list[str]]](list)
    for parts in (re.split(r"(\d+)", name) for name in names):
        forms[tuple(parts[::2])].append(parts)
    alike = max(forms.values(), key=len)
    return "".join(x[0] if len(set(x)) == 1 else "*" for x in zip(*alike, strict=True))
