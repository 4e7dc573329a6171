"""The code behind the ops that a leaf has no instruction for: what is inlined, and what is called.

`routines.csv` has a row for each such op and for each math routine of the exported C. It is counted
with the RISC-V stand-in for the DPU's compiler, by `experiments/routine_sizes.py`.
"""

import csv
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from xdsl.dialects.builtin import i64
from xdsl.ir import Operation

from autosched.ir.dtypes import INDEX

TABLE = Path(__file__).with_name("routines.csv")


class Routine(NamedTuple):
    """A function of the binary, or the code that stands inline for one op."""

    instructions: int
    callees: frozenset[str]


_RUNTIME: Mapping[str, tuple[int, str]] = {
    "__mulsi3": (40, ""),
    "__muldi3": (123, ""),
    "__udiv32": (42, ""),
    "__div32": (32, "__udiv32"),
    "__udiv64": (60, ""),
    **dict.fromkeys(("__divsi3", "__modsi3"), (6, "__div32")),
    **dict.fromkeys(("__udivsi3", "__umodsi3"), (6, "__udiv32")),
    **dict.fromkeys(("__divdi3", "__moddi3"), (30, "__udiv64")),
    **dict.fromkeys(("__udivdi3", "__umoddi3"), (6, "__udiv64")),
    "__addsf3": (125, ""),
    "__adddf3": (300, ""),
    "__subsf3": (6, "__addsf3"),
    "__subdf3": (8, "__adddf3"),
    "__mulsf3": (96, "__muldi3"),
    "__muldf3": (260, "__muldi3"),
    "__divsf3": (140, "__muldi3 __mulsi3"),
    "__divdf3": (290, "__muldi3"),
    **{f"__{test}sf2": (20, "") for test in ("eq", "ne", "lt", "le", "gt", "ge", "unord")},
    **{f"__{test}df2": (30, "") for test in ("eq", "ne", "lt", "le", "gt", "ge", "unord")},
    "__extendsfdf2": (45, ""),
    "__truncdfsf2": (65, ""),
    **{f"__fix{sign}{type}si": (25, "") for sign in ("", "uns") for type in ("sf", "df")},
    **{f"__float{sign}si{type}": (40, "") for sign in ("", "un") for type in ("sf", "df")},
    **dict.fromkeys(("__floatdisf", "__floatundisf"), (90, "")),
    "__floatdidf": (20, "__adddf3 __floatsidf __muldf3"),
    "__floatundidf": (20, "__adddf3"),
    "__fixunsdfdi": (35, "__adddf3 __fixunsdfsi __floatunsidf __ledf2 __muldf3"),
    "__fixunssfdi": (35, "__adddf3 __extendsfdf2 __fixunsdfsi __floatunsidf __lesf2 __muldf3"),
    "__fixdfdi": (25, "__fixunsdfdi __ltdf2"),
    "__fixsfdi": (25, "__fixunssfdi __ltsf2"),
    "memset": (45, ""),
}
"""The instructions and the callees of the SDK's routines. The integer multiplies, and the `f32` add
and multiply, are counted in the output of the DPU's compiler. It needs 0.55 times the stand-in's
instructions for the last two, so the other float routines are taken at 0.6 times or more. The
divisions of integers are estimated from their source."""


def key_of(op: Operation) -> str:
    """Return the name of an op's row, such as `arith.fptosi f32 i8`."""
    types = (*op.operand_types, *op.result_types)
    return " ".join([op.name, *dict.fromkeys(str(i64 if x == INDEX else x) for x in types)])


def inline_code(op: Operation) -> Routine:
    """Return the code of an op on floats, or of a division or power of integers."""
    return _table()[key_of(op)]


@cache
def linked(called: frozenset[str]) -> frozenset[str]:
    """Return these routines and all that they call."""
    return called.union(*(linked(_table()[name].callees) for name in called))


@cache
def linked_instructions(called: frozenset[str]) -> int:
    """Return what calls of these routines add to a binary, which holds each routine once."""
    return sum(_table()[name].instructions for name in linked(called))


@cache
def call_depth(called: frozenset[str]) -> int:
    """Return the frames in the deepest chain of calls that starts at one of these routines."""
    return max((1 + call_depth(_table()[name].callees) for name in called), default=0)


@cache
def _table() -> dict[str, Routine]:
    with TABLE.open(encoding="utf-8", newline="") as file:
        rows = {x["name"]: (int(x["instructions"]), x["callees"]) for x in csv.DictReader(file)}
    return {
        name: Routine(instructions, frozenset(callees.split()))
        for name, (instructions, callees) in {**_RUNTIME, **rows}.items()
    }
