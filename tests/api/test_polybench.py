"""PolyBench's kernels against their formulas in numpy, and what they are told of their loops."""

import re

import numpy as np
import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.errors import InputError
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dtypes import is_shaped
from autosched.schedule.schedule import apply_schedule
from autosched.space.program_space import ProgramSpace
from tests.harness import EXAMPLES, assert_same, execute, random_inputs

KERNELS = EXAMPLES / "polybench"


def gemver(alpha, beta, a, u1, v1, u2, v2, w, x, y, z):
    a = a + np.outer(u1, v1) + np.outer(u2, v2)
    x = x + beta * a.T @ y + z
    return {"A": a, "x": x, "w": w + alpha * a @ x}


def lower_triangle(new, old):
    return {"C": np.tril(new) + np.triu(old, 1)}


def jacobi_1d(_steps, _n, a, b):
    for source, target in [(a, b), (b, a)] * 40:
        target[1:-1] = 0.33333 * (source[:-2] + source[1:-1] + source[2:])
    return {"A": a, "B": b}


def jacobi_2d(a, b):
    for x, target in [(a, b), (b, a)] * 40:
        around = x[1:-1, :-2] + x[1:-1, 2:] + x[:-2, 1:-1] + x[2:, 1:-1]
        target[1:-1, 1:-1] = 0.2 * (x[1:-1, 1:-1] + around)
    return {"A": a, "B": b}


FORMULAS = {
    "gemm": (2, lambda _i, _j, _k, alpha, beta, c, a, b: {"C": alpha * a @ b + beta * c}),
    "gemver": (4, gemver),
    "gesummv": (
        2,
        lambda alpha, beta, a, b, _t, x, _y: {"tmp": a @ x, "y": alpha * a @ x + beta * b @ x},
    ),
    "syrk": (2, lambda _n, _m, alpha, beta, c, a: lower_triangle(alpha * a @ a.T + beta * c, c)),
    "syr2k": (
        2,
        lambda alpha, beta, c, a, b: lower_triangle(alpha * (a @ b.T + b @ a.T) + beta * c, c),
    ),
    "symm": (
        1,
        lambda alpha, beta, c, a, b: {"C": alpha * (np.tril(a) + np.tril(a, -1).T) @ b + beta * c},
    ),
    "trmm": (1, lambda alpha, a, b: {"B": alpha * (b + np.tril(a, -1).T @ b)}),
    "2mm": (3, lambda alpha, beta, _t, a, b, c, d: {"D": alpha * a @ b @ c + beta * d}),
    "3mm": (3, lambda _e, a, b, _f, c, d, _g: {"E": a @ b, "F": c @ d, "G": a @ b @ (c @ d)}),
    "atax": (2, lambda _m, _n, a, x, _y, _t: {"y": a.T @ (a @ x), "tmp": a @ x}),
    "bicg": (1, lambda a, _s, _q, p, r: {"s": a.T @ r, "q": a @ p}),
    "doitgen": (1, lambda a, c4, _: {"A": a @ c4, "sum": a[-1, -1] @ c4}),
    "mvt": (2, lambda x1, x2, y1, y2, a: {"x1": x1 + a @ y1, "x2": x2 + a.T @ y2}),
    "jacobi-1d": (2, jacobi_1d),
    "jacobi-2d": (2, jacobi_2d),
}


@pytest.mark.parametrize("name", FORMULAS)
def test_the_baseline_of_each_kernel_computes_its_formula(name):
    (count, formula), config = (
        FORMULAS[name],
        load_config(KERNELS / f"{name}.yaml", {"target": "tiny"}),
    )
    function = load_workload(config).function
    assert list(computes_in(function)) == [f"loop{number}" for number in range(count)]
    inputs = random_inputs(function, seed=2)
    changed = formula(*(x.astype(np.float64) for x in inputs))
    expected = {
        f"arg{x.index}": changed.get(x.name_hint, given).astype(given.dtype)
        for x, given in zip(function.args, inputs, strict=True)
        if is_shaped(x.type) and (x.name_hint, name) != ("tmp", "2mm")
    }
    space = ProgramSpace(function, config.machine, config.space)
    baseline = apply_schedule(function, space.candidate(space.baseline())[1])
    assert_same(execute(baseline, inputs), expected)


@pytest.mark.parametrize(
    ("name", "told"),
    [
        ("symm", "9:3 runs in order on each leaf of loop0: a flow dependence on %C"),
        ("trmm", "4:3 reads a copy in loop0: an anti dependence on %B"),
        ("lu", "4:3 stays on the host: a flow dependence on %A"),
        ("cholesky", "4:3 stays on the host: a flow dependence on %A"),
        ("trisolv", "4:3 stays on the host: a flow dependence on %x"),
        ("durbin", "21:3 stays on the host: a flow dependence on %alpha"),
        ("floyd-warshall", "3:3 stays on the host: a flow dependence on %path"),
    ],
)
def test_explain_names_the_dependence_in_the_way(name, told):
    first = autosched.explain(KERNELS / f"{name}.mlir").graph["loops"][0]
    assert f"{name}.mlir:{told}" in "{place} {outcome}: {reason}".format(**first)


def test_tune_names_each_loop_of_a_kernel_that_has_nothing_parallel(tmp_path):
    with pytest.raises(InputError, match="nothing to tune") as error:
        autosched.tune(KERNELS / "seidel-2d.yaml", out=tmp_path)
    pattern = r"mlir:(\d+):\d+: the loop stays on the host: a flow dependence on %A"
    assert re.findall(pattern, str(error.value)) == ["4", "5", "6"]


def test_a_run_of_plain_loops_is_verified_and_keeps_its_sizes(tmp_path, caplog):
    overrides = {"target": "tiny", "workload.sizes": {"steps": 2, "n": 14}}
    result = autosched.tune(KERNELS / "jacobi-1d.yaml", out=tmp_path, trials=2, overrides=overrides)
    assert result.summary["best"]["verified"]
    assert "the loop stays on the host: a flow dependence on %A" in caplog.text
    arrays = np.ones(120, "f4"), np.zeros(120, "f4")
    with pytest.raises(InputError, match="outside its promised range of 14 to 14"):
        autosched.compile(tmp_path)(np.int32(2), np.int32(15), *arrays)
