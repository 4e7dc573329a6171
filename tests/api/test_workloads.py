"""The example workloads, made small, against plain numpy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from autosched.config.config import load_config
from autosched.config.workload import load_workload
from tests.harness import EXPERIMENTS

FOLDER = EXPERIMENTS / "workloads"


def mlp(x, *weights):
    for w in weights:
        x = np.maximum(w @ x, 0)
    return x


def attention(q, k, v):
    weights = np.exp(np.einsum("htf,hf->ht", k, q) / 16)
    return np.einsum("ht,htf->hf", weights / weights.sum(1, keepdims=True), v)


def convolution(image, filter):
    windows = sliding_window_view(np.pad(image, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    return np.einsum("nhwcij,ijcf->nhwf", windows[:, ::2, ::2], filter, optimize=True)


def fully_connected(w, x, bias):
    return w.astype(np.int32) @ x + bias


PLAIN = {
    "add": np.add,
    "sum": lambda a: a.sum(dtype=np.int32),
    "gemv": np.matmul,
    "mlp": mlp,
    "histogram": lambda image: np.bincount(image >> 4, minlength=256),
    "transpose": lambda a, _: a.T,
    "gptj_projection": fully_connected,
    "gptj_fc_in": fully_connected,
    "gptj_fc_out": fully_connected,
    "gptj_attention": attention,
    "resnet_conv": convolution,
}


@pytest.mark.parametrize("name", PLAIN)
def test_the_example_means_what_it_says(name):
    path = FOLDER / f"{name}.yaml"
    shapes = load_config(path).workload.shapes or {}
    small = {key: [n if n <= 256 else n // 64 for n in shape] for key, shape in shapes.items()}
    oracle = load_workload(load_config(path, {"workload.shapes": small})).oracle(0)
    *others, last = oracle.outputs
    outputs = {key: oracle.outputs[key] for key in others}
    assert oracle.mismatch(outputs | {last: np.asarray(PLAIN[name](*oracle.inputs))}) is None
    assert oracle.weakness is None
