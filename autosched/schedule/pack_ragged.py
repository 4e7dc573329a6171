from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from autosched.domains.legality import describe
from autosched.domains.ragged import RaggedLoop, ragged_loop, why_not_pack_ragged
from autosched.errors import ScheduleError
from autosched.ir.analysis.access import build_load, build_store, redirect
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import (
    after,
    before,
    build_index,
    build_nest,
    erase,
    index_of,
    statements,
    terminator_of,
)
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.counts import is_counted
from autosched.ir.dialect.kernel import accesses_to, add_window, build_buffer, build_local
from autosched.ir.dialect.trips import BUSIEST, COUNTED_TRIPS, GUESSED_TRIPS, TRIPS, mark_trips
from autosched.ir.dtypes import INDEX, element_of, shape_of
from autosched.ir.scalars import build_conversion
from autosched.schedule.expand_dim import ExpandDim
from autosched.schedule.host_parts import (
    HostLeaf,
    drop_unused_operands,
    expose_registers,
)
from autosched.schedule.peel_right import PeelRight
from autosched.schedule.step import Step, outer_name, quotient, refuse


@dataclass(frozen=True)
class PackRagged(Step):
    """Give each chunk of `size` rows only its own part of the arrays that a ragged loop reads.

    The host copies `capacity` elements from where a chunk's first row starts. It also runs the
    iterations that lie outside that part, so the result is the same for any bounds.

    ins(%a : 65536) on hierarchy<4096> { for %k = %start to %end { %a[%k] } }
        ==>   ins(%packed[(c) -> (c)] : 1024x80) on hierarchy<1024>
                { parallel %i = 0 to 4 { for %k = %from[%i] to %to[%i] { %packed[%k] } } }
    """

    size: int
    capacity: int

    def rewrite(self, compute: ComputeOp) -> None:
        refuse(why_not_pack_ragged(compute))
        found = ragged_loop(compute)
        assert found is not None
        (dim,), loop = found.dims, found.loop
        chunk = Var.below("chunk", quotient(dim.extent, self.size))
        length = min(shape_of(array.type)[0] for array in found.arrays)
        if not 1 <= self.capacity <= (most := min(length, (1 << 31) - 1)):
            raise ScheduleError(f"the capacity must be from 1 to {most}, not {self.capacity}")
        origins = self._origins(compute, found, chunk, length - self.capacity)
        bounds = self._bounds(compute, found, origins)
        copies = [self._packed(compute, array, origins, chunk) for array in found.arrays]
        registers = expose_registers(compute)
        _finish_on_host(compute, found, bounds)
        _keep_in_registers(compute, registers)
        ends, builder = add_window(compute, Operand(bounds, (dim.expr,), False)), before(loop)
        for side in range(2):
            end = build_load(builder, ends, [Expr.of(side)])
            loop.operands[side] = build_conversion(builder, end, INDEX)
        for array, copy in zip(found.arrays, copies, strict=True):
            packed = add_window(compute, Operand(copy, (dim.expr // self.size,), False))
            for access in accesses_to(array, compute):
                redirect(access, packed, access.indices)
        drop_unused_operands(compute)
        loop.attributes.pop(BUSIEST, None)
        if self.size > 1:
            name = describe(compute, dim)
            ExpandDim(name, chunk.extent, outer_name(compute, dim, "chunk")).rewrite(compute)
            PeelRight(name).rewrite(compute)

    def _origins(self, compute: ComputeOp, found: RaggedLoop, chunk: Var, last: int) -> SSAValue:
        """Find where the part of each chunk starts, which is at most at `last`."""
        origins = build_buffer(before(compute), INDEX, (chunk.extent,), "origins")
        leaf = HostLeaf(compute, before(compute), {found.dims[0]: chunk.expr * self.size})
        builder, start = leaf.builder, leaf.value(found.loop.lb)
        start = builder.insert(arith.MinSIOp(start, build_index(builder, Expr.of(last))))
        start = builder.insert(arith.MaxSIOp(start, build_index(builder, Expr())))
        build_store(builder, start.result, origins, leaf.at([chunk.expr]))
        return origins

    def _bounds(self, compute: ComputeOp, found: RaggedLoop, origins: SSAValue) -> SSAValue:
        """Cut each row's range to its chunk's part. One that starts outside it gets none."""
        (dim,) = found.dims
        bounds = build_buffer(before(compute), i32, (dim.extent, 2), "bounds")
        leaf = HostLeaf(compute, before(compute), {dim: dim.expr})
        builder, (row,) = leaf.builder, leaf.at([dim.expr])
        origin = build_load(builder, origins, [row // self.size])
        start, end = leaf.value(found.loop.lb), leaf.value(found.loop.ub)
        capacity, zero = (build_index(builder, Expr.of(n)) for n in (self.capacity, 0))
        limit = builder.insert(arith.AddiOp(origin, capacity))
        end = builder.insert(arith.MaxSIOp(start, builder.insert(arith.MinSIOp(end, limit))))
        first, last = (builder.insert(arith.SubiOp(x, origin)) for x in (start, end))
        is_inside = builder.insert(arith.CmpiOp(first, capacity, "ult"))
        for side, value in enumerate((first, last)):
            chosen = builder.insert(arith.SelectOp(is_inside, value, zero)).result
            build_store(
                builder, build_conversion(builder, chosen, i32), bounds, [row, Expr.of(side)]
            )
        return bounds

    def _packed(
        self, compute: ComputeOp, array: SSAValue, origins: SSAValue, chunk: Var
    ) -> SSAValue:
        shape, slot = (chunk.extent, self.capacity), Var.below("slot", self.capacity)
        copy = build_buffer(before(compute), element_of(array.type), shape, array.name_hint)
        leaf = HostLeaf(compute, before(compute), dict.fromkeys(compute.dims, Expr()))
        builder, at = build_nest(leaf.builder, [chunk, slot])
        number, place = at([chunk.expr, slot.expr])
        source = index_of(build_load(builder, origins, [number])) + place
        build_store(builder, leaf.load(builder, array, [source]), copy, [number, place])
        return copy


def _finish_on_host(compute: ComputeOp, found: RaggedLoop, bounds: SSAValue) -> None:
    """Let the host run the iterations that the leaves left, and then the rest of the kernel."""
    leaf, ops = HostLeaf(compute, after(compute)), statements(compute.kernel)
    builder, (row,) = leaf.builder, leaf.at([found.dims[0].expr])
    first, last = (build_load(builder, bounds, [row, Expr.of(side)]) for side in range(2))
    done = build_conversion(builder, builder.insert(arith.SubiOp(last, first)).result, INDEX)
    rest = leaf.run(found.loop)
    assert isinstance(rest, scf.ForOp)
    rest.operands[0] = before(rest).insert(arith.AddiOp(rest.lb, done)).result
    for name in (BUSIEST, GUESSED_TRIPS):
        rest.attributes.pop(name, None)
    mark_trips(rest, 0, COUNTED_TRIPS if is_counted(rest) else TRIPS)
    later = ops[ops.index(found.loop) + 1 :]
    for op in later:
        leaf.run(op)
    for op in reversed(later):
        erase(op)


def _keep_in_registers(compute: ComputeOp, outputs: Sequence[SSAValue]) -> None:
    """Compute some scalar outputs in registers, and store them only as the kernel ends."""
    start = Builder(InsertPoint.at_start(compute.kernel))
    end = before(terminator_of(compute.kernel))
    for output in (output for output in outputs if output.first_use):
        register = build_local(start, output.type, output.name_hint)
        output.replace_all_uses_with(register)
        build_store(end, build_load(end, register, []), output, [])
