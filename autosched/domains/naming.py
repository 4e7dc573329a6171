"""The classes of a graph in one inferred order, and names for them, its tensors and its ops."""

import heapq
import re
from collections import Counter
from collections.abc import Container, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from itertools import chain, count, pairwise
from typing import TypeVar

from xdsl.ir import BlockArgument

from autosched.domains.axes import Axis, label_of
from autosched.domains.classes import classes_of, fresh_name
from autosched.domains.graph import ArrayNode, Domain, Graph, Site
from autosched.domains.rules import LoopRule, Relation
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.host import is_unselected
from autosched.ir.text.mlir import op_name

Root = TypeVar("Root", bound=Hashable)


class Names:
    """An op that becomes a compute has that compute's name."""

    def __init__(self, graph: Graph, made_up: Mapping[ComputeOp, Set[str]] | None = None) -> None:
        """The classes of computes keep their names, but for those that are only `made_up`."""
        self.graph = graph
        self._owners: dict[ArrayNode | Site, str] = {}
        self._taken = Counter[str]()
        self._name_owners()
        self.broadcast = {
            graph.exact.find(edge.sources[0])
            for edge in graph.edges
            if edge.relation == Relation.BROADCAST
        }
        """The roots of the classes whose unit axes stand for others."""
        self._kept: dict[Domain, str] = {}
        self._suggested: dict[Domain, str] = {}
        for site in graph.sites:
            if isinstance(site.op, ComputeOp):
                loose = (made_up or {}).get(site.op, ())
                for domain, found in zip(site.domains, classes_of(site.op), strict=True):
                    if found.name not in loose:
                        self._kept[domain] = found.name
                    elif not (is_unselected(site.op) and re.fullmatch(r"d\d+", found.name)):
                        self._suggested[domain] = found.name
        self._classes: dict[Domain, str] = {}
        self.members: dict[str, list[Domain]] = {}
        """The classes by name, outermost first."""
        self._name_classes()

    def _name_classes(self) -> None:
        graph, find = self.graph, self.graph.exact.find
        sets = {find(members[0]): members for members in graph.exact.sets()}
        kept = {find(domain): name for domain, name in reversed(self._kept.items())}
        labels = {root: kept.get(root) or self._label(members) for root, members in sets.items()}
        partners = {find(found.loop): find(found.axis) for found in graph.self_mappings}
        shapes = (tuple(map(find, node.domains)) for node in graph.nodes)
        self._classes = class_names(labels, partners, shapes, kept, self._kept.values())
        for root in self._classes:
            for domain in sets[root]:
                self.members.setdefault(self.class_of(domain), []).append(domain)

    def of(self, owner: ArrayNode | Site) -> str:
        return self._owners[owner]

    def class_of(self, domain: Domain) -> str:
        return self._kept.get(domain) or self._classes[self.graph.exact.find(domain)]

    def classes_of(self, owner: ArrayNode | Site) -> list[str]:
        return list(map(self.class_of, owner.domains))

    def member(self, domain: Domain) -> str:
        return f"{self.of(domain.owner)}[{domain.position}]"

    def _unique(self, name: str) -> str:
        self._taken[name] += 1
        return name if self._taken[name] == 1 else self._unique(f"{name}_{self._taken[name] - 1}")

    def _name_owners(self) -> None:
        given = {
            s: s.op.label.data
            for s in self.graph.sites
            if isinstance(s.op, ComputeOp) and s.op.label
        }
        numbers = (f"op{n}" for n in count() if f"op{n}" not in given.values())
        for site in self.graph.sites:
            if isinstance(site.rule, LoopRule):
                self._owners[site] = given.get(site) or next(numbers)
            else:
                self._owners[site] = op_name(site.op)
        # A copy is named after its original, which may be a later node.
        for number, node in sorted(enumerate(self.graph.nodes), key=lambda x: bool(x[1].original)):
            value = node.value
            default = f"arg{value.index}" if isinstance(value, BlockArgument) else f"t{number}"
            name = (
                f"{self.of(node.original)}'" if node.original else f"%{value.name_hint or default}"
            )
            self._owners[node] = self._unique(name)

    def _label(self, members: list[Domain]) -> str | None:
        nodes = ((d.owner, d.position) for d in members if isinstance(d.owner, ArrayNode))
        labels = (label_of(Axis(node.value, position)) for node, position in nodes)
        local = (self._suggested.get(member) for member in members)
        return next(filter(None, chain(labels, local)), None)


def class_names(
    labels: Mapping[Root, str | None],
    partners: Mapping[Root, Root],
    shapes: Iterable[Sequence[Root]],
    kept: Container[Root] = (),
    reserved: Iterable[str] = (),
) -> dict[Root, str]:
    """Name each class after its label, or else number it. Return them outermost first.

    `partners` gives the class of a self-mapping's axis for that of its loop, and `shapes` the
    classes of each tensor. A class that is `kept` has its label unchanged, even a `reserved` one.
    """
    labels, names = dict(labels), dict[Root, str]()
    for recomputed, original in partners.items():
        labels[recomputed] = labels[recomputed] or labels[original]
    partners = {**partners, **{original: recomputed for recomputed, original in partners.items()}}
    given, taken = set(labels.values()), set(reserved)
    numbers = (f"c{n}" for n in count() if f"c{n}" not in given)
    for root in _ordered(shapes, list(labels)):
        label = labels[root] or names.get(partners.get(root, root)) or next(numbers)
        names[root] = label if root in kept else fresh_name(label, taken)
        taken.add(names[root])
    return names


def _ordered(shapes: Iterable[Sequence[Root]], roots: list[Root]) -> Iterator[Root]:
    """An order that every tensor's axes keep, if there is one; else that of the earlier tensors."""
    number = {root: n for n, root in enumerate(roots)}
    inner: list[set[int]] = [set() for _ in roots]
    for shape in shapes:
        for outer, following in pairwise(number[root] for root in shape):
            inner[outer].add(following)
    waiting = Counter(n for followers in inner for n in followers)
    ready, done = [n for n in range(len(roots)) if not waiting[n]], set[int]()
    unseen = (n for n in range(len(roots)) if n not in done)
    while len(done) < len(roots):
        current = heapq.heappop(ready) if ready else next(unseen)
        if current in done:
            continue
        done.add(current)
        yield roots[current]
        for following in inner[current]:
            waiting[following] -= 1
            if not waiting[following]:
                heapq.heappush(ready, following)
