"""The wall times of the points of some spaces, on which search strategies are compared."""

import random
from collections.abc import Callable
from functools import cache
from math import inf
from pathlib import Path
from typing import Any

import numpy as np
from harness import einsum, lowered

from autosched.computer import one_blas_thread
from autosched.config.config import load_config
from autosched.driver.preparation import Preparation
from autosched.objectives.checked import CheckedProgram
from autosched.objectives.timing import stable_time
from autosched.runner.pool import WHOLE
from autosched.store.trial import Parameters

STAGES = ((2, 60, 2.0), (8, 24, 1.4))
"""After the first pass: so many more, over so many points within this factor of the best."""
PASSES = 1 + sum(passes for passes, _, _ in STAGES)
PROGRAMS = Path(__file__).parent / "workloads" / "search_programs.py"


def _einsum(formula: str, dtype: str, space: str, **sizes: int) -> dict[str, Any]:
    return {"workload": einsum(formula, dtype, **sizes), "space": space}


SMALL = {
    "gemm f32": _einsum("ik,kj->ij", "f32", "pow2", i=128, k=32, j=128),
    "thin gemm i8": _einsum("ik,kj->ij", "i8", "pow2", i=8, k=1024, j=256),
    "batched gemv f32": _einsum("bik,bk->bi", "f32", "pow2", b=16, i=128, k=256),
    "channel sum i64": _einsum("ijk->j", "i64", "pow2", i=8, j=128, k=256),
}
LARGE = {
    "wide gemm f32": _einsum("ik,kj->ij", "f32", "default", i=192, k=240, j=360),
    "batched gemm i32": _einsum("bik,bjk->bij", "i32", "default", b=12, i=48, j=40, k=64),
    "gated product": {"workload": {"python": f"{PROGRAMS}:gated_product"}},
    "standardized rows": {"workload": {"python": f"{PROGRAMS}:standardized_rows"}},
}
DEVELOPMENT = ("gemm f32",)
"""The sampler was developed on these. The others are held out."""


class Table:
    """A point is timed when it is first asked for."""

    def __init__(self, config: dict[str, Any]) -> None:
        prepared = Preparation(load_config(config, {"objective": "wall"}))
        (task,) = prepared.partition.tasks
        self.space, self._evaluator = task.space, prepared.worker_pool().evaluators[WHOLE]
        self.points: list[Parameters] = []
        self.passes: list[list[float]] = []
        """For each point, its time in each pass that it took part in."""
        self._numbers: dict[frozenset[Any], int] = {}
        self._best = inf

    def number(self, point: Parameters) -> int:
        if (key := frozenset(point.items())) not in self._numbers:
            self._numbers[key] = len(self.points)
            self.points.append(point)
            self.passes.append([])
            self._time(self._numbers[key], self._program)
        return self._numbers[key]

    def _program(self, number: int) -> CheckedProgram:
        schedule = self.space.candidate(self.points[number])[1]
        function = lowered(self._evaluator.function, schedule)
        return CheckedProgram(function, self._evaluator.oracle)

    def _time(self, number: int, program_of: Callable[[int], CheckedProgram]) -> None:
        with one_blas_thread():
            program = program_of(number)
            first = program.run() if self.passes[number] else program.first_s
            self.passes[number].append(stable_time(program.run, first, self._best))
        self._best = min(self._best, self.passes[number][-1])

    def refine(self) -> None:
        """Time the points near the best again, in random order."""
        generator, kept = random.Random(0), cache(self._program)
        for count, most, factor in STAGES:
            order = sorted(range(len(self.points)), key=lambda number: min(self.passes[number]))
            chosen = [n for n in order[:most] if min(self.passes[n]) < factor * self._best]
            for _ in range(count):
                for number in generator.sample(chosen, len(chosen)):
                    self._time(number, kept)

    @property
    def times(self) -> list[float]:
        """The mean of the fastest half of the passes: noise only adds time."""
        return [float(np.mean(sorted(x)[: max(len(x) // 2, 1)])) for x in self.passes]
