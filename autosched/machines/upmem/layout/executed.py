"""The mean instructions that an op executes, where its C is a routine or a short sequence.

`executed.csv` is counted in the output of the DPU's compiler. `docs/upmem.md` gives the
method. The column `integer` has an op's own instructions, without the steps of a division. Each
other column has those that it spends in the SDK's float routines of that kind.
"""

import csv
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import Operation

from autosched.ir.dtypes import INDEX, computed_in
from autosched.ir.scalars import constant_of

TABLE = Path(__file__).with_name("executed.csv")
_FLOAT_OPS = {"add": "arith.addf", "multiply": "arith.mulf", "divide": "arith.divf"}
_LARGEST_WHOLE_POWER = 32


def row_names(op: Operation) -> list[str]:
    """Return the rows that may describe an op, the closest first. Halves take those of `f32`."""
    types = (i32 if x == INDEX else computed_in(x) for x in (*op.operand_types, *op.result_types))
    words = [op.name, *dict.fromkeys(map(str, types))]
    if isinstance(op, arith.CmpfOp):
        words.insert(1, arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data])
    name = " ".join(words)
    if len(op.operands) != 2 or (constant := constant_of(op.operands[1])) is None:
        return [name]
    if op.name == "math.powf":
        is_whole = float(constant).is_integer() and 0 <= constant <= _LARGEST_WHOLE_POWER
        return [f"{name} whole", name] if is_whole else [name]
    is_shift = "div" in op.name or "rem" in op.name
    is_shift = is_shift and op.name.endswith("i") and is_power_of_two(int(constant))
    return [f"{name} {'shift' if is_shift else 'constant'}", name]


def is_power_of_two(number: int) -> bool:
    return number > 0 and number.bit_count() == 1


def instructions(*names: str) -> float:
    """Return all that the first row with one of these names executes."""
    return sum(_row(*names).values())


def in_software(op: Operation) -> dict[str, float]:
    """Return an op's instructions as integer ops and as float adds, multiplies and divisions."""
    row = _row(*row_names(op))
    return {f"{kind}_cycles": count / instructions_in(kind) for kind, count in row.items()}


def instructions_in(kind: str) -> float:
    """Return the instructions of one op of a kind, such as `f32_add`."""
    type, _, family = kind.partition("_")
    return instructions(f"{_FLOAT_OPS[family]} {type}") if family else 1


def _row(*names: str) -> Mapping[str, float]:
    return next(_table()[name] for name in names if name in _table())


@cache
def _table() -> dict[str, dict[str, float]]:
    with TABLE.open(encoding="utf-8", newline="") as file:
        rows = {row.pop("name"): row for row in csv.DictReader(file)}
    return {name: {kind: float(n) for kind, n in row.items() if n} for name, row in rows.items()}
