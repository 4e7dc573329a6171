"""Compiling the ops of a lowered function into actions on a frame."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import inf, prod
from time import perf_counter
from typing import Any

import numpy as np
from xdsl.dialects import arith, bufferization, memref, scf
from xdsl.ir import Block, Operation, SSAValue

from autosched.backend.counter import OpCounter
from autosched.backend.elements import Elements, Memory, Scope
from autosched.backend.scans import store_last, totals_before
from autosched.backend.values import Action, Frame, LaneValue, combine, computed, extents, run_all
from autosched.backend.vectorization import absorbed_by, copied_by, factors_of, width_of
from autosched.domains.dependence import dependence_of
from autosched.ir.analysis.access import ACCESSING, Load, Store, accesses_of
from autosched.ir.analysis.expr import Var, box, dot, exprs
from autosched.ir.analysis.loops import (
    Loop,
    ancestors,
    is_index_arithmetic,
    statements,
    terminator_of,
    var_of,
)
from autosched.ir.analysis.proofs import within
from autosched.ir.analysis.views import View
from autosched.ir.dialect import cnm
from autosched.ir.dialect.accumulation import accumulation_of, overwritten
from autosched.ir.dialect.buffers import buffer_type, dims_of
from autosched.ir.dialect.kernel import Allocation, tile_level
from autosched.ir.dialect.scans import feeders_of
from autosched.ir.dtypes import Array, dtype_of, is_shaped, row_major, shape_of
from autosched.ir.scalars import constant_of, function_of
from autosched.ir.text.mlir import error_at
from autosched.reference.limits import MAX_STEPS, MAX_WHILE_TRIPS, endless, too_many_steps

DEADLINE = "deadline"
"""The key in a frame of the time at which a call gives up."""


StandIns = Mapping[Operation, Callable[[Array], None] | None]
"""Ops that the backend does not run, each with what runs in its place, if anything.

