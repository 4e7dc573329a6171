"""Removing anti dependences: a nest reads from a copy what it only overwrites later.

for %i { %x[%i] = %x[%i + 1] }   ==>   %old = copy %x[1 :];  for %i { %x[%i] = %old[%i] }
"""

from dataclasses import replace

from xdsl.ir import SSAValue

from autosched.domains.conflicts import may_precede
from autosched.ir.analysis.access import (
    Access,
    Store,
    accesses_in,
    accesses_of,
    build_copy,
    build_subview,
    footprint,
    redirect,
)
from autosched.ir.analysis.expr import Var, box
from autosched.ir.analysis.loops import Loop, before, defined_in, index_of, trips, var_of
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.effects import writes
from autosched.ir.dialect.kernel import build_buffer, by_buffer
from autosched.ir.dialect.scans import Scan, is_at_count, scans_in
from autosched.ir.dtypes import element_of


@read_only()
def reads_of_old_values(nest: Loop) -> list[Access]:
    """Return the loads from arrays that the nest writes, which none of its stores reaches.

    A load of the very element that is then stored updates it in place, and is left out.
    """
    found: list[Access] = []
    accesses = accesses_in(nest)
    for buffer, own in by_buffer(accesses).items():
        stores = [_bounded(access, nest) for access in own if access.writes]
        if stores and not defined_in(buffer, nest):
            places = {store.indices for store in stores}
            loads = (a for a in own if not a.writes and a.indices not in places)
            found += [a for a in loads if not any(may_precede(s, a, nest) for s in stores)]
    return [access for access in accesses if access in found]


def _bounded(store: Access, nest: Loop) -> Access:
    """A compaction stores no further on than its count would be if it kept everything."""
    var = var_of(nest)
    for scan in scans_in(nest):
        if is_at_count(store, scan) and (start := _first_count(scan, nest)) is not None:
            dropped = Var.below("dropped", var.extent)
            return replace(store, indices=(var.expr + start - dropped.expr,))
    return store


def _first_count(scan: Scan, nest: Loop) -> int | None:
    op = nest.prev_op
    if op is None and isinstance(outer := nest.parent_op(), Loop) and trips(outer) == 1:
        op = outer.prev_op
    while op is not None and not writes(op, scan.store.buffer):
        op = op.prev_op
    if not isinstance(op, Store) or accesses_of(op)[0].indices != scan.store.indices:
        return None
    start = index_of(op.value)
    return (
        start.constant
        if not start.terms and 0 <= start.constant < (1 << 31) - var_of(nest).extent
        else None
    )


def read_from_copies(nest: Loop, loads: list[Access]) -> None:
    """Copy, before the nest, the part of each array that these loads read."""
    builder = before(nest)
    parts = {
        buffer: footprint(own, lambda var: not defined_in(var.key, nest))
        for buffer, own in by_buffer(loads).items()
    }
    copies: dict[SSAValue, SSAValue] = {}
    for buffer, part in parts.items():
        points = box("copy", part.shape)
        axes = zip(part.offsets, points, part.steps, strict=True)
        indices = [offset + point.expr * step for offset, point, step in axes]
        source = build_subview(builder, buffer, indices, points)
        name = buffer.name_hint and f"old_{buffer.name_hint}"
        copies[buffer] = build_buffer(builder, element_of(buffer.type), part.shape, name)
        build_copy(builder, source, copies[buffer])
    for load in reversed(loads):  # An index may be the result of an earlier load.
        redirect(load, copies[load.buffer], parts[load.buffer].local(load))
