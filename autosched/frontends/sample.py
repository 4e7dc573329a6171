"""One call of a model in PyTorch, against which its program is checked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autosched.ir.dtypes import Array
from autosched.reference.comparison import magnitude

TOLERANCE, HALF_TOLERANCE = 1e-3, 2e-2
"""PyTorch approximates its functions, and orders whole expressions in its own way."""


@dataclass(frozen=True)
class Sample:
    inputs: Sequence[Array]
    outputs: Sequence[Array]
    tolerances: Sequence[float]
    """The relative error that each output may have."""
    has_logits: bool = False
    """Whether the first output scores the next token."""


def relative_error(found: Array, wanted: Array) -> float:
    """Return the least tolerance under which two arrays of floats agree, where they are finite."""
    found, wanted = found.astype(np.float64), wanted.astype(np.float64)
    with np.errstate(all="ignore"):
        errors = np.abs(found - wanted) / (np.abs(wanted) + magnitude(wanted))
    return float(errors[np.isfinite(errors)].max(initial=0))
