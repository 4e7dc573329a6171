"""The part of a function that some steps rewrite, and all that those steps can see from there."""

import re
from collections.abc import Hashable, Mapping, Sequence

from xdsl.dialects import func
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from autosched.ir.analysis.structure import repetitions, structure_of, values_of
from autosched.ir.analysis.views import root_of
from autosched.ir.analysis.walking import ops_in
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.constants import CONSTANT, DIGEST, NAME
from autosched.ir.dialect.effects import users_of, writes
from autosched.ir.dialect.names import LABELS, NAMING, texts_in
from autosched.ir.dialect.nodes import NODES, nodes_of
from autosched.ir.dialect.ranges import RANGE

NUMBERED = re.compile(r"\b((?:c|op|scan|loop)\d+)(?![^\W_])")
"""A name that offloading gives to a class or a compute, also in `c7.tile` or `op7_combine`."""

_IGNORED = (*LABELS, RANGE, CONSTANT, DIGEST, NAME)


class OpSpan:
    """Consecutive ops of a function's block: some computes, what lies between them, and the
    host's ops back to the compute before them."""

    def __init__(self, computes: Sequence[ComputeOp]) -> None:
        self.computes, self.ops = computes, _ops_around(computes)
        self.previous, self.following = self.ops[0].prev_op, self.ops[-1].next_op
        self._inner = [x for op in self.ops for x in ops_in(op)]
        self._known = {value for op in self._inner for value in values_of(op)}
        self._given, self._makers = list[SSAValue](), list[Operation]()
        for op in self._inner:
            self._note_sources(op)
        self.parts = [*self._makers, *self._inner]
        """Each op that is in it, or that makes a value which it uses."""
        self.values = [*self._given, *(value for op in self.parts for value in values_of(op))]
        hosts = (host for x in computes for host in (*x.inputs, *x.outputs))
        self.arrays = list(dict.fromkeys(map(root_of, hosts)))
        """Those that its computes use."""
        marks = [*map(_marks_of, self._given), *(op.attributes for op in self.parts)]
        self.names = [name for own in marks for key in NAMING for name in texts_in(own.get(key))]
        self.hints = [value.name_hint for value in self.values]
        self.nodes = [nodes_of(op) for op in self.parts if NODES in op.attributes]
        self.locations = [op.location for op in self.parts]

    def _note_sources(self, op: Operation) -> None:
        """Follow the operands from outside back, through views, constants and allocations."""
        for value in op.operands:
            if value in self._known:
                continue
            if isinstance(maker := value.owner, Operation) and not maker.regions:
                self._known.update(maker.results)
                self._note_sources(maker)
                self._makers.append(maker)
            else:
                self._known.add(value)
                self._given.append(value)

    def key(self) -> Hashable:
        """Return the same for spans that steps tell apart only by their `names`.

        Their own `premises` must be equal too. A span whose steps may reach a fill outside it
        equals no other.
        """
        inner, shared = set(self._inner), list[Hashable]()
        for array in self.arrays:
            others = [op for op in users_of(array) if op not in inner]
            writers = [op for op in others if writes(op, array)]
            if any(isinstance(op, FillOp) for op in writers) and self._starts_filled(array):
                return object()
            shared.append((bool(others), bool(writers)))
        outermost = set(self.ops)
        return (
            structure_of([*self._makers, *self.ops], self._given, _IGNORED),
            *shared,
            *map(self.ops.index, self.computes),
            *(
                any(use.operation not in inner for use in result.uses)
                for op in self.ops
                for result in op.results
            ),
            *(
                frozenset(x for x in _marks_of(value).items() if x[0] not in _IGNORED)
                for value in self._given
            ),
            *(op.attributes.get(RANGE) for op in self._inner if op not in outermost),
            *(tuple(key in op.attributes for key in LABELS) for op in self.parts),
            *map(len, self.nodes),
            *repetitions(node for nodes in self.nodes for node in nodes),
            *repetitions([None, *self.hints]),
        )

    def _starts_filled(self, array: SSAValue) -> bool:
        op = self.previous
        while op is not None and not writes(op, array):
            op = op.prev_op
        return isinstance(op, FillOp)


def _marks_of(value: SSAValue) -> Mapping[str, Attribute]:
    if isinstance(value.owner, Operation):
        return value.owner.attributes
    assert isinstance(value, BlockArgument)
    function = value.block.parent_op()
    marks = function.arg_attrs if isinstance(function, func.FuncOp) else None
    return marks.data[value.index].data if marks else {}


def _ops_around(computes: Sequence[ComputeOp]) -> list[Operation]:
    """Search in both directions at once, since the block may be long."""
    missing = set[Operation](computes[1:])
    earlier, later = list[Operation]([computes[0]]), list[Operation]([computes[0]])
    while missing:
        for ops, op in ((earlier, earlier[-1].prev_op), (later, later[-1].next_op)):
            if op is not None:
                ops.append(op)
                missing.discard(op)
    for ops in (earlier, later):
        while ops[-1] not in computes:
            ops.pop()
    while (op := earlier[-1].prev_op) is not None and not isinstance(op, ComputeOp):
        earlier.append(op)
    return [*reversed(earlier), *later[1:]]
