"""The forms that MLIR, IREE and torch-mlir write, against plain numpy."""

import numpy as np
import pytest

import autosched
from autosched import InputError
from tests.mlir_files import assert_gives, assert_holds_when_tuned, written
from tests.mlir_tools import OPT, needs_mlir, run_tool

X = np.arange(15, dtype=np.int32).reshape(3, 5) ** 2 - 40
T = "tensor<3x5xi32>"


def test_iree_functions_globals_and_traits(tmp_path):
    text = f"""#id = affine_map<(i, j) -> (i, j)>
    #trait = {{indexing_maps = [#id, affine_map<(i, j) -> (j)>, #id], doc = "shift",
              iterator_types = ["parallel", "parallel"]}}
    util.global private @b {{inlining_policy = #util.inline.never}} = dense<[1, 2, 3, 4, 5]> : tensor<5xi32>
    util.func private @shift(%x: {T}) -> {T} {{
      %b = util.global.load immutable @b : tensor<5xi32>
      %y = linalg.generic #trait ins(%x, %b : {T}, tensor<5xi32>) outs(%x : {T}) attrs = {{my.tag = {{a = 1}}}} {{
      ^bb0(%p: i32, %q: i32, %o: i32):
        %s = arith.addi %p, %q : i32
        linalg.yield %s : i32
      }} -> {T}
      util.return %y : {T}
    }}
    util.func public @main(%x: {T}) -> {T} attributes {{iree.abi.stub}} {{
      %two = util.unfoldable_constant dense<2> : {T}
      %y = util.call @shift(%x) : ({T}) -> {T}
      %z = util.optimization_barrier %y : {T}
      %r = linalg.elementwise <mul> ins(%z, %two : {T}, {T}) outs(%x : {T}) -> {T}
      util.return %r : {T}
    }}"""
    assert_gives(tmp_path, text, [X], [(X + np.arange(1, 6)) * 2])
    assert_gives(tmp_path, text, [X.view(np.uint32)], [(X + np.arange(1, 6)) * 2])


PACKED = "tensor<2x2x3x2xi32>"
LAYOUT = "outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [3, 2]"
PACK = f"""func.func @f(%x: {T}, %fill: i32) -> ({PACKED}, {T}) {{
  %e = tensor.empty() : {PACKED}
  %p = tensor.pack %x padding_value(%fill : i32) {LAYOUT} into %e : {T} -> {PACKED}
  %q = arith.addi %p, %p : {PACKED}
  %f = tensor.empty() : {T}
  %u = tensor.unpack %q {LAYOUT} into %f : {PACKED} -> {T}
  return %p, %u : {PACKED}, {T} }}"""


