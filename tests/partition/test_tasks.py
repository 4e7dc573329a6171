import numpy as np
import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.objectives.registry import objective_of
from autosched.objectives.wall import WallTime
from autosched.partition.partition import partition
from tests.onnx_models import saved

LAYERS = """
from autosched import builder as b

def model():
    x = b.tensor([2, 32], "f32")
    for columns in (32, 32, 32, 512):
        y = b.einsum("ik,kj->ij", x, b.tensor([32, columns], "f32"))
        x = b.tanh(y + b.tensor([columns], "f32"))
    return x
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "layers.py").write_text(LAYERS)
    return {"workload": {"python": f"{tmp_path}/layers.py:model"}, "target": "tiny"}


@pytest.mark.parametrize("objective", ["wall", "device"])
def test_equal_tasks_are_tuned_once_and_the_whole_is_verified(tmp_path, config, objective):
    result = autosched.tune(config | {"objective": objective}, out=tmp_path / "run", trials=7)
    small, large = result.summary["tasks"]
    assert (small["count"], large["count"], small["trials"] + large["trials"]) == (3, 1, 7)
    assert small["share"] + large["share"] == pytest.approx(1) and large["gain"] >= 1
    assert result.summary["best"]["verified"]
    if objective == "device":
        assert "fuse" in str(result.schedule)
    generator = np.random.default_rng(0)
    inputs = [x := generator.random((2, 32), np.float32) - 0.5]
    for columns in (32, 32, 32, 512):
        inputs += [generator.random(shape, np.float32) - 0.5 for shape in ((32, columns), columns)]
        x = np.tanh(x @ inputs[-2] + inputs[-1])
    found = autosched.run(result.folder / "lowered.mlir", inputs)["result0"]
    np.testing.assert_allclose(found, x, atol=1e-5)


@pytest.mark.parametrize(("memory", "left_out"), [("1MiB", []), ("16KiB", [7])])
def test_constants_are_resident_as_far_as_they_fit(config, memory, left_out):
    loaded = load_config(config, {"target.dpu.memory": memory})
    function = partition(
        load_workload(loaded).function, 8, loaded.space, WallTime(loaded.machine)
    ).function
    marks = [("cnm.resident" in marks.data) for marks in function.arg_attrs]
    assert [n for n, is_resident in enumerate(marks) if not is_resident] == [0, *left_out]


@pytest.mark.parametrize("copy", ["%t, %d", "%d, %t"], ids=["reads", "overwrites"])
def test_a_task_is_not_fused_across_a_host_op_that_forbids_it(tmp_path, copy):
    layer = f"""
        linalg.matmul ins(%a, %b : !m, !m) outs(%t : !m)
        memref.copy {copy} : !m to !m
        linalg.add ins(%t, %d : !m, !m) outs(%b : !m)"""
    (tmp_path / "f.mlir").write_text(
        f"""!m = memref<8x8xi32>
        func.func @f(%a: !m, %b: !m, %t: !m, %d: !m) {{ {layer * 2} return }}"""
    )
    loaded = load_config({"workload": {"file": str(tmp_path / "f.mlir")}, "target": "tiny"}, {})
    (task,) = partition(load_workload(loaded).function, 0, loaded.space, objective_of(loaded)).tasks
    _, schedule = task.space.candidate(task.space.baseline())
    assert len(task.instances) == 2 and "fuse" not in str(schedule)


def test_the_stored_schedule_applies_to_the_stored_program(tmp_path):
    text = """(float[4,16] x, float[16,16] w) => (float[4,16] y, float[4,8] a) {
            h = MatMul(x, w)  a, b = Split<axis=1>(h)  g = Mul(a, b)
            c = Concat<axis=1>(g, g)  k = MatMul(c, w)  y = Relu(k)
        }"""
    model = saved(tmp_path, text)
    program = tmp_path / "program.mlir"
    program.write_text(autosched.apply(model))
    schedule = autosched.Schedule().select("op3").fuse("op2", ["c0", "c2"])
    x, w = (np.random.default_rng(0).random(shape, np.float32) for shape in ((4, 16), (16, 16)))
    expected = np.tile((x @ w)[:, :8] * (x @ w)[:, 8:], 2) @ w
    for source in (model, program):
        found = autosched.run(source, [x, w], schedule=schedule)
        np.testing.assert_allclose(found["result0"], expected, rtol=1e-5)