That is given the elements of the host's array, if the op is a transfer.
"""


@dataclass
class Compiler:
    """Compiles ops to actions. It then knows all sizes and byte counts, with no data allocated."""

    counter: OpCounter
    stand_ins: StandIns = field(default_factory=dict)
    storages: dict[object, tuple[int, np.dtype[Any]]] = field(default_factory=dict)
    constants: dict[object, Array] = field(default_factory=dict)
    bytes_moved: int = 0

    def block(self, block: Block, scope: Scope) -> list[Action]:
        return [action for _, actions in self.ops(block, scope) for action in actions]

    def ops(self, block: Block, scope: Scope) -> Iterator[tuple[Operation, list[Action]]]:
        """Each op with its actions, compiled as it is asked for."""
        ops = statements(block)
        absorbed = {inner for op in ops for inner in absorbed_by(op)}
        for op in ops:
            if op not in absorbed:
                yield op, self.op(op, scope)

    def op(self, op: Operation, scope: Scope) -> list[Action]:
        if op in self.stand_ins:
            return self._stand_in(op, scope)
        if ACCESSING[type(op)]:
            return self._access(op, scope)
        if isinstance(op, Loop):
            return self._loop(op, scope)
        if isinstance(op, scf.ForOp):
            return self._ragged_loop(op, scope)
        if isinstance(op, scf.WhileOp):
            return self._while_loop(op, scope)
        if isinstance(op, scf.IfOp):
            return self._branch(op, scope)
        if isinstance(op, Allocation):
            self._allocate(op, scope)
        elif isinstance(op, bufferization.ToBufferOp):
            scope.memories[op.memref] = scope.memories[op.tensor]
        elif isinstance(op, arith.ConstantOp):
            self._constant(op.result, scope)
        elif op.dialect_name() == "cnm":
            return self._device(op, scope)
        elif not (isinstance(op, View | bufferization.ToTensorOp) or is_index_arithmetic(op)):
            function = function_of(op)
            assert function is not None
            value = computed(function, *map(scope.value, op.operands))
            return [*self._count_steps(op, scope), *_define(op.results[0], value, scope)]
        return []

    def _stand_in(self, op: Operation, scope: Scope) -> list[Action]:
        if (run := self.stand_ins[op]) is None:
            return []
        key = scope.memories[op.window.root].storage if isinstance(op, cnm.Transfer) else None
        return [lambda frame: run(frame[key] if key else np.empty(0))]

    def _count_steps(
        self, op: Operation, scope: Scope, fused: Sequence[Operation] = ()
    ) -> list[Action]:
        """A contraction never computes the results of its `fused` products, so this does."""
        if (probe := self.counter.probes.get(op)) is None or probe.steps is None:
            return []

        def operand(value: SSAValue) -> LaneValue:
            if isinstance(value.owner, Operation) and value.owner in fused:
                return combine(np.multiply, *map(operand, value.owner.operands))
            return scope.value(value)

        steps = self.counter.add(op, scope, probe.steps, *map(operand, op.operands))
        return [*self.counter.start(op, scope), *steps]

    def _constant(self, value: SSAValue, scope: Scope) -> None:
        array = constant_of(value)
        assert array is not None
        if is_shaped(value.type):
            self.constants[value] = array.reshape(-1)
            scope.memories[value] = Memory(value)
        else:
            scope.values[value] = LaneValue.constant(array)

    def _allocate(self, op: Allocation, scope: Scope) -> None:
        """Each lane has a copy, but the leaves that share a tile have one between them."""
        lanes, size = scope.lanes, prod(shape_of(op.memref.type))
        for launch in (outer for outer in ancestors(op) if isinstance(outer, cnm.LaunchOp)):
            dims = dims_of(launch.hierarchy)
            sharing = dims[len(dims) - tile_level(launch, op.memref) :]
            lanes = tuple(lane for lane in lanes if lane not in sharing)
        self.storages[op.memref] = prod(extents(lanes)) * size, dtype_of(op.memref.type)
        start = dot(exprs(lanes), row_major(extents(lanes))) * size
        scope.memories[op.memref] = Memory(op.memref, start)

    def _access(self, op: Operation, scope: Scope) -> list[Action]:
        *sources, access = accesses_of(op)
        if isinstance(op, Store) and (load := copied_by(op)):
            sources = accesses_of(load)
        scope = scope.with_lanes(access.points)
        places = ((x.op, *place) for x in (*sources, access) for place in x.to_check)
        actions = [check for place in places for check in scope.checks(*place)]
        elements = Elements.of(scope, access)
        if isinstance(op, Load):
            value = elements.load()
            if elements.is_view and overwritten(op, access.buffer):
                value = combine(np.copy, value)
            return actions + _define(op.results[0], value, scope)
        if sources:
            in_kernel = any(isinstance(outer, cnm.LaunchOp) for outer in ancestors(op))
            if isinstance(op, memref.CopyOp) or not in_kernel:
                self._count(elements)
            return [*actions, elements.copy_from(Elements.of(scope, sources[0]))]
        if accumulation := accumulation_of(op):
            for term in accumulation.terms:
                factors, products = factors_of(term, op)
                actions += [
                    x for step in products for x in self._count_steps(step, scope, products)
                ]
                values = [scope.value(factor) for factor in factors]
                actions.append(elements.accumulate(accumulation.combiner, values))
            return actions
        return [*actions, elements.store(scope.value(op.operands[0]))]

    def _count(self, target: Elements) -> None:
        place, scope = target.place, target.scope
        lanes = place.lanes if place.address.bounded else scope.lanes
        self.bytes_moved += scope.repeats * prod(extents(lanes)) * place.dtype.itemsize

    def _loop(self, loop: Loop, scope: Scope) -> list[Action]:
        counter = var = lane = var_of(loop)
        width = width_of(loop, scope.lanes)
        if width == var.extent:
            return self._iterations(loop, var, scope.with_lanes([var]))
        if width > 1:
            counter, lane = box(var, (var.extent // width, width))
            scope.variables[var] = counter.expr * width + lane.expr
            scope = scope.with_lanes([lane])
        scope = replace(scope, repeats=scope.repeats * counter.extent)
        body = run_all(self._iterations(loop, lane, scope))

        def run(frame: Frame) -> None:
            _check_steps(loop, scope.repeats, frame)
            for iteration in range(counter.extent):
                frame[counter] = iteration
                _check_deadline(frame)
                body(frame)

        return [run]

    def _iterations(self, loop: Loop, lane: Var, scope: Scope) -> list[Action]:
        """Compile a loop's body. Where a scan runs at once, its terms and totals come first."""
        scans = dependence_of(loop).scans if lane in scope.lanes else ()
        if not scans:
            return self.block(loop.body.block, scope)
        ops, early = statements(loop.body.block), feeders_of(loop, scans)
        actions = [action for op in early for action in self.op(op, scope)]
        for scan in scans:
            actions += scope.checks(scan.load.op, scan.load.buffer, scan.load.indices)
            actions += _define(scan.load.op.results[0], totals_before(scan, lane, scope), scope)
        done = {
            *early,
            *(scan.load.op for scan in scans),
            *(x for op in ops for x in absorbed_by(op)),
        }
        fixed = {scan.store.op: scan for scan in scans if not scan.moves}
        for op in (op for op in ops if op not in done):
            actions += [store_last(fixed[op], lane, scope)] if op in fixed else self.op(op, scope)
        return actions

    def _ragged_loop(self, loop: scf.ForOp, scope: Scope) -> list[Action]:
        """Lanes run in step, and each is switched off when it reaches its own bound."""
        variable, running = loop.body.block.args[0], object()
        lower, upper, step = map(scope.value, (loop.lb, loop.ub, loop.step))
        count = LaneValue((), lambda frame: frame[loop])
        advance = _define(variable, combine(lambda a, n, s: a + n * s, lower, count, step), scope)
        left = combine(lambda i, end, s: (i < end) & (s > 0), scope.value(variable), upper, step)
        mask = scope.masked(left).mask
        assert mask is not None
        stored = LaneValue(mask.lanes, lambda frame: frame[running])
        inner = replace(scope, mask=stored) if left.lanes else scope
        body = run_all(self.block(loop.body.block, inner))

        counts = combine(np.multiply, combine(_trip_counts, lower, upper, step), scope.active)

        def run(frame: Frame) -> None:
            if frame[DEADLINE] == inf:
                _check_steps(loop, int(counts.get(frame).max()), frame)
            for iteration in itertools.count():
                frame[loop] = iteration
                _check_deadline(frame)
                advance[0](frame)
                frame[running] = mask.get(frame)
                if not frame[running].any():
                    return
                body(frame)

        trips = self.counter.add(loop, scope, _trip_counts, lower, upper, step)
        return [*self.counter.start(loop, scope), *trips, run]

    def _while_loop(self, loop: scf.WhileOp, scope: Scope) -> list[Action]:
        """Lanes run in step, and each is switched off when its condition fails."""
        block, lanes = loop.before_region.block, scope.lanes
        entering = scope.active.broadcast(lanes)
        inner = replace(scope, mask=LaneValue(lanes, lambda frame: frame[loop]))
        body = run_all([*self.counter.add_trip(loop, inner), *self.block(block, inner)])
        continues = inner.value(terminator_of(block).operands[0]).aligned(lanes)

        def run(frame: Frame) -> None:
            frame[loop] = entering(frame)
            for _ in range(MAX_WHILE_TRIPS):
                if not frame[loop].any():
                    return
                _check_deadline(frame)
                body(frame)
                frame[loop] = np.asarray(frame[loop] & continues(frame))
            raise endless(loop)

        return [*self.counter.start(loop, scope), run]

    def _branch(self, op: scf.IfOp, scope: Scope) -> list[Action]:
        """Both sides run, each where its condition holds. A side that no lane takes is skipped."""
        condition = scope.value(op.cond)
        actions = self.counter.start(op, scope) + self.counter.add(op, scope, np.asarray, condition)
        sides: list[list[LaneValue]] = []
        for region, taken in zip(
            op.regions, (condition, combine(np.logical_not, condition)), strict=True
        ):
            if region.blocks:
                inner = scope.masked(taken) if taken.lanes else scope
                actions.append(_when(taken, run_all(self.block(region.block, inner))))
                end = terminator_of(region.block)
                sides.append([_if_taken(taken, inner.value(v), v) for v in end.operands])
        for result, *choices in zip(op.results, *sides, strict=True):
            actions += _define(result, combine(np.where, condition, *choices), scope)
        return actions

    def _device(self, op: Operation, scope: Scope) -> list[Action]:
        match op:
            case cnm.AllocOp():
                type = buffer_type(op.result)
                self.storages[op.result] = prod(type.full_shape), dtype_of(type)
                scope.memories[op.result] = _on_device(op.result, op.result)
            case cnm.RegroupOp():
                scope.memories[op.result] = _on_device(scope.memories[op.source].storage, op.result)
            case cnm.SetZeroOp():
                storage = scope.memories[op.buffer].storage
                return [lambda frame: frame[storage].fill(0)]
            case cnm.Transfer():
                return self._transfer(op, scope)
            case cnm.LaunchOp():
                for argument, buffer in zip(op.body.block.args, op.buffers, strict=True):
                    scope.memories[argument] = scope.memories[buffer]
                kernel = self.block(op.body.block, scope.with_lanes(dims_of(op.hierarchy)))
                return [*kernel, *self.counter.end_of(op)]
            case cnm.WorkgroupOp() | cnm.FreeWorkgroupOp():
                pass
            case _:
                raise error_at(op, "it must be lowered before it can run")
        return []

    def _transfer(self, op: cnm.Transfer, scope: Scope) -> list[Action]:
        type, window = buffer_type(op.buffer), op.window
        tile = box("tile", window.shape)
        scope = scope.with_lanes((*type.holders, *tile))
        address = window.address(exprs(tile))
        safe = within(address, prod(shape_of(window.root.type)))
        host = Elements(scope, scope.place(window.root, address), safe)
        device = Elements(
            scope, scope.place(op.buffer, dot(exprs(tile), row_major(window.shape))), True
        )
        self._count(device)
        source, target = (host, device) if isinstance(op, cnm.ScatterOp) else (device, host)
        checks = scope.checks(op, op.host, op.indices)
        if not safe:
            checks.append(scope.check(op, window.root, address, prod(shape_of(window.root.type))))
        return [*checks, target.copy_from(source)]


