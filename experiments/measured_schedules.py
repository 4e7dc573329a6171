"""How well the device model prices and ranks schedules that were timed on UPMEM hardware.

python experiments/measured_schedules.py [FOLDER]

FOLDER holds `data/upmem_schedules.csv`, `data/upmem_times.csv` and `tools/price_schedules.py`,
which turns each row of the first into a program and a schedule.
"""

import csv
import runpy
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from math import log
from pathlib import Path
from statistics import geometric_mean, mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from harness import lowered
from report import outside_file, publish, table
from scipy.optimize import least_squares

import autosched
from autosched.api.programs import target_of
from autosched.calibration.observations import Observation, observation_of
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.machines.family import Machine
from autosched.machines.registry import machine_of
from autosched.sheets import read_sheet
from autosched.targets.constants import Values
from autosched.targets.events import Event, HostEvent, Launch

TOOL = runpy.run_path(str(outside_file("tools/price_schedules.py")))
START = {"dma_exposed": 0.3, "launch_us": 100, "launch_group_us": 10, "rank's launch_us": 100}
"""The constants that are fitted to kernel times, and plain guesses of them."""


class Measured(NamedTuple):
    row: Mapping[str, str]
    program: str
    machine: Machine
    events: list[Event]
    share: float
    """A short last tile is priced whole, and scaled back by this."""

    @property
    def launches(self) -> list[Event]:
        return [event for event in self.events if isinstance(event, Launch)]

    def kernel_ms(self, values: Values) -> float:
        return self.machine.total(self.launches, values).kernel_s * self.share * 1e3


def config_of(program: str, folder: str, **workload: object) -> dict[str, object]:
    Path(folder, "program.mlir").write_text(program)
    return {"workload": {"file": f"{folder}/program.mlir", **workload}, "target": TOOL["TARGET"]}


