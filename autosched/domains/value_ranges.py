"""Range analysis: the least and the greatest value that each integer and memref can hold.

It starts from the arguments' promises, from constants and from casts, and goes through the
function once. A value that might wrap can be anything that its type holds.
"""

from collections.abc import Callable, Hashable
from math import prod

from xdsl.dialects import arith, func, memref
from xdsl.dialects.builtin import IndexType, IntegerType, ModuleOp, i1
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from autosched.domains.dataflow import Effects
from autosched.ir.analysis.access import ACCESSING, Load, Store, buffers_of
from autosched.ir.analysis.loops import Loop, ancestors, trips
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.outline import outline_of
from autosched.ir.analysis.structure import repetitions
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.cnm import GatherOp
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dialect.kernel import shared_outputs
from autosched.ir.dialect.names import LABELS
from autosched.ir.dialect.ranges import (
    Range,
    hull,
    limits_of,
    range_of,
    range_of_constant,
)
from autosched.ir.dtypes import dtype_of
from autosched.ir.scalars import constant_of


class RangeAnalysis:
    def __init__(self, function: Operation) -> None:
        self.held: dict[SSAValue, Range] = {}
        """For each memref that was written, all that it has held so far."""
        self._values: dict[SSAValue, Range] = {}
        self._hosts: dict[SSAValue, SSAValue] = {}
        self._changing: set[SSAValue] = set()
        with read_only():
            for op in function.regions[0].block.ops:
                self._visit(op)

    def _visit(self, outer: Operation) -> None:
        """Take one op of the function's body. What it writes may change while it is read."""
        self._changing = Effects.of(outer).writes
        for op in outer.walk():
            if isinstance(op, ComputeOp):
                self._hosts.update(zip(op.kernel.args, (*op.inputs, *op.outputs), strict=True))
            elif isinstance(op, Store):
                self._store(op)
            elif isinstance(op, FillOp):
                self._write(op.outputs[0], self.of(op.inputs[0]))
            elif isinstance(op, memref.CopyOp):
                self._write(op.destination, self._read(op.source))
            elif isinstance(op, GatherOp):
                self._write(op.host, None)
            elif len(op.results) == 1 and (limits := _limits(op.results[0])):
                ends = self._read(op.memref) if isinstance(op, Load) else self._result(op)
                if ends and limits[0] <= ends[0] and ends[1] <= limits[1]:
                    self._values[op.results[0]] = ends

    def _memory(self, view: SSAValue) -> SSAValue:
        root = root_of(view)
        return origin_of(self._hosts.get(root, root))

    def _content(self, memory: SSAValue) -> Range | None:
        if memory in self.held:
            return self.held[memory]
        if isinstance(memory.owner, memref.AllocOp):
            return 0, 0
        return range_of_constant(memory) or range_of(memory) or limits_of(memory.type)

    def _read(self, view: SSAValue) -> Range | None:
        memory = self._memory(view)
        is_local = isinstance(owner := memory.owner, Operation) and not _in_body(owner)
        if is_local or memory in self._changing:
            return None
        # An allocation's mark still holds where a schedule has hidden what is written to it.
        marked = range_of(memory) if isinstance(owner, memref.AllocOp) else None
        return marked or self._content(memory)

    def _write(self, view: SSAValue, ends: Range | None) -> None:
        memory = self._memory(view)
        if limits := limits_of(memory.type):
            low, high = hull([self._content(memory) or limits, ends or limits])
            self.held[memory] = (low, high) if limits[0] <= low and high <= limits[1] else limits

    def _store(self, store: Store) -> None:
        """A sum grows by at most its terms in each iteration of the loops around it."""
        memory, found = self._memory(store.memref), accumulation_of(store)
        loops = [
            op for op in ancestors(store) if not isinstance(op, ComputeOp | func.FuncOp | ModuleOp)
        ]
        before = self._content(memory) if limits_of(memory.type) else None
        if not (found and before and all(isinstance(loop, Loop) for loop in loops)):
            self._write(store.memref, self.of(store.value))
            return
        terms = [self.of(term) or limits_of(term.type) or before for term in found.terms]
        if not _is_only_writer(store, self._memory):
            self._write(store.memref, None)
        elif found.combiner.op in (arith.MaxSIOp, arith.MinSIOp):
            self._write(store.memref, hull(terms))
        elif found.combiner.op is arith.AddiOp:
            count = prod(trips(loop) for loop in loops if isinstance(loop, Loop))
            count *= _sharing_leaves(store)
            low = before[0] + count * min(sum(low for low, _ in terms), 0)
            self._write(store.memref, (low, before[1] + count * max(sum(h for _, h in terms), 0)))
        else:
            self._write(store.memref, None)

    def of(self, value: SSAValue) -> Range | None:
        """Return the range of a scalar."""
        if isinstance(value, BlockArgument) and isinstance(value.block.parent_op(), func.FuncOp):
            return range_of(value) or _limits(value)
        return self._values.get(value) or _limits(value)

    def _result(self, op: Operation) -> Range | None:
        """Return the range of an op's exact result, as if it could not wrap."""
        if isinstance(op, arith.ConstantOp):
            value = constant_of(op.result)
            return None if value is None else (int(value), int(value))
        if isinstance(op, arith.ExtUIOp) and op.input.type == i1:
            return 0, 1
        chosen = op.operands[1:] if isinstance(op, arith.SelectOp) else op.operands
        ranges = [ends for value in chosen if (ends := self.of(value))]
        if not ranges or len(ranges) < len(chosen):
            return None
        (a, b), (c, d) = ranges[0], ranges[-1]
        match op:
            case arith.ExtSIOp() | arith.TruncIOp() | arith.IndexCastOp():
                return a, b
            case arith.ExtUIOp():
                return (a, b) if a >= 0 else (0, (1 << 8 * dtype_of(op.input.type).itemsize) - 1)
            case arith.AddiOp():
                return a + c, b + d
            case arith.SubiOp():
                return a - d, b - c
            case arith.MuliOp():
                return hull((x * y, x * y) for x in (a, b) for y in (c, d))
            case arith.MaxSIOp():
                return max(a, c), max(b, d)
            case arith.MinSIOp():
                return min(a, c), min(b, d)
            case arith.SelectOp():
                return hull(ranges)
            case arith.AndIOp() if a >= 0 or c >= 0:
                return 0, min(high for low, high in ranges if low >= 0)
            case arith.ShRSIOp() if c == d and 0 <= c < 8 * dtype_of(op.lhs.type).itemsize:
                return a >> c, b >> c
            case arith.DivSIOp() | arith.FloorDivSIOp() if c > 0:
                return min(a // c, 0), max(b // c, 0)
            case arith.RemSIOp() if c > 0:
                return (0 if a >= 0 else 1 - d), d - 1
            case _:
                return None


def held_ranges(function: func.FuncOp) -> dict[SSAValue, Range]:
    """Return all that each of the host's memrefs holds, of those that are written.

    Equal computes on equal ranges are analysed once.
    """
    return _OfMemrefs(function).held


class _OfMemrefs(RangeAnalysis):
    """It does not know the scalars and buffers in a compute that repeats an earlier one."""

    def __init__(self, function: func.FuncOp) -> None:
        self._after: dict[Hashable, list[Range | None]] = {}
        super().__init__(function)

    def _visit(self, outer: Operation) -> None:
        if not isinstance(outer, ComputeOp):
            super()._visit(outer)
            return
        outline = outline_of(outer, LABELS)
        memories = list(map(self._memory, outline.arrays))
        key = (
            outline.key,
            *repetitions(memories),
            *((self.held.get(x), self._content(x), range_of(x), type(x.owner)) for x in memories),
        )
        if key not in self._after:
            super()._visit(outer)
            self._after[key] = list(map(self.held.get, memories))
        self.held |= {x: ends for x, ends in zip(memories, self._after[key], strict=True) if ends}


def _limits(value: SSAValue) -> Range | None:
    is_scalar = isinstance(value.type, IntegerType | IndexType)
    return limits_of(value.type) if is_scalar else None


def _in_body(op: Operation) -> bool:
    return isinstance(op.parent_op(), func.FuncOp)


def _sharing_leaves(store: Store) -> int:
    """Return how many leaves may run a store on one element. Only locks allow several."""
    kernels = (op for op in ancestors(store) if isinstance(op, ComputeOp))
    counts = (prod(op.hierarchy[-n:]) for op in kernels for n in shared_outputs(op).values())
    return max(counts, default=1)


def _is_only_writer(store: Store, memory_of: Callable[[SSAValue], SSAValue]) -> bool:
    """Whether nothing else writes the same memref, within the same op of the function's body."""
    outer = next(op for op in (store, *ancestors(store)) if _in_body(op))
    written = [b for op in ACCESSING.within(outer) for b, writes in buffers_of(op) if writes]
    has_other_kernel = len(computes_in(outer)) > 1
    return not has_other_kernel and [*map(memory_of, written)].count(memory_of(store.memref)) == 1
