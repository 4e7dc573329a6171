"""Finding ops of a kind quickly.

xDSL's ops are abstract base classes, for which a failing `isinstance` is slow, and its `walk`
passes each op up through a generator for each level. Together they took a third of a trial.
"""

from types import UnionType
from typing import Any

from xdsl.ir import Operation


class Kinds(dict[type, bool]):
    """`kinds[type(op)]` is `isinstance(op, classes)`."""

    def __init__(self, classes: type | UnionType) -> None:
        super().__init__()
        self._classes = classes

    def __missing__(self, key: type) -> bool:
        self[key] = issubclass(key, self._classes)
        return self[key]

    def within(self, scope: Operation) -> list[Any]:
        """The ops of these kinds, `scope` included, in the order in which they are printed."""
        found: list[Operation] = []
        self._collect(scope, found)
        return found

    def _collect(self, op: Operation, found: list[Operation]) -> None:
        if self[type(op)]:
            found.append(op)
        for region in op.regions:
            inner = region.first_block and region.first_block.first_op
            while inner is not None:
                if inner.regions:
                    self._collect(inner, found)
                elif self[type(inner)]:
                    found.append(inner)
                inner = inner.next_op


ops_in = Kinds(Operation).within
"""What `list(scope.walk())` gives."""
