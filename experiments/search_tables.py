"""The wall time of every point in six spaces, on which search strategies are replayed.

python experiments/search_tables.py

Tables are kept in `runs/search_tables`. Delete one to measure it again.
"""

import json
import random
from dataclasses import dataclass
from functools import cache
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed

from autosched.computer import machine, one_blas_thread
from autosched.config.config import load_config
from autosched.driver.preparation import Preparation
from autosched.files import write_file
from autosched.lowering.lower import lower
from autosched.objectives.timing import stable_time
from autosched.objectives.wall import CheckedProgram
from autosched.runner.pool import WHOLE
from autosched.schedule.schedule import apply_schedule
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import points_of
from autosched.store.trial import Parameters

FOLDER = Path(__file__).parents[1] / "runs/search_tables"
STAGES = ((1, 5000, inf), (3, 300, 3.0), (12, 80, 1.4))
"""So many passes, over at most so many points, within this factor of the best."""
PASSES = sum(passes for passes, _, _ in STAGES)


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
    space = Preparation(load_config(WORKLOADS[name])).partition.tasks[0].space
    points, path = list(points_of(space.tree)), FOLDER / f"{name.replace(' ', '_')}.json"
    stored = json.loads(path.read_text()) if path.exists() else {}
    if (stored.get("points"), stored.get("machine")) != (points, machine()):
        stored = {"machine": machine(), "points": points, "passes": _measure(name, points)}
        write_file(path, json.dumps(stored))
    return Table(space, points, stored["passes"])


def _measure(name: str, points: list[Parameters]) -> list[list[float]]:
    prepared = Preparation(load_config(WORKLOADS[name]))
    space, evaluator = prepared.partition.tasks[0].space, prepared.worker_pool().evaluators[WHOLE]
    passes: list[list[float]] = [[] for _ in points]
    best, generator, oracle = inf, random.Random(0), evaluator.oracle

    def program_of(number: int) -> CheckedProgram:
        function = apply_schedule(evaluator.function, space.candidate(points[number])[1])
        lower(function)
        return CheckedProgram(function, oracle)

    for count, most, factor in STAGES:
        order = sorted(range(len(points)), key=lambda number: min(passes[number], default=0))
        chosen = [n for n in order[:most] if min(passes[n], default=0) < factor * best]
        kept = cache(program_of) if count > 1 else program_of
        for number in (n for _ in range(count) for n in generator.sample(chosen, len(chosen))):
            with one_blas_thread():
                program = kept(number)
                passes[number].append(stable_time(program.run, program.run(), best))
            best = min(best, passes[number][-1])
    return passes


def _sizes(name: str) -> str:
    return f"{name}: {len(table_of(name).points):,} points"


def measure_all() -> None:
    for line in Parallel(min(cpu_count(), 3))(map(delayed(_sizes), WORKLOADS)):
        print(line)


if __name__ == "__main__":
    measure_all()
