"""Count the code of each op and math routine of exported C, for the device layout's estimates.

python experiments/routine_sizes.py

It compiles them with the RISC-V stand-in, and rewrites `routines.csv` in
`autosched/machines/upmem/layout/`. Run it after a change to the C in `upmem/export/library/`.
"""

import csv
import re
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from xdsl.dialects import arith
from xdsl.ir import Operation

from autosched.ir.scalars import _FUNCTIONS
from autosched.ir.text.mlir import parse_module
from autosched.machines.upmem.export import stand_in
from autosched.machines.upmem.export.element_types import c_type
from autosched.machines.upmem.export.library.headers import routines_header
from autosched.machines.upmem.export.scalars import expression_of
from autosched.machines.upmem.layout.routines import TABLE, key_of

FLOATS, INTEGERS = ("bf16", "f16", "f32", "f64"), ("i1", "i8", "i16", "i32", "i64")
BINARY_MATH = ("math.atan2", "math.copysign", "math.powf", "math.ipowi")
MOVES_OF_A_CALL = 2
FRAME = re.compile(r"\bsp\b|^ret")
"""A wrapper's own prologue and epilogue, which an op inside a kernel does not have."""


def op_texts() -> Iterator[tuple[str, str, str]]:
    """Yield the types of `%a` and `%b`, and an op on them, for each op that may call a routine."""
    for name in sorted(_FUNCTIONS.keys() - {"arith.select", "math.fpowi"}):
        is_unary = name.startswith(("math.", "arith.negf")) and name not in BINARY_MATH
        on_integers = name.endswith("i") or name.startswith("math.ct")
        if not on_integers or re.search("div|rem|pow", name):
            for type in INTEGERS if on_integers else FLOATS:
                yield type, type, f"{name} {'%a' if is_unary else '%a, %b'} : {type}"
    for type in FLOATS:
        yield type, type, f"math.fma %a, %b, %a : {type}"
    for type, predicate in product(FLOATS, arith.CMPF_COMPARISON_OPERATIONS):
        yield type, type, f"arith.cmpf {predicate}, %a, %b : {type}"
    for real, whole in product(FLOATS, INTEGERS):
        yield real, whole, f"math.fpowi %a, %b : {real}, {whole}"
        for sign in "su":
            yield real, real, f"arith.fpto{sign}i %a : {real} to {whole}"
            yield whole, whole, f"arith.{sign}itofp %a : {whole} to {real}"
    for narrow, wide in product(FLOATS, FLOATS):
        if narrow[-2:] < wide[-2:]:
            yield narrow, narrow, f"arith.extf %a : {narrow} to {wide}"
            yield wide, wide, f"arith.truncf %a : {wide} to {narrow}"


def parsed(first: str, second: str, text: str) -> Operation:
    module = parse_module(f"func.func @f(%a: {first}, %b: {second}) {{\n%r = {text}\nreturn\n}}")
    return next(op for op in module.walk() if op.results)


def wrapper(name: str, op: Operation) -> str:
    names = "abc"[: len(op.operands)]
    parameters = ", ".join(f"{c_type(t).name} {names[n]}" for n, t in enumerate(op.operand_types))
    value = expression_of(op, names, has_libm=False)
    return f"{c_type(op.results[0].type).name} {name}({parameters}) {{ return {value}; }}"


def main() -> None:
    ops = {f"op_{number}": parsed(*text) for number, text in enumerate(op_texts())}
    code = "\n".join(wrapper(name, op) for name, op in ops.items())
    # The largest case counts: all that may be inlined is, and no routine knows its arguments.
    library = routines_header().replace("noinline, unused", "noinline, used")
    library = library.replace("static inline", "static inline __attribute__((always_inline))")
    with TemporaryDirectory() as scratch:
        (source := Path(scratch, "ops.c")).write_text(f"{library}\n{code}\n")
        # Like a DPU, RISC-V without its M extension calls routines to multiply and divide.
        functions = stand_in.compiled(source, "-march=rv32i")
    rows: dict[str, tuple[int, set[str]]] = {}
    for name, function in functions.items():
        size = len(function.instructions)
        if name in ops:
            name = key_of(ops[name])
            size = sum(not FRAME.search(line) for line in function.instructions)
            size += MOVES_OF_A_CALL * bool(function.callees)
        most, callees = rows.get(name, (0, set()))
        rows[name] = max(most, size), callees | function.callees
    with TABLE.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(("name", "instructions", "callees"))
        writer.writerows((name, n, " ".join(sorted(x))) for name, (n, x) in sorted(rows.items()))


if __name__ == "__main__":
    main()
