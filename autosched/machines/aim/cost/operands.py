"""What the host does with an operand of a plan: at most one transfer each way."""

from collections.abc import Iterator
from functools import cached_property
from math import prod

from autosched.domains.contractions import Role
from autosched.machines.aim.constants import AimChip
from autosched.machines.aim.layout.link import link_transfer, matrix_elements, terms_are_apart
from autosched.machines.aim.layout.mapping import Problem
from autosched.machines.aim.space.summary import ContractionSummary, problem_of
from autosched.machines.operands import Movement, OperandCounts
from autosched.space.batch import PlanBatch
from autosched.space.geometry import joined
from autosched.targets.batched import Batched, anywhere
from autosched.targets.events import HostEvent, HostTransfer
from autosched.targets.host_work import HostWork


class LinkCounts(OperandCounts):
    """For a batch of plans, the counts are lower bounds."""

    def before_launch(self) -> Iterator[Movement]:
        buffer, geometry, summary = self.buffer, self.geometry, self._summary
        assert buffer.host is not None
        if not buffer.is_output:
            if anywhere(is_sent := self._is_in_call):
                yield Movement(self._over_link(is_sent), buffer)
            else:
                yield Movement(self._new_tokens(lambda: self._over_link(True)), buffer)
            return
        # The summary's host work has the fill with zeros, which the device makes needless.
        is_whole = self._real_elements * buffer.itemsize == buffer.host.bytes
        saved = buffer.host.bytes * ((geometry.is_copy | is_whole) & buffer.host.is_zeros)
        yield Movement(HostEvent(summary.repeats, HostWork(bytes=-saved)))
        has_bias = self._problem.has_bias
        yield Movement(self._over_link(has_bias) if anywhere(has_bias) else None, buffer)

    def after_launch(self) -> Iterator[Movement]:
        if self.buffer.is_output:
            yield Movement(self._over_link(True, is_gather=True), self.buffer, True)

    @property
    def _summary(self) -> ContractionSummary:
        assert isinstance(self.plan.summary, ContractionSummary)
        return self.plan.summary

    @cached_property
    def _problem(self) -> Problem:
        return problem_of(self.plan, AimChip.of(self.plan.target))

    def _over_link(self, happens: Batched, is_gather: bool = False) -> HostTransfer:
        times, channels = self.times * happens, self._problem.channels
        return link_transfer(times, self._elements, channels, is_gather, self._is_packed)

    @property
    def _elements(self) -> Batched:
        """Of an operand in registers, the link carries no padding."""
        summary, plan = self._summary, self.plan
        if self.buffer is summary.matrix:
            return matrix_elements(self._problem, AimChip.of(plan.target))
        absent = Role.TERM if self.buffer.is_output else Role.OUTPUT
        sizes = [
            model.extent / trips for model, trips in zip(summary.classes, plan.host, strict=True)
        ]
        return prod(summary.product(role, sizes) for role in Role if role != absent)

    @property
    def _is_packed(self) -> Batched:
        buffer, leaf = self.buffer, self.plan.leaf
        terms = [n for n, role in enumerate(self._summary.roles) if role == Role.TERM]
        if buffer.is_output or buffer.host is None or not terms:
            return False
        if not isinstance(self.plan, PlanBatch):
            return terms_are_apart(joined([(leaf[n], self.geometry.stride_of(n)) for n in terms]))
        # A padded copy may yet close the gaps between terms, unless another axis lies in them.
        extents = [model.extent for model in self._summary.classes]
        axes = zip(buffer.spans, buffer.host.strides, strict=True)
        wide = [
            (abs(stride), dict(span.strides)) for span, stride in axes if span.size(extents) > 1
        ]
        innermost = min(wide, key=lambda axis: axis[0], default=(0, terms))[1]
        return (leaf[terms[-1]] > 1) & (terms[-1] not in innermost) & buffer.is_regular
