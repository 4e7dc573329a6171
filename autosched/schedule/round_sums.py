from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import prod

from xdsl.ir import SSAValue

from autosched.domains.classes import fresh_name
from autosched.domains.contractions import (
    contraction_of,
    why_not_contraction,
    why_not_round,
    why_not_round_chunks,
)
from autosched.domains.halves import half_of
from autosched.errors import ScheduleError
from autosched.ir.analysis.loops import (
    Loop,
    after,
    before,
    innermost_body,
    loop_name,
    name_loop,
    perfect_nest,
    rebuild_loop,
    remove_loop,
    skip_iterations,
    statements,
    terminator_of,
    tile_loop,
    trips,
    var_of,
    wrap_in_loop,
)
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.mac import ACCUMULATORS, marks_of
from autosched.ir.dialect.roundings import build_rounding
from autosched.ir.upstream.syntax import AffineParallelOp
from autosched.schedule.reorder import Reorder
from autosched.schedule.step import Step, outer_name, refuse


@dataclass(frozen=True)
class RoundSums(Step):
    """Round the sums of a contraction to its half type wherever they enter or leave a bank.

    Unless the accumulators stay in place, they leave it after each chunk. This is the last step.

    for %k = 0 to 2500 { %y += %w[%k] * %x[%k] }
        ==>   round %y;  for 2 chunks { for %k = 0 to 1024 { … }  round %y }
              for %k = 0 to 452 { … }  round %y
    """

    def premises(self, arrays: Sequence[SSAValue]) -> Hashable:
        return tuple(map(half_of, arrays))

    def rewrite(self, compute: ComputeOp) -> None:
        refuse(why_not_contraction(compute) or why_not_round(compute))
        _move_terms_inside(compute)
        found, half, marks = contraction_of(compute), half_of(compute.outputs[0]), marks_of(compute)
        assert found is not None and half is not None
        loop, size = perfect_nest(compute.kernel)[-len(found.terms)], marks.chunk
        if marks.stationary != ACCUMULATORS and size is None:
            raise ScheduleError("the sums are rounded after each chunk, so use pack_rows first")
        sums, at, ends = found.sums.buffer, found.sums.indices, [loop]
        build_rounding(before(loop), sums, at, half)
        if marks.stationary != ACCUMULATORS and size and size < prod(x.extent for x in found.terms):
            refuse(why_not_round_chunks(found))
            ends = _chunks_of(loop, size, compute)
        for end in ends:
            build_rounding(after(end), sums, at, half)


def _move_terms_inside(compute: ComputeOp) -> None:
    """A parallel loop of one trip indexes nothing, and would pass for a loop over terms."""
    for loop in perfect_nest(compute.kernel):
        if isinstance(loop, AffineParallelOp) and trips(loop) == 1:
            remove_loop(loop)
    found, nest = contraction_of(compute), perfect_nest(compute.kernel)
    assert found is not None
    if not found.terms:  # A sum of one term gets a loop too, so that all have the same form.
        block = innermost_body(compute.kernel)
        loop = wrap_in_loop(statements(block), terminator_of(block), 1, False, "k")
        name_loop(loop, fresh_name("term", compute.dim_names + [loop_name(x) or "" for x in nest]))
        return
    order = sorted(range(len(nest)), key=lambda n: var_of(nest[n]) in found.terms)
    Reorder(tuple(order)).rewrite(compute)


def _chunks_of(loop: Loop, size: int, compute: ComputeOp) -> Sequence[Loop]:
    """Cut a loop into whole chunks and a rest, and return the loops over the terms of each."""
    names = [outer_name(compute, var_of(loop), part) for part in ("chunk", "rest")]
    whole, rests = trips(loop) - trips(loop) % size, list[Loop]()
    if whole < trips(loop):
        rests.append(skip_iterations(after(loop).insert(loop.clone()), whole))
        name_loop(rests[0], names[1])
    chunks, terms = tile_loop(rebuild_loop(loop, whole, parallel=False), size)
    name_loop(chunks, names[0])
    return [terms, *rests]
