"""Each example workload, tuned for wall time and for device time.

python experiments/wall_and_device.py
"""

import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory
from typing import Any

from report import publish, table

import autosched
from autosched.driver.summary import rank_correlation
from autosched.files import format_time
from autosched.store.journal import read_trials

WORKLOADS = Path(__file__).parent / "workloads"


def gain(summary: dict[str, Any], key: str) -> float:
    return summary["baseline"][key] / summary["best"][key]


def correlation(result: autosched.Result) -> float | None:
    """In a model, over the task that had the most trials."""
    task = max(result.summary["tasks"], key=lambda x: x["trials"], default={"name": ""})["name"]
    trials = (trial for trial in read_trials(result.folder / "study.log") if trial.task == task)
    return rank_correlation([times for t in trials if (times := t.measurement.times("both"))])


def main() -> None:
    subprocess.run([sys.executable, WORKLOADS / "transformer_block.py"], check=True)
    gains, agreement, factors = [], [], []
    for config in sorted(WORKLOADS.glob("*.yaml")):
        with TemporaryDirectory() as folder:
            result = autosched.tune(config, out=Path(folder, "wall"))
            overrides = {"objective": "device", "verify": False}
            device = autosched.tune(config, out=Path(folder, "device"), overrides=overrides).summary
            wall, rank = result.summary, correlation(result)
        assert wall["best"]["verified"]
        factors.append((gain(wall, "wall_s"), gain(device, "device_s")))
        modelled = format_time(device["best"]["device_s"]) + r"\*" * device["best"]["extrapolated"]
        timed = format_time(wall["best"]["wall_s"]), f"{factors[-1][0]:.2f}x"
        gains.append(
            [config.stem, *timed, f"{wall['elapsed_s']:.0f} s", modelled, f"{factors[-1][1]:.2f}x"]
        )
        loss = wall["best"]["device_s"] / device["best"]["device_s"]
        agreement.append([config.stem, "" if rank is None else f"{rank:.2f}", f"{loss:.2f}x"])
        print(*gains[-1], file=sys.stderr)
    in_wall, in_device = (f"**{geometric_mean(side):.2f}x**" for side in zip(*factors, strict=True))
    publish(
        __file__,
        "Wall and device time of the example workloads",
        "Each config in `experiments/workloads` is tuned once for each objective, with 64 trials. "
        r"Wall times are measured with numpy. Device times are modelled, and \* marks those that "
        "are extrapolated.",
        "## Tuned against baseline",
        "The goal is a geometric mean of 2x in each.",
        table(
            ["workload", "wall time", "gain", "to tune", "device time", "gain"],
            [*gains, ["geometric mean", "", in_wall, "", "", in_device]],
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
