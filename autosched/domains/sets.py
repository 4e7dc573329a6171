"""Union-find, from which every kind of class is made."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class DisjointSets(Generic[T]):
    """Sets that keep the order in which their members were first seen."""

    def __init__(self, members: Iterable[T] = ()) -> None:
        self._parent = {member: member for member in members}

    def find(self, member: T) -> T:
        parent = self._parent
        parent.setdefault(member, member)
        while parent[member] != member:
            parent[member] = parent[parent[member]]
            member = parent[member]
        return member

    def union(self, first: T, second: T) -> None:
        root = self.find(first)
        self._parent[self.find(second)] = root

    def sets(self) -> list[list[T]]:
        grouped: dict[T, list[T]] = {}
        for member in list(self._parent):
            grouped.setdefault(self.find(member), []).append(member)
        return list(grouped.values())
