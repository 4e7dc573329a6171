"""The model's instruction counts against a compiler's, and what tuning makes of a multiply-add.

python experiments/inner_loops.py [FOLDER]

FOLDER holds `upmem/instructions.csv`: what UPMEM's compiler emits for many small loops.
"""

import csv
from collections import defaultdict
from collections.abc import Mapping
from math import prod
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import lowered
from report import outside_file, publish, table

import autosched
from autosched import Schedule
from autosched.api.programs import target_of
from autosched.config.config import load_config
from autosched.config.workload import load_workload

EINSUMS = {
    "dot": "k,k->",
    "sum": "k->",
    "gemv": "ik,k->i",
    "gemm": "ik,jk->ij",
    "gemmkn": "ik,kj->ij",
}
ADD = """
from autosched import builder as b

def add(sizes, dtype):
    return b.tensor([sizes["k"]], dtype, axes="k") + b.tensor([sizes["k"]], dtype)
"""
INLINE = ("access", "integer", "loop", "pointer", "multiply_i8", "multiply_i16")
LENGTH = 4096
TUNED = {
    "i8 gemv 8192x8192": ("ik,k->i", {"i": 8192, "k": 8192}, {"dtype": "i8", "accumulate": "i32"}),
    "i8 gemm 1024³": (
        "ik,kj->ij",
        dict.fromkeys("ijk", 1024),
        {"dtype": "i8", "accumulate": "i32"},
    ),
    "i32 gemv 8192x8192": ("ik,k->i", {"i": 8192, "k": 8192}, {}),
    "the same, with `ranges` of 8 bits": (
        "ik,k->i",
        {"i": 8192, "k": 8192},
        {"ranges": {"arg0": [0, 49], "arg1": [0, 49]}},
    ),
}


def modelled(row: Mapping[str, str], folder: str) -> tuple[float, bool]:
    """Return the instructions an element, without routines, and whether a search takes the form."""
    rows, columns = map(int, row["tile"].split("x"))
    sizes = {"i": rows, "j": columns, "k": LENGTH}
    if row["kernel"] == "add":
        Path(folder, "add.py").write_text(ADD)
        workload, dims = {"python": f"{folder}/add.py:add", "sizes": sizes}, "k"
    else:
        einsum = EINSUMS[row["kernel"]]
        used = {name: size for name, size in sizes.items() if name in einsum}
        wide = "i64" if row["dtype"] == "i64" else "i32"
        workload, dims = (
            {"einsum": einsum, "sizes": used, "accumulate": wide},
            einsum.partition(">")[2],
        )
    config = load_config({"workload": workload | {"dtype": row["dtype"]}})
    schedule = Schedule()
    for dim in reversed(dims):
        schedule = schedule.peel_right(dim)
    for dim in dims.replace("k", ""):
        schedule = schedule.unroll(dim, sizes[dim])
    function = lowered(load_workload(config).function, schedule.unroll("k", int(row["unroll"])))
    (kernel,) = config.machine.lay_out(function).kernels.values()
    counts, values = kernel.code.counts, config.machine.values
    inline = sum(counts[f"{name}_cycles"] * values[f"{name}_cycles"] for name in INLINE)
    total = inline + counts["multiply_cycles"] * (values["multiply_cycles"] - 7)
    is_tile = rows * columns > 1
    is_taken = not (kernel.code.spills or (is_tile and kernel.code.routines))
    return total / prod(sizes.values()), is_taken and rows * columns <= 12 and rows <= 8


def against_the_compiler() -> list[str]:
    errors = defaultdict(list)
    with outside_file("upmem/instructions.csv").open() as file, TemporaryDirectory() as folder:
        for row in csv.DictReader(file):
            is_ours = row["form"] == "block" and row["kernel"] in (*EINSUMS, "add")
            if is_ours and row["dtype"] in ("i8", "i16", "i32", "i64"):
                instructions, is_taken = modelled(row, folder)
                kind = (
                    f"{row['kernel']} {row['dtype']}" if is_taken else "forms that no search takes"
                )
                errors[is_taken, kind].append(instructions / float(row["per_element"]) - 1)
    rows = [
        [kind, len(x), f"{median(map(abs, x)):.1%}", f"{min(x):+.0%} to {max(x):+.0%}"]
        for (_, kind), x in sorted(errors.items(), key=lambda item: (not item[0][0], item[0]))
    ]
    return [
        "## Instructions an element, modelled against compiled",
        "The rows are loops in the form that `export` writes for an unrolled nest, at several "
        "unroll factors and register tiles, as UPMEM's compiler emits them at `-O2`. The search "
        "takes no register tile that spills or holds a call.",
        table(["loop", "rows", "median error", "range of errors"], rows),
    ]


def tuned() -> list[str]:
    rows, target = [], target_of("upmem-rank")
    for name, (einsum, sizes, more) in TUNED.items():
        workload = {"einsum": einsum, "sizes": sizes, "resident": "arg0", **more}
        cycles = []
        for allow in (["split_reduction", "pad", "share"], None):
            config = {"workload": workload, "objective": "device", "verify": False}
            config |= {"space": {"allow": allow}} if allow else {}
            with TemporaryDirectory() as folder:
                result = autosched.tune(config, out=folder, trials=4, report=False)
            seconds = result.summary["best"]["device_breakdown"]["kernel_s"]
            dpu_cycles = seconds * target.costs["clock_mhz"].value * 1e6 * target.counts[1]
            cycles.append(f"{dpu_cycles / prod(sizes.values()):.2f}")
        factors = result.description["computes"]["op0"]["unroll"].items()
        rows.append([name, *cycles, ", ".join(f"{loop} x{factor}" for loop, factor in factors)])
    return [
        "## Modelled cycles a multiply-add",
        "The winner's kernel time on `upmem-rank`, with the matrix resident, over the "
        "multiply-adds of one DPU. It includes the launch and the DMAs.",
        table(
            ["workload", "without `unroll` and `narrow`", "default space", "unroll factors"], rows
        ),
    ]


if __name__ == "__main__":
    publish(__file__, "Inner loops", *against_the_compiler(), *tuned())
