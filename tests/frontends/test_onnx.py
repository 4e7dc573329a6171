"""ONNX models against onnxruntime and the onnx package's own tests."""

import random
import runpy
import sys

import numpy as np
import onnx
import pytest

import autosched
from autosched.errors import InputError
from autosched.frontends.onnx.reader import read_onnx
from autosched.ir.text.mlir import print_op
from tests.harness import EXPERIMENTS, SEEDS, seeds
from tests.onnx_models import assert_as_onnxruntime, one_node, real, saved, whole


def test_node_tests(tmp_path):
    script = runpy.run_path(str(EXPERIMENTS / "onnx_conformance.py"))
    cases = random.Random(0).sample(script["node_tests"](), min(2 * SEEDS, 500))
    states = [script["run_case"](case, tmp_path / "m.onnx")[0] for case in cases]
    assert states.count("refused") < 0.4 * len(states)


F, U, S = np.float32, np.uint8, np.int8
NODES = [
    ("Softmax", 11, [real(2, 3, 4)], {}),
    ("LogSoftmax", 9, [real(2, 3, 4)], {"axis": 0}),
    ("Hardmax", 11, [real(2, 3, 4)], {}),
    ("Clip", 7, [real(9)], {"min": -0.5}),
    ("Slice", 9, [real(4, 5)], {"starts": [-3], "ends": [99], "axes": [1]}),
    ("Slice", 13, [real(4, 7), [-1, -99], [-99, -99], [1, 0], [-2, -1]], {}),
    ("Pad", 7, [real(3, 4)], {"pads": [1, -1, 0, 2], "value": 1.5}),
    ("Pad", 13, [whole(U, 3, 4), [1, 0, 0, 2], U(200)], {}),
    ("Pad", 13, [real(3, 4), [2, 1, 0, 3]], {"mode": "reflect"}),
    ("Split", 11, [real(2, 5)], {"split": [1, 4], "axis": -1, "outputs": 2}),
    ("Squeeze", 11, [real(1, 3, 1)], {"axes": [-1]}),
    ("Unsqueeze", 11, [real(3)], {"axes": [-1, 0]}),
    ("ReduceMean", 11, [real(2, 3, 4)], {"axes": [-1, 0], "keepdims": 0}),
    ("ReduceMax", 13, [whole(U, 3, 4)], {"axes": [1]}),
    ("ReduceSum", 13, [real(), np.zeros(0, np.int64)], {}),
    ("ArgMin", 13, [whole(U, 3, 9)], {"axis": 1}),
    ("Gather", 13, [real(4, 5), [[-1, 0], [2, -5]]], {"axis": 1}),
    ("Gather", 13, [whole(U, 4, 5), np.int32(-2)], {}),
    ("Tile", 13, [real(2, 1, 3), [2, 3, 1]], {}),
    ("Concat", 13, [whole(U, 2, 1), whole(U, 2, 3)], {"axis": -1}),
    ("Cast", 13, [whole(U, 9)], {"to": onnx.TensorProto.FLOAT}),
    ("Cast", 13, [whole(S, 9)], {"to": onnx.TensorProto.UINT32}),
    ("Cast", 13, [real(9) * 3], {"to": onnx.TensorProto.INT64}),
    ("Cast", 13, [F([0, 0.5, -2])], {"to": onnx.TensorProto.BOOL}),
    ("Div", 13, [[-7, 7, 2**60 + 1], [2, -2, 3]], {}),
    ("Mod", 13, [[-7, 7, 6], [2, -2, -3]], {}),
    ("Pow", 13, [real(5), F(2)], {}),
    ("Where", 16, [real(3, 1) > 0, real(4), F(-1e9)], {}),
    ("MatMul", 13, [real(2, 1, 3, 4), real(5, 4, 2)], {}),
    ("MatMul", 13, [real(3, 1), real(1, 1)], {}),
    ("MatMul", 13, [whole(S, 9, 8).astype(np.int32) << 16, whole(S, 8, 9).astype(np.int32)], {}),
    ("Gemm", 9, [real(4, 3), real(5, 4), real(3, 1)], {"transA": 1, "transB": 1, "beta": 0.5}),
    ("Einsum", 12, [real(2, 1, 3, 4), real(1, 5, 4, 3)], {"equation": "...ij,...ji->...i"}),
    ("MatMulInteger", 10, [whole(U, 9, 600), whole(U, 600, 8), U(3), whole(U, 8)], {}),
    ("MatMulInteger", 10, [whole(S, 2, 9, 16), whole(S, 16, 8)], {}),
    ("QuantizeLinear", 13, [real(2, 3), F([0.01, 0.1, 1]), whole(S, 3)], {}),
    ("DequantizeLinear", 10, [whole(U, 2, 3), F(0.1), U(200)], {}),
    ("DequantizeLinear", 13, [whole(S, 2, 3), F([0.1, 2]), whole(S, 2)], {"axis": 0}),
    ("DynamicQuantizeLinear", 11, [real(4, 5)], {"outputs": 3}),
    ("DynamicQuantizeLinear", 11, [np.zeros(3, F)], {"outputs": 3}),
    ("ConvInteger", 10, [whole(U, 1, 2, 4), whole(U, 3, 2, 3), U(9), U(130)], {"pads": [1, 1]}),
    ("BatchNormalization", 9, [real(2, 3, 4), real(3), real(3), real(3), real(3) ** 2], {}),
    ("LayerNormalization", 17, [real(2, 3, 4), real(3, 4)], {"axis": 1}),
    ("Upsample", 9, [real(1, 2, 3, 2), F([1, 1, 2, 3])], {}),
    ("Resize", 10, [real(1, 1, 10, 4), F([1, 1, 0.7, 1.5])], {}),
    ("Resize", 10, [real(1, 1, 10, 4), F([1, 1, 0.7, 1.5])], {"mode": "linear"}),
    ("Resize", 13, [real(1, 1, 14, 6), F([]), F([]), [1, 1, 20, 9]], {"mode": "cubic"}),
    ("ScatterND", 16, [real(3, 2), [[-1], [0], [2]], real(3, 2)], {"reduction": "add"}),
    ("OneHot", 11, [[[-1, 0], [3, -4]], np.int64(3), F([2, 5])], {"axis": 1}),
    ("ConvTranspose", 11, [real(1, 4, 3), real(4, 3, 2), real(6)], {"group": 2, "strides": [3]}),
]


