"""The model's instructions against those that compiled winners execute.

python experiments/compiled_winners.py

`compiled_winners.csv` has each winner's config and script, and what it executed. This prices them
again. After a change to the exported C, the executed instructions must be counted again too.
"""

import csv
import json
from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from harness import lowered
from report import publish, table

from autosched.api.programs import as_schedule
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.machines.upmem.cost.prices import LeafCycles
from autosched.targets.events import Launch

WINNERS = Path(__file__).with_suffix(".csv")
METHOD = """\
Each workload was tuned for `upmem-rank` with `objective: device`, and its winner was exported.
`dpu.c` was compiled at `-O2` by UPMEM's DPU back end, as benbii/downmem publishes it, taken back to
LLVM 12.0.1 and given clang's front end for 32-bit RISC-V. It was linked with the SDK's runtime, and
run with the exported `host.c` by an instruction-level interpreter. **These are counts of
instructions. Nothing ran on hardware, and the SDK's own compiler may differ.**

Both counts are those of the slowest DPU, summed over its tasklets and over the launches of a call.
The executed count includes the start of each tasklet, its stack guard and its barriers, which the
modelled count leaves out. The modelled count takes the hardware's cycles for float adds, multiplies
and divisions, and for 64-bit multiplies.

Floats were drawn from a standard normal distribution, and integers from their whole range or the
promised one. Indices were in range, the searched table was sorted, and each sparse row had 16
values. `sel` got odd values only, since the model assumes that a branch takes its longer side. On
values of which half are odd, it executes 0.74 of the modelled instructions.
`mlp_f32` multiplies many zeros behind its ReLU, which the model does not foresee.
Results marked `equal` agreed with the numpy backend's, within a tolerance for floats. For the
others, only two DPUs were run."""


def modelled(row: Mapping[str, str]) -> float:
    """Return the instructions of one DPU in one call."""
    with chdir(WINNERS.parents[1]), TemporaryDirectory() as folder:
        config = load_config(json.loads(row["config"]))
        (script := Path(folder, "schedule.mlir")).write_text(row["script"])
        function = lowered(load_workload(config).function, as_schedule(script))
    machine = config.machine
    return sum(
        x.times * x.spread.leaves * LeafCycles.of(x.counts, machine.values).issued
        for x in machine.lay_out(function).call
        if isinstance(x, Launch)
    )


def main() -> None:
    with WINNERS.open(newline="") as file:
        winners = list(csv.DictReader(file))
    rows, ratios = [], {}
    for row in winners:
        name, model, executed = row["name"], modelled(row), int(row["executed_instructions"])
        ratios[name] = executed / model
        rows.append([name, f"{model:,.0f}", f"{executed:,}", f"{ratios[name]:.2f}", row["result"]])
    errors = [abs(ratio - 1) for ratio in ratios.values()]
    worst, name = max((max(ratio, 1 / ratio), name) for name, ratio in ratios.items())
    within = sum(error <= 0.1 for error in errors)
    summary = [len(rows), within, f"{median(errors):.1%}", f"{worst:.2f}x (`{name}`)"]
    publish(
        __file__,
        "Compiled winners",
        table(["winners", "within 10% of the model", "median error", "worst"], [summary]),
        "## Method",
        METHOD,
        "## Instructions",
        table(["winner", "modelled", "executed", "executed over modelled", "result"], rows),
    )


if __name__ == "__main__":
    main()
