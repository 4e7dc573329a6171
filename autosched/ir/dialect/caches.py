"""The marks of a resident argument to which each call adds rows, such as a KV cache."""

from typing import NamedTuple

from xdsl.dialects.builtin import I64, DenseArrayBase
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.hints import isa

from autosched.ir.dense import i64_array
from autosched.ir.dialect.effects import mark_of

CACHE = "cnm.cache"
"""On an argument: the three numbers of a `Cache`."""
KEEPS_PURE = "cnm.keeps_pure"
"""On the copy of a cache that a call updates and returns. A runtime would update it in place."""


class Cache(NamedTuple):
    added: int
    tokens: int
    """A call writes `added` of so many tokens."""
    is_summed: bool
    """Whether its reader sums over the tokens, as that of the values does."""

    @property
    def share(self) -> float:
        return self.added / self.tokens

    def as_attribute(self) -> Attribute:
        return i64_array((self.added, self.tokens, int(self.is_summed)))


def cache_of(argument: SSAValue) -> Cache | None:
    """Return an argument's mark as a cache, if it has one. Raise ValueError if it is malformed."""
    if (mark := mark_of(argument, CACHE)) is None:
        return None
    match list(mark.get_values()) if isa(mark, DenseArrayBase[I64]) else []:
        case [added, tokens, is_summed] if 0 < added <= tokens and is_summed in (0, 1):
            return Cache(added, tokens, bool(is_summed))
        case _:
            raise ValueError(f"{CACHE} must be array<i64: added tokens, all tokens, 0 or 1>")
