"""The marks that map a contraction onto multiply-accumulate units beside DRAM banks.

Like an unroll factor, they leave the kernel's loops as they are.
"""

from typing import Any, NamedTuple

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute, Operation

MAC = "cnm.mac"
"""On a compute or a launch: a dictionary of `MacMarks`."""

BUFFER, ACCUMULATORS, ROW = STATIONARY = ("buffer", "accumulators", "row")
"""What can stay in place while the rest changes."""

_LARGEST = 1 << 30


class MacMarks(NamedTuple):
    """Sizes are in elements. What is None is left to the target."""

    matrix: int | None = None
    """The input that lies in the banks. The other passes through the buffer."""
    chunk: int | None = None
    """The terms of one sum that lie side by side in a row."""
    batches: int = 1
    outputs: int = 1
    """A row holds a chunk for up to so many matrices of a batch, and outputs of each."""
    accumulators: int | None = None
    stationary: str = ACCUMULATORS
    piece: int | None = None
    """The most that one instruction writes into the buffer."""


def marks_of(kernel: Operation) -> MacMarks:
    """Read a kernel's marks. Raise ValueError if they are malformed, since users may type them."""
    marks = kernel.attributes.get(MAC, DictionaryAttr({}))
    if not isinstance(marks, DictionaryAttr):
        raise ValueError(f"{MAC} must be a dictionary")
    return MacMarks(**{name: _value(name, mark) for name, mark in marks.data.items()})


def _value(name: str, mark: Attribute) -> Any:
    match name, mark:
        case "stationary", StringAttr(data=word) if word in STATIONARY:
            return word
        case "matrix", IntegerAttr() if mark.value.data in (0, 1):
            return mark.value.data
        case "chunk" | "batches" | "outputs" | "accumulators" | "piece", IntegerAttr():
            if mark.value.data > 0:
                return mark.value.data
        case _:
            pass
    raise ValueError(f"{MAC} cannot have {name} = {mark}")


def add_marks(kernel: Operation, **marks: int | str) -> None:
    """Add to a kernel's marks. Raise ValueError for a size that is out of range."""
    for size in (x for name, x in marks.items() if name != "matrix" and isinstance(x, int)):
        if not 0 < size <= _LARGEST:
            raise ValueError(f"a size or a count must be from 1 to {_LARGEST:,}, not {size:,}")
    old = kernel.attributes.get(MAC)
    new = {
        k: StringAttr(x) if isinstance(x, str) else IntegerAttr(x, i64) for k, x in marks.items()
    }
    kept = old.data if isinstance(old, DictionaryAttr) else {}
    kernel.attributes[MAC] = DictionaryAttr({**kept, **new})
