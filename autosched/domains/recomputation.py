"""Whether a pointwise compute or a fill may be recomputed in a consumer, or left out."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from xdsl.dialects import memref
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import SSAValue

from autosched.domains.dataflow import Effects
from autosched.domains.fusion import spanned, why_not_comparable
from autosched.ir.analysis.access import Access, Load, Store, accesses_in, is_pure
from autosched.ir.analysis.expr import Expr, Var, box, digit_in, exprs
from autosched.ir.analysis.loops import ancestor_in, name_of, ops_between, precedes, statements
from autosched.ir.analysis.memo import memoized, read_only
from autosched.ir.analysis.proofs import within
from autosched.ir.analysis.views import Layout, root_of
from autosched.ir.dialect.compute import ComputeOp, Operand, name_of_compute
from autosched.ir.dialect.effects import origin_of, users_of, writes
from autosched.ir.dialect.kernel import accesses_to, by_buffer
from autosched.ir.dtypes import shape_of
from autosched.ir.scalars import constant_of


@read_only()
def why_not_recompute(producer: ComputeOp, consumer: ComputeOp) -> str | None:
    reason = _why_not_repeatable(producer, consumer) or why_not_pointwise(producer)
    if reason is None:
        root = producer.distribution[-1].window.root
        readers = [o for o in consumer.distribution if o.window.root is root]
        if not readers or any(operand.is_output for operand in readers):
            reason = f"{name_of(root)} is not just an input of the consumer"
        elif any(recomputed_windows(producer, operand) is None for operand in readers):
            reason = (
                f"the consumer reads {name_of(root)} through a view that its inputs cannot follow"
            )
        elif _loses_check(producer, consumer):
            reason = f"an index into {name_of(root)} may be out of range, and would not be checked"
    return reason and f"cannot recompute: {reason}"


def constant_inputs(compute: ComputeOp) -> dict[int, FillOp]:
    """Return the fills that give all the elements of some inputs, by the inputs' positions."""
    found: dict[int, FillOp] = {}
    for position, host in enumerate(compute.inputs):
        if fill := _only_fill(root_of(host), compute):
            accesses = accesses_to(compute.kernel.args[position], compute)
            if all(isinstance(x.op, Load) and not needs_check(x) for x in accesses):
                found[position] = fill
    return found


def needs_check(access: Access) -> bool:
    """Whether an index of an access may be out of range."""
    return not all(all(map(within, at, shape_of(x.type))) for x, at in access.to_check)


def _only_fill(root: SSAValue, reader: ComputeOp) -> FillOp | None:
    if not isinstance(root.owner, memref.AllocOp):
        return None
    match [op for op in users_of(root) if writes(op, root)]:
        case [FillOp() as fill] if fill.outputs[0] is root and fill.parent is root.owner.parent:
            assert fill.parent is not None
            is_before = precedes(fill, ancestor_in(fill.parent, reader))
            return fill if is_before and constant_of(fill.inputs[0]) is not None else None
        case _:
            return None


def dead_initializer(compute: ComputeOp) -> memref.CopyOp | FillOp | None:
    """Return the op before a pointwise compute that sets an array which the compute overwrites."""
    if why_not_pointwise(compute):
        return None
    root = root_of(compute.outputs[0])
    if prod(compute.hierarchy) != prod(shape_of(root.type)):
        return None
    op = compute.prev_op
    while op is not None and not isinstance(op, ComputeOp):
        reads, written = Effects.of(op)
        if origin_of(root) in reads:
            return None
        if origin_of(root) in written:
            return op if isinstance(op, memref.CopyOp | FillOp) else None
        op = op.prev_op
    return None


def _loses_check(producer: ComputeOp, consumer: ComputeOp) -> bool:
    """Whether data indexes an axis of the producer's result that none of its inputs has."""
    root = producer.distribution[-1].window.root
    for argument, operand in zip(consumer.kernel.args, consumer.distribution, strict=True):
        if operand.window.root is root:
            windows = recomputed_windows(producer, operand) or ()
            kept = {x.axis for _, digits in windows for x in digits if x.is_whole(operand)}
            for access in accesses_to(argument, consumer):
                sound = map(within, access.indices, operand.shape)
                if not all(is_sound or axis in kept for axis, is_sound in enumerate(sound)):
                    return True
    return False


def _why_not_repeatable(producer: ComputeOp, consumer: ComputeOp) -> str | None:
    """Return why the producer would give another result at the consumer's place, or None."""
    if reason := why_not_comparable(producer, consumer):
        return reason
    if precedes(consumer, producer):
        return "the producer must come before the consumer, in the same block"
    reads = Effects.of(producer).reads
    for op in ops_between(producer, consumer):
        for memory in Effects.of(op).writes & reads:
            writer = name_of_compute(op) if isinstance(op, ComputeOp) else op.name
            return f"{writer} stands between them, and overwrites {name_of(memory)}"
    return None


@read_only()
@memoized
def why_not_pointwise(producer: ComputeOp) -> str | None:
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


class Digit(NamedTuple):
    """An axis of an operand, or a part of one that a reshape has merged with others."""

    axis: int
    weight: int
    extent: int

    def is_whole(self, operand: Operand) -> bool:
        return self.extent == operand.shape[self.axis]

    def of(self, indices: Sequence[Expr], operand: Operand) -> Expr:
        index = indices[self.axis]
        return index if self.is_whole(operand) else index // self.weight % self.extent


def recomputed_windows(
    producer: ComputeOp, operand: Operand
) -> list[tuple[Layout, list[Digit]]] | None:
    """What a leaf of the consumer needs of each input of the producer, in place of `operand`.

    With each window come the digits of `operand` that its leading axes follow.
    """
    *inputs, output = producer.distribution
    tile = box("tile", operand.shape)
    at = spanned(output.window, producer.dims).indices_of(operand.window.address(exprs(tile)))
    if at is None:
        return None
    found: list[tuple[Layout, list[Digit]]] = []
    for window in (source.window for source in inputs):
        offset = window.offset.substitute(dict(zip(producer.dims, at, strict=False)))
        offset, digits = _in_digits(offset, tile)
        strides = {point: offset.stride(point) for point in digits}
        if any(stride is None or stride < 0 for stride in strides.values()):
            return None
        moving = sorted((x for x in digits if strides[x]), key=lambda x: -(strides[x] or 0))
        layout = Layout(
            window.root,
            offset.substitute(dict.fromkeys(digits, Expr())),
            (*(point.extent for point in moving), *window.shape),
            (*(strides[point] or 0 for point in moving), *window.strides),
        )
        found.append((layout, [digits[point] for point in moving]))
    return found


def _in_digits(offset: Expr, tile: Sequence[Var]) -> tuple[Expr, dict[Var, Digit]]:
    """Split each axis of a tile that the offset divides, as it does a group's scale."""
    digits = {point: Digit(axis, 1, point.extent) for axis, point in enumerate(tile)}
    while found := digit_in(offset, list(digits)):
        point, base = found
        axis, weight, extent = digits.pop(point)
        high, low = Var.below((point, "high"), extent // base), Var.below((point, "low"), base)
        digits |= {high: Digit(axis, weight * base, high.extent), low: Digit(axis, weight, base)}
        offset = offset.substitute({point: high.expr * base + low.expr})
    return offset, digits
