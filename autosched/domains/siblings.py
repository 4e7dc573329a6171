"""Whether computes that do not depend on each other may run as one, along a class of each."""

from collections.abc import Sequence
from itertools import combinations
from math import prod

from xdsl.ir import Region, SSAValue

from autosched.domains.dataflow import Effects
from autosched.domains.fusion import in_text_order, why_not_neighbours
from autosched.domains.recomputation import why_not_pointwise
from autosched.ir.analysis.loops import CLASS, loops_in, name_of, trips
from autosched.ir.analysis.memo import memoized, read_only
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.compute import ComputeOp, Operand, name_of_compute
from autosched.ir.dialect.counts import STEPS
from autosched.ir.dialect.effects import origin_of, users_of
from autosched.ir.dtypes import shape_of

_DEEPEST_PRODUCER = 3


@read_only()
def why_not_merge(members: Sequence[ComputeOp], position: int) -> str | None:
    """Return why these cannot be one compute along the dimension at this position, or None."""
    for pair in combinations(members, 2):
        if reason := why_not_independent(*pair) or _why_not_alike(*pair, position):
            return f"cannot merge {' and '.join(map(name_of_compute, pair))}: {reason}"
    for operands in corresponding(members):
        if is_common(members, operands, position):
            continue
        for member, operand in zip(members, operands, strict=True):
            is_scalar = not operand.window.offset.terms and prod(operand.shape) == 1
            if not (member.dims[position] in operand.window.offset.vars or is_scalar):
                name, along = name_of(operand.window.root), member.dim_names[position]
                return f"cannot merge: {name} is not an input of all, and has no axis of {along}"
    return None


def why_not_independent(one: ComputeOp, other: ComputeOp) -> str | None:
    if one.parent is not other.parent:
        return "they are not in the same block"
    first, second = in_text_order(one, other)
    for memory in Effects.of(first).conflicts(Effects.of(second)):
        return f"one depends on the other through {name_of(memory)}"
    return why_not_neighbours(first, second)


def _why_not_alike(one: ComputeOp, other: ComputeOp, position: int) -> str | None:
    rests = [
        (len(x.dims), x.hierarchy[:position], x.hierarchy[position + 1 :]) for x in (one, other)
    ]
    if rests[0] != rests[1]:
        return "their other dimensions differ"
    # xDSL's equivalence ignores the types of results, which are all that tells two casts apart.
    types = [[op.result_types for op in x.body.walk()] for x in (one, other)]
    is_same = len(one.inputs) == len(other.inputs) and types[0] == types[1]
    if not (is_same and _canonical(one).is_structurally_equivalent(_canonical(other))):
        return "their kernels differ; recompute their producers, or fuse them"
    return None


def _canonical(compute: ComputeOp) -> Region:
    """Return a copy of a kernel with its arguments in the order of use, and no names or counts."""
    region = compute.body.clone()
    block, arguments = region.block, region.block.args
    for old in (arguments[number] for number in _in_order_of_use(compute)):
        old.replace_all_uses_with(block.insert_arg(old.type, len(block.args)))
        block.erase_arg(old)
    for op in region.walk():
        op.attributes = {key: x for key, x in op.attributes.items() if key not in (CLASS, STEPS)}
    return region


def _in_order_of_use(compute: ComputeOp) -> list[int]:
    """Number the inputs, and then the outputs, as the kernel first uses them."""
    arguments = compute.kernel.args
    used = [x for op in compute.body.walk() for x in op.operands if x in arguments]
    numbers = [arguments.index(x) for x in dict.fromkeys([*used, *arguments])]
    return sorted(numbers, key=lambda number: number >= len(compute.inputs))


def corresponding(members: Sequence[ComputeOp]) -> list[list[Operand]]:
    """Return, for each operand of the last member, that of each member which has its role."""
    rows = zip(*map(_in_order_of_use, members), strict=True)
    return [
        [member.distribution[number] for member, number in zip(members, row, strict=True)]
        for row in sorted(rows, key=lambda row: row[-1])
    ]


def is_common(members: Sequence[ComputeOp], operands: Sequence[Operand], position: int) -> bool:
    """Whether these operands, one of each member, are one input that the class does not move."""
    first = operands[0]
    moves = members[0].dims[position] in first.window.offset.vars
    return not (first.is_output or moves) and all(x.window == first.window for x in operands)


@read_only()
def are_siblings(one: ComputeOp, other: ComputeOp) -> bool:
    """Whether two independent computes run the same loops over an array that both read.

    Either may read it through pointwise producers, such as casts.
    """
    loops = [(len(x.dims), [*map(trips, loops_in(x))]) for x in (one, other)]
    if loops[0] != loops[1] or not loops_in(one):
        return False
    shares_input = _sources(one, _DEEPEST_PRODUCER) & _sources(other, _DEEPEST_PRODUCER)
    return bool(shares_input) and not why_not_independent(one, other)


@memoized
def _sources(compute: ComputeOp, depth: int) -> set[SSAValue]:
    roots = [root for root in map(root_of, compute.inputs) if prod(shape_of(root.type)) > 1]
    found = {*map(origin_of, roots)}
    for root in roots if depth else ():
        for op in (op for op in users_of(root) if isinstance(op, ComputeOp)):
            if root in map(root_of, op.outputs) and not why_not_pointwise(op):
                found |= _sources(op, depth - 1)
    return found
