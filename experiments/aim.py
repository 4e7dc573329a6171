"""AiM's time and energy against the simulator's traces, and our mappings against CENT's.

python experiments/aim.py [FOLDER]

FOLDER holds the reference data, in `aim/`. If AIM_SIMULATOR names a command that runs the AiM
simulator on the trace that is appended to it, each winner's exported trace is simulated too.
"""

import csv
import gzip
import os
import re
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean, median
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

from report import outside_file, publish, table

import autosched
from autosched.config.config import load_config
from autosched.machines.aim.constants import Timing
from autosched.machines.aim.cost.energy import joules_of
from autosched.machines.aim.export.trace import clock_after
from autosched.machines.aim.family import Aim
from autosched.machines.aim.layout.device import Fault

Row = dict[str, str]
ACCUMULATORS = (32, 2)


class Winner(NamedTuple):
    cycles: int
    simulated: int | None
    seconds: float
    is_optimal: bool


def rows_of(name: str) -> list[Row]:
    with outside_file(f"aim/{name}").open(newline="") as file:
        return list(csv.DictReader(file))


def config_of(row: Row, accumulators: int) -> dict:
    sizes = {"b": row["batch"], "v": row["vectors"], "m": row["M"], "k": row["K"]}
    workload = {"einsum": "bmk,bvk->bvm", "sizes": sizes, "dtype": "bf16", "resident": ["arg0"]}
    levels = {"channel": {"count": row["channels"]}, "bank": {"accumulators": accumulators}}
    target = {"base": "aim", **levels}
    return {"workload": workload, "target": target, "objective": "device", "verify": False}


def on_traces(machine: Aim) -> str:
    rows, values, errors, in_energy = rows_of("aim_cycles.csv"), machine.values, [], []
    for row in rows:
        text = gzip.decompress(outside_file(f"aim/traces/{row['trace']}").read_bytes()).decode()
        with suppress(Fault):  # It has an instruction that we do not emit.
            clock = clock_after(text, Timing.of(values))
            errors.append(abs(clock.cycles / int(row["cycles"]) - 1))
            standby = machine.standby_watts(1, values) * clock.cycles / values["clock_mhz"] * 1e-6
            joules = standby + joules_of(clock.activity, machine.chip, values)
            theirs = float(row["command_nj"]) + float(row["standby_nj"])
            in_energy.append(abs(joules * 1e9 / theirs - 1))
    return (
        f"Of {len(rows)} reference traces, {len(errors)} use only our instructions. "
        f"Our model gives the simulator's cycles exactly on {errors.count(0)} of them, "
        f"and its largest error is {max(errors):.2%}. "
        f"Its energy is within {max(in_energy):.2%} of what CENT's power model gives for the "
        f"simulator's commands and standby, and the median error is {median(in_energy):.3%}. "
        "The goal is 2%."
    )


def simulated(trace: Path) -> int | None:
    if not (command := os.environ.get("AIM_SIMULATOR")):
        return None
    printed = subprocess.check_output([*shlex.split(command), trace], text=True)
    return int(re.findall(r"memory_system_cycles: (\d+)", printed)[0])


def winner_of(row: Row, accumulators: int) -> Winner:
    config = config_of(row, accumulators)
    with TemporaryDirectory() as scratch:
        run, start = Path(scratch, "run"), perf_counter()
        summary = autosched.tune(config, out=run, report=False).summary
        seconds = perf_counter() - start
        trace = autosched.export(run, Path(scratch, "out")) / "call.trace"
        clock = load_config(config).machine.values["clock_mhz"] * 1e6
        cycles = round(summary["best"]["device_breakdown"]["kernel_s"] * clock)
        return Winner(cycles, simulated(trace), seconds, summary["optimal"])


def name_of(row: Row) -> str:
    context = f", {int(row['context']):,} tokens" if row["context"] else ""
    return f"{row['model'].removeprefix('Llama 2 ')} {row['kernel']}{context}"


def section_of(rows: list[Row], accumulators: int, winners: list[Winner]) -> str:
    lines, gains = [], {"projections": [], "attention": []}
    for row, winner in zip(rows, winners, strict=True):
        cent, best = (int(row[f"{x}_cycles_{accumulators}acc"]) for x in ("cent", "best"))
        gains["attention" if row["context"] else "projections"].append(cent / winner.cycles)
        ratios = cent / winner.cycles, winner.cycles / best
        ratios += (winner.cycles / int(row["row_floor_cycles"]),)
        cycles = (f"{x:,}" for x in (cent, best, winner.cycles))
        times = (f"{x:.3f}" for x in ratios)
        lines.append([name_of(row), row["channels"], *cycles, *times, f"{winner.seconds:.1f} s"])
    header = ["Llama 2 kernel", "channels", "CENT", "grid", "ours", "CENT / ours", "ours / grid"]
    means = "; ".join(
        f"{geometric_mean(own):.3f} on {kind} (median {median(own):.3f})"
        for kind, own in gains.items()
    )
    return "\n\n".join(
        [
            f"## With {accumulators} accumulators",
            table([*header, "ours / row bound", "tune"], lines),
            f"The geometric mean of CENT's cycles over ours is {means}.",
        ]
    )


METHOD = """## Method

Both sides are simulated. No figure here is a hardware time.
The reference cycles come from the University of Michigan's
[AiM simulator](https://github.com/arkhadem/aim_simulator), at commit 0f28a07 (MIT).

- *CENT* is the trace that the generator of [CENT](https://github.com/Yufeng98/CENT) makes for a
  kernel (Gu et al., ASPLOS 2025; MIT).
- *Grid* is the fastest of 200 to 2,200 mappings, each of which was run on the simulator.
- *Ours* is the winner's `kernel_s`, in cycles of 0.5 ns. The search minimizes the whole call,
  with the link. No side pays here for the link, or for appending to a cache.
- *Tune* is the whole of `autosched.tune`, with `verify: false` and no report.

CENT's context kernels send one vector to channels that need different ones, which favours CENT.
For the 70B context it gives each of 8 heads one channel, and the 24 idle ones are most of our gain.
The gate projection is left out, since its sigmoid needs the activation tables."""


def main() -> None:
    rows = [row for row in rows_of("expert_mappings.csv") if "sigmoid" not in row["kernel"]]
    traces = on_traces(Aim(load_config(config_of(rows[0], 2)).target))
    winners = {n: [winner_of(row, n) for row in rows] for n in ACCUMULATORS}
    found = [winner for own in winners.values() for winner in own]
    facts = [f"Of the {len(found)} winners, {sum(x.is_optimal for x in found)} are proved optimal."]
    if all(x.simulated for x in found):
        same = sum(x.simulated == x.cycles for x in found)
        facts.append(f"On {same} of their exported traces, the simulator gives exactly our cycles.")
    sections = (section_of(rows, n, own) for n, own in winners.items())
    title = "Mappings for GDDR6-AiM"
    publish(__file__, title, traces, " ".join(facts), *sections, METHOD)


if __name__ == "__main__":
    main()
