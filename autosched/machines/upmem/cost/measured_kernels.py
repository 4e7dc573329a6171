"""The profile of a kernel that a row of measurements describes by its columns.

The kernel is built, scheduled and lowered like any program, so that the constants which
are fitted to it mean the same for all programs.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache

from xdsl.dialects import func

from autosched import builder
from autosched.frontends.einsum import Einsum, build_einsum
from autosched.frontends.python import build
from autosched.ir.analysis.loops import loops_in
from autosched.ir.dialect.compute import computes_in
from autosched.lowering.lower import lower
from autosched.machines.layout import profile_of
from autosched.machines.upmem.layout.code import Code
from autosched.machines.upmem.layout.dma import Dmas
from autosched.machines.upmem.layout.kernel import moving
from autosched.machines.upmem.layout.layout import lay_out
from autosched.passes.offload import offload
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.targets.events import HostTransfer, Launch, Profile, Spread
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
    own = -(-kernel.rows // kernel.dpus // kernel.tasklets)
    itemsize = int(kernel.dtype[1:]) // 8
    length = kernel.cols if kernel.name == "gemv" else own
    block = min(max(kernel.dma_bytes // itemsize, 1), length)
    blocks = -(-length // block)
    lowered = _lowered(kernel, own, block, blocks, target.align)
    dma = next((level.dma for level in target.hierarchy if level.dma), None)
    unit = Level(name="unit", count=1, memory=target.memory, dma=dma, code=target.code)
    alone = Target(hierarchy=(unit, Level(name="leaf", count=1)))
    profile = profile_of(lay_out(lowered, alone, kernel.operand_bits))
    groups = -(-kernel.dpus // target.counts[target.memory_level])
    spread = Spread(groups, -(-kernel.dpus // groups), kernel.tasklets)
    used, (launch,) = length / (block * blocks), profile.launches
    for counts in (launch.instructions, launch.dma):
        counts.update({name: count * used for name, count in counts.items()})
    if kernel.name == "gemv":  # Each step stages a whole block of the matrix and of the vector.
        longest, word = target.longest_dma or kernel.dma_bytes, target.aligned(itemsize)
        dmas = [
            Dmas(False, 2 * own * blocks, kernel.dma_bytes, longest),
            Dmas(True, own, word, word),
        ]
        moved = Launch.of(1, spread, Code(defaultdict(float, moving(dmas).costs)))
        launch = launch._replace(dma=moved.dma)
        launch.instructions.update(moved.instructions)
    profile.launches = [Launch(1, spread, launch.instructions, launch.dma)]
    profile.transfers = [
        HostTransfer(
            t.kind,
            t.times,
            t.bytes * (used if t.kind != "gather" or kernel.name == "add" else 1),
            spread,
        )
        for t in profile.transfers
    ]
    return profile


def _lowered(kernel: Kernel, own: int, block: int, blocks: int, align: int) -> func.FuncOp:
    """`own` is a leaf's rows of a gemv."""
    dtype, length, leaves = kernel.dtype, block * blocks, kernel.dpus * kernel.tasklets
    schedule = Schedule().expand_dim(0, leaves).peel_right().expand_dim(0, kernel.dpus)
    if kernel.name == "add":
        shape = [max(leaves * length, 2)]
        function = build(lambda: builder.tensor(shape, dtype) + builder.tensor(shape, dtype))
    elif kernel.name == "sum":
        function = build_einsum(Einsum.parse("i->", {"i": max(leaves * length, 2)}), dtype, dtype)
        schedule = Schedule().split_reduction(0, leaves).expand_dim(0, kernel.dpus)
    else:
        sizes = {"i": max(leaves * own, 2), "k": max(length, 2)}
        function = build_einsum(Einsum.parse("ik,k->i", sizes), dtype, dtype)
        schedule = schedule.share(1, 1)
    offload(function)
    function = apply_schedule(function, schedule)
    (compute,) = computes_in(function).values()
    last = len(loops_in(compute)) - 1
    staging = Schedule().tile(last, block).stage(last, align)
    function = apply_schedule(function, staging if last >= 0 else Schedule().stage(None, align))
    lower(function)
    return function
