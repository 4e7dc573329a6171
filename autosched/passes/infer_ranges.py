"""Writing on each allocation the range of its values, where they fit a narrower type."""

from xdsl.dialects import func, memref
from xdsl.dialects.builtin import DenseArrayBase, i64

from autosched.domains.value_ranges import held_ranges
from autosched.ir.analysis.memo import read_only
from autosched.ir.dialect.ranges import (
    RANGE,
    as_attribute,
    narrowest,
    promise_of,
    why_not_range,
)
from autosched.ir.dtypes import dtype_of
from autosched.ir.text.mlir import error_at


@read_only()
def infer_ranges(function: func.FuncOp) -> None:
    """Mark each allocation of the host whose values fit a narrower type."""
    _check_promises(function)
    allocations = [op for op in function.walk() if isinstance(op, memref.AllocOp)]
    for op in allocations:
        op.attributes.pop(RANGE, None)
    held = held_ranges(function)
    for op in allocations:
        ends = held.get(op.memref)
        if (
            ends
            and op.parent is function.body.block
            and narrowest(ends, dtype_of(op.memref.type).itemsize)
        ):
            op.attributes[RANGE] = as_attribute(ends)


def _check_promises(function: func.FuncOp) -> None:
    for number, marks in enumerate(function.arg_attrs or ()):
        if (mark := marks.data.get(RANGE)) is not None:
            is_integers = isinstance(mark, DenseArrayBase) and mark.elt_type == i64
            ends = list(promise_of(function.args[number]) or ()) if is_integers else []
            if reason := why_not_range(ends, function, number):
                raise error_at(
                    function, f"{RANGE} of argument {number}, as array<i64: …>: {reason}"
                )
