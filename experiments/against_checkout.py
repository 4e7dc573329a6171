"""This checkout against another: the tuner's own time, and whether any winner is slower.

python experiments/against_checkout.py CHECKOUT [OBJECTIVE...]

The objective `default` names none, and compares the CPU time of whole `autosched tune` commands.
It only prints, since its figures describe a change and not the product.
"""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory

from report import table

ROOT = Path(__file__).parents[1]
TRIALS = {"device": 40, "wall": 24}
TUNE = """
import json, sys, time, autosched
config, out, trials, overrides = json.loads(sys.argv[1])
ends = []
result = autosched.tune(
    config, out=out, trials=trials, overrides=overrides, report=False,
    progress=lambda *_: ends.append(time.perf_counter()),
)
gaps = [later - earlier for earlier, later in zip(ends[4:], ends[5:])]
print(json.dumps(result.summary | {"gaps": gaps}))
"""
"""Runs in either checkout, so it uses only the public API."""


def tune(checkout: Path, config: Path, out: Path, overrides: dict) -> dict:
    task = json.dumps([str(config), str(out), TRIALS[overrides["objective"]], overrides])
    done = subprocess.run(
        [sys.executable, "-c", TUNE, task],
        cwd=checkout,
        env=os.environ | {"PYTHONPATH": str(checkout)},
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)


def compare(other: Path, config: Path, objective: str) -> tuple[float | None, list[str]]:
    """Both winners are priced, or timed side by side, by this checkout."""
    overrides = {"objective": objective, "verify": objective == "wall"}
    with TemporaryDirectory() as name:
        theirs = tune(other, config, Path(name, "theirs"), overrides)
        overrides["compare"] = {"theirs": f"{name}/theirs/schedule.mlir"}
        ours = tune(ROOT, config, Path(name, "ours"), overrides)
    rival, key = ours["compare"]["theirs"], f"{objective}_s"
    winner = f"{ours['best'][key] / rival[key]:.2f}" if rival[key] else rival["problem"]
    if objective == "wall" or not (ours["gaps"] and theirs["gaps"]):
        return None, [config.stem, objective, winner, "", ""]
    own = [median(side["gaps"]) for side in (ours, theirs)]
    return own[0] / own[1], [config.stem, objective, winner, *(f"{x * 1e3:.0f}" for x in own)]


def cpu_seconds(checkout: Path, config: Path) -> float:
    """Return the CPU time of a default tune, with its workers and its report."""
    with TemporaryDirectory() as folder:
        before = os.times()
        subprocess.run(
            [sys.executable, "-m", "autosched", "tune", config, f"--out={folder}/run"],
            cwd=checkout,
            env=os.environ | {"PYTHONPATH": str(checkout)},
            capture_output=True,
            check=True,
        )
        after = os.times()
    return sum(after[2:4]) - sum(before[2:4])


def compare_defaults(other: Path) -> None:
    configs = [*ROOT.glob("examples/*.yaml"), *ROOT.glob("experiments/workloads/*.yaml")]
    rows, ratios = [], []
    for config in sorted(configs):
        ours, theirs = (cpu_seconds(checkout, config) for checkout in (ROOT, other))
        ratios.append(ours / theirs)
        rows.append([config.stem, f"{ours:.1f}", f"{theirs:.1f}", f"{ratios[-1]:.2f}"])
    print(table(["workload", "our CPU time, s", "theirs, s", "ratio"], rows))
    print(
        f"\nThe geometric mean is {geometric_mean(ratios):.2f}; the median, {median(ratios):.2f}."
    )


def main() -> None:
    other, objectives = Path(sys.argv[1]).resolve(), sys.argv[2:] or TRIALS
    if objectives == ["default"]:
        compare_defaults(other)
        return
    configs = [ROOT / "config.yaml", *sorted((ROOT / "examples").glob("*.yaml"))]
    found = [compare(other, config, objective) for objective in objectives for config in configs]
    header = ["workload", "objective", "our winner over theirs", "our trial, ms", "theirs, ms"]
    print(table(header, [row for _, row in found]))
    if ratios := [ratio for ratio, _ in found if ratio]:
        print(f"\nOur own time over theirs: {geometric_mean(ratios):.2f}, as a geometric mean.")
        print(f"The median is {median(ratios):.2f}.")


if __name__ == "__main__":
    main()
