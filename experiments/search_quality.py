"""How near each strategy comes to the best wall time that is known, on small and large spaces.

pip install ".[benchmarks]"
python experiments/search_quality.py
"""

from collections.abc import Mapping
from itertools import islice
from statistics import median
from typing import NamedTuple

import numpy as np
from joblib import Parallel, cpu_count, delayed
from matplotlib.figure import Figure
from report import RESULTS, publish, table
from search_peers import KERNEL_TUNER, WARM_POINTS, Replay, Strategy
from search_tables import DEVELOPMENT, LARGE, PASSES, SMALL, Table

from autosched.formatting import format_count
from autosched.plots.style import BLUE, GREEN, GREY, ORANGE, PURPLE, VERMILION
from autosched.space.tree import points_of

NEAR, TRIALS, REFERENCE_TRIALS = 0.05, 32, 150
SMALL_SEEDS, LARGE_SEEDS = 5, 3
SMALL_AT, LARGE_AT = 8, 24
"""The numbers of trials after which the tables give the distance."""
BAYESIAN, OTHERS = "Kernel Tuner, Bayesian", "Kernel Tuner, best other"
STYLES = {
    "auto": (BLUE, "-"),
    "estimate alone": (BLUE, ":"),
    "TPE from the estimate": (ORANGE, "--"),
    "TPE": (VERMILION, "--"),
    BAYESIAN: (GREEN, "-."),
    OTHERS: (PURPLE, "-."),
    "random": (GREY, "-"),
}

Regrets = list[list[float]]
"""For each seed and trial, how far the best so far is from the best known."""


class Outcome(NamedTuple):
    regrets: dict[str, Regrets]
    facts: list[object]


def trials_to_near(regrets: Regrets) -> float:
    return median(next((n + 1 for n, x in enumerate(r) if x <= NEAR), TRIALS + 1) for r in regrets)


def regret_at(regrets: Regrets, trials: int) -> float:
    return median(r[min(trials, len(r)) - 1] for r in regrets)


def runs_of(strategies: Mapping[str, Strategy], seeds: int) -> dict[str, list[list[int]]]:
    return {name: list(map(strategy, range(seeds))) for name, strategy in strategies.items()}


def judged(found: Table, runs: Mapping[str, list[list[int]]]) -> Outcome:
    times = np.array(found.times)
    distances = times / times.min() - 1
    regrets = {
        name: [np.minimum.accumulate(distances[numbers]).tolist() for numbers in seeds]
        for name, seeds in runs.items()
    }
    halves = [abs(min(x[::2]) / min(x[1::2]) - 1) for x in found.passes if len(x) == PASSES]
    size = format_count(found.space.tree.size, found.space.is_counted)
    near = int((distances <= NEAR).sum())
    return Outcome(regrets, [size, f"{len(times):,}", near, f"{median(halves):.1%}"])


def small(name: str) -> Outcome:
    """Every point is timed first, and the strategies are replayed."""
    found = Table(SMALL[name])
    for point in points_of(found.space.tree):
        found.number(point)
    found.refine()
    replay = Replay(found, TRIALS)
    runs = runs_of(replay.strategies() | replay.kernel_tuner(), SMALL_SEEDS)
    regrets, facts = judged(found, runs)
    other = min(KERNEL_TUNER[1:], key=lambda strategy: regret_at(regrets[strategy], TRIALS))
    return Outcome(regrets | {BAYESIAN: regrets["bayes_opt"], OTHERS: regrets[other]}, facts)


def large(name: str) -> Outcome:
    """Points are timed as the strategies ask for them, and a long search adds more."""
    found = Table(LARGE[name])
    replay = Replay(found, TRIALS)
    runs = runs_of(replay.strategies(), LARGE_SEEDS)
    list(islice(replay.auto(LARGE_SEEDS), REFERENCE_TRIALS))
    found.refine()
    return judged(found, runs)


