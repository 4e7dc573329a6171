"""What one compute may take of the target, beside the other computes of its program."""

from math import inf
from typing import NamedTuple


class Budget(NamedTuple):
    memory: float
    """What the compute may take of one memory of the target."""
    host_memory: float
    """What its buffers may take of this computer, which simulates all memories."""
    shares_binary: bool = False
    """Whether other computes share its binary, whose stacks may be larger and more."""
    instructions: float = inf
    """What unrolling may add to its code."""

    @property
    def is_executed(self) -> bool:
        """Whether this computer times the candidates."""
        return self.host_memory < inf
