"""Whether one compute may be fused into another, or recomputed there."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from math import prod

from xdsl.ir import Operation

from autosched.domains.classes import classes_of
from autosched.domains.dependence import Kind, separates
from autosched.domains.legality import why_not_peel_right
from autosched.ir.analysis.access import Load, Store, accesses_in, is_pure
from autosched.ir.analysis.expr import Expr, Var, box, exprs, variables
from autosched.ir.analysis.loops import (
    Loop,
    following,
    loops_in,
    name_of,
    statements,
    trips,
    var_of,
)
from autosched.ir.analysis.views import Layout
from autosched.ir.dialect.compute import ComputeOp, Operand, name_of_compute
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dialect.kernel import by_buffer, is_staging

Pairs = Mapping[Var, Var]
"""For each dimension of the consumer that stays one, the producer's."""


def _between(producer: ComputeOp, consumer: ComputeOp) -> list[Operation] | None:
    if producer.parent is not consumer.parent or not producer.is_before_in_block(consumer):
        return None
    return list(takewhile(lambda op: op is not consumer, following(producer)))


def why_not_neighbours(producer: ComputeOp, consumer: ComputeOp, moves: bool) -> str | None:
    """Against doing the producer's work at the consumer; with `moves`, only there."""
    between = _between(producer, consumer)
    if between is None:
        return "the producer must come before the consumer, in the same block"
    if any(is_staging(op) for compute in (producer, consumer) for op in compute.walk()):
        return "a kernel is staged already"
    reads, writes = effects_of(producer)
    for op in between:
        read, written = effects_of(op)
        for root in (written & reads) | (read & writes if moves else set()):
            if isinstance(op, ComputeOp):
                name = name_of_compute(op)
                return f"{name} stands between them, and uses the same data; fuse it first"
            return f"{op.name} stands between them, and uses {name_of(root)}"
    windows = [
        operand.window for compute in (producer, consumer) for operand in compute.distribution
    ]
    return None if all(w.offset.bounded for w in windows) else "a symbol is no loop variable"


def partner_of(dim: Var, producer: ComputeOp, consumer: ComputeOp) -> Var | None:
    """The producer's dimension in the class of one of the consumer's."""
    outputs_first = sorted(producer.distribution, key=lambda operand: not operand.is_output)
    for ours in (operand.window for operand in outputs_first):
        for theirs in (operand.window for operand in consumer.distribution):
            stride = theirs.offset.stride(dim) if ours.root is theirs.root else None
            for other in producer.dims if stride else ():
                if other.extent == dim.extent and ours.offset.stride(other) == stride:
                    return other
    return None


def why_not_fuse(producer: ComputeOp, consumer: ComputeOp, dims: Sequence[Var]) -> str | None:
    """Against one compute over `dims` of the consumer, whose leaves run both kernels."""
    if reason := why_not_neighbours(producer, consumer, moves=True):
        return f"cannot fuse: {reason}"
    pairs = {dim: partner_of(dim, producer, consumer) for dim in dims}
    for dim, partner in pairs.items():
        if partner is None or list(pairs.values()).count(partner) > 1:
            return _unmatched(dim, producer, consumer)
    matched = {dim: partner for dim, partner in pairs.items() if partner}
    for compute, kept in ((producer, matched.values()), (consumer, matched)):
        for dim in (dim for dim in compute.dims if dim not in kept):
            nonlinear = any(o.window.offset.stride(dim) is None for o in compute.distribution)
            if reason := why_not_peel_right(compute, dim) or (
                nonlinear and "a map divides a class"
            ):
                return f"cannot fuse: {reason}"
    written = effects_of(producer)[1]
    for operand in consumer.distribution:
        root = operand.window.root
        if root in written and not _is_held(operand, producer, consumer, matched):
            names = ", ".join(_name(consumer, dim) for dim in dims) or "no class"
            return f"cannot fuse at {names}: a leaf needs parts of {name_of(root)} that others make"
        if root in written and not operand.is_output and not _in_place(operand, consumer):
            return f"cannot fuse: the consumer both reads and writes {name_of(root)}"
    return None


def _name(compute: ComputeOp, dim: Var) -> str:
    return classes_of(compute)[compute.dims.index(dim)].name


def _unmatched(dim: Var, producer: ComputeOp, consumer: ComputeOp) -> str:
    name = _name(consumer, dim)
    reduced = [found.name for found in classes_of(producer) if found.kind != Kind.PARALLEL]
    if name in reduced:
        return f"cannot fuse at {name}: the producer reduces it, and must be complete first"
    return f"cannot fuse at {name}: the producer does not spread that class"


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


def why_not_recompute(producer: ComputeOp, consumer: ComputeOp) -> str | None:
    reason = why_not_neighbours(producer, consumer, moves=False) or _why_not_pointwise(producer)
    if reason is None:
        root = producer.distribution[-1].window.root
        readers = [o for o in consumer.distribution if o.window.root is root]
        if not readers or any(operand.is_output for operand in readers):
            reason = f"{name_of(root)} is not just an input of the consumer"
        elif any(recomputed_windows(producer, operand) is None for operand in readers):
            reason = (
                f"the consumer reads {name_of(root)} through a view that its inputs cannot follow"
            )
    return reason and f"cannot recompute: {reason}"


def _why_not_pointwise(producer: ComputeOp) -> str | None:
    ops = statements(producer.kernel)
    stores = bool(ops) and isinstance(ops[-1], Store) and len(producer.outputs) == 1
    plain = stores and all(is_pure(op) or isinstance(op, Load) for op in ops[:-1])
    if not plain or prod(producer.distribution[-1].shape) != 1:
        return "the producer is not pointwise, so it is not cheap"
    *inputs, output = producer.distribution
    root = output.window.root
    reads_output = len(by_buffer(accesses_in(producer))[producer.kernel.args[-1]]) > 1
    if reads_output or any(operand.window.root is root for operand in inputs):
        return f"the producer updates {name_of(root)} in place"
    strides = [output.window.offset.stride(dim) for dim in producer.dims if dim.extent > 1]
    return None if all(s and s > 0 for s in strides) else "the producer's map divides a class"


def recomputed_windows(
    producer: ComputeOp, operand: Operand
) -> list[tuple[Layout, list[int]]] | None:
    """What a leaf of the consumer needs of each input of the producer, in place of `operand`.

    With each window come the axes of `operand` that its leading axes follow.
    """
    *inputs, output = producer.distribution
    tile = box("tile", operand.shape)
    at = spanned(output.window, producer.dims).indices_of(operand.window.address(exprs(tile)))
    if at is None:
        return None
    found: list[tuple[Layout, list[int]]] = []
    for window in (source.window for source in inputs):
        offset = window.offset.substitute(dict(zip(producer.dims, at, strict=False)))
        strides = [offset.stride(point) for point in tile]
        if any(stride is None or stride < 0 for stride in strides):
            return None
        axes = sorted((n for n, s in enumerate(strides) if s), key=lambda n: -(strides[n] or 0))
        layout = Layout(
            window.root,
            offset.substitute(dict.fromkeys(tile, Expr())),
            (*(tile[axis].extent for axis in axes), *window.shape),
            (*(strides[axis] or 0 for axis in axes), *window.strides),
        )
        found.append((layout, axes))
    return found
