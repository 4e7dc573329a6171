"""The steps that recompute cheap producers in their consumers."""

from collections.abc import Collection

from xdsl.dialects import func

from autosched.domains.recomputation import recomputed_windows, why_not_recompute
from autosched.ir.analysis.access import is_pure
from autosched.ir.analysis.expr import Division
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import users_of
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.fusion import fuses_away

_CHEAP_OPS = 4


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
