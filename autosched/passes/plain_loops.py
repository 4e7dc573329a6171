"""Offloading the `affine` and `scf` nests that the user wrote, as computes `loop0`, `loop1`…

A nest is made rectangular, its temporaries private, and then it is distributed. A piece becomes a
compute if one of its outer loops can be spread. Otherwise its first loop stays on the host, and
the nests inside are tried in turn.
"""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from xdsl.dialects import arith, func, memref, scf
from xdsl.dialects.builtin import StringAttr, TensorType, UnitAttr
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Block, BlockArgument, Operation
from xdsl.traits import IsTerminator

from autosched.domains.axes import name_unnamed
from autosched.domains.conflicts import conflict_in
from autosched.domains.dependence import Kind, dependence_of
from autosched.domains.legality import why_not_lift, why_not_split
from autosched.domains.scans import why_not_split_compaction, why_not_split_scan
from autosched.ir.analysis.access import Access, Load, Store, accesses_in, is_pure
from autosched.ir.analysis.loops import (
    Loop,
    ancestors,
    before,
    children,
    defined_in,
    erase,
    function_around,
    loops_in,
    perfect_nest,
    remove_loop,
    statements,
    trips,
    wrap_in_loop,
)
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dialect.host import UNSELECTED
from autosched.ir.dialect.kernel import Allocation, lift_loop
from autosched.ir.dtypes import shape_of
from autosched.ir.text.mlir import blaming, place_of
from autosched.passes.distribute import distribute
from autosched.passes.loop_operands import fit_operands, wrap_nest
from autosched.passes.moving_loops import only_fills, only_moves, simplify_moves
from autosched.passes.name_classes import name_computes, suggest_names
from autosched.passes.normalize import expand_copy, normalize, remove_dead_code
from autosched.passes.privatize import privatize
from autosched.passes.rectangular import make_perfect, make_rectangular
from autosched.passes.scan_loops import expose_scans, forward_values
from autosched.passes.snapshots import read_from_copies, reads_of_old_values
from autosched.passes.tidy_loops import expose_accumulations, fold_index_casts, fold_views

_AnyLoop = Loop | scf.ForOp | scf.ParallelOp | scf.WhileOp
_ELEMENT_WORK = _AnyLoop | scf.IfOp | Load | Store | Allocation | memref.CopyOp | FillOp
_FEW_LAUNCHES = 512
"""A nest that the host would launch more often than this needs more iterations than launches."""
_FEW_SCALAR_ITERATIONS = 1024
"""A loop over scalars alone that has no more takes microseconds, and is not worth a warning."""


class Obstacle(NamedTuple):
    """What stands in the way of spreading a loop, and what has become of that loop."""

    place: str
    outcome: str
    reason: str

    def __str__(self) -> str:
        return f"{self.place}: the loop {self.outcome}: {self.reason}"


def loop_compute_name(number: int) -> str:
    return f"loop{number}"


def ops_of_plain_loops(scope: Operation) -> set[Operation]:
    """Return what stands in the user's own loops. Passes rebuild those loops, but keep these ops.

    Loops that carry tensors are left out, since front ends make such loops too.
    """
    found = set[Operation]()
    for op in children(scope):
        is_on_tensors = any(isinstance(type, TensorType) for type in op.result_types)
        if op.regions and not (is_on_tensors or isinstance(op, LinalgStructuredOperation)):
            found |= ops_of_plain_loops(op)
        if isinstance(scope, _AnyLoop | scf.IfOp) and not op.regions:
            found.add(op)
    return found


def offload_plain_loops(
    function: func.FuncOp, plain: Set[Operation], spread: bool
) -> list[Obstacle]:
    """Offload the nests of a normalized function that hold `plain` ops, and return the obstacles.

    A nest of which nothing is offloaded stays as it was.
    """
    originals: dict[Loop, Operation] = {}
    for nest in list(_element_nests(function.body.block, plain)):
        originals[_isolated(nest)] = nest.clone()
    for holder in originals:
        _prepare(holder)
    privatize(function, list(originals))
    found = _Offloader()
    for holder in originals:
        found.visit_block(holder.body.block, is_piece=False)
    for holder, original in originals.items():
        is_fill = all(isinstance(op, FillOp) or is_pure(op) for op in statements(holder.body.block))
        if computes_in(holder) or (is_fill and found.computes):
            remove_loop(holder)
            original.erase()
        else:
            before(holder).insert(original)
            erase(holder)
    remove_dead_code(function)
    if found.computes:
        _finish(function, found.computes, spread)
    return list(found.obstacles.values())


