"""Each example workload, tuned for wall time and for device time.

python experiments/wall_and_device.py
"""

import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

from report import publish, table
from timing import compiled, side_by_side

import autosched
from autosched.config.config import load_config
from autosched.driver.preparation import Preparation
from autosched.driver.summary import rank_correlation
from autosched.formatting import format_time
from autosched.store.journal import read_trials
from autosched.store.trial import MEASURES

WORKLOADS = Path(__file__).parent / "workloads"
WALL = {"objective": "wall"}


def timed_again(config: Path, result: autosched.Result) -> list[float]:
    """Return fresh times of the winner and of the baseline."""
    prepared, baseline = Preparation(load_config(config, WALL)), autosched.Schedule()
    for task in prepared.partition.tasks:
        baseline += task.in_program(task.space.candidate(task.space.baseline())[1])
    workload = replace(prepared.workload, function=prepared.partition.function)
    inputs, calls = prepared.workload.oracle(0).inputs, {}
    for schedule in {result.schedule, baseline}:
        (executable := compiled(workload, schedule)).setup(inputs)
        calls[schedule] = partial(executable, inputs)
    times = side_by_side(calls, rounds=9)
    return [times[result.schedule], times[baseline]]


def correlation(result: autosched.Result) -> float | None:
    """In a model, over the task that had the most trials."""
    task = max(result.summary["tasks"], key=lambda x: x["trials"], default={"name": ""})["name"]
    trials = (trial for trial in read_trials(result.folder / "study.log") if trial.task == task)
    return rank_correlation(
        [times for t in trials if (times := t.measurement.values(MEASURES["both"]))]
    )


def main() -> None:
    subprocess.run([sys.executable, WORKLOADS / "transformer_block.py"], check=True)
    gains, agreement, factors = [], [], []
    for config in sorted(WORKLOADS.glob("*.yaml")):
        with TemporaryDirectory() as folder:
            result = autosched.tune(config, out=Path(folder, "wall"), overrides=WALL)
            overrides = {"objective": "device", "verify": False}
            device = autosched.tune(config, out=Path(folder, "device"), overrides=overrides).summary
            wall, rank = result.summary, correlation(result)
        assert wall["best"]["verified"]
        best, baseline = timed_again(config, result)
        factors.append(
            (baseline / best, device["baseline"]["device_s"] / device["best"]["device_s"])
        )
        modelled = format_time(device["best"]["device_s"]) + r"\*" * device["best"]["extrapolated"]
        timed = format_time(best), f"{factors[-1][0]:.2f}x"
        gains.append(
            [config.stem, *timed, f"{wall['elapsed_s']:.0f} s", modelled, f"{factors[-1][1]:.2f}x"]
        )
        loss = wall["best"]["device_s"] / device["best"]["device_s"]
        agreement.append([config.stem, "" if rank is None else f"{rank:.2f}", f"{loss:.2f}x"])
        print(*gains[-1], file=sys.stderr)
    averages = []
    for name, average in (("geometric mean", geometric_mean), ("median", median)):
        in_wall, in_device = (f"**{average(side):.2f}x**" for side in zip(*factors, strict=True))
        averages.append([name, "", in_wall, "", "", in_device])
    publish(
        __file__,
        "Wall and device time of the example workloads",
        "Each config in `experiments/workloads` is tuned once for "
        "each objective, with up to 64 trials. "
        r"Wall times are measured with numpy. Device times are modelled, and \* marks those that "
        "are extrapolated.",
        "## Tuned against baseline",
        "The baseline [shares inputs and fuses greedily](../docs/search.md#the-baseline). The wall "
        "times are not those that chose the winner: it and the baseline are timed again, in turns.",
        table(
            ["workload", "wall time", "gain", "to tune", "device time", "gain"],
            [*gains, *averages],
        ),
        "## Wall time as a guide to device time",
        "The rank correlation is Spearman's, over the trials of the wall search. Those crowd near "
        "its optimum, so it shows whether wall time tells good schedules apart. A space of under "
        "five points has none.",
        table(
            ["workload", "rank correlation", "the wall winner's device time, over the best"],
            agreement,
        ),
    )


if __name__ == "__main__":
    main()
