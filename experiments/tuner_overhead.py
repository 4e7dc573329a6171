"""What the tuner itself costs, and how far its winners can be relied on.

python experiments/tuner_overhead.py
"""

import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import Any

from report import publish, table

import autosched
from autosched.backend.executable import Executable
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.lowering.lower import lower
from autosched.objectives.timing import timed
from autosched.schedule.schedule import apply_schedule
from autosched.store.journal import read_trials

CONFIG = Path(__file__).parents[1] / "config.yaml"
GEMM = {"workload": {"einsum": "ik,kj->ij", "sizes": dict.fromkeys("ijk", 256), "dtype": "f32"}}
ON_DEVICE = {"objective": "device", "verify": False}


def stamps(config: Any, folder: Path, **options: Any) -> list[float]:
    """When each trial ended."""
    found: list[float] = []
    autosched.tune(config, out=folder, progress=lambda *_: found.append(perf_counter()), **options)
    return found[1:]


def own_time(folder: Path) -> list[str]:
    """With the device objective nothing runs, so all time is the tuner's; compiling is added."""
    ends = stamps(CONFIG, folder, trials=2020, overrides=ON_DEVICE)
    function, trials = (
        load_workload(load_config(CONFIG)).function,
        read_trials(folder / "study.log"),
    )
    figures = []
    for middle in (50, 2000):
        compiling = 0.0
        for trial in trials[middle - 19 : middle + 20]:
            lowered = apply_schedule(function, autosched.Schedule.parse(trial.candidate.script))
            lower(lowered)
            compiling += timed(lambda lowered=lowered: Executable(lowered))
        figures.append(f"{(ends[middle + 19] - ends[middle - 20] + compiling) / 39 * 1e3:.0f} ms")
    return figures


def spread_of_winners(folder: Path) -> str:
    runs = [autosched.tune(CONFIG, out=folder / f"{n}", seed=n, trials=32) for n in range(5)]
    compare = {"compare": {f"{n}": str(run.folder / "schedule.mlir") for n, run in enumerate(runs)}}
    again = autosched.tune(CONFIG, out=folder / "again", trials=0, overrides=compare).summary
    times = [row["wall_s"] for row in again["compare"].values()]
    return f"{max(times) / min(times) - 1:.1%}"


def spread_of_seeds(folder: Path) -> str:
    config = GEMM | ON_DEVICE | {"target": "upmem-server"}
    runs = [autosched.tune(config, out=folder / f"{n}", seed=n) for n in range(10)]
    times = [run.summary["best"]["device_s"] for run in runs]
    return f"{max(times) / min(times) - 1:.1%}"


def two_jobs(folder: Path) -> str:
    """On the same candidates, from the first trial to the last."""
    options = {"trials": 100, "overrides": {"search.sampler": "random"}}
    one, two = (stamps(GEMM, folder / f"{jobs}", jobs=jobs, **options) for jobs in (1, 2))
    return f"{(one[-1] - one[0]) / (two[-1] - two[0]):.2f}x"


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
            first_line("tune", str(CONFIG), "--trials=1", f"--out={folder}/{n}") for n in range(3)
        )
        early, late = own_time(folder / "own")
        rows = [
            ["the tuner's own time a candidate, around trial 50", early, "25 ms"],
            ["the same around trial 2,000", late, "25 ms"],
            [
                "winners of five runs, side by side",
                spread_of_winners(folder / "wall"),
                "within 10%",
            ],
            [
                "winners of ten seeds, in device time",
                spread_of_seeds(folder / "seeds"),
                "within 5%",
            ],
            ["candidates a minute, two jobs over one", two_jobs(folder / "jobs"), "1.7x"],
            ["`autosched --help`", f"{helped:.2f} s", "0.3 s"],
            ["the first trial on screen", f"{tuned:.1f} s", "3 s"],
        ]
    publish(
        __file__,
        "The tuner's own cost",
        table(["measure", "figure", "goal"], rows),
        "The workload is the README's gemv; for the seeds and the jobs it is an f32 gemm of 256³. "
        "The tuner's own time is that of proposing, rewriting, lowering, modelling, compiling and "
        "storing, as the mean of 39 trials. The five runs have 32 trials each, the ten 64.",
    )


if __name__ == "__main__":
    main()
