"""Whether a lowered program can run on a target."""

from collections.abc import Iterator
from itertools import accumulate
from math import prod

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from autosched.files import format_bytes
from autosched.ir.analysis.access import accesses_in
from autosched.ir.analysis.loops import ancestor_in, name_of
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import buffer_type
from autosched.ir.dialect.effects import origin_of, resident_arguments
from autosched.ir.dialect.kernel import (
    Allocation,
    computes_from_memory,
    is_register,
    is_staged,
    is_staging,
    staged_tiles,
    tile_level,
)
from autosched.ir.dtypes import Shape, bytes_of, dtype_of, format_shape, shape_of
from autosched.targets.target import Target


def why_not_fit(function: func.FuncOp, target: Target) -> str | None:
    """The first limit that the program breaks."""
    launches = [op for op in function.walk() if isinstance(op, cnm.LaunchOp)]
    for launch in launches:
        if reason := _workgroup_problem(launch, target):
            return reason
    return next(_problems(function, launches, target), None)


def units_of(hierarchy: Shape, target: Target) -> Shape:
    """How many units of each level a workgroup uses. A short one takes the innermost levels."""
    return (1,) * (len(target.hierarchy) - len(hierarchy)) + hierarchy


def _workgroup_problem(launch: cnm.LaunchOp, target: Target) -> str | None:
    hierarchy, levels = launch.hierarchy, target.hierarchy
    workgroup = f"the workgroup {format_shape(hierarchy)}"
    if len(hierarchy) > len(levels):
        return f"{workgroup} has more dimensions than the target has levels"
    for level, used in zip(levels, units_of(hierarchy, target), strict=True):
        if used > level.count:
            return f"{workgroup} needs {used} of the {level.count} {level.name}s"
    return None


def _problems(function: func.FuncOp, launches: list[cnm.LaunchOp], target: Target) -> Iterator[str]:
    owner = target.hierarchy[target.memory_level].name
    resident = resident_arguments(function)
    for op in function.walk():
        if isinstance(op, cnm.RegroupOp) and target.reach(target.memory_level) == 0:
            yield f"partials are combined across {owner}s, which share no memory"
        in_call = isinstance(op, cnm.ScatterOp) and cnm.SETUP not in op.attributes
        if in_call and origin_of(op.operands[0]) in resident:
            yield f"the resident {name_of(origin_of(op.operands[0]))} is scattered in each call"
    taken = _buffer_bytes(function, target)
    for launch in launches:
        units = units_of(launch.hierarchy, target)
        if any(_crosses(units, level, target.memory_level) for level in launch.levels):
            yield f"a buffer is shared across {owner}s, which share no memory"
        needed = taken[ancestor_in(function.body.block, launch)] + _local_bytes(launch, target)
        if needed > target.memory:
            memory = format_bytes(target.memory)
            yield f"it needs {format_bytes(needed)} of a {owner}'s {memory} of memory"
        if target.scratchpad_level is not None:
            yield from _scratchpad_problems(launch, target, target.scratchpad_level)


def _crosses(units: Shape, sharing: int, level: int) -> bool:
    """Whether the leaves that share a copy lie in several units of `level`."""
    return any(count > 1 for count in units[len(units) - sharing : level + 1])


def _buffer_bytes(function: func.FuncOp, target: Target) -> dict[Operation, int]:
    """What the buffers take of one memory, during each op of the function's body.

    A buffer takes memory from its allocation to its last use. A resident one always does.
    """
    block = function.body.block
    positions = {op: number for number, op in enumerate(block.ops)}
    changes = [0] * (len(positions) + 1)
    for allocation in (op for op in function.walk() if isinstance(op, cnm.AllocOp)):
        users, type = list(_users(allocation.result)), buffer_type(allocation.result)
        span = [positions[ancestor_in(block, op)] for op in (allocation, *users)]
        if any(cnm.SETUP in user.attributes for user in users):
            span = [0, len(positions) - 1]
        units = units_of(type.workgroup.hierarchy, target)
        copies = target.copies(units, target.memory_level, type.level.data)
        changes[span[0]] += (size := target.aligned(bytes_of(type)) * copies)
        changes[max(span) + 1] -= size
    return dict(zip(positions, accumulate(changes), strict=False))


def _local_bytes(launch: cnm.LaunchOp, target: Target) -> int:
    needed = 0
    copies = target.copies(units_of(launch.hierarchy, target), target.memory_level)
    for local in (op.memref for op in launch.walk() if isinstance(op, Allocation)):
        if not (is_staged(local) or is_register(local)):
            needed += target.aligned(bytes_of(local.type)) * copies
    return needed


def _users(buffer: SSAValue) -> Iterator[Operation]:
    for user in (use.operation for use in buffer.uses):
        yield user
        if isinstance(user, cnm.RegroupOp):
            yield from _users(user.result)


def _scratchpad_problems(launch: cnm.LaunchOp, target: Target, level: int) -> Iterator[str]:
    units = units_of(launch.hierarchy, target)
    for access in accesses_in(launch):
        buffer, name = access.buffer, name_of(access.buffer)
        if computes_from_memory(access):
            yield f"a kernel computes from {name} in memory, not from the scratchpad; use stage"
        row = prod(shape_of(buffer.type)[-1:]) * dtype_of(buffer.type).itemsize
        if is_staging(access.op) and is_staged(buffer) and row % target.align:
            yield f"the rows of {name} are not aligned to {target.align} bytes; stage with align"
    for tile in staged_tiles(launch):
        if _crosses(units, tile_level(launch, tile), level):
            yield f"{name_of(tile)} is shared by leaves that share no scratchpad"

    def peak(op: Operation) -> int:
        """A tile lives until the end of its block, so loops in a row reuse the space."""
        inner = [x for region in op.regions for block in region.blocks for x in block.ops]
        tiles = [x.memref for x in inner if isinstance(x, Allocation) and is_staged(x.memref)]
        own = sum(
            bytes_of(t.type) * target.copies(units, level, tile_level(launch, t)) for t in tiles
        )
        return own + max((peak(x) for x in inner if x.regions), default=0)

    needed = peak(launch)
    if needed > (free := target.free_scratchpad(units)):
        yield (
            f"its tiles take {format_bytes(needed)}, and the stacks leave "
            f"{format_bytes(max(free, 0))} of a scratchpad"
        )