def _element_nests(block: Block, plain: Set[Operation]) -> Iterator[Operation]:
    """Yield the outermost plain loops that hold only what a kernel may hold."""
    for op in (op for op in block.ops if op.regions and not isinstance(op, ComputeOp)):
        if isinstance(op, _AnyLoop) and all(map(_is_element_work, op.walk())):
            if not plain.isdisjoint(op.walk()):
                yield op
            continue
        for inner in (inner for region in op.regions for inner in region.blocks):
            yield from _element_nests(inner, plain)


def _is_element_work(op: Operation) -> bool:
    if isinstance(op, arith.ConstantOp):
        return not isinstance(op.result.type, TensorType)
    return isinstance(op, _ELEMENT_WORK) or is_pure(op) or op.has_trait(IsTerminator)


def _isolated(nest: Operation) -> Loop:
    """Put a loop of one trip around a nest, which holds whatever the nest becomes."""
    return wrap_in_loop([nest], nest, 1, False, None)


def _prepare(holder: Loop) -> None:
    for op in [op for op in holder.walk() if isinstance(op, memref.CopyOp | FillOp)]:
        expand_copy(op)
    fold_index_casts(holder)
    make_rectangular(holder.body.block)
    fold_views(holder)
    for branch in [op for op in holder.walk() if isinstance(op, scf.IfOp)]:
        forward_values(branch.true_region.block)  # `y[n] = x; n += 1` loads its count twice.
    expose_scans(holder)
    expose_accumulations(holder)


class _Attempt(NamedTuple):
    """A copy of a nest as a compute, which stands before the nest."""

    compute: ComputeOp
    ops: list[Operation]
    """All that was built for it."""
    spreadable: int
    """How many of its loops can be spread."""

    def discard(self) -> None:
        for op in reversed(self.ops):
            erase(op)


@dataclass
class _Offloader:
    computes: list[ComputeOp] = field(default_factory=list[ComputeOp])
    obstacles: dict[tuple[str, str], Obstacle] = field(
        default_factory=dict[tuple[str, str], Obstacle]
    )

    def visit_block(self, block: Block, is_piece: bool) -> None:
        for op in statements(block):
            if isinstance(op, Loop):
                make_perfect(op)
                self._visit_nest(op, is_piece)
                continue
            is_inner = any(isinstance(outer, scf.ForOp) for outer in ancestors(op))
            if isinstance(op, scf.ForOp | scf.WhileOp) and not is_inner:
                self._note(op, "stays on the host", _why_unbounded(op))
            for inner in (inner for region in op.regions for inner in region.blocks):
                self.visit_block(inner, is_piece)

    def _visit_nest(self, nest: Loop, is_piece: bool) -> None:
        """`is_piece` says that distribution has cut the nest from a larger one."""
        if all(defined_in(buffer, nest) for buffer in effects_of(nest)[1]):
            return
        if only_moves(nest) and (is_piece or only_fills(nest)):
            simplify_moves(nest)
        elif (pieces := distribute(nest)) != [nest]:
            for piece in pieces:
                self._visit_nest(piece, is_piece=True)
        elif reason := self._offload(nest):
            if trips(nest) > 1 and not _is_short_and_scalar(nest):
                self._note(nest, "stays on the host", reason)
            self.visit_block(nest.body.block, is_piece=False)

    def _offload(self, nest: Loop) -> str | None:
        """Replace the nest by a compute, or return why its first loop cannot be spread."""
        if any(access.in_view for access in accesses_in(nest)):
            return "data decides an index into a view; index the array itself"
        old_reads = reads_of_old_values(nest)
        best, has_copies = _attempt(nest), False
        if old_reads and best.spreadable <= len(perfect_nest(nest.body.block)):
            other = _attempt(nest, old_reads)
            has_copies = other.spreadable > best.spreadable
            best, other = (other, best) if has_copies else (best, other)
            other.discard()
        compute, name = best.compute, loop_compute_name(len(self.computes))
        if not best.spreadable:
            refusal = why_not_lift(compute, perfect_nest(compute.kernel)[0]) or ""
            best.discard()
            return str(conflict_in(nest) or refusal.partition(": ")[2] or "it has one trip")
        launches = prod(trips(op) for op in ancestors(nest) if isinstance(op, Loop))
        if launches > max(work := _iterations(nest), _FEW_LAUNCHES):
            best.discard()
            return f"it would take {launches:,} launches, each for at most {work:,} iterations"
        for old, new in zip([nest, *loops_in(nest)], loops_in(compute), strict=True):
            if dependence_of(new).kind == Kind.SEQUENTIAL and (conflict := conflict_in(new)):
                self._note(old, f"runs in order on each leaf of {name}", str(conflict))
            elif has_copies and (conflict := conflict_in(old)) and not conflict.is_flow:
                self._note(old, f"reads a copy in {name}", str(conflict))
        erase(nest)
        compute.label, compute.attributes[UNSELECTED] = StringAttr(name), UnitAttr()
        self.computes.append(compute)
        return None

    def _note(self, loop: Operation, outcome: str, reason: str) -> None:
        place = place_of(loop)
        self.obstacles.setdefault((place, outcome), Obstacle(place, outcome, reason))


