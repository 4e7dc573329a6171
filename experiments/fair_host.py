"""How close `host_only_s` comes to the measured time of the exported C on one core."""

import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from report import publish, table
from xdsl.dialects import func

import autosched
from autosched.computer import c_compiler
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.host_only import best_on_host
from autosched.formatting import format_time
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dtypes import dtype_of, shape_of
from autosched.machines.upmem.export import emulation
from autosched.schedule.schedule import apply_schedule
from autosched.space.host_arrays import HostSide
from autosched.space.host_fusion import plan_on_host

PARTIAL = Path(__file__).parent / "workloads" / "host_programs.py"
QUERIES = Path(__file__).parents[1] / "examples" / "queries" / "programs.py"
ROUNDS, CALLS = 5, 10
GOAL = 0.5, 1.5


class Case(NamedTuple):
    size: int
    data: Mapping[int, tuple[int, int]] = {}
    """The least and the greatest value of some arguments. Others are drawn from -100 to 100."""
    resident: tuple[int, ...] = ()
    file: Path = QUERIES


ORDER_LINES = {0: (0, 2556), 1: (0, 10), 2: (1, 50), 3: (0, 10_500_000)}
CASES = {
    "repeated_row": Case(64, {0: (-4, 4), 1: (0, 0)}, file=PARTIAL),
    "sampled_exponentials": Case(65_536, {0: (-4, 4)}, file=PARTIAL),
    "filtered_sum": Case(60_000_000, {0: (1, 50)}, (0,)),
    "revenue_query": Case(30_000_000, ORDER_LINES, (0, 1, 2, 3)),
    "summary_query": Case(15_000_000, ORDER_LINES | {4: (0, 8), 5: (0, 5)}, (0, 1, 2, 3, 4, 5)),
    "distances": Case(2_000_000, resident=(0,)),
    "embedding_bags": Case(1_000_000, {1: (0, 999_999)}, (0,)),
    "gate_and_up": Case(11_008, resident=(0, 1)),
}


class Prepared(NamedTuple):
    folder: Path
    computes: str
    unfused_s: float
    modelled_s: float


def prepare(name: str, case: Case, target: Path, folder: Path) -> Prepared:
    """Export the best schedule on the host, build it, and write its inputs."""
    resident = [f"arg{number}" for number in case.resident]
    workload = {"python": f"{case.file}:{name}", "sizes": {"n": case.size}, "resident": resident}
    config = load_config(given := {"workload": workload, "target": str(target)})
    function, values = load_workload(config).function, config.machine.values
    schedule, seconds = best_on_host(function, values)
    autosched.export(given, folder, schedule=schedule)
    emulation.build(folder, "CFLAGS=-O3")
    write_inputs(function, case, folder)
    names = list(computes_in(function))
    computes = f"{len(names)} to {len(computes_in(apply_schedule(function, schedule)))}"
    unfused = plan_on_host(HostSide(function), names, fuses=False).seconds(values)
    return Prepared(folder, computes, unfused, seconds)


def write_inputs(function: func.FuncOp, case: Case, folder: Path) -> None:
    """Each call gets other inputs, so that no lookup finds its row cached by the call before."""
    generator = np.random.default_rng(0)
    for call in range(CALLS):
        (folder / f"in{call}").mkdir()
        for argument in (x for x in function.args if not (call and x.index in case.resident)):
            (low, high), dtype = case.data.get(argument.index, (-100, 100)), dtype_of(argument.type)
            drawn = "i1" if dtype.kind == "f" else dtype
            array = generator.integers(low, high, shape_of(argument.type), drawn, endpoint=True)
            array.astype(dtype).tofile(folder / f"in{call}" / f"arg{argument.index}.bin")


def fastest_call(folder: Path) -> float:
    command = [folder / "emulated", *(x for call in range(CALLS) for x in (f"in{call}", "out"))]
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    return float(printed.splitlines()[0])


def main() -> None:
    if (compiler := c_compiler()) is None:
        sys.exit("this experiment needs a C compiler")
    with TemporaryDirectory() as scratch:
        target = autosched.calibrate(None, "tiny", Path(scratch, "here.yaml"), host=True).target
        programs = {x: prepare(x, case, target, Path(scratch, x)) for x, case in CASES.items()}
        rounds = [{x: fastest_call(y.folder) for x, y in programs.items()} for _ in range(ROUNDS)]
    rows, ratios = [], []
    for name, found in programs.items():
        measured = min(times[name] for times in rounds)
        ratios.append(found.modelled_s / measured)
        times = map(format_time, (found.unfused_s, found.modelled_s, measured))
        rows.append(
            [f"`{name}`", f"{CASES[name].size:,}", found.computes, *times, f"{ratios[-1]:.2f}x"]
        )
    version = subprocess.getoutput(f"{compiler} --version").splitlines()[0]
    within = sum(GOAL[0] <= ratio <= GOAL[1] for ratio in ratios)
    header = [
        "program",
        "n",
        "computes",
        "unfused, modelled",
        "`host_only_s`",
        "C, measured",
        "ratio",
    ]
    publish(
        __file__,
        "The host's model against the exported C",
        "The programs are in `examples/queries/programs.py` and "
        "`experiments/workloads/host_programs.py`. Each gets its best schedule with all "
        "ops on the host. `host_only_s` is its modelled time on one core of this computer, after "
        f"`calibrate --host`. Its exported C is built at `-O3` by {version}. The measured time is "
        f"the fastest of {ROUNDS * CALLS} calls on one core, on random inputs.",
        table(header, rows),
        f"The median of modelled over measured time is {median(ratios):.2f}x, and the range is "
        f"{min(ratios):.2f}x to {max(ratios):.2f}x. {within} of {len(ratios)} programs are within "
        f"{GOAL[0]}x to {GOAL[1]}x.",
    )


if __name__ == "__main__":
    main()
