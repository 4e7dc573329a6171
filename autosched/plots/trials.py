"""Pictures of a run's trials: how the search went, and what it saw."""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from autosched.plots import style
from autosched.plots.style import BLUE, GREEN, GREY, VERMILION, Picture, plain
from autosched.store.measures import WORDS
from autosched.store.stored_run import StoredRun
from autosched.store.trial import Trial, pareto_front, plotted_pair

_FEWEST_TO_SPREAD = 3
_FEWEST_TO_EXPLAIN = 8
_MOST_DECISIONS = 12


def file_name(picture: str, time: str, first: str) -> str:
    return picture if time == first else f"{picture}-{time.partition('_')[0]}"


def _timed(run: StoredRun, time: str) -> list[tuple[Trial, float]]:
    """Return the times in milliseconds."""
    complete = (trial for trial in run.trials if trial.measurement.state == "complete")
    return [(t, seconds * 1e3) for t in complete if (seconds := getattr(t.measurement, time))]


def history(run: StoredRun, time: str) -> tuple[list[int], list[float], float | None]:
    """Return the trials' numbers, the whole program's milliseconds, and the baseline's.

    Until every task has a trial, the whole time rests on estimates, so those are left out.
    """
    if time not in run.measures:
        return [], [], None
    told = [
        (t, v * 1e3) for t in run.trials if t.values and (v := t.values[run.measures.index(time)])
    ]
    firsts = {trial.task: n for n, (trial, _) in reversed(list(enumerate(told)))}
    start = max(firsts.values(), default=0)
    if run.is_cut:
        are_baselines = all(trial.candidate.is_baseline for trial, _ in told[: start + 1])
        baseline = told[start][1] if told and are_baselines else None
        if baseline is None and run.summary.baseline:
            baseline = (getattr(run.summary.baseline, time) or 0) * 1e3 or None
    else:
        baseline = next((ms for trial, ms in told if trial.candidate.is_baseline), None)
    return [t.number for t, _ in told[start:]], [ms for _, ms in told[start:]], baseline


def convergence(run: StoredRun, time: str) -> Picture | None:
    numbers, times, baseline = history(run, time)
    if not times:
        return None
    failed = [trial.number for trial in run.trials if trial.measurement.state != "complete"]
    numpy_ms = (run.summary.numpy_s or 0) * 1e3 if time == "wall_s" else 0
    last = max(numbers + failed)

    def draw(ax: Axes) -> None:
        ax.scatter(numbers, times, s=14, color=GREY, linewidths=0, label="trial")
        best = list(accumulate(times, min))
        steps = [*numbers, last + 0.3], [*best, best[-1]]
        ax.step(*steps, where="post", color=BLUE, linewidth=1.8, label="best so far")
        if baseline:
            ax.axhline(baseline, color=VERMILION, linestyle="--", linewidth=1.2, label="baseline")
        if numpy_ms:
            name = plain(run.summary.numpy_is)
            ax.axhline(numpy_ms, color=GREEN, linestyle=":", linewidth=1.5, label=name)
        if failed:
            top = {"transform": ax.get_xaxis_transform(), "clip_on": False, "markersize": 4}
            ax.plot(failed, [1] * len(failed), "kx", label="failed", scaley=False, **top)
        style.log_scale(ax, "y", [*times, *filter(None, (baseline, numpy_ms))])
        ax.set_xlim(-0.5 - last / 50, last + 0.5 + last / 50)
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        label = style.time_label(time, style.basis_of_runs([run]))
        if run.is_cut:
            label = f"whole program, projected from its tasks:\n{label}"
        style.dress(ax, "trial", label)
        style.legend(ax, 5)

    caption = "Each trial and the best so far, beside the baseline."
    if time == "wall_s":
        caption += " These are the search's own timings, not those of the finals."
    if run.is_cut:
        caption += " A trial changes one task, and the others count at their best."
        if joined := getattr(run.summary.best, time, None):
            caption += f" Joined, the winners take {WORDS[time].dimension.format(joined)}."
    return Picture(file_name("convergence", time, run.measures[0]), caption, draw)


def spread(run: StoredRun, time: str) -> Picture | None:
    timed = _timed(run, time)
    baselines = {trial.task: ms for trial, ms in timed if trial.candidate.is_baseline}
    times, baseline = [ms for _, ms in timed], baselines.get("")
    label = style.time_label(time, style.basis_of_runs([run]))
    if run.is_cut:
        tried = [(t, ms) for t, ms in timed if t.task in baselines and not t.candidate.is_baseline]
        times, baseline = [ms / baselines[trial.task] for trial, ms in tried], 1
        label = label.replace(f"({WORDS[time].dimension.unit})", "(× the task's baseline)")
    if len(times) < _FEWEST_TO_SPREAD:
        return None

    def draw(ax: Axes) -> None:
        count = int(np.clip(2 * len(times) ** 0.5, 8, 40))
        edges = np.geomspace(min(times) / 1.002, max(times) * 1.002, count + 1).tolist()
        ax.hist(times, edges, color=GREY, edgecolor="white", label=f"{len(times)} candidates")
        ax.axvline(min(times), color=BLUE, linewidth=1.8, label="best")
        ax.axvline(float(np.median(times)), color="black", linestyle=":", label="median")
        if baseline:
            ax.axvline(baseline, color=VERMILION, linestyle="--", linewidth=1.2, label="baseline")
        style.log_scale(ax, "x", [*edges, *filter(None, [baseline])])
        ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
        style.dress(ax, label, "candidates")
        style.legend(ax)

    caption = "The candidates that the search tried, which are no even sample of the space."
    if not run.is_cut:
        ratio = style.number(max(times) / min(times))
        caption += f" The worst takes {ratio}× as much as the best."
    return Picture(file_name("spread", time, run.measures[0]), caption, draw, (style.WIDTH, 2.8))


