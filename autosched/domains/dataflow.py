"""The dependences between the ops of a block, and the order that follows from them alone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from xdsl.ir import Block, Operation, SSAValue

from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import effects_of, origin_of


class Effects(NamedTuple):
    """The memory that some ops read and write, seen through views and casts."""

    reads: set[SSAValue]
    writes: set[SSAValue]

    @staticmethod
    def of(op: Operation) -> "Effects":
        reads, writes = effects_of(op)
        return Effects(set(map(origin_of, reads)), set(map(origin_of, writes)))

    def conflicts(self, other: "Effects") -> set[SSAValue]:
        """Return the memory that forbids exchanging the two."""
        return self.writes & (other.reads | other.writes) | self.reads & other.writes

    def add(self, other: "Effects") -> None:
        self.reads.update(other.reads)
        self.writes.update(other.writes)


def dependents(first: Operation, later: Iterable[Operation]) -> list[Operation]:
    """Return those of the later ops that must stay after `first`, directly or through others."""
    found, effects = list[Operation](), Effects.of(first)
    for op in later:
        own = Effects.of(op)
        if own.conflicts(effects) or any(uses_result(op, earlier) for earlier in found):
            found.append(op)
            effects.add(own)
    return found


def uses_result(op: Operation, earlier: Operation) -> bool:
    return any(op.is_ancestor(use.operation) for value in earlier.results for use in value.uses)


def dataflow_order(block: Block) -> list[Operation]:
    """Order the ops so that each chain of computes stands together, however it was written.

    This is a post-order from the results. Of an op's producers the deepest comes last, so the
    longest chain runs on into its consumer. Host ops stand just before the first op that needs
    them.
    """
    ops = list(block.ops)
    predecessors = _predecessors(ops)
    depth: dict[Operation, int] = {}
    for op in ops:
        depth[op] = max(map(depth.__getitem__, predecessors[op]), default=0) + holds_compute(op)
    deepest_last = {op: sorted(predecessors[op], key=depth.__getitem__) for op in ops}
    # The results come in the order of the return, whose depth says nothing about them.
    roots = [*predecessors[ops[-1]], *ops]
    computes = filter(holds_compute, _post_order(roots, deepest_last))
    position = {op: number for number, op in enumerate(ops)}
    in_text = {op: sorted(predecessors[op], key=position.__getitem__) for op in ops}
    return list(_post_order([*computes, *ops], in_text))


def holds_compute(op: Operation) -> bool:
    return isinstance(op, ComputeOp) or (bool(op.regions) and bool(computes_in(op)))


def _predecessors(ops: Sequence[Operation]) -> dict[Operation, list[Operation]]:
    """For each op, the earlier ones whose values or memory it depends on, by its operands."""
    found: dict[Operation, list[Operation]] = {}
    writer: dict[SSAValue, Operation] = {}
    readers: dict[SSAValue, list[Operation]] = {}
    for op in ops:
        reads, writes = Effects.of(op)
        earlier: list[object] = []
        for value in (value for inner in op.walk() for value in inner.operands):
            memory = origin_of(value)
            earlier.append(value.owner)
            if memory in reads or memory in writes:
                earlier.append(writer.get(memory))
            if memory in writes:
                earlier += readers.get(memory, [])
        found[op] = [x for x in dict.fromkeys(earlier) if isinstance(x, Operation) and x in found]
        for memory in reads:
            readers.setdefault(memory, []).append(op)
        for memory in writes:
            writer[memory], readers[memory] = op, []
    return found


def _post_order(
    roots: Iterable[Operation], predecessors: Mapping[Operation, list[Operation]]
) -> Iterator[Operation]:
    """Yield each op once, after its predecessors. A chain may be too long for recursion."""
    seen: set[Operation] = set()
    stack: list[tuple[Operation | None, Iterator[Operation]]] = [(None, iter(roots))]
    while stack:
        op, pending = stack[-1]
        following = next((other for other in pending if other not in seen), None)
        if following is not None:
            seen.add(following)
            stack.append((following, iter(predecessors[following])))
            continue
        stack.pop()
        if op is not None:
            yield op
