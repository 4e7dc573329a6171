"""Where a model is cut, and each piece as a function of its own."""

from collections.abc import Iterator, Sequence
from math import prod
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects import bufferization, func
from xdsl.dialects.builtin import StringAttr, TensorType, UnitAttr
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from autosched.domains.axes import axis_names
from autosched.domains.classes import class_name, classes_of, names_in
from autosched.domains.dataflow import Effects, dependents
from autosched.domains.fusion import widest_classes
from autosched.domains.halves import half_of
from autosched.domains.inner_loops import known_range, narrowable_products
from autosched.domains.siblings import are_siblings
from autosched.ir.analysis.access import is_pure
from autosched.ir.analysis.loops import CLASS, ancestor_in, defined_in, ops_between
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.views import View, root_of
from autosched.ir.dialect.cnm import AXES, CLASSES, RESIDENT
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import (
    effects_of,
    mark_argument,
    origin_of,
    resident_arguments,
    users_of,
    writes,
)
from autosched.ir.dialect.kernel import Allocation
from autosched.ir.dialect.nodes import NODES
from autosched.ir.dialect.ranges import RANGE, as_attribute, narrowest, range_of
from autosched.ir.dialect.roundings import HALF
from autosched.ir.dtypes import element_of, is_shaped, shape_of
from autosched.ir.text.mlir import print_op
from autosched.lowering.residency import resident_memory
from autosched.space.fullest import FILLED
from autosched.space.host_rules import evaluations, is_contraction, pays_to_recompute, readers_of
from autosched.space.program_space import FEW_COMPUTES, MAX_COMPUTES_TO_FUSE


class Residency(NamedTuple):
    """The memrefs of a program that are the same in each call, and the ops that prepare them."""

    memory: set[SSAValue]
    setup: set[Operation]

    @staticmethod
    def of(function: func.FuncOp) -> "Residency":
        memory, setup = resident_memory(function)
        return Residency(memory, set(setup))


Pieces = list[list[ComputeOp]]


def cuts_of(function: func.FuncOp, leaves: int) -> list[Pieces]:
    """Return the pieces after each stage of cutting. A stored run may have stopped at any."""
    plain = _pieces_of(function, leaves)
    moved = _with_producers_moved(plain, function.body.block)
    return [plain, moved, _joined(moved, function.body.block)]


def _pieces_of(function: func.FuncOp, leaves: int) -> Pieces:
    """Cut the computes, which stand in dataflow order, before each contraction.

    A small program is also cut between chains that have neither a class nor data in common, and
    is not cut where fusing across the cut would still fill the machine.
    """
    computes, block = list(computes_in(function).values()), function.body.block
    if any(op.parent is not block for op in computes):  # Host loops tie them together.
        return [computes]
    pieces: list[list[ComputeOp]] = []
    is_small = len(computes) <= FEW_COMPUTES
    for compute in computes:
        last = pieces[-1] if pieces else []
        starts = is_contraction(compute) and (
            not is_small
            or (any(map(is_contraction, last)) and not _fuses_well(last[-1], compute, leaves))
        )
        if (
            starts
            or not 0 < len(last) < FEW_COMPUTES
            or (is_small and _is_new_chain(compute, computes))
        ):
            pieces.append([])
        pieces[-1].append(compute)
    return pieces


@read_only()
def _with_producers_moved(pieces: Pieces, block: Block) -> Pieces:
    """Move each producer that is best recomputed, such as a cast of weights, to its reader."""
    home = {compute: number for number, piece in enumerate(pieces) for compute in piece}
    position = {op: number for number, op in enumerate(block.ops)}
    repeats: dict[ComputeOp, float] = {}
    for producer in reversed(home) if len(pieces) > 1 else ():
        readers = readers_of(producer)
        writers = (
            ancestor_in(block, user)
            for root in map(root_of, producer.inputs)
            for user in users_of(root)
            if writes(user, root)
        )
        if len({home[reader] for reader in readers}) != 1:
            continue
        if any(position[writer] > position[producer] for writer in writers):
            continue
        times = sum(evaluations(producer, [x]) * repeats.get(x, 1) for x in readers)
        if pays_to_recompute(producer, times):
            home[producer], repeats[producer] = home[readers[0]], times
    moved: list[list[ComputeOp]] = [[] for _ in pieces]
    for compute, number in home.items():
        moved[number].append(compute)
    return [piece for piece in moved if piece]


