"""Generated inputs are valid, and leave the results varied."""

import numpy as np
import pytest

from autosched import builder as b
from tests.harness import offloaded, oracle_of


def pointwise(op, type):
    t = f"tensor<4096x{type}>"
    return (
        f"func.func @f(%a: {t}, %b: {t}) -> {t} {{ %c = arith.{op} %a, %b : {t} return %c : {t} }}"
    )


@pytest.mark.parametrize(("op", "type"), [("divsi", "i8"), ("remui", "i32"), ("divf", "f32")])
def test_divisors_are_not_zero_and_quotients_vary(op, type):
    oracle = oracle_of(offloaded(pointwise(op, type)))
    assert np.abs(oracle.inputs[1]).min() >= 0.25
    assert len(np.unique(oracle.outputs["result0"])) > 100


def test_shifts_stay_below_the_width():
    assert set(oracle_of(offloaded(pointwise("shli", "i16"))).inputs[1]) == set(range(16))


@pytest.mark.parametrize(
    ("type", "bin"),
    [
        ("i32", "%k = arith.constant 8 : i32 %n = arith.shrui %v, %k : i32"),
        (
            "f32",
            "%k = arith.constant 16.0 : f32 %s = arith.mulf %v, %k : f32 %n = arith.fptosi %s : f32 to i32",
        ),
    ],
)
def test_computed_indices_reach_every_entry(type, bin):
    function = offloaded(f"""
    func.func @f(%x: tensor<999x{type}>, %table: tensor<16xi32>, %e: tensor<999xi32>) -> tensor<999xi32> {{
      %y = linalg.map ins(%x : tensor<999x{type}>) outs(%e : tensor<999xi32>) (%v: {type}) {{
        {bin}
        %i = arith.index_cast %n : i32 to index
        %t = tensor.extract %table[%i] : tensor<16xi32>
        linalg.yield %t : i32
      }}
      return %y : tensor<999xi32> }}""")
    oracle = oracle_of(function)
    assert set(oracle.outputs["result0"]) == set(oracle.inputs[1])


def test_a_deep_model_does_not_saturate():
    def program():
        x = b.tensor([8, 128])
        for _ in range(4):
            x = b.einsum("ik,kj->ij", x, b.tensor([128, 128]))
        return b.tanh(x)

    oracle = oracle_of(offloaded(b.to_mlir(program)))
    result = oracle.outputs["result0"]
    assert (np.abs(result) < 0.99).mean() > 0.1
    assert oracle.mismatch({"result0": result * np.float32(1.01)})


def test_a_clamped_product_of_integers_does_not_saturate():
    def program():
        y = b.einsum("ik,kj->ij", b.tensor([16, 64], "i32"), b.tensor([64, 16], "i32"))
        return b.minimum(b.maximum(y, -128), 127)

    assert len(np.unique(oracle_of(offloaded(b.to_mlir(program))).outputs["result0"])) > 50


def test_an_index_whose_range_exceeds_its_axis_is_drawn_within_the_axis():
    function = offloaded("""
    func.func @f(%table: tensor<12xi32>, %at: index {cnm.range = array<i64: -11, 40>}) -> tensor<1xi32> {
      %row = tensor.extract_slice %table[%at] [1] [1] : tensor<12xi32> to tensor<1xi32>
      %twice = arith.addi %row, %row : tensor<1xi32>
      return %twice : tensor<1xi32>
    }""")
    oracle = oracle_of(function)
    assert 0 <= oracle.inputs[1] < 12
