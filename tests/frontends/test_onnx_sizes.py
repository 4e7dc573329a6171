"""Empty inputs, and sizes that are formulas of other sizes."""

import numpy as np
import pytest

import autosched
from autosched.errors import InputError
from autosched.frontends.onnx.reader import read_onnx
from autosched.frontends.onnx.size_expressions import SizeExpression
from autosched.ir.dtypes import shape_of
from tests.onnx_models import assert_as_onnxruntime, real, saved

STEP = """(float[past, 2] old, float[n, 2] new, float["past + n"] mask)
    => (float["past + n"] y, float["past + n", 2] all) {
    all = Concat<axis = 0>(old, new)  s = MatMul(all, q)  y = Add(s, mask) }"""


@pytest.mark.parametrize("past", [0, 3])
def test_a_past_may_be_empty(tmp_path, past):
    assert_as_onnxruntime(
        saved(tmp_path, STEP, q=real(2)), [real(past, 2), real(1, 2), real(past + 1)]
    )


def test_a_step_with_an_empty_past_is_tuned(tmp_path):
    path = saved(tmp_path, STEP, q=real(2))
    workload = {"file": str(path), "sizes": {"past": 0, "n": 2}, "resident": ["arg0"]}
    result = autosched.tune({"workload": workload, "target": "tiny"}, trials=1, out=tmp_path / "r")
    assert result.summary["onnx_reader"] == "agrees"


def test_empty_operands_give_the_identity(tmp_path):
    text = """(float[2, k] a, float[k, 3] b, float[3] c) => (y, z) {
        p = MatMul(a, b)  y = Add(p, c)  r = Relu(b)  z = Pad(r, pads) }"""
    found = autosched.run(
        saved(tmp_path, text, pads=np.array([1, 0, 0, 0])), [real(2, 0), real(0, 3), c := real(3)]
    )
    assert (found["result0"] == [c, c]).all() and found["result1"].tolist() == [[0, 0, 0]]


def test_a_pad_may_cut_into_its_own_filling(tmp_path):
    path = saved(tmp_path, "(float[3] x) => (y) { y = Pad(x, pads) }", pads=np.array([-4, 2]))
    assert autosched.run(path, [real(3)])["result0"].tolist() == [0]


def test_only_onnx_inputs_may_be_empty():
    with pytest.raises(InputError, match=r"sizes\.i.*from 1 to 2\^48, not 0"):
        autosched.tune({"workload": {"einsum": "i->i", "sizes": {"i": 0}}, "target": "tiny"})


@pytest.mark.parametrize(
    ("sizes", "shapes"),
    [({"past": 3, "n": 2}, {}), ({"past + n": 5, "n": 2}, {}), ({"past": 3}, {"mask": [5]})],
)
def test_formulas_are_computed_or_solved(tmp_path, sizes, shapes):
    function = read_onnx(saved(tmp_path, STEP, q=real(2)), sizes, shapes).function
    assert [shape_of(x.type) for x in function.args[:3]] == [(3, 2), (2, 2), (5,)]


@pytest.mark.parametrize(
    ("sizes", "shapes", "message"),
    [
        ({"past": 3}, {}, "no size is given for 'n';"),
        ({"past": 3, "n": 2, "past + n": 4}, {}, r"'past \+ n' is 5, with past = 3 and n = 2"),
        ({"past": 3}, {"mask": [2]}, r"mask cannot be \[2\].*n would be -1"),
    ],
)
def test_contradictions_are_named(tmp_path, sizes, shapes, message):
    with pytest.raises(InputError, match=message):
        read_onnx(saved(tmp_path, STEP, q=real(2)), sizes, shapes)


@pytest.mark.parametrize(
    ("text", "size"),
    [("2*n - 1", 13), ("floor(n/2) + 1", 4), ("Max(1, n//8)", 1), ("n m", None), ("f(n)", None)],
)
def test_what_is_no_arithmetic_is_a_name(text, size):
    assert SizeExpression.parse(text).value({"n": 7}) == size
