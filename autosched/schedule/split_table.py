from dataclasses import dataclass, replace

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerType, i32, i64
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, Operation, Region, SSAValue

from autosched.domains.classes import fresh_name, names_in
from autosched.domains.tables import accumulates, lookup_of, why_not_split_table
from autosched.errors import ScheduleError
from autosched.ir.analysis.access import Access, Store, build_load, build_store
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import (
    before,
    build_index,
    build_nest,
    index_of,
    move,
    name_loop,
    statements,
    terminator_of,
    var_of,
    wrap_in_loop,
)
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import accesses_to, add_input, build_resident, rebind, with_window
from autosched.ir.dtypes import INDEX, dtype_of, is_float
from autosched.ir.scalars import COMBINERS, build_constant, build_signless_cast
from autosched.passes.normalize import remove_dead_code, sink
from autosched.schedule.step import Step, operand_at, refuse

PART = "part"
"""The name of the loop over a table's parts."""


@dataclass(frozen=True)
class SplitTable(Step):
    """Divide the rows of an input that data indexes into `parts`, with a new reduction over them.

    Each part sees all indices, and serves those that fall into it. Once `split_reduction` has
    spread the new loop, a leaf holds only its own rows.

    ins(%t : 1000) { %y += %t[%n] }
        ==>   ins(%t : 4x250) { for %p = 0 to 4 { if %n in part %p { %y += %t[%p, %n - 250 %p] } } }
    """

    operand: int
    parts: int

    def rewrite(self, compute: ComputeOp) -> None:
        number, count = self.operand, len(compute.maps)
        table = operand_at(compute, number)
        refuse(why_not_split_table(compute, number))
        lookup = lookup_of(compute, number)
        assert lookup is not None
        rows = table.shape[lookup.axis]
        if not 2 <= self.parts <= rows:
            raise ScheduleError(f"{rows} rows cannot be divided into {self.parts} parts")
        for position in range(len(compute.inputs), count):
            _accumulate_into(compute, position)
        name = fresh_name(PART, names_in(compute).values())
        end = terminator_of(compute.kernel)
        loop = wrap_in_loop(statements(compute.kernel), end, self.parts, False, "p")
        name_loop(loop, name)
        size, first = rows // self.parts, lookup.loads[0]
        local = _guard(compute, first, first.indices[lookup.axis], var_of(loop), size)
        _divide(compute, number, lookup.axis, var_of(loop), size, local)
        remove_dead_code(compute)
        sink(compute.kernel)


def _accumulate_into(compute: ComputeOp, position: int) -> None:
    """Make an output that is set once a reduction, by an op that keeps every value as it is."""
    accesses = accesses_to(compute.kernel.args[position], compute)
    if accumulates(accesses):
        return
    store, host = accesses[0].op, before(compute)
    assert isinstance(store, Store)
    dtype = dtype_of(store.value.type)
    combiner = COMBINERS[arith.MaximumfOp if is_float(dtype) else arith.OrIOp]
    identity = build_constant(host, combiner.identity(dtype), store.value.type)
    host.insert(FillOp([identity], [root_of(compute.distribution[position].host)], []))
    old = build_load(before(store), accesses[0].buffer, accesses[0].indices)
    store.operands[0] = before(store).insert(combiner.op(old, store.value)).results[0]


def _guard(compute: ComputeOp, first: Access, row: Expr, part: Var, size: int) -> Expr:
    """Run the first lookup, and all that it can affect, only in the part that has its row.

    Return the row within that part. The last part also takes the rows that are left over, and
    any index that is out of range, so that it is still checked.
    """
    builder, block = before(first.op), first.op.parent
    assert block is not None
    index = _as_integer(builder, build_index(builder, row), size * part.extent)
    starts = build_resident(before(compute), index.type, (part.extent,), "starts")
    host, at = build_nest(before(compute), [part])
    start = build_signless_cast(host, build_index(host, *at([part.expr * size])), index.type)
    build_store(host, start, starts, at([part.expr]))

    start = build_load(builder, add_input(compute, starts), [part.expr])
    last = build_constant(builder, size * part.extent - 1, index.type)
    distance = builder.insert(arith.SubiOp(builder.insert(arith.MinUIOp(index, last)), start))
    length = build_constant(builder, size, index.type)
    is_own = builder.insert(arith.CmpiOp(distance, length, "ult"))
    ops, end = statements(block), scf.YieldOp()
    guarded = _with_accumulations(ops, ops.index(first.op))
    before(terminator_of(block)).insert(scf.IfOp(is_own, [], Region(Block([end]))))
    local = before(end).insert(arith.SubiOp(index, start)).result
    local = build_signless_cast(before(end), local, INDEX)
    move(guarded, before(end))
    return index_of(local)


def _with_accumulations(ops: list[Operation], first: int) -> list[Operation]:
    """Return the ops from `first` on, and the earlier ones that belong to an accumulation."""
    sums = {op: found for op in ops if (found := accumulation_of(op))}
    own = {op for store, found in sums.items() for op in (store, found.load, *found.steps)}
    return [op for n, op in enumerate(ops) if n >= first or op in own]


def _as_integer(builder: Builder, index: SSAValue, rows: int) -> SSAValue:
    """Return an index in 32 bits if it comes from no more, and the rows fit them."""
    source = index.owner.input if isinstance(index.owner, arith.IndexCastOp) else index
    is_short = isinstance(source.type, IntegerType) and source.type.bitwidth <= 32
    return build_signless_cast(builder, source, i32 if is_short and rows < 1 << 30 else i64)


def _divide(compute: ComputeOp, number: int, axis: int, part: Var, size: int, row: Expr) -> None:
    """View the table in parts. They overlap by the rows that are left over, so none is copied."""
    operands = compute.distribution
    window = operands[number].window
    shape, strides = [*window.shape], [*window.strides]
    shape[axis : axis + 1] = part.extent, shape[axis] - (part.extent - 1) * size
    strides.insert(axis, size * strides[axis])
    window = replace(window, shape=tuple(shape), strides=tuple(strides))
    operands[number] = with_window(compute, operands[number], window)
    rebind(
        compute,
        number,
        window.shape,
        lambda access: [*access.indices[:axis], part.expr, row, *access.indices[axis + 1 :]],
    )
    compute.distribute(compute.hierarchy, operands)
