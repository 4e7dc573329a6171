"""The corners of ONNX's spec that are easily misread, against onnxruntime."""

from fractions import Fraction
from itertools import product

import numpy as np
import onnx
import onnxruntime
import pytest

import autosched
from autosched import InputError
from tests.harness import seeds
from tests.mlir_files import assert_holds_when_tuned
from tests.onnx_models import assert_as_onnxruntime, one_node, real, saved

LEAKY = "F <a: float = 0.5> (x) => (y) { y = LeakyRelu <alpha: float = @a> (x) }"
FORWARDING = "(x) => (y) { y = l.F <a: float = @b> (x) }"
BRANCHING = """F <a: float = 0.5> (x) => (y) { c = Constant <value = bool {1}> ()
    y = If (c) <then_branch = t () => (float[2,2,2] z) { z = LeakyRelu <alpha: float = @a> (x) },
                else_branch = e () => (float[2,2,2] w) { w = Neg(x) }> }"""


def with_functions(folder, opset, nodes, *functions):
    """Each function comes with its opset."""
    imports = f'"": {opset}, "l": 1' if opset else '"l": 1'
    text = f"<ir_version: 9, opset_import: [{imports}]> g (float[2,2,2] x) => (float[2,2,2] y) {{ {nodes} }}"
    for version, function in functions:
        text += f'\n<domain: "l", opset_import: ["": {version}, "l": 1]> {function}'
    onnx.save(onnx.parser.parse_model(text), folder / "m.onnx")
    return folder / "m.onnx"


@pytest.mark.parametrize(
    "model",
    [
        (18, "t = l.F(x) y = l.F <a = 3.0> (t)", (18, LEAKY)),
        (18, "y = l.G(x)", (18, LEAKY), (18, "G (x) => (y) { y = l.F(x) }")),
        (18, "y = l.G(x)", (18, LEAKY), (18, f"G <b: float = 2.0> {FORWARDING}")),
        (18, "t = l.G(x) y = l.G <b = 3.0> (t)", (18, LEAKY), (18, f"G <b> {FORWARDING}")),
        (18, "y = l.F(x)", (18, LEAKY.replace("a: float = 0.5", "a"))),
        (18, "y = l.F(x)", (18, BRANCHING)),
        (None, "y = l.F(x)", (18, "F (x) => (y) { y = Softmax(x) }")),
        (11, "y = l.F(x)", (11, "F (x) => (y) { y = Softmax(x) }")),
        (18, "y = l.F(x)", (17, "F (x) => (y) { y = Relu(x) }")),
        (14, "y = l.F(x)", (18, "F (x) => (y) { y = Softmax(x) }")),
    ],
)
def test_local_functions(model, tmp_path):
    assert_as_onnxruntime(with_functions(tmp_path, *model), [real(2, 2, 2)])


def test_a_function_is_read_in_its_own_opset(tmp_path):
    """Before opset 13, Softmax joins all axes but the first."""
    path = with_functions(tmp_path, 18, "y = l.F(x)", (11, "F (x) => (y) { y = Softmax(x) }"))
    powers = np.exp(x := real(2, 2, 2))
    expected = powers / powers.sum((1, 2), keepdims=True)
    np.testing.assert_allclose(autosched.run(path, [x])["result0"], expected, 1e-5)


def test_a_recursive_function_is_refused(tmp_path):
    path = with_functions(tmp_path, 18, "y = l.F(x)", (18, "F (x) => (y) { y = l.F(x) }"))
    with pytest.raises(InputError, match=r"m\.onnx: .*F is recursive"):
        autosched.apply(path)


PLACES = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric")
ROUNDINGS = ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")
TAKES_NEAR_TIES = tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 32)


@pytest.mark.parametrize(("places", "rounding"), list(product(PLACES, ROUNDINGS)))
def test_nearest_pixels(places, rounding, tmp_path):
    if "prefer" in rounding and not TAKES_NEAR_TIES:
        pytest.skip("older versions of onnxruntime take only an exact tie for one")
    generator = np.random.default_rng(0)
    settings = {"coordinate_transformation_mode": places, "nearest_mode": rounding}
    for _ in seeds(1 / 4):
        extent, size = generator.integers(2, 700, 2)
        x, scale = (
            np.arange(extent, dtype="f4"),
            generator.choice([0.6, 0.8, 1.2, 1.6, 2.4, 1 / 0.6]),
        )
        for target in ([np.float32([scale])], [np.float32([]), [size]]):
            path = one_node(tmp_path, "Resize", 19, [x, np.float32([]), *target], 1, **settings)
            assert_as_onnxruntime(path, [x])


