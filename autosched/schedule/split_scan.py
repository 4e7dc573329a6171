from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from xdsl.builder import Builder
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from autosched.domains.classes import fresh_name, make_names_unique
from autosched.domains.scans import why_not_split_scan
from autosched.ir.analysis.access import build_load, build_store, redirect
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import (
    Loop,
    after,
    before,
    build_nest,
    erase,
    inside,
    loops_in,
    name_loop,
    statements,
    tile_loop,
    trips,
    var_of,
)
from autosched.ir.dialect.compute import ComputeOp, computes_beside, name_of_compute
from autosched.ir.dialect.kernel import build_buffer, build_local, lift_loop
from autosched.ir.dialect.scans import Scan, feeders_of, scans_in
from autosched.ir.dtypes import dtype_of, element_of, memref_type
from autosched.schedule.chunks import isolate_chunks
from autosched.schedule.host_parts import (
    HostLeaf,
    add_operand,
    build_filled_buffer,
    drop_unused_operands,
)
from autosched.schedule.step import Reference, Step, loop_at, outer_name, refuse


def totals_name(compute: str, taken: Collection[str]) -> str:
    """The name of the compute that sums the chunks of another's scan."""
    return fresh_name(f"{compute}_totals", taken, mark="_")


@dataclass(frozen=True)
class SplitScan(Step):
    """Spread a scan over a new last dimension, whose leaves take chunks of `size` iterations.

    A new compute finds each chunk's total, the host scans those, and each leaf then scans its
    chunk from its offset. The host also runs the iterations that fill no chunk.

    on hierarchy<> { for %j = 0 to 64 { %t += %x[%j]; %y[%j] = %t } }
        ==>   on hierarchy<4> { for %j = 0 to 16 { %total += %x[%j] } };  %offsets = scan(%totals);
              on hierarchy<4> { %t = %offset; for %j = 0 to 16 { %t += %x[%j]; %y[%j] = %t } }
    """

    loop: Reference
    size: int

    def rewrite(self, compute: ComputeOp) -> None:
        loop = loop_at(compute, self.loop)
        refuse(why_not_split_scan(compute, loop))
        name = outer_name(compute, var_of(loop), "chunk")
        loop, later = isolate_chunks(compute, loop, self.size)
        chunks, scans = trips(loop) // self.size, scans_in(loop)
        totals = [_identities(compute, scan, chunks) for scan in scans]
        _total_chunks(compute, totals, self.size, name)
        offsets = [
            _offsets(compute, scan, var_of(loop), total, chunks, later)
            for scan, total in zip(scans, totals, strict=True)
        ]
        outer, inner = tile_loop(loop, self.size)
        name_loop(outer, name)
        for scan, host in zip(_rescanned(inner, scans), offsets, strict=True):
            _start_from(compute, scan, host, outer)
        drop_unused_operands(compute)
        lift_loop(compute, outer)
        make_names_unique(compute)


def _rescanned(loop: Loop, scans: Sequence[Scan]) -> list[Scan]:
    """Return the same scans, with the addresses that they have since the loop was tiled."""
    found = {scan.store.op: scan for scan in scans_in(loop)}
    return [found[scan.store.op] for scan in scans]


def _identities(compute: ComputeOp, scan: Scan, chunks: int) -> SSAValue:
    element, shape = element_of(scan.store.buffer.type), (*compute.hierarchy, chunks)
    identity = scan.combiner.identity(dtype_of(element))
    return build_filled_buffer(before(compute), element, shape, "totals", identity)


def _total_chunks(compute: ComputeOp, totals: Sequence[SSAValue], size: int, name: str) -> None:
    """Put a copy of the compute before it, which only combines the terms of each chunk."""
    label = totals_name(name_of_compute(compute), computes_beside(compute))
    first = before(compute).insert(compute.clone())
    first.label = StringAttr(label)
    outer, inner = tile_loop(loops_in(first)[0], size)
    name_loop(outer, name)
    scans, at = scans_in(inner), [var_of(outer).expr]
    feeders = feeders_of(inner, scans)
    for op in reversed(statements(inner.body.block)):
        if op not in feeders and not any(result.first_use for result in op.results):
            erase(op)
    first.distribute(first.hierarchy, [replace(o, is_output=False) for o in first.distribution])
    builder = inside(inner)
    for scan, host in zip(scans, totals, strict=True):
        argument = add_operand(first, host, is_output=True)
        total = build_load(builder, argument, at)
        for term in scan.terms:
            total = builder.insert(scan.combiner.op(total, term)).results[0]
        build_store(builder, total, argument, at)
    drop_unused_operands(first)
    lift_loop(first, outer)
    make_names_unique(first)


def _offsets(
    compute: ComputeOp, scan: Scan, var: Var, totals: SSAValue, chunks: int, later: Builder
) -> SSAValue:
    """Scan the totals on the host. The last offset is the total of all chunks."""
    element, buffer = element_of(totals.type), scan.load.buffer
    offsets = build_buffer(before(compute), element, (*compute.hierarchy, chunks + 1), "offsets")
    start = [index.substitute({var: Expr()}) for index in scan.load.indices]
    leaf, chunk = HostLeaf(compute, before(compute)), Var.below("chunk", chunks)
    initial = leaf.load(leaf.builder, buffer, start)
    build_store(leaf.builder, initial, offsets, [*leaf.coordinates, Expr()])
    builder, at = build_nest(leaf.builder, [chunk])
    here, following = ([*leaf.coordinates, index] for index in at([chunk.expr, chunk.expr + 1]))
    terms = build_load(builder, offsets, here), build_load(builder, totals, here)
    build_store(builder, builder.insert(scan.combiner.op(*terms)).results[0], offsets, following)
    if not scan.moves:
        leaf = HostLeaf(compute, later)
        total = build_load(leaf.builder, offsets, [*leaf.coordinates, Expr.of(chunks)])
        leaf.store(leaf.builder, total, buffer, start)
    return offsets


def _start_from(compute: ComputeOp, scan: Scan, offsets: SSAValue, outer: Loop) -> None:
    """Carry the total in a register, which starts from the chunk's offset."""
    builder = Builder(InsertPoint.at_start(outer.body.block))
    running = build_local(builder, memref_type(element_of(offsets.type), ()), "running")
    argument = add_operand(compute, offsets, is_output=False)
    build_store(builder, build_load(builder, argument, [var_of(outer).expr]), running, [])
    redirect(scan.load, running, [])
    if scan.moves:
        build_store(after(scan.store.op), scan.store.op.operands[0], running, [])
    else:
        redirect(scan.store, running, [])
