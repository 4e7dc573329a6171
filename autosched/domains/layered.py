"""The classes of a function with static shapes, for which each distinct layer is analysed once.

They are exactly the classes of the function's `Graph`. A layer that equals an earlier one, and
meets the same context, has the same effect. So only its outer classes are joined again.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from autosched.domains.axes import Axis, label_of
from autosched.domains.graph import is_uniform
from autosched.domains.layer_graph import Classes, Context, Effect, LayerGraph, Regrouping
from autosched.domains.naming import class_names
from autosched.domains.repeated_layers import Layer, layers_in
from autosched.domains.sets import DisjointSets
from autosched.ir.dtypes import is_shaped, shape_of


class LayeredClasses:
    """Its classes are numbered in the order of their appearance."""

    def __init__(self, function: func.FuncOp) -> None:
        self.tensors: dict[SSAValue, Classes] = {}
        self.loops: dict[Operation, Classes] = {}
        """Every op that the graph has. Those that are no loop nests have no classes."""
        self._sets, self._sizes = DisjointSets[int](), list[int]()
        self._apart: list[set[Classes]] = []
        """For each root, the classes of the tensors and ops that have a domain in it."""
        self._shapes, self._self_mappings = set[Classes](), list[Classes]()
        self._labels: list[tuple[int, str]] = []
        self._regroupings = defaultdict[int, dict[Hashable, Regrouping]](dict)
        """Each is filed under the latest of its sources, since the earliest have very many."""
        self._effects = defaultdict[tuple[int, Context], list[Effect]](list)
        for argument in function.args:
            if is_shaped(argument.type):
                self._add_argument(argument)
        for layer in layers_in(function):
            self._add_layer(layer)

    def names(self) -> list[str]:
        """Return the name of each class, as `Names` gives it."""
        find = self._sets.find
        labels = dict[int, str | None].fromkeys(map(find, range(len(self._sizes))))
        labels |= {find(number): label for number, label in reversed(self._labels)}
        partners = {find(loop): find(axis) for loop, axis in self._self_mappings}
        names = class_names(labels, partners, map(self._roots, self._shapes))
        return [names[find(number)] for number in range(len(self._sizes))]

    def _add_argument(self, argument: SSAValue) -> None:
        self.tensors[argument] = classes = tuple(self._new(1) for _ in shape_of(argument.type))
        self._shapes.add(classes)
        self._keep_apart(classes)
        for axis, number in enumerate(classes):
            self._note_label(argument, axis, number)

    def _add_layer(self, layer: Layer) -> None:
        reached, context = self._context_of(layer)
        sizes, known = [self._sizes[root] for root in reached], self._effects[layer.kind, context]
        if not (effect := next((x for x in known if x.holds_for(sizes)), None)):
            known.append(effect := LayerGraph(layer, context, sizes).effect())
        self._apply(effect, layer, reached)

    def _context_of(self, layer: Layer) -> tuple[list[int], Context]:
        """Return the roots of the classes that a layer can reach, and what is known of those."""
        reached, numbers = list[int](), dict[int, int]()

        def reach(classes: Classes) -> Classes:
            for root in (roots := self._roots(classes)):
                if numbers.setdefault(root, len(reached)) == len(reached):
                    reached.append(root)
            return tuple(numbers[root] for root in roots)

        axes = [reach(self.tensors[x]) if x in self.tensors else is_uniform(x) for x in layer.given]
        regroupings, known = set[Regrouping](), -1
        while known < len(reached):  # A split or a merge may lead to a class of no given value.
            known = len(reached)
            for found in [x for root in reached for x in self._regroupings[root].values()]:
                if all(source in numbers for source in found.sources):
                    sources, targets = reach(found.sources), reach(found.targets)
                    regroupings.add(Regrouping(sources, found.factors, targets))
        sharing = defaultdict[Classes, list[int]](list)
        for number, root in enumerate(reached):
            for owner in self._apart[root]:
                sharing[owner].append(number)
        apart = frozenset(tuple(classes) for classes in sharing.values() if len(classes) > 1)
        return reached, Context(tuple(axes), apart, frozenset(regroupings))

    def _apply(self, effect: Effect, layer: Layer, reached: Sequence[int]) -> None:
        roots = [self._new(0) if own is None else reached[own] for own in effect.roots]
        for root, gained in zip(roots, effect.gained, strict=True):
            self._sizes[root] += gained
        for earlier, own in zip(reached, effect.joined, strict=True):
            if self._sets.union_left(root := roots[own], earlier):
                self._sizes[root] += self._sizes[earlier]
                self._apart[root] |= self._apart[earlier]
        owners = effect.shapes | {classes for _, classes in effect.loops}
        whole = {classes: _at(roots, classes) for classes in owners}
        for classes in whole.values():
            self._keep_apart(classes)
        values = layer.values
        self.tensors.update((values[n], whole[classes]) for n, classes in effect.tensors)
        self.loops.update((layer.nested[n], whole[classes]) for n, classes in effect.loops)
        self._shapes.update(whole[classes] for classes in effect.shapes)
        self._self_mappings += (_at(roots, pair) for pair in effect.self_mappings)
        for value, axis, own in effect.axes:
            self._note_label(values[value], axis, roots[own])
        for sources, factors, targets in effect.regroupings:
            found = Regrouping(_at(roots, sources), factors, _at(roots, targets))
            self._regroupings[max(found.sources)][found.sources, factors] = found

    def _new(self, size: int) -> int:
        self._sizes.append(size)
        self._apart.append(set())
        return len(self._sizes) - 1

    def _keep_apart(self, roots: Classes) -> None:
        for root in roots:
            self._apart[root].add(roots)

    def _note_label(self, value: SSAValue, axis: int, number: int) -> None:
        if label := label_of(Axis(value, axis)):
            self._labels.append((number, label))

    def _roots(self, classes: Iterable[int]) -> Classes:
        return tuple(map(self._sets.find, classes))


def _at(roots: Sequence[int], classes: Classes) -> Classes:
    return tuple(roots[number] for number in classes)
