"""The IterDomain classes of one compute: which loops and axes are the same iteration."""

from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import func
from xdsl.dialects.builtin import ArrayAttr, StringAttr
from xdsl.ir import Operation, SSAValue

from autosched.domains.dependence import Kind, dependence_of
from autosched.domains.sets import DisjointSets
from autosched.ir.analysis.access import accesses_in
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import loops_in, perfect_nest, var_of
from autosched.ir.dialect.cnm import AXES
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dtypes import row_major, shape_of


class Axis(NamedTuple):
    """An axis of a tensor or memref. Each operand of an op has its own."""

    buffer: SSAValue
    position: int
    operand: int | None = None


@dataclass(frozen=True)
class IterClass:
    name: str
    extent: int
    kind: Kind
    loops: tuple[Var, ...]
    """Its workgroup dimension, or its loops in the kernel."""
    axes: tuple[Axis, ...]
    broadcast: tuple[int, ...]
    """The operands that stay the same along it."""


def classes_of(compute: ComputeOp) -> list[IterClass]:
    """One class for each workgroup dimension, and then those of the kernel's loops.

    A loop joins each axis that it alone runs over from end to end. So two loops over one
    axis, such as the passes of a softmax over a row, are one class.
    """
    outer = perfect_nest(compute.kernel)
    kinds = dict.fromkeys(compute.dims, Kind.PARALLEL)
    for loop in loops_in(compute):
        kinds[var_of(loop)] = dependence_of(loop, compute if loop in outer else None).kind
    sets = DisjointSets[Var | Axis](kinds)
    windows = {
        argument: (number, operand.window)
        for number, (argument, operand) in enumerate(
            zip(compute.kernel.args, compute.distribution, strict=True)
        )
    }
    moved: dict[int, set[Var]] = {number: set() for number in range(len(windows))}
    # Loops that are spread or nested in each other stay apart, even over one axis.
    apart = {*compute.dims, *map(var_of, outer)}
    for access in accesses_in(compute):
        number, root, address = None, access.buffer, access.address
        if access.buffer in windows:
            number, window = windows[access.buffer]  # pyright: ignore[reportArgumentType]
            root, address = window.root, window.address(access.indices)
            moved[number].update(address.vars)
        for var, position in _whole_axes(address, root):
            axis = Axis(root, position, number)
            joined = sets.find(axis)
            if var in kinds and (joined == axis or not {var, joined} & apart):
                sets.union(var, axis)
    classes: list[IterClass] = []
    for members in sets.sets():
        loops = tuple(member for member in members if isinstance(member, Var))
        axes = tuple(member for member in members if isinstance(member, Axis))
        if loops:
            kind = max((kinds[var] for var in loops), key=list(Kind).index)
            still = tuple(number for number, used in moved.items() if used.isdisjoint(loops))
            taken = {known.name for known in classes}
            outputs_first = sorted(axes, key=lambda axis: -(axis.operand or 0))
            labels = [*filter(None, map(label_of, outputs_first)), f"d{len(classes)}"]
            name = next((label for label in labels if label not in taken), f"{labels[-1]}'")
            classes.append(IterClass(name, loops[0].extent, kind, loops, axes, still))
    return classes


def _whole_axes(address: Expr, root: SSAValue) -> list[tuple[Var, int]]:
    """The variables that run over a whole axis of `root`, or over a diagonal."""
    shape = shape_of(root.type)
    found: list[tuple[Var, int]] = []
    for var in address.vars:
        stride = address.stride(var) or 0
        for position, (extent, unit) in enumerate(zip(shape, row_major(shape), strict=True)):
            if stride > 0 and extent == var.extent and stride // unit % extent == 1:
                found.append((var, position))
    return found


def label_of(axis: Axis) -> str | None:
    """The name that the front end gave an axis, such as an einsum's letter."""
    origin = origin_of(axis.buffer)
    owner = origin.owner
    if isinstance(owner, Operation):
        names = owner.attributes.get(AXES)
    else:
        function = owner.parent_op()
        marks = function.arg_attrs if isinstance(function, func.FuncOp) else None
        names = marks.data[owner.args.index(origin)].data.get(AXES) if marks else None
    labels: list[object] = list(names) if isinstance(names, ArrayAttr) else []
    label = labels[axis.position] if axis.position < len(labels) else None
    return label.data if isinstance(label, StringAttr) else None
