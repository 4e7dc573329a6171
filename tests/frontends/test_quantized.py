"""Quantized ONNX models keep their integers, and compute what onnxruntime does."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from xdsl.ir import BlockArgument

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.frontends.onnx.reader import read_onnx
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.effects import origin_of
from autosched.ir.text.mlir import print_op
from autosched.partition.pieces import equal_pieces
from autosched.plots.pages import run_page
from autosched.reference.flow import uses_of
from autosched.reference.inputs import Draw, drawn
from autosched.reference.onnx_nodes import ModelFacts
from autosched.reference.onnx_reader import check_reader
from autosched.space.host_rules import is_contraction
from autosched.store.stored_run import read_run
from tests.mlir_files import assert_holds_when_tuned
from tests.onnx_models import assert_as_onnxruntime, contrib_node, real, saved, whole

W, SCALES, ZEROS = whole(np.int8, 8, 6), real(6) / 50, whole(np.int8, 6)
ONE = {"s": np.float32(0.02), "z": np.uint8(131)}
PAIR = "q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z)"
WEIGHTS = {
    "cast": ("f = Cast<to=1>(w) y = MatMul(x, f)", {"w": W}),
    "scaled": (
        "f = Cast<to=1>(w) g = Mul(c, f) h = Sub(g, c) y = MatMul(x, h)",
        {"w": W, "c": SCALES},
    ),
    "transposed": (
        "f = DequantizeLinear<axis=0>(w, c, p) t = Transpose(f) y = MatMul(x, t)",
        {"w": W.T.copy(), "c": SCALES, "p": ZEROS},
    ),
    "blocks": (
        "f = DequantizeLinear<axis=0, block_size=4>(w, c) y = MatMul(x, f)",
        {"w": W, "c": real(2, 6)},
    ),
    "pair": (
        f"{PAIR} f = DequantizeLinear(w, c, p) y = Gemm(d, f, c)",
        {"w": W, "c": SCALES, "p": ZEROS, **ONE},
    ),
    "scales along the sum": (
        f"{PAIR} f = DequantizeLinear<axis=0>(w, c) y = MatMul(d, f)",
        {"w": W, "c": real(8) / 50, **ONE},
    ),
}


def assert_stays_narrow(path, weights):
    constants = read_onnx(path, {}, {}).constants.values()
    assert [x.itemsize for x in constants if x.size >= weights.size] == [1]


@pytest.mark.parametrize("case", WEIGHTS)
def test_weights_stay_as_they_are_stored(tmp_path, case):
    nodes, constants = WEIGHTS[case]
    path = saved(tmp_path, f"(float[3,8] x) => (float[3,6] y) {{ {nodes} }}", 21, **constants)
    assert_as_onnxruntime(path, [real(3, 8)])
    assert_stays_narrow(path, W)
    assert ("arith.muli" in print_op(read_onnx(path, {}, {}).function)) == (case == "pair")


@pytest.mark.parametrize("source", ["x", "d"])
def test_a_grouped_convolution_pads_with_the_zero_point(tmp_path, source):
    weights = whole(np.int8, 6, 2, 3, 3)
    text = f"""(float[1,4,5,5] x) => (float[1,6,5,5] y) {{ {PAIR}
        f = DequantizeLinear<axis=0>(w, c, p) y = Conv<group=2, pads=[1,1,1,1]>({source}, f, c) }}"""
    path = saved(tmp_path, text, 21, w=weights, c=SCALES, p=ZEROS, **ONE)
    assert_as_onnxruntime(path, [real(1, 4, 5, 5)])
    assert_stays_narrow(path, weights)
    assert ("arith.muli" in print_op(read_onnx(path, {}, {}).function)) == (source == "d")


def test_an_embedding_is_dequantized_as_it_is_looked_up(tmp_path):
    text = "(int64[3] i) => (float[3,6] y) { f = DequantizeLinear(w, c, p) y = Gather(f, i) }"
    path = saved(tmp_path, text, w=W, c=SCALES, p=ZEROS)
    assert_as_onnxruntime(path, [np.array([7, -2, 0])])
    assert_stays_narrow(path, W)


def test_a_consumer_that_needs_the_floats_gets_them(tmp_path):
    text = """(float[1,6] x) => (float[9,6] y, float[6] t) {
        f = DequantizeLinear(w, c, p) y = Concat<axis=0>(f, x) t = ReduceMax<axes=[0], keepdims=0>(f) }"""
    assert_as_onnxruntime(saved(tmp_path, text, w=W, c=SCALES, p=ZEROS), [real(1, 6)])


def nbits(folder, depth, *optional, block_bytes=8, **attributes):
    blocks = -(-depth // attributes.get("block_size", 16))
    arrays = [whole(np.uint8, 5, blocks, block_bytes), real(5 * blocks), *optional]
    attributes = {"K": depth, "N": 5, "bits": 4, "block_size": 16} | attributes
    inputs = [np.zeros((1, 2, depth), np.float32), *arrays]
    return contrib_node(folder, "MatMulNBits", inputs, [0], name="fc", **attributes)[0]


@pytest.mark.parametrize(
    ("depth", "optional"),
    [(32, ()), (40, (whole(np.uint8, 5, 2), None, real(5))), (48, (real(15),))],
)
def test_four_bit_weights_stay_two_to_a_byte(tmp_path, depth, optional):
    path = nbits(tmp_path, depth, *optional)
    assert_as_onnxruntime(path, [real(1, 2, depth)])
    assert read_onnx(path, {}, {}).constants["x1"].nbytes == 5 * -(-depth // 16) * 8


@pytest.mark.parametrize(
    ("depth", "bits", "block", "optional"),
    [
        (32, 4, 16, ()),
        (40, 4, 16, (whole(np.uint8, 5, 2), None, real(5))),
        (256, 4, 128, ()),
        (64, 8, 32, (whole(np.uint8, 5, 2),)),
        (48, 4, 16, (real(15),)),
    ],
)
def test_accuracy_level_4_multiplies_integers(tmp_path, depth, bits, block, optional):
    if bits == 8 and onnxruntime.__version__ < "1.22":
        pytest.skip("this onnxruntime has no weights of 8 bits")
    sizes = {"bits": bits, "block_size": block, "block_bytes": block * bits // 8}
    path, x = nbits(tmp_path, depth, *optional, accuracy_level=4, **sizes), real(1, 2, depth)
    x[0, 0, :block] = 0
    assert_as_onnxruntime(path, [x / 64])
    has_float_zero_points = len(optional) == 1 and optional[0].dtype.kind == "f"
    assert ("arith.muli" in autosched.apply(path)) != has_float_zero_points


@pytest.mark.parametrize("bits", [4, 2])
def test_accuracy_level_4_is_tuned(tmp_path, bits):
    """onnxruntime has no integer kernel for 2 bits in blocks of 16, and so it rounds nothing."""
    path, x = nbits(tmp_path, 32, accuracy_level=4, bits=bits, block_bytes=2 * bits), real(1, 2, 32)
    assert_holds_when_tuned(path, [x], autosched.run(path, [x]).values(), 1e-4)
    workload = load_workload(load_config({"workload": {"file": str(path)}}))
    assert bits == 2 or not check_reader(path, workload.oracle(0)).weaknesses


@pytest.mark.parametrize("block", [256, 512])
def test_the_largest_sum_of_a_block_is_kept(tmp_path, block):
    path = nbits(tmp_path, block, accuracy_level=4, block_size=block, block_bytes=block // 2)
    packed, scales = read_onnx(path, {}, {}).constants.values()
    if packed.dtype.kind == "f":
        packed, scales = scales, packed
    sums = (packed.view(np.uint8)[..., None] >> [0, 4] & 15).sum((1, 2, 3)) - 8 * block
    x = np.ones((1, 2, block), np.float32) * np.float32([[127], [-127]])
    (found,) = autosched.run(path, [x]).values()
    np.testing.assert_allclose(found, x[..., :1] * sums * scales.ravel(), 1e-6)


def sibling_products(folder):
    """Return a program of two products of the same activations, and its two kinds of computes."""
    model = onnx.load(path := nbits(folder, 1024, accuracy_level=4))
    sibling = model.graph.node.add()
    sibling.CopyFrom(model.graph.node[0])
    sibling.name, sibling.input[2], sibling.output[0] = "sibling", "scales", "z"
    model.graph.initializer.append(numpy_helper.from_array(real(5, 64), "scales"))
    model.graph.output.append(helper.make_empty_tensor_value_info("z"))
    onnx.save(model, path)
    function = load_workload(load_config({"workload": {"file": str(path)}})).function
    computes = list(computes_in(function).values())
    return function, [x for x in computes if not is_contraction(x)], computes[-2:]


def test_products_share_their_rounded_activations_as_one_operand(tmp_path):
    _, rounding, products = sibling_products(tmp_path)
    assert len(rounding) == 6 and all(map(is_contraction, products))
    first, second = ([*map(origin_of, x.inputs)] for x in products)
    (records,) = (x for x in first if not isinstance(x, BlockArgument))
    assert len(first) == 3 and records in second


def test_a_product_alone_is_verified_on_finite_scales(tmp_path):
    """As a task, it is given generated bytes in place of the rounded activations."""
    function, *pieces = sibling_products(tmp_path)
    (_, _), (task, _) = equal_pieces(function, pieces, {})
    uses = uses_of(task)
    arrays = drawn(task.args, uses, 0, Draw())
    steps = [x.view(np.float32) for x in arrays if x.shape == (1, 2, 64, 1, 4)]
    assert steps and all(((abs(x) > 0.1) & (abs(x) < 40)).all() for x in steps)


def test_weights_that_do_not_suit_the_attributes_are_refused(tmp_path):
    with pytest.raises(autosched.InputError, match=r"'fc': its weights have the shape \[5, 2, 8\]"):
        read_onnx(nbits(tmp_path, 32, bits=8), {}, {})


def test_products_that_onnxruntime_may_saturate_are_no_bug_of_the_reader(tmp_path):
    text = "(uint8[4,64] x) => (int32[4,32] y) { y = MatMulInteger(x, w) }"
    path = saved(tmp_path, text, w=whole(np.int8, 64, 32))
    workload = load_workload(load_config({"workload": {"file": str(path)}}))
    assert check_reader(path, workload.oracle(0)).state == "agrees"


def test_the_report_names_the_layer_that_pays_for_software_floats(tmp_path):
    model = onnx.load(path := nbits(tmp_path, 32))
    model.graph.node[0].name = "<b>fc */"
    onnx.save(model, path)
    config = {"workload": {"file": str(path)}, "target": "tiny", "objective": "device"}
    (layer,) = autosched.tune(config, out=tmp_path / "run", trials=1).summary["layers"]
    assert (layer["name"], layer["runs_on"]) == ("<b>fc */ (MatMulNBits)", "device")
    assert 0 < layer["software_floats_s"] < layer["device_s"]
    page = run_page(read_run(tmp_path / "run"), None, {})
    assert "software floats on the integer weights of &lt;b&gt;fc" in page and "<b>" not in page
    folder = autosched.export(tmp_path / "run", tmp_path / "c", check=True)
    assert "_b_fc _/ (MatMulNBits)" in (folder / "dpu.c").read_text()


def test_integer_products_are_not_blamed_for_software_floats(tmp_path):
    path = nbits(tmp_path, 32, whole(np.uint8, 5, 1), accuracy_level=4)
    config = {"workload": {"file": str(path)}, "target": "tiny", "objective": "device"}
    (layer,) = autosched.tune(config, out=tmp_path / "run", trials=4).summary["layers"]
    assert layer["software_floats_s"] is None
    folder = autosched.export(tmp_path / "run", tmp_path / "c")
    assert "reloaded_u8(" in (folder / "dpu.c").read_text()


@pytest.mark.parametrize("level", [1, 4])
def test_the_reader_check_sees_an_accuracy_level_in_a_subgraph(tmp_path, level):
    model = onnx.load(path := nbits(tmp_path, 32, accuracy_level=level))
    branch = helper.make_graph(model.graph.node, "branch", [], [])
    del model.graph.node[:]
    model.graph.node.append(helper.make_node("If", ["c"], [], then_branch=branch))
    onnx.save(model, path)
    assert ModelFacts.of(path).has_accuracy_level == (level == 4)
