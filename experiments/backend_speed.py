"""How near the backend comes to plain numpy, and how much memory it takes."""

import tempfile
import tracemalloc
from collections.abc import Callable
from math import prod

import numpy as np
from harness import lowered, random_inputs
from report import show, table
from timing import ROUNDS, compiled, side_by_side

import autosched
from autosched.config.config import load_config
from autosched.config.workload import Workload, load_workload
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import buffer_type
from autosched.ir.dialect.kernel import Allocation, tile_level
from autosched.ir.dtypes import bytes_of
from autosched.schedule.schedule import Schedule

MIB = 1 << 20
CASES = {
    "i32 gemv 4096x2048": ("ik,k->i", {"i": 4096, "k": 2048}, "i32", "upmem-rank", 0.75),
    "i32 gemm 8x1024x256": ("ik,kj->ij", {"i": 8, "k": 1024, "j": 256}, "i32", "upmem-rank", 0.75),
    "f32 gemm 512x512x512": ("ik,kj->ij", dict.fromkeys("ijk", 512), "f32", "upmem-rank", 0.75),
    "i32 dot 2^24": ("i,i->", {"i": 1 << 24}, "i32", "upmem-dimm", 0.9),
    "i32 gemv 1009x4099": ("ik,k->i", {"i": 1009, "k": 4099}, "i32", "upmem-dimm", 0.9),
}


def tuned(
    einsum: str, sizes: dict[str, int], dtype: str, target: str, occupancy: float
) -> tuple[Workload, autosched.Result]:
    config = {
        "workload": {"einsum": einsum, "sizes": sizes, "dtype": dtype},
        "target": target,
        "objective": "wall",
        "space": {"min_occupancy": occupancy},
    }
    with tempfile.TemporaryDirectory() as folder:
        result = autosched.tune(config, out=folder)
    assert not result.summary["trials"]["failed"]
    return load_workload(load_config(config)), result


def products(einsum: str, a: np.ndarray, b: np.ndarray) -> dict[str, Callable[[], object]]:
    """Return the ways to write the product that give the right result on these inputs."""

    def in_halves() -> np.ndarray:
        """BLAS has no integers, but products of 16-bit halves are exact in f64."""
        (a_low, a_high), (b_low, b_high) = (((x & 0xFFFF) * 1.0, (x >> 16) * 1.0) for x in (a, b))
        high = np.int64(a_high @ b_low + a_low @ b_high) << 16
        return np.asarray(np.int64(a_low @ b_low) + high).astype(a.dtype)

    ways = {
        "matmul": lambda: a @ b,
        "dot": lambda: a.dot(b),
        "einsum": lambda: np.einsum(einsum, a, b),
    }
    if a.dtype == np.int32:
        assert np.array_equal(in_halves(), a @ b)
        ways["halves"] = in_halves
    return ways


def speed(einsum: str, workload: Workload, schedule: Schedule) -> list[str]:
    inputs, executable = random_inputs(workload.function), compiled(workload, schedule)
    executable.setup(inputs)
    source, target = np.ones((2, executable.bytes_moved), np.uint8)
    ways = products(einsum, *inputs)
    times = side_by_side(
        {"tuned": lambda: executable(inputs), "copy": lambda: np.copyto(target, source)} | ways
    )
    product = min(times[name] for name in ways)
    return [
        f"{executable.bytes_moved / MIB:.1f}",
        *(f"{time * 1e3:.2f}" for time in (times["tuned"], product, times["copy"])),
        f"**{times['tuned'] / (product + times['copy']):.2f}x**",
        f"{times['tuned'] / product:.2f}x",
    ]


def memory(workload: Workload, schedule: Schedule) -> list[str]:
    function = lowered(workload.function, schedule)
    allocations = [op for op in function.walk() if isinstance(op, cnm.AllocOp)]
    scattered = sum(buffer_type(op.result).total_bytes for op in allocations)
    staged = 0
    for launch in (op for op in function.walk() if isinstance(op, cnm.LaunchOp)):
        for tile in (op for op in launch.walk() if isinstance(op, Allocation)):
            holders = launch.hierarchy[: len(launch.hierarchy) - tile_level(launch, tile.memref)]
            staged += bytes_of(tile.memref.type) * prod(holders)
    executable = compiled(workload, schedule)
    tracemalloc.start()
    inputs = random_inputs(workload.function)
    executable.setup(inputs)
    operands = sum(array.nbytes for array in (*inputs, *executable(inputs).values()))
    executable(inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return [f"{size / MIB:.1f}" for size in (peak, operands, scattered, staged)]


def main() -> None:
    speeds, memories = [], []
    for name, case in CASES.items():
        workload, result = tuned(*case)
        assert result.schedule is not None
        occupancy = f"{result.summary['best']['occupancy']:.3f}"
        speeds.append([name, case[3], occupancy, *speed(case[0], workload, result.schedule)])
        memories.append([name, *memory(workload, result.schedule)])
    show(
        __file__,
        "Backend speed",
        "All times are numpy on this computer, not device times. Each workload is tuned for "
        "wall time with 64 trials in the default space, with sharing and staging; on "
        f"`upmem-dimm`, with `min_occupancy: 0.9`. "
        f"Times are medians of {ROUNDS} rounds taken side by side.",
        "## Against plain numpy\n\nThe rival is the product plus one plain copy of the "
        "bytes that the schedule moves. The product is the fastest of "
        "several exact ways to write it in numpy. "
        "Staged tiles may stay in the cache, unlike that copy, so a row can fall below 1x.",
        table(
            [
                "workload",
                "target",
                "occupancy",
                "moved, MiB",
                "tuned, ms",
                "product, ms",
                "copy, ms",
                "to the rival",
                "to the product",
            ],
            speeds,
        ),
        "## Peak memory\n\nAs `tracemalloc` sees it over two calls, with the operands.",
        table(["workload", "peak, MiB", "operands", "scattered buffers", "scratchpads"], memories),
    )


if __name__ == "__main__":
    main()
