"""How often each op of a block runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from xdsl.dialects import scf
from xdsl.ir import Block, Operation

from autosched.ir.analysis.loops import Loop, statements, trips
from autosched.ir.dialect.counts import Tallies, marked_share
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.trips import GUESSED_TRIPS, DataLoop, known_trips, marked_trips


@dataclass(frozen=True)
class LoopContext:
    """The loops around an op, and how often it runs in them."""

    loops: tuple[Operation, ...] = ()
    """Those of several trips, outermost first."""
    times: float = 1

    def within(self, loop: Operation, count: float) -> "LoopContext":
        return self if count == 1 else LoopContext((*self.loops, loop), self.times * count)


def trips_of(loop: Loop | DataLoop) -> tuple[float, bool]:
    """Return a loop's mean trips, and whether they are known and not guessed by offloading."""
    if isinstance(loop, Loop):
        return trips(loop), True
    if (known := known_trips(loop)) is not None:
        return known, True
    guessed = marked_trips(loop, GUESSED_TRIPS)
    assert guessed is not None
    return guessed, False


def placed(
    block: Block, place: LoopContext, tallies: Tallies | None = None
) -> Iterator[tuple[Operation, LoopContext]]:
    """Yield each op of a block with the loops around it. A loop counts as inside itself.

    Loops and branches follow their `tallies`, or else their marks. A branch with neither takes
    its longer side.
    A compute is not entered, and neither is the loop nest that it becomes on the host.
    """
    for op in statements(block):
        mean = tallies[op].mean if tallies and op in tallies else None
        if is_on_host(op):
            yield op, place
        elif isinstance(op, Loop | DataLoop):
            inner = place.within(op, trips_of(op)[0] if mean is None else mean)
            if inner is not place:
                yield op, inner
            yield from placed(op.regions[0].block, inner, tallies)
        elif isinstance(op, scf.IfOp):
            yield op, place
            blocks = [region.block for region in op.regions if region.blocks]
            if (mean := marked_share(op) if mean is None else mean) is None:
                sides = (list(placed(side, place, tallies)) for side in blocks)
                yield from max(sides, key=lambda side: sum(inner.times for _, inner in side))
            else:
                for side, share in zip(blocks, (mean, 1 - mean), strict=False):
                    yield from placed(side, replace(place, times=place.times * share), tallies)
        else:
            yield op, place
