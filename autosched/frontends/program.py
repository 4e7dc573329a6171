"""What a front end gives: a function, and the constant data that is kept out of its IR."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp

from autosched.ir.dtypes import Array


@dataclass(frozen=True)
class Program:
    function: func.FuncOp
    constants: Mapping[str, Array] = field(default_factory=dict[str, Array])
    """The values of the function's last arguments, in order, by the names that the file gave."""
    notes: Mapping[str, Any] = field(default_factory=dict[str, Any])
    """What the file says besides the computation, for `result.json`."""
    inline: frozenset[str] = frozenset()
    """The constants that stood in the text of an MLIR file."""
    module: ModuleOp | None = None
    """That file, which may hold a schedule too."""
