"""How long the exact search takes to prove a contraction's optimum on `upmem-server`."""

from pathlib import Path
from statistics import median
from time import perf_counter

from harness import einsum
from report import publish, table

from autosched.config.config import load_config
from autosched.cost.program_bound import device_bound, works_of
from autosched.driver.preparation import Preparation
from autosched.formatting import format_count, format_time
from autosched.search.exact.effort import efforts_for
from autosched.search.exact.program import optimum_of

WORKLOADS = {
    "dot i32 2^24": einsum("i,i->", "i32", i=1 << 24),
    "gemv i8 16384x4096, resident": einsum("ik,k->i", "i8", "arg0", i=16384, k=4096),
    "gemv i32 8192x8192": einsum("ik,k->i", "i32", i=8192, k=8192),
    "gemv i32 11008x4099, resident": einsum("ik,k->i", "i32", "arg0", i=11008, k=4099),
    "batched gemv i32 112x64x256": einsum("bik,bk->bi", "i32", b=112, i=64, k=256),
    "gemm i8 1024³": einsum("ik,kj->ij", "i8", i=1024, j=1024, k=1024),
    "gemm i8 4096³": einsum("ik,kj->ij", "i8", i=4096, j=4096, k=4096),
    "gemm i32 1009x1013x1019": einsum("ik,kj->ij", "i32", i=1009, k=1013, j=1019),
    "gemm f32 1000x768x3072, resident": einsum("ik,kj->ij", "f32", "arg1", i=1000, k=768, j=3072),
    "batched gemm i16 12x128x64x128": einsum("bik,bkj->bij", "i16", b=12, i=128, k=64, j=128),
    "attention scores f32": einsum("bhqd,bhkd->bhqk", "f32", b=4, h=16, q=256, k=256, d=64),
    "five-class contraction i32": einsum("abcd,cde->abe", "i32", a=30, b=48, c=24, d=56, e=100),
    "ResNet convolution": {"file": str(Path(__file__).parent / "workloads/resnet_conv.mlir")},
}


def main() -> None:
    rows, times = [], []
    for name, workload in WORKLOADS.items():
        config = load_config(
            {"workload": workload, "target": "upmem-server", "objective": "device"}
        )
        start = perf_counter()
        prepared = Preparation(config)
        (task,), objective = prepared.partition.tasks, prepared.objective
        (effort,) = efforts_for([1], task.space.has_several, None)
        optimum = optimum_of(task.space, objective.machine, effort)
        times.append(perf_counter() - start)
        best, baseline = (
            objective.estimate(task.space.plans(point)).times[0]
            for point in (optimum.points[0], task.space.baseline())
        )
        bound = device_bound(works_of(task.function, objective.machine), objective.machine)
        proof = "yes" if optimum.is_proved else f"a gap of {1 - optimum.lower_bound / best:.1%}"
        size = format_count(task.space.tree.size, task.space.is_counted)
        ratios = (f"{ratio:.2f}x" for ratio in (baseline / best, best / bound))
        rows.append([name, size, f"{times[-1]:.1f}", proof, format_time(best), *ratios])
    header = ["workload", "points", "seconds", "proved", "best", "baseline over best", "over bound"]
    publish(
        __file__,
        "The exact search",
        "Each workload is searched in the default space of "
        "`upmem-server`. The seconds are measured "
        "on one core, and cover reading it, building its space "
        "and the proof; lowering the best few "
        "comes after. The other times are modelled, by the "
        "estimate. The bound is `device_bound_s`.",
        table(header, rows),
        f"The median is {median(times):.1f} s, and the longest {max(times):.1f} s.",
    )


if __name__ == "__main__":
    main()