@read_only()
def _joined(pieces: Pieces, block: Block) -> Pieces:
    """Join neighbouring pieces that may share a launch.

    Those are pieces whose contractions are siblings, and in a program that is small enough to be
    fused whole, a piece that was cut off only for its length.
    """
    joined, position = Pieces(), {op: number for number, op in enumerate(block.ops)}
    is_small = sum(map(len, pieces)) <= MAX_COMPUTES_TO_FUSE
    for piece in pieces:
        last = joined[-1] if joined else []
        heads = [x for own in (last, piece) for x in [*filter(is_contraction, own)][:1]]
        if any(map(is_contraction, piece)):
            joins = len(heads) == 2 and are_siblings(*heads)
        else:
            joins = is_small and any(_related(a, b) for a in last for b in piece)
        if joins and len(last) + len(piece) <= MAX_COMPUTES_TO_FUSE:
            joined[-1] = sorted([*last, *piece], key=position.__getitem__)
        else:
            joined.append(piece)
    return joined


def _is_new_chain(compute: ComputeOp, computes: Sequence[ComputeOp]) -> bool:
    """Whether the computes from this one on are unrelated to all before it."""
    earlier = computes[: computes.index(compute)]
    return not any(_related(a, b) for a in earlier for b in computes[len(earlier) :])


def _related(first: ComputeOp, second: ComputeOp) -> bool:
    shares_data = Effects.of(first).reads & Effects.of(second).reads
    return bool(shares_data or {*names_in(first).values()} & {*names_in(second).values()})


def _fuses_well(producer: ComputeOp, consumer: ComputeOp, leaves: int) -> bool:
    names = widest_classes(producer, consumer) or ()
    busy = prod(found.extent for found in classes_of(consumer) if found.name in names)
    return bool(names) and busy >= FILLED * min(leaves, prod(consumer.hierarchy))


def extract(
    piece: Sequence[ComputeOp], function: func.FuncOp, names: Sequence[str], residency: Residency
) -> func.FuncOp:
    """The computes under their `names`, with the host ops that prepare their operands.

    What they exchange with the rest of the program becomes an argument. So does what the
    host prepares at set-up, which stays resident.
    """
    extractor = _Extractor(function, list(_with_host_ops(piece, residency))[::-1], residency)
    result = extractor.result
    for compute, name in zip(computes_in(result).values(), names, strict=True):
        compute.label = StringAttr(name)
    return result


def _with_host_ops(piece: Sequence[ComputeOp], residency: Residency) -> Iterator[Operation]:
    """Last first, each compute with the ops back to the compute before it.

    An op that depends on an earlier compute of the piece stays too, since it may forbid a fusion.
    """
    touched: set[SSAValue] = set()
    between = [piece[0], *ops_between(piece[0], piece[-1])] if len(piece) > 1 else []
    between = [op for op in between if op in piece or not isinstance(op, ComputeOp)]
    tied = {
        later
        for compute in piece[:-1]
        for later in dependents(compute, between[between.index(compute) + 1 :])
    }
    for compute in reversed(piece):
        op: Operation | None = compute
        while op is not None and (op is compute or not isinstance(op, ComputeOp)):
            read, written = effects_of(op)
            prepares = written & touched and op not in residency.setup
            if op is compute or (op in tied and not is_pure(op)) or prepares:
                touched |= read | written
                yield op
            op = op.prev_op


