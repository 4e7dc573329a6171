"""PyTorch's tensors, among other values and as numpy arrays."""

from collections.abc import Sequence
from typing import Any

import ml_dtypes
import torch
from torch import Tensor
from torch.fx.node import map_aggregate

from autosched.ir.dtypes import Array, signless


def tensors_in(nested: Any) -> list[Tensor]:
    found: list[Tensor] = []
    map_aggregate(nested, lambda x: found.append(x) if isinstance(x, Tensor) else None)
    return found


def with_tensors(nested: Any, tensors: Sequence[Tensor]) -> Any:
    """Return the same tuples, lists and dicts, with other tensors in place of theirs."""
    given = iter(tensors)
    return map_aggregate(nested, lambda x: next(given) if isinstance(x, Tensor) else x)


def as_numpy(tensor: Tensor) -> Array:
    tensor = tensor.detach().cpu().contiguous()
    if tensor.dtype == torch.bfloat16:
        return tensor.view(torch.int16).numpy().view(ml_dtypes.bfloat16)
    return signless(tensor.numpy())
