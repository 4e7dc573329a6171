"""Each piece of a cut model as a function of its own, and which pieces are equal."""

from collections.abc import Hashable, Iterator, Mapping, Sequence, Set
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects import bufferization, func
from xdsl.dialects.builtin import IntegerAttr, StringAttr, TensorType, UnitAttr, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from autosched.domains.axes import axis_names
from autosched.domains.classes import class_name, names_in
from autosched.domains.dataflow import dependents, holds_compute
from autosched.domains.halves import half_of
from autosched.domains.inner_loops import known_range, narrowable_products
from autosched.ir.analysis.access import is_pure
from autosched.ir.analysis.loops import ancestor_in, ops_between
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.structure import structure_of, values_of
from autosched.ir.analysis.views import View
from autosched.ir.analysis.walking import ops_in
from autosched.ir.dialect.caches import CACHE, Cache
from autosched.ir.dialect.cnm import AXES, RESIDENT
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import (
    effects_of,
    mark_argument,
    origin_of,
    users_of,
)
from autosched.ir.dialect.kernel import Allocation
from autosched.ir.dialect.names import LABELS
from autosched.ir.dialect.ranges import RANGE, as_attribute, narrowest, range_of
from autosched.ir.dialect.roundings import HALF
from autosched.ir.dialect.static_data import OTHER_READERS, STATIC, STATIC_BYTES, StaticData
from autosched.ir.dtypes import element_of, is_shaped, shape_of
from autosched.lowering.residency import caches_in, resident_memory, static_data_of
from autosched.store.trial import Cut

_NAMES = (*LABELS, RANGE)
"""The attributes in which equal pieces may differ. Of a range, only the width counts."""


class Instance(NamedTuple):
    """The names in one of several equal pieces, each in the order in which they first appear."""

    computes: list[str]
    classes: list[str]

    @staticmethod
    def of(computes: Mapping[str, ComputeOp]) -> "Instance":
        names = (name for op in computes.values() for name in names_in(op).values())
        return Instance(list(computes), list(dict.fromkeys(map(class_name, names))))


class EqualPieces(NamedTuple):
    function: func.FuncOp
    """The first of them."""
    instances: Sequence[Instance]

    @staticmethod
    def whole(function: func.FuncOp) -> "EqualPieces":
        return EqualPieces(function, [Instance.of(computes_in(function))])


class _Setup(NamedTuple):
    memory: Set[SSAValue]
    """The memrefs of a program that are the same in each call."""
    ops: Set[Operation]
    """Those that prepare them."""
    caches: Mapping[SSAValue, Cache]
    static: StaticData

    @staticmethod
    def of(function: func.FuncOp) -> "_Setup":
        resident, preparing = resident_memory(function)
        static = static_data_of(function, resident, preparing)
        return _Setup(resident, set(preparing), caches_in(function, preparing), static)


def equal_pieces(
    function: func.FuncOp, pieces: Sequence[Sequence[ComputeOp]], pinned: Mapping[str, str]
) -> list[EqualPieces]:
    """Group the pieces that differ only in names. A program of one piece is given as it is."""
    if len(pieces) < 2:
        return [EqualPieces.whole(function)]
    names = {compute: name for name, compute in computes_in(function).items()}
    equal: dict[Hashable, list[_Piece]] = {}
    with read_only():
        setup = _Setup.of(function)
        for computes in pieces:
            piece = _Piece({names[x]: x for x in computes}, function, setup)
            pins = tuple(map(pinned.get, piece.instance.computes))
            equal.setdefault((pins, piece.key()), []).append(piece)
    return [EqualPieces(own[0].build(), [x.instance for x in own]) for own in equal.values()]


def is_cut_of(function: func.FuncOp, cut: Cut) -> bool:
    """Whether a stored cut names each of the function's computes once."""
    names = [name for task in cut for piece in task for name in piece]
    return sorted(names) == sorted(computes_in(function))


def pieces_as_cut(function: func.FuncOp, cut: Cut) -> list[EqualPieces]:
    """Return what `equal_pieces` has found before."""
    if sum(map(len, cut)) < 2:
        return [EqualPieces.whole(function)]
    computes = computes_in(function)
    tasks = [[{name: computes[name] for name in piece} for piece in task] for task in cut]
    with read_only():
        setup = _Setup.of(function)
        firsts = [_Piece(task[0], function, setup) for task in tasks]
    pairs = zip(firsts, tasks, strict=True)
    return [EqualPieces(first.build(), list(map(Instance.of, task))) for first, task in pairs]


