"""How long it takes to tune a language model, to resume its run, and to sweep it.

pip install ".[benchmarks]"
python experiments/tuning_times.py

SmolLM2 and MiniLM are fetched from the Hugging Face hub. Llama 2 needs only its sizes.
"""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from commands import Run, killed_tune, timed_tune
from huggingface_hub import hf_hub_download
from report import publish, table
from workloads.language import SERVER, SMOL, Config, llama, step

import autosched
from autosched.formatting import format_bytes, format_time

ALL_SPACES = "import autosched.partition.task_spaces as p; p._cannot_pay = lambda *_: False"
"""With this, a task that is too short for the device gets its space there all the same."""
CUT_OFF = {
    "building": "as it began to build its spaces",
    "searching": "as its search began",
    "choosing": "as it began to choose its winner",
    "verifying": "as it began to verify its winner",
    "writing": "as it began to write its winner",
    "drawing": "as it began to draw its report",
}


def timed_workloads(folder: Path) -> Iterator[tuple[str, Config, str]]:
    script, smol = Path(__file__).parent / "workloads/exported_step.py", folder / "smol.onnx"
    subprocess.run([sys.executable, script, smol, SMOL, "256"], check=True, capture_output=True)
    yield (
        "SmolLM2 from ONNX, quantized, 256 cached tokens",
        {"file": str(smol), "resident": ["past_*"]},
        "60 s, 3 GB, 24 tasks",
    )
    minilm = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    yield (
        "quantized MiniLM, 32 tokens",
        {"file": minilm, "sizes": {"batch_size": 1, "sequence_length": 32}},
        "30 s",
    )
    yield "Llama 2 7B in `i8`", step(llama("7B", folder), "i8"), "60 s, 2 GB"
    yield "Llama 2 70B in `i8`", step(llama("70B", folder), "i8"), "90 s, 2 GB"


def tuning_times(folder: Path) -> list[str]:
    rows, runs = [], []
    for number, (name, workload, goal) in enumerate(timed_workloads(folder)):
        config, out = SERVER | {"workload": workload}, folder / f"timed{number}"
        runs.append((config, out, run := timed_tune(config, out)))
        tasks = run.summary["tasks"]
        ops = sum(len(own) for task in tasks for own in task["computes"])
        verified = "yes" if run.summary["best"]["verified"] else "no weights"
        sizes = f"{run.seconds:.0f} s", format_bytes(run.peak_bytes)
        rows.append([name, f"{ops:,}", len(tasks), verified, *sizes, goal])
    header = ["workload", "ops", "tasks", "verified", "time", "peak memory", "goal"]
    return [table(header, rows), short_tasks(*runs[1]), resuming(*runs[0]), exported(*runs[2])]


def short_tasks(config: Config, out: Path, run: Run) -> str:
    whole, tasks = timed_tune(config, out.with_name("all-spaces"), ALL_SPACES), run.summary["tasks"]
    return (
        f"Of MiniLM's {len(tasks)} tasks, {sum('too_short' in x for x in tasks)} are too short for "
        f"a launch, and get no space on the device. With those spaces it takes "
        f"{whole.seconds:.0f} s, so leaving them out saves {1 - run.seconds / whole.seconds:.0%}. "
        f"The goal is 40%. The winner takes {format_time(run.best_s)} without them, and "
        f"{format_time(whole.best_s)} with them (simulated)."
    )


def resuming(config: Config, out: Path, run: Run) -> str:
    """Kill a new run as each phase begins, and give the same command again."""
    rows = []
    for phase, state in CUT_OFF.items():
        before = killed_tune(config, folder := out.with_name(phase), phase)
        again = timed_tune(config, folder)
        assert again.best_s == run.best_s and again.summary["best"]["verified"]
        rows.append([state, f"{before:.0f} s", f"{again.seconds:.0f} s"])
    return table([f"SmolLM2's run of {run.seconds:.0f} s, killed", "after", "resuming takes"], rows)


def exported(config: Config, out: Path, run: Run) -> str:
    before = killed_tune(config, folder := out.with_name("exported"), "translating")
    again = timed_tune(config, folder)
    assert again.best_s == run.best_s
    return (
        f"Llama 2 7B's run of {run.seconds:.0f} s, killed after {before:.0f} s when PyTorch had "
        f"exported it, takes {again.seconds:.0f} s to resume."
    )


def further_cells(folder: Path) -> str:
    ends: list[float] = []
    base = SERVER | {"workload": step(llama("7B", folder), "i8")}
    grid = {"target.rank.count": [8, 16, 24, 32]}
    autosched.sweep(
        {"base": base, "grid": grid},
        out=folder / "cells",
        jobs=2,
        progress=lambda *_: ends.append(perf_counter()),
    )
    return (
        f"In a sweep of Llama 2 7B over four counts of ranks, with two jobs, a further cell adds "
        f"{(ends[-1] - ends[0]) / (len(ends) - 1):.0f} s. The goal is 10 s."
    )


def main() -> None:
    with TemporaryDirectory() as name:
        publish(
            __file__,
            "The tuner's own time on language models",
            "Measured on the clock, once, for the whole command, on `upmem-server` and `hybrid`. "
            "Memory is the proportional size of all its processes.",
            *tuning_times(Path(name)),
            further_cells(Path(name)),
        )


if __name__ == "__main__":
    main()
