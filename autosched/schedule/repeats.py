"""Rewriting the equal layers of a model once. The others get a copy of the first one's result."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import partial

from xdsl.ir import Block, Operation, SSAValue

from autosched.ir.analysis.loops import before, erase, move, ops_between
from autosched.ir.analysis.structure import repetitions, values_of
from autosched.ir.analysis.walking import ops_in
from autosched.ir.dialect.compute import ComputeIndex, computes_in
from autosched.ir.dialect.names import NAMING, texts_in, with_texts
from autosched.ir.dialect.nodes import NODES, nodes_mark, nodes_of
from autosched.schedule.op_span import NUMBERED, OpSpan
from autosched.schedule.script import Entry


def rewrite_repeats_once(
    index: ComputeIndex, entries: Sequence[Entry], rewrite: Callable[[range], None]
) -> None:
    """Give the function what `rewrite` would make of it, from the entries at these positions.

    Steps that repeat earlier ones under other names, on an equal span, are not applied again.
    """
    groups = list(_groups(entries))
    texts = [repr([entries[number] for number in group]) for group in groups]
    wordings = [NUMBERED.sub("_", text) for text in texts]
    counts, known = Counter(wordings), dict[Hashable, _Rewritten]()
    for group, text, wording in zip(groups, texts, wordings, strict=True):
        own = [entries[number] for number in group]
        span = _span_of(own, index) if len(own) > 1 and counts[wording] > 1 else None
        if span is None:
            rewrite(group)
            continue
        described = "\n".join([text, *span.names])
        names: list[str] = NUMBERED.findall(described)
        key = (
            span.key(),
            NUMBERED.sub("_", described),
            *repetitions(names),
            *(entry.step.premises(span.arrays) for entry in own),
        )
        if key in known and known[key].fits(names, index):
            known[key].replace(span, names, index)
        else:
            rewrite(group)
            known[key] = _Rewritten(span, names)


def _groups(entries: Sequence[Entry]) -> Iterator[range]:
    """Cut a schedule wherever no later step names a compute that an earlier one does."""
    named = [(entry.compute, *entry.step.others) for entry in entries]
    last = {name: number for number, names in enumerate(named) for name in names}
    start = end = 0
    for number, names in enumerate(named):
        end = max(end, *(last[name] for name in names))
        if number == end:
            yield range(start, start := number + 1)


def _span_of(entries: Sequence[Entry], index: ComputeIndex) -> OpSpan | None:
    """There is none where a step selects no compute, or one in a loop of the host."""
    if any(entry.compute is None for entry in entries):
        return None
    if not index.computes:
        index.computes.update(computes_in(index.function))
    names = dict.fromkeys(x for entry in entries for x in (entry.compute, *entry.step.others))
    computes = [index.computes[name] for name in names if name in index.computes]
    is_outermost = all(op.parent_op() is index.function for op in computes)
    return OpSpan(computes) if computes and is_outermost else None


class _Rewritten:
    """What steps have made of a span. It keeps copies, since later steps may change that."""

    def __init__(self, span: OpSpan, names: Sequence[str]) -> None:
        self._span, self._names = span, names
        assert span.following is not None and span.following.parent is not None
        first = span.previous.next_op if span.previous else span.following.parent.first_op
        assert first is not None
        ops = [first, *ops_between(first, span.following)]
        kept = {op: number for number, op in enumerate(span.ops) if op not in span.computes}
        # The copies use stand-ins, since a use of the function's own values would count as one.
        self._stand_ins = Block(arg_types=[value.type for value in span.values]).args
        values = dict[SSAValue, SSAValue](zip(span.values, self._stand_ins, strict=True))
        self._ops = [kept[op] if op in kept else op.clone(values) for op in ops]
        """In their order: the position of an op that was kept, or a new op."""
        copies = [x for op in self._ops if isinstance(op, Operation) for x in ops_in(op)]
        assert {x for op in copies for x in op.operands} <= {*values.values()}
        labels = (op.attributes.get("name") for op in copies)
        own = {x.attributes["name"] for x in span.computes}
        self._new_computes = [name for x in labels if x not in own for name in texts_in(x)]

    def fits(self, names: Sequence[str], index: ComputeIndex) -> bool:
        """Whether the names are still free that the copies of new computes would take."""
        return index.computes.keys().isdisjoint(map(self._renaming(names), self._new_computes))

    def replace(self, other: OpSpan, names: Sequence[str], index: ComputeIndex) -> None:
        """Make the same of an equal span."""
        assert other.following is not None
        builder = before(other.following)
        values = dict[SSAValue, SSAValue](zip(self._stand_ins, other.values, strict=True))
        copies: list[Operation] = []
        for op in self._ops:
            if isinstance(op, int):
                move([other.ops[op]], builder)
            else:
                copies += ops_in(builder.insert(op.clone(values)))
        self._rename(copies, other, self._renaming(names))
        for number in reversed(range(len(other.ops))):
            if number not in self._ops:
                erase(other.ops[number])
        index.replace(other.computes, copies)

    def _renaming(self, names: Sequence[str]) -> Callable[[str], str]:
        theirs = dict(zip(self._names, names, strict=True))
        return partial(NUMBERED.sub, lambda match: theirs[match[0]])

    def _rename(
        self, copies: Sequence[Operation], other: OpSpan, renamed: Callable[[str], str]
    ) -> None:
        ours = self._span
        hints = dict(zip(ours.hints, other.hints, strict=True))
        locations = dict(zip(map(id, ours.locations), other.locations, strict=True))
        pairs = zip(ours.nodes, other.nodes, strict=True)
        nodes = {a: b for own, theirs in pairs for a, b in zip(own, theirs, strict=True)}
        for op in copies:
            op.location = locations.get(id(op.location), op.location)
            for key in op.attributes.keys() & NAMING:
                mark = op.attributes[key]
                op.attributes[key] = with_texts(mark, map(renamed, texts_in(mark)))
            if NODES in op.attributes:
                op.attributes[NODES] = nodes_mark(nodes[node] for node in nodes_of(op))
            for value in values_of(op):
                if hint := value.name_hint:
                    stem = hint if hint in hints else hint.rpartition("_")[0]  # As in `a_tile`.
                    value.name_hint = f"{hints.get(stem, stem)}{hint[len(stem) :]}"
