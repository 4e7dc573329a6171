"""What may be done to the loops of a kernel: jamming them, and holding elements in locals."""

from collections.abc import Iterator, Sequence

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import i32
from xdsl.ir import Block, Operation

from autosched.ir.analysis.access import Access, Load, Store, accesses_in, is_pure
from autosched.ir.analysis.loops import (
    Loop,
    ancestors,
    defined_in,
    loops_in,
    statements,
    unroll_of,
    var_of,
)
from autosched.ir.analysis.proofs import determined
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.cnm import BYTEWISE
from autosched.ir.dialect.kernel import Allocation, by_buffer, is_staged
from autosched.machines.upmem.export.element_types import c_type
from autosched.machines.upmem.export.statements import only_user


def is_bytewise(op: object) -> bool:
    return isinstance(op, arith.MuliOp) and BYTEWISE in op.attributes and op.result.type == i32


def moves_data(loop: Loop) -> bool:
    """Whether a loop holds a tile or a copy, and so may hold DMAs and barriers."""
    return any(
        isinstance(op, memref.CopyOp) or (isinstance(op, Allocation) and is_staged(op.memref))
        for op in loop.walk()
    )


def inner_loop(block: Block) -> Loop | None:
    """Return the loop that a block holds with nothing but arithmetic before it."""
    *before, last = statements(block) or [None]
    is_alone = all(op is not None and is_pure(op) for op in before)
    return last if isinstance(last, Loop) and is_alone else None


def can_jam(loop: Loop) -> bool:
    """Whether the loops inside may run once for several iterations of this one.

    That holds if every element that is written gets its updates in the same order as before:
    it belongs to one iteration of this loop, or else to one point of the loops inside.
    """
    if inner_loop(loop.body.block) is None or moves_data(loop):
        return False
    var, inner = var_of(loop), {var_of(other) for other in loops_in(loop)}
    for buffer, accesses in by_buffer(accesses_in(loop)).items():
        if defined_in(buffer, loop) or not any(access.writes for access in accesses):
            continue
        first = accesses[0]
        if any(x.points or x.indices != first.indices or not x.address.bounded for x in accesses):
            return False
        varying = {var, *inner, *(v for v in first.address.vars if defined_in(v.key, loop))}
        fixed = determined(first.indices, varying)
        if var not in fixed and (var in first.address.vars or not inner <= fixed):
            return False
    return True


def invariant_elements(loop: Loop) -> Iterator[Sequence[Access]]:
    """Yield the accesses to each element of a tile that a local can stand for during a loop."""
    if moves_data(loop):
        return
    for buffer, accesses in by_buffer(accesses_in(loop)).items():
        if not is_staged(buffer):
            continue
        fixed = [access for access in accesses if _is_invariant(access, loop)]
        if not any(access.writes for access in accesses):
            yield from ([access] for access in fixed)
        elif len(fixed) == len(accesses) and len({access.indices for access in fixed}) == 1:
            yield fixed


def _is_invariant(access: Access, loop: Loop) -> bool:
    moves = any(defined_in(var.key, loop) for index in access.indices for var in index.vars)
    return isinstance(access.op, Load | Store) and access.in_bounds and not moves


def is_unrolled_accumulation(store: Access) -> bool:
    """Whether the copies of an unrolled loop combine integers into the element that is stored.

    A compiler may reassociate such a chain, and then holds all of its terms at once.
    """
    if c_type(store.buffer.type).kind != "integer" or accumulation_of(store.op) is None:
        return False
    unrolled = (x for x in ancestors(store.op) if isinstance(x, Loop) and unroll_of(x) > 1)
    return any(_is_invariant(store, loop) for loop in unrolled)


def summed_product(accesses: Sequence[Access]) -> Operation | None:
    """Return the bytewise product, if all that happens to an element is that this is added."""
    if len(accesses) != 2:
        return None
    load, store = (access.op for access in accesses)
    if not (isinstance(load, Load) and isinstance(store, Store)):
        return None
    add = only_user(load.results[0])
    if not isinstance(add, arith.AddiOp) or only_user(add.result) is not store:
        return None
    term = add.rhs if add.lhs is load.results[0] else add.lhs
    is_summed = is_bytewise(term.owner) and only_user(term) is add
    return term.owner if is_summed and isinstance(term.owner, Operation) else None
