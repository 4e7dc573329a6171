"""Under which classes of a consumer each of its producers may be computed, and at what cost."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from autosched.domains.dependence import Kind
from autosched.domains.graph import Read, Site
from autosched.domains.naming import Names
from autosched.domains.rules import LoopRule, Relation


@dataclass(frozen=True)
class Position:
    """Computing a producer inside one loop of a consumer."""

    name: str
    """The class of that loop."""
    legal: bool
    fusable: bool
    """Whether `fuse` takes it: nothing is recomputed, and both ops can spread it."""
    recomputes: str | None
    reason: str | None
    """Why it is not legal, or not fusable."""


class Pair(NamedTuple):
    producer: Site
    consumer: Site
    positions: list[Position]
    """One for each loop of the consumer."""
    after: list[Site]
    """The producer's earlier consumers. It cannot move past them, so they are fused first."""


def compute_at(names: Names) -> Iterator[Pair]:
    consumers: dict[Site, list[Site]] = {}
    for consumer in names.graph.sites:
        for producer in dict.fromkeys(read.producer for read in consumer.reads):
            reads = [read for read in consumer.reads if read.producer is producer]
            positions = [_position(names, consumer, n, reads) for n in range(len(consumer.domains))]
            if hazard := _hazard(names, producer, consumer, reads):
                positions = [Position(at.name, False, False, None, hazard) for at in positions]
            yield Pair(producer, consumer, positions, list(consumers.setdefault(producer, [])))
            consumers[producer].append(consumer)


def _hazard(names: Names, producer: Site, consumer: Site, reads: list[Read]) -> str | None:
    """What can go wrong only on memrefs, which ops overwrite."""
    for node in producer.inputs:
        for writer in node.writers:
            if producer.number < writer.number < consumer.number:
                return f"{names.of(writer)} overwrites {names.of(node)} between them"
    assert isinstance(consumer.rule, LoopRule)
    written = {use.value: use.indices for use in consumer.rule.uses if use.writes}
    for use in (read.use for read in reads):
        if written.get(use.value, use.indices) != use.indices:
            return f"{names.of(consumer)} overwrites what it reads of {names.of(producer)}"
    return None


def _position(names: Names, consumer: Site, loop: int, reads: list[Read]) -> Position:
    producer, graph = reads[0].producer, names.graph
    assert isinstance(producer.rule, LoopRule) and isinstance(consumer.rule, LoopRule)
    name, first, second = (
        names.class_of(consumer.domains[loop]),
        names.of(producer),
        names.of(consumer),
    )
    extent = graph.extents.extent(consumer.domains[loop])
    matches = [_matches(read, loop) for read in reads]
    common = set.intersection(*matches)
    if any(len(found) > 1 for found in matches):
        return Position(name, False, False, None, f"{second} reads a diagonal along {name}")
    if any(producer.rule.kinds[match] == Kind.PARALLEL for match in common):
        kind = consumer.rule.kinds[loop]
        reason = None if kind == Kind.PARALLEL else f"{name} is a {kind} class of {second}"
        return Position(name, True, reason is None, None, reason)
    if name in (
        c
        for c, kind in zip(names.classes_of(producer), producer.rule.kinds, strict=True)
        if kind != Kind.PARALLEL
    ):
        reason = f"{first} reduces {name}, and must be complete before {second} reads it"
        return Position(name, False, False, None, reason)
    indices = [index for read in reads for index in read.use.indices if loop in index.loops]
    relations = {index.relation for index in indices} - {Relation.BROADCAST}
    if relations - {None}:
        reason = f"{second} reaches the result of {first} along {name} through an index or a window"
        return Position(name, False, False, None, reason)
    if relations and not any(matches):
        return Position(
            name, False, False, None, f"a reshape or a slice lies between them along {name}"
        )
    if any(matches):
        reason = f"{second} reads the result of {first} both along {name} and across it"
    else:
        reason = f"{first} does not run over {name}"
    times = "once for each value" if extent is None else f"{extent} times"
    return Position(name, True, False, f"{first}, {times}", reason)


def _matches(read: Read, loop: int) -> set[int]:
    """The producer's loops that write just the part of the operand that `loop` picks."""
    axes = (axis for axis, index in enumerate(read.use.indices) if index == ((loop,), None))
    return {found for found in map(read.loops.get, axes) if isinstance(found, int)}
