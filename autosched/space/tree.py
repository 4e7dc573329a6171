"""A space as a decision tree, which is counted without being listed and built as it is walked."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

from autosched.store.trial import Parameters

Option = int | str | bool
Picker = Callable[[str, list[Option], list[int]], int]
"""Given a decision's name, its options and the points under each, the index of one."""


@dataclass(frozen=True)
class Choice:
    name: str
    size: int
    expand: Callable[[], Mapping[Option, Tree]]

    @cached_property
    def options(self) -> Mapping[Option, Tree]:
        return self.expand()


@dataclass(frozen=True)
class Product:
    """Independent trees, decided one after another, with a prefix before their names."""

    parts: tuple[Tree, ...] = ()
    prefix: str = ""

    @cached_property
    def size(self) -> int:
        size = 1
        for part in self.parts:
            size *= part.size
        return size


Tree = Choice | Product
DONE = Product()


def choice(name: str, options: Mapping[Option, Tree]) -> Choice:
    """Options with no point under them are left out, so no walk meets a dead end."""
    legal = {option: tree for option, tree in options.items() if tree.size}
    return Choice(name, sum(tree.size for tree in legal.values()), lambda: legal)


def trie(names: Sequence[str], rows: Sequence[tuple[Sequence[Option], Tree]]) -> Tree:
    """One decision for each name, such that the options form one of the rows; then its tree."""
    if not names:
        return rows[0][1] if rows else choice("", {})

    def expand() -> dict[Option, Tree]:
        grouped: dict[Option, list[tuple[Sequence[Option], Tree]]] = {}
        for values, tree in rows:
            if tree.size:
                grouped.setdefault(values[0], []).append((values[1:], tree))
        return {option: trie(names[1:], grouped[option]) for option in sorted(grouped)}

    return Choice(names[0], sum(tree.size for _, tree in rows), expand)


def walk(tree: Tree, pick: Picker, later: int = 1, prefix: str = "") -> Parameters:
    """One point. `later` is the number of ways to make the decisions that follow this tree."""
    if isinstance(tree, Choice):
        options = list(tree.options)
        sizes = [subtree.size * later for subtree in tree.options.values()]
        option = options[pick(prefix + tree.name, options, sizes)]
        return {prefix + tree.name: option} | walk(tree.options[option], pick, later, prefix)
    point: Parameters = {}
    remaining = tree.size
    for part in tree.parts:
        remaining //= part.size
        point |= walk(part, pick, later * remaining, prefix + tree.prefix)
    return point


def nearest(tree: Tree, wanted: Parameters) -> Parameters:
    """The point that takes the wanted option wherever it has it, and else the first."""

    def pick(name: str, options: list[Option], _: list[int]) -> int:
        return options.index(wanted[name]) if wanted.get(name) in options else 0

    return walk(tree, pick)


def points_of(tree: Tree, prefix: str = "") -> Iterator[Parameters]:
    """All of them, for a tree that is small."""
    if isinstance(tree, Choice):
        for option, subtree in tree.options.items():
            yield from ({prefix + tree.name: option} | rest for rest in points_of(subtree, prefix))
        return
    for parts in product(*(points_of(part, prefix + tree.prefix) for part in tree.parts)):
        yield {name: option for part in parts for name, option in part.items()}
