"""Whole files against MLIR's own meaning of them, as typed and as `mlir-opt` rewrites them."""

import re
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects import func

import autosched
from autosched import InputError
from autosched.ir.dtypes import element_of, memref_type, shape_of
from tests.harness import assert_same, offloaded, random_inputs
from tests.mlir_tools import OPT, needs_mlir, run_tool, run_with_mlir

FOLDER = Path(__file__).parent / "exported"
BUFFERIZE = [
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map",
]
GENERIC, DEBUG = "--mlir-print-op-generic", "--mlir-print-debuginfo"
FORMS = [
    [DEBUG],
    [GENERIC, DEBUG],
    ["--canonicalize", DEBUG],
    ["--linalg-generalize-named-ops", "--inline"],
    BUFFERIZE,
    [*BUFFERIZE, GENERIC],
]


def judged(text):
    function = offloaded(text)
    type = function.function_type
    sides = [
        [memref_type(element_of(t), shape_of(t)) for t in s] for s in (type.inputs, type.outputs)
    ]
    inputs = random_inputs(function, seed=0)
    if blob := re.search(r'weights: "0x\w{8}(\w+)"', text):  # The runner takes no resources.
        text = text.partition("{-#")[0].replace("dense_resource<weights>", f'dense<"0x{blob[1]}">')
    module = run_tool([OPT, *BUFFERIZE], text).strip().removesuffix("}").replace("module {", "", 1)
    outputs = run_with_mlir(module, func.FuncOp("main", tuple(sides)), inputs)
    return inputs, {name: x for name, x in outputs.items() if name.startswith("result")}


@needs_mlir
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.mlir")), ids=lambda path: path.stem)
def test_every_form_agrees_with_mlir(path, tmp_path):
    text = path.read_text()
    inputs, expected = judged(text)
    forms = [
        text,
        *(run_tool([OPT, *form], text) for form in FORMS),
        autosched.apply(path, function="main"),
    ]
    for number, form in enumerate(forms):
        (file := tmp_path / f"{number}.MLIR").write_text(form)
        assert_same(autosched.run(file, inputs, function="main"), expected)
        if "@f(" in form:
            assert_same(autosched.run(file, inputs, function="f"), expected)


def dynamic(**shapes):
    return {"workload": {"file": str(FOLDER / "dynamic.mlir"), "function": "f", "shapes": shapes}}


def test_shapes_bind_sizes_and_imply_others():
    assert "tensor<9x4xi8>" in autosched.apply(dynamic(arg0=[6, 9]))


@pytest.mark.parametrize(
    ("shapes", "cause"),
    [
        ({}, r"arg0, a tensor<\?x\?xi8>, has a dynamic size.*workload.shapes"),
        ({"arg0": [6, 9], "arg1": [8, 4]}, r":16:3: cf.assert: .*the inner sizes differ"),
        ({"arg1": [8, 5]}, r"arg1 is a tensor<\?x4xi8>, so its shape cannot be \[8, 5\]"),
        ({"arg2": [1]}, "there is no argument 'arg2'"),
    ],
)
def test_wrong_shapes_are_refused(shapes, cause):
    with pytest.raises(InputError, match=cause):
        autosched.apply(dynamic(**shapes))


SEVERAL = """#layout = #vendor.layout<tiles = [4, 4]>
module attributes {vendor.name = "net", vendor.layout = #layout} {
  ml_program.global private mutable @seed(dense<0> : tensor<i64>) : tensor<i64>
  func.func private @external(i32) -> i32
  func.func @broken(%x: tensor<4xf32>) { this is ( not MLIR {
  // func.func @commented() {
  func.func @good(%x: tensor<4xi32> {vendor.kind = #vendor<"input">}) -> tensor<4xi32> attributes {llvm.emit_c_interface} {
    %y = func.call @square(%x) : (tensor<4xi32>) -> tensor<4xi32> loc(fused<"a)">["b.py":1:2, #later])
    return %y : tensor<4xi32>
  }
  func.func @square(%x: tensor<4xi32>) -> tensor<4xi32> {
    %y = arith.muli %x, %x {vendor.unit = #vendor.unit<2>} : tensor<4xi32>
    return %y : tensor<4xi32>
  }
  func.func @foreign(%x: tensor<4xf80>, %y: tensor<4xi4>) {
    %a = tosa.abs %x : (tensor<4xf80>) -> tensor<4xf80>
    %b = cinm.op.scan add (%y) : tensor<4xi4>
    %c = "stablehlo.sort"(%x) : (tensor<4xf80>) -> tensor<4xf80>
    return
  }
  func.func @halves(%x: tensor<4xf80>, %y: tensor<4xi4>) {
    %a = linalg.exp ins(%x : tensor<4xf80>) outs(%x : tensor<4xf80>) -> tensor<4xf80>
    %c = "stablehlo.sort"(%y) : (tensor<4xi4>) -> tensor<4xi4>
    return
  }
  func.func @unfinished() { (
}
#later = loc("c.py":3:4)
"""


def test_only_the_chosen_function_need_parse(tmp_path):
    (path := tmp_path / "m.mlir").write_text(SEVERAL)
    x = np.arange(4, dtype=np.int32)
    assert np.array_equal(autosched.run(path, [x], function="good")["result0"], x * x)
    with pytest.raises(InputError, match="functions broken, good, foreign, halves, unfinished"):
        autosched.run(path, [x])


@pytest.mark.parametrize(
    ("function", "problems"),
    [
        (
            "foreign",
            [
                "15:.* f80 ",
                "15:.* i4 ",
                "16:.* tosa.abs",
                "17:.* cinm.op.scan",
                "18:.* stablehlo.sort",
            ],
        ),
        ("halves", ["21:.* f80 .*line 22", "21:.* i4 .*line 23", "23:.* stablehlo.sort"]),
    ],
)
def test_all_that_is_unsupported_is_named_at_once(function, problems, tmp_path):
    (path := tmp_path / "m.mlir").write_text(SEVERAL)
    with pytest.raises(InputError) as raised:
        autosched.apply(path, function=function)
    for line, problem in zip(str(raised.value).splitlines(), problems, strict=True):
        assert re.search(f"m.mlir:{problem}", line)
