from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from math import prod

from xdsl.builder import Builder
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation, SSAValue

from autosched.domains.dataflow import dependents
from autosched.domains.inner_loops import known_range
from autosched.domains.siblings import corresponding, is_common, why_not_merge
from autosched.errors import ScheduleError
from autosched.ir.analysis.access import build_load, build_store
from autosched.ir.analysis.expr import Var, box, dot, exprs
from autosched.ir.analysis.loops import (
    after,
    before,
    build_nest,
    erase,
    move,
    ops_between,
    precedes,
)
from autosched.ir.analysis.views import Layout
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.effects import origin_of, touches
from autosched.ir.dialect.kernel import accesses_to, build_buffer, is_overwritten, with_window
from autosched.ir.dialect.nodes import nodes_of, set_nodes
from autosched.ir.dialect.ranges import RANGE, as_attribute, hull
from autosched.ir.dtypes import Shape, element_of, row_major, shape_of
from autosched.ir.scalars import constant_of
from autosched.schedule.step import Reference, Step, dim_at, other_compute, refuse


@dataclass(frozen=True)
class Merge(Step):
    """Run `siblings`, which have this compute's kernel, as further leaves along a dimension.

    An input that all have in common is transferred once. The host concatenates the other operands,
    at set-up if they are resident, and copies each result out of the joint one.

    ins(%q : 8x64, %x) outs(%a) on hierarchy<8>;   ins(%k : 2x64, %x) outs(%b) on hierarchy<2>
        ==>   ins([%q; %k] : 10x64, %x) outs(%y) on hierarchy<10>;   %a = %y[:8];  %b = %y[8:]
    """

    siblings: tuple[str, ...]
    dim: Reference

    compute_fields = ("siblings",)

    def premises(self, arrays: Sequence[SSAValue]) -> Hashable:
        return tuple(known_range(origin_of(array)) for array in arrays)

    def rewrite(self, compute: ComputeOp) -> None:
        if not 0 < len(self.siblings) == len({*self.siblings}):
            raise ScheduleError("it takes one sibling or more, each named once")
        members = [*(other_compute(compute, name) for name in self.siblings), compute]
        position = compute.dims.index(dim_at(compute, self.dim))
        refuse(why_not_merge(members, position))
        _bring_together(members)
        hierarchy = [*compute.hierarchy]
        hierarchy[position] = sum(member.hierarchy[position] for member in members)
        operands = [
            parts[-1]
            if is_common(members, parts, position)
            else _Concatenation(members, parts, number, position, tuple(hierarchy)).build()
            for number, parts in enumerate(corresponding(members))
        ]
        set_nodes(compute, [node for member in members for node in nodes_of(member)])
        compute.distribute(tuple(hierarchy), [replace(x, level=0) for x in operands])
        for sibling in members[:-1]:
            erase(sibling)


def _bring_together(members: Sequence[ComputeOp]) -> None:
    """Move all to the place of the latest, and behind them whatever must follow one."""
    first = next(x for x in members if not any(precedes(other, x) for other in members))
    last = next(x for x in members if not any(precedes(x, other) for other in members))
    later = {op for x in members if x is not last for op in dependents(x, ops_between(x, last))}
    following = [op for op in ops_between(first, last) if op in later]
    place = last.next_op
    assert place is not None
    move([*members, *following], before(place))


class _Concatenation:
    """The operand of the merged compute that stands for one of each member."""

    def __init__(
        self,
        members: Sequence[ComputeOp],
        parts: Sequence[Operand],
        number: int,
        position: int,
        hierarchy: Shape,
    ) -> None:
        self._members, self._compute, self._number = members, members[-1], number
        self._parts = parts
        self._position, self._dims = position, dims_of(hierarchy)
        own, self._tile = self._parts[-1], box("tile", self._parts[-1].shape)
        moving = {var.key for part in self._parts for var in part.window.offset.vars} | {position}
        address = own.window.address(exprs(self._tile))
        axes = [*(dim for dim in self._compute.dims if dim.key in moving), *self._tile]
        # The copy keeps the order of the axes in memory, so that it moves long runs.
        axes.sort(key=lambda axis: -abs(address.stride(axis) or 0))
        renamed = dict(zip(self._compute.dims, self._dims, strict=True))
        self._axes = [renamed.get(axis, axis) for axis in axes]

    def build(self) -> Operand:
        compute, own, shape = self._compute, self._parts[-1], tuple(x.extent for x in self._axes)
        name = "merged_result" if own.is_output else "merged"
        joint = build_buffer(before(compute), element_of(own.host.type), shape, name)
        if own.is_output:
            self._initialize(joint)
            self._copy(after(compute), joint, outwards=True)
        else:
            self._copy(before(compute), joint)
            self._mark_range(joint)
        strides = dict(zip(self._axes, row_major(shape), strict=True))
        dims = [dim for dim in self._dims if dim in strides]
        offset = dot(exprs(dims), [strides[dim] for dim in dims])
        window = Layout(joint, offset, own.shape, tuple(strides[var] for var in self._tile))
        return with_window(compute, replace(own, host=joint), window)

    def _copy(self, host: Builder, joint: SSAValue, outwards: bool = False) -> None:
        starts = accumulate((x.hierarchy[self._position] for x in self._members), initial=0)
        along = self._dims[self._position]
        for member, part, start in zip(self._members, self._parts, starts, strict=False):
            own: dict[Var, Var] = dict(zip(self._dims, member.dims, strict=True))
            builder, at = build_nest(host, [own.get(axis, axis) for axis in self._axes])
            inside = [own.get(x, x).expr + (start if x == along else 0) for x in self._axes]
            places = [(part.host, at([*part.indices, *exprs(self._tile)])), (joint, at(inside))]
            source, target = places[::-1] if outwards else places
            build_store(builder, build_load(builder, *source), *target)

    def _initialize(self, joint: SSAValue) -> None:
        """One fill replaces those of the members, so that the device can still clear zeros."""
        compute = self._compute
        accesses = accesses_to(compute.kernel.args[self._number], compute)
        if is_overwritten(accesses, prod(self._parts[-1].shape), compute):
            return
        fills = [x for x in map(_fill_of, self._members, self._parts) if x]
        numbers = {x.tobytes() for fill in fills if (x := constant_of(fill.inputs[0])) is not None}
        if len(fills) < len(self._members) or len(numbers) > 1:
            self._copy(before(compute), joint)
            return
        before(compute).insert(FillOp([fills[0].inputs[0]], [joint], []))
        for fill in fills:
            erase(fill)

    def _mark_range(self, joint: SSAValue) -> None:
        ranges = [x for part in self._parts if (x := known_range(origin_of(part.host)))]
        if len(ranges) == len(self._parts) and isinstance(joint.owner, Operation):
            joint.owner.attributes[RANGE] = as_attribute(hull(ranges))


def _fill_of(compute: ComputeOp, output: Operand) -> FillOp | None:
    """Return the fill with a constant from which an output starts, if that is all it serves."""
    root, op = output.window.root, compute.prev_op
    while op is not None and not touches(op, root):
        op = op.prev_op
    if not (isinstance(op, FillOp) and op.outputs[0] is root):
        return None
    is_whole = prod(compute.hierarchy) * prod(output.shape) == prod(shape_of(root.type))
    is_alone = sum(x.window.root is root for x in compute.distribution) == 1
    return op if is_whole and is_alone and constant_of(op.inputs[0]) is not None else None
