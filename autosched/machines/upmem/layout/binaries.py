"""How the launches of a call are divided among binaries, which each fill the instruction memory."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable, Sequence

from autosched.machines.family import KernelCall
from autosched.machines.upmem.layout.code import Code, binary_size
from autosched.targets.target import Target

_CASE_INSTRUCTIONS = 6
"""What `main` takes for each further launch of a kernel."""
_OFFSET_INSTRUCTIONS = 2


class _Binary:
    def __init__(self, shared: Container[Hashable]) -> None:
        self._shared, self._codes = shared, dict[Hashable, Code]()
        self._kernels_size, self._dispatch = binary_size(()), 0
        self.launches = 0

    def add(self, call: KernelCall) -> None:
        self.launches += 1
        if call.kernel in self._shared:
            self._dispatch += _OFFSET_INSTRUCTIONS * call.buffers
        if call.kernel in self._codes:
            self._dispatch += _CASE_INSTRUCTIONS
        else:
            self._codes[call.kernel] = call.code
            self._kernels_size = binary_size(self._codes.values())

    @property
    def size(self) -> float:
        return self._kernels_size + self._dispatch


def shared_kernels(calls: Iterable[KernelCall]) -> set[Hashable]:
    """Return the kernels that serve several launches. They are given their buffers' offsets."""
    return {kernel for kernel, count in Counter(x.kernel for x in calls).items() if count > 1}


def size_of_calls(calls: Iterable[KernelCall], shared: Container[Hashable]) -> float:
    """Estimate the instructions of one binary that serves these launches."""
    binary = _Binary(shared)
    for call in calls:
        binary.add(call)
    return binary.size


def launches_in_binaries(calls: Sequence[KernelCall], target: Target) -> list[int]:
    """Return how many launches in a row each binary serves. A new one starts where one is full."""
    shared, counts = shared_kernels(calls), list[int]()
    binary = _Binary(shared)
    for call in calls:
        binary.add(call)
        if binary.launches > 1 and binary.size > target.most_instructions:
            counts.append(binary.launches - 1)
            binary = _Binary(shared)
            binary.add(call)
    return [*counts, binary.launches] if calls else []
