"""The profile of a kernel that a row of measurements describes by its columns.

The kernel is built, scheduled and lowered like any program, so that the constants which
are fitted to it mean the same for all programs.
"""

from dataclasses import dataclass
from functools import lru_cache

from xdsl.dialects import func

from autosched import builder
from autosched.frontends.einsum import Einsum, build_einsum
from autosched.frontends.offload import offload
from autosched.frontends.python import build
from autosched.lowering.lower import lower
from autosched.objectives.device.profile import Launch, Profile, Spread, count_dma, no_counts
from autosched.objectives.device.reading import profile_of
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.targets.target import Level, Target

KERNELS = ("add", "sum", "gemv")


@dataclass(frozen=True)
class Kernel:
    """Rows are divided evenly over the DPUs, then over each one's tasklets."""

    name: str
    rows: int
    cols: int
    dtype: str
    operand_bits: int | None
    dpus: int
    tasklets: int
    dma_bytes: int


@lru_cache(maxsize=1024)
def profile_of_kernel(kernel: Kernel, target: Target) -> Profile:
    """The last block of a leaf may be short. It is built whole, and counted in part."""
    leaves, own = kernel.dpus * kernel.tasklets, -(-kernel.rows // kernel.dpus // kernel.tasklets)
    itemsize = int(kernel.dtype[1:]) // 8
    length = kernel.cols if kernel.name == "gemv" else own
    block = min(max(kernel.dma_bytes // itemsize, 1), length)
    blocks = -(-length // block)
    function, schedule = _program(kernel, leaves, own, block, blocks, target.align)
    offload(function)
    lowered = apply_schedule(function, schedule)
    lower(lowered)
    dma = next((level.dma for level in target.hierarchy if level.dma), None)
    unit = Level(name="unit", count=1, memory=target.memory, dma=dma)
    profile = profile_of(
        lowered, Target(hierarchy=(unit, Level(name="leaf", count=1))), kernel.operand_bits
    )
    groups = -(-kernel.dpus // target.counts[target.memory_level])
    spread = Spread(groups, -(-kernel.dpus // groups), kernel.tasklets)
    used, (launch,) = length / (block * blocks), profile.launches
    for counts in (launch.instructions, launch.dma):
        counts.update({name: count * used for name, count in counts.items()})
    if kernel.name == "gemv":  # Each step stages a whole block of the matrix and of the vector.
        launch = launch._replace(dma=no_counts())
        steps = count_dma(launch.dma, 2 * own * blocks, 1, kernel.dma_bytes, False, target)
        steps += count_dma(launch.dma, own, 1, itemsize, True, target)
        launch.instructions["dma_issue_cycles"] = steps
    profile.launches = [Launch(1, spread, launch.instructions, launch.dma)]
    profile.transfers = [
        t._replace(spread=spread, bytes=t.bytes * used)
        if t.kind != "gather" or kernel.name == "add"
        else t._replace(spread=spread)
        for t in profile.transfers
    ]
    return profile


def _program(
    kernel: Kernel, leaves: int, own: int, block: int, blocks: int, align: int
) -> tuple[func.FuncOp, Schedule]:
    dtype, length, start = kernel.dtype, block * blocks, Schedule()
    if kernel.name == "gemv":
        einsum = Einsum.parse("ik,k->i", {"i": leaves * own, "k": length})
        schedule = start.expand_dim(0, leaves).peel_right().expand_dim(0, kernel.dpus).share(1, 1)
        tiled = schedule.tile(int(own > 1), block).stage(int(own > 1), align)
        return build_einsum(einsum, dtype, dtype), tiled if block > 1 else schedule
    if kernel.name == "sum":
        function = build_einsum(Einsum.parse("i->", {"i": leaves * length}), dtype, dtype)
        schedule = start.split_reduction(0, leaves) if leaves * length > 1 else None
    else:
        shape = [leaves * length]
        function = build(lambda: builder.tensor(shape, dtype) + builder.tensor(shape, dtype))
        schedule = start.expand_dim(0, leaves).peel_right()
    if schedule is None:
        return function, start
    schedule = schedule.expand_dim(0, kernel.dpus)
    return function, schedule.tile(0, block).stage(0, align) if block > 1 else schedule
