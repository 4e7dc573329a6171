"""Loop distribution: cutting an imperfect nest into nests that run one after the other.

for %i { %y[%i] = 0; for %k { … } }   ==>   for %i { %y[%i] = 0 };  for %i { for %k { … } }

A local that two of them use becomes an array, with an element for each iteration.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate, pairwise, product
from math import prod

from xdsl.ir import Block, Operation

from autosched.domains.conflicts import may_meet
from autosched.domains.dependence import carries
from autosched.ir.analysis.access import Access, Load, accesses_in, is_pure
from autosched.ir.analysis.expr import exprs
from autosched.ir.analysis.loops import (
    Loop,
    ancestor_in,
    before,
    defined_in,
    erase,
    function_around,
    perfect_nest,
    statements,
    trips,
    var_of,
)
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dialect.kernel import (
    Allocation,
    accesses_to,
    build_buffer,
    by_buffer,
    redirect_all,
)
from autosched.ir.dtypes import element_of, shape_of
from autosched.passes.normalize import remove_dead_code
from autosched.passes.rectangular import is_guard, make_perfect

_MOST_PAIRS = 4096
"""Two statements with more pairs of accesses to one array are taken to depend on each other."""


@dataclass(frozen=True)
class _Part:
    """Ops of the body that write memory, and the others from which they compute."""

    writers: tuple[Operation, ...]
    ops: frozenset[Operation]
    accesses: tuple[Access, ...]

    def joined(self, other: "_Part") -> "_Part":
        accesses = {access.op: access for access in (*self.accesses, *other.accesses)}
        return _Part(self.writers + other.writers, self.ops | other.ops, (*accesses.values(),))


def distribute(nest: Loop) -> list[Loop]:
    """Return the nests that replace this one, or the nest itself if it is best left whole."""
    band, body = _band_of(nest)
    with read_only():
        parts = _regrouped(_independent_parts(band, body), band)
    if len(parts) < 2:
        return [nest]
    # Expanding a local replaces the stores to it, so each part is known by its positions.
    writers = _writers_in(body)
    numbers = [[writers.index(op) for op in part.writers] for part in parts]
    for local in [op for op in body.ops if isinstance(op, Allocation)]:
        if sum(local in part.ops for part in parts) > 1:
            _expand(local, band)
    pieces, writers = list[Loop](), _writers_in(body)
    for kept in numbers:
        piece = before(nest).insert(nest.clone())
        copies = dict(zip(nest.walk(), piece.walk(), strict=True))
        for number in reversed(range(len(writers))):
            if number not in kept:
                _erase_with_users(copies[writers[number]])
        for op in reversed([copies[op] for op in body.ops if op.regions and op not in writers]):
            remove_dead_code(piece)
            if op.parent is not None and not any(result.first_use for result in op.results):
                erase(op)
        make_perfect(piece)
        pieces.append(piece)
    erase(nest)
    return pieces


def _band_of(nest: Loop) -> tuple[list[Loop], Block]:
    """Return the loops that hold all of a nest's work, and the block of that work."""
    band, block, written = [nest], nest.body.block, effects_of(nest)[1]
    while True:
        work = [
            op
            for op in statements(block)
            if not (is_pure(op) or (isinstance(op, Load) and op.memref not in written))
        ]
        if len(work) != 1 or not (isinstance(work[0], Loop) or is_guard(work[0])):
            return band, block
        band += [op for op in work if isinstance(op, Loop)]
        block = work[0].regions[0].block


def _writers_in(body: Block) -> list[Operation]:
    return [op for op in statements(body) if effects_of(op)[1]]


