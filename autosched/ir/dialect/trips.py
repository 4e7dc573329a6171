"""What is known of the trips of a data-dependent loop. It steers the search, and no result."""

from xdsl.dialects import scf
from xdsl.dialects.builtin import DenseArrayBase, FloatAttr, IntegerAttr, f64, i64
from xdsl.ir import Operation

from autosched.ir.analysis.loops import index_of

TRIPS = "cnm.trips"
"""The mean trips, as the user has stated them or as they follow from affine bounds."""
COUNTED_TRIPS = "cnm.counted_trips"
"""The mean trips on the user's inputs."""
GUESSED_TRIPS = "cnm.guessed_trips"
"""The mean trips, from the sizes of the arrays that the loop runs over, or on generated inputs."""
BUSIEST = "cnm.busiest"
"""The most trips that a block of 1, 2, 4… neighbouring leaves of the compute takes together."""

DataLoop = scf.ForOp | scf.WhileOp
"""After `normalize`, a loop whose trips are no constant. A `scf.while` then carries no values,
and does all its work before its condition."""


def ends_by_data(op: Operation) -> bool:
    if isinstance(op, scf.ForOp):
        return not (index_of(op.ub) - index_of(op.lb)).bounded
    return isinstance(op, scf.WhileOp)


def marked_trips(loop: Operation, name: str = TRIPS) -> float | None:
    mark = loop.attributes.get(name)
    if not isinstance(mark, FloatAttr | IntegerAttr):
        return None
    return mark.value.data if 0 <= mark.value.data <= 1 << 48 else None


def mark_trips(loop: Operation, count: float, name: str = TRIPS) -> None:
    loop.attributes[name] = FloatAttr(float(count), f64)


def known_trips(loop: Operation) -> float | None:
    """Return the trips that are stated, or else those that are counted on the user's inputs."""
    stated = marked_trips(loop)
    return marked_trips(loop, COUNTED_TRIPS) if stated is None else stated


def busiest_blocks(loop: Operation) -> list[int]:
    mark = loop.attributes.get(BUSIEST)
    return [int(n) for n in mark.get_values()] if isinstance(mark, DenseArrayBase) else []


def mark_busiest_blocks(loop: Operation, counts: list[int]) -> None:
    loop.attributes[BUSIEST] = DenseArrayBase.from_list(i64, counts)
