"""The rewrites of a whole program that come before its computes are fused and spread."""

from collections.abc import Callable
from typing import NamedTuple

from xdsl.dialects import func

from autosched.domains.inner_loops import (
    narrowable_products,
    why_not_factor_out,
    why_not_narrow,
    wide_products,
)
from autosched.domains.recomputation import constant_inputs
from autosched.ir.analysis.loops import perfect_nest
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.counts import STEPS
from autosched.ir.dialect.ranges import limits_of
from autosched.ir.dtypes import shape_of
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.inlining import recomputations, with_producers
from autosched.space.merging import merging
from autosched.space.unschedule import unschedule

_Apply = Callable[[func.FuncOp, bool], tuple[Schedule, func.FuncOp]]
"""Given a function, and whether computes may be joined, it returns steps and their result."""


class ProgramRewrite(NamedTuple):
    """Steps that a search takes or leaves as a whole. All that follows sees their result."""

    decision: str
    choice: str
    """What an ablation calls it."""
    word: str
    """The word under `allow` that permits it."""
    apply: _Apply
    saves_work: bool = True
    """Whether it can lower a bound or the host's time. If not, it only saves transfers."""
    always_pays: bool = False
    """If so, the later rewrites are tried only together with it."""


def _on_each(step: Callable[[Schedule], Schedule], applies: Callable[[ComputeOp], bool]) -> _Apply:
    """Return the rewrite that gives a step to each compute to which it applies."""

    def rewrite(function: func.FuncOp, may_join: bool) -> tuple[Schedule, func.FuncOp]:
        steps = Schedule()
        with read_only():
            for name, compute in computes_in(function).items():
                if applies(compute):
                    steps = step(steps.select(name))
        return steps, apply_schedule(function, steps) if len(steps) else function

    return rewrite


def _reads_filled_array(compute: ComputeOp) -> bool:
    return any(shape_of(compute.inputs[number].type) for number in constant_inputs(compute))


def _has_counted_products(compute: ComputeOp) -> bool:
    """A machine chooses by the mean steps, though the unit with the largest values decides."""
    return any(STEPS in product.attributes for product in wide_products(compute))


_folding_fills = _on_each(Schedule.fold_fills, _reads_filled_array)
_narrowing_products = _on_each(Schedule.narrow_products, lambda x: bool(narrowable_products(x)))
_multiplying_bytewise = _on_each(Schedule.multiply_bytewise, _has_counted_products)


def narrowing(function: func.FuncOp, may_join: bool) -> tuple[Schedule, func.FuncOp]:
    """Take zero points and scales out of sums, and narrow each input whose values allow it."""
    steps = Schedule()
    for name in [
        name for name, compute in computes_in(function).items() if _sums_integers(compute)
    ]:
        inlining, inlined = with_producers(function, name) if may_join else (Schedule(), function)
        if not why_not_factor_out(computes_in(inlined)[name]):
            step = Schedule().select(name).factor_out()
            steps, function = steps + inlining + step, apply_schedule(inlined, step)
    more = Schedule()
    for name, compute in computes_in(function).items():
        for number, host in enumerate(compute.inputs):
            if shape_of(host.type) and not why_not_narrow(compute, number):
                more = more.select(name).narrow(number)
    return steps + more, apply_schedule(function, more) if len(more) else function


def _sums_integers(compute: ComputeOp) -> bool:
    return bool(perfect_nest(compute.kernel)) and all(limits_of(x.type) for x in compute.outputs)


PROGRAM_REWRITES = (
    ProgramRewrite("fills", "folding fills", "fuse", _folding_fills, always_pays=True),
    ProgramRewrite("products", "narrow products", "narrow", _narrowing_products, always_pays=True),
    ProgramRewrite("recompute", "recomputing", "fuse", recomputations),
    ProgramRewrite("merge", "merging", "fuse", merging, saves_work=False),
    ProgramRewrite("narrow", "narrowing", "narrow", narrowing),
    ProgramRewrite("bytewise", "multiplies", "narrow", _multiplying_bytewise),
)
"""In the order in which they are decided. The space, its ablations and the bound read this."""


def variants_of(function: func.FuncOp) -> list[tuple[Schedule, func.FuncOp]]:
    """Return the unscheduled function under each set of those that save work, with its steps."""
    final, variants = list[tuple[Schedule, func.FuncOp]](), [unschedule(function)]
    for rewrite in (rewrite for rewrite in PROGRAM_REWRITES if rewrite.saves_work):
        rewritten = [(steps, *rewrite.apply(variant, True)) for steps, variant in variants]
        new = [(steps + more, changed) for steps, more, changed in rewritten if len(more)]
        if new and rewrite.always_pays:
            final, variants = final + variants, []
        variants += new
    return final + variants
