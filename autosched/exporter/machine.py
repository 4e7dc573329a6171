"""What a target must be like for its programs to run on UPMEM DPUs."""

from math import prod

from autosched.files import format_bytes
from autosched.lowering.device.dma import ZERO_BLOCK
from autosched.lowering.device.kernel import leaves_of
from autosched.lowering.device.layout import LAUNCH_ARGUMENT_BYTES, DeviceLayout
from autosched.targets.target import Target

WORD = 8
_LONGEST_DMA = 2048
_MOST_TASKLETS = 24
_LARGEST_MEMORY = 1 << 30
_SMALLEST_WRAM = 62 << 10
_RUNTIME_BYTES = 512
"""What the SDK's runtime is taken to keep of the WRAM. The emulator has the same number."""


def why_not_upmem(target: Target) -> str | None:
    """Return why no program for this target can be exported, or None."""
    owner, longest = target.hierarchy[target.memory_level].name, target.longest_dma
    if target.scratchpad_level != target.memory_level:
        reason = f"a {owner} has the memory, but no scratchpad"
    elif target.align != WORD or longest is None or longest % WORD or longest > _LONGEST_DMA:
        reason = f"its dma needs `align: {WORD}`, and a `max` of whole words up to {_LONGEST_DMA}"
    elif (leaves := leaves_of(target.counts, target)) > _MOST_TASKLETS:
        reason = f"a {owner} has {leaves} leaves, and a DPU runs {_MOST_TASKLETS} tasklets"
    elif target.memory > _LARGEST_MEMORY:
        reason = f"a {owner} has more than {format_bytes(_LARGEST_MEMORY)} of memory"
    else:
        return None
    return f"the target is not shaped like UPMEM, which is all that export writes for: {reason}"


def why_not_linkable(layout: DeviceLayout) -> str | None:
    """Return why the binary overflows the WRAM, as it may on a target that reserves too little."""
    fixed = _RUNTIME_BYTES + ZERO_BLOCK + LAUNCH_ARGUMENT_BYTES
    needed = scratchpad_bytes(layout) + tasklets_of(layout) * stack_of(layout) + fixed
    if needed <= wram_bytes(layout.target):
        return None
    return (
        f"its tiles, its stacks and the SDK's runtime take {needed:,} bytes of a DPU's "
        f"{wram_bytes(layout.target):,}; give the target's scratchpad `reserved: 1KiB`, "
        "and tune again"
    )


def tile_bytes(target: Target) -> int:
    return target.hierarchy[target.memory_level].scratchpad or 0


def wram_bytes(target: Target) -> int:
    """The program for a target with a smaller scratchpad still runs on a whole chip."""
    return max(tile_bytes(target), _SMALLEST_WRAM)


def scratchpad_bytes(layout: DeviceLayout) -> int:
    """Return the size of the one array that holds the tiles of any kernel."""
    return max([WORD, *(x.scratchpad_bytes(layout.target) for x in layout.kernels.values())])


def stack_of(layout: DeviceLayout) -> int:
    """A program with no kernel still has a `main` on its DPU."""
    return layout.stack or 128


def tasklets_of(layout: DeviceLayout) -> int:
    return leaves_of(layout.units, layout.target)


def dpus_of(units: tuple[int, ...], target: Target) -> int:
    return prod(units[: target.memory_level + 1])


def takes_launch_argument(layout: DeviceLayout) -> bool:
    """Whether a DPU must be told which kernel to run, or that it is idle."""
    used = [dpus_of(kernel.units, layout.target) for kernel in layout.kernels.values()]
    return used != [dpus_of(layout.units, layout.target)]
