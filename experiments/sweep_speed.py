"""What a second job gains a sweep, and whether a long sweep's memory grows.

Pass a smaller number of cells to try it.
"""

import sys
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import psutil
from report import show, table

import autosched

TIMED_CELLS, TRIALS, ROUNDS = 6, 16, 3


def grid(cells: int, trials: int) -> dict[str, object]:
    base = {
        "workload": {"einsum": "ik,k->i", "sizes": {"i": 64, "k": 32}},
        "target": "tiny",
        "objective": "device",
        "search": {"trials": trials, "sampler": "random"},
    }
    return {"base": base, "grid": {"search.seed": range(cells)}}


def seconds(cells: int, trials: int, jobs: int, progress: object = None) -> float:
    with TemporaryDirectory() as folder:
        start = perf_counter()
        found = autosched.sweep(grid(cells, trials), out=folder, jobs=jobs, progress=progress)
        assert all(cell["state"] == "complete" for cell in found.cells)
        return perf_counter() - start


def main(long: int = 80) -> None:
    seconds(1, 1, 1)  # Neither side pays for imports.
    cells = min(TIMED_CELLS, long)
    rounds = [[seconds(cells, TRIALS, jobs) for jobs in (1, 2)] for _ in range(ROUNDS)]
    one, two = map(median, zip(*rounds, strict=True))
    sizes: list[float] = []
    took = seconds(long, 1, 2, lambda *_: sizes.append(psutil.Process().memory_info().rss / 2**20))
    ends = range(step := max(long // 4, 1), long + 1, step)
    show(
        __file__,
        "The speed and memory of a sweep",
        f"{cells} cells of {TRIALS} trials each, under `objective: device`, with their pictures "
        f"and the sweep's report, on {psutil.cpu_count()} cores. The two take turns, and "
        f"each time is the median of {ROUNDS} rounds.",
        table(
            ["jobs", "seconds", "speed-up"],
            [[1, f"{one:.1f}", ""], [2, f"{two:.1f}", f"{one / two:.2f}x"]],
        ),
        f"{long} cells of one trial take {took:.0f} s on two jobs. Each has a process of its own, "
        "which ends with it. The resident memory of the sweep's process is, as a median:",
        table(
            ["cells", "MiB"],
            [
                [f"{n - step + 1} to {n}", f"{median(sizes[n - step + 1 : n + 1]):.0f}"]
                for n in ends
            ],
        ),
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