def _on_device(storage: object, buffer: SSAValue) -> Memory:
    type = buffer_type(buffer)
    return Memory(storage, dot(exprs(type.holders), row_major(type.full_shape)))


def _define(name: SSAValue, value: LaneValue, scope: Scope) -> list[Action]:
    """Compute a value here, once, for its later uses."""
    get, slot = value.get, object()
    scope.values[name] = LaneValue(value.lanes, lambda frame: frame[slot])
    return [lambda frame: frame.__setitem__(slot, get(frame))]


def _when(condition: LaneValue, body: Action) -> Action:
    return lambda frame: condition.get(frame).any() and body(frame)


def _if_taken(condition: LaneValue, value: LaneValue, name: SSAValue) -> LaneValue:
    """A side's result, or zeros if the side was skipped."""
    zeros = np.broadcast_to(np.zeros((), dtype_of(name.type)), extents(value.lanes))
    return LaneValue(
        value.lanes, lambda frame: value.get(frame) if condition.get(frame).any() else zeros
    )


def _trip_counts(lower: Array, upper: Array, step: Array) -> Array:
    counts = np.where(step > 0, np.ceil((upper.astype(np.float64) - lower) / step), 0)
    return np.asarray(np.clip(counts, 0, 1 << 62).astype(np.int64))


def _check_steps(loop: Operation, steps: int, frame: Frame) -> None:
    """A call that has no deadline refuses a loop that would not end within hours."""
    if steps > MAX_STEPS and frame[DEADLINE] == inf:
        raise too_many_steps(loop, steps)


def _check_deadline(frame: Frame) -> None:
    if perf_counter() > frame[DEADLINE]:
        raise TimeoutError
