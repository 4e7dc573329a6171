"""What all steps have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from xdsl.dialects.builtin import StringAttr

from autosched.errors import ScheduleError, suggest
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import Loop, loops_in
from autosched.ir.dialect.compute import ComputeOp, computes_beside
from autosched.ir.dialect.transform import StepOp


@dataclass(frozen=True)
class Step(ABC):
    """One rewrite with its arguments. The fields are the properties of its transform op."""

    op: ClassVar[type[StepOp]]

    @abstractmethod
    def rewrite(self, compute: ComputeOp) -> None:
        """Change the compute, and the function around it, or raise ScheduleError."""


def refuse(reason: str | None) -> None:
    if reason is not None:
        raise ScheduleError(reason)


def dim_at(compute: ComputeOp, number: int) -> Var:
    if not compute.dims:
        raise ScheduleError("the workgroup has no dimension left")
    if not 0 <= number < len(compute.dims):
        raise ScheduleError(
            f"there is no dimension {number}: the workgroup has {len(compute.dims)}"
        )
    return compute.dims[number]


def loop_at(compute: ComputeOp, number: int) -> Loop:
    """Loops are numbered from 0, in the order in which they are printed."""
    loops = loops_in(compute)
    if not 0 <= number < len(loops):
        raise ScheduleError(f"there is no loop {number}: the kernel has {len(loops)}")
    return loops[number]


def other_compute(compute: ComputeOp, name: str) -> ComputeOp:
    """The compute that a step may remove. The default names are pinned first, so they stay."""
    computes = computes_beside(compute)
    if computes.get(name, compute) is compute:
        others = [key for key, other in computes.items() if other is not compute]
        hint = suggest(name, others) if others and name not in computes else "select the consumer"
        raise ScheduleError(f"there is no other compute '{name}'; {hint}")
    for key, other in computes.items():
        other.label = StringAttr(key)
    return computes[name]


def quotient(extent: int, divisor: int) -> int:
    if divisor < 1:
        raise ScheduleError(f"a factor or size must be at least 1, not {divisor}")
    if extent % divisor:
        raise ScheduleError(f"{divisor} does not divide {extent}; pad first")
    return extent // divisor
