"""The winner's computes and their operands, under the names that the user knows."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from autosched.domains.axes import Axis, label_of
from autosched.errors import InputError
from autosched.ir.analysis.access import buffers_of
from autosched.ir.analysis.expr import variables
from autosched.ir.analysis.loops import ancestors, function_around, name_of, ranges_of
from autosched.ir.analysis.views import Layout
from autosched.ir.dialect.compute import ComputeOp, Operand, computes_in
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dialect.host import ends_on_host
from autosched.ir.dialect.nodes import title_of
from autosched.ir.dialect.padded import real_shape
from autosched.ir.dtypes import Shape, shape_of
from autosched.ir.text.mlir import read_module
from autosched.plots.tiling import Tier
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.store.stored_run import StoredRun

LAUNCH = "launch"


@dataclass(frozen=True)
class NamedOperand:
    name: str
    role: str
    axes: list[str]
    window: Layout
    shared_levels: int
    real: Shape
    """The part that is no padding."""

    @property
    def shape(self) -> Shape:
        return shape_of(self.window.root.type)


@dataclass(frozen=True)
class Distribution:
    name: str
    levels: list[Tier]
    launches: Tier
    operands: list[NamedOperand]

    @property
    def tiers(self) -> list[Tier]:
        """The levels that have more than one unit."""
        tiers = [tier for tier in (self.launches, *self.levels) if tier.count > 1]
        return tiers or self.levels[-1:] or [Tier("leaf", ())]


def winner_function(run: StoredRun) -> func.FuncOp | None:
    if run.script is None:
        return None
    path = run.folder / ("scheduled.mlir" if run.is_finished else "program.mlir")
    function = next((op for op in read_module(path).ops if isinstance(op, func.FuncOp)), None)
    if function is None:
        raise InputError(f"{path}: the file is damaged (it has no function)")
    return function if run.is_finished else apply_schedule(function, Schedule.parse(run.script))


def heaviest_first(function: func.FuncOp, description: Mapping[str, Any]) -> dict[str, ComputeOp]:
    """Sort computes by the elements that their leaves hold. Repeated ones come last."""

    def weight(entry: tuple[str, ComputeOp]) -> tuple[bool, int]:
        name, compute = entry
        launches = prod(len(r) for op in ancestors(compute) for r in ranges_of(op) or ())
        held = sum(prod(shape_of(argument.type)) for argument in compute.kernel.args)
        is_repeat = "same_as" in description["computes"].get(name, ())
        return is_repeat, -held * prod(compute.hierarchy) * launches

    on_device = (entry for entry in computes_in(function).items() if not ends_on_host(entry[1]))
    return dict(sorted(on_device, key=weight))


def distribution_of(name: str, compute: ComputeOp, levels: list[str]) -> Distribution:
    """`levels` are the target's. A compute's dimensions are the innermost of them."""
    dims, operands = compute.dims, [_named(o, compute) for o in compute.distribution]
    names = [*(f"dim {n}" for n in range(len(dims) - len(levels))), *levels][-len(dims) :]
    used = variables(operand.window.offset for operand in operands)
    loops = [a for op in reversed(list(ancestors(compute))) for a in op.regions[0].block.args]
    moving = [var for loop in loops for var in used if var.key is loop and var.bounded]
    tiers = [Tier(level, (dim,)) for level, dim in zip(names, dims, strict=False)]
    return Distribution(title_of([compute]) or name, tiers, Tier(LAUNCH, tuple(moving)), operands)


def _named(operand: Operand, compute: ComputeOp) -> NamedOperand:
    window, role = operand.window, "output" if operand.is_output else "input"
    source = window.root
    shape, real = shape_of(source.type), _real(source)
    for _ in range(3):  # The partial results of a padded copy of an output, at most.
        if not (_is_partial(source) or _real(source) != shape_of(source.type)):
            break
        role = "partials" if _is_partial(source) else role
        source = _partner(source, compute) or source
    known = _real(source)
    labels = [label_of(Axis(source, axis)) or f"axis {axis}" for axis in range(len(known))]
    extra = len(real) - len(known)
    if extra < 0 or any(a < b for a, b in zip(real[extra:], known, strict=True)):
        axes = [f"axis {axis}" for axis in range(len(shape))]
    else:
        axes = ["part" if role == "partials" else "tile"] * extra + labels
    name = name_of(origin_of(source))
    unnamed = "result" if _is_returned(source, compute) else "temporary"
    name = name[1:] if name.startswith("%") else unnamed
    return NamedOperand(name, role, axes, window, operand.level, real)


def _is_returned(buffer: SSAValue, compute: ComputeOp) -> bool:
    function = function_around(compute)
    returned = function.get_return_op()
    return any(origin_of(value) is buffer for value in (returned.operands if returned else ()))


def _is_partial(buffer: SSAValue) -> bool:
    return isinstance(buffer.owner, Operation) and buffer.name_hint == "partial"


def _real(buffer: SSAValue) -> Shape:
    return real_shape(buffer) or shape_of(buffer.type)


def _partner(buffer: SSAValue, compute: ComputeOp) -> SSAValue | None:
    """Return what a padded copy is made from, or what it or a partial result goes into."""
    op = buffer.owner
    while isinstance(op, Operation) and (op := op.next_op):
        for inner in op.walk():
            if isinstance(inner, ComputeOp) and inner is not compute and _is_partial(buffer):
                roots = [operand.window.root for operand in inner.distribution]
                if roots[0] is buffer:
                    return roots[-1]
            touched = buffers_of(inner)
            if inner.parent and any(root is buffer for root, _ in touched):
                beside = [access for other in inner.parent.ops for access in buffers_of(other)]
                for root, writes in beside if inner.parent is not op.parent else touched:
                    if root is not buffer and writes != touched[0][1]:
                        return root
    return None
