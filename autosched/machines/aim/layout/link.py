"""What crosses the link between the host and the device, for a launch or for plans."""

from collections.abc import Sequence
from typing import Literal

from autosched.machines.aim.constants import ELEMENT_BYTES, AimChip
from autosched.machines.aim.layout.mapping import Problem
from autosched.space.geometry import Strided
from autosched.targets.batched import Batched
from autosched.targets.events import HostTransfer, Spread
from autosched.targets.host_work import HostWork

OperandName = Literal["matrix", "vector", "sums"]


def matrix_elements(problem: Problem, chip: AimChip) -> Batched:
    """A matrix is written in whole columns, and into all banks of its channels."""
    return problem.matrix_columns * chip.lanes * chip.banks * problem.channels


def link_transfer(
    times: Batched, elements: Batched, channels: Batched, is_gather: bool, is_packed: Batched
) -> HostTransfer:
    """One link serves all channels. If an operand `is_packed`, the host copies it first."""
    size, spread = elements * ELEMENT_BYTES, Spread(1, channels, 1)
    packing = HostWork(bytes=size * is_packed)
    return HostTransfer(times, size / channels, spread, is_gather, packing=packing, run_bytes=size)


def terms_are_apart(terms: Sequence[Strided]) -> bool:
    """Whether the innermost terms of a sum are no neighbours, so that an input must be packed."""
    return bool(terms) and terms[-1][1] != 1
