"""How the launches of a call are divided among binaries, which each fill the instruction memory."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Sequence

from autosched.machines.family import KernelCall
from autosched.machines.upmem.layout.code import binary_size
from autosched.targets.target import Target

_CASE_INSTRUCTIONS = 6
"""What `main` takes for each further launch of a kernel."""
_OFFSET_INSTRUCTIONS = 2


def shared_kernels(calls: Iterable[KernelCall]) -> set[Hashable]:
    """Return the kernels that serve several launches. They are given their buffers' offsets."""
    return {kernel for kernel, count in Counter([x.kernel for x in calls]).items() if count > 1}


def size_of_calls(calls: Sequence[KernelCall], shared: Container[Hashable]) -> float:
    """Estimate the instructions of one binary that serves these launches."""
    codes = {call.kernel: call.code for call in calls}
    offsets = sum([call.buffers for call in calls if call.kernel in shared])
    dispatch = _CASE_INSTRUCTIONS * (len(calls) - len(codes)) + _OFFSET_INSTRUCTIONS * offsets
    return binary_size(codes.values()) + dispatch


def launches_in_binaries(calls: Sequence[KernelCall], target: Target) -> list[int]:
    """Return how many launches in a row each binary serves. A new one starts where one is full."""
    shared, counts = shared_kernels(calls), list[int]()

    def size_of_first(count: int) -> float:
        return size_of_calls(calls[:count], shared)

    while calls:
        fitting = bisect_right(
            range(1, len(calls) + 1), target.most_instructions, key=size_of_first
        )
        counts.append(max(fitting, 1))
        calls = calls[counts[-1] :]
    return counts
