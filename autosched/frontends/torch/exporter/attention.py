"""The attention and the cache of one decode step, plugged into the interfaces of transformers."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, Cache, DynamicLayer

from autosched.frontends.torch.export_folder import DOMAIN

_NO_EFFECT = {"dropout", "is_causal", "position_ids", "use_cache", "output_attentions"}
"""The options that do not change the result for one new token, at inference."""


def attention_op(
    module: nn.Module,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    softcap: float | None = None,
    sliding_window: int | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    """Attend without copying the cache: the heads that share their keys are rows of one product.

    The new token sees the whole cache, so transformers makes no mask for this function.
    """
    options["attention_mask"] = attention_mask
    if unknown := [name for name, x in options.items() if x is not None and name not in _NO_EFFECT]:
        raise ValueError(f"its attention takes '{unknown[0]}', which is not supported")
    check_window(key.shape[-2] - 1, sliding_window)
    batch, heads, _, width = query.shape
    grouped = query.reshape(batch, key.shape[1], -1, width)
    scores = torch.einsum("bhgd,bhtd->bhgt", grouped, key)
    scores = scores * (width**-0.5 if scaling is None else scaling)
    if softcap is not None:
        scores = torch.tanh(scores / softcap) * softcap
    return (scores.softmax(-1) @ value).reshape(batch, 1, heads, -1), None


AttentionInterface.register(ATTENTION := DOMAIN, attention_op)


def check_window(context: int, window: int | None) -> None:
    if window and context >= window:
        raise ValueError(
            f"its attention slides over a window of {window:,} tokens, so its cache holds at most "
            f"{window - 1:,}; lower sizes.context to that"
        )


class StepCache(Cache):
    """A cache of `context` tokens in each layer, which notes the rows that a step adds."""

    def __init__(self, layers: int, context: int) -> None:
        self.entries = [CacheEntry(context) for _ in range(layers)]
        super().__init__(layers=list(self.entries))


class CacheEntry(DynamicLayer):
    def __init__(self, context: int) -> None:
        super().__init__()
        self._context = context
        self.past: list[Tensor] = []
        """The cached keys and values. If none are given, they are made without data."""
        self.new: list[Tensor] = []

    def get_seq_length(self) -> int:
        return self._context + bool(self.new)

    def update(
        self, key_states: Tensor, value_states: Tensor, *args: Any, **kwargs: Any
    ) -> tuple[Tensor, Tensor]:
        self.new += (new := [key_states, value_states])
        if not self._context:
            return key_states, value_states
        self.past = self.past or [
            x.new_empty((*x.shape[:-2], self._context, x.shape[-1])) for x in new
        ]
        keys, values = (torch.cat(parts, -2) for parts in zip(self.past, new, strict=True))
        return keys, values
