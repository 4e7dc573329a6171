"""Holding each buffer of a call only while it is needed, for programs with many large ones."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.ir import Operation

from autosched.backend.elements import Scope
from autosched.backend.values import Action, Frame
from autosched.backend.vectorization import absorbed_by
from autosched.ir.analysis.views import root_of
from autosched.ir.dialect.cnm import SETUP
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dtypes import is_shaped

Storages = Mapping[object, tuple[int, np.dtype[Any]]]


class Lifetimes:
    """The first and the last of a function's own ops that use each storage."""

    def __init__(self, ops: Sequence[Operation], scope: Scope, storages: Storages) -> None:
        """`ops` end with the return, which keeps its operands, as set-up does."""
        self._storages, self.lasting = storages, set[object]()
        self._starting: dict[Operation, list[object]] = {op: [] for op in ops}
        self._ending: dict[Operation, list[object]] = {op: [] for op in ops}
        spans: dict[object, list[Operation]] = {}
        for op in ops:
            for key in (key for key in _used_by(op, scope) if key in storages):
                spans.setdefault(key, [op, op])[1] = op
                if SETUP in op.attributes or op is ops[-1]:
                    self.lasting.add(key)
        live = self.peak_bytes = 0
        for key, (first, last) in spans.items():
            if key not in self.lasting:
                self._starting[first].append(key)
                self._ending[last].append(key)
        for op in ops:
            live += self._bytes(self._starting[op])
            self.peak_bytes = max(self.peak_bytes, live)
            live -= self._bytes(self._ending[op])
        self.peak_bytes += self._bytes(list(self.lasting))

    def _bytes(self, keys: Sequence[object]) -> int:
        return sum(size * dtype.itemsize for size, dtype in map(self._storages.__getitem__, keys))

    def around(self, op: Operation, actions: Sequence[Action]) -> Action:
        """Return an op's actions as one, which also allocates and frees."""
        starting, ending = self._starting[op], self._ending[op]
        # A scalar is a value that later ops read, and is no temporary array.
        has_temporaries = all(is_shaped(value.type) for value in op.results)

        def run(frame: Frame) -> None:
            for key in starting:
                frame[key] = np.zeros(*self._storages[key])
            known = len(frame)
            for action in actions:
                action(frame)
            while has_temporaries and len(frame) > known:
                frame.popitem()
            for key in ending:
                del frame[key]

        return run


def _used_by(op: Operation, scope: Scope) -> Iterator[object]:
    for value in (value for inner in (*op.walk(), *absorbed_by(op)) for value in inner.operands):
        for root in (root_of(value), origin_of(value)):
            if memory := scope.memories.get(root):
                yield memory.storage
