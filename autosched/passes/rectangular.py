"""Giving constant bounds and a guard to loops with affine bounds, as over a triangle or a tile.

for %j = 0 to %i + 1 { for %k { … } }   ==>   for %j = 0 to 64 { for %k { if %j <= %i { … } } }
"""

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, Region, SSAValue

from autosched.ir.analysis.access import is_pure
from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import (
    Loop,
    before,
    build_index,
    build_loop,
    erase,
    index_of,
    inside,
    move,
    only_loop,
    replace_variable,
    statements,
    terminator_of,
    var_of,
)
from autosched.passes.normalize import remove_dead_code, sink
from autosched.passes.support import MAX_TRIPS


def make_rectangular(block: Block) -> None:
    """Rewrite the loops of a normalized block, from the outside in."""
    for op in statements(block):
        inner = _with_constant_bounds(op) if isinstance(op, scf.ForOp) else op
        for region in inner.regions if inner else ():
            for nested in region.blocks:
                make_rectangular(nested)


def _with_constant_bounds(loop: scf.ForOp) -> Operation | None:
    """Return what replaces the loop: itself if data decides its bounds, and None if it is empty."""
    lowers, uppers = _bounds(loop.lb, arith.MaxSIOp), _bounds(loop.ub, arith.MinSIOp)
    step, variable = index_of(loop.step), loop.body.block.args[0]
    if step.terms or step.constant < 1 or not all(x.bounded for x in (*lowers, *uppers)):
        return loop
    # The variable counts from a constant, or from a lower bound if that takes fewer trips.
    starts = [Expr.of(max(lower.low for lower in lowers))] if step.constant == 1 else []
    starts += lowers if step.constant == 1 or len(lowers) == 1 else []
    counts = [-(-min((x - start).high for x in uppers) // step.constant) for start in starts]
    if not counts or (count := min(counts)) > MAX_TRIPS:
        return loop
    if count < 1:
        erase(loop)
        return None
    new = build_loop(before(loop), count, parallel=False, name=variable.name_hint)
    new.location, builder = loop.location, inside(new)
    value = starts[counts.index(count)] + var_of(new).expr * step.constant
    tests = [(x, "sge") for x in lowers if (value - x).low < 0]
    tests += [(x, "slt") for x in uppers if (x - value).low <= 0]
    replace_variable(variable, value)
    conditions = [
        builder.insert(arith.CmpiOp(build_index(builder, value), build_index(builder, x), how))
        for x, how in tests
    ]
    if conditions:
        holds: SSAValue = conditions[0].result
        for condition in conditions[1:]:
            holds = builder.insert(arith.AndIOp(holds, condition)).result
        builder.insert(scf.IfOp(holds, [], Region(Block([end := scf.YieldOp()]))))
        builder = before(end)
    move(statements(loop.body.block), builder)
    erase(loop)
    return new


def _bounds(value: SSAValue, extreme: type[arith.MinSIOp | arith.MaxSIOp]) -> list[Expr]:
    if isinstance(op := value.owner, extreme):
        return [*_bounds(op.lhs, extreme), *_bounds(op.rhs, extreme)]
    return [index_of(value)]


def is_guard(op: Operation) -> bool:
    """Whether this is a branch with one side, which the variables of loops alone decide."""
    if not isinstance(op, scf.IfOp) or op.results:
        return False
    if any(statements(block) for block in op.false_region.blocks):
        return False
    pending, seen = [op.cond], set[Operation]()
    while pending:
        owner = pending.pop().owner
        if not (is_pure(owner) if isinstance(owner, Operation) else _is_loop_body(owner)):
            return False
        if isinstance(owner, Operation) and owner not in seen:
            seen.add(owner)
            pending += owner.operands
    return True


def _is_loop_body(block: Block) -> bool:
    return isinstance(block.parent_op(), Loop)


def make_perfect(nest: Loop) -> None:
    """Move guards, and what only feeds a loop, into that loop."""
    remove_dead_code(nest)
    _sink_guards(nest.body.block)


def _sink_guards(block: Block) -> None:
    for op in statements(block):
        if isinstance(op, Loop) or is_guard(op):
            _sink_guards(op.regions[0].block)
        if is_guard(op) and (loop := only_loop(op.regions[0].block)):
            while inner := only_loop(loop.body.block):
                loop = inner
            body, outermost = statements(loop.body.block), statements(op.regions[0].block)
            move(outermost, before(op))
            move(body, before(terminator_of(op.regions[0].block)))
            move([op], inside(loop))
    sink(block)
