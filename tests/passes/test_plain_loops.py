"""Plain loops become computes wherever their dependences allow it, and keep their results."""

import numpy as np
import pytest

import autosched
from autosched import Schedule
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.domains.classes import classes_of
from autosched.errors import InputError, ScheduleError
from autosched.frontends.load import read_programs
from autosched.frontends.program import Request
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.host import names_on_host
from autosched.ir.text.mlir import print_op
from autosched.passes.offload import offload
from autosched.reference.evaluate import evaluate
from autosched.schedule.schedule import apply_schedule
from autosched.space.program_space import ProgramSpace
from tests.handwritten import FOLDER
from tests.harness import EXAMPLES, assert_same, execute, offloaded, random_inputs, seeds
from tests.random_nests import random_nest
from tests.space.test_space import TARGETS
from tests.spaces import config_of, points, scheduled

FILE = FOLDER / "plain_loops.mlir"


def loaded(name):
    (program,) = read_programs(FILE, Request(name))
    return program.function, offload(program.function)


def check_on_both_sides(function, inputs, expected, seed=0):
    assert_same(evaluate(function, inputs).outputs, expected)
    assert_same(execute(function, inputs), expected)
    if count := len(computes_in(function)):
        # Each compute gets a share of the memory, and the least target has only 2 KiB.
        config = config_of(target=TARGETS[seed % len(TARGETS)] if count <= 4 else "tiny")
        space = ProgramSpace(function, config.machine, config.space)
        for point in (space.baseline(), points(space, 1, seed)[-1]):
            candidate = scheduled(space, function, point)
            assert not names_on_host(candidate)
            assert_same(execute(candidate, inputs), expected)


@pytest.mark.parametrize("seed", seeds(1.5))
def test_random_nests_keep_their_results_on_the_host_and_on_the_device(seed):
    program = random_nest(seed)
    print(program.text)
    check_on_both_sides(offloaded(program.text), program.inputs, program.outputs, seed)


def test_many_more_random_nests_keep_their_results_in_the_reference():
    offloaded_count = 0
    for seed in seeds(8, start=100):
        program = random_nest(seed)
        function = offloaded(program.text)
        offloaded_count += bool(computes_in(function))
        assert_same(evaluate(function, program.inputs).outputs, program.outputs)
    assert offloaded_count > len(seeds(8)) / 2


def pascal(a):
    for row in range(1, 5):
        a[row, 1:] = a[row - 1, 1:] + a[row - 1, :-1]
    return {"arg0": a}


def keep_odd(x, count):
    for n in range(299):
        if x[n] & 1:
            x[count], count = x[n], count + 1
    return {"arg0": x, "result0": np.int64(count)}


def keep_positive(x, y):
    kept = x[x > 0]
    return {"arg1": np.concatenate([kept, y[kept.size :]]), "result0": np.int32(kept.size)}


