"""The rewrites of a whole program that come before its computes are fused and spread."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from xdsl.dialects import func

from autosched.domains.inner_loops import why_not_factor_out, why_not_narrow, wide_products
from autosched.domains.recomputation import recomputed_windows, why_not_recompute
from autosched.ir.analysis.access import is_pure
from autosched.ir.analysis.expr import Division
from autosched.ir.analysis.loops import perfect_nest
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.counts import STEPS
from autosched.ir.dialect.effects import users_of
from autosched.ir.dialect.ranges import limits_of
from autosched.ir.dtypes import shape_of
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.fusion import fuses_away
from autosched.space.unschedule import unschedule

_CHEAP_OPS = 4


class ProgramRewrite(NamedTuple):
    """Steps that a search takes or leaves as a whole. All that follows sees their result."""

    decision: str
    choice: str
    """What an ablation calls it."""
    word: str
    """The word under `allow` that permits it."""
    apply: Callable[[func.FuncOp, bool], tuple[Schedule, func.FuncOp]]
    """Given a function, and whether computes may be joined, it returns steps and their result."""


def recomputations(function: func.FuncOp, may_join: bool) -> tuple[Schedule, func.FuncOp]:
    """Recompute each cheap producer that fusing would not remove, in all of its consumers."""
    steps = Schedule()
    for name in list(computes_in(function)) if may_join else ():
        computes = computes_in(function)
        producer = computes[name]
        if len(producer.outputs) != 1 or not _is_cheap(producer):
            continue
        root = producer.distribution[-1].window.root
        users = [op for op in users_of(root) if op is not producer]
        readers = {key: compute for key, compute in computes.items() if compute in users}
        if len(readers) < len(users) or not all(_follows(producer, c) for c in readers.values()):
            continue
        following = list(computes)[list(computes).index(name) + 1 :][:1]
        if list(readers) == following and all(fuses_away(producer, c) for c in readers.values()):
            continue
        for reader in readers:
            step = Schedule().select(reader).recompute(name)
            function, steps = apply_schedule(function, step), steps + step
    return steps, function


def _is_cheap(producer: ComputeOp) -> bool:
    work = [op for op in producer.kernel.ops if is_pure(op) and op.operands]
    return len(work) <= _CHEAP_OPS and all(op.dialect_name() != "math" for op in work)


def _follows(producer: ComputeOp, consumer: ComputeOp) -> bool:
    """Whether the consumer can recompute it with maps that stay linear."""
    if why_not_recompute(producer, consumer):
        return False
    root = producer.distribution[-1].window.root
    return not any(
        any(isinstance(atom, Division) for atom in window.offset.terms)
        or not all(digit.is_whole(operand) for digit in digits)
        for operand in consumer.distribution
        if operand.window.root is root
        for window, digits in recomputed_windows(producer, operand) or ()
    )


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


def with_producers(
    function: func.FuncOp, name: str, kept: Collection[str] = ()
) -> tuple[Schedule, func.FuncOp]:
    """Recompute in a compute the cheap producers that serve it alone, such as `a - z`.

    Those named in `kept` stay apart.
    """
    steps = Schedule()
    for other in reversed([x for x in computes_in(function) if x not in kept]):
        computes = computes_in(function)
        producer, consumer = computes[other], computes[name]
        users = {op for output in producer.outputs for op in users_of(root_of(output))}
        is_alone = producer is not consumer and users == {producer, consumer}
        if is_alone and _is_cheap(producer) and _follows(producer, consumer):
            step = Schedule().select(name).recompute(other)
            steps, function = steps + step, apply_schedule(function, step)
    return steps, function


def multiplying_bytewise(function: func.FuncOp, may_join: bool) -> tuple[Schedule, func.FuncOp]:
    """Multiply by bytes where the steps of the library were counted on inputs.

    A machine chooses by their mean, though the unit with the largest values decides the time.
    """
    steps = Schedule()
    for name, compute in computes_in(function).items():
        if any(STEPS in product.attributes for product in wide_products(compute)):
            steps = steps.select(name).multiply_bytewise()
    return steps, apply_schedule(function, steps) if len(steps) else function


PROGRAM_REWRITES = (
    ProgramRewrite("recompute", "recomputing", "fuse", recomputations),
    ProgramRewrite("narrow", "narrowing", "narrow", narrowing),
    ProgramRewrite("bytewise", "multiplies", "narrow", multiplying_bytewise),
)
"""In the order in which they are decided. The space, its ablations and the bound read this."""


def variants_of(function: func.FuncOp) -> list[tuple[Schedule, func.FuncOp]]:
    """Return the unscheduled function under each set of these rewrites, with its steps."""
    variants = [unschedule(function)]
    for rewrite in PROGRAM_REWRITES:
        rewritten = [(steps, *rewrite.apply(variant, True)) for steps, variant in variants]
        variants += [(steps + more, changed) for steps, more, changed in rewritten if len(more)]
    return variants
