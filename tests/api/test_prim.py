"""The first point of each irregular example of PrIM fills the target, and agrees with numpy."""

import numpy as np
import pytest

from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.program_bound import device_bound, works_of
from autosched.ir.dialect.compute import computes_in
from autosched.space.program_space import ProgramSpace
from tests.harness import EXAMPLES, assert_same, execute
from tests.spaces import price_of, scheduled

PRIM = EXAMPLES / "prim"
_RANDOM = np.random.default_rng(0)
X = _RANDOM.integers(0, 4, 1031)
ODD, NEW = X[X % 2 == 1], X[np.diff(X, prepend=-1) != 0]
PIXELS = _RANDOM.integers(0, 4096, 1024, np.int32)
STARTS = np.r_[0, np.sort(_RANDOM.integers(0, 300, 63)), 300].astype(np.int32)
COLUMNS, VALUES = _RANDOM.integers(0, 8, 300, np.int32), X[:300].astype(np.float32)
PRODUCTS = np.bincount(np.repeat(np.arange(64), np.diff(STARTS)), VALUES * VALUES[COLUMNS], 64)


def filled(kept):
    return np.pad(kept, (0, len(X) - len(kept)))


CASES = {
    "scan": ({"n": len(X)}, [X], {"result0": X.cumsum()}),
    "sel": ({"n": len(X)}, [X], {"result0": filled(ODD), "result1": np.int32(len(ODD))}),
    "uni": (None, [X, 0 * X], {"arg1": filled(NEW), "result0": np.int32(len(NEW))}),
    "bs": (
        {"n": len(X), "q": 64},
        [np.sort(X), X[:64]],
        {"result0": np.sort(X).searchsorted(X[:64])},
    ),
    "hst-s": ({"n": 1024, "b": 8}, [PIXELS], {"result0": np.bincount(PIXELS >> 9).astype("i4")}),
    "spmv": (None, [STARTS, COLUMNS, VALUES, VALUES[:8]], {"result0": PRODUCTS.astype("f4")}),
}


@pytest.mark.parametrize("name", CASES)
def test_the_baseline_is_parallel_and_right(name):
    sizes, inputs, expected = CASES[name]
    shapes = {f"arg{number}": list(x.shape) for number, x in enumerate(inputs)}
    bound = {"workload.sizes": sizes} if sizes else {"workload.shapes": shapes}
    config = load_config(PRIM / f"{name}.yaml", bound | {"target": "tiny"})
    function = load_workload(config).function
    space = ProgramSpace(function, config.machine, config.space)
    baseline = scheduled(space, function, space.baseline())
    leaves = max(np.prod(compute.hierarchy) for compute in computes_in(baseline).values())
    assert leaves >= 0.75 * config.target.leaves
    assert_same(execute(baseline, inputs), expected)


def test_a_short_scan_may_stay_whole_unless_it_is_timed():
    config = load_config(PRIM / "scan.yaml", {"workload.sizes": {"n": 64}, "target": "tiny"})
    function = load_workload(config).function
    for is_executed, splits in ((True, {True}), (False, {True, False})):
        space = ProgramSpace(function, config.machine, config.space, is_executed=is_executed)
        assert {"split_scan" in space.candidate(x)[0].steps for x in space.first_points()} == splits


def test_computes_that_chunking_would_merge_have_their_own_decisions(tmp_path):
    (tmp_path / "kept.py").write_text(
        "from autosched import builder as b\n"
        "def kept(sizes, dtype):\n"
        "    x = b.tensor([1031], 'i8')\n"
        "    return b.compress(x > 0, x)\n"
    )
    config = load_config({"workload": {"python": f"{tmp_path / 'kept.py'}:kept"}})
    function = load_workload(config).function
    space = ProgramSpace(function, config.machine, config.space, is_executed=False)
    assert {len(space.plans(point)) for point in space.first_points()} == {1, 2}


def test_the_bound_leaves_out_what_packing_does_not_send():
    shapes = {"arg0": [1025], "arg1": [1 << 20], "arg2": [1 << 20], "arg3": [64]}
    config = load_config(PRIM / "spmv.yaml", {"workload.shapes": shapes, "workload.trips": 2})
    function, model = load_workload(config).function, config.machine
    space = ProgramSpace(function, config.machine, config.space, is_executed=False)
    price = price_of(space, function, space.baseline())[0]
    assert 0 < device_bound(works_of(function, model), model) <= price


@pytest.mark.parametrize("pin", [{"op0": "host"}, {"op1": "device"}])
def test_pins_hold_when_a_scan_is_split(tmp_path, pin):
    (tmp_path / "sums.py").write_text(
        "from autosched import builder as b\n"
        "def sums(sizes, dtype):\n"
        "    return b.cumsum(b.tensor([999], 'i32') + 1)\n"
    )
    workload = {"python": f"{tmp_path / 'sums.py'}:sums"}
    config = load_config({"workload": workload, "space": {"base": "hybrid", "pin": pin}})
    space = ProgramSpace(load_workload(config).function, config.machine, config.space)
    point = space.baseline() if "op0" in pin else space.on_host()
    candidate = space.candidate(point)[0]
    assert "split_scan" in candidate.steps
    assert candidate.description.get("on_host", []) == ["op0"] * ("op0" in pin)
