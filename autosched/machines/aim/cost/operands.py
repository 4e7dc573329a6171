"""What the host does with an operand of a plan: at most one transfer each way."""

from collections.abc import Iterator

from autosched.domains.contractions import Role
from autosched.machines.aim.constants import Chip
from autosched.machines.aim.layout.link import Operand, link_transfer, terms_are_apart
from autosched.machines.aim.space.summary import ContractionSummary, problem_of
from autosched.machines.operands import Movement, OperandCounts
from autosched.space.batch import PlanBatch
from autosched.targets.batched import Batched, anywhere
from autosched.targets.events import HostEvent, HostTransfer
from autosched.targets.host_work import HostWork


class LinkCounts(OperandCounts):
    """For a batch of plans, the counts are lower bounds."""

    def before_launch(self) -> Iterator[Movement]:
        buffer, geometry, summary = self.buffer, self.geometry, self.plan.summary
        assert isinstance(summary, ContractionSummary) and buffer.host is not None
        if not buffer.is_output:
            # Inside the program's own loop, a padded copy is sent in each trip.
            is_sent = (geometry.is_padded & (summary.repeats != 1)) | (not buffer.is_resident)
            operand = "matrix" if buffer is summary.matrix else "vector"
            yield Movement(self._over_link(operand, is_sent) if anywhere(is_sent) else None, buffer)
            return
        # The summary's host work has the fill with zeros, which the device makes needless.
        is_whole = self._real_elements * buffer.itemsize == buffer.host.bytes
        saved = buffer.host.bytes * ((geometry.is_copy | is_whole) & buffer.host.is_zeros)
        yield Movement(HostEvent(summary.repeats, HostWork(bytes=-saved)))
        has_bias = problem_of(self.plan, self._chip).has_bias
        yield Movement(self._over_link("sums", has_bias) if anywhere(has_bias) else None, buffer)

    def after_launch(self) -> Iterator[Movement]:
        if self.buffer.is_output:
            yield Movement(self._over_link("sums", True, is_gather=True), self.buffer, True)

    @property
    def _chip(self) -> Chip:
        return Chip.of(self.plan.target)

    def _over_link(
        self, operand: Operand, happens: Batched, is_gather: bool = False
    ) -> HostTransfer:
        problem, times = problem_of(self.plan, self._chip), self.times * happens
        return link_transfer(times, operand, problem, self._chip, is_gather, self._is_packed)

    @property
    def _is_packed(self) -> bool:
        plan, summary = self.plan, self.plan.summary
        assert isinstance(summary, ContractionSummary)
        terms = [n for n, role in enumerate(summary.roles) if role == Role.TERM]
        if isinstance(plan, PlanBatch):  # A leaf of one term packs nothing, so no bound may.
            return False
        return terms_are_apart(
            [(plan.leaf[n], self.geometry.stride_of(n)) for n in terms if plan.leaf[n] > 1]
        )