def _attempt(nest: Loop, old_reads: Sequence[Access] = ()) -> _Attempt:
    previous, copy = nest.prev_op, before(nest).insert(nest.clone())
    copied = {x.op for x in old_reads}
    pairs = zip(accesses_in(nest), accesses_in(copy), strict=True)
    read_from_copies(copy, [own for original, own in pairs if original.op in copied])
    compute = wrap_nest(copy)
    ops, op = list[Operation](), nest.prev_op
    while op is not None and op is not previous:
        ops.insert(0, op)
        op = op.prev_op
    with read_only():
        spreadable = sum(_can_spread(compute, loop) for loop in perfect_nest(compute.kernel))
    return _Attempt(compute, ops, spreadable)


def _iterations(op: Operation) -> int:
    inner = (x for x in children(op) if x.regions)
    return max(sum(map(_iterations, inner)), 1) * (trips(op) if isinstance(op, Loop) else 1)


def _is_short_and_scalar(nest: Loop) -> bool:
    if any(isinstance(op, scf.ForOp | scf.WhileOp) for op in nest.walk()):
        return False
    has_arrays = any(shape_of(access.buffer.type) for access in accesses_in(nest))
    return not has_arrays and _iterations(nest) <= _FEW_SCALAR_ITERATIONS


def _can_spread(compute: ComputeOp, loop: Loop) -> bool:
    questions = (why_not_lift, why_not_split, why_not_split_scan, why_not_split_compaction)
    return trips(loop) > 1 and not all(why_not(compute, loop) for why_not in questions)


def _why_unbounded(loop: scf.ForOp | scf.WhileOp) -> str:
    if not _arguments_behind(loop):
        return "data decides its trips"
    function = function_around(loop)
    loops = (op for op in function.walk() if isinstance(op, scf.ForOp))
    sizes = ", ".join(
        f"arg{n}: …" for n in sorted({n for x in loops for n in _arguments_behind(x)})
    )
    return f"an argument decides its trips; bind it in a config, with workload.sizes: {{{sizes}}}"


def _arguments_behind(loop: Operation) -> set[int]:
    """Return the arguments from which a loop's bounds follow, or none if memory has a say."""
    arguments, seen, pending = set[int](), set[Operation](), list(loop.operands)
    while pending:
        value = pending.pop()
        if isinstance(op := value.owner, Operation) and op not in seen:
            if not is_pure(op):
                return set()
            seen.add(op)
            pending += op.operands
        elif isinstance(value, BlockArgument) and (outer := value.block.parent_op()):
            if isinstance(outer, func.FuncOp):
                arguments.add(value.index)
            elif isinstance(outer, scf.ForOp):
                pending += outer.operands
    return arguments


def _finish(function: func.FuncOp, computes: list[ComputeOp], spread: bool) -> None:
    for compute in computes:
        fit_operands(compute)
    normalize(function)
    suggest_names(function, computes)
    for compute in computes:
        name_unnamed(compute)
    for compute in computes:
        for loop in perfect_nest(compute.kernel) if spread else ():
            if not why_not_lift(compute, loop):
                lift_loop(compute, loop)
        with blaming(compute):
            compute.verify_()
    remove_dead_code(function)
    name_computes(function, computes)