FORMS = {
    "on_tensors": ("parallel parallel reduction", lambda a, b: {"result0": a @ b}),
    "greatest": ("reduction reduction", lambda a: {"result0": a.max()}),
    "pascal": ("parallel", pascal),
    "histogram": (
        "reduction",
        lambda keys, bins: {"arg1": bins + np.bincount(keys.view("u1"), None, 256).astype("i4")},
    ),
    "tiled_view": ("parallel parallel", lambda a, _: {"arg1": a[2, ::-1] ** 2}),
    "old_value": ("parallel reduction", lambda a, x, _: {"arg1": x - a.sum(1, "i4"), "arg2": x}),
    "filter_in_place": ("scan", lambda x: keep_odd(x, 0)),
    "filter_ahead": (None, lambda x: keep_odd(x, 1)),
    "count_in_memory": ("scan", keep_positive),
    "temporary_in_triangle": (
        "parallel parallel reduction",
        lambda a, c: {"arg1": np.tril(a @ a.T, -1) + np.triu(c)},
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_other_forms_of_loops_get_their_classes(name):
    (kinds, plain), (function, _) = FORMS[name], loaded(name)
    found = {
        label: " ".join(x.kind for x in classes_of(op))
        for label, op in computes_in(function).items()
    }
    assert found == ({"loop0": kinds} if kinds else {})
    inputs = random_inputs(function, seed=3)
    check_on_both_sides(function, inputs, plain(*(x.copy() for x in inputs)))


def test_a_filter_that_overtakes_its_loads_is_told_so():
    (obstacle,) = loaded("filter_ahead")[1]
    assert "flow dependence on %x: an iteration may read (line 90)" in obstacle.reason


@pytest.mark.parametrize(("count", "warnings"), [(8, 0), (100_000, 1)])
def test_only_a_long_loop_over_scalars_is_worth_a_warning(count, warnings, tmp_path):
    (path := tmp_path / "power.mlir").write_text(f"""
        func.func @f(%n: i32) -> i32 {{
          %p = affine.for %i = 0 to {count} iter_args(%t = %n) -> i32 {{
            %u = arith.muli %t, %t : i32
            %v = arith.addi %u, %n : i32
            affine.yield %v : i32
          }}
          return %p : i32
        }}""")
    assert len(offload(read_programs(path, Request())[0].function)) == warnings


def test_only_a_step_that_selects_a_loop_takes_it_from_the_host():
    function, _ = loaded("beside_linalg")
    assert list(computes_in(function)) == ["loop0", "op0"]
    for program in (function, offloaded(print_op(function))):
        all_ops = apply_schedule(program, Schedule().expand_dim(0, 4))
        assert [op.hierarchy for op in computes_in(all_ops).values()] == [(6,), (4, 2)]
        assert names_on_host(all_ops) == ["loop0"]
    chosen = Schedule().select("loop0").expand_dim(0, 3)
    for schedule, launches in ((Schedule(), 1), (chosen, 2)):
        text = autosched.apply(FILE, schedule, function="beside_linalg", lower=True)
        assert text.count("cnm.launch") == launches


def test_a_script_passes_by_the_functions_that_have_only_loops():
    text = autosched.apply(FILE, Schedule().select("op0").expand_dim(0, 4))
    assert text.count("hierarchy<4x2>") == 1


def test_a_step_that_would_reach_no_loop_is_refused():
    with pytest.raises(ScheduleError, match=r"has only plain loops.*select one of loop0"):
        autosched.apply(FILE, Schedule().expand_dim(0, 2), function="on_tensors")


def test_a_padded_copy_does_not_stand_for_an_array_that_has_changed_since():
    function, _ = loaded("sums_around_an_update")
    steps = Schedule().select("loop0").pad([64]).select("loop1").pad([64]).fuse("loop0", [])
    scheduled = apply_schedule(function, steps.select("loop2").pad([64]))
    inputs = [np.ones(61, np.int32)] * 2 + [np.zeros((), np.int32)] * 3
    outputs = execute(scheduled, inputs)
    assert [outputs[f"arg{n}"] for n in (2, 3, 4)] == [61, 67, 67]


def test_a_short_nest_that_would_be_launched_very_often_stays_on_the_host():
    text = FILE.read_text().split("\n\n")[3].replace("5x12", "900x12")
    assert not computes_in(offloaded(text.replace("constant 5 ", "constant 900 ")))


@pytest.mark.parametrize(
    ("sizes", "message"),
    [
        ({}, r"gemm.mlir:\d+:3: .* workload.sizes: \{arg0: …, arg1: …, arg2: …\}"),
        ({"nj": 70, "nk": 80, "ni": 61}, "axis 0 has size 60, and the index reaches 60"),
        ({"n": 4}, "workload.sizes: there is no argument 'n'"),
        ({"C": 4}, "C is a memref<.*give its shape under shapes"),
        ({"alpha": 4}, "only an integer has a size"),
        ({"ni": 1 << 31}, "cannot be 2147483648"),
    ],
)
def test_sizes_that_are_missing_or_wrong_are_named(sizes, message, tmp_path):
    file = EXAMPLES / "polybench" / "gemm.mlir"
    shapes = {"C": [60, 70], "A": [60, 80], "B": [80, 70]}
    workload = {"file": str(file), "shapes": shapes, "sizes": sizes}
    with pytest.raises(InputError, match=message):
        autosched.tune({"workload": workload, "target": "tiny"}, out=tmp_path)


def test_a_range_cannot_widen_a_size():
    config = EXAMPLES / "polybench" / "gemm.yaml"
    with pytest.raises(InputError, match="it has the size 60, and takes no other value"):
        load_workload(load_config(config, {"workload.ranges": {"arg0": [1, 99]}}))
