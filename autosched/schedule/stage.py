from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from autosched.errors import ScheduleError
from autosched.ir.analysis.access import (
    Access,
    Footprint,
    accesses_in,
    build_copy,
    build_subview,
    footprint,
)
from autosched.ir.analysis.expr import Expr, box, exprs, variables
from autosched.ir.analysis.loops import (
    Loop,
    after,
    ancestors,
    before,
    defined_in,
    rebuild_loop,
    statements,
    trips,
    var_of,
)
from autosched.ir.dialect.cnm import SCRATCHPAD, SHARED
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import (
    Allocation,
    accesses_to,
    accessors_of,
    build_local,
    by_buffer,
    computes_from_memory,
    is_overwritten,
    move_local,
    redirect_all,
    shared_outputs,
)
from autosched.ir.dtypes import dtype_of, element_of, memref_type, shape_of
from autosched.ir.upstream.syntax import AffineParallelOp
from autosched.schedule.step import Reference, Step, loop_at


@dataclass(frozen=True)
class Stage(Step):
    """Compute from the scratchpad in each iteration of `loop`, or in the whole kernel.

    Each buffer gets a tile, whose copies stand outside the loops that it does not move with.
    Rows of tiles are rounded up to `align` bytes. With `shared`, leaves that share an input
    share its tile, as those of a shared output always do. With `direct`, buffers that are indexed
    by data are left alone.

    for %kt { for %k { %a[%kt * 16 + %k] } }
        ==>   for %kt { %tile = alloca; copy %a[%kt * 16][16] to %tile; for %k { %tile[%k] } }
    """

    loop: Reference | None = None
    align: int = 1
    shared: bool = False
    direct: bool = False

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        _check_alignment(self.align)
        scope = compute if self.loop is None else _sequential(loop_at(compute, self.loop), compute)
        levels = dict(zip(compute.kernel.args, compute.levels, strict=True))
        for buffer in _unstaged(scope):
            accesses = accesses_to(buffer, scope)
            if self.direct and not all(access.address.bounded for access in accesses):
                continue
            if isinstance(buffer.owner, Allocation) and defined_in(buffer, scope):
                move_local(buffer, accesses, SCRATCHPAD)
                continue
            tile = _tile_of(accesses, scope)
            first, last = _hoisted(scope, tile, buffer)
            local = _stage(accesses, tile, first, last, self.align, scope)
            is_shared = self.shared or buffer in shared_outputs(compute)
            if is_shared and levels.get(buffer):  # pyright: ignore[reportArgumentType]
                local.attributes[SHARED] = UnitAttr()


@dataclass(frozen=True)
class StageElements(Step):
    """Give each load and store that is not staged yet a tile of one element.

    This serves buffers that are indexed by data and are too large to stage whole.

    %v = %table[%n]   ==>   %tile = alloca; copy %table[%n] to %tile; %v = %tile[]
    """

    align: int = 1

    keeps_locks = True

    def rewrite(self, compute: ComputeOp) -> None:
        _check_alignment(self.align)
        for access in reversed(accesses_in(compute)):
            if computes_from_memory(access):
                ones = (1,) * len(access.indices)
                element = Footprint(access.indices, ones, ones)
                _stage([access], element, access.op, access.op, self.align, access.op.parent_op())


def _check_alignment(align: int) -> None:
    if not 1 <= align <= 4096 or align & (align - 1):
        raise ScheduleError(f"the alignment must be a power of two up to 4096, not {align}")


def _unstaged(scope: Operation) -> list[SSAValue]:
    grouped = by_buffer(accesses_in(scope))
    return [
        buffer for buffer, accesses in grouped.items() if all(map(computes_from_memory, accesses))
    ]


def _sequential(loop: Loop, compute: ComputeOp) -> Loop:
    """Tiles are staged one after another, in this loop and those around it."""
    for outer in list(ancestors(loop)):
        if isinstance(outer, AffineParallelOp) and compute.is_ancestor(outer):
            rebuild_loop(outer, trips(outer), parallel=False)
    return rebuild_loop(loop, trips(loop), False) if isinstance(loop, AffineParallelOp) else loop


def _row_axis(buffer: SSAValue) -> int | None:
    """The axis along which the buffer's elements are neighbours."""
    return max((a for a, n in enumerate(shape_of(buffer.type)) if n > 1), default=None)


def _tile_of(accesses: Sequence[Access], scope: Operation) -> Footprint:
    """The footprint, with no gaps in its rows: a DMA moves a row in one piece."""
    own = var_of(scope) if isinstance(scope, Loop) else None
    tile = footprint(accesses, lambda var: var == own or not defined_in(var.key, scope))
    if (row := _row_axis(accesses[0].buffer)) is None:
        return tile
    shape, steps = list(tile.shape), list(tile.steps)
    shape[row], steps[row] = (shape[row] - 1) * steps[row] + 1, 1
    return replace(tile, shape=tuple(shape), steps=tuple(steps))


def _hoisted(scope: Operation, tile: Footprint, buffer: SSAValue) -> tuple[Operation, Operation]:
    """The first and the last op of the longest stretch for which one tile serves."""
    ops = statements(scope.regions[0].block)
    first, last, count = ops[0], ops[-1], len(accessors_of(buffer, scope))
    loop: Operation | None = scope
    while isinstance(loop, Loop) and var_of(loop) not in variables(tile.offsets):
        if defined_in(buffer, loop) or len(accessors_of(buffer, loop)) > count:
            break
        first = last = loop
        loop = loop.parent_op()
    return first, last


def _stage(
    accesses: Sequence[Access],
    tile: Footprint,
    first: Operation,
    last: Operation,
    align: int,
    scope: Operation | None,
) -> Operation:
    """Redirect the accesses to a new tile that is filled before `first` and saved after `last`."""
    buffer, row = accesses[0].buffer, _row_axis(accesses[0].buffer)
    axes = tile.axes
    shape = [tile.shape[axis] for axis in axes]
    # Padding would hide an index that data takes out of range. The device layout adds it then.
    is_indirect = bool(axes) and not all(access.in_bounds for access in accesses)
    unit = 1 if is_indirect else max(align // dtype_of(buffer.type).itemsize, 1)
    short_row = row not in axes and unit > 1
    if short_row:
        shape.append(unit)
    elif shape:
        shape[-1] += -shape[-1] % unit
    type = memref_type(element_of(buffer.type), tuple(shape), space=SCRATCHPAD)
    local = build_local(before(first), type, f"{buffer.name_hint or 'buffer'}_tile")

    points = box("tile", tile.shape)
    moving = [points[axis] for axis in axes]
    far = [o + p * s for o, p, s in zip(tile.offsets, exprs(points), tile.steps, strict=True)]
    extra = [Expr()] if short_row else []

    def copy(user: Operation, saving: bool) -> None:
        builder = after(user) if saving else before(user)
        sides = (
            build_subview(builder, buffer, far, moving),
            build_subview(builder, local, [*exprs(moving), *extra], moving),
        )
        build_copy(builder, *(reversed(sides) if saving else sides))

    assert scope is not None and isinstance(local.owner, Operation)
    lone_store = first is accesses[0].op and first is last and accesses[0].writes
    if not (lone_store or is_overwritten(accesses, prod(tile.shape), scope)):
        copy(first, saving=False)
    if any(access.writes for access in accesses):
        copy(last, saving=True)
    redirect_all(accesses, local, lambda access: [*tile.squeezed(access), *extra])
    return local.owner
