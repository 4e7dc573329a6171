"""Whether a lowered program has a layout on a target at all, whatever its sizes."""

from collections.abc import Iterator

from xdsl.dialects import func

from autosched.ir.analysis.access import ACCESSING, buffers_of
from autosched.ir.analysis.loops import name_of
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect import cnm
from autosched.ir.dialect.kernel import is_register, is_staged, is_staging, staged_tiles, tile_level
from autosched.ir.dtypes import Shape, format_shape
from autosched.targets.target import Target


@read_only()
def why_misplaced(function: func.FuncOp, target: Target) -> str | None:
    """Return the first reason why it has none, or None."""
    return next(_misplacements(function, target), None)


_HOST_OPS = Kinds(cnm.WorkgroupOp | cnm.RegroupOp | cnm.LaunchOp)


def _misplacements(function: func.FuncOp, target: Target) -> Iterator[str]:
    owner = target.unit_name
    for op in _HOST_OPS.within(function):
        match op:
            case cnm.WorkgroupOp():
                yield from _workgroup_problems(op.result.type.hierarchy, target)
            case cnm.RegroupOp() if target.reach(target.memory_level) == 0:
                yield f"partials are combined across {owner}s, which share no memory"
            case cnm.LaunchOp():
                units = target.units_of(op.hierarchy)
                if any(_crosses(units, level, target.memory_level) for level in op.levels):
                    yield f"a buffer is shared across {owner}s, which share no memory"
                if target.scratchpad_level is not None:
                    yield from _staging_problems(op, units, target.scratchpad_level)
            case _:
                pass


def _workgroup_problems(hierarchy: Shape, target: Target) -> Iterator[str]:
    workgroup = f"the workgroup {format_shape(hierarchy)}"
    if len(hierarchy) > len(target.hierarchy):
        yield f"{workgroup} has more dimensions than the target has levels"
    total = 1
    for level, used in zip(target.hierarchy, target.units_of(hierarchy), strict=True):
        total *= used
        if used > level.count:
            yield f"{workgroup} needs {used} of the {level.count} {level.name}s"
        if total > (level.usable or total):
            yield f"{workgroup} needs {total:,} {level.name}s, and {level.usable:,} are usable"


def _crosses(units: Shape, sharing: int, level: int) -> bool:
    """Whether the leaves that share a copy lie in several units of `level`."""
    return any(count > 1 for count in units[len(units) - sharing : level + 1])


def _staging_problems(launch: cnm.LaunchOp, units: Shape, level: int) -> Iterator[str]:
    for op in ACCESSING.within(launch):
        for buffer, _ in buffers_of(op):
            if not (is_staging(op) or is_staged(buffer) or is_register(buffer)):
                name = name_of(buffer)
                yield f"a kernel computes from {name} in memory, not from the scratchpad; use stage"
    for tile in staged_tiles(launch):
        if _crosses(units, tile_level(launch, tile), level):
            yield f"{name_of(tile)} is shared by leaves that share no scratchpad"
