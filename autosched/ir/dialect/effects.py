"""Which of the host's memrefs an op reads and writes."""

from collections.abc import Mapping

from xdsl.dialects import bufferization, func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from autosched.ir.analysis.access import buffers_of
from autosched.ir.analysis.memo import memoized
from autosched.ir.analysis.views import View, root_of
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect.cnm import RESIDENT, GatherOp, LaunchOp, ScatterOp
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dtypes import is_shaped
from autosched.ir.scalars import constant_of

_WHOLE = Kinds(
    ComputeOp | ScatterOp | GatherOp | LaunchOp | func.ReturnOp | bufferization.ToTensorOp
)
"""Ops that touch whole operands, and nothing of the host's from inside."""


@memoized
def effects_of(op: Operation) -> tuple[set[SSAValue], set[SSAValue]]:
    """The roots that the op, with all inside it, reads, and those that it writes."""
    reads, writes = set[SSAValue](), set[SSAValue]()
    _add_effects(op, reads, writes)
    return reads, writes


def _add_effects(op: Operation, reads: set[SSAValue], writes: set[SSAValue]) -> None:
    if not _WHOLE[type(op)]:
        for buffer, is_written in buffers_of(op):
            (writes if is_written else reads).add(buffer)
        for region in op.regions:
            for inner in (x for block in region.blocks for x in block.ops):
                _add_effects(inner, reads, writes)
    elif isinstance(op, ComputeOp):
        reads.update(map(root_of, (*op.inputs, *op.outputs)))
        writes.update(map(root_of, op.outputs))
    elif isinstance(op, ScatterOp | GatherOp):
        (reads if isinstance(op, ScatterOp) else writes).add(root_of(op.host))
    elif not isinstance(op, LaunchOp):
        reads.update(root_of(value) for value in op.operands if is_shaped(value.type))


def touches(op: Operation, root: SSAValue) -> bool:
    return any(root in roots for roots in effects_of(op))


def writes(op: Operation, root: SSAValue) -> bool:
    return root in effects_of(op)[1]


def fills_with_zeros(op: Operation, root: SSAValue) -> bool:
    if not isinstance(op, FillOp) or op.outputs[0] is not root:
        return False
    value = constant_of(op.inputs[0])
    return value is not None and not any(value.tobytes())


def users_of(root: SSAValue) -> list[Operation]:
    """The ops that use a memref or a view of it, each once."""
    users: list[Operation] = []
    for user in (use.operation for use in root.uses):
        users += users_of(user.results[0]) if isinstance(user, View) else [user]
    return list(dict.fromkeys(users))


def origin_of(value: SSAValue) -> SSAValue:
    """The argument, constant or allocation whose elements a memref or a tensor shows."""
    root = root_of(value)
    if isinstance(root.owner, bufferization.ToBufferOp | bufferization.ToTensorOp):
        return origin_of(root.owner.operands[0])
    return root


def resident_arguments(function: func.FuncOp) -> list[BlockArgument]:
    attributes = function.arg_attrs.data if function.arg_attrs else ()
    return [
        a for a, marks in zip(function.args, attributes, strict=False) if RESIDENT in marks.data
    ]


def mark_of(origin: SSAValue, name: str) -> Attribute | None:
    """Return a mark on the op that gives a value, or on a function's argument."""
    owner = origin.owner
    if isinstance(owner, Operation):
        return owner.attributes.get(name)
    function = owner.parent_op()
    marks = function.arg_attrs if isinstance(function, func.FuncOp) else None
    return marks.data[owner.args.index(origin)].data.get(name) if marks else None


def mark_argument(function: func.FuncOp, number: int, name: str, mark: Attribute) -> None:
    mark_arguments(function, name, {number: mark})


def mark_arguments(function: func.FuncOp, name: str, marks: Mapping[int, Attribute | None]) -> None:
    """Mark several arguments by their numbers, or unmark them. Each call rebuilds all marks."""
    if not marks:
        return
    merged = list(function.arg_attrs or [DictionaryAttr({})] * len(function.args))
    for number, mark in marks.items():
        own = {**merged[number].data, name: mark}
        merged[number] = DictionaryAttr({key: x for key, x in own.items() if x is not None})
    function.arg_attrs = ArrayAttr(merged)