@pytest.mark.parametrize("scale", [0.8, 0.6, 1.2])
def test_nearest_pixels_in_an_old_opset(scale, tmp_path):
    x = np.arange(640, dtype="f4")
    assert_as_onnxruntime(one_node(tmp_path, "Resize", 10, [x, np.float32([scale])], 1), [x])


def test_the_nearest_pixels_of_a_constant(tmp_path):
    inputs = [np.arange(640, dtype="f4"), np.float32([]), np.float32([0.8])]
    settings = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    assert_as_onnxruntime(one_node(tmp_path, "Resize", 19, inputs, 0, **settings), [])


@pytest.mark.parametrize("varying", [1, 2])
@pytest.mark.parametrize(
    ("indices", "batch"),
    [([[-1], [-3]], 0), ([[-1, 2], [0, -4]], 0), ([[-1], [2], [-4]], 1), ([-2, -1], 0)],
)
def test_gather_nd_counts_from_the_back(indices, batch, varying, tmp_path):
    inputs = [real(3, 4, 2), np.array(indices)]
    path = one_node(tmp_path, "GatherND", 18, inputs, varying, batch_dims=batch)
    assert_as_onnxruntime(path, inputs[:varying])


def test_the_winner_of_a_gather_nd_stays_in_bounds(tmp_path):
    x, indices = real(4), np.array([[-1], [-3]])
    path = one_node(tmp_path, "GatherND", 18, [x, indices], 1)
    assert_holds_when_tuned(path, [x], [x[indices[:, 0]]])


@pytest.mark.parametrize(
    ("indices", "batch", "cause"),
    [
        ([[0, 4]], 0, "the index 4 is out of range"),
        ([[-4, 0]], 0, "the index -4 is out of range"),
        ([[0]] * 4, 1, "do not suit"),
        ([[0, 0, 0]], 0, "do not suit"),
    ],
)
def test_a_gather_nd_that_leaves_its_data_is_refused(indices, batch, cause, tmp_path):
    path = one_node(tmp_path, "GatherND", 18, [real(3, 4), indices], 1, batch_dims=batch)
    with pytest.raises(InputError, match=f"the GatherND node.*{cause}"):
        autosched.apply(path)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i4", "u8"])
@pytest.mark.parametrize(
    ("lambd", "bias"), [(1.5, 1), (2.5, 2.5), (0.5, 4.5), (-1.5, -0.5), (300, 1)]
)
def test_shrink_on_integers(dtype, lambd, bias, tmp_path):
    x = np.arange(0 if "u" in dtype else -100, 100).astype(dtype)
    if "u" in dtype and bias > lambd + 1:  # A negative result is no unsigned integer.
        x = x[4:]
    settings = {"lambd": float(lambd), "bias": float(bias)}
    assert_as_onnxruntime(one_node(tmp_path, "Shrink", 18, [x], 1, **settings), [x])


def test_shrink_keeps_all_the_bits_of_a_large_integer(tmp_path):
    x = np.array([2**60 + 3, -(2**60) - 3])
    path = one_node(tmp_path, "Shrink", 18, [x], 1, bias=0.5)
    expected = [int(v - np.sign(v) * Fraction(1, 2)) for v in x.astype(object)]
    assert autosched.run(path, [x])["result0"].tolist() == expected


@pytest.mark.parametrize(
    ("opset", "type", "node"),
    [
        (6, "float", "Clip <min = 0.0> (x)"),
        (10, "float", "Clip <max = 0.0> (x)"),
        (10, "float16", "Clip (x)"),
        (11, "float", "Clip (x, zero)"),
        (13, "float16", 'Clip (x, "", zero)'),
        (13, "double", "Clip (x)"),
    ],
)
def test_a_bound_that_clip_is_not_given_is_finite(opset, type, node, tmp_path):
    x = np.array([np.inf, -np.inf, -1, 1], "f4" if type == "float" else type)
    text = f"({type}[4] x) => ({type}[4] y) {{ y = {node} }}"
    assert_as_onnxruntime(saved(tmp_path, text, opset, zero=np.zeros((), x.dtype)), [x])


@pytest.mark.parametrize(("size", "k"), [(9, 9), (9, 1), (200, 3)])
@pytest.mark.parametrize("largest", [0, 1])
def test_top_k_takes_the_first_of_equals(tmp_path, size, k, largest):
    ties = np.random.default_rng(size).integers(-2, 3, (2, size, 2))
    for x in (np.float32([0, 1, np.inf, -np.inf, -1])[ties], ties << 61):
        path = one_node(tmp_path, "TopK", 11, [x, [k]], 1, outputs=2, axis=1, largest=largest)
        assert_as_onnxruntime(path, [x])
