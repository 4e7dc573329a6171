"""Whether a staged tile is only a mirror of its buffer, so that staging can be undone."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from autosched.ir.analysis.access import Access, accesses_of
from autosched.ir.analysis.expr import Expr, Var, exprs
from autosched.ir.analysis.loops import ancestor_in, block_of, name_of, statements
from autosched.ir.analysis.proofs import within
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import accesses_to, is_staging
from autosched.ir.dtypes import shape_of


def other_side(copy: Access) -> Access:
    """A copy's access to the buffer, given its access to the tile."""
    source, destination = accesses_of(copy.op)
    return source if copy.writes else destination


def why_not_unstage(compute: ComputeOp, tile: SSAValue) -> str | None:
    accesses = accesses_to(tile, compute)
    copies = [access for access in accesses if is_staging(access.op)]
    reason = None
    if copies:
        reason = why_no_mirror(accesses, copies, accesses_to(other_side(copies[0]).buffer, compute))
    return reason and f"cannot unstage {name_of(tile)}: {reason}"


def why_no_mirror(
    accesses: Sequence[Access], copies: Sequence[Access], to_source: Sequence[Access]
) -> str | None:
    """Return why a tile does not just stand in for one box of its source, or None.

    `accesses` are all those to the tile, `copies` its staging copies among them, and `to_source`
    all accesses to the buffer that the first copy reaches.
    """
    block, first, last = block_of(accesses[0].buffer), accesses[0], accesses[-1]
    loaded, saved = first in copies and first.writes, last in copies and not last.writes
    uses = accesses[1 if loaded else 0 : -1 if saved else None]
    if any(use in copies for use in uses) or any(copy.op.parent is not block for copy in copies):
        return "it is not copied just before and after its uses"
    if any(use.writes for use in uses) and not saved:
        return "it is changed, and not copied back"
    same_box = len({_box(copy, copies[0].points) for copy in copies}) == 1
    if not same_box or not all(_stays_in_box(use, copies[0]) for use in uses):
        return "it does not mirror one box of a buffer"
    ops, source = statements(block), other_side(copies[0]).buffer
    start, end = (ops.index(ancestor_in(block, access.op)) for access in (first, last))
    meanwhile = [op for op in ops[start : end + 1] if all(op is not copy.op for copy in copies)]
    others = [a for a in to_source if any(op.is_ancestor(a.op) for op in meanwhile)]
    if others and (saved or any(access.writes for access in others)):
        return f"{name_of(source)} is used beside it"
    return None


def _box(copy: Access, points: Sequence[Var]) -> tuple[SSAValue, Expr, Expr]:
    """Which element of which buffer each element of the tile stands for."""
    far, renamed = other_side(copy), dict(zip(copy.points, exprs(points), strict=False))
    return far.buffer, far.address.substitute(renamed), copy.address.substitute(renamed)


def _stays_in_box(use: Access, copy: Access) -> bool:
    """Whether an access to a tile stays inside the part that a copy covers."""
    axes = zip(copy.indices, use.indices, shape_of(copy.buffer.type), strict=True)
    return all(
        copied.atom.extent == extent or within(index, copied.atom.extent)
        if isinstance(copied.atom, Var)
        else index == copied and not copied.terms
        for copied, index, extent in axes
    )
