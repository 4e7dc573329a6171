"""The transfers that the lowering saves between computes, found from their plans.

It follows `lowering.forwarding`: a scatter of what the device holds goes, as does a gather that
nothing reads then.
"""

from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import NamedTuple

from autosched.machines.operands import Movement
from autosched.space.geometry import Strided, geometries_of, joined
from autosched.space.plan import Plan
from autosched.space.summary import Buffer
from autosched.targets.events import Event


class _Held(NamedTuple):
    """What a transfer leaves on the device, in the terms in which the lowering compares that."""

    array: Hashable
    level: int
    levels: tuple[tuple[Strided, ...], ...]
    axes: tuple[Strided, ...]

    def regroups_to(self, want: "_Held") -> bool:
        """Whether each leaf wants just what a group of neighbouring leaves holds."""
        if self.array != want.array or self.level or want.level:
            return False
        if self.levels[:-1] != want.levels[:-1] or not want.axes or want.axes[1:] != self.axes:
            return False
        return joined([*want.levels[-1], want.axes[0]]) == self.levels[-1]


@lru_cache(maxsize=4096)
def _held(buffer: Buffer, plan: Plan) -> _Held:
    assert buffer.host is not None
    geometry, level = geometries_of(plan)[buffer], plan.level(buffer)
    levels = tuple(map(joined, geometry.levels(plan.placement.factors)))
    return _Held((buffer.host[:3], geometry.padding), level, levels, tuple(geometry.leaf_axes))


class Forwarding:
    def __init__(self) -> None:
        self._movements: list[Movement] = []
        self._holders: dict[int, dict[int, Plan]] = {}
        """For each array, the movements whose buffers still hold a part of it, and their plans."""
        self._producers: set[int] = set()

    def add(self, movements: Iterable[Movement], plan: Plan | None = None) -> frozenset[Buffer]:
        """Take some movements of a plan, and return the inputs that it gets with gaps in them."""
        strided: set[Buffer] = set()
        for movement in movements:
            _, buffer, writes_host, is_forwardable, _ = movement
            if buffer and buffer.host and writes_host:
                self._holders.pop(buffer.host.root, None)
            if buffer and buffer.host and plan and is_forwardable:
                holders = self._holders.get(buffer.host.root, {})
                if have := self._take_from(holders, buffer, plan):
                    is_short = buffer.itemsize < plan.target.align
                    if is_short and _held(buffer, plan).axes and not have.axes:
                        strided.add(buffer)
                    continue
                gathers = {n: x for n, x in holders.items() if self._movements[n].writes_host}
                self._holders[buffer.host.root] = gathers | {len(self._movements): plan}
            self._movements.append(movement)
        return frozenset(strided)

    def _take_from(self, holders: dict[int, Plan], buffer: Buffer, plan: Plan) -> _Held | None:
        """Return what the first of these movements has left that can serve as an input."""
        for number, producer in holders.items():
            earlier = self._movements[number]
            assert earlier.buffer is not None
            have, want = _held(earlier.buffer, producer), _held(buffer, plan)
            if have == want or (earlier.writes_host and have.regroups_to(want)):
                self._producers.add(number)
                return have
        return None

    def remaining(self) -> list[Event]:
        kept, read = list[Event](), set[int]()
        for number, movement in reversed([*enumerate(self._movements)]):
            host, writes_host = movement.buffer and movement.buffer.host, movement.writes_host
            if host and not writes_host:
                read.add(host.root)
            is_unread = host is not None and not host.is_needed and host.root not in read
            if not (writes_host and number in self._producers and is_unread):
                kept += movement.events[::-1]
        return kept[::-1]
