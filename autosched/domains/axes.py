"""Which axes of its operands a kernel's loops run over, and the names that follow from that.

This is how the graph reads a `cnm.compute`, and how a loop that has no name yet gets one.
"""

from typing import NamedTuple

from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Attribute, SSAValue

from autosched.domains.classes import fresh_name, make_names_unique, names_in
from autosched.domains.sets import DisjointSets
from autosched.ir.analysis.access import accesses_in
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import loops_in, name_loop, perfect_nest, var_of
from autosched.ir.analysis.views import Layout
from autosched.ir.dialect.cnm import AXES
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import mark_of, origin_of
from autosched.ir.dtypes import row_major, shape_of


class Axis(NamedTuple):
    """An axis of a tensor or memref. Each operand of an op has its own."""

    buffer: SSAValue
    position: int
    operand: int | None = None


def whole_axes(compute: ComputeOp) -> list[tuple[Var, Axis]]:
    """Pair each dimension and loop with every axis that it alone runs over from end to end."""
    operands = zip(compute.kernel.args, compute.distribution, strict=True)
    windows: dict[SSAValue, tuple[int, Layout]] = {
        argument: (number, operand.window) for number, (argument, operand) in enumerate(operands)
    }
    own = {*compute.dims, *map(var_of, loops_in(compute))}
    found: list[tuple[Var, Axis]] = []
    for access in accesses_in(compute):
        number, root, address = None, access.buffer, access.address
        if access.buffer in windows:
            number, window = windows[access.buffer]
            root, address = window.root, window.address(access.indices)
        shape = shape_of(root.type)
        for var in (var for var in address.vars if var in own):
            stride = address.stride(var) or 0
            for position, (extent, unit) in enumerate(zip(shape, row_major(shape), strict=True)):
                if stride > 0 and extent == var.extent and stride // unit % extent == 1:
                    found.append((var, Axis(root, position, number)))
    return found


def name_unnamed(compute: ComputeOp) -> set[str]:
    """Name the dimensions and loops that have no name, and return the names that were made up.

    A loop takes the name of another loop over the same axis, or else the name of that axis.
    What is left is called `d0`, `d1`… by the position of its class.
    """
    names, loops = names_in(compute), loops_in(compute)
    variables = [*compute.dims, *map(var_of, loops)]
    made_up: set[str] = set()
    if len(names) < len(variables):
        for number, members in enumerate(_same_iterations(compute, variables)):
            own = [member for member in members if isinstance(member, Var)]
            name = next((names[var] for var in own if var in names), None)
            if name is None:
                axes = [member for member in members if isinstance(member, Axis)]
                outputs_first = sorted(axes, key=lambda axis: -(axis.operand or 0))
                labels = (label for label in map(label_of, outputs_first) if label)
                name = next((label for label in labels if label not in names.values()), None)
            if name is None:
                made_up.add(name := fresh_name(f"d{number}", names.values()))
            names = dict.fromkeys(own, name) | names
        compute.name_dims([names[dim] for dim in compute.dims])
        for loop in loops:
            name_loop(loop, names[var_of(loop)])
    make_names_unique(compute)
    return made_up


def _same_iterations(compute: ComputeOp, variables: list[Var]) -> list[list[Var | Axis]]:
    """Group the loops that run over one axis, with their axes. Outer loops stay apart."""
    sets = DisjointSets[Var | Axis](variables)
    outer = {*compute.dims, *map(var_of, perfect_nest(compute.kernel))}
    for var, axis in whole_axes(compute):
        joined = sets.find(axis)
        if joined == axis or not {var, joined} & outer:
            sets.union_left(var, axis)
    return [members for members in sets.sets() if isinstance(members[0], Var)]


def axis_names(origin: SSAValue) -> Attribute | None:
    """Return the mark that names the axes of an op's result or of a function's argument."""
    return mark_of(origin, AXES)


def label_of(axis: Axis) -> str | None:
    """Return the name that an axis has in the IR, such as an einsum's letter."""
    names = axis_names(origin_of(axis.buffer))
    labels: list[object] = list(names) if isinstance(names, ArrayAttr) else []
    label = labels[axis.position] if axis.position < len(labels) else None
    return label.data if isinstance(label, StringAttr) else None
