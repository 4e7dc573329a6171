"""Under which classes of a consumer each of its producers may be computed, and at what cost."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from autosched.domains.classes import names_in
from autosched.domains.dependence import Kind
from autosched.domains.fusion import obstacles_between, why_not_at_class, why_not_fuse_at
from autosched.domains.graph import Site
from autosched.domains.naming import Names
from autosched.domains.rules import LoopRule, Relation
from autosched.ir.dialect.compute import ComputeOp, name_of_compute


@dataclass(frozen=True)
class Position:
    """Computing a producer inside one loop of a consumer."""

    name: str
    """The class of that loop."""
    legal: bool
    """Whether it keeps the program's meaning, if need be by recomputing the producer."""
    fusable: bool
    """Whether `fuse` takes it."""
    recomputes: str | None
    reason: str | None
    """Why `fuse` refuses it."""


class Pair(NamedTuple):
    producer: Site
    consumer: Site
    positions: list[Position]
    """One for each loop of the consumer."""
    after: list[str]
    """The computes that must run between the two, and so must be fused first."""


def compute_at(names: Names, computes: Mapping[str, ComputeOp]) -> Iterator[Pair]:
    """Answer for each producer and consumer of the graph, by the question that `fuse` asks.

    `computes` are those of the offloaded program. One with unknown sizes has none, and is
    answered from the kinds of its classes alone.
    """
    for consumer in names.graph.sites:
        for producer in dict.fromkeys(read.producer for read in consumer.reads):
            first, second = (computes.get(names.of(site)) for site in (producer, consumer))
            ours, theirs = kinds_of(names, producer), kinds_of(names, consumer)
            positions, after = list[Position](), list[str]()
            if first and second and first.parent is second.parent:
                between = obstacles_between(first, second)
                after = [name_of_compute(op) for op in between if isinstance(op, ComputeOp)]
            for loop, (name, kind) in enumerate(theirs.items()):
                if first and second and name in names_in(second).values():
                    reason = why_not_fuse_at(first, second, [name])
                else:
                    reason = why_not_at_class(name, kind, ours.get(name))
                if reason is None:
                    positions.append(Position(name, True, True, None, None))
                    continue
                recomputes = None if name in ours else _recomputed(names, producer, consumer, loop)
                legal = recomputes is not None or (
                    kind != Kind.PARALLEL and ours.get(name) == Kind.PARALLEL
                )
                cause = reason.partition(": ")[2] or reason
                positions.append(Position(name, legal, False, recomputes, cause))
            yield Pair(producer, consumer, positions, after)


def kinds_of(names: Names, site: Site) -> dict[str, Kind]:
    assert isinstance(site.rule, LoopRule)
    return dict(zip(names.classes_of(site), site.rule.kinds, strict=True))


def _recomputed(names: Names, producer: Site, consumer: Site, loop: int) -> str | None:
    """Say how often the producer would run, if the consumer reads all of it in each iteration."""
    for read in (read for read in consumer.reads if read.producer is producer):
        if any(loop in i.loops and i.relation != Relation.BROADCAST for i in read.use.indices):
            return None
    extent = names.graph.extents.extent(consumer.domains[loop])
    times = "once for each value" if extent is None else f"{extent} times"
    return f"{names.of(producer)}, {times}"
