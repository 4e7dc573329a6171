"""How near the backend comes to its floor, to the xDSL interpreter, and to its least memory."""

import tempfile
import tracemalloc
from math import prod

import numpy as np
from report import publish, table
from timing import ROUNDS, compiled, side_by_side
from xdsl.interpreter import Interpreter
from xdsl.interpreters import arith, linalg
from xdsl.interpreters.func import FuncFunctions
from xdsl.interpreters.shaped_array import ShapedArray
from xdsl.interpreters.utils.ptr import TypedPtr

import autosched
from autosched.config.config import load_config
from autosched.config.workload import Workload, load_workload
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import buffer_type
from autosched.ir.dialect.kernel import Allocation, tile_level
from autosched.ir.dtypes import bytes_of
from autosched.ir.text.mlir import parse_module
from autosched.lowering.lower import lower
from autosched.objectives.timing import timed
from autosched.reference.inputs import random_inputs
from autosched.schedule.schedule import Schedule, apply_schedule

MIB = 1 << 20
CASES = {
    "i32 gemv 4096x2048": ("ik,k->i", {"i": 4096, "k": 2048}, "i32", "upmem-rank", 0.75),
    "i32 gemm 8x1024x256": ("ik,kj->ij", {"i": 8, "k": 1024, "j": 256}, "i32", "upmem-rank", 0.75),
    "f32 gemm 512x512x512": ("ik,kj->ij", dict.fromkeys("ijk", 512), "f32", "upmem-rank", 0.75),
    "i32 dot 2^24": ("i,i->", {"i": 1 << 24}, "i32", "upmem-dimm", 0.9),
    "i32 gemv 1009x4099": ("ik,k->i", {"i": 1009, "k": 4099}, "i32", "upmem-dimm", 0.9),
}
SMALL = 32
MATRIX = f"memref<{SMALL}x{SMALL}xi32>"
SMALL_GEMM = f"""
func.func @gemm(%a: {MATRIX}, %b: {MATRIX}, %c: {MATRIX}) {{
  linalg.generic {{
    indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>,
                     affine_map<(i, j, k) -> (i, j)>],
    iterator_types = ["parallel", "parallel", "reduction"]}}
    ins(%a, %b : {MATRIX}, {MATRIX})
    outs(%c : {MATRIX}) {{
  ^bb0(%x: i32, %y: i32, %sum: i32):
    %product = arith.muli %x, %y : i32
    %next = arith.addi %sum, %product : i32
    linalg.yield %next : i32
  }}
  return
}}"""


def tuned(
    einsum: str, sizes: dict[str, int], dtype: str, target: str, occupancy: float
) -> tuple[Workload, autosched.Result]:
    config = {
        "workload": {"einsum": einsum, "sizes": sizes, "dtype": dtype},
        "target": target,
        "space": {"min_occupancy": occupancy},
    }
    with tempfile.TemporaryDirectory() as folder:
        result = autosched.tune(config, out=folder)
    assert not result.summary["trials"]["failed"]
    return load_workload(load_config(config)), result


def speed(workload: Workload, schedule: Schedule) -> list[str]:
    inputs, executable = random_inputs(workload.function, 0), compiled(workload, schedule)
    executable.setup(inputs)
    source, target = np.ones((2, executable.bytes_moved), np.uint8)
    times = side_by_side(
        {
            "tuned": lambda: executable(inputs),
            "numpy": lambda: workload.plain(inputs),
            "copy": lambda: np.copyto(target, source),
        }
    )
    return [
        f"{executable.bytes_moved / MIB:.1f}",
        *(f"{time * 1e3:.2f}" for time in times.values()),
        f"**{times['tuned'] / (times['numpy'] + times['copy']):.2f}x**",
        f"{times['tuned'] / times['numpy']:.2f}x",
    ]


