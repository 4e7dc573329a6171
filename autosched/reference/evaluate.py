"""An interpreter in which each loop that can run at once becomes an array axis.

It judges the backend, so it is kept plain: elements are always reached through index arrays,
no leaf has a buffer, and nothing is compiled.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from math import inf, prod
from typing import Any

import numpy as np
from xdsl.dialects import affine, arith, bufferization, func, memref, scf
from xdsl.dialects.builtin import MemRefType
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation, SSAValue

from autosched.errors import InputError
from autosched.ir.analysis.access import Access, Load, Store, accesses_in, accesses_of
from autosched.ir.analysis.expr import Expr, Var, dot
from autosched.ir.analysis.loops import (
    Loop,
    defined_in,
    index_of,
    name_of,
    statements,
    terminator_of,
    var_of,
)
from autosched.ir.analysis.memo import memoized, read_only
from autosched.ir.analysis.proofs import determined
from autosched.ir.analysis.views import View, layout_of
from autosched.ir.dialect.accumulation import Accumulation, accumulation_of, product_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import Allocation, by_buffer, shared_outputs
from autosched.ir.dialect.roundings import rounds_to
from autosched.ir.dialect.scans import Scan, buffers_in, feeders_of, scans_in
from autosched.ir.dtypes import (
    Array,
    Shape,
    caller_dtypes,
    dtype_of,
    is_float,
    is_shaped,
    row_major,
    shape_of,
    signless,
)
from autosched.ir.scalars import Combiner, Function, constant_of, function_of
from autosched.ir.text.mlir import error_at, place_of
from autosched.reference.flow import divides
from autosched.reference.limits import (
    MAX_STEPS,
    MAX_WHILE_TRIPS,
    check_trips,
    endless,
    too_many_steps,
)
from autosched.reference.products import reuse_in, sum_of_products

_MAX_LANES = 1 << 21


class OutOfRange(InputError):
    """An index that was computed from the data left its memref."""

    def __init__(self, op: Operation, buffer: SSAValue, index: int, extent: int) -> None:
        super().__init__(
            f"{place_of(op)}: {op.name}: the index {index} is out of range "
            f"for an axis of {name_of(buffer)} that has size {extent}"
        )


@dataclass(frozen=True)
class Evaluation:
    outputs: dict[str, Array]
    """`result0`… for the returned values, and `argN` for each memref argument."""
    reduction_length: float
    """The most terms in one float sum or product, on average over a memref."""
    extrema: Sequence[tuple[int, int]] = ()
    """For each reduction that one term decides, as a maximum is: its length, and its outputs."""
    bad_divisions: int = 0
    """How many divisions were by 0, or overflowed."""
    data_trips: int = 0
    """The steps that the reference took in data-dependent loops."""


def evaluate(
    function: func.FuncOp, arguments: Sequence[Array], most_trips: float = inf
) -> Evaluation:
    """Run a function that `offload` gave. The arguments are left unchanged.

    Raises InputError if `data_trips` would exceed `most_trips`.
    """
    return Interpreter(most_trips).call(function, arguments)


@dataclass(frozen=True)
class _Storage:
    flat: Array
    start: Any
    strides: Shape


def _whole(array: Array) -> _Storage:
    return _Storage(array.reshape(-1), 0, row_major(array.shape))


@memoized
def _runs_at_once(loop: Loop) -> bool:
    """Each memref that it writes is accumulated into, scanned, or has an element an iteration."""
    if any(isinstance(op, ComputeOp) for op in loop.walk()):
        return False
    scanned = buffers_in(scans_in(loop))
    for buffer, accesses in by_buffer(accesses_in(loop)).items():
        sums = [accumulation_of(access.op) for access in accesses if access.writes]
        if defined_in(buffer, loop) or not sums or buffer in scanned:
            continue
        combiners = {found and found.combiner for found in sums}
        if len(combiners) == 1 and None not in combiners and len(accesses) == 2 * len(sums):
            continue
        address = accesses[0].address
        inner = [v for v in address.vars if defined_in(v.key, loop) or v in accesses[0].points]
        same = all(access.address == address for access in accesses)
        if not same or var_of(loop) not in determined([address], inner):
            return False
    return True


class Interpreter:
    """Runs an offloaded function. `lanes` is the shape of the iterations that run at once.

    New axes are put in front, so values from outer loops broadcast as they are.
    """

    def __init__(self, most_trips: float = inf) -> None:
        self.data_trips, self.most_trips = 0, most_trips
        self.values: dict[object, Any] = {}
        self.lanes: Shape = ()
        self.mask: Any = np.True_
        self.terms: dict[SSAValue, float] = {}
        self.selections: dict[SSAValue, tuple[float, int]] = {}
        self.bad_divisions = 0
        self.absorbed: set[Operation] = set()
        """The ops whose work an accumulating store does."""
        self.factors: dict[Operation, list[SSAValue]] = {}
        """For the stores that add one product."""
        self.max_lanes = _MAX_LANES

    @np.errstate(all="ignore")
    @read_only()
    def call(self, function: func.FuncOp, arguments: Sequence[Array]) -> Evaluation:
        outputs: dict[str, Array] = {}
        for parameter, array in zip(function.args, map(signless, arguments), strict=True):
            if isinstance(parameter.type, MemRefType):
                array = array.copy()
                dtype = caller_dtypes(function)[parameter.index]
                outputs[f"arg{parameter.index}"] = array.view(dtype)
            self.values[parameter] = _whole(array) if is_shaped(parameter.type) else array
        for store in function.walk():
            if (found := accumulation_of(store)) is None:
                continue
            self.absorbed.update((found.load, *found.steps))
            if found.combiner.ufunc is np.add and len(found.terms) == 1:
                factors, steps = product_of(found.terms[0], store)
                if steps:
                    self.factors[store] = factors
                    self.absorbed.update(steps)
        check_trips(function, _runs_at_once, lambda op: reuse_in(op, self.absorbed, self.factors))
        self.run_body(function)
        end = terminator_of(function.body.block)
        for number, dtype in enumerate(caller_dtypes(function, results=True)):
            outputs[f"result{number}"] = self.result(end.operands[number]).view(dtype)
        extrema = [(round(terms / size), size) for terms, size in self.selections.values()]
        return Evaluation(
            outputs,
            max(self.terms.values(), default=1),
            extrema,
            self.bad_divisions,
            self.data_trips,
        )

    def run_body(self, function: func.FuncOp) -> None:
        self.run(function.body.block)

    def result(self, value: SSAValue) -> Array:
        if isinstance(value.owner, bufferization.ToTensorOp):
            value = value.owner.memref
        if not is_shaped(value.type):
            return np.asarray(self.values[value])
        layout = layout_of(value)
        flat = self.values[layout.root].flat[self.index(layout.offset) :]
        strides = [stride * flat.itemsize for stride in layout.strides]
        return np.lib.stride_tricks.as_strided(flat, layout.shape, strides).copy()

    def index(self, expr: Expr) -> Any:
        return expr.evaluate(lambda var: np.asarray(self.values[var.key], np.int64))

    def run(self, block: Block) -> None:
        for op in statements(block):
            if op not in self.absorbed:
                self.execute(op)

    def execute(self, op: Operation) -> None:
        values = self.values
        if isinstance(op, Load):
            values[op.results[0]] = self.load(*accesses_of(op))
        elif isinstance(op, Store):
            if not rounds_to(op):
                self.store(accesses_of(op)[0], values.get(op.value), accumulation_of(op))
        elif isinstance(op, memref.CopyOp | FillOp):
            self.copy(op)
        elif isinstance(op, Loop):
            scans = scans_in(op) if _runs_at_once(op) else ()
            self.loop([var_of(op)], lambda: self.iterate(op, scans), _runs_at_once(op))
        elif isinstance(op, scf.ForOp):
            self.ragged_loop(op)
        elif isinstance(op, scf.WhileOp):
            self.while_loop(op)
        elif isinstance(op, scf.IfOp):
            self.branch(op)
        elif isinstance(op, ComputeOp):
            self.compute(op)
        elif isinstance(op, Allocation):
            shape = shape_of(op.memref.type)
            flat = np.zeros(prod(self.lanes) * prod(shape), dtype_of(op.memref.type))
            starts = np.arange(prod(self.lanes)).reshape(self.lanes) * prod(shape)
            values[op.memref] = _Storage(flat, starts, row_major(shape))
        elif isinstance(op, arith.ConstantOp):
            array = constant_of(op.result)
            assert array is not None
            values[op.result] = _whole(array) if is_shaped(op.result.type) else array
        elif isinstance(op, affine.ApplyOp):
            values[op.result] = np.asarray(self.index(index_of(op.result)))
        elif isinstance(op, bufferization.ToBufferOp):
            values[op.memref] = values[op.tensor]
        elif function := function_of(op):
            values[op.results[0]] = self.scalar(op, function)
        elif not isinstance(op, View | bufferization.ToTensorOp):
            raise error_at(op, "a program that is lowered already cannot be tuned")

    def iterate(self, loop: Loop, scans: Sequence[Scan]) -> None:
        """Run the body for some iterations at once. The terms of its scans come first."""
        if not (scans and self.values[var_of(loop).key].ndim):
            self.run(loop.body.block)
            return
        early = [*feeders_of(loop, scans), *(scan.load.op for scan in scans)]
        for op in early:
            self.execute(op)
        for scan in scans:
            loaded = scan.load.op.results[0]
            first, *terms = (
                np.broadcast_to(self.values[x], self.lanes) for x in (loaded, *scan.terms)
            )
            chain = np.concatenate([first[:1], np.stack(terms, 1).reshape(-1, *self.lanes[1:])])
            self.values[loaded] = self.running(scan.combiner, chain)[: -1 : len(terms)]
            if is_float(chain.dtype) and not scan.combiner.idempotent:
                self.terms[scan.store.buffer] = var_of(loop).extent * len(terms)
        for op in statements(loop.body.block):
            if op not in self.absorbed and op not in early:
                self.execute(op)

    def running(self, combiner: Combiner, terms: Array) -> Array:
        """Return the totals along the first axis. Floats are combined as doubles."""
        wide = terms.astype(np.float64) if is_float(terms.dtype) else terms
        return combiner.prefixes(wide, 0).astype(terms.dtype)

    def scalar(self, op: Operation, function: Function) -> Array:
        if divides(op):
            self.bad_divisions += int(np.count_nonzero(self.undefined_lanes(op)))
        return np.asarray(function(*(self.values[x] for x in op.operands)))

    def undefined_lanes(self, division: Operation) -> Array:
        """Return where a division is by 0, or is of the least integer by -1."""
        dividend, divisor = (self.values[x] for x in division.operands)
        undefined = divisor == 0
        if divisor.dtype.kind == "i" and division.name.endswith("si"):
            undefined = undefined | ((divisor == -1) & (dividend == np.iinfo(divisor.dtype).min))
        return np.asarray(undefined & self.mask)

    def loop(self, points: Sequence[Var], body: Callable[[], None], at_once: bool) -> None:
        if not points:
            body()
            return
        var, outer = points[0], self.lanes
        width = max(self.max_lanes // prod(outer), 1) if at_once else 1
        for start in range(0, var.extent, width):
            numbers = np.arange(start, min(start + width, var.extent))
            self.lanes = (len(numbers), *outer) if len(numbers) > 1 else outer
            shape = (-1, *[1] * len(outer)) if len(numbers) > 1 else ()
            self.values[var.key] = numbers.reshape(shape)
            self.loop(points[1:], body, at_once)
        self.lanes = outer

    @contextmanager
    def only_where(self, condition: Any) -> Iterator[bool]:
        outer, self.mask = self.mask, self.mask & condition
        yield bool(self.mask.any())
        self.mask = outer

    def ragged_loop(self, op: scf.ForOp) -> None:
        variable, step = self.values[op.lb], self.values[op.step]
        span = np.asarray(self.values[op.ub], np.float64) - variable
        longest = int(np.where(self.mask & (step > 0), span / step, 0).max())
        if longest > MAX_STEPS:
            raise too_many_steps(op, longest)
        while True:
            with self.only_where((variable < self.values[op.ub]) & (step > 0)) as any_left:
                if not any_left:
                    return
                self.values[op.body.block.args[0]] = variable
                self.run_trip(op, op.body.block)
            variable = np.asarray(variable + step)

    def while_loop(self, op: scf.WhileOp) -> None:
        block, running = op.before_region.block, self.mask
        for _ in range(MAX_WHILE_TRIPS):
            with self.only_where(running) as any_left:
                if not any_left:
                    return
                self.run_trip(op, block)
                running = self.mask & self.values[terminator_of(block).operands[0]]
        raise endless(op)

    def run_trip(self, loop: Operation, block: Block) -> None:
        self.data_trips += 1
        if self.data_trips > self.most_trips:
            raise error_at(loop, f"it has not ended after {self.most_trips:,} trips")
        self.run(block)

    def branch(self, op: scf.IfOp) -> None:
        condition = self.values[op.cond]
        results: list[Any] = [np.zeros((), dtype_of(type)) for type in op.result_types]
        for region, taken in zip(op.regions, (condition, ~condition), strict=True):
            with self.only_where(taken) as anywhere:
                if anywhere and region.blocks:
                    self.run(region.block)
                    end = terminator_of(region.block)
                    pairs = zip(end.operands, results, strict=True)
                    results = [np.where(taken, self.values[new], old) for new, old in pairs]
        self.values.update(zip(op.results, results, strict=True))

    def compute(self, op: ComputeOp) -> None:
        operands = op.distribution
        written = {operand.window.root for operand in operands if operand.is_output}
        flats: list[Array] = []
        for operand in operands:
            flat = self.values[operand.window.root].flat
            aliased = operand.window.root in written and not operand.is_output
            flats.append(flat.copy() if aliased else flat)

        def leaves() -> None:
            for argument, operand, flat in zip(op.kernel.args, operands, flats, strict=True):
                window = operand.window
                self.check(op, operand.host, operand.indices)
                self.values[argument] = _Storage(flat, self.index(window.offset), window.strides)
            self.run(op.kernel)

        if self.mask.all():
            self.max_lanes = _MAX_LANES * reuse_in(op, self.absorbed, self.factors)
        # Leaves that share an output take turns.
        holders = len(op.dims) - max(shared_outputs(op).values(), default=0)
        self.loop(op.dims[holders:], lambda: self.loop(op.dims[:holders], leaves, True), False)
        self.max_lanes = _MAX_LANES

    def check(self, op: Operation, buffer: SSAValue, indices: Sequence[Expr]) -> None:
        for expr, extent in zip(indices, shape_of(buffer.type), strict=False):
            if expr.low < 0 or expr.high >= extent:
                index = self.index(expr)
                index, wrong = np.broadcast_arrays(
                    index, self.mask & ((index < 0) | (index >= extent))
                )
                if wrong.any():
                    raise OutOfRange(op, buffer, int(index[wrong][0]), extent)

    def address(self, access: Access) -> tuple[Array, Array]:
        memory = self.values[access.buffer]
        for buffer, indices in access.to_check:
            self.check(access.op, buffer, indices)
        address = memory.start + self.index(dot(access.indices, memory.strides))
        return memory.flat, np.asarray(address)

    def load(self, access: Access) -> Array:
        flat, address = self.address(access)
        return np.asarray(flat.take(address, mode="clip"))

    def store(self, access: Access, value: Any, accumulation: Accumulation | None) -> None:
        flat, address = self.address(access)
        if accumulation is None:
            address, value, mask = np.broadcast_arrays(address, value, self.mask)
            if self.mask.all():
                flat[address.ravel()] = value.ravel()
            else:
                flat[address[mask]] = value[mask]
            return
        combiner = accumulation.combiner
        buffer, count = access.buffer, prod(self.lanes)
        if combiner.idempotent:
            self.selections[buffer] = self.selections.get(buffer, (0, 0))[0] + count, flat.size
        elif is_float(flat.dtype):
            self.terms[buffer] = self.terms.get(buffer, 0) + count / flat.size
        address, axes = self.reduced_axes(address)
        places = np.clip(address, 0, flat.size - 1).ravel()
        factors = [np.asarray(self.values[x]) for x in self.factors.get(access.op, ())]
        if factors and self.mask.all():
            total = np.broadcast_to(sum_of_products(factors, self.lanes, axes), address.shape)
            np.add.at(flat, places, total.astype(flat.dtype).ravel())
            return
        if factors:
            terms = [reduce(np.multiply, factors)]
        else:
            terms = [self.values[term] for term in accumulation.terms]
        for term in terms:
            if not self.mask.all():
                term = np.where(self.mask, term, combiner.neutral(flat.dtype))
            term = combiner.read(np.broadcast_to(term, self.lanes))
            wide = np.dtype(np.float64) if is_float(term.dtype) else term.dtype
            total = combiner.fold(term, axes, wide)
            combiner.ufunc.at(combiner.read(flat), places, np.ravel(total).astype(term.dtype))

    def reduced_axes(self, address: Array) -> tuple[Array, tuple[int, ...]]:
        """Return the address with an axis for each lane axis, and those that it does not use."""
        address = address.reshape((1,) * (len(self.lanes) - address.ndim) + address.shape)
        return address, tuple(axis for axis, extent in enumerate(address.shape) if extent == 1)

    def copy(self, op: memref.CopyOp | FillOp) -> None:
        *sources, target = accesses_of(op)

        def body() -> None:
            self.store(
                target, self.load(*sources) if sources else self.values[op.operands[0]], None
            )

        self.loop(target.points, body, at_once=True)
