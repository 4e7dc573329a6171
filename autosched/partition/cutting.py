"""Where a model is cut into pieces."""

from collections.abc import Sequence
from math import prod

from xdsl.dialects import func
from xdsl.ir import Block

from autosched.domains.classes import classes_of, names_in
from autosched.domains.dataflow import Effects
from autosched.domains.fusion import widest_classes
from autosched.domains.siblings import are_siblings
from autosched.ir.analysis.loops import ancestor_in
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import (
    users_of,
    writes,
)
from autosched.space.fullest import FILLED
from autosched.space.host_rules import evaluations, is_contraction, pays_to_recompute, readers_of
from autosched.space.program_space import FEW_COMPUTES, MAX_COMPUTES_TO_FUSE

Pieces = list[list[ComputeOp]]


def cuts_of(function: func.FuncOp, leaves: int) -> list[Pieces]:
    """Return the pieces after each stage of cutting. A stored run may have stopped at any."""
    plain = _pieces_of(function, leaves)
    moved = _with_producers_moved(plain, function.body.block)
    return [plain, moved, _joined(moved, function.body.block)]


def _pieces_of(function: func.FuncOp, leaves: int) -> Pieces:
    """Cut the computes, which stand in dataflow order, before each contraction.

    A small program is also cut between chains that have neither a class nor data in common, and
    is not cut where fusing across the cut would still fill the machine.
    A host loop ties its computes together. It is one piece, and a program of few is not cut.
    """
    computes, block = list(computes_in(function).values()), function.body.block
    if len(computes) <= MAX_COMPUTES_TO_FUSE and any(op.parent is not block for op in computes):
        return [computes]
    pieces: list[list[ComputeOp]] = []
    is_small = len(computes) <= FEW_COMPUTES
    for compute in computes:
        last = pieces[-1] if pieces else []
        if any(op.parent is not block for op in (*last[-1:], compute)):
            if not last or ancestor_in(block, last[-1]) is not ancestor_in(block, compute):
                pieces.append([])
            pieces[-1].append(compute)
            continue
        starts = is_contraction(compute) and (
            not is_small
            or (any(map(is_contraction, last)) and not _fuses_well(last[-1], compute, leaves))
        )
        if (
            starts
            or not 0 < len(last) < FEW_COMPUTES
            or (is_small and _is_new_chain(compute, computes))
        ):
            pieces.append([])
        pieces[-1].append(compute)
    return pieces


@read_only()
def _with_producers_moved(pieces: Pieces, block: Block) -> Pieces:
    """Move each producer that is best recomputed, such as a cast of weights, to its reader."""
    home = {compute: number for number, piece in enumerate(pieces) for compute in piece}
    position = {op: number for number, op in enumerate(block.ops)}
    repeats: dict[ComputeOp, float] = {}
    for producer in reversed(home) if len(pieces) > 1 else ():
        readers = readers_of(producer)
        writers = (
            ancestor_in(block, user)
            for root in map(root_of, producer.inputs)
            for user in users_of(root)
            if writes(user, root)
        )
        is_in_loop = any(op.parent is not block for op in (producer, *readers))
        if is_in_loop or len({home[reader] for reader in readers}) != 1:
            continue
        if any(position[writer] > position[producer] for writer in writers):
            continue
        times = sum(evaluations(producer, [x]) * repeats.get(x, 1) for x in readers)
        if pays_to_recompute(producer, times):
            home[producer], repeats[producer] = home[readers[0]], times
    moved: list[list[ComputeOp]] = [[] for _ in pieces]
    for compute, number in home.items():
        moved[number].append(compute)
    return [piece for piece in moved if piece]


@read_only()
def _joined(pieces: Pieces, block: Block) -> Pieces:
    """Join neighbouring pieces that may share a launch.

    Those are pieces whose contractions are siblings, and in a program that is small enough to be
    fused whole, a piece that was cut off only for its length.
    """
    joined, position = Pieces(), {op: number for number, op in enumerate(block.ops)}
    is_small = sum(map(len, pieces)) <= MAX_COMPUTES_TO_FUSE
    for piece in pieces:
        last = joined[-1] if joined else []
        heads = [x for own in (last, piece) for x in [*filter(is_contraction, own)][:1]]
        if any(map(is_contraction, piece)):
            joins = len(heads) == 2 and are_siblings(*heads)
        else:
            joins = is_small and any(_related(a, b) for a in last for b in piece)
        if joins and len(last) + len(piece) <= MAX_COMPUTES_TO_FUSE:
            joined[-1] = sorted([*last, *piece], key=position.__getitem__)
        else:
            joined.append(piece)
    return joined


def _is_new_chain(compute: ComputeOp, computes: Sequence[ComputeOp]) -> bool:
    """Whether the computes from this one on are unrelated to all before it."""
    earlier = computes[: computes.index(compute)]
    return not any(_related(a, b) for a in earlier for b in computes[len(earlier) :])


def _related(first: ComputeOp, second: ComputeOp) -> bool:
    shares_data = Effects.of(first).reads & Effects.of(second).reads
    return bool(shares_data or {*names_in(first).values()} & {*names_in(second).values()})


def _fuses_well(producer: ComputeOp, consumer: ComputeOp, leaves: int) -> bool:
    names = widest_classes(producer, consumer) or ()
    busy = prod(found.extent for found in classes_of(consumer) if found.name in names)
    return bool(names) and busy >= FILLED * min(leaves, prod(consumer.hierarchy))
