"""Whether one compute may be fused into another, and at which classes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from xdsl.ir import Operation

from autosched.domains.classes import classes_of
from autosched.domains.dataflow import Effects, dependents, uses_result
from autosched.domains.dependence import Kind, separates
from autosched.domains.legality import describe, why_not_peel_right
from autosched.ir.analysis.access import Access, accesses_in
from autosched.ir.analysis.expr import Expr, Var, box, exprs, variables
from autosched.ir.analysis.loops import (
    Loop,
    loops_in,
    name_of,
    ops_between,
    precedes,
    trips,
    var_of,
)
from autosched.ir.analysis.memo import memoized, read_only
from autosched.ir.analysis.views import Layout, layout_of
from autosched.ir.dialect.compute import ComputeOp, Operand, name_of_compute
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dialect.kernel import accesses_to, by_buffer, has_staging

Pairs = Mapping[Var, Var]
"""For each dimension of the consumer that stays one, the producer's."""


def in_text_order(one: ComputeOp, other: ComputeOp) -> tuple[ComputeOp, ComputeOp]:
    return (one, other) if precedes(one, other) else (other, one)


_is_staged = memoized(has_staging)


def why_not_comparable(producer: ComputeOp, consumer: ComputeOp) -> str | None:
    if producer.parent is not consumer.parent:
        return "the producer must come before the consumer, in the same block"
    if _is_staged(producer) or _is_staged(consumer):
        return "a kernel is staged already"
    windows = [operand.window for op in (producer, consumer) for operand in op.distribution]
    return None if all(w.offset.bounded for w in windows) else "a symbol is no loop variable"


def obstacles_between(producer: ComputeOp, consumer: ComputeOp) -> list[Operation]:
    """Return the ops that must run after the one compute and before the other.

    Any other op between the two can move out of the way.
    """
    first, second = in_text_order(producer, consumer)
    effects = Effects.of(second)
    return [
        op
        for op in dependents(first, ops_between(first, second))
        if Effects.of(op).conflicts(effects) or uses_result(second, op)
    ]


def why_not_neighbours(producer: ComputeOp, consumer: ComputeOp) -> str | None:
    """Return why the producer cannot be moved to just before the consumer, or None."""
    if reason := why_not_comparable(producer, consumer):
        return reason
    if precedes(consumer, producer) and Effects.of(producer).conflicts(Effects.of(consumer)):
        return "the producer must come before the consumer, in the same block"
    for op in obstacles_between(producer, consumer):
        if isinstance(op, ComputeOp):
            return (
                f"{name_of_compute(op)} stands between them, and uses the same data; fuse it first"
            )
        return f"{op.name} stands between them, and uses the same data"
    return None


def partner_of(dim: Var, producer: ComputeOp, consumer: ComputeOp) -> Var | None:
    """Return the producer's dimension in the class of one of the consumer's.

    Where the graph resolved a self-mapping, the consumer reads the producer's axis under another
    name. The axis then decides, as it does for the parts that steps have cut from a class.
    """
    name = describe(consumer, dim)
    alike = [other for other in producer.dims if other.extent == dim.extent]
    same_class = [other for other in alike if describe(producer, other) == name]
    same_axis = [
        other
        for ours in sorted(producer.distribution, key=lambda operand: not operand.is_output)
        for theirs in consumer.distribution
        if ours.window.root is theirs.window.root and (stride := theirs.window.offset.stride(dim))
        for other in alike
        if ours.window.offset.stride(other) == stride
    ]
    return next(iter(same_axis or same_class), None)


def why_not_at_class(name: str, kind: Kind, kind_in_producer: Kind | None) -> str | None:
    """Return why a class of the consumer cannot be spread over a fused compute, or None.

    This part of the question needs no sizes. `kind_in_producer` is None if it lacks the class.
    """
    if kind != Kind.PARALLEL:
        return f"it is a {kind} class of the consumer"
    if kind_in_producer is None:
        return f"the producer does not run over {name}"
    if kind_in_producer != Kind.PARALLEL:
        return "the producer reduces it, and must be complete first"
    return None


@read_only()
def why_not_fuse_at(producer: ComputeOp, consumer: ComputeOp, names: Sequence[str]) -> str | None:
    """Return why the two cannot be one compute that spreads these classes, or None."""
    dims = dict(zip(consumer.dim_names, consumer.dims, strict=True))
    if missing := [name for name in names if name not in dims]:
        return _unmatched(missing[0], producer, consumer)
    return _why_not_fuse(producer, consumer, [dims[name] for name in names])


