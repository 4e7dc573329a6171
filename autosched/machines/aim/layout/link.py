"""What crosses the link between the host and the device, for a launch or for plans."""

from collections.abc import Sequence
from typing import Literal

from autosched.machines.aim.constants import Chip
from autosched.machines.aim.layout.mapping import Problem
from autosched.space.geometry import Strided
from autosched.targets.batched import Batched
from autosched.targets.events import HostTransfer, Spread
from autosched.targets.host_work import HostWork

Operand = Literal["matrix", "vector", "sums"]


def link_transfer(
    times: Batched, operand: Operand, problem: Problem, chip: Chip, is_gather: bool, is_packed: bool
) -> HostTransfer:
    """One link serves all channels, and carries whole columns.

    If an operand `is_packed`, the host first copies it so that its terms are neighbours.
    """
    columns = {
        "matrix": problem.matrix_columns * problem.channels * chip.banks,
        "vector": problem.group_registers * problem.groups,
        "sums": problem.sums * problem.channels // problem.ways,
    }
    size = columns[operand] * chip.column_bytes
    packing = HostWork(bytes=size * (is_packed and operand != "sums"))
    size, spread = size / problem.channels, Spread(1, problem.channels, 1)
    return HostTransfer(
        times, size, spread, is_gather, packing=packing, run_bytes=chip.column_bytes
    )


def terms_are_apart(terms: Sequence[Strided]) -> bool:
    """Whether the innermost terms of a sum are no neighbours in the host's array."""
    return bool(terms) and terms[-1][1] != 1
