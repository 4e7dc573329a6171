from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from autosched.domains.classes import make_names_unique
from autosched.domains.scans import why_not_split_compaction
from autosched.ir.analysis.access import build_load, build_store, redirect
from autosched.ir.analysis.expr import Var
from autosched.ir.analysis.loops import (
    after,
    before,
    build_index,
    build_loop,
    build_nest,
    index_of,
    inside,
    loop_name,
    name_loop,
    tile_loop,
    trips,
    var_of,
)
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import build_buffer, build_local, lift_loop
from autosched.ir.dialect.scans import Scan, scans_in
from autosched.ir.dtypes import INDEX, element_of, memref_type, shape_of
from autosched.ir.scalars import build_constant, build_conversion
from autosched.schedule.chunks import isolate_chunks
from autosched.schedule.host_parts import HostLeaf, add_operand, drop_unused_operands
from autosched.schedule.step import Reference, Step, loop_at, outer_name, refuse


@dataclass(frozen=True)
class SplitCompaction(Step):
    """Spread a compaction over a new last dimension, whose leaves take chunks of `size`.

    Each leaf packs what it keeps into `size` elements of its own, and counts it. The host scans
    the counts, and joins the chunks. It also runs the iterations that fill no chunk.

    on hierarchy<> { for %j = 0 to 64 { if %keep { %y[%n] = %x[%j] }; %n += %keep } }
        ==>   on hierarchy<4> { %m = 0; for %j = 0 to 16 { … %packed[%m] … }; %count = %m };
              for %c = 0 to 4 { %y[%n :][: %counts[%c]] = %packed[%c]; %n += %counts[%c] }
    """

    loop: Reference
    size: int

    def rewrite(self, compute: ComputeOp) -> None:
        loop = loop_at(compute, self.loop)
        refuse(why_not_split_compaction(compute, loop))
        name = outer_name(compute, var_of(loop), "chunk")
        loop, later = isolate_chunks(compute, loop, self.size)
        outer, inner = tile_loop(loop, self.size)
        name_loop(outer, name)
        (scan,), chunk = scans_in(inner), var_of(outer).expr
        shape, counter = (*compute.hierarchy, trips(outer)), element_of(scan.store.buffer.type)
        counts = build_buffer(before(compute), counter, shape, "counts")
        chunks = [
            build_buffer(before(compute), element_of(a.buffer.type), (*shape, self.size), "packed")
            for a in scan.packed
        ]
        _join(HostLeaf(compute, later), scan, counts, chunks)
        start = Builder(InsertPoint.at_start(outer.body.block))
        for store, host in zip(scan.packed, chunks, strict=True):
            packed = add_operand(compute, host, is_output=True)
            # With all of it written, nothing of the chunk is scattered or read in.
            clearing = build_loop(start, self.size, parallel=True, name="slot")
            name_loop(clearing, f"{loop_name(inner)}.slot")
            zero = build_constant(inside(clearing), 0, element_of(host.type))
            build_store(inside(clearing), zero, packed, [chunk, var_of(clearing).expr])
            redirect(store, packed, [chunk, *store.indices])
        count = build_local(start, memref_type(counter, ()), "count")
        build_store(start, build_constant(start, 0, counter), count, [])
        redirect(scan.store, count, [])
        redirect(scan.load, count, [])
        end, argument = after(inner), add_operand(compute, counts, is_output=True)
        build_store(end, build_load(end, count, []), argument, [chunk])
        drop_unused_operands(compute)
        lift_loop(compute, outer)
        make_names_unique(compute)


def _join(leaf: HostLeaf, scan: Scan, counts: SSAValue, chunks: list[SSAValue]) -> None:
    """Append what each chunk has kept to the outputs, and advance their count."""
    *_, number, size = shape_of(chunks[0].type)
    chunk = Var.below("chunk", number)
    builder, at = build_nest(leaf.builder, [chunk])
    here = [*leaf.coordinates, *at([chunk.expr])]
    total = leaf.load(builder, scan.load.buffer, scan.load.indices)
    count = build_load(builder, counts, here)
    first, kept = (build_conversion(builder, value, INDEX) for value in (total, count))
    slots = build_loop(builder, size, parallel=False, name="slot")
    body, slot, end = inside(slots), var_of(slots).expr, scf.YieldOp()
    is_kept = body.insert(arith.CmpiOp(build_index(body, slot), kept, "slt"))
    body.insert(scf.IfOp(is_kept, [], Region(Block([end]))))
    for store, host in zip(scan.packed, chunks, strict=True):
        value = build_load(before(end), host, [*here, slot])
        leaf.store(before(end), value, store.buffer, [index_of(first) + slot])
    total = builder.insert(arith.AddiOp(total, count)).result
    leaf.store(builder, total, scan.store.buffer, scan.store.indices)
