"""What a target must be like for its programs to run on UPMEM DPUs."""

from math import inf, prod
from typing import NamedTuple

from autosched.formatting import format_bytes
from autosched.machines.upmem.layout.dma import ZERO_BLOCK
from autosched.machines.upmem.layout.kernel import leaves_of
from autosched.machines.upmem.layout.layout import DpuLayout
from autosched.targets.target import Target

WORD = 8
_LONGEST_DMA = 2048
_LARGEST_MEMORY = 1 << 30
RUNTIME_BYTES = 712
"""What the SDK's runtime, the barriers and the math routines' tables may keep of the WRAM."""
_STATIC_BYTES = RUNTIME_BYTES + ZERO_BLOCK + 7 * WORD
"""With the block of zeros, and the variables `launch` and `overflowed`."""
_SPARE_BYTES = 1 << 10
"""Stacks that grow beyond their estimate leave this free, in case a runtime keeps more."""
GUARD_BYTES = 32
"""What the guard takes of each stack."""


class Chip(NamedTuple):
    name: str
    wram: int
    iram: int
    tasklets: int


_V1A = Chip("v1A", 64 << 10, 32 << 10, 24)
_V1B = Chip("v1B", 62 << 10, 31 << 10, 16)


def chip_of(target: Target) -> Chip:
    """Return v1B, the smaller chip, for a target that stays within all its limits, or else v1A."""
    is_small = (
        tile_bytes(target) <= _V1B.wram
        and (target.code.memory or inf) <= _V1B.iram
        and leaves_of(target.counts, target) <= _V1B.tasklets
    )
    return _V1B if is_small else _V1A


def why_not_upmem(target: Target) -> str | None:
    """Return why no program for this target can be exported, or None."""
    owner, longest = target.hierarchy[target.memory_level].name, target.longest_dma
    if target.scratchpad_level != target.memory_level:
        reason = f"a {owner} has the memory, but no scratchpad"
    elif target.align != WORD or longest is None or longest % WORD or longest > _LONGEST_DMA:
        reason = f"its dma needs `align: {WORD}`, and a `max` of whole words up to {_LONGEST_DMA}"
    elif (leaves := leaves_of(target.counts, target)) > _V1A.tasklets:
        reason = f"a {owner} has {leaves} leaves, and a DPU runs {_V1A.tasklets} tasklets"
    elif target.memory > _LARGEST_MEMORY:
        reason = f"a {owner} has more than {format_bytes(_LARGEST_MEMORY)} of memory"
    else:
        return None
    return f"the target is not shaped like UPMEM, which is all that export writes for: {reason}"


def why_not_linkable(layout: DpuLayout) -> str | None:
    """Return why the binary overflows the WRAM, as it may on a target that reserves too little."""
    needed = scratchpad_bytes(layout) + tasklets_of(layout) * stack_of(layout) + _STATIC_BYTES
    if needed <= wram_bytes(layout.target):
        return None
    return (
        f"its tiles, its stacks and the SDK's runtime take {needed:,} bytes of a DPU's "
        f"{wram_bytes(layout.target):,}; give the target's scratchpad `reserved: 1KiB` "
        "and its tasklets `stack: 1KiB`, and tune again"
    )


def tile_bytes(target: Target) -> int:
    return target.hierarchy[target.memory_level].scratchpad or 0


def wram_bytes(target: Target) -> int:
    """The program for a target with a smaller scratchpad still runs on a whole chip."""
    return max(tile_bytes(target), chip_of(target).wram)


def scratchpad_bytes(layout: DpuLayout) -> int:
    """Return the size of the one array that holds the tiles of any kernel."""
    return max([WORD, *(x.scratchpad_bytes(layout.target) for x in layout.kernels.values())])


def stack_of(layout: DpuLayout) -> int:
    """Return a tasklet's stack: its share of the WRAM that is left, and at least the estimate."""
    left = chip_of(layout.target).wram - scratchpad_bytes(layout) - _STATIC_BYTES - _SPARE_BYTES
    return max(layout.stack, left // tasklets_of(layout) // WORD * WORD)


def tasklets_of(layout: DpuLayout) -> int:
    return leaves_of(layout.units, layout.target)


def dpus_of(units: tuple[int, ...], target: Target) -> int:
    return prod(units[: target.memory_level + 1])


def takes_launch_argument(layout: DpuLayout) -> bool:
    """Whether a DPU must be told which kernel to run, or that it is idle."""
    used = [dpus_of(kernel.units, layout.target) for kernel in layout.kernels.values()]
    return used != [dpus_of(layout.units, layout.target)]