def memory(workload: Workload, schedule: Schedule) -> list[str]:
    function = apply_schedule(workload.function, schedule)
    lower(function)
    allocations = [op for op in function.walk() if isinstance(op, cnm.AllocOp)]
    scattered = sum(buffer_type(op.result).total_bytes for op in allocations)
    staged = 0
    for launch in (op for op in function.walk() if isinstance(op, cnm.LaunchOp)):
        for tile in (op for op in launch.walk() if isinstance(op, Allocation)):
            holders = launch.hierarchy[: len(launch.hierarchy) - tile_level(launch, tile.memref)]
            staged += bytes_of(tile.memref.type) * prod(holders)
    executable = compiled(workload, schedule)
    tracemalloc.start()
    inputs = random_inputs(workload.function, 0)
    executable.setup(inputs)
    operands = sum(array.nbytes for array in (*inputs, *executable(inputs).values()))
    executable(inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f"{size / MIB:.1f}" for size in (peak, staged, scattered + 3 * operands)]


def against_interpreter() -> list[str]:
    workload, result = tuned("ik,kj->ij", dict.fromkeys("ijk", SMALL), "i32", "upmem-rank", 0.75)
    assert result.schedule is not None
    inputs = [x >> 24 for x in random_inputs(workload.function, 0)]
    executable = compiled(workload, result.schedule)
    executable.setup(inputs)
    ours = side_by_side({"tuned": lambda: executable(inputs)})["tuned"]
    interpreter = Interpreter(parse_module(SMALL_GEMM))
    for functions in (arith.ArithFunctions(), linalg.LinalgFunctions(), FuncFunctions()):
        interpreter.register_implementations(functions)
    arrays = [
        ShapedArray(TypedPtr.new_int32(array.ravel().tolist()), list(array.shape))
        for array in (*inputs, np.zeros_like(inputs[0]))
    ]
    theirs = timed(lambda: interpreter.call_op("gemm", tuple(arrays)))
    assert arrays[2].data == executable(inputs)["result0"].ravel().tolist()
    return [f"{ours * 1e3:.2f}", f"{theirs * 1e3:,.0f}", f"**{theirs / ours:,.0f}x**"]


def main() -> None:
    speeds, memories = [], []
    for name, case in CASES.items():
        workload, result = tuned(*case)
        assert result.schedule is not None
        occupancy = f"{result.summary['best']['occupancy']:.3f}"
        speeds.append([name, case[3], occupancy, *speed(workload, result.schedule)])
        memories.append([name, *memory(workload, result.schedule)])
    publish(
        __file__,
        "Backend speed",
        "All times are numpy on this computer, not device times. Each workload is tuned with 64 "
        "trials in the default space, with sharing and staging; on `upmem-dimm`, with "
        f"`min_occupancy: 0.9`. Times are medians of {ROUNDS} rounds taken side by side.",
        "## Against the floor\n\nThe floor is `A @ B` plus one plain copy of the bytes that the "
        "schedule moves. Goal: at most 1.5x.",
        table(
            [
                "workload",
                "target",
                "occupancy",
                "moved, MiB",
                "tuned, ms",
                "`A @ B`, ms",
                "copy, ms",
                "to the floor",
                "to `A @ B`",
            ],
            speeds,
        ),
        f"## Against the xDSL interpreter\n\nAn i32 gemm {SMALL}x{SMALL}x{SMALL}. The backend runs "
        "its tuned schedule; the interpreter runs the plain `linalg.generic`, once. "
        "Goal: at least 1,000x.",
        table(["backend, ms", "interpreter, ms", "ratio"], [against_interpreter()]),
        "## Peak memory\n\nAs `tracemalloc` sees it over two calls, with the operands. "
        "Goal: at most the scattered buffers plus 3x the operands. The goal allows nothing for "
        "the simulated scratchpads, so workloads of a few MiB exceed it, by up to what those take.",
        table(["workload", "peak, MiB", "of which scratchpads", "goal, MiB"], memories),
    )


if __name__ == "__main__":
    main()
