"""Loops that carry a running total `t = t ⊕ term`, and use it on the way.

The total stays in one element, or moves along an array, as in `y[j + 1] = y[j] ⊕ x[j]`.
A *compaction* is a scan that counts the iterations it keeps, and stores each at that count.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1, i32, i64
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Access, Load, Store, accesses_in, is_pure
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import (
    Loop,
    ancestor_in,
    defined_in,
    statements,
    value_of,
    var_of,
)
from autosched.ir.analysis.memo import memoized
from autosched.ir.dialect.accumulation import accumulation_of, flatten
from autosched.ir.dialect.kernel import by_buffer
from autosched.ir.dtypes import INDEX
from autosched.ir.scalars import Combiner, combiner_of, constant_of


@dataclass(frozen=True)
class Scan:
    """Each iteration loads the total that the one before has stored."""

    combiner: Combiner
    terms: tuple[SSAValue, ...]
    load: Access
    store: Access
    feeders: tuple[Operation, ...]
    """The ops of the loop's body that compute the terms. They can run before all others."""
    packed: tuple[Access, ...] = ()
    """In a compaction, the stores whose index is the count."""

    @property
    def moves(self) -> bool:
        """Whether each total has an element of its own."""
        return self.load.address != self.store.address


@memoized
def scans_in(loop: Loop) -> tuple[Scan, ...]:
    """Return the scans of a loop. Its other buffers may still tie its iterations together."""
    stores = [op for op in loop.body.block.ops if isinstance(op, Store)]
    if not any(combiner_of(op.value.owner) and not accumulation_of(op) for op in stores):
        return ()
    accesses = accesses_in(loop)
    grouped = by_buffer(accesses)
    found = [
        scan
        for buffer, own in grouped.items()
        if not defined_in(buffer, loop) and (scan := _scan(loop, own, accesses))
    ]
    loads = {scan.load.op for scan in found}
    return tuple(
        scan for scan in found if loads.isdisjoint(x for op in scan.feeders for x in op.walk())
    )


def buffers_in(scans: Sequence[Scan]) -> set[SSAValue]:
    """Return the buffers whose dependences the scans account for."""
    return {access.buffer for scan in scans for access in (scan.store, *scan.packed)}


def feeders_of(loop: Loop, scans: Sequence[Scan]) -> list[Operation]:
    """Return the ops that compute the terms of all scans, in program order."""
    needed = {op for scan in scans for op in scan.feeders}
    return [op for op in statements(loop.body.block) if op in needed]


def _scan(loop: Loop, own: Sequence[Access], accesses: Sequence[Access]) -> Scan | None:
    """`own` are those of the loop's accesses that reach one buffer."""
    var, block, store = var_of(loop), loop.body.block, own[-1]
    op, stride = store.op, store.address.stride(var)
    if not isinstance(op, Store) or op.parent is not block or stride is None or accumulation_of(op):
        return None
    if any(other != var and defined_in(other.key, loop) for other in store.address.vars):
        return None
    step = op.value.owner
    if not isinstance(step, Operation) or (combiner := combiner_of(step)) is None:
        return None
    # A total that moves may replace an element that the same iteration has read.
    others = [a for a in own[:-1] if a.writes or not stride or a.address != store.address]
    if len(others) != 1 or store.address - (load := others[0]).address != Expr.of(stride):
        return None
    if not isinstance(load.op, Load) or load.op.parent is not block:
        return None
    leaves = [x for value in step.operands for x in flatten(value, (type(step),), op, [])]
    terms = [leaf for leaf in leaves if leaf.owner is not load.op]
    feeders = _feeders(loop, terms, accesses) if len(terms) == len(leaves) - 1 else None
    if feeders is None:
        return None
    packed = () if stride or len(terms) > 1 else _packed(load, combiner, terms[0], accesses)
    return Scan(combiner, tuple(terms), load, store, feeders, packed)


def _feeders(
    loop: Loop, terms: Sequence[SSAValue], accesses: Sequence[Access]
) -> tuple[Operation, ...] | None:
    """Return None unless the terms follow from what memory holds as an iteration starts."""
    block, found, pending = loop.body.block, set[Operation](), list(terms)
    while pending:
        owner = pending.pop().owner
        if isinstance(owner, Operation) and owner.parent is block and owner not in found:
            found.add(owner)
            pending += (value for inner in owner.walk() for value in inner.operands)
    for op in (inner for outer in found for inner in outer.walk()):
        if not (is_pure(op) or isinstance(op, Load | scf.IfOp | scf.YieldOp)):
            return None
    written = set[SSAValue]()
    for access in accesses:
        if access.writes:
            written.add(access.buffer)
        elif access.buffer in written and ancestor_in(block, access.op) in found:
            return None
    return tuple(op for op in block.ops if op in found)


def _packed(
    count: Access, combiner: Combiner, term: SSAValue, accesses: Sequence[Access]
) -> tuple[Access, ...]:
    """Return the stores `if keep: y[count] = …` that are alone in their buffer."""
    if (keep := _counted(count, combiner, term)) is None:
        return ()
    found: list[Access] = []
    for store, *others in by_buffer(accesses).values():
        branch = store.op.parent_op()
        if others or not isinstance(store.op, Store) or not isinstance(branch, scf.IfOp):
            continue
        is_kept = branch.cond is keep and store.op.parent_region() is branch.true_region
        if is_kept and _is_at(store, count) and branch.parent is count.op.parent:
            found.append(store)
    return tuple(found)


def is_at_count(access: Access, scan: Scan) -> bool:
    """Whether the index of an access is the total of a scan that adds 0 or 1 in each iteration."""
    counts = len(scan.terms) == 1 and _counted(scan.load, scan.combiner, scan.terms[0])
    return bool(counts) and not scan.moves and _is_at(access, scan.load)


def _is_at(access: Access, count: Access) -> bool:
    atom = access.indices[0].atom if len(access.indices) == 1 else None
    return isinstance(atom, Var) and _uncast(value_of(atom)) is count.op.results[0]


def _counted(count: Access, combiner: Combiner, term: SSAValue) -> SSAValue | None:
    """Return the condition whose iterations a total counts, if it does."""
    is_count = combiner.op is arith.AddiOp and count.op.results[0].type in (i32, i64, INDEX)
    return _condition(term) if is_count else None


def _uncast(value: SSAValue) -> SSAValue:
    return value.owner.input if isinstance(value.owner, arith.IndexCastOp) else value


def _condition(term: SSAValue) -> SSAValue | None:
    """Return the condition for which a term is 1, if it is 0 otherwise."""
    op = _uncast(term).owner
    if isinstance(op, arith.ExtUIOp) and op.input.type == i1:
        return op.input
    if isinstance(op, arith.SelectOp) and constant_of(op.lhs) == 1 and constant_of(op.rhs) == 0:
        return op.cond
    return None