@pytest.mark.parametrize(("op", "opset", "inputs", "attributes"), NODES, ids=[n[0] for n in NODES])
def test_nodes_agree_with_onnxruntime_computed_or_folded(tmp_path, op, opset, inputs, attributes):
    for varying in (1, 0):
        path = one_node(tmp_path, op, opset, inputs, varying, **attributes)
        assert_as_onnxruntime(path, inputs[:varying])
    assert "linalg.generic" not in print_op(read_onnx(path, {}, {}).function)


@pytest.mark.parametrize("seed", seeds())
def test_windows_agree_with_onnxruntime(tmp_path, seed):
    draw = random.Random(seed)
    op, rank = draw.choice(["Conv", "Conv", "MaxPool", "AveragePool"]), draw.randint(1, 2)
    kernel, strides = ([draw.randint(1, 3) for _ in range(rank)] for _ in range(2))
    attributes, groups = {"kernel_shape": kernel, "strides": strides}, draw.randint(1, 3)
    if draw.random() < 0.3 and all(map(int.__ge__, kernel, strides)):
        attributes["auto_pad"] = draw.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
    else:
        attributes["pads"] = [draw.randrange(size) for size in kernel * 2]
        if op != "AveragePool":
            attributes["dilations"] = [draw.randint(1, 2) for _ in kernel]
        if op != "Conv":
            attributes["ceil_mode"] = draw.randint(0, 1)
    channels, filters = draw.randint(1, 2), groups * draw.randint(1, 2)
    inputs = [real(draw.randint(1, 2), channels * groups, *(draw.randint(5, 8) for _ in kernel))]
    if op == "Conv":
        inputs += [real(filters, channels, *kernel), real(filters)]
    own = {"Conv": {"group": groups}, "MaxPool": {"outputs": 2, "storage_order": seed % 2}}
    attributes |= own.get(op, {"count_include_pad": seed % 2})
    assert_as_onnxruntime(one_node(tmp_path, op, 19, inputs, 1, **attributes), inputs[:1])


def test_broadcasts_of_opset_6_start_at_an_axis(tmp_path):
    a, b = real(2, 3, 3), real(3)
    path = one_node(tmp_path, "Sub", 6, [a, b], 2, broadcast=1, axis=1)
    np.testing.assert_array_equal(autosched.run(path, [a, b])["result0"], a - b[:, None])


def test_transformer_block_with_external_data(tmp_path):
    script = runpy.run_path(str(EXPERIMENTS / "workloads" / "transformer_block.py"))
    path = tmp_path / "block.onnx"
    onnx.save(script["transformer_block"](32, 2), path, save_as_external_data=True, location="w")
    assert_as_onnxruntime(path, [real(2, 5, 32)])
    (tmp_path / "w").write_bytes(b"short")
    with pytest.raises(InputError, match=r"block\.onnx: cannot read its external data"):
        read_onnx(path, {"batch": 1, "sequence": 2}, {})


