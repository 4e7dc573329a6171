"""Offloading the host's loop nests that hold a scan, in the form that `scans_in` reads."""

from collections.abc import Set

from xdsl.dialects import arith, func, memref, scf
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Block, Operation, SSAValue

from autosched.domains.dependence import Kind, dependence_of
from autosched.ir.analysis.access import ACCESSING, Load, Store, accesses_of, erase_unused
from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import (
    Loop,
    after,
    before,
    defined_in,
    erase,
    loops_in,
    move,
    perfect_nest,
    rebuild_loop,
    replace_uses,
    terminator_of,
    trips,
)
from autosched.ir.analysis.views import View
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dialect.kernel import build_buffer
from autosched.ir.dtypes import element_of, is_shaped, shape_of
from autosched.ir.scalars import build_constant, constant_of
from autosched.passes.aliasing import wrap_on_whole_memrefs
from autosched.passes.iter_args import drop_results
from autosched.passes.normalize import remove_dead_code


def scan_name(number: int) -> str:
    """Name a scan's compute. Scans are numbered apart, so that other ops keep their numbers."""
    return f"scan{number}"


def wrap_scan_loops(function: func.FuncOp, excluded: Set[Operation]) -> list[ComputeOp]:
    """Each such nest that holds no `excluded` op becomes a compute of one leaf.

    The function must be normalized.
    """
    found: list[ComputeOp] = []
    for nest in list(function.body.block.ops):
        if not isinstance(nest, Loop) or computes_in(nest) or not excluded.isdisjoint(nest.walk()):
            continue
        if not all(_is_element_work(op, nest) for op in nest.walk()):
            continue
        expose_scans(nest)
        loops = [nest, *loops_in(nest)]
        if any(dependence_of(loop).kind == Kind.SCAN for loop in loops) or _sinks_scan(nest):
            found.append(compute := _wrap(nest))
            compute.label = StringAttr(scan_name(len(found) - 1))
    return found


def expose_scans(nest: Operation) -> None:
    for loop in [op for op in nest.walk() if isinstance(op, Loop)]:
        forward_values(loop.body.block)
        _count_unconditionally(loop)
    remove_dead_code(nest)


def _sinks_scan(first: Loop) -> bool:
    """Whether a perfect nest is parallel but for one loop, which is a scan as the innermost."""
    nest = [first, *perfect_nest(first.body.block)]
    serial = [n for n, loop in enumerate(nest) if dependence_of(loop, first).kind != Kind.PARALLEL]
    if len(serial) != 1 or serial[0] == len(nest) - 1:
        return False
    trial = before(first).insert(first.clone())
    outer, *_, inner = [trial, *perfect_nest(trial.body.block)][serial[0] :]
    (ours,), (theirs,) = outer.body.block.args, inner.body.block.args
    outer_uses = list(ours.uses)
    replace_uses(list(theirs.uses), ours)
    replace_uses(outer_uses, theirs)
    count, inner = trips(inner), rebuild_loop(inner, trips(outer), parallel=False)
    rebuild_loop(outer, count, parallel=False)
    is_scan = dependence_of(inner).kind == Kind.SCAN
    assert first.prev_op is not None
    erase(first.prev_op)
    return is_scan


def _is_element_work(op: Operation, nest: Loop) -> bool:
    """Whether the op is one that a kernel may hold, and uses no view that the host has made."""
    if ACCESSING[type(op)] and not isinstance(op, Load | Store):
        return False
    memrefs = (x for x in op.operands if is_shaped(x.type) and not defined_in(x, nest))
    return not any(isinstance(x.owner, View) for x in memrefs)


def forward_values(block: Block) -> None:
    """Replace each load of an element that the block has just loaded or stored."""
    known: dict[tuple[SSAValue, Expr], SSAValue] = {}
    for op in list(block.ops):
        written = effects_of(op)[1]
        known = {place: value for place, value in known.items() if place[0] not in written}
        for inner in [x for x in op.walk() if isinstance(x, Load | Store)]:
            (access,) = accesses_of(inner)
            place = access.buffer, access.address
            if isinstance(inner, Load) and place in known:
                inner.results[0].replace_all_uses_with(known[place])
                erase(inner)
            elif inner is op:
                known[place] = inner.value if isinstance(inner, Store) else inner.results[0]


def _count_unconditionally(loop: Loop) -> None:
    """Turn the ways to write `if keep: n += 1` into `n += keep ? 1 : 0`."""
    block = loop.body.block
    for branch in [op for op in block.ops if isinstance(op, scf.IfOp)]:
        for store in [op for op in branch.true_region.block.ops if isinstance(op, Store)]:
            _hoist_counter(loop, branch, store)
    for store in [op for op in block.ops if isinstance(op, Store)]:
        choice = store.value.owner
        if isinstance(choice, arith.SelectOp):
            sides = [choice.lhs, choice.rhs]
        elif isinstance(choice, scf.IfOp):
            number = next(x.index for x in choice.results if x is store.value)
            sides = [terminator_of(region.block).operands[number] for region in choice.regions]
        else:
            continue
        if _incremented(sides[0]) is sides[1] and isinstance(sides[1].owner, Load):
            _store_count(store, sides[1], choice.cond)
            if isinstance(choice, scf.IfOp) and not any(x.first_use for x in choice.results):
                drop_results(choice)


def _hoist_counter(loop: Loop, branch: scf.IfOp, store: Store) -> None:
    """Move the load and the store of a counter out of the branch that increments it."""
    old, (place,) = _incremented(store.value), accesses_of(store)
    if old is None or not isinstance(load := old.owner, Load) or not place.in_bounds:
        return
    users = [op for op in loop.walk() for a in accesses_of(op) if a.buffer is place.buffer]
    is_fixed = not any(defined_in(x, loop) for x in (*load.operands, *store.operands[1:]))
    if users == [load, store] and is_fixed and accesses_of(load)[0].address == place.address:
        if branch.is_ancestor(load):
            move([load], before(branch))
        move([store], after(branch))
        _store_count(store, old, branch.cond)


def _incremented(value: SSAValue) -> SSAValue | None:
    """Return `n`, if the value is `n + 1`."""
    if not isinstance(op := value.owner, arith.AddiOp):
        return None
    return next((a for a, b in ((op.lhs, op.rhs), (op.rhs, op.lhs)) if constant_of(b) == 1), None)


def _store_count(store: Store, old: SSAValue, keep: SSAValue) -> None:
    builder, previous = before(store), store.value
    one, zero = (build_constant(builder, number, old.type) for number in (1, 0))
    term = builder.insert(arith.SelectOp(keep, one, zero)).result
    store.operands[0] = builder.insert(arith.AddiOp(old, term)).result
    erase_unused(previous)


def _wrap(nest: Loop) -> ComputeOp:
    memrefs = (x for op in nest.walk() for x in op.operands if is_shaped(x.type))
    hosts = [on_heap(x) for x in dict.fromkeys(memrefs) if not defined_in(x, nest)]
    return wrap_on_whole_memrefs(nest, hosts, effects_of(nest)[1])


def on_heap(buffer: SSAValue) -> SSAValue:
    """Replace an `alloca` by an `alloc`, since an operand of a compute is no register."""
    if not isinstance(local := buffer.owner, memref.AllocaOp):
        return buffer
    type = buffer.type
    new = build_buffer(before(local), element_of(type), shape_of(type), buffer.name_hint)
    buffer.replace_all_uses_with(new)
    erase(local)
    return new
