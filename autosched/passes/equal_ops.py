"""Offloading equal linalg ops once. The others get a copy of the first one's compute."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr, LocationAttr
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Attribute, Operation, SSAValue

from autosched.ir.analysis.loops import CLASS, Loop, before, erase
from autosched.ir.analysis.outline import outline_of, with_sources
from autosched.ir.analysis.views import root_of
from autosched.ir.analysis.walking import ops_in
from autosched.ir.dialect.cnm import CLASSES
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.nodes import NODES, nodes_of, set_nodes


class OpIdentity(NamedTuple):
    """What tells a linalg op from those that equal it."""

    op: LinalgStructuredOperation
    values: list[SSAValue]
    """The arrays, views and constants that it uses."""
    classes: list[Attribute]
    locations: list[LocationAttr]


def equal_ops(ops: Iterable[LinalgStructuredOperation]) -> list[list[OpIdentity]]:
    """Group the ops of the function's own block. Those that equal no other are left out."""
    groups: dict[Hashable, list[OpIdentity]] = {}
    for op in ops:
        names = op.attributes.get(CLASSES)
        classes: list[Attribute] = list(names) if isinstance(names, ArrayAttr) else []
        if len({*classes}) == len(classes) == len(op.get_iterator_types()):
            outline = outline_of(op, (CLASSES, NODES))
            source = OpIdentity(op, outline.used, classes, [x.location for x in ops_in(op)])
            groups.setdefault(outline.key, []).append(source)
    return [group for group in groups.values() if len(group) > 1]


def _loops_that_fill(array: SSAValue, compute: ComputeOp) -> list[Loop]:
    """Return the host's loops that write an array, such as the values of a lifted loop."""
    around = (use.operation.parent_op() for use in array.uses)
    return [op for op in around if isinstance(op, Loop) and op.parent is compute.parent]


def replace_by_copy(other: OpIdentity, first: OpIdentity, compute: ComputeOp) -> None:
    """Replace an op by a copy of the `compute` that has been made of an equal one."""
    copies, builder = dict(zip(first.values, other.values, strict=True)), before(other.op)
    for view in (x for host in compute.operands for x in with_sources(host)):
        if view not in copies and isinstance(view.owner, Operation):
            builder.insert(view.owner.clone(copies))
            copies[view].name_hint = root_of(copies[view]).name_hint
            for loop in _loops_that_fill(view, compute):
                builder.insert(loop.clone(copies))
    copy = builder.insert(compute.clone(copies))
    classes = dict(zip(first.classes, other.classes, strict=True))
    locations = dict(zip(map(id, first.locations), other.locations, strict=True))
    for op in ops_in(copy):
        op.location = locations.get(id(op.location), op.location)
        if CLASS in op.attributes:
            op.attributes[CLASS] = classes[op.attributes[CLASS]]
    names, copy.attributes = copy.classes, {}
    set_nodes(copy, nodes_of(other.op))
    if names:
        copy.attributes[CLASSES] = ArrayAttr(classes[name] for name in names)
    for argument, host in zip(copy.kernel.args, copy.operands, strict=True):
        argument.name_hint = root_of(host).name_hint
    erase(other.op)
