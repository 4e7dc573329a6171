"""onnxruntime's own ops, against onnxruntime."""

import ml_dtypes
import numpy as np
import pytest

import autosched
from autosched.errors import InputError
from autosched.frontends.onnx.reader import read_onnx
from tests.onnx_models import assert_agrees, contrib_node, real, whole

F, U, S, I32 = np.float32, np.uint8, np.int8, np.int32


def half(*shape):
    return real(*shape).astype(np.float16)


def small(*shape):
    """Weights of 7 bits, whose products do not saturate in onnxruntime."""
    return whole(S, *shape) >> 1


def nibbles(dtype, *shape):
    return (whole(S if dtype == ml_dtypes.int4 else U, *shape) >> 4).astype(dtype)


X, TOKENS = real(2, 3, 8), I32([[1, 4, 0], [3, 3, 2]])
MASK, PLACES = I32([[1, 1, 0], [1, 1, 1]]), np.int64([[0, 5, 2], [4, 1, 3]])
TABLES = [real(5, 8), real(6, 8), real(2, 8), real(8), real(8)]
A, B = [whole(U, 4, 50), F(0.021), U(120)], [whole(U, 50), F(0.013), U(7)]
SIGNED, OUT = [whole(S, 2, 3, 5, 7), F(0.03), S(-9)], [F(0.037), U(101)]
HEADS = {"num_heads": 2}
NODES = [
    ("Gelu", [X], {}),
    ("BiasGelu", [X, real(8)], {}),
    ("FastGelu", [X, real(8)], {}),
    ("QuickGelu", [X], {}),
    ("FusedMatMul", [real(2, 4, 3), real(5, 4)], {"transA": 1, "transB": 1, "alpha": 0.3}),
    ("SimplifiedLayerNormalization", [X, real(3, 8)], {"axis": 1, "epsilon": 0.1}),
    ("SimplifiedLayerNormalization", [half(2, 8) * 300, half(8)], {"stash_type": 1}),
    ("SkipLayerNormalization", [X, real(3, 8), real(8), real(8), real(8)], {"outputs": "y - - s"}),
    ("SkipLayerNormalization", [X * 1e-3, X * 1e-3, real(8)], {}),
    ("SkipSimplifiedLayerNormalization", [X, X, real(8), real(8)], {"outputs": "y - - s"}),
    ("SkipSimplifiedLayerNormalization", [half(1, 2, 8), half(1, 2, 8), half(8)], {"epsilon": 0.5}),
    ("EmbedLayerNormalization", [TOKENS, MASK, *TABLES, MASK], {"outputs": "y n s"}),
    (
        "EmbedLayerNormalization",
        [TOKENS, None, *TABLES[:2], None, *TABLES[3:], None, I32(PLACES[:1])],
        {"outputs": "y n"},
    ),
    (
        "QEmbedLayerNormalization",
        [TOKENS, MASK, *(whole(U, *x.shape) for x in TABLES), MASK, *real(5) / 99, *whole(U, 5)],
        {"outputs": "y n"},
    ),
    ("RotaryEmbedding", [X, PLACES, real(6, 2), real(6, 2)], {}),
    ("RotaryEmbedding", [real(2, 2, 3, 4), [3], real(6, 2), real(6, 2)], {"interleaved": 1}),
    ("RotaryEmbedding", [X, PLACES, real(6, 1), real(6, 1)], {"rotary_embedding_dim": 2} | HEADS),
    ("Attention", [X, real(8, 12), real(12), I32([2, 3])], HEADS),
    ("Attention", [X, real(8, 14), real(14), MASK], HEADS | {"qkv_hidden_sizes": [4, 4, 6]}),
    (
        "Attention",
        [X, real(8, 12), real(12), I32(real(2, 3, 3) > -1), None, real(1, 2, 3, 3)],
        HEADS | {"scale": 0.2, "mask_filter_value": -3.0},
    ),
    (
        "Attention",
        [X, real(8, 12), real(12), I32([[0, 1, 1, 1, 1], [1] * 5]), real(2, 2, 2, 2, 2)],
        HEADS | {"unidirectional": 1, "outputs": "y present", "mask_filter_value": -3.0},
    ),
    (
        "QAttention",
        [whole(U, 2, 3, 8), small(8, 12), real(12), F(0.01), F(0.02), MASK, U(99), S(0)],
        HEADS,
    ),
    ("MultiHeadAttention", [X, real(2, 5, 8), real(2, 5, 4), real(20), I32([4, 2])], HEADS),
    ("MultiHeadAttention", [X, real(2, 2, 5, 4), real(2, 2, 5, 4), real(24)], HEADS),
    (
        "MultiHeadAttention",
        [X, -X, X * X, None, None, real(2, 1, 3, 4), real(2, 2, 1, 4), real(2, 2, 1, 4)],
        HEADS | {"unidirectional": 1, "outputs": "y k v"},
    ),
    ("QLinearAdd", [*A, *B, *OUT], {}),
    ("QLinearMul", [*SIGNED, S(77), F(0.01), S(0), F(0.02)], {}),
    ("QLinearSigmoid", [*A, F(1 / 256), U(0)], {}),
    ("QLinearLeakyRelu", [*A, *OUT], {"alpha": 0.3}),
    ("QLinearSoftmax", [*SIGNED, F(1 / 256), S(-128)], {"opset": 13, "axis": 1}),
    ("QLinearSoftmax", [whole(U, 40, 2, 2), *A[1:], F(0.0095), U(3)], {"opset": 11, "axis": 1}),
    ("QLinearConcat", [*OUT, *A, whole(U, 4, 3), *OUT], {"axis": -1}),
    ("QLinearWhere", [real(4, 50) > 0, *A, *B, *OUT], {}),
    ("QLinearGlobalAveragePool", [*SIGNED, F(0.011), S(5)], {"channels_last": 0}),
    (
        "QLinearAveragePool",
        [*SIGNED, F(0.023), S(5)],
        {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]},
    ),
    ("QGemm", [*A, small(50, 6), F(0.01), S(3), I32(real(6) * 999), F(0.1), U(99)], {}),
    (
        "QGemm",
        [*A, whole(U, 6, 4), abs(real(6)) / 99, whole(U, 6)],
        {"transA": 1, "transB": 1, "alpha": 0.5},
    ),
    ("DynamicQuantizeMatMul", [X, small(8, 5), abs(real(5)) / 99, small(5), real(5)], {}),
    ("MatMulIntegerToFloat", [A[0], whole(U, 50, 3), A[1], F(0.01), A[2], U(9), real(3)], {}),
]


