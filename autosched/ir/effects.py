"""Which of the host's memrefs an op reads and writes."""

from xdsl.dialects import bufferization, func
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr
from xdsl.ir import Attribute, Operation, SSAValue

from autosched.ir.access import accesses_of
from autosched.ir.cnm import RESIDENT, GatherOp, LaunchOp, ScatterOp
from autosched.ir.compute import ComputeOp
from autosched.ir.dtypes import is_shaped
from autosched.ir.views import View, root_of


def effects_of(op: Operation) -> tuple[set[SSAValue], set[SSAValue]]:
    """The roots that the op, with all inside it, reads, and those that it writes."""
    match op:
        case ComputeOp():
            return {*map(root_of, (*op.inputs, *op.outputs))}, {*map(root_of, op.outputs)}
        case ScatterOp():
            return {root_of(op.host)}, set()
        case GatherOp():
            return set(), {root_of(op.host)}
        case LaunchOp():
            return set(), set()
        case func.ReturnOp() | bufferization.ToTensorOp():
            return {root_of(value) for value in op.operands if is_shaped(value.type)}, set()
        case _:
            accesses = accesses_of(op)
    reads = {access.buffer for access in accesses if not access.writes}
    writes = {access.buffer for access in accesses if access.writes}
    for inner in (inner for region in op.regions for block in region.blocks for inner in block.ops):
        inner_reads, inner_writes = effects_of(inner)
        reads |= inner_reads
        writes |= inner_writes
    return reads, writes


def touches(op: Operation, root: SSAValue) -> bool:
    return any(root in roots for roots in effects_of(op))


def writes(op: Operation, root: SSAValue) -> bool:
    return root in effects_of(op)[1]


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


def resident_arguments(function: func.FuncOp) -> list[SSAValue]:
    attributes = function.arg_attrs.data if function.arg_attrs else ()
    return [
        a for a, marks in zip(function.args, attributes, strict=False) if RESIDENT in marks.data
    ]


def mark_argument(function: func.FuncOp, number: int, name: str, mark: Attribute) -> None:
    marks = list(function.arg_attrs or [DictionaryAttr({})] * len(function.args))
    marks[number] = DictionaryAttr({**marks[number].data, name: mark})
    function.arg_attrs = ArrayAttr(marks)