def _independent_parts(band: Sequence[Loop], body: Block) -> list[_Part]:
    """Cut the body wherever nothing below must run before something above."""
    parts = [_part_of(op, body) for op in _writers_in(body)]
    if len(parts) < 2 or _needs_no_cut(parts, band):
        return []
    position = {op: number for number, op in enumerate(body.ops)}
    outside = [a.buffer for a in accesses_in(band[0]) if not defined_in(a.buffer, band[0])]
    room = max((prod(shape_of(x.type)) for x in outside), default=0) // prod(map(trips, band))

    def is_tied(upper: _Part, lower: _Part) -> bool:
        for op in upper.ops & lower.ops:
            is_large = isinstance(op, Allocation) and prod(shape_of(op.memref.type)) > room
            if is_large or op in upper.writers:
                return True
        theirs = by_buffer(upper.accesses)
        for buffer, accesses in by_buffer(lower.accesses).items():
            pairs = [
                (a, b) for a, b in product(accesses, theirs.get(buffer, ())) if a.writes or b.writes
            ]
            if len(pairs) > _MOST_PAIRS or any(runs_first(*pair) for pair in pairs):
                return True
        return False

    def runs_first(low: Access, high: Access) -> bool:
        is_early = position[ancestor_in(body, low.op)] < position[ancestor_in(body, high.op)]
        return (is_early and may_meet(low, high, band[-1], is_later=False)) or any(
            may_meet(low, high, loop, is_later=True) for loop in band
        )

    # For each part, the last one that it cannot be parted from.
    reach = [
        next((m for m in reversed(range(n + 1, len(parts))) if is_tied(part, parts[m])), n)
        for n, part in enumerate(parts)
    ]
    ends = [n + 1 for n, last in enumerate(accumulate(reach, max)) if last == n]
    return [reduce(_Part.joined, parts[start:end]) for start, end in pairwise([0, *ends])]


def _part_of(writer: Operation, body: Block) -> _Part:
    found, pending = {writer}, [writer]
    while pending:
        for value in (x for op in pending.pop().walk() for x in op.operands):
            if isinstance(op := value.owner, Operation) and op.parent is body and op not in found:
                found.add(op)
                pending.append(op)
    accesses = (access for op in body.ops if op in found for access in accesses_in(op))
    return _Part((writer,), frozenset(found), tuple(accesses))


def _needs_no_cut(parts: Sequence[_Part], band: Sequence[Loop]) -> bool:
    has_nest = any(_is_nest(part, band) for part in parts)
    return not has_nest and _has_free_loop(reduce(_Part.joined, parts), band, band)


def _regrouped(parts: Sequence[_Part], band: Sequence[Loop]) -> list[_Part]:
    """Join the neighbours that gain nothing by a cut, so that they read their inputs once."""
    groups = list(parts[:1])
    for part in parts[1:]:
        pair = groups[-1], part
        joined = groups[-1].joined(part)
        frees_loop = not _has_free_loop(joined, band, band) and any(
            _has_free_loop(x, band, band) and _has_results(x, band[0]) for x in pair
        )
        if frees_loop or any(_is_nest(x, band) for x in pair):
            groups.append(part)
        else:
            groups[-1] = joined
    return groups


def _has_free_loop(part: _Part, loops: Sequence[Loop], band: Sequence[Loop]) -> bool:
    """Whether one of these loops is parallel or a reduction in a part."""
    grouped = by_buffer(part.accesses).values()
    return any(
        trips(loop) > 1 and not any(carries(loop, own, band[0]) for own in grouped)
        for loop in loops
    )


def _has_results(part: _Part, nest: Loop) -> bool:
    return any(a.writes and not defined_in(a.buffer, nest) for a in part.accesses)


def _is_nest(part: _Part, band: Sequence[Loop]) -> bool:
    """Whether a part is one loop, so that a cut adds to the loops that can be spread."""
    loop, *others = part.writers
    if others or not isinstance(loop, Loop):
        return False
    own = _Part((loop,), part.ops, tuple(accesses_in(loop)))
    return _has_free_loop(own, [loop, *perfect_nest(loop.body.block)], [loop])


def _expand(local: Allocation, band: Sequence[Loop]) -> None:
    old, nest = local.memref, band[0]
    function = function_around(nest)
    builder = before(ancestor_in(function.body.block, nest))
    outer = [var_of(loop) for loop in band if trips(loop) > 1]
    shape = (*(var.extent for var in outer), *shape_of(old.type))
    new = build_buffer(builder, element_of(old.type), shape, old.name_hint)
    redirect_all(accesses_to(old, nest), new, lambda access: (*exprs(outer), *access.indices))


def _erase_with_users(op: Operation) -> None:
    block = op.parent
    assert block is not None
    for result in op.results:
        while result.first_use is not None:
            _erase_with_users(ancestor_in(block, result.first_use.operation))
    erase(op)
