"""Union-find, from which every kind of class is made."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

from xdsl.utils.disjoint_set import DisjointSet

T = TypeVar("T", bound=Hashable)


class DisjointSets(DisjointSet[T]):
    """xDSL's disjoint sets, which here also take new members on first use, and can be listed."""

    def __init__(self, members: Iterable[T] = ()) -> None:
        self._members = dict.fromkeys(members)
        super().__init__(list(self._members))

    def find(self, value: T) -> T:
        if value not in self._members:
            self._members[value] = None
            self.add(value)
        return super().find(value)

    def union_left(self, lhs: T, rhs: T) -> bool:
        return super().union_left(self.find(lhs), self.find(rhs))

    @property
    def members(self) -> Iterable[T]:
        """In the order in which they were first seen."""
        return self._members.keys()

    def sets(self) -> list[list[T]]:
        """List the sets and their members, in the order in which they were first seen."""
        grouped: dict[T, list[T]] = {}
        for member in self._members:
            grouped.setdefault(self.find(member), []).append(member)
        return list(grouped.values())