class _Extractor:
    def __init__(self, function: func.FuncOp, ops: list[Operation], residency: Residency) -> None:
        self._function, self._ops, self._resident = function, ops, residency.memory
        self._written = {root for op in ops for root in effects_of(op)[1]}
        self._copies: dict[SSAValue, SSAValue] = {}
        self._marks: list[tuple[int, str, Attribute]] = []
        self.result = func.FuncOp("task", ((), ()))
        self._builder = Builder(InsertPoint.at_end(self.result.body.block))
        for op in ops:
            self._clone(op)
        self._builder.insert(func.ReturnOp())
        self.result.update_function_type()
        for mark in self._marks:
            mark_argument(self.result, *mark)

    def _clone(self, op: Operation) -> None:
        for value in (value for inner in op.walk() for value in inner.operands):
            if value not in self._copies and not defined_in(value, op):
                self._bring(value)
        self._builder.insert(op.clone(self._copies))

    def _bring(self, value: SSAValue) -> None:
        owner, block = value.owner, self._function.body.block
        if isinstance(owner, Allocation):
            is_own = all(ancestor_in(block, user) in self._ops for user in users_of(value))
        else:
            is_scalar = not is_shaped(value.type)
            is_own = isinstance(owner, View) or (
                isinstance(owner, Operation) and is_scalar and is_pure(owner)
            )
        if is_own and isinstance(owner, Operation):
            self._clone(owner)
        else:
            self._copies[value] = self._argument(value)

    def _argument(self, value: SSAValue) -> SSAValue:
        """A tensor, unless it is written."""
        block, is_read = self.result.body.block, value not in self._written
        if not is_shaped(value.type):
            return block.insert_arg(value.type, len(block.args))
        type = TensorType(element_of(value.type), shape_of(value.type)) if is_read else value.type
        argument, origin = block.insert_arg(type, len(block.args)), origin_of(value)
        argument.name_hint = value.name_hint
        if origin in self._resident:
            self._marks.append((argument.index, RESIDENT, UnitAttr()))
        if is_read and (ends := known_range(origin)):
            self._marks.append((argument.index, RANGE, as_attribute(ends)))
        if axes := axis_names(origin):
            self._marks.append((argument.index, AXES, axes))
        if not is_read:
            if half := half_of(value):
                self._marks.append((argument.index, HALF, half))
            return argument
        cast = bufferization.ToBufferOp.create(operands=[argument], result_types=[value.type])
        cast.memref.name_hint = value.name_hint
        return self._builder.insert(cast).memref


def class_names(piece: func.FuncOp) -> list[str]:
    """List the classes of a piece in the order in which they first appear."""
    names = (name for op in computes_in(piece).values() for name in names_in(op).values())
    return list(dict.fromkeys(map(class_name, names)))


def shape_key(piece: func.FuncOp) -> str:
    """The same for pieces that differ only in names."""
    piece = piece.clone()
    resident = [piece.args.index(argument) for argument in resident_arguments(piece)]
    ranges = (
        range_of(value)
        for value in (
            *piece.args,
            *(r for op in piece.walk() for r in op.results if isinstance(op, Allocation)),
        )
    )
    widths = [ends and narrowest(ends, 8) for ends in ranges]
    with read_only():
        products = [[*narrowable_products(x).values()] for x in computes_in(piece).values()]
        halves = [[half_of(y) for y in x.outputs] for x in computes_in(piece).values()]
    piece.arg_attrs, order = None, class_names(piece)
    classes = [
        [order.index(class_name(name)) for name in names_in(compute).values()]
        for compute in computes_in(piece).values()
    ]
    for op in piece.walk():
        for name in (AXES, CLASS, CLASSES, NODES, RANGE, "name"):
            op.attributes.pop(name, None)
        blocks = [block for region in op.regions for block in region.blocks]
        for value in (*op.results, *(a for block in blocks for a in block.args)):
            value.name_hint = None
    return f"{resident} {widths} {products} {halves} {classes} {print_op(piece)}"
