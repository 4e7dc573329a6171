"""The plan of a compute that stays on the host. It has nothing to decide."""

from dataclasses import dataclass

from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.host import copied_bytes
from autosched.space.plan import Plan
from autosched.space.summary import KernelSummary
from autosched.targets.host import HostCompute, host_compute_of
from autosched.targets.target import Target


@dataclass(frozen=True, eq=False)
class HostPlan:
    name: str
    summary: KernelSummary
    target: Target
    work: HostCompute
    copied_bytes: int
    """The inputs that it overwrites are copied first."""

    @staticmethod
    def of(name: str, compute: ComputeOp, summary: KernelSummary, target: Target) -> "HostPlan":
        return HostPlan(name, summary, target, host_compute_of(compute), copied_bytes(compute))


AnyPlan = Plan | HostPlan
