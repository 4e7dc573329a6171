"""Where a model is cut, and each piece as a function of its own."""

from collections.abc import Iterator, Sequence
from math import prod

from xdsl.builder import Builder
from xdsl.dialects import arith, bufferization, func
from xdsl.dialects.builtin import StringAttr, TensorType, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from autosched.domains.classes import classes_of
from autosched.ir.analysis.access import is_pure
from autosched.ir.analysis.loops import ancestor_in, defined_in, loops_in
from autosched.ir.analysis.views import View
from autosched.ir.dialect.cnm import AXES, RESIDENT
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import (
    effects_of,
    mark_argument,
    origin_of,
    resident_arguments,
    users_of,
)
from autosched.ir.dialect.kernel import Allocation
from autosched.ir.dtypes import element_of, is_shaped, shape_of
from autosched.ir.text.mlir import print_op
from autosched.space.fusion import LONGEST_GROUP, widest_classes

_FILLED = 0.75


def pieces_of(function: func.FuncOp, leaves: int) -> list[list[ComputeOp]]:
    """A piece is a contraction and what follows it. In a small program, a cut is not made
    where fusing across it would still fill the machine."""
    computes, block = list(computes_in(function).values()), function.body.block
    if any(op.parent is not block for op in computes):  # Host loops tie them together.
        return [computes]
    pieces: list[list[ComputeOp]] = []
    is_small = len(computes) <= LONGEST_GROUP
    for compute in computes:
        last = pieces[-1] if pieces else []
        starts = _is_contraction(compute) and (
            not is_small
            or (any(map(_is_contraction, last)) and not _fuses_well(last[-1], compute, leaves))
        )
        if starts or not 0 < len(last) < LONGEST_GROUP:
            pieces.append([])
        pieces[-1].append(compute)
    return pieces


def _is_contraction(compute: ComputeOp) -> bool:
    multiplies = any(isinstance(op, arith.MulfOp | arith.MuliOp) for op in compute.walk())
    return multiplies and len({*compute.inputs}) > 1 and bool(loops_in(compute))


def _fuses_well(producer: ComputeOp, consumer: ComputeOp, leaves: int) -> bool:
    names = widest_classes(producer, consumer) or ()
    busy = prod(found.extent for found in classes_of(consumer) if found.name in names)
    return bool(names) and busy >= _FILLED * min(leaves, prod(consumer.hierarchy))


def extract(piece: Sequence[ComputeOp], function: func.FuncOp, names: Sequence[str]) -> func.FuncOp:
    """The computes under their `names`, with the host ops that prepare their operands.

    What they exchange with the rest of the program becomes an argument.
    """
    extractor = _Extractor(function, list(_with_host_ops(piece))[::-1])
    result = extractor.result
    for compute, name in zip(computes_in(result).values(), names, strict=True):
        compute.label = StringAttr(name)
    return result


def _with_host_ops(piece: Sequence[ComputeOp]) -> Iterator[Operation]:
    """Last first, back to the compute before the piece.

    An op that depends on an earlier compute of the piece stays too, since it may forbid a fusion.
    """
    op: Operation | None = piece[-1]
    touched: set[SSAValue] = set()
    earlier = {compute: effects_of(compute) for compute in piece}
    while op is not None and (op in piece or not isinstance(op, ComputeOp)):
        reads, writes = effects_of(op)
        if isinstance(op, ComputeOp):
            del earlier[op]
        depends = any(read & writes or written & reads for read, written in earlier.values())
        if op in piece or depends or writes & touched:
            touched |= reads | writes
            yield op
        op = op.prev_op


class _Extractor:
    def __init__(self, function: func.FuncOp, ops: list[Operation]) -> None:
        self._function, self._ops = function, ops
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
        if origin in resident_arguments(self._function):
            self._marks.append((argument.index, RESIDENT, UnitAttr()))
        if axes := self._axes(origin):
            self._marks.append((argument.index, AXES, axes))
        if not is_read:
            return argument
        cast = bufferization.ToBufferOp.create(operands=[argument], result_types=[value.type])
        cast.memref.name_hint = value.name_hint
        return self._builder.insert(cast).memref

    def _axes(self, origin: SSAValue) -> Attribute | None:
        if isinstance(origin.owner, Operation):
            return origin.owner.attributes.get(AXES)
        marks = self._function.arg_attrs
        return marks.data[self._function.args.index(origin)].data.get(AXES) if marks else None


def shape_key(piece: func.FuncOp) -> str:
    """The same for pieces that differ only in names."""
    piece = piece.clone()
    resident = [piece.args.index(argument) for argument in resident_arguments(piece)]
    piece.arg_attrs = None
    for op in piece.walk():
        op.attributes.pop(AXES, None)
        op.attributes.pop("name", None)
        blocks = [block for region in op.regions for block in region.blocks]
        for value in (*op.results, *(a for block in blocks for a in block.args)):
            value.name_hint = None
    return f"{resident} {print_op(piece)}"
