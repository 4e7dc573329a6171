"""A space as a decision tree, which is built only where it is walked.

An option may turn out to have no point under it. A walk then takes the nearest one that has.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

from autosched.store.trial import Parameters

Option = int | str | bool
Picker = Callable[[str, list[Option], list[float]], int]
"""Given a decision's name, its options and their weights for sampling, the index of one."""

_PLAIN_SHARE = 0.85
"""A sample takes one of a decision's plain options this often."""


@dataclass(frozen=True, eq=False)
class Choice:
    name: str
    options: list[Option]
    expand: Callable[[Option], Tree]
    plain: Collection[Option] = ()
    """The options that a programmer would think of first, if only some are."""
    count: Callable[[], int] | None = None
    """Returns the size, where that is quicker than adding up the options' sizes."""
    _subtrees: dict[Option, Tree] = field(default_factory=dict[Option, "Tree"])

    def under(self, option: Option) -> Tree:
        if option not in self._subtrees:
            self._subtrees[option] = self.expand(option)
        return self._subtrees[option]

    @cached_property
    def size(self) -> int:
        return self.count() if self.count else sum(self.under(x).size for x in self.options)

    @cached_property
    def weights(self) -> list[float]:
        is_plain = [option in self.plain for option in self.options]
        plain, others = sum(is_plain), len(is_plain) - sum(is_plain)
        return [_PLAIN_SHARE / plain if x else (1 - _PLAIN_SHARE) / others for x in is_plain]


@dataclass(frozen=True)
class Product:
    """Independent trees, decided one after another, with a prefix before their names."""

    parts: tuple[Tree, ...] = ()
    prefix: str = ""
    count: Callable[[], int] | None = None
    """Returns the size, where that is quicker than multiplying the parts' sizes."""

    @cached_property
    def size(self) -> int:
        return self.count() if self.count else prod(part.size for part in self.parts)


Tree = Choice | Product
DONE = Product()
EMPTY = Choice("", [], lambda _: DONE)


def choice(name: str, options: Mapping[Option, Tree]) -> Choice:
    return Choice(name, list(options), options.__getitem__)


def trie(
    names: Sequence[str],
    rows: Sequence[tuple[Option, ...]],
    then: Callable[[tuple[Option, ...]], Tree],
    depth: int = 0,
) -> Tree:
    """One decision for each name, such that the options form one of the rows; `then` its tree."""
    if depth == len(names):
        return then(rows[0]) if rows else EMPTY

    def expand(option: Option) -> Tree:
        return trie(names, [row for row in rows if row[depth] == option], then, depth + 1)

    return Choice(names[depth], sorted({row[depth] for row in rows}), expand)


def points_of(tree: Tree, pick: Picker = lambda *_: 0, prefix: str = "") -> Iterator[Parameters]:
    """Yield all points. Each decision tries the picked option first, and then its neighbours."""
    if isinstance(tree, Choice):
        name, options = prefix + tree.name, tree.options
        for index in _outwards(pick(name, options, tree.weights), len(options)) if options else ():
            for rest in points_of(tree.under(options[index]), pick, prefix):
                yield {name: options[index]} | rest
        return
    walks, chosen = list[Iterator[Parameters]](), list[Parameters]()
    while True:  # An odometer, since a product can have more parts than Python's stack has room.
        for part in tree.parts[len(walks) :]:
            walks.append(points_of(part, pick, prefix + tree.prefix))
            if (first := next(walks[-1], None)) is None:
                return
            chosen.append(first)
        yield {name: option for part in chosen for name, option in part.items()}
        while walks and (following := next(walks[-1], None)) is None:
            del walks[-1], chosen[-1]
        if not walks:
            return
        chosen[-1] = following or {}  # pyright: ignore[reportPossiblyUnboundVariable]


def _outwards(start: int, count: int) -> Iterator[int]:
    yield start
    for distance in range(1, count):
        yield from (n for n in (start - distance, start + distance) if 0 <= n < count)


def walk(tree: Tree, pick: Picker) -> Parameters:
    """Return the point that is nearest to what `pick` asks for."""
    return next(points_of(tree, pick))


def sample(tree: Tree, generator: random.Random) -> Parameters:
    return walk(tree, lambda _, __, weights: generator.choices(range(len(weights)), weights)[0])


def nearest(tree: Tree, wanted: Parameters) -> Parameters:
    """Return the point that takes the wanted option wherever it has it.

    Elsewhere it takes the nearest number, or else the first option.
    """
    return walk(tree, lambda name, options, _: nearest_option(options, wanted.get(name)) or 0)


def nearest_option(options: Sequence[Option], wanted: Option | None) -> int | None:
    """Return the index of an option, or else that of the number that is nearest to it in ratio."""
    if wanted in options:
        return options.index(wanted)
    if type(wanted) is not int or type(options[0]) is not int:
        return None
    ratios = [max(int(option), wanted) / max(min(int(option), wanted), 1) for option in options]
    return ratios.index(min(ratios))


def decisions_of(tree: Tree, point: Parameters) -> dict[str, list[Option]] | None:
    """Return the options of each decision that a point makes, or None if it is not in the tree."""
    found: dict[str, list[Option]] = {}
    pending: list[tuple[Tree, str]] = [(tree, "")]
    while pending:
        node, prefix = pending.pop()
        if isinstance(node, Product):
            pending += [(part, prefix + node.prefix) for part in reversed(node.parts)]
        elif (option := point.get(prefix + node.name)) in node.options:
            found[prefix + node.name] = node.options
            pending.append((node.under(option), prefix))
        else:
            return None
    return found if len(found) == len(point) else None


def estimated_size(tree: Tree, probes: int) -> int:
    """Estimate the size by Knuth's method: random paths, each weighed by its options."""
    generator = random.Random(0)

    def probe(node: Tree) -> float:
        if isinstance(node, Product) or node.count or not node.options:
            return node.size
        return len(node.options) * probe(node.under(generator.choice(node.options)))

    return round(float(f"{sum(probe(tree) for _ in range(probes)) / probes:.2g}"))


def rough_size(tree: Tree) -> int:
    """Estimate the size from two random points. It builds nothing beside their paths."""
    generator = random.Random(0)
    paths = (decisions_of(tree, sample(tree, generator)) or {} for _ in range(2))
    return sum(prod(map(len, path.values())) for path in paths) // 2