def _why_not_fuse(producer: ComputeOp, consumer: ComputeOp, dims: Sequence[Var]) -> str | None:
    if reason := why_not_neighbours(producer, consumer):
        return f"cannot fuse: {reason}"
    pairs = {dim: partner_of(dim, producer, consumer) for dim in dims}
    for dim, partner in pairs.items():
        if partner is None or list(pairs.values()).count(partner) > 1:
            return _unmatched(describe(consumer, dim), producer, consumer)
    matched = {dim: partner for dim, partner in pairs.items() if partner}
    for compute, kept in ((producer, matched.values()), (consumer, matched)):
        for dim in (dim for dim in compute.dims if dim not in kept):
            nonlinear = any(o.window.offset.stride(dim) is None for o in compute.distribution)
            if reason := why_not_peel_right(compute, dim):
                return f"cannot fuse: {reason}"
            if nonlinear:
                return "cannot fuse: a map divides a class"
    written = effects_of(producer)[1]
    for operand, argument in zip(consumer.distribution, consumer.kernel.args, strict=True):
        root = operand.window.root
        if root in written and not _is_held(operand, producer, consumer, matched):
            names = ", ".join(describe(consumer, dim) for dim in dims) or "no class"
            return f"cannot fuse at {names}: a leaf needs parts of {name_of(root)} that others make"
        if root in written and not operand.is_output and not _in_place(operand, consumer):
            return f"cannot fuse: the consumer both reads and writes {name_of(root)}"
        if root in written and _loses_check(accesses_to(argument, consumer), operand, producer):
            return f"cannot fuse: an index into {name_of(root)} is data, and would go unchecked"
    return None


def _unmatched(name: str, producer: ComputeOp, consumer: ComputeOp) -> str:
    ours, theirs = ({c.name: c.kind for c in classes_of(op)} for op in (producer, consumer))
    reason = why_not_at_class(name, theirs[name], ours.get(name))
    return f"cannot fuse at {name}: {reason or 'the two do not spread it alike'}"


@read_only()
def widest_classes(producer: ComputeOp, consumer: ComputeOp) -> list[str] | None:
    """Return as many classes as the two can be fused at, or None if one leaf would do all."""
    wide = wide_classes(consumer)
    singles = [name for name in wide if not why_not_fuse_at(producer, consumer, [name])]
    fewest = 1 if wide or wide_classes(producer) else 0
    for size in reversed(range(fewest, len(singles) + 1)):
        for names in combinations(singles, size):
            if not why_not_fuse_at(producer, consumer, names):
                return list(names)
    return None


def wide_classes(compute: ComputeOp) -> list[str]:
    """Return the classes that the workgroup spreads over more than one leaf."""
    return [name for name, n in zip(compute.dim_names, compute.hierarchy, strict=True) if n > 1]


def _in_place(operand: Operand, compute: ComputeOp) -> bool:
    """Whether an input may be read from the buffer of any output that it is."""
    window = operand.window
    outputs = [
        o.window for o in compute.distribution if o.is_output and o.window.root is window.root
    ]
    accesses = accesses_in(compute)
    reads_first = [a.writes for a in accesses] == sorted(a.writes for a in accesses)
    return not outputs or (outputs == [window] and not loops_in(compute) and reads_first)


def _is_held(operand: Operand, producer: ComputeOp, consumer: ComputeOp, pairs: Pairs) -> bool:
    """Whether a fused leaf makes, as part of one output, all that it needs of the operand."""
    fused = {dim: Var(("fused", dim), dim.low, dim.high).expr for dim in pairs}
    window, tile = operand.window, box("tile", operand.shape)
    address = window.address(exprs(tile)).substitute(fused)
    for output in (
        o for o in producer.distribution if o.is_output and o.window.root is window.root
    ):
        leaf = spanned(output.window, [dim for dim in producer.dims if dim not in pairs.values()])
        offset = leaf.offset.substitute({partner: fused[dim] for dim, partner in pairs.items()})
        at = replace(leaf, offset=offset).indices_of(address)
        if at is not None and {*variables(at)} <= {*tile, *consumer.dims}:
            return True
    return False


def _loses_check(accesses: Sequence[Access], operand: Operand, producer: ComputeOp) -> bool:
    """Whether data indexes an axis that the producer's buffer does not have.

    The fused kernel checks indices against that buffer. An axis of one element folds away.
    """
    window = operand.window
    made = [layout_of(host) for host in producer.outputs if layout_of(host).root is window.root]
    kept = {axis for view in made for axis in zip(view.shape, view.strides, strict=True)}
    return any(
        not index.bounded and (extent == 1 or (extent, stride) not in kept)
        for access in accesses
        for index, extent, stride in zip(access.indices, window.shape, window.strides, strict=True)
    )


def spanned(window: Layout, dims: Sequence[Var]) -> Layout:
    """A window with a leading axis for each of some dimensions, in which it must be linear."""
    strides = [window.offset.stride(dim) or 0 for dim in dims]
    start = {dim: Expr.of(0 if s >= 0 else dim.high) for dim, s in zip(dims, strides, strict=True)}
    shape = (*(dim.extent for dim in dims), *window.shape)
    return Layout(
        window.root, window.offset.substitute(start), shape, (*map(abs, strides), *window.strides)
    )


def can_merge(first: Loop, second: Loop) -> bool:
    """Whether two neighbouring loops may run as one: they meet only in the same iteration."""
    if trips(first) != trips(second):
        return False
    same = {var_of(second): var_of(first).expr}
    earlier, later = by_buffer(accesses_in(first)), by_buffer(accesses_in(second))
    for buffer in earlier.keys() & later.keys():
        renamed = [
            replace(
                a,
                indices=tuple(i.substitute(same) for i in a.indices),
                address=a.address.substitute(same),
            )
            for a in later[buffer]
        ]
        accesses = [*earlier[buffer], *renamed]
        if any(a.writes for a in accesses) and not separates(
            var_of(first), accesses, first, second
        ):
            return False
    return True
