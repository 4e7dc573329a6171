"""Extent classes: the sizes that must be equal, whether they are known or not."""

from collections.abc import Hashable

from xdsl.ir import Operation

from autosched.domains.sets import DisjointSets
from autosched.errors import InputError
from autosched.ir.text.mlir import place_of


class Extents:
    def __init__(self) -> None:
        self.sets = DisjointSets[Hashable]()
        self._known: dict[Hashable, int] = {}
        self._blame: dict[Hashable, Operation] = {}
        """For a class that an op made known, that op."""

    def declare(self, member: Hashable, extent: int | None) -> None:
        """Give a member its extent, if that is known. It must not have been equated yet."""
        if extent is not None:
            self._known[self.sets.find(member)] = extent

    def extent(self, member: Hashable) -> int | None:
        return self._known.get(self.sets.find(member))

    def equate(self, first: Hashable, second: Hashable, op: Operation) -> None:
        """Join two classes, as `op` requires. Raises InputError if their extents differ."""
        roots = self.sets.find(first), self.sets.find(second)
        a, b = (self._known.get(root) for root in roots)
        if a is not None and b is not None and a != b:
            earlier = [r for r in roots if self._blame.get(r, op) is not op]
            held, wanted = (b, a) if roots[1] in earlier else (a, b)
            other = self._blame[earlier[-1]] if earlier else op
            raise InputError(
                f"{place_of(op)}: {op.name} needs an extent of {wanted} "
                f"where {other.name} at {place_of(other)} needs {held}"
            )
        blamed = next((self._blame[root] for root in roots if root in self._blame), None)
        self.sets.union_left(*roots)
        root, extent = self.sets.find(first), a if a is not None else b
        if extent is not None:
            self._known[root] = extent
            if blamed or a != b:
                self._blame[root] = blamed or op