def importances(timed: list[tuple[Trial, float]]) -> dict[str, float]:
    """Return each decision's importance in a random forest of log time, largest first."""
    from sklearn.ensemble import ExtraTreesRegressor  # It is slow to load.

    points = [trial.candidate.parameters for trial, _ in timed]
    columns: list[tuple[str, list[float]]] = []
    for name in dict.fromkeys(name for point in points for name in point):
        values = [point.get(name) for point in points]
        if len(set(values) - {None}) < 2:
            continue
        if any(isinstance(value, str) for value in values):
            columns += [
                (name, [float(v == word) for v in values]) for word in dict.fromkeys(values)
            ]
        else:
            columns.append((name, [-1 if v is None else np.log1p(abs(int(v))) for v in values]))
    if not columns:
        return {}
    forest = ExtraTreesRegressor(48, random_state=0)
    forest.fit(np.transpose([column for _, column in columns]), np.log([ms for _, ms in timed]))
    shares: dict[str, float] = {}
    for (name, _), share in zip(columns, forest.feature_importances_, strict=True):
        shares[name] = shares.get(name, 0) + float(share)
    return {name: shares[name] for name in sorted(shares, key=lambda n: -shares[n]) if shares[name]}


def choices(run: StoredRun, time: str) -> Picture | None:
    timed = _timed(run, time)
    task = next((task for task, _ in Counter(t.task for t, _ in timed).most_common(1)), "")
    timed = [(trial, ms) for trial, ms in timed if trial.task == task]
    times = [ms for _, ms in timed]
    if len(timed) < _FEWEST_TO_EXPLAIN or max(times) < min(times) * 1.001:
        return None
    shares = dict(list(importances(timed).items())[:_MOST_DECISIONS])
    if not shares:
        return None
    fastest = min(timed, key=lambda pair: pair[1])[0].candidate.parameters

    def draw(ax: Axes) -> None:
        ax.barh(range(len(shares)), list(shares.values()), 0.65, color=BLUE)
        style.name_rows(ax, [plain(name) for name in shares])
        notes = [
            f"best: {plain(str(fastest[n]), 12) or 'none'}" if n in fastest else "" for n in shares
        ]
        style.note_bars(ax, list(shares.values()), notes, 0.28)
        ax.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        ax.xaxis.set_major_formatter(PercentFormatter(1, 0))
        ax.set_xticks([tick for tick in ax.get_xticks() if tick <= min(ax.get_xlim()[1], 1)])
        name = style.time_name(time, style.basis_of_runs([run]))
        style.dress(ax, f"share of the variation in\n{name}", "", "x")

    caption = (
        f"Which decisions matter{f' in the task {task}' if task else ''}, by a forest of random "
        f"trees fitted to {len(timed)} trials. Decisions that move together share the credit."
    )
    if run.summary.optimal:
        caption += " These trials are the baseline and the best few, so it tells only those apart."
    size = style.rows_size(len(shares), 0.22)
    return Picture(file_name("choices", time, run.measures[0]), caption, draw, size)


def front(run: StoredRun) -> Picture | None:
    across, up = measures = plotted_pair(run.measures)

    def points(trials: Iterable[Trial]) -> list[list[float]]:
        pairs = [times for t in trials if (times := t.measurement.values(measures))]
        return [[pair[side] * 1e3 for pair in pairs] for side in (0, 1)]

    both = [t for t in run.trials if not t.task and all(t.measurement.values(measures) or [0])]
    if len(both) < 2:
        return None
    winner = run.summary.best and run.summary.best.trial

    def draw(ax: Axes) -> None:
        xs, ys = points(both)
        ax.scatter(xs, ys, s=14, color=GREY, linewidths=0, label="trial")
        best = points(pareto_front(both, measures))
        ax.step(*best, "o-", where="post", color=BLUE, markersize=4, label="Pareto front")
        for name, chosen, colour, marker, area in (
            ("baseline", [t for t in both if t.candidate.is_baseline], VERMILION, "s", 70),
            ("winner", [t for t in both if t.number == winner], "black", "o", 130),
        ):
            if chosen:
                x, y = points(chosen)
                ax.scatter(x, y, area, "none", marker=marker, edgecolors=colour, label=name)
        style.log_scale(ax, "x", xs)
        style.log_scale(ax, "y", ys)
        basis = style.basis_of_runs([run])
        style.dress(ax, style.time_label(across, basis), style.time_label(up, basis), "both")
        style.legend(ax)

    caption = f"{WORDS[across].name.capitalize()} against {WORDS[up].name}."
    caption += " No trial beats one on the front in both."
    if (correlation := run.summary.rank_correlation) is not None:
        caption += f" Their rank correlation is {correlation:.2f}."
    return Picture("front", caption, draw)
