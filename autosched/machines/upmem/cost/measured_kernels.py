"""The events of a kernel that a row of measurements describes by its columns.

The kernel is built, scheduled and lowered like any program, so that the constants which
are fitted to it mean the same for all programs.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from math import prod

from xdsl.dialects import func

from autosched import builder
from autosched.errors import suggest
from autosched.frontends.einsum import Einsum, build_einsum
from autosched.frontends.python import build
from autosched.ir.analysis.loops import loops_in
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dtypes import dtype_name
from autosched.lowering.lower import lower
from autosched.machines.upmem.layout.dma import Dmas
from autosched.machines.upmem.layout.kernel import moving
from autosched.machines.upmem.layout.layout import DpuLayout
from autosched.passes.offload import offload
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.sheets import SheetRow
from autosched.targets.alignment import ceiling
from autosched.targets.events import Event, HostTransfer, Launch, Spread
from autosched.targets.host_work import NO_WORK
from autosched.targets.target import Level, Target

COLUMNS = ("rows", "cols", "dtype", "dpus", "tasklets", "dma_bytes")
_KERNELS = ("add", "sum", "gemv")
_MOST = 1 << 40


@dataclass(frozen=True)
class _MeasuredKernel:
    """Rows are divided evenly over the DPUs, then over each one's tasklets."""

    name: str
    rows: int
    cols: int
    dtype: str
    operand_bits: int | None
    dpus: int
    tasklets: int
    dma_bytes: int


def events_of_row(row: SheetRow, target: Target, bits: int | None) -> list[Event]:
    if (name := row.text("kernel").lower()) not in _KERNELS:
        raise row.error("kernel", f"unknown kernel {name[:40]!r}; {suggest(name, _KERNELS)}")
    try:
        dtype = dtype_name(row.text("dtype") or "i32")
    except ValueError as error:
        raise row.error("dtype", str(error)) from None
    rows, cols = row.count("rows", _MOST), row.count("cols", _MOST) if name == "gemv" else 1
    if rows * cols > _MOST:
        raise row.error("rows", f"the limit is {_MOST:,} elements")
    kernel = _MeasuredKernel(
        name,
        rows,
        cols,
        dtype,
        bits,
        row.count("dpus", 1 << 16),
        row.count("tasklets", 64, default=prod(target.counts[target.memory_level + 1 :])),
        row.count("dma_bytes", 1 << 20, default=1024),
    )
    return _events_of(kernel, target)


@lru_cache(maxsize=1024)
def _events_of(kernel: _MeasuredKernel, target: Target) -> list[Event]:
    """The last block of a leaf may be short. It is built whole, and counted in part."""
    own = ceiling(kernel.rows, kernel.dpus * kernel.tasklets)
    itemsize = int(kernel.dtype[1:]) // 8
    length = kernel.cols if kernel.name == "gemv" else own
    block = min(max(kernel.dma_bytes // itemsize, 1), length)
    blocks = ceiling(length, block)
    lowered = _lowered(kernel, own, block, blocks, target.align)
    dma = next((level.dma for level in target.hierarchy if level.dma), None)
    unit = Level(name="unit", count=1, memory=target.memory, dma=dma, code=target.code)
    alone = Target(hierarchy=(unit, Level(name="leaf", count=1)))
    groups = ceiling(kernel.dpus, target.counts[target.memory_level])
    spread = Spread(groups, ceiling(kernel.dpus, groups), kernel.tasklets)
    used, events = length / (block * blocks), list[Event]()
    for event in DpuLayout(lowered, alone, kernel.operand_bits).call:
        if isinstance(event, HostTransfer):
            size = event.bytes * (used if not event.is_gather or kernel.name == "add" else 1)
            event = replace(event, bytes=size, spread=spread, packing=NO_WORK)
        elif isinstance(event, Launch):
            counts = {name: count * used for name, count in event.counts.items()}
            if kernel.name == "gemv":  # Each step stages a whole block of both of its inputs.
                longest, word = target.longest_dma or kernel.dma_bytes, target.aligned(itemsize)
                loads = Dmas(False, 2 * own * blocks, kernel.dma_bytes, longest)
                counts |= moving([loads, Dmas(True, own, word, word)]).costs
            event = replace(event, times=1, spread=spread, counts=counts)
        events.append(event)
    return events


def _lowered(kernel: _MeasuredKernel, own: int, block: int, blocks: int, align: int) -> func.FuncOp:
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
