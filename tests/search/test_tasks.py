import numpy as np
import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.search.division import divide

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
    result = autosched.tune(config | {"objective": objective}, out=tmp_path / "run", trials=12)
    small, large = result.summary["tasks"]
    assert (small["count"], large["count"], small["trials"] + large["trials"]) == (3, 1, 12)
    assert small["share"] + large["share"] == pytest.approx(1) and large["gain"] >= 1
    assert result.summary["best"]["verified"]
    if objective == "device":
        assert large["trials"] > small["trials"] and "fuse" in str(result.schedule)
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
    function = divide(
        load_workload(loaded).function, 8, loaded.target, loaded.space, "wall"
    ).function
    marks = [("cnm.resident" in marks.data) for marks in function.arg_attrs]
    assert [n for n, is_resident in enumerate(marks) if not is_resident] == [0, *left_out]