class _Piece:
    """Some computes, with the host ops that prepare their operands.

    What they exchange with the rest of the program becomes an argument. So does what the
    host prepares at set-up, which stays resident.
    """

    def __init__(
        self,
        computes: Mapping[str, ComputeOp],
        function: func.FuncOp,
        setup: _Setup,
    ) -> None:
        self.instance, self._computes = Instance.of(computes), list(computes.values())
        self._block, self._setup = function.body.block, setup
        outermost = dict.fromkeys(ancestor_in(self._block, op) for op in self._computes)
        self._work = list(_with_host_ops(list(outermost), setup.ops))[::-1]
        self._written = {root for op in self._work for root in effects_of(op)[1]}
        self._parts: list[Operation | SSAValue] = []
        """Its ops, and before the first use of each argument the program's value for that."""
        self._known: set[SSAValue] = set()
        self._marks: dict[SSAValue, dict[str, Attribute]] = {}
        """Those of each argument."""
        for op in self._work:
            self._add(op)

    def _add(self, op: Operation) -> None:
        inner = ops_in(op)
        self._known.update(value for x in inner for value in values_of(x))
        for value in (value for x in inner for value in x.operands if value not in self._known):
            if isinstance(value.owner, Operation) and self._is_own(value):
                self._add(value.owner)
            else:
                self._known.add(value)
                self._parts.append(value)
                self._marks[value] = self._marks_of(value) if is_shaped(value.type) else {}
        self._parts.append(op)

    def _is_own(self, value: SSAValue) -> bool:
        if isinstance(owner := value.owner, Allocation):
            return all(ancestor_in(self._block, user) in self._work for user in users_of(value))
        is_scalar = not is_shaped(value.type) and isinstance(owner, Operation) and is_pure(owner)
        return is_scalar or isinstance(owner, View)

    def _marks_of(self, value: SSAValue) -> dict[str, Attribute]:
        origin, is_written = origin_of(value), value in self._written
        ends = None if is_written else known_range(origin)
        is_resident = origin in self._setup.memory
        marks = {
            RESIDENT: UnitAttr() if is_resident else None,
            STATIC: UnitAttr()
            if origin in self._setup.static.origins and not is_resident
            else None,
            CACHE: (cache := self._setup.caches.get(origin)) and cache.as_attribute(),
            RANGE: ends and as_attribute(ends),
            AXES: axis_names(origin) or None,
            HALF: half_of(value) if is_written else None,
        }
        return {name: mark for name, mark in marks.items() if mark is not None}

    def key(self) -> Hashable:
        """Return the same for pieces that differ only in names."""
        ops, order = [x for x in self._parts if isinstance(x, Operation)], self.instance.classes
        ranges = [known_range(origin_of(x)) for x, marks in self._marks.items() if RANGE in marks]
        ranges += [range_of(op.memref) for op in ops if isinstance(op, Allocation)]
        return (
            structure_of(ops, self._marks, _NAMES),
            *(
                (value in self._written, *(x for x in marks.items() if x[0] not in _NAMES))
                for value, marks in self._marks.items()
            ),
            *(RANGE in marks for marks in self._marks.values()),
            *(ends and narrowest(ends, 8) for ends in ranges),
            *(str([*narrowable_products(x).values()]) for x in self._computes),
            *(half_of(output) for x in self._computes for output in x.outputs),
            *(order.index(class_name(n)) for x in self._computes for n in names_in(x).values()),
        )

    def build(self) -> func.FuncOp:
        function, copies = func.FuncOp("task", ((), ())), dict[SSAValue, SSAValue]()
        builder = Builder(InsertPoint.at_end(function.body.block))
        for part in self._parts:
            if isinstance(part, Operation):
                builder.insert(part.clone(copies))
            else:
                copies[part] = self._argument(part, function.body.block, builder)
        builder.insert(func.ReturnOp())
        function.update_function_type()
        for number, marks in enumerate(self._marks.values()):
            for name, mark in marks.items():
                mark_argument(function, number, name, mark)
        for op, name in zip(computes_in(function).values(), self.instance.computes, strict=True):
            op.label = StringAttr(name)
        if (static := self._setup.static).origins:
            function.attributes[STATIC_BYTES] = IntegerAttr(static.bytes, i64)
            if not static.is_private_to(self._work):
                function.attributes[OTHER_READERS] = UnitAttr()
        return function

    def _argument(self, value: SSAValue, block: Block, builder: Builder) -> SSAValue:
        """An array is given as a tensor, unless it is written."""
        is_tensor = is_shaped(value.type) and value not in self._written
        type = TensorType(element_of(value.type), shape_of(value.type)) if is_tensor else value.type
        argument = block.insert_arg(type, len(block.args))
        argument.name_hint = value.name_hint
        if not is_tensor:
            return argument
        cast = bufferization.ToBufferOp.create(operands=[argument], result_types=[value.type])
        cast.memref.name_hint = value.name_hint
        return builder.insert(cast).memref


def _with_host_ops(piece: Sequence[Operation], setup: Set[Operation]) -> Iterator[Operation]:
    """Last first, each compute with the ops back to the compute before it.

    An op that depends on an earlier compute of the piece stays too, since it may forbid a fusion.
    """
    touched: set[SSAValue] = set()
    between = [piece[0], *ops_between(piece[0], piece[-1])] if len(piece) > 1 else []
    between = [op for op in between if op in piece or not holds_compute(op)]
    tied = {
        later
        for compute in piece[:-1]
        for later in dependents(compute, between[between.index(compute) + 1 :])
    }
    for compute in reversed(piece):
        op: Operation | None = compute
        while op is not None and (op is compute or not holds_compute(op)):
            read, written = effects_of(op)
            prepares = written & touched and op not in setup
            if op is compute or (op in tied and not is_pure(op)) or prepares:
                touched |= read | written
                yield op
            op = op.prev_op
