"""The default objective: how good its winners are, and what its clock costs.

python experiments/simulation.py
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from math import prod
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from harness import lowered
from report import publish, table
from timing import side_by_side

import autosched
from autosched.backend.executable import Executable
from autosched.config.config import load_config
from autosched.driver.preparation import Preparation
from autosched.formatting import format_time
from autosched.ir.analysis.memo import read_only
from autosched.machines.upmem.cost.prices import LeafCycles
from autosched.objectives.clock import probes_of
from autosched.targets.events import Launch

PRIM = Path(__file__).parents[1] / "examples" / "prim"
ROUNDS = 9
GEMV = {"einsum": "ik,k->i", "sizes": {"i": 4096, "k": 1024}, "resident": ["arg0"]}
GEMM = {"einsum": "ik,kj->ij", "sizes": {"i": 32, "k": 4096, "j": 128}}
BYTES = {"dtype": "i8", "accumulate": "i32"}
REGULAR = {
    "i32 dot 2^20": {"einsum": "n,n->", "sizes": {"n": 1 << 20}},
    "i32 gemv 4096x1024": GEMV,
    "i8 gemm 32x4096x128": GEMM | BYTES,
    "i32 add 2^20": {"python": f"{PRIM}/kernels.py:add", "sizes": {"n": 1 << 20}, "dtype": "i32"},
    "i64 transpose 2048x512": {"einsum": "ij->ji", "sizes": {"i": 2048, "j": 512}, "dtype": "i64"},
    "f32 softmax 4096x256": {
        "python": f"{PRIM.parent}/programs.py:softmax",
        "sizes": {"i": 4096, "j": 256},
    },
}


def data_dependent(folder: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    generator = np.random.default_rng(0)

    def saved(name: str, *arrays: np.ndarray) -> dict[str, str]:
        np.savez(path := folder / f"{name}.npz", **{f"arg{n}": x for n, x in enumerate(arrays)})
        return {"inputs": str(path)}

    def small(*shape: int) -> np.ndarray:
        return generator.integers(0, 50, shape, np.int32)

    rows, count = 4096, 1 << 16
    for name, weights in (("even", np.ones(rows)), ("skewed", 1 / np.arange(30, rows + 30))):
        starts = np.round(np.cumsum([0, *weights]) / weights.sum() * count).astype(np.int32)
        floats = (generator.standard_normal(n, np.float32) for n in (count, rows))
        arrays = starts, generator.integers(0, rows, count, np.int32), *floats
        yield f"f32 SpMV, {name} rows", {"file": f"{PRIM}/spmv.mlir", **saved(name, *arrays)}
    select = {"python": f"{PRIM}/kernels.py:select", "sizes": {"n": 1 << 18}, "dtype": "i64"}
    yield "i64 compaction 2^18", select
    yield "i32 gemv, values below 50", GEMV | saved("gemv", small(4096, 1024), small(1024))
    yield "i32 gemm, values below 50", GEMM | saved("gemm", small(32, 4096), small(4096, 128))


def clock(config: dict[str, Any], result: autosched.Result) -> tuple[float, float, float]:
    """Return the time of a run of the winner with the clock and without, and its instructions."""
    prepared = Preparation(load_config(config), out=result.folder)
    machine, inputs = prepared.objective.machine, prepared.oracle.inputs
    function = lowered(prepared.partition.function, result.schedule)

    def run(find_probes: Callable[[], dict]) -> Executable:
        executable = Executable(function, probes=find_probes())
        executable.setup(inputs)
        executable(inputs)
        return executable

    @read_only()
    def with_clock() -> list:
        tallies = run(partial(probes_of, function, machine)).tallies
        if not tallies:
            return []
        machine.total(call := machine.lay_out_counted(function, tallies).call)
        return call

    times = side_by_side({"with": with_clock, "without": partial(run, dict)}, ROUNDS)
    launches = [x for x in with_clock() or machine.lay_out(function).call if isinstance(x, Launch)]
    instructions = sum(
        x.times * prod(x.spread) * LeafCycles.of(x.counts, machine.values).issued for x in launches
    )
    return times["with"], times["without"], instructions


def clock_table(measured: dict[str, tuple[float, float, float]]) -> str:
    ratios = [clocked / plain for clocked, plain, _ in measured.values()]
    rows = [
        [name, format_time(plain), f"{clocked / plain:.2f}x", f"{count / clocked / 1e6:,.0f}"]
        for name, (clocked, plain, count) in measured.items()
    ]
    rates = [count / clocked / 1e6 for clocked, _, count in measured.values()]
    for name, average in (("geometric mean", geometric_mean), ("median", median)):
        rows.append([name, "", f"**{average(ratios):.2f}x**", f"**{average(rates):,.0f}**"])
    header = ["workload", "a run without the clock", "with it", "M device instructions a second"]
    return table(header, rows)


def main() -> None:
    winners, gains, regular, irregular = [], [], {}, {}
    with TemporaryDirectory() as name:
        folder = Path(name)

        def tune(config: dict[str, Any], label: str, **options: Any) -> autosched.Result:
            print(label, file=sys.stderr, flush=True)
            return autosched.tune(config, out=folder / label, report=False, **options)

        for label, workload in REGULAR.items():
            result = tune(config := {"workload": workload}, label)
            others = (tune(config, f"{label} {x}", objective=x) for x in ("device", "wall"))
            own, *rivals = (x.summary["best"]["device_s"] for x in (result, *others))
            ratios = (f"{seconds / min(own, *rivals):.2f}x" for seconds in (own, rivals[1]))
            winners.append([label, format_time(own), *ratios])
            regular[label] = clock(config, result)
        for label, workload in data_dependent(folder):
            result = tune(config := {"workload": workload}, label)
            modelled = tune(config, f"{label} device", objective="device")
            compare = {"compare": {"modelled": str(modelled.folder / "schedule.mlir")}}
            again = tune(config | compare, f"{label} again", trials=0).summary["compare"]
            own, simulated = result.summary["best"]["device_s"], again["modelled"]["device_s"]
            times = own, modelled.summary["best"]["device_s"], simulated
            gains.append([label, *map(format_time, times), f"{simulated / own:.2f}x"])
            irregular[label] = clock(config, result)
    publish(
        __file__,
        "The simulated objective",
        "All workloads are tuned for `upmem-rank` with the default of 64 trials. Device times are "
        "simulated or modelled, and none is a hardware time.",
        "## Regular kernels",
        "The least known time is the least of the winners under `simulated`, `device` and `wall`.",
        table(
            ["workload", "simulated", "the default winner over the least known", "that of `wall`"],
            winners,
        ),
        "## Where data decides",
        "The model alone knows mean trips, and assumes the longer side of a branch and the most "
        "steps of a multiply. Its winner is simulated here on the same inputs.",
        table(
            ["workload", "default winner", "the winner of `device`", "that one, simulated", "gain"],
            gains,
        ),
        "## What the clock costs",
        "A run compiles the winner for the numpy backend, sets it up and calls it once, on this "
        "computer. With the clock, it also finds what data decides, counts that, and prices the "
        f"counts. Times are medians of {ROUNDS} rounds taken side by side. The instructions are "
        "those that the model counts for all tasklets, with library routines. The backend runs "
        "them as whole arrays and does not interpret them, so software floats raise its rate.",
        clock_table(regular),
        clock_table(irregular),
    )


if __name__ == "__main__":
    main()