def check_pack(folder, text):
    padded, packed = np.pad(X, [(0, 1), (0, 1)], constant_values=9), np.zeros((2, 2, 3, 2))
    for i, j in np.ndindex(padded.shape):
        packed[j // 3, i // 2, j % 3, i % 2] = padded[i, j]
    assert_gives(folder, text, [X, np.int32(9)], [packed, 2 * X])


def test_pack_and_unpack(tmp_path):
    check_pack(tmp_path, PACK.replace("tensor.pack", "linalg.pack"))
    with pytest.raises(InputError, match=r"f.mlir:3:.*needs a padding_value"):
        autosched.apply(written(tmp_path, PACK.replace("padding_value(%fill : i32)", "")))


@needs_mlir
def test_pack_in_generic_form(tmp_path):
    check_pack(tmp_path, run_tool([OPT, "--mlir-print-op-generic"], PACK))


@pytest.mark.parametrize("flag", [True, False])
def test_a_branch_on_tensors_of_dynamic_size(flag, tmp_path):
    t = "tensor<?x5xi32>"
    text = f"""func.func @f(%x: {t}, %flag: i1, %a: i32, %b: i32) -> ({t}, i32) {{
      %y, %s = scf.if %flag -> ({t}, i32) {{
        %square = arith.muli %x, %x : {t}
        scf.yield %square, %a : {t}, i32
      }} else {{ scf.yield %x, %b : {t}, i32 }}
      %z = arith.subi %y, %x : {t}
      return %z, %s : {t}, i32 }}"""
    inputs = [X, np.bool_(flag), np.int32(1), np.int32(2)]
    assert_gives(tmp_path, text, inputs, [(X * X - X) * flag, 2 - flag])


def test_to_tensor_of_a_strided_view(tmp_path):
    view = "memref<3xi32, strided<[5], offset: 2>>"
    text = f"""func.func @f(%m: memref<3x5xi32>) -> (tensor<3xi32>, tensor<3xi32>) {{
      %v = memref.subview %m[0, 2] [3, 1] [1, 1] : memref<3x5xi32> to {view}
      %t = bufferization.to_tensor %v restrict : {view} to tensor<3xi32>
      %s = arith.muli %t, %t : tensor<3xi32>
      return %t, %s : tensor<3xi32>, tensor<3xi32> }}"""
    assert_gives(tmp_path, text, [X], [X[:, 2], X[:, 2] ** 2])


def test_slices_at_a_runtime_offset(tmp_path):
    part, view = "tensor<3x2xi32>", "memref<3x2xi32, strided<[5, 1], offset: ?>>"
    text = f"""func.func @f(%x: {T}, %m: memref<3x5xi32>, %i: index) -> {T} {{
      %p = tensor.extract_slice %x[0, %i] [3, 2] [1, 1] : {T} to {part}
      %q = arith.muli %p, %p : {part}
      %r = tensor.insert_slice %q into %x[0, %i] [3, 2] [1, 1] : {part} into {T}
      %v = memref.subview %m[0, %i] [3, 2] [1, 1] : memref<3x5xi32> to {view}
      linalg.mul ins(%v, %v : {view}, {view}) outs(%v : {view})
      return %r : {T} }}"""
    expected = X.copy()
    expected[:, 3:] **= 2
    assert_gives(tmp_path, text, [X, X, np.int64(3)], {"result0": expected, "arg1": expected})
    for offset in (-1, 4):
        with pytest.raises(InputError, match=r"f.mlir:\d+:.*out of range"):
            autosched.run(tmp_path / "f.mlir", [X, X, np.int64(offset)])


SUBTRACT = "{ ^bb0(%p: i32, %q: i32): %d = arith.subi %p, %q : i32  tm_tensor.yield %d : i32 }"
IREE_SUBTRACT = SUBTRACT.replace("tm_tensor", "iree_linalg_ext")


@pytest.mark.parametrize("dialect", ["tm_tensor", "iree_linalg_ext"])
@pytest.mark.parametrize("inclusive", [True, False])
def test_scan(inclusive, dialect, tmp_path):
    row = "tensor<3xi32>"
    text = f"""func.func @f(%x: {T}, %start: {row}) -> ({T}, {row}) {{
      %e = tensor.empty() : {T}
      %s:2 = tm_tensor.scan dimension(1) inclusive({str(inclusive).lower()})
        ins(%x : {T}) outs(%e, %start : {T}, {row}) {SUBTRACT} -> {T}, {row}
      return %s#0, %s#1 : {T}, {row} }}"""
    start = np.int32([5, 6, 7])
    expected = np.subtract.accumulate(X if inclusive else np.c_[start, X[:, :-1]], 1)
    text = text.replace("tm_tensor", dialect)
    assert_gives(tmp_path, text, [X, start], [expected, expected[:, -1]])


@pytest.mark.parametrize(
    ("batch", "depth", "is_masked"),
    [
        ((4,), (1,), False),
        ((4,), (), False),
        ((2, 3), (1,), False),
        ((2, 3), (), True),
        ((4,), (2,), True),
    ],
)
def test_the_forms_of_irees_scatter(batch, depth, is_masked, tmp_path):
    generator, count = np.random.default_rng(0), max(depth, default=1)
    updates = generator.integers(-99, 99, (*batch, *X.shape[count:]), np.int32)
    at, mask = generator.integers(0, 3, (*batch, *depth), np.int32), np.ones(batch, bool)
    if is_masked:
        mask.flat[1::2] = False
        at[~mask] = 1000
    inputs = [updates, at, mask][: 2 + is_masked]
    types = [
        f"tensor<{'x'.join(map(str, x.shape))}x{'i1' if x is mask else 'i32'}>" for x in inputs
    ]
    names = ["%u", "%at", "%mask"][: len(inputs)]
    text = f"""func.func @f({", ".join(map("{}: {}".format, names, types))}, %x: {T}) -> {T} {{
      %s = iree_linalg_ext.scatter {{root_op}} dimension_map = {list(range(count))} unique_indices(false)
        ins({", ".join(names)} : {", ".join(types)}) outs(%x : {T}) {IREE_SUBTRACT} -> {T}
      return %s : {T} }}"""
    expected = X.copy()
    for row in filter(mask.__getitem__, np.ndindex(batch)):
        place = tuple(np.atleast_1d(at[row]))
        expected[place] = updates[row] - expected[place]
    assert_gives(tmp_path, text, [*inputs, X], [expected])
    if is_masked:
        assert_holds_when_tuned(tmp_path / "f.mlir", [*inputs, X], [expected])


def test_irees_running_sum_in_generic_form_is_tuned(tmp_path):
    t = "tensor<64xi32>"
    text = f"""func.func @f(%x: {t}) -> {t} {{
      %start = arith.constant dense<0> : tensor<i32>
      %e = tensor.empty() : {t}
      %s:2 = "iree_linalg_ext.scan"(%x, %e, %start) <{{dimension = 0 : i64, inclusive = true}}> ({{
      ^bb0(%p: i32, %q: i32):
        %d = arith.addi %p, %q : i32
        "iree_linalg_ext.yield"(%d) : (i32) -> ()
      }}) : ({t}, {t}, tensor<i32>) -> ({t}, tensor<i32>)
      return %s#0 : {t} }}"""
    x = np.arange(64, dtype=np.int32) ** 2
    assert_holds_when_tuned(written(tmp_path, text), [x], [x.cumsum(dtype=np.int32)])


def test_scatter_of_slices_that_collide(tmp_path):
    text = f"""func.func @f(%u: tensor<3x2xi32>, %at: tensor<3x2xi32>, %x: {T}) -> {T} {{
      %s = tm_tensor.scatter {{dimension_map = array<i64: 1, 0>}} unique_indices(false)
        ins(%u, %at : tensor<3x2xi32>, tensor<3x2xi32>) outs(%x : {T}) {SUBTRACT} -> {T}
      return %s : {T} }}"""
    updates, at = np.int32([[1, 2], [3, 4], [5, 6]]), np.int32([[3, 2], [0, 1], [2, 2]])
    expected = X.copy()
    for update, (column, row) in zip(updates, at, strict=True):
        expected[row, column : column + 2] = update - expected[row, column : column + 2]
    assert_gives(tmp_path, text, [updates, at, X], [expected])


@pytest.mark.parametrize(
    ("op", "advice"),
    [
        (f"tosa.abs %x : ({T}) -> {T}", "--tosa-to-linalg-pipeline"),
        (f'"torch.aten.relu"(%x) : ({T}) -> {T}', "--torch-backend-to-linalg-on-tensors"),
    ],
)
def test_a_refusal_names_the_lowering(op, advice, tmp_path):
    text = f"func.func @f(%x: {T}) -> {T} {{\n%y = {op}\nreturn %y : {T} }}"
    with pytest.raises(InputError, match=f"f.mlir:2:.*is not supported.*{advice}"):
        autosched.apply(written(tmp_path, text))


@needs_mlir
def test_the_lowering_that_is_named_for_tosa_leaves_none_of_it(tmp_path):
    text = """func.func @f(%x: tensor<4xi32>) -> tensor<2x2xui8> {
      %one = "tosa.const"() {value = dense<1> : tensor<4xi32>} : () -> tensor<4xi32>
      %s = tosa.add %x, %one : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
      %r = tosa.reshape %s {new_shape = array<i64: 2, 2>} : (tensor<4xi32>) -> tensor<2x2xi32>
      %y = tosa.rescale %r {input_zp = 0 : i32, output_zp = 0 : i32, multiplier = array<i32: 1073741824>,
        shift = array<i8: 31>, scale32 = true, double_round = false, per_channel = false}
        : (tensor<2x2xi32>) -> tensor<2x2xui8>
      return %y : tensor<2x2xui8> }"""
    with pytest.raises(InputError) as refusal:
        autosched.apply(written(tmp_path, text))
    flags = str(refusal.value).rpartition("with mlir-opt ")[2].split()
    inputs = [np.int32([10, -10, 399, 1000])]
    assert_gives(tmp_path, run_tool([OPT, *flags], text), inputs, [[[6, 0], [200, 255]]])


@pytest.mark.parametrize(
    "head",
    [
        "module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<f80, dense<128> : vector<2xi64>>>} {",
        "#layout = #dlti.dl_spec<i128 = dense<128> : vector<2xi4>> module {",
        "module attributes {my.type = f80} {",
    ],
)
def test_a_type_that_only_an_attribute_names_is_not_blamed(head, tmp_path):
    text = f"{head}\nfunc.func @f() attributes {{note = 1}} {{ return }} }}"
    with pytest.raises(InputError, match=r"^\S*f.mlir:2:.*'note' is unknown[^\n]*$"):
        autosched.apply(written(tmp_path, text))


def test_an_unsupported_type_does_not_hide_another_error(tmp_path):
    text = "func.func @f(%x: f80) {\n%y = arith.addi %z, %z : i32\nreturn }"
    with pytest.raises(InputError, match=r":2:.*%z is not defined\n.*:1:.*f80 is not supported"):
        autosched.apply(written(tmp_path, text))
