"""Writing the names of the graph's classes into the IR, where rewrites and spaces read them."""

import re
from collections.abc import Mapping, Sequence

from xdsl.dialects import bufferization, func, memref
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.ir import Attribute, BlockArgument, SSAValue

from autosched.domains.axes import axis_names, name_unnamed
from autosched.domains.classes import class_name, classes_of, make_names_unique
from autosched.domains.graph import Graph
from autosched.domains.layered import LayeredClasses
from autosched.domains.naming import Names
from autosched.ir.analysis.loops import loop_name, loops_in, name_loop
from autosched.ir.analysis.tensor_nests import tensor_nest
from autosched.ir.dialect.cnm import AXES, CLASSES
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import mark_arguments


def name_source_loops(function: func.FuncOp) -> dict[SSAValue, list[str]]:
    """Name the loops of the ops that become computes, and return the classes of each tensor."""
    found = LayeredClasses(function)
    names = found.names()
    for op, classes in found.loops.items():
        own = [names[number] for number in classes]
        if isinstance(op, LinalgStructuredOperation):
            op.attributes[CLASSES] = ArrayAttr(map(StringAttr, own))
        elif own and (nest := tensor_nest(op)):
            for loop, name in zip(nest.loops, own, strict=True):
                name_loop(loop, name)
    tensors = found.tensors if found.loops else {}
    return {value: [names[number] for number in classes] for value, classes in tensors.items()}


def name_computes(function: func.FuncOp, plain: Sequence[ComputeOp] = ()) -> None:
    """Name what is still unnamed. Where several computes meet, the graph joins their classes.

    The names in `plain` computes are only suggestions.
    """
    made_up = {compute: name_unnamed(compute) for compute in computes_in(function).values()}
    for compute in plain:
        made_up[compute] = {found.name for found in classes_of(compute)}
    if len(made_up) < 2 or not any(made_up.values()):
        return
    names = Names(Graph(function), made_up)
    for site in names.graph.sites:
        if isinstance(compute := site.op, ComputeOp):
            old = (found.name for found in classes_of(compute))
            new = dict(zip(old, names.classes_of(site), strict=True))
            compute.name_dims([new[name] for name in compute.dim_names])
            for loop in loops_in(compute):
                name_loop(loop, new[class_name(loop_name(loop) or "")])
            make_names_unique(compute)
    nodes = (node for node in names.graph.nodes if not node.original)
    name_axes(function, {node.value: names.classes_of(node) for node in nodes}, {})


def suggest_names(function: func.FuncOp, plain: Sequence[ComputeOp]) -> None:
    """Name the loops of plain computes after their variables, unless those are only numbered."""
    for loop in (loop for compute in plain for loop in loops_in(compute)):
        hint = loop.body.block.args[0].name_hint
        if hint and not loop_name(loop) and not re.fullmatch(r"arg\d*", hint):
            name_loop(loop, hint)
    if len(computes_in(function)) == len(plain):  # The graph has seen no op that joins two axes.
        numbered = [x.index for x in function.args if _is_numbered(axis_names(x))]
        mark_arguments(function, AXES, dict.fromkeys(numbered))
        for op in (op for op in function.walk() if _is_numbered(op.attributes.get(AXES))):
            del op.attributes[AXES]


def _is_numbered(names: Attribute | None) -> bool:
    labels: list[object] = list(names) if isinstance(names, ArrayAttr) else [None]
    return all(isinstance(x, StringAttr) and re.fullmatch(r"c\d+", x.data) for x in labels)


def name_axes(
    function: func.FuncOp, axes: Mapping[SSAValue, list[str]], buffers: Mapping[SSAValue, SSAValue]
) -> None:
    """Name the axes of arguments and allocations. `buffers` gives the memref of each tensor."""
    marks: dict[int, Attribute] = {}
    for value, names in axes.items():
        labels, owner = ArrayAttr(map(StringAttr, names)), buffers.get(value, value).owner
        argument = owner.tensor if isinstance(owner, bufferization.ToBufferOp) else value
        if isinstance(argument, BlockArgument) and argument.block is function.body.block:
            marks[argument.index] = labels
        elif isinstance(owner, memref.AllocOp):
            owner.attributes[AXES] = labels
    mark_arguments(function, AXES, marks)
