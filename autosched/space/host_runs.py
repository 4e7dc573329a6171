"""The plans of the runs of neighbouring segments that a point may leave on the host."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from autosched.ir.dialect.compute import computes_in
from autosched.space.host_arrays import HostSide
from autosched.space.host_fusion import HostFusion, plan_on_host
from autosched.space.host_plan import HostPlan
from autosched.space.host_rules import is_contraction
from autosched.space.summary import KernelSummary

MOST_IN_ALL_RUNS = 32
"""Of more computes, it takes too long to fuse every run that a search may ask for."""


class HostRuns:
    """A *run* is all the neighbouring segments that a point has on the host, within one block.

    A *block* is a longest run that any point has. In a large program, a block also ends before
    each contraction that may go to the device, and a run is fused only if it ends with its block.
    """

    def __init__(
        self,
        host: HostSide,
        segments: Sequence[Sequence[str]],
        sides: Sequence[tuple[bool, bool]],
        summaries: Mapping[str, KernelSummary],
    ) -> None:
        """`sides` says of each segment whether it can be on the device, and on the host."""
        self._host, self._segments, self._sides, self._summaries = host, segments, sides, summaries
        self._is_large, computes = len(summaries) > MOST_IN_ALL_RUNS, computes_in(host.function)
        self.block_ends = list(range(1, len(segments) + 1))
        """For each segment, the first one after its block."""
        for n in reversed(range(1, len(segments))):
            is_cut = self._is_large and sides[n][0] and is_contraction(computes[segments[n][0]])
            if sides[n - 1][1] and sides[n][1] and not is_cut:
                self.block_ends[n - 1] = self.block_ends[n]
        self._plans: dict[tuple[int, int], HostPlan] = {}
        self._of_blocks: HostFusion | None = None

    def may_start(self, start: int) -> bool:
        return not start or self.block_ends[start - 1] == start or self._sides[start - 1][0]

    def may_end(self, end: int) -> bool:
        return self.block_ends[end - 1] == end or self._sides[end][0]

    def is_planned(self, start: int, end: int) -> bool:
        return (start, end) in self._plans

    def plan(self, start: int, end: int) -> HostPlan:
        """Return the plan of the segments from `start` up to before `end`."""
        if (start, end) not in self._plans:
            if self._is_large and end < self.block_ends[start]:
                names = [name for segment in self._segments[start:end] for name in segment]
                self._keep(start, end, plan_on_host(self._host, names, fuses=False))
            else:
                self._plan_runs_to(end)
        return self._plans[start, end]

    def _plan_runs_to(self, end: int) -> None:
        """Fusing goes backwards, so one pass plans all the runs that end here."""
        if end < self.block_ends[end - 1]:
            fusion = HostFusion(self._host)
        else:  # Blocks have no compute in common, so they share a copy of the function.
            fusion = self._of_blocks = self._of_blocks or HostFusion(self._host)
            fusion.restart()
        for start in reversed(range(self.block_ends.index(self.block_ends[end - 1]), end)):
            fusion.prepend(self._segments[start])
            if self.may_start(start):
                self._keep(start, end, fusion.plan())

    def _keep(self, start: int, end: int, plan: HostPlan) -> None:
        buffers = (buffer for name in plan.names for buffer in self._summaries[name].buffers)
        self._plans[start, end] = replace(plan, buffers=tuple(buffers))
