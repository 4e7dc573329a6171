"""The graph of one layer, and what it does to the classes that earlier layers have left."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from autosched.domains.graph import ArrayNode, Domain, Graph, Site
from autosched.domains.repeated_layers import Layer

T = TypeVar("T")

Classes = tuple[int, ...]


class Regrouping(NamedTuple):
    """The classes that a split by some factors has given, or a merge, which has no factors."""

    sources: Classes
    factors: tuple[int | None, ...]
    targets: Classes


class Context(NamedTuple):
    """All that a layer's graph can tell of the earlier classes, but for their sizes.

    The classes that it can reach are numbered from 0.
    """

    axes: tuple[Classes | bool, ...]
    """For each given value, its classes. If it has none so far, whether it holds one number."""
    apart: frozenset[Classes]
    """The classes of one tensor or op, no two of which may be joined."""
    regroupings: frozenset[Regrouping]


class Effect(NamedTuple):
    """What a layer adds to a context. Its classes are numbered anew, and its values and ops
    are given by their positions in the layer."""

    sizes: Sequence[int]
    """Those that the context's classes had."""
    joined: Classes
    """For each class of the context, the class that it has become a part of."""
    roots: list[int | None]
    """For each class, that of the context which is its root, if any."""
    gained: list[int]
    """For each class, its number of new domains."""
    tensors: list[tuple[int, Classes]]
    loops: list[tuple[int, Classes]]
    axes: list[tuple[int, int, int]]
    """The value, the axis and the class of each new axis, in the order of their appearance."""
    shapes: set[Classes]
    """The classes of each tensor, and of each copy that resolves a self-mapping."""
    self_mappings: list[Classes]
    """The classes of the loop and of the axis."""
    regroupings: list[Regrouping]

    def holds_for(self, sizes: Sequence[int]) -> bool:
        """The larger of two classes is the root of their union, so a root may well be larger."""
        return all(
            size == own or (size > own and self.roots[self.joined[number]] == number)
            for number, (size, own) in enumerate(zip(sizes, self.sizes, strict=True))
        )


class LayerGraph(Graph):
    """One domain stands for each class of the context."""

    def __init__(self, layer: Layer, context: Context, sizes: Sequence[int]) -> None:
        super().__init__(None)
        self._layer, self._earlier_sizes, outside = layer, sizes, Site(layer.ops[0], None)
        self._earlier = earlier = [Domain(outside, number) for number in range(len(sizes))]
        for domain, size in zip(earlier, sizes, strict=True):
            self._start_class(domain, set(), size)
        for classes in context.apart:
            for number in classes:
                self._owners[earlier[number]].add(classes)
        for value, classes in zip(layer.given, context.axes, strict=True):
            if isinstance(classes, tuple):
                self._ends(value)
                self._node_of[value] = node = ArrayNode(value)
                for number, domain in zip(classes, node.domains, strict=True):
                    self.exact.union_left(earlier[number], domain)
        for sources, factors, targets in context.regroupings:
            key = tuple(earlier[n] for n in sources), factors
            self._regroupings[key] = tuple(earlier[n] for n in targets)
        self._add_ops(layer.ops)

    def effect(self) -> Effect:
        roots = [self.exact.find(members[0]) for members in self.exact.sets()]
        numbers = _positions(roots)
        values, ops = _positions(self._layer.values), _positions(self._layer.nested)

        def classes(domains: Iterable[Domain]) -> Classes:
            return tuple(numbers[self.exact.find(domain)] for domain in domains)

        joined, gained = classes(self._earlier), [self._sizes[root] for root in roots]
        for number, size in zip(joined, self._earlier_sizes, strict=True):
            gained[number] -= size
        new, earlier = set(self.nodes), _positions(self._earlier)
        return Effect(
            sizes=self._earlier_sizes,
            joined=joined,
            roots=list(map(earlier.get, roots)),
            gained=gained,
            tensors=[(values[x.value], classes(x.domains)) for x in self.nodes if not x.original],
            loops=[(ops[site.op], classes(site.domains)) for site in self.sites],
            axes=[
                (values[x.owner.value], x.position, numbers[self.exact.find(x)])
                for x in self.exact.members
                if isinstance(x.owner, ArrayNode) and x.owner in new
            ],
            shapes={classes(node.domains) for node in self.nodes},
            self_mappings=[classes([x.loop, x.axis]) for x in self.self_mappings],
            regroupings=[
                Regrouping(classes(sources), factors, classes(targets))
                for (sources, factors), targets in self._regroupings.items()
                if all(source in numbers for source in sources)  # Only roots are looked up.
            ],
        )


def _positions(items: Iterable[T]) -> Mapping[T, int]:
    return {item: number for number, item in enumerate(items)}
