"""Targets with instructions for `f16` and `bf16`."""

import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.estimate import estimated_cost
from autosched.space.program_space import ProgramSpace
from autosched.targets.events import Launch
from tests.cost import test_lower_bounds
from tests.harness import seeds
from tests.machines.upmem.test_prices import GEMV, lowered_for, parts, rows_over
from tests.spaces import NO_FIXED_COSTS, points, price_of

OPS = ("add", "multiply", "divide", "conversion")
FPU = {"f32_add_cycles": 1, "f32_multiply_cycles": 1}
PROGRAMS = """
from autosched import builder as b

def mixed(sizes, dtype):
    x, y = b.tensor([14, 9], dtype), b.tensor([14, 9], dtype)
    return b.exp(b.maximum(x * y + x, y) / y)

def layer(sizes, dtype):
    w, x = b.tensor([14, 9], dtype), b.tensor([9], dtype)
    return b.einsum("ik,k->i", w, x * x) + b.sum(w, 1)
"""


def target_with(half, ops=OPS, base="upmem-rank"):
    return {"base": base, "costs": FPU | NO_FIXED_COSTS | {f"{half}_{op}_cycles": 1 for op in ops}}


@pytest.fixture
def programs(tmp_path):
    (tmp_path / "programs.py").write_text(PROGRAMS)
    return tmp_path / "programs.py"


@pytest.mark.parametrize(("half", "other"), [("f16", "bf16"), ("bf16", "f16")])
def test_a_native_half_is_no_slower_than_f32_and_the_other_stays_in_software(half, other):
    def seconds(dtype, target):
        return parts(GEMV | {"dtype": dtype, "accumulate": "f32"}, rows_over(16), target)[
            "kernel_s"
        ]

    native, plain = target_with(half), target_with(half, ())
    assert seconds(half, native) <= seconds("f32", native) < seconds(half, plain)
    assert seconds(other, native) == seconds(other, plain)


@pytest.mark.parametrize(
    ("ops", "expected"),
    [
        (OPS, {"f16_multiply_cycles": 1}),
        (["conversion"], {"f32_multiply_cycles": 1, "f16_conversion_cycles": 2}),
        (["add"], {"f32_multiply_cycles": 1, "half_conversion_cycles": 2}),
    ],
)
def test_each_term_of_a_sum_pays_for_what_the_target_has(ops, expected):
    workload = GEMV | {"dtype": "f16", "accumulate": "f32"}
    function, machine = lowered_for(workload, rows_over(16), target_with("f16", ops))
    [launch] = (x for x in machine.lay_out(function).call if isinstance(x, Launch))
    floats = {x: n / 128 for x, n in launch.counts.items() if x.startswith(("f", "half"))}
    assert floats == expected | {"f32_add_cycles": 1}


@pytest.mark.parametrize("seed", seeds(1 / 4))
def test_estimates_and_bounds_agree_with_the_lowered_ir(seed, programs):
    half, name = ("f16", "bf16")[seed // 2 % 2], ("mixed", "layer")[seed % 2]
    ops = [op for n, op in enumerate(OPS) if not seed // 2 >> n & 1]
    workload = {"python": f"{programs}:{name}", "dtype": half}
    config = load_config({"workload": workload, "target": target_with(half, ops, "tiny")})
    function = load_workload(config).function
    space = ProgramSpace(function, config.machine, config.space, is_executed=False)
    for point in points(space, 3, seed):
        estimate = estimated_cost(space.plans(point), config.machine)
        assert estimate.seconds == pytest.approx(price_of(space, function, point)[0], rel=0.02)
    test_lower_bounds.check(function, config, seed, 3)


def test_a_tuned_winner_is_verified_and_above_its_bound(tmp_path):
    config = {"workload": GEMV | {"dtype": "f16"}, "target": target_with("f16", base="tiny")}
    summary = autosched.tune(config, out=tmp_path, trials=2, report=False).summary
    assert summary["best"]["verified"] and 0 < summary["bound_s"] <= summary["best"]["device_s"]
