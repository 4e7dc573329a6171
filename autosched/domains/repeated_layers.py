"""Finding the layers that a function repeats, by their structure alone."""

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import pairwise
from typing import NamedTuple

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.structure import repetitions, structure_of, values_of
from autosched.ir.analysis.views import View, root_of
from autosched.ir.analysis.walking import ops_in
from autosched.ir.dialect.nodes import NODES
from autosched.ir.dtypes import is_shaped

_MOST_LAYERS, _MOST_TRIED = 512, 200
_OPS_PER_LAYER = 4
"""Handling one more layer takes about as long as analysing so many ops."""


class Layer(NamedTuple):
    """Neighbouring ops of a function's block. The lists of equal layers correspond."""

    ops: list[Operation]
    nested: list[Operation]
    """Those ops, each followed by the ops in its regions."""
    given: list[SSAValue]
    """The values that they use and do not define, and the memrefs that those are views of."""
    defined: list[SSAValue]
    kind: int
    """The same number for layers that do the same with their given values."""

    @property
    def values(self) -> list[SSAValue]:
        return [*self.given, *self.defined]


def layers_in(function: func.FuncOp) -> list[Layer]:
    """Cut the function's block into layers. One that repeats nothing is a single layer."""
    ops, layers, kinds = list(function.body.block.ops), list[Layer](), dict[Hashable, int]()
    spans = _spans(list(repetitions((op.name, *op.result_types) for op in ops)))
    for own in (ops[start:end] for start, end in spans):
        nested = [inner for op in own for inner in ops_in(op)]
        defined = dict.fromkeys(value for op in nested for value in values_of(op))
        used = dict.fromkeys(x for op in nested for x in op.operands if x not in defined)
        given = list(used | dict.fromkeys(map(root_of, used)))
        key = len(spans) > 1 and (structure_of(own, given, [NODES]), *map(_known_of, given))
        layers.append(Layer(own, nested, given, list(defined), kinds.setdefault(key, len(kinds))))
    return layers


def distinct_ops(function: func.FuncOp) -> list[Operation]:
    """Return the function, and the ops of the first layer of each kind."""
    first: dict[int, Layer] = {}
    for layer in layers_in(function):
        first.setdefault(layer.kind, layer)
    return [function, *(op for layer in first.values() for op in layer.nested)]


def _spans(kinds: Sequence[int]) -> list[tuple[int, int]]:
    """Cut before each op of one kind: the kind that leaves the fewest ops in distinct layers.

    This is only a guess from the ops' names and types. A bad one costs time, and nothing else.
    """

    def cut_at(kind: int) -> list[tuple[int, int]]:
        starts = (n for n, own in enumerate(kinds) if own == kind and n)
        return list(pairwise((0, *starts, len(kinds))))

    def work(spans: list[tuple[int, int]]) -> int:
        distinct = {tuple(kinds[start:end]) for start, end in spans}
        return sum(map(len, distinct)) + _OPS_PER_LAYER * len(spans)

    repeated = [kind for kind, count in Counter(kinds).most_common() if 2 <= count <= _MOST_LAYERS]
    return min([[(0, len(kinds))], *map(cut_at, repeated[:_MOST_TRIED])], key=work)


def _known_of(given: SSAValue) -> Hashable:
    """Return what an analysis can learn of a given value, besides its type.

    It may follow a view or a computed scalar to its sources, so each of those equals only itself.
    """
    owner = given.owner
    if isinstance(owner, arith.ConstantOp) and not isinstance(given.type, TensorType):
        return owner.value
    is_scalar = isinstance(owner, Operation) and not is_shaped(given.type)
    return given if is_scalar or isinstance(owner, View) else None
