"""`resident` and `ranges` take an argument's own name, and `resident` takes patterns."""

import onnx
import pytest

import autosched
from autosched import InputError
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dialect.ranges import promise_of

MODEL = """
    <ir_version: 9, opset_import: ["": 17]>
    step (int32[8] X, int32[8] past_0, int32[8] past_1) => (int32[8] y) {
        product = Mul(X, past_0)
        y = Add(product, past_1)
    }
"""


@pytest.fixture
def config(tmp_path):
    onnx.save(onnx.parser.parse_model(MODEL), path := tmp_path / "step.onnx")
    return lambda **keys: {"workload": {"file": str(path), **keys}, "target": "upmem-rank"}


@pytest.mark.parametrize(
    ("resident", "numbers"), [("past_*", [1, 2]), (["X", "ARG2"], [0, 2]), ("arg[01]", [0, 1])]
)
def test_names_and_patterns(config, resident, numbers):
    function = load_workload(load_config(config(resident=resident, ranges={"X": [0, 9]}))).function
    assert [argument.index for argument in resident_arguments(function)] == numbers
    assert promise_of(function.args[0]) == (0, 9)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"resident": "cache_*"}, r"no argument 'cache_\*'; the arguments are X, past_0, past_1"),
        ({"ranges": {"x": [0, 1]}}, "no argument 'x'; the arguments are X, past_0, past_1"),
        ({"ranges": {"X": [0, 1], "arg0": [0, 2]}}, "it is the same argument as X"),
    ],
)
def test_a_name_must_mean_an_argument(config, keys, message):
    with pytest.raises(InputError, match=message):
        load_workload(load_config(config(**keys)))


def test_a_run_keeps_the_names(config, tmp_path):
    autosched.tune(config(resident="past_*"), trials=1, out=tmp_path / "run")
    (tmp_path / "step.onnx").unlink()
    assert autosched.tune(tmp_path / "run" / "config.yaml", trials=2).summary["best"]["verified"]
