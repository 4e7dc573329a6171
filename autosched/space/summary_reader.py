"""Reading the summary of a compute from its IR, by the questions that the rewrites ask."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np
from xdsl.ir import Operation, SSAValue

from autosched.domains import legality
from autosched.domains.dependence import dependence_of
from autosched.domains.padding import Filler, filler_of
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import (
    Loop,
    ancestors,
    name_of,
    var_of,
)
from autosched.ir.analysis.proofs import within
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.accumulation import Accumulation, accumulation_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.executions import trips_of
from autosched.ir.dialect.kernel import (
    is_overwritten,
    is_register,
    is_staged,
    needs_value,
)
from autosched.ir.dialect.trips import DataLoop
from autosched.ir.dtypes import dtype_of, is_float, shape_of
from autosched.space.axes_reader import AxesReader
from autosched.space.host_arrays import HostSide
from autosched.space.summary import (
    INDICES,
    MASK,
    Buffer,
    ClassModel,
    KernelSummary,
    Reduction,
    Span,
)
from autosched.targets.host_work import NO_WORK


class SummaryReader:
    def __init__(self, compute: ComputeOp, host: HostSide) -> None:
        self.compute, self.host, self.axes = compute, host, AxesReader(compute)
        self.reduced = {loop: dependence_of(loop, compute).reduced for loop in self.axes.band}
        self.buffers = {value: self._operand(value) for value in self.axes.operands}
        """The operands, and the kernel's own arrays in memory."""
        for local in self.axes.locals:
            if not (is_staged(local) or is_register(local)):
                spans = tuple(map(Span, shape_of(local.type)))
                self.buffers[local] = Buffer(name_of(local), dtype_of(local.type).itemsize, spans)
        self.fillers = {loop: filler_of(compute, loop) for loop in self.axes.band}
        self.added = list(self._added_buffers())

    def summary(self, may_combine: bool) -> KernelSummary:
        axes, compute = self.axes, self.compute
        dims, outer = len(compute.dims), len(compute.dims) + len(axes.band)
        models = [ClassModel(found.name, found.extent, found.kind) for found in axes.classes]
        models[:dims] = map(self._dimension, compute.dims, models)
        models[dims:outer] = map(partial(self._outer_loop, may_combine), axes.band, models[dims:])
        buffers, work = (*self.buffers.values(), *self.added), self.host.work.get(compute, NO_WORK)
        return KernelSummary(tuple(models), dims, outer, buffers, work, self.host.repeats(compute))

    def _dimension(self, dim: Var, model: ClassModel) -> ClassModel:
        offsets = [operand.window.offset for operand in self.axes.operands.values()]
        linear = all(offset.stride(dim) is not None and offset.bounded for offset in offsets)
        return replace(
            model,
            can_spread=True,
            can_pad=linear and dim.extent > 1,
            can_loop_on_host=not legality.why_not_peel_left(self.compute, dim),
            can_loop_in_kernel=linear and not legality.why_not_peel_right(self.compute, dim),
        )

    def _outer_loop(self, may_combine: bool, loop: Loop, model: ClassModel) -> ClassModel:
        compute, reduced = self.compute, self.reduced[loop]
        movable = all(operand.window.offset.bounded for operand in self.axes.operands.values())
        # Inside a host loop the partial results would visit the host all the same.
        single = (
            len(reduced) == len(compute.outputs) == 1 and compute.parent_op() is self.host.function
        )
        return replace(
            model,
            can_spread=movable and not legality.why_not_split(compute, loop),
            can_pad=movable and model.extent > 1 and not legality.why_not_pad(compute, loop),
            can_loop_on_host=movable and not legality.why_not_peel_reduction(compute, loop),
            can_combine=may_combine
            and single
            and not legality.why_not_split(compute, loop, combine=True),
            can_lock=bool(reduced)
            and all(self._is_binned(output, loop) for output in self.outputs)
            and not legality.why_not_split(compute, loop, combine=True),
            reorders_floats=any(
                is_float(dtype_of(buffer.type)) and not combiner.idempotent
                for buffer, combiner in reduced.items()
            ),
            pads_with_zeros=self.fillers[loop] == Filler.ZERO,
        )

    @property
    def outputs(self) -> Sequence[SSAValue]:
        return self.compute.kernel.args[len(self.compute.inputs) :]

    def _is_binned(self, output: SSAValue, loop: Loop) -> bool:
        """Whether a loop accumulates into an output at indices from data.

        All leaves would wait for the same lock at any other index, or at a single bin.
        """
        accesses, shape = self.axes.grouped.get(output, ()), shape_of(output.type)
        indices = (pair for x in accesses for pair in zip(x.indices, shape, strict=True))
        return (
            output in self.reduced[loop]
            and not any(x.address.bounded for x in accesses)
            and all(extent > 1 or within(index, 1) for index, extent in indices)
        )

    def _added_buffers(self) -> Iterator[Buffer]:
        """Yield the indices and the masks that splitting and padding may pass to the kernel."""
        for loop in self.axes.band:
            number = self.axes.number[var_of(loop)]
            spans = (Span(1, ((number, 1),)),)
            if needs_value(self.compute, loop):
                yield Buffer(INDICES, 8, spans, added_for=number)
            if self.fillers[loop] == Filler.MASK:
                yield Buffer(MASK, 1, spans, added_for=number)

    def _operand(self, value: SSAValue) -> Buffer:
        shape, operand, accesses = (
            shape_of(value.type),
            self.axes.operands[value],
            self.axes.grouped.get(value),
        )
        used = [Span(1)] * len(shape)
        if accesses:
            used = self.axes.spans(accesses, self.axes.band, self.compute)[0]
        extents = [found.extent for found in self.axes.classes]
        spans = [
            span._replace(base=span.base + size - span.size(extents))
            for span, size in zip(used, shape, strict=True)
        ]
        strides = self.axes.with_dims(value, operand.window.strides, lambda _, stride: stride)
        all_spans = self.axes.with_dims(value, spans, self.axes.dim_span)
        moving = [
            abs(stride)
            for stride, span in zip(strides, all_spans, strict=True)
            if span.size(extents) > 1
        ]
        return Buffer(
            name_of(root_of(operand.host)),
            dtype_of(value.type).itemsize,
            all_spans,
            None if operand.is_output else list(self.axes.operands).index(value),
            operand.is_output,
            self.host.array(self.compute, operand, strides),
            self.axes.with_dims(value, used, self.axes.dim_span),
            operand.is_output and is_overwritten(accesses or [], prod(shape), self.compute),
            self._reduction(value),
            len(set(moving)) == len(moving)
            and min(strides, default=0) >= 0
            and all(
                not span.strides or span == Span(1, ((span.strides[0][0], 1),)) for span in spans
            ),
            sum(self._executions(x.op) for x in accesses or () if not x.address.bounded),
        )

    def _executions(self, op: Operation) -> float:
        loops = (x for x in ancestors(op) if isinstance(x, Loop | DataLoop))
        own = (trips_of(loop)[0] for loop in loops if self.compute.is_ancestor(loop))
        return prod(self.compute.hierarchy) * prod(own)

    def _reduction(self, value: SSAValue) -> Reduction | None:
        loops = [loop for loop in self.axes.band if value in self.reduced[loop]]
        if not loops:
            return None
        dtype = dtype_of(value.type)
        identity = np.asarray(self.accumulation(value).combiner.identity(dtype)).astype(dtype)
        classes = frozenset(self.axes.number[var_of(loop)] for loop in loops)
        return Reduction(classes, not any(identity.tobytes()))

    def accumulation(self, output: SSAValue) -> Accumulation:
        """Return how the kernel accumulates into an output that has a reduction."""
        store = next(access.op for access in self.axes.grouped[output] if access.writes)
        accumulation = accumulation_of(store)
        assert accumulation is not None
        return accumulation
