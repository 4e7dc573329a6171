"""Named ops against MLIR's own meaning of the same text, also as `mlir-opt` reprints it."""

from itertools import product

import numpy as np
import pytest

from autosched import InputError
from autosched.ir.upstream import named
from tests.harness import assert_same, execute, offloaded, random_inputs
from tests.mlir_files import assert_gives
from tests.mlir_tools import OPT, needs_mlir, run_tool, run_with_mlir

SIZES = dict(zip("bmnkpqrcfgdhw", (2, 3, 2, 4, 2, 3, 2, 3, 4, 2, 2, 3, 2), strict=True))
POOLS_IN_MLIR = [n for n in named.POOLS if "_nc" not in n or n.endswith(("sum", "max"))]
POOLS_IN_MLIR = [n for n in POOLS_IN_MLIR if not ("ndhwc" in n and "unsigned" in n)]


def case(name, shapes, types=("i8", "i8", "i32"), before="", after=""):
    memrefs = [
        f"memref<{''.join(f'{n}x' for n in s)}{t}>" for s, t in zip(shapes, types, strict=True)
    ]
    return name, before, memrefs, after


def windowed(name, image, window):
    spatial, plain = [i for i in image if i in "dhw"], "n" not in image
    result = (image.replace("c", "f") if "f" in window else image) + "m" * ("m" in window)
    reach = {i: SIZES[i] + 1 if plain else 2 * (SIZES[i] - 1) + 4 for i in spatial}
    shapes = [
        [(SIZES | more)[i] for i in t]
        for t, more in ((image, reach), (window, dict.fromkeys(spatial, 2)), (result, {}))
    ]
    steps = "{{strides = dense<2> : {0}, dilations = dense<3> : {0}}}".format(
        f"tensor<{len(spatial)}xi64>"
    )
    return case(name, shapes, before="" if plain else steps)


def cases():
    for name, spec in named.PRODUCTS.items():
        shapes = [[SIZES[i] for i in term] for term in spec.replace("->", ",").split(",")]
        if "quantized" in name:
            continue
        yield case(name, shapes, ["i32"] * 3) if "reduce" in name else case(name, shapes)
    yield case("matmul", [[2, 2]] * 3, before="{cast = #linalg.type_fn<cast_unsigned>}")
    for name, (image, window) in named.CONVOLUTIONS.items():
        yield windowed(name, image, window)
    for name in POOLS_IN_MLIR:
        image = named.POOLS[name][0]
        yield windowed(name, image, [i for i in image if i in "dhw"])
    for name in named.UNARY:
        yield case(name, [[5]] * 2, ["f32"] * 2)
    for name in named.BINARY:
        yield case(name, [[5]] * 3, ["f32" if name == "powf" else "i32"] * 3)
    yield case("copy", [[5]] * 2, ["i16", "f64"])
    for cast, wide in product(("signed", "unsigned"), ("i32", "f32")):
        setting = f"{{cast = #linalg.type_fn<cast_{cast}>}}"
        yield case("copy", [[8]] * 2, ["i1", wide], setting)
        yield case("matmul", [[4, 4]] * 3, ["i1", "i8", wide], setting)
    yield case("conv_1d", [[8], [3], [6]], ["i8", "i1", "i32"])
    yield case("pooling_nwc_min", [[1, 8, 2], [2], [1, 7, 2]], ["i1", "i1", "i8"])
    yield case("elemwise_unary", [[5]] * 2, ["f32"] * 2, "{fun = #linalg.unary_fn<tanh>}")
    yield case("elemwise_binary", [[5], [], [5]], before="{fun = #linalg.binary_fn<max_signed>}")
    yield case("map", [[5]] * 3, ["i32"] * 3, "{ arith.subi }")
    yield case("map", [[5]] * 2, ["i8", "f32"], "{ arith.sitofp }")
    yield case("reduce", [[2, 3, 4], [3]], ["i32"] * 2, "{ arith.xori }", "dimensions = [0, 2]")
    yield case("transpose", [[2, 3, 4], [3, 4, 2]], ["i32"] * 2, after="permutation = [1, 2, 0]")
    yield case("broadcast", [[3], [2, 3, 4]], ["i32"] * 2, after="dimensions = [0, 2]")


