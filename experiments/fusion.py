"""Fused against the best unfused schedule, and how the analysis grows with a program."""

import tempfile
from pathlib import Path

from harness import random_inputs
from report import show, table
from timing import ROUNDS, compiled, side_by_side

import autosched
from autosched import builder as b
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.domains.graph import Graph
from autosched.domains.naming import Names
from autosched.domains.report import report
from autosched.frontends.python import build
from autosched.ir.dialect.compute import computes_in
from autosched.objectives.timing import timed
from autosched.passes.offload import offload

EXAMPLES = Path(__file__).parents[1] / "examples"
SPACES = {"unfused": ["split_reduction", "pad", "share"], "fused": None}
TRIALS = 48


def compare(name: str) -> list[str]:
    path = EXAMPLES / f"{name}.yaml"
    workload = load_workload(load_config(path))
    inputs, executables = random_inputs(workload.function), {}
    for label, allowed in SPACES.items():
        with tempfile.TemporaryDirectory() as folder:
            settings = {"space.allow": allowed, "objective": "wall"}
            result = autosched.tune(path, out=folder, trials=TRIALS, overrides=settings)
        assert result.schedule is not None and not result.summary["trials"]["failed"]
        executables[label] = compiled(workload, result.schedule)
        executables[label].setup(inputs)
    times = side_by_side({label: lambda run=run: run(inputs) for label, run in executables.items()})
    return [
        name.replace("_", " "),
        *(f"{executable.bytes_moved >> 20}" for executable in executables.values()),
        *(f"{time * 1e3:.1f}" for time in times.values()),
        f"**{times['unfused'] / times['fused']:.2f}x**",
    ]


def layers(count: int) -> b.Tensor:
    """Ten ops a layer: a product, a softmax, a bias, and a transpose that maps onto itself."""
    x = b.tensor([64, 64])
    for _ in range(count):
        x = x @ b.tensor([64, 64])
        e = b.exp(x - b.max(x, 1, keepdims=True))
        x = e / b.sum(e, 1, keepdims=True) + b.tensor([64])
        x = b.tanh(x + x.T)
    return x


def analysis(ops: int) -> list[str]:
    function = build(layers, ops // 10)
    offload(rewritable := function.clone())
    computes = computes_in(rewritable)
    seconds = min(timed(lambda: report(Names(Graph(function)), computes)) for _ in range(3))
    return [f"{ops:,}", f"{seconds:.3f}", f"{seconds / ops * 1e6:.0f}"]


def main() -> None:
    header = ["workload", "unfused, MiB", "fused, MiB", "unfused, ms", "fused, ms", "gain"]
    show(
        __file__,
        "Fusion",
        "All times are numpy on this computer, not device times. Both sides are f32 4096x1024 on "
        f"`upmem-rank`, tuned with {TRIALS} trials, with and without `fuse` in the space. Unfused "
        "computes keep tensors on the device wherever they distribute them alike. Times are "
        f"medians of {ROUNDS} rounds taken side by side.",
        table(header, [compare(name) for name in ("softmax", "layer_norm")]),
        "A row of 4 KiB does not fit a tasklet's 3 KiB of the scratchpad, so a fused kernel still "
        "stages it once for each pass. For softmax that leaves 7 of the 10 copies of the data, "
        "and the same arithmetic.",
        "## Analysis\n\nFrom linalg and offloaded IR in memory to all that `explain --json` "
        "holds; the best of three.",
        table(["linalg ops", "seconds", "µs an op"], list(map(analysis, (250, 1000, 4000)))),
    )


if __name__ == "__main__":
    main()