def test_constant_subgraphs_and_shapes_fold(tmp_path):
    text = """(float[n, 2, 3] x) => (float[n, 4] y) {
        s = Shape<end = 1>(x)  rest = Constant<value_ints = [-1]>()  t = Concat<axis = 0>(s, rest)
        one = Constant<value_ints = [1]>()  single = Equal(s, one)
        flat = If(single) <then_branch = a () => (p) { p = Det(x) },
                           else_branch = b () => (q) { q = Reshape(x, t) }>
        wide = Cast<to = 1>(half)  turned = Transpose(wide)  unused = Det(x)
        y = MatMul(flat, turned) }"""
    half = real(4, 6).astype(np.float16)
    program = read_onnx(path := saved(tmp_path, text, half=half), {"n": 5}, {})
    assert [op.name for op in program.function.walk()].count("linalg.generic") == 1
    assert list(program.constants) == ["turned"] and "dense" not in print_op(program.function)
    x = real(5, 2, 3)
    np.testing.assert_allclose(
        autosched.run(path, [x])["result0"], x.reshape(5, 6) @ half.T, atol=1e-5
    )


def test_unsigned_arrays_pass_through_stored_programs(tmp_path):
    path = saved(tmp_path, "(uint8[4] x) => (uint8[4] y, uint8[4] x) { y = Max(x, k) }", k=U(100))
    (tmp_path / "m.mlir").write_text(autosched.apply(path, lower=True))
    np.savez(tmp_path / "in.npz", arg0=U([0, 127, 128, 255]))
    found = autosched.run(tmp_path / "m.mlir", tmp_path / "in.npz")
    np.testing.assert_array_equal(found["result0"], U([100, 127, 128, 255]), strict=True)
    with pytest.raises(InputError, match="needs uint8"):
        autosched.run(path, [S([0, 1, 2, 3])])


def test_all_problems_are_in_one_message(tmp_path):
    text = """(float[2, 2] x, complex64[2] h) => (float y, float8e5m2[2, 2] b, complex64[2] r) {
        d = Det(x)  e = Relu(d)  y = vendor.Magic(e)  b = Cast<to = 19>(x)  r = Relu(h) }"""
    with pytest.raises(InputError) as error:
        read_onnx(saved(tmp_path, text), {}, {})
    assert [line.partition("m.onnx: ")[2] for line in str(error.value).splitlines()] == [
        "the input 'h', the Relu node 'r': the dtype complex64 is not supported",
        "the Det node 'd': the op Det is not supported",
        "the Magic node 'y': the op vendor.Magic is not supported",
        "the Cast node 'b': the dtype float8_e5m2 is not supported",
    ]


@pytest.mark.parametrize(
    ("sizes", "shapes", "message"),
    [
        ({}, {}, "no size is given for 'batch'"),
        ({"bach": 2}, {}, "did you mean 'batch'"),
        ({"batch": 2}, {}, r"'x' has the shape \[batch, \?, 3\].*shapes.arg0"),
        ({"batch": 2}, {"x": [4, 1, 3]}, r"x is \[2, \?, 3\], and cannot be \[4, 1, 3\]"),
        ({}, {"arg1": [1]}, "there is no input 'arg1'"),
    ],
)
def test_sizes_are_checked(tmp_path, sizes, shapes, message):
    with pytest.raises(InputError, match=message):
        read_onnx(saved(tmp_path, "(float[batch, ?, 3] x) => (y) { y = Relu(x) }"), sizes, shapes)


def test_damaged_files_get_a_message(tmp_path):
    text = "(float[2, 3] x) => (y) { p = MatMul(x, w)  y = Softmax<axis = 1>(p) }"
    content, draw = (path := saved(tmp_path, text, w=real(3, 2))).read_bytes(), random.Random(0)
    for end in range(0, len(content), 3):
        path.write_bytes(content[:end])
        with pytest.raises(InputError, match=r"m\.onnx: this is not an ONNX model"):
            read_onnx(path, {}, {})
    for _ in seeds(4):
        damaged = bytearray(content)
        damaged[draw.randrange(len(content))] = draw.randrange(256)
        path.write_bytes(damaged)
        try:
            assert read_onnx(path, {}, {}).function.function_type.outputs
        except InputError as error:
            assert str(error).startswith(str(path))


def test_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(InputError, match=r"autosched\[onnx\]"):
        read_onnx(tmp_path / "m.onnx", {}, {})
