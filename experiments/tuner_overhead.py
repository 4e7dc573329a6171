"""What the tuner itself costs, and how far its winners can be relied on.

python experiments/tuner_overhead.py
"""

import subprocess
import sys
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from harness import lowered
from report import show, table

import autosched
from autosched.backend.executable import Executable
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.objectives.timing import timed
from autosched.store.journal import read_trials

EXAMPLE = Path(__file__).parents[1] / "config.yaml"
LAYER = {"einsum": "ik,kj->ij", "sizes": {"i": 32, "k": 4096, "j": 128}}
CONFIG = {"workload": LAYER | {"dtype": "i8", "accumulate": "i32"}, "objective": "wall"}
GEMM = {"workload": {"einsum": "ik,kj->ij", "sizes": dict.fromkeys("ijk", 256), "dtype": "f32"}}
GEMV = {"workload": {"einsum": "ik,k->i", "sizes": {"i": 4096, "k": 2048}, "dtype": "i32"}}
LATE = 500
ON_DEVICE = {"objective": "device", "verify": False}


def stamps(config: Any, folder: Path, **options: Any) -> list[float]:
    """When each trial ended."""
    found: dict[int, float] = {}
    autosched.tune(
        config,
        out=folder,
        progress=lambda done, *_: found.setdefault(done, perf_counter()),
        **options,
    )
    return list(found.values())[1:]


def own_time(folder: Path) -> list[str]:
    """With the device objective nothing runs, so all time is the tuner's; compiling is added."""
    overrides = ON_DEVICE | {"search.sampler": "random"}
    ends = stamps(GEMV, folder, trials=LATE + 20, overrides=overrides)
    function, trials = load_workload(load_config(GEMV)).function, read_trials(folder / "study.log")
    figures = []
    for middle in (50, LATE):
        compiling = 0.0
        for trial in trials[middle - 19 : middle + 20]:
            candidate = lowered(function, autosched.Schedule.parse(trial.candidate.script))
            compiling += timed(partial(Executable, candidate))
        figures.append(f"{(ends[middle + 19] - ends[middle - 20] + compiling) / 39 * 1e3:.0f} ms")
    return figures


def spread_of_winners(folder: Path) -> str:
    runs = [autosched.tune(CONFIG, out=folder / f"{n}", seed=n, trials=24) for n in range(5)]
    compare = {"compare": {f"{n}": str(run.folder / "schedule.mlir") for n, run in enumerate(runs)}}
    again = autosched.tune(CONFIG, out=folder / "again", trials=0, overrides=compare).summary
    times = [row["wall_s"] for row in again["compare"].values()]
    return f"{max(times) / min(times) - 1:.1%}"


def two_jobs(folder: Path) -> str:
    """On the same candidates, from the first trial to the last. One job and two take turns."""
    options, ratios = {"trials": 40, "objective": "wall", "sampler": "random"}, []
    for turn in range(3):
        one, two = (stamps(GEMM, folder / f"{turn}-{n}", jobs=n, **options) for n in (1, 2))
        ratios.append((one[-1] - one[0]) / (two[-1] - two[0]))
    return f"{median(ratios):.2f}x"


def first_line(*arguments: str) -> float:
    start = perf_counter()
    command = [sys.executable, "-m", "autosched", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        seconds = perf_counter() - start
        process.communicate()
    return seconds


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        helped = median(first_line("--help") for _ in range(5))
        tuned = median(
            first_line("tune", str(EXAMPLE), "--trials=1", f"--out={folder}/{n}") for n in range(3)
        )
        early, late = own_time(folder / "own")
        rows = [
            ["the tuner's own time a candidate, around trial 50", early],
            [f"the same around trial {LATE}", late],
            ["how far apart the winners of five runs are", spread_of_winners(folder / "wall")],
            ["candidates a minute, two jobs over one", two_jobs(folder / "jobs")],
            ["`autosched --help`", f"{helped:.2f} s"],
            ["the first line of `autosched tune`", f"{tuned:.1f} s"],
        ]
    show(
        __file__,
        "The tuner's own cost",
        table(["measure", "figure"], rows),
        "The tuner's own time is that of proposing a random point of an i32 gemv 4096x2048, and of "
        "rewriting, lowering, modelling, compiling and storing it, as the mean of 39 trials. The "
        "five runs tune an i8 gemm of 32x4096x128 for wall time, with 24 trials each, and their "
        "winners are timed side by side. The jobs tune an f32 gemm of 256³, and their "
        "ratio is the median of three rounds.",
    )


if __name__ == "__main__":
    main()