def plot(outcomes: Mapping[str, Outcome]) -> None:
    figure = Figure(figsize=(11, 6), dpi=110, layout="constrained")
    trials, axes = range(1, TRIALS + 1), figure.subplots(2, 4, sharex=True, sharey=True)
    for ax, (name, (regrets, _)) in zip(axes.flat, outcomes.items(), strict=True):
        for label in (label for label in STYLES if label in regrets):
            curve = [100 * regret_at(regrets[label], n) for n in trials]
            ax.plot(trials, curve, STYLES[label][1], color=STYLES[label][0], label=label)
        ax.set_title(f"{name} ({'small' if name in SMALL else 'large'})", fontsize=10)
        ax.set_yscale("symlog", linthresh=5)
        ax.set_yticks(ticks := [0, 5, 20, 100, 500], map(str, ticks))
        ax.set_ylim(-0.5, 1000)
        ax.spines[["top", "right"]].set_visible(False)
    figure.supxlabel("distinct candidates", fontsize=10)
    figure.supylabel("median distance from the best known (%)", fontsize=10)
    handles = figure.axes[0].get_legend_handles_labels()
    figure.legend(*handles, loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(RESULTS / "search_quality.png")


def distances(outcomes: Mapping[str, Outcome], at: int) -> str:
    def cell(regrets: Regrets) -> str:
        count = trials_to_near(regrets)
        return f"{regret_at(regrets, at):.1%}; {f'{count:g}' if count <= TRIALS else 'not reached'}"

    labels = [x for x in STYLES if all(x in outcome.regrets for outcome in outcomes.values())]
    rows = [
        [name + " (not held out)" * (name in DEVELOPMENT), *(cell(regrets[x]) for x in labels)]
        for name, (regrets, _) in outcomes.items()
    ]
    return table(["workload", *labels], rows)


def main() -> None:
    calls = [*map(delayed(small), SMALL), *map(delayed(large), LARGE)]
    outcomes = dict(zip([*SMALL, *LARGE], Parallel(min(cpu_count(), 3))(calls), strict=True))
    plot(outcomes)
    publish(
        __file__,
        "Search quality under wall time",
        "Times are numpy's, for `upmem-rank`. Each cell gives two medians over the seeds: the "
        "distance from the best known time, and the trials that it takes to come within 5% of it, "
        f"of {TRIALS}. Every strategy but Kernel Tuner's starts from the baseline. "
        f"*TPE from the estimate* then tries the estimate's {WARM_POINTS} best points.",
        f"## Small spaces, after {SMALL_AT} trials",
        f"Every point was timed, and the strategies are replayed with {SMALL_SEEDS} seeds. "
        "Kernel Tuner's Bayesian strategy starts from a sample of 6 points. Of "
        "Kernel Tuner's other strategies, the best of "
        f"{len(KERNEL_TUNER) - 1} is taken in hindsight.",
        distances({name: outcomes[name] for name in SMALL}, SMALL_AT),
        f"## Large spaces, after {LARGE_AT} trials",
        f"The last two programs have several ops. Each strategy runs with {LARGE_SEEDS} seeds. The "
        f"best known is the best of all their points and of {REFERENCE_TRIALS} more trials of "
        "`auto`, so a better point may exist. Kernel Tuner needs "
        "a list of the space, and is left out.",
        distances({name: outcomes[name] for name in LARGE}, LARGE_AT),
        "![Distance from the best known against trials](search_quality.png)",
        "## The times",
        f"Each point is timed as in a trial, and those near the best in up to {PASSES} passes. Its "
        "time is the mean of its faster half; a strategy sees one pass, drawn at random. Noise is "
        "the median difference between the best of the even and of the odd passes.",
        table(
            ["workload", "points", "timed", "within 5%", "noise"],
            [[name, *facts] for name, (_, facts) in outcomes.items()],
        ),
    )


if __name__ == "__main__":
    main()