@needs_mlir
@pytest.mark.parametrize("form", ["as typed", "--canonicalize", "--mlir-print-op-generic"])
def test_named_ops_agree_with_mlir(form):
    lines, types, names = [], [], {}
    for name, before, memrefs, after in cases():
        *inputs, output = (f"%arg{len(types) + n}" for n in range(len(memrefs)))
        operands = (
            f"ins({', '.join(inputs)} : {', '.join(memrefs[:-1])}) outs({output} : {memrefs[-1]})"
        )
        lines.append(f"linalg.{name} {before} {operands} {after}")
        types += memrefs
        names[output[1:]] = lines[-1]
    arguments = ", ".join(f"%arg{n}: {type}" for n, type in enumerate(types))
    text = f"func.func @ops({arguments}) {{\n{chr(10).join(lines)}\nreturn }}"
    read = text
    if form != "as typed":
        read = run_tool([OPT, form], text)
    function = offloaded(read)
    inputs = random_inputs(function, seed=0)
    ours, theirs = execute(function, inputs), run_with_mlir(text, function, inputs)
    for key, line in names.items():
        assert_same({line: ours[key]}, {line: theirs[key]})


def test_a_fill_and_a_cinm_product_extend_a_bit_with_its_sign(tmp_path):
    text = """func.func @f(%a: tensor<1x2xi1>, %x: tensor<2xi1>) -> tensor<1xi32> {
      %set = arith.constant true
      %e = tensor.empty() : tensor<1xi32>
      %start = linalg.fill ins(%set : i1) outs(%e : tensor<1xi32>) -> tensor<1xi32>
      %y = cinm.op.gemv %a, %x plus %start : tensor<1x2xi1>, tensor<2xi1> plus tensor<1xi32> -> tensor<1xi32>
      return %y : tensor<1xi32> }"""
    assert_gives(tmp_path, text, [np.ones((1, 2), bool), np.ones(2, bool)], [[1]])


def test_softmax_several_results_and_arithmetic_on_tensors():
    function = offloaded("""
    func.func @f(%x: tensor<3x5xf32>, %top: tensor<3xf32>) -> (tensor<3x5xf32>, tensor<3xf32>, tensor<3xf32>) {
      %twice = arith.addf %x, %x : tensor<3x5xf32>
      %p = linalg.softmax dimension(0) ins(%twice : tensor<3x5xf32>) outs(%x : tensor<3x5xf32>) -> tensor<3x5xf32>
      %r:2 = linalg.generic {iterator_types = ["parallel", "reduction"], indexing_maps = [
          affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>]}
          ins(%x : tensor<3x5xf32>) outs(%top, %top : tensor<3xf32>, tensor<3xf32>) {
      ^bb0(%v: f32, %a: f32, %b: f32):
        %most = arith.maximumf %a, %v : f32
        %least = arith.minimumf %b, %v : f32
        linalg.yield %most, %least : f32, f32
      } -> (tensor<3xf32>, tensor<3xf32>)
      return %p, %r#0, %r#1 : tensor<3x5xf32>, tensor<3xf32>, tensor<3xf32>
    }""")
    x, top = random_inputs(function, seed=0)
    expected = (
        np.exp(2 * x) / np.exp(2 * x).sum(0),
        np.maximum(x.max(1), top),
        np.minimum(x.min(1), top),
    )
    assert_same(execute(function, [x, top]), {f"result{n}": v for n, v in enumerate(expected)})


def test_tensor_gather_and_scatter():
    function = offloaded("""
    func.func @f(%x: tensor<4x5x3xi32>, %at: tensor<2x2xindex>) -> (tensor<2x1x5x1xi32>, tensor<4x5x3xi32>) {
      %g = tensor.gather %x[%at] gather_dims([0, 2]) : (tensor<4x5x3xi32>, tensor<2x2xindex>) -> tensor<2x1x5x1xi32>
      %u = arith.constant dense<7> : tensor<2x5xi32>
      %s = tensor.scatter %u into %x[%at] scatter_dims([0, 2]) unique
        : (tensor<2x5xi32>, tensor<4x5x3xi32>, tensor<2x2xindex>) -> tensor<4x5x3xi32>
      return %g, %s : tensor<2x1x5x1xi32>, tensor<4x5x3xi32>
    }""")
    x, at = np.arange(60, dtype="i4").reshape(4, 5, 3), np.array([[3, 1], [0, 2]])
    scattered = x.copy()
    scattered[at[:, 0], :, at[:, 1]] = 7
    gathered = x[at[:, 0], :, at[:, 1]].reshape(2, 1, 5, 1)
    assert_same(execute(function, [x, at]), {"result0": gathered, "result1": scattered})


def test_shapes_that_do_not_suit_a_named_op_are_refused_at_its_line():
    with pytest.raises(InputError, match=r"test\.mlir:2:7: linalg\.matvec"):
        offloaded("""func.func @f(%a: memref<2x3xi32>, %x: memref<4xi32>, %y: memref<2xi32>) {
      linalg.matvec ins(%a, %x : memref<2x3xi32>, memref<4xi32>) outs(%y : memref<2xi32>)
      return }""")
