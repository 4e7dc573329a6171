"""How near each strategy comes to the optimum, replayed on spaces that were measured whole.

pip install ".[benchmarks]"
python experiments/search_quality.py
"""

from collections.abc import Sequence
from statistics import geometric_mean, median

import numpy as np
from joblib import Parallel, cpu_count, delayed
from matplotlib.figure import Figure
from report import RESULTS, publish, table
from search_peers import KERNEL_TUNER, Replay
from search_tables import DEVELOPMENT, HELD_OUT, PASSES, WORKLOADS, measure_all, table_of

from autosched.plots.style import BLUE, GREEN, GREY, VERMILION

SEEDS, SHOWN, MOST, NEAR = 20, 48, 200, 0.05
STYLES = {
    "auto": (BLUE, "-"),
    "estimate alone": (BLUE, ":"),
    "tpe": (VERMILION, "--"),
    "Kernel Tuner": (GREEN, "-."),
    "random": (GREY, "-"),
}
PEERS = ("tpe", "Kernel Tuner", "random")

Regrets = list[list[float]]
"""For each seed and trial, how far the best so far is from the optimum."""


def trials_to_near(regrets: Regrets) -> float:
    return median(next((n + 1 for n, x in enumerate(r) if x <= NEAR), MOST) for r in regrets)


def regret_at(regrets: Regrets, trials: int) -> float:
    return median(r[min(trials, len(r)) - 1] for r in regrets)


def replayed(name: str) -> tuple[dict[str, Regrets], list[object]]:
    found = table_of(name)
    optimum = min(found.times)

    def is_done(times: Sequence[float]) -> bool:
        return len(times) >= MOST or (len(times) >= SHOWN and min(times) <= optimum * (1 + NEAR))

    regrets = {
        label: [(np.minimum.accumulate(run(seed)) / optimum - 1).tolist() for seed in range(SEEDS)]
        for label, run in Replay(found, is_done).strategies().items()
    }
    best = min(KERNEL_TUNER, key=lambda x: (trials_to_near(regrets[x]), regret_at(regrets[x], 16)))
    halves = [abs(min(x[::2]) / min(x[1::2]) - 1) for x in found.passes if len(x) == PASSES]
    near = sum(time <= optimum * (1 + NEAR) for time in found.times)
    facts = [f"{len(found.points):,}", near, f"{median(halves):.1%}", f"`{best}`"]
    return regrets | {"Kernel Tuner": regrets[best]}, facts


def plot(results: dict[str, dict[str, Regrets]]) -> None:
    figure = Figure(figsize=(10, 6), dpi=110, layout="constrained")
    trials = range(1, SHOWN + 1)
    for ax, name in zip(figure.subplots(2, 3, sharex=True, sharey=True).flat, results, strict=True):
        for label, (colour, style) in STYLES.items():
            curve = [100 * regret_at(results[name][label], n) for n in trials]
            ax.plot(trials, curve, style, color=colour, label=label)
        ax.set_title(f"{name}{', held out' * (name in HELD_OUT)}", fontsize=10)
        ax.set_yscale("symlog", linthresh=5)
        ax.set_yticks(ticks := [0, 5, 20, 100, 500], map(str, ticks))
        ax.set_ylim(-0.5, 1000)
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("distinct candidates", fontsize=10)
    figure.supylabel("median distance from the optimum (%)", fontsize=10)
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=5, frameon=False)
    figure.savefig(RESULTS / "search_quality.png")


def section(title: str, results: dict[str, dict[str, Regrets]]) -> list[str]:
    rows, ratios = [], []
    for name, regrets in results.items():
        counts = {label: trials_to_near(regrets[label]) for label in STYLES}
        ratios.append(counts["auto"] / min(counts[peer] for peer in PEERS))
        cells = (
            f"{regret_at(regrets[x], 16):.1%}; {counts[x]:g}{'+' * (counts[x] == MOST)}"
            for x in STYLES
        )
        rows.append([name, *cells, f"{ratios[-1]:.2f}"])
    return [
        f"## {title}",
        table(["workload", *STYLES, "auto's trials over the best peer's"], rows),
        f"The geometric mean of the last column is {geometric_mean(ratios):.2f}.",
    ]


def main() -> None:
    measure_all()
    replays = Parallel(cpu_count())(map(delayed(replayed), WORKLOADS))
    results = {name: regrets for name, (regrets, _) in zip(WORKLOADS, replays, strict=True)}
    facts = [[name, *row] for name, (_, row) in zip(WORKLOADS, replays, strict=True)]
    plot(results)
    publish(
        __file__,
        "Search quality",
        f"Each cell gives the median, over {SEEDS} seeds, of the distance from the optimum after "
        f"16 trials, and of the trials to come within 5% (at most {MOST}). The goals for `auto` "
        "are 5%, and a quarter of the best peer's trials. Times are wall times on `upmem-rank`.",
        *section(
            "Workloads on which the sampler was developed", {n: results[n] for n in DEVELOPMENT}
        ),
        *section("Held out", {name: results[name] for name in HELD_OUT}),
        "![Distance from the optimum against trials](search_quality.png)",
        "## The tables",
        f"Each point is timed as in a trial, and those near the best in up to {PASSES} passes. Its "
        "time is the mean of its faster half; a strategy sees one pass, drawn at random. Noise is "
        "the median difference between the best of the even and of the odd passes. Kernel Tuner's "
        f"strategy is, for each workload, the best in hindsight of {len(KERNEL_TUNER)}.",
        table(["workload", "points", "within 5%", "noise", "Kernel Tuner's strategy"], facts),
    )


if __name__ == "__main__":
    main()
