"""Spaces as bytes, from which another process has them without analysing their IR again."""

import re
from collections.abc import Sequence
from functools import cache, cached_property
from inspect import getmembers_static
from io import BytesIO
from pickle import DEFAULT_PROTOCOL, Pickler, Unpickler, UnpicklingError
from typing import Any

from xdsl.ir import IRNode, SSAValue

from autosched.space.program_space import ProgramSpace

_PLAIN_MODULES = re.compile(
    r"autosched\.(space|machines\.\w+\.space|schedule|targets|domains|ir\.(analysis|dialect))\.\w+"
)
"""Their classes only hold data and compute. Run folders are passed around, so no other loads."""


def as_bytes(spaces: Sequence[ProgramSpace], outside: Sequence[object]) -> bytes:
    """`outside` holds what the reader has already: the functions, the machine and its target."""
    _Writer(file := BytesIO(), outside).dump(list(spaces))
    return file.getvalue()


def from_bytes(content: bytes, outside: Sequence[object]) -> list[ProgramSpace]:
    """Raises UnpicklingError if the content names anything but our own plain classes."""
    return _Reader(BytesIO(content), outside).load()


class _Writer(Pickler):
    def __init__(self, file: BytesIO, outside: Sequence[object]) -> None:
        super().__init__(file)
        self._numbers = {id(x): number for number, x in reversed([*enumerate(outside)])}
        self._first_free = len(outside)

    def persistent_id(self, obj: Any) -> int | None:
        """A summary tells its arrays and loops apart by their IR, and never looks into that."""
        if isinstance(obj, SSAValue | IRNode):
            return self._numbers.setdefault(id(obj), self._first_free + len(self._numbers))
        return self._numbers.get(id(obj))

    def reducer_override(self, obj: Any) -> Any:
        """Leave out the cached properties, of which the trees hold closures."""
        if not (cached := _left_out(type(obj))):
            return NotImplemented
        make, arguments, state, *_ = obj.__reduce_ex__(DEFAULT_PROTOCOL)
        return make, arguments, {name: x for name, x in state.items() if name not in cached}


class _Reader(Unpickler):
    def __init__(self, file: BytesIO, outside: Sequence[object]) -> None:
        super().__init__(file)
        self._objects = dict(enumerate(outside))

    def persistent_load(self, pid: int) -> object:
        return self._objects.setdefault(pid, object())

    def find_class(self, module: str, name: str) -> type:
        if _PLAIN_MODULES.fullmatch(module):
            found = super().find_class(module, name)
            if isinstance(found, type) and found.__module__ == module:
                return found
        raise UnpicklingError(f"{module}.{name} is no part of a space")


@cache
def _left_out(kind: type) -> set[str]:
    """Return the cached properties of a class, unless it says itself what is stored."""
    if kind.__reduce__ is not object.__reduce__:
        return set()
    return {name for name, _ in getmembers_static(kind, lambda x: isinstance(x, cached_property))}