def measured(row: Mapping[str, str]) -> Measured:
    number = {key: TOOL["number"](row, key) for key in ("batch", "dpus", "k_split", "tasklets")}
    tile, columns, rows = (
        TOOL["number"](row, key) for key in ("tile_cols", "leaf_cols", "leaf_rows")
    )
    whole = -(-columns // tile) * tile
    leaves = number["dpus"] // number["k_split"] // number["batch"] * number["tasklets"]
    sizes = {"b": number["batch"], "i": leaves * rows, "k": number["k_split"] * whole}
    program = TOOL["program"](row["kernel"], row["dtype"], sizes)
    with TemporaryDirectory() as folder:
        config = load_config(config_of(program, folder))
        function = load_workload(config).function
    function = lowered(function, TOOL["staged"](TOOL["spread"](row), row))
    machine = machine_of(config.target, int(row["operand_bits"]))
    return Measured(row, program, machine, machine.lay_out(function).call, columns / whole)


def fit(schedules: Sequence[Measured], kernels: Sequence[Observation]) -> tuple[Values, Values]:
    """Return the server's and the rank's constants, fitted to both files' kernel times."""
    server, rank = (machine_of(target_of(name)).values for name in ("upmem-server", "upmem-rank"))

    def machines(x: np.ndarray) -> tuple[Values, Values]:
        *shared, rank_launch = (np.exp(x) * list(START.values())).tolist()
        fitted = dict(zip(START, shared, strict=False))
        return server | fitted, rank | fitted | {"launch_us": rank_launch}

    def errors(x: np.ndarray) -> list[float]:
        on_server, on_rank = machines(x)
        found = [log(s.kernel_ms(on_server) / float(s.row["kernel_ms"])) for s in schedules]
        return found + [log(k.time("kernel", on_rank) / k.seconds["kernel"]) for k in kernels]

    return machines(least_squares(errors, np.zeros(len(START)), loss="soft_l1", f_scale=0.05).x)


def scores(priced: Sequence[tuple[Measured, float]]) -> list[str]:
    groups = defaultdict(list)
    for schedule, ms in priced:
        row = schedule.row
        groups[row["machine"], row["workload"]].append((float(row["kernel_ms"]), ms))
    ranked = [sorted(group) for group in groups.values() if len(group) > 1]
    pairs = [a[1] < b[1] for x in ranked for a, b in combinations(x, 2) if b[0] > 1.05 * a[0]]
    regrets = [min(x, key=lambda pair: (pair[1], -pair[0]))[0] / x[0][0] for x in ranked]
    errors = [abs(ms / float(schedule.row["kernel_ms"]) - 1) for schedule, ms in priced]
    return [
        f"{median(errors):.1%}",
        f"{mean(errors):.1%}",
        f"{mean(pairs):.1%}",
        f"{mean(regrets):.3f}",
    ]


def accuracy(schedules: Sequence[Measured]) -> list[str]:
    path, rank = outside_file("data/upmem_times.csv"), target_of("upmem-rank")
    kernels = [observation_of(row, path.parent, rank, True) for row in read_sheet(path).rows]
    held_out = []
    for workload in dict.fromkeys(schedule.row["workload"] for schedule in schedules):
        values, _ = fit([s for s in schedules if s.row["workload"] != workload], kernels)
        held_out += [(s, s.kernel_ms(values)) for s in schedules if s.row["workload"] == workload]
    shipped = machine_of(target_of("upmem-server")).values
    rows = [
        ["each workload left out of its fit", *scores(held_out)],
        ["the built-in constants", *scores([(s, s.kernel_ms(shipped)) for s in schedules])],
    ]
    server, on_rank = fit(schedules, kernels)
    constants = [
        [f"`{n}`", "server", f"{server[n]:.4g}", f"{shipped[n]:g}"] for n in list(START)[:-1]
    ]
    constants.append(
        ["`launch_us`", "rank", f"{on_rank['launch_us']:.4g}", f"{rank.costs['launch_us'].value:g}"]
    )
    constants.append(
        [
            "`host_miss_ns`",
            "server",
            f"{miss_cost(schedules, shipped):.3g}",
            f"{shipped['host_miss_ns']:g}",
        ]
    )
    return [
        "## Kernel times",
        f"{len(schedules)} schedules that ATiM's authors (arXiv 2412.19630) and the Cinnamon "
        "project timed on two servers of 2,048 DPUs. A pair is two schedules of one workload on "
        "one machine whose times differ by over 5%. The pick is the schedule that the model "
        "ranks first. Only the constants below are fitted: the rules that count instructions "
        "come from compiler output. They were written with these rows in view.",
        table(
            ["constants", "median error", "mean error", "pairs in order", "pick over best"], rows
        ),
        table(["constant", "machine", "this fit", "built in"], constants),
    ]


def miss_cost(schedules: Sequence[Measured], values: Values) -> float:
    """Fit `host_miss_ns` to the gathers whose partial results outgrow the host's cache."""
    estimates = []
    for schedule in (s for s in schedules if s.row["gather_ms"]):
        on_host = [event for event in schedule.events if isinstance(event, HostEvent)]
        if misses := sum(event.times * event.work.misses for event in on_host):
            machine, without = schedule.machine, values | {"host_miss_ns": 0}
            rest = machine.total(schedule.events, without).gather_s
            rest += machine.total(on_host, without).host_s
            estimates.append((float(schedule.row["gather_ms"]) * 1e6 - rest * 1e9) / misses)
    return median(estimates)


def tuned_seconds(schedule: Measured, with_ranges: bool) -> float:
    inputs = len(TOOL["KERNELS"][schedule.row["kernel"]][0]) - 1
    workload: dict[str, object] = {"operand_bits": int(schedule.row["operand_bits"])}
    if with_ranges:
        workload["ranges"] = {f"arg{number}": [0, 49] for number in range(inputs)}
    with TemporaryDirectory() as folder:
        config = config_of(schedule.program, folder, **workload)
        config |= {"objective": "device", "verify": False}
        result = autosched.tune(config, out=f"{folder}/run", trials=4, report=False)
    return result.summary["best"]["device_s"]


def against_atim(schedules: Sequence[Measured]) -> list[str]:
    values, best = machine_of(target_of("upmem-server")).values, {}
    for schedule in (s for s in schedules if s.row["system"].startswith("atim")):
        phases = schedule.machine.total(schedule.events, values)
        seconds = sum(phases) - phases.kernel_s * (1 - schedule.share)
        name = schedule.row["workload"]
        best[name] = min(
            best.get(name, (seconds, schedule)), (seconds, schedule), key=lambda x: x[0]
        )
    ratios = {
        name: [tuned_seconds(schedule, ranges) / seconds for ranges in (False, True)]
        for name, (seconds, schedule) in best.items()
    }
    rows = [
        [name, f"{best[name][0] * 1e3:.2f}", *(f"{x:.2f}" for x in both)]
        for name, both in ratios.items()
    ]
    for label, summary in (
        ("geometric mean", geometric_mean),
        ("median", median),
        ("largest", max),
    ):
        rows.append(
            [f"**{label}**", "", *(f"{summary(x):.2f}" for x in zip(*ratios.values(), strict=True))]
        )
    return [
        "## Our winners against ATiM's schedules",
        "Both sides are modelled, on `upmem-server` with 24 tasklets, and the large operands are "
        "resident. ATiM's time is that of the best of its schedules for the workload. A ratio "
        "below 1 means that ours is faster under our model; no winner was timed on hardware. "
        "`ranges` promises the data's 0 to 49, which ATiM was not told.",
        table(["workload", "ATiM, ms", "ours over ATiM", "with `ranges`"], rows),
    ]


if __name__ == "__main__":
    with outside_file("data/upmem_schedules.csv").open() as file:
        all_schedules = list(map(measured, csv.DictReader(file)))
    title = "Schedules that were timed on hardware"
    publish(__file__, title, *accuracy(all_schedules), *against_atim(all_schedules))
