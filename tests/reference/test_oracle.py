import numpy as np
import pytest

from autosched import builder as b
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.frontends.python import build
from autosched.passes.offload import offload
from tests.harness import offloaded, oracle_of


def einsum_oracle(einsum, sizes, dtype, seed=0):
    config = load_config({"workload": {"einsum": einsum, "sizes": sizes, "dtype": dtype}})
    return load_workload(config).oracle(seed)


def test_integers_are_full_range_and_checked_exactly():
    oracle = einsum_oracle("ik,k->i", {"i": 50, "k": 50}, "i32")
    a, x = oracle.inputs
    assert a.min() < -(2**30) and a.max() > 2**30
    result = a @ x
    assert oracle.mismatch({"result0": result}) is None
    result[7] ^= 1
    assert "result0[7]" in oracle.mismatch({"result0": result})


@pytest.mark.parametrize("seed", range(20))
def test_floats_may_be_summed_in_any_order_but_lose_no_term(seed):
    oracle = einsum_oracle("i,i->", {"i": 4096}, "f32", seed)
    terms = oracle.inputs[0] * oracle.inputs[1]
    assert oracle.mismatch({"result0": np.cumsum(terms)[-1:].reshape(())}) is None
    assert oracle.mismatch({"result0": np.asarray(terms.sum() - terms.max())})
    assert oracle.mismatch({"result0": np.asarray(np.float32("nan"))})


@pytest.mark.parametrize("op", ["log", "product"])
def test_inputs_are_drawn_again_if_the_result_would_hide_a_fault(op):
    def program():
        x = b.tensor([4, 1009])
        return (
            b.sum(b.log(x), 1)
            if op == "log"
            else b.scatter(b.full([1], 1), b.full([4, 1009], 0, "i32"), x, 0, "mul")
        )

    function = offloaded(b.to_mlir(program))
    oracle = oracle_of(function)
    assert np.isfinite(oracle.outputs["result0"]).all() and oracle.outputs["result0"].all()
    assert oracle.weakness is None


@pytest.mark.parametrize("rows", [8, 200])
def test_a_result_that_cancels_is_judged_by_its_terms(rows):
    def program():
        x = b.tensor([rows, 64])
        return b.sum(x - b.sum(x, 1, keepdims=True) / 64, 1)

    function = offloaded(b.to_mlir(program))
    oracle = oracle_of(function)
    centred = oracle.inputs[0] - oracle.inputs[0].mean(1, keepdims=True)
    assert oracle.mismatch({"result0": centred.cumsum(1)[:, -1]}) is None
    assert oracle.mismatch({"result0": centred[:, 1:].sum(1)})


def test_a_rounded_sum_may_tip_one_step_but_no_further():
    def quantized():
        x, w = b.tensor([256, 64], "f32"), b.tensor([64, 64], "f32")
        return b.cast(b.floor(b.einsum("ik,kj->ij", x, w) * 20), "i32")

    offload(function := build(quantized))
    oracle = oracle_of(function)
    tipped = oracle.outputs["result0"].copy()
    scaled = np.matmul(*oracle.inputs, dtype=np.float64) * 20
    row, column = divmod(int(np.abs(scaled - np.rint(scaled)).argmin()), 64)
    tipped[row, column] = 2 * np.rint(scaled[row, column]) - 1 - tipped[row, column]
    assert oracle.mismatch({"result0": tipped}) is None
    tipped[row, column] += 4
    assert f"result0[{row}, {column}]" in oracle.mismatch({"result0": tipped})
