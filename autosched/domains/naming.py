"""The classes of a graph in one inferred order, and names for them, its tensors and its ops."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import chain, count, pairwise

from xdsl.ir import BlockArgument

from autosched.domains.classes import Axis, classes_of, label_of
from autosched.domains.graph import Domain, Graph, Node, Site
from autosched.domains.rules import LoopRule, Relation
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.text.mlir import op_name


class Names:
    """An op that becomes a compute has that compute's name."""

    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.members: dict[str, list[Domain]] = {}
        """The classes by name, outermost first."""
        self._classes: dict[Domain, str] = {}
        self._owners: dict[Node | Site, str] = {}
        self._taken = Counter[str]()
        self.broadcast = {
            graph.exact.find(edge.sources[0])
            for edge in graph.edges
            if edge.relation == Relation.BROADCAST
        }
        """The roots of the classes whose unit axes stand for others."""
        self._local = {
            domain: found.name
            for site in graph.sites
            if isinstance(site.op, ComputeOp)
            for domain, found in zip(site.domains, classes_of(site.op), strict=True)
        }
        """What steps call the classes of hand-written computes."""
        self._name_owners()
        sets = {graph.exact.find(members[0]): members for members in graph.exact.sets()}
        labels = {root: self._label(members) for root, members in sets.items()}
        for found in graph.self_mappings:
            root = graph.exact.find(found.loop)
            labels[root] = labels[root] or labels[graph.exact.find(found.axis)]
        given = set(labels.values())
        numbers = (f"c{n}" for n in count() if f"c{n}" not in given)
        twins = {graph.exact.find(m.loop): graph.exact.find(m.axis) for m in graph.self_mappings}
        twins |= {original: recomputed for recomputed, original in twins.items()}
        for root in _ordered(graph, list(sets)):
            label = labels[root] or self._classes.get(twins.get(root, root)) or next(numbers)
            while label in self.members:
                label += "'"
            self._classes[root], self.members[label] = label, sets[root]

    def of(self, owner: Node | Site) -> str:
        return self._owners[owner]

    def class_of(self, domain: Domain) -> str:
        return self._classes[self.graph.exact.find(domain)]

    def classes_of(self, owner: Node | Site) -> list[str]:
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
        for number, node in enumerate(self.graph.nodes):
            value = node.value
            default = f"arg{value.index}" if isinstance(value, BlockArgument) else f"t{number}"
            name = (
                f"{self.of(node.original)}'" if node.original else f"%{value.name_hint or default}"
            )
            self._owners[node] = self._unique(name)

    def _label(self, members: list[Domain]) -> str | None:
        nodes = ((d.owner, d.position) for d in members if isinstance(d.owner, Node))
        labels = (label_of(Axis(node.value, position)) for node, position in nodes)
        local = (self._local.get(member) for member in members)
        return next(filter(None, chain(labels, local)), None)


def _ordered(graph: Graph, roots: list[Domain]) -> Iterator[Domain]:
    """An order that every tensor's axes keep, if there is one; else that of the earlier tensors."""
    number = {root: n for n, root in enumerate(roots)}
    inner: list[set[int]] = [set() for _ in roots]
    for node in graph.nodes:
        for outer, following in pairwise(number[graph.exact.find(d)] for d in node.domains):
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
