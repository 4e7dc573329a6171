"""Each example is tuned, and its winner and its most fused schedule are checked against numpy."""

import json

import numpy as np
import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.space.program_space import ProgramSpace
from tests.harness import EXAMPLES, assert_same, csv_rows, random_inputs


def softmax(x):
    return np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def layer_norm(x, scale, shift):
    return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * scale + shift


CASES = {
    "gram": ({"n": 12, "d": 7}, lambda x: x @ x.T),
    "softmax": ({"i": 32, "j": 300}, softmax),
    "layer_norm": ({"i": 31, "j": 24}, layer_norm),
    "mlp": (
        {"b": 16, "i": 6, "h": 10, "o": 4},
        lambda x, w, p, v, q: np.maximum(np.maximum(x @ w + p, 0) @ v + q, 0),
    ),
    "attention": ({"q": 16, "k": 8, "d": 4, "v": 6}, lambda q, k, v: softmax(q @ k.T / 2) @ v),
    "embedding_sum": ({"v": 2000, "d": 4, "b": 6, "l": 5}, lambda table, at: table[at].sum(1)),
    "histogram": ({"n": 1001, "b": 9}, lambda keys: np.bincount(keys, None, 9).astype("i4")),
    "shuffle": ({"i": 6, "j": 4}, lambda x: x.reshape(4, 6).T.ravel()),
}


@pytest.mark.parametrize("name", CASES)
def test_examples_tune_and_agree_with_numpy(name, tmp_path):
    (sizes, plain), path = CASES[name], EXAMPLES / f"{name}.yaml"
    overrides = {"workload.sizes": sizes, "target": "tiny"}
    autosched.tune(path, out=tmp_path, trials=6, overrides=overrides)
    states = [row["state"] for row in csv_rows(tmp_path / "trials.csv")]
    assert set(states) == {"complete"}
    assert json.loads((tmp_path / "result.json").read_text())["best"]["verified"]
    config = load_config(path, overrides)
    function = load_workload(config).function
    inputs, space = (
        random_inputs(function, seed=1),
        ProgramSpace(function, config.machine, config.space),
    )
    fused, schedule = space.candidate(min(space.first_points(), key=lambda x: len(space.parts(x))))
    assert len(fused.description["computes"]) == 1
    expected = {"result0": plain(*inputs)}
    assert_same(autosched.run(tmp_path / "lowered.mlir", inputs), expected)
    assert_same(autosched.run(tmp_path / "config.yaml", inputs, schedule=schedule), expected)


def test_alike_distributions_keep_a_tensor_on_the_device():
    rows = autosched.Schedule().select("op1").peel_right().select("op2").peel_right()
    text = autosched.apply(EXAMPLES / "softmax.yaml", rows.select("op4").peel_right(), lower=True)
    assert (text.count("cnm.gather"), text.count("cnm.workgroup :")) == (1, 1)
    assert text.count("cnm.scatter %x") == 1
