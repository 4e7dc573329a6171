"""Noticing that a caller's array has changed, without reading all of a large one."""

from weakref import WeakValueDictionary

import numpy as np

from autosched.ir.dtypes import Array

_MAX_COMPARED_BYTES = 128 * 1024
_SAMPLES = 256


class _WriteLock:
    """Keeps an array that owns its memory, and some views of it, read-only while it lives."""

    def __init__(self, owner: Array) -> None:
        self._owner = owner
        self._locked: dict[int, Array] = {}
        self._times = 0

    def lock(self, view: Array) -> int:
        """Return a count, which grows whenever the memory is found writable."""
        for array in (self._owner, view):
            if array.flags.writeable:
                array.flags.writeable = False
                self._locked[id(array)] = array
                self._times += 1
        return self._times

    def __del__(self) -> None:
        # numpy lets a view become writable only after its owner.
        if id(self._owner) in self._locked:
            self._owner.flags.writeable = True
            for array in self._locked.values():
                array.flags.writeable = True


_locks = WeakValueDictionary[int, _WriteLock]()
"""By the owner's id. All who watch an array share its lock, so that each learns of an unlocking."""


class Watch:
    """A small array is compared in full. A large one is read-only for as long as it is watched."""

    def __init__(self, array: Array) -> None:
        self._array = owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        # Memory that is not numpy's cannot be locked, but that of `bytes` never changes.
        is_lockable = owner.flags.owndata or isinstance(owner.base, bytes)
        self._lock: _WriteLock | None = None
        if array.nbytes > _MAX_COMPARED_BYTES and is_lockable:
            self._lock = _locks.setdefault(id(owner), _WriteLock(owner))
        self._seen = self._state()

    def is_unchanged(self, array: Array) -> bool:
        return array is self._array and self._state() == self._seen

    def _state(self) -> tuple[object, ...]:
        array = self._array
        if self._lock is None:
            return array.shape, array.dtype, array.tobytes()
        # A view that is older than the lock can still write. The sample notices most such writes.
        sample = array.flat[:: array.size // _SAMPLES | 1]
        return array.shape, array.dtype, sample.tobytes(), self._lock.lock(array)
