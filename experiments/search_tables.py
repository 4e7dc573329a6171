"""The wall time of every point in six spaces, on which search strategies are replayed.

python experiments/search_tables.py

Tables are kept in `runs/search_tables`. Delete one to measure it again.
"""

import json
import random
from dataclasses import dataclass
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed

from autosched.api.preparation import Preparation
from autosched.backend.host import machine
from autosched.config.config import load_config
from autosched.files import write_file
from autosched.search.space import ProgramSpace
from autosched.search.tree import points_of
from autosched.store.trial import Parameters

FOLDER = Path(__file__).parents[1] / "runs/search_tables"
PASSES = 8
"""Over the points that are near the best. One pass times a point as a trial does."""
NEAR, MOST_NEAR = 1.6, 120


def _einsum(einsum: str, dtype: str, space: dict[str, Any], **sizes: int) -> dict[str, Any]:
    accumulate = "i32" if dtype == "i8" else dtype
    workload = {"einsum": einsum, "sizes": sizes, "dtype": dtype, "accumulate": accumulate}
    return {"workload": workload, "space": space}


POW2 = {"factors": "pow2"}
DEVELOPMENT = {
    "gemv i32": _einsum("ik,k->i", "i32", {}, i=1536, k=768),
    "gemm f32": _einsum("ik,kj->ij", "f32", POW2, i=128, k=32, j=128),
    "transpose f32": _einsum("ijk->kij", "f32", POW2, i=48, j=96, k=120),
}
HELD_OUT = {
    "thin gemm i8": _einsum("ik,kj->ij", "i8", POW2, i=8, k=1024, j=256),
    "batched gemv f32": _einsum("bik,bk->bi", "f32", POW2, b=16, i=128, k=256),
    "channel sum i64": _einsum("ijk->j", "i64", POW2, i=8, j=128, k=256),
}
WORKLOADS = DEVELOPMENT | HELD_OUT


@dataclass(frozen=True)
class Table:
    space: ProgramSpace
    points: list[Parameters]
    passes: list[list[float]]
    """For each point, its time in each pass that it took part in."""

    @property
    def times(self) -> list[float]:
        """The mean of the fastest half of the passes: noise only adds time."""
        return [float(np.mean(sorted(x)[: max(len(x) // 2, 1)])) for x in self.passes]


def table_of(name: str) -> Table:
    space = Preparation(load_config(WORKLOADS[name])).division.tasks[0].space
    points, path = list(points_of(space.tree)), FOLDER / f"{name.replace(' ', '_')}.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    if (stored.get("points"), stored.get("machine")) != (points, machine()):
        stored = {"machine": machine(), "points": points, "passes": _measure(name, points)}
        write_file(path, json.dumps(stored))
    return Table(space, points, stored["passes"])


def _measure(name: str, points: list[Parameters]) -> list[list[float]]:
    prepared = Preparation(load_config(WORKLOADS[name]))
    space, bench = prepared.division.tasks[0].space, prepared.crew([]).whole
    passes: list[list[float]] = [[] for _ in points]
    chosen, best, generator = list(range(len(points))), inf, random.Random(0)
    for _ in range(PASSES):
        for number in generator.sample(chosen, len(chosen)):
            found = bench.measure(space.candidate(points[number])[1], {}, NEAR * best / 1.5)
            assert found.wall_s, found.problem
            passes[number].append(found.wall_s)
            best = min(best, found.wall_s)
        order = sorted(chosen, key=lambda number: min(passes[number]))[:MOST_NEAR]
        chosen = [number for number in order if min(passes[number]) < NEAR * best]
    return passes


def _sizes(name: str) -> str:
    return f"{name}: {len(table_of(name).points):,} points"


def measure_all() -> None:
    for line in Parallel(min(cpu_count(), 3))(map(delayed(_sizes), WORKLOADS)):
        print(line)


if __name__ == "__main__":
    measure_all()
