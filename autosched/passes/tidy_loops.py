"""Rewriting what a C compiler leaves in a loop nest into the forms that the analyses read."""

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Load, Store, accesses_in, accesses_of, redirect
from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import (
    Loop,
    ancestors,
    before,
    build_index,
    defined_in,
    erase,
    following,
    index_of,
    is_folded,
    ops_between,
    trips,
    var_of,
)
from autosched.ir.analysis.proofs import within
from autosched.ir.dialect.effects import effects_of, touches
from autosched.ir.dialect.kernel import accesses_to, is_register, redirect_all
from autosched.ir.dtypes import INDEX, shape_of
from autosched.ir.scalars import build_constant
from autosched.passes.index_chains import MAX_INDEX_OPS
from autosched.passes.normalize import remove_dead_code

_EXTREMES = {
    **dict.fromkeys((2, 3), (arith.MinSIOp, arith.MaxSIOp)),
    **dict.fromkeys((4, 5), (arith.MaxSIOp, arith.MinSIOp)),
    **dict.fromkeys((6, 7), (arith.MinUIOp, arith.MaxUIOp)),
    **dict.fromkeys((8, 9), (arith.MaxUIOp, arith.MinUIOp)),
}
"""For each predicate of `a < b`, `a > b`…: the op that `? a : b` is, and that of `? b : a`."""


def fold_index_casts(nest: Operation) -> None:
    """Compute as an `index` what loop variables give as an `i32` or `i64` that cannot wrap."""
    for op in [op for op in nest.walk() if isinstance(op, arith.IndexCastOp)]:
        is_opaque = op.result.type == INDEX and not is_folded(op.result)
        if is_opaque and (value := _affine(op.input, [MAX_INDEX_OPS])) is not None:
            op.result.replace_all_uses_with(build_index(before(op), value))


def _affine(value: SSAValue, budget: list[int]) -> Expr | None:
    op, found = value.owner, index_of(value)
    budget[0] -= 1
    if value.type not in (i32, i64) or budget[0] < 0:
        return None
    if isinstance(op, arith.IndexCastOp):
        found = index_of(op.input)
    elif isinstance(op, arith.ExtSIOp | arith.TruncIOp):
        found = _affine(op.input, budget)
    elif isinstance(op, arith.AddiOp | arith.SubiOp | arith.MuliOp):
        left, right = _affine(op.lhs, budget), _affine(op.rhs, budget)
        if left is None or right is None:
            return None
        if isinstance(op, arith.MuliOp):
            found = left.times(right)
        else:
            found = left + right if isinstance(op, arith.AddiOp) else left - right
    return found if found is not None and -(1 << 31) <= found.low <= found.high < 1 << 31 else None


def fold_views(nest: Operation) -> None:
    """Address each array itself, wherever an index is certain to stay inside its view."""
    for op in reversed([access.op for access in accesses_in(nest)]):
        (access,) = accesses_of(op)
        if access.in_view and all(map(within, access.in_view[1], shape_of(access.in_view[0].type))):
            redirect(access, access.buffer, access.indices)


def expose_accumulations(nest: Operation) -> None:
    """Bring sums, differences and extremes into the form `x = x ⊕ term`."""
    for local in reversed([op for op in nest.walk() if isinstance(op, memref.AllocaOp)]):
        if is_register(local.memref):
            _accumulate_at_source(local)
    for store in [op for op in nest.walk() if isinstance(op, Store)]:
        if _is_overwritten_unread(store):
            erase(store)
    remove_dead_code(nest)
    for store in [op for op in nest.walk() if isinstance(op, Store)]:
        _respell_update(store)
    remove_dead_code(nest)


def _same_element(first: Operation, second: Operation) -> bool:
    (a,), (b,) = accesses_of(first), accesses_of(second)
    return a.buffer is b.buffer and a.indices == b.indices and not (a.in_view or b.in_view)


def _accumulate_at_source(local: memref.AllocaOp) -> None:
    """Drop the %t of `%t[] = %s[]; for … { %t[] += … }; %s[] = %t[]`, as `iter_args` give it."""
    block, scope = local.parent, local.parent_op()
    assert block is not None and scope is not None
    accesses = accesses_to(local.memref, scope)
    if len(accesses) < 2 or len(accesses) != len(list(local.memref.uses)):
        return
    first, last = accesses[0].op, accesses[-1].op
    if not (isinstance(first, Store) and isinstance(last, Load) and last.results[0].has_one_use()):
        return
    source, (target,) = first.value.owner, (use.operation for use in last.results[0].uses)
    if not (
        isinstance(source, Load) and isinstance(target, Store) and _same_element(source, target)
    ):
        return
    (place,) = accesses_of(source)
    if place.buffer is local.memref or any(
        op.parent is not block for op in (source, first, last, target)
    ):
        return
    if not any(touches(op, place.buffer) for op in ops_between(source, target)):
        for op in (target, last, first):
            erase(op)
        redirect_all(accesses[1:-1], place.buffer, lambda _: place.indices)


def _is_overwritten_unread(store: Store) -> bool:
    (access,) = accesses_of(store)
    for op in following(store):
        if access.buffer in effects_of(op)[0]:
            return False
        if isinstance(op, Store) and _same_element(store, op):
            return True
    return False


def _respell_update(store: Store) -> None:
    """Write `x - t` as `x + -t`, and a choice of the greater or the lesser as its op."""
    op, builder, block = store.value.owner, before(store), store.parent
    assert block is not None
    if not isinstance(op, Operation) or op.parent is not block:
        return
    if not any(isinstance(x.owner, Load) and _same_element(x.owner, store) for x in op.operands):
        return
    if isinstance(op, arith.SelectOp) and isinstance(test := op.cond.owner, arith.CmpiOp):
        kinds = _EXTREMES.get(test.predicate.value.data)
        if kinds and {op.lhs, op.rhs} == {test.lhs, test.rhs}:
            kind = kinds[1] if op.lhs is test.rhs else kinds[0]
            store.operands[0] = builder.insert(kind(op.lhs, op.rhs)).result
    elif isinstance(op, arith.SubfOp | arith.SubiOp) and _is_repeated(store, op.lhs):
        if isinstance(op, arith.SubfOp):
            negated = builder.insert(arith.NegfOp(op.rhs)).result
            store.operands[0] = builder.insert(arith.AddfOp(op.lhs, negated)).result
        else:
            zero = build_constant(builder, 0, op.rhs.type)
            negated = builder.insert(arith.SubiOp(zero, op.rhs)).result
            store.operands[0] = builder.insert(arith.AddiOp(op.lhs, negated)).result


def _is_repeated(store: Store, old: SSAValue) -> bool:
    """Whether several iterations may update the element, whose value was `old`."""
    if not (isinstance(old.owner, Load) and _same_element(old.owner, store)):
        return False
    (access,) = accesses_of(store)
    loops = (op for op in ancestors(store) if isinstance(op, Loop) and trips(op) > 1)
    return any(
        var_of(loop) not in access.address.vars and not defined_in(access.buffer, loop)
        for loop in loops
    )