@pytest.mark.parametrize(("op", "inputs", "attributes"), NODES, ids=[n[0] for n in NODES])
def test_nodes_agree_with_onnxruntime(tmp_path, op, inputs, attributes):
    first, every = [2] if op == "QLinearConcat" else [0], range(len(inputs))
    for varying in (first, every) if op.endswith("Attention") or op == "QGemm" else (first,):
        assert_agrees(*contrib_node(tmp_path, op, inputs, varying, **attributes))


def test_products_that_saturate_in_onnxruntime_are_verified(tmp_path):
    inputs = [*A, whole(S, 50, 6), F(0.01), S(0)]
    path, _ = contrib_node(tmp_path, "QGemm", inputs, [0])
    assert autosched.verify(path, path).onnx_reader == "agrees"


@pytest.mark.parametrize(
    ("table", "scales", "zeros", "attributes"),
    [
        (whole(U, 5, 24), real(5, 3), whole(U, 5, 2), {}),
        (whole(U, 5, 8), half(5, 2), None, {"bits": 2}),
        (whole(U, 5, 2, 20), real(5, 2, 2), whole(U, 5, 2, 2), {"bits": 8, "quantize_axis": -1}),
        (nibbles(ml_dtypes.int4, 5, 20), real(5, 2), None, {}),
        (nibbles(ml_dtypes.uint4, 20, 5), real(2, 5), None, {"quantize_axis": 0, "gather_axis": 1}),
        (
            nibbles(ml_dtypes.int4, 20, 3),
            real(2, 3),
            nibbles(ml_dtypes.int4, 2, 3),
            {"quantize_axis": 0},
        ),
    ],
)
def test_quantized_tables_are_looked_up_as_they_are(tmp_path, table, scales, zeros, attributes):
    inputs = [table, np.int64([[4, 0, -1], [2, -5, 1]]), scales, zeros]
    for varying in ([], [1]):
        path, given = contrib_node(
            tmp_path, "GatherBlockQuantized", inputs, varying, block_size=16, **attributes
        )
        assert_agrees(path, given)
    stored = next(iter(read_onnx(path, {}, {}).constants.values()))
    assert (stored.shape, stored.itemsize) == (table.shape, 1)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Gelu", [X], {"fast": 1}, "the attribute 'fast' is not supported"),
        ("Gelu", [X, X], {}, "its input 'x1' is not supported"),
        ("FusedMatMul", [X, X], {"transBatchA": 1}, "'transBatchA' is supported only as 0"),
        ("SkipLayerNormalization", [X, X, real(8)], {"outputs": "y mean"}, "output 1, 'mean', is"),
        ("Attention", [X, real(8, 12)], {}, "'num_heads' must be a whole number from 1"),
        ("Attention", [X, real(8, 12), None, I32([3, 3, 0, 1])], HEADS, r"mask of the shape \[4\]"),
        ("RotaryEmbedding", [X, [4], real(6, 2), real(6, 2)], {}, "holds 4, .* from 0 to 3"),
        ("QLinearSigmoid", [A[0], real(50), None, *OUT], {}, "must be one number each"),
    ],
)
def test_what_is_not_supported_is_refused(tmp_path, op, inputs, attributes, message):
    with pytest.raises(InputError, match=rf"m\.onnx: the {op} node 'y': .*{message}"):
        read_onnx(contrib_node(tmp_path, op, inputs, [0], **attributes)[0], {}, {})
