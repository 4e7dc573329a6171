"""`resident` and `ranges` take an argument's own name, and `resident` takes patterns."""

import pytest

import autosched
from autosched import InputError
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dialect.ranges import promise_of
from tests.onnx_models import saved

MODEL = """(int32[8] X, int32[8] past_0, int32[8] past_1) => (int32[8] y) {
    product = Mul(X, past_0)  y = Add(product, past_1) }"""


@pytest.fixture
def config(tmp_path):
    path = saved(tmp_path, MODEL)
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
    (tmp_path / "m.onnx").unlink()
    assert autosched.tune(tmp_path / "run" / "config.yaml", trials=2).summary["best"]["verified"]


@pytest.mark.parametrize(("resident", "numbers"), [("w_1", [2]), ("w_*", [1, 2]), ("arg0", [0])])
def test_an_mlir_argument_has_the_name_in_its_text(tmp_path, resident, numbers):
    (path := tmp_path / "sum.mlir").write_text("""
        func.func private @add(%w_1: tensor<8xi32>, %b: tensor<8xi32>) -> tensor<8xi32> {
          %y = arith.addi %w_1, %b : tensor<8xi32>
          return %y : tensor<8xi32>
        }
        func.func @f(%x: tensor<8xi32> {bufferization.buffer_layout = affine_map<(i) -> (i)>},
            // %unused : (
            %w_0: tensor<8xi32>, %w_1 : tensor<8xi32>) -> tensor<8xi32> {
          %w_2 = arith.muli %x, %w_0 : tensor<8xi32>
          %y = func.call @add(%w_2, %w_1) : (tensor<8xi32>, tensor<8xi32>) -> tensor<8xi32>
          return %y : tensor<8xi32>
        }""")
    workload = {"file": str(path), "resident": resident}
    config = load_config({"workload": workload, "target": "upmem-rank"})
    assert [x.index for x in resident_arguments(load_workload(config).function)] == numbers
