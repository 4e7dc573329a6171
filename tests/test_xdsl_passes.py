"""The passes work in a pipeline, also on a module that xDSL's own dialects have parsed."""

import sys

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser
from xdsl.passes import PassPipeline
from xdsl.xdsl_opt_main import xDSLOptMain

import autosched
from autosched.xdsl_passes import (
    UNIVERSE,
    LowerPass,
    OffloadPass,
    SchedulePass,
    context,
    parse,
    to_text,
)
from tests.handwritten import handwritten
from tests.harness import STORED, assert_same
from tests.mlir_tools import run_tool

MATMUL = """
func.func @f(%a: tensor<16x8xi32>, %b: tensor<8x4xi32>, %c: tensor<16x4xi32>) -> tensor<16x4xi32> {
  %d = linalg.matmul ins(%a, %b : tensor<16x8xi32>, tensor<8x4xi32>) outs(%c : tensor<16x4xi32>) -> tensor<16x4xi32>
  return %d : tensor<16x4xi32>
}"""
SCHEDULE = autosched.Schedule().expand_dim(0, 2)


def stock_context():
    ctx = Context()
    for name, factory in (get_all_dialects() | UNIVERSE.all_dialects).items():
        ctx.register_dialect(name, factory)
    return ctx


@pytest.mark.parametrize("make_context", [context, stock_context])
def test_a_pipeline_gives_a_scheduled_program_that_runs(make_context, tmp_path):
    (tmp_path / "s.mlir").write_text(str(SCHEDULE))
    spec = f'autosched-offload,autosched-schedule{{script="{tmp_path}/s.mlir"}},autosched-lower'
    ctx = make_context()
    module = Parser(ctx, MATMUL).parse_module()
    PassPipeline.parse_spec(UNIVERSE.all_passes, spec).apply(ctx, module)
    module.verify()
    assert "!cnm.workgroup<8x2x4>" in str(module) or "!cnm.workgroup<2x8x4>" in str(module)
    (tmp_path / "out.mlir").write_text(str(module))
    a, b, c = (
        np.arange(m * n, dtype=np.int32).reshape(m, n) for m, n in [(16, 8), (8, 4), (16, 4)]
    )
    assert (autosched.run(tmp_path / "out.mlir", [a, b, c])["result0"] == a @ b + c).all()


def test_the_script_inside_the_module_is_used_once():
    ctx = context()
    module = Parser(ctx, f"{MATMUL}\n{SCHEDULE}").parse_module()
    with pytest.raises(autosched.InputError, match="run autosched-offload first"):
        SchedulePass().apply(ctx, module)
    OffloadPass().apply(ctx, module)
    unscheduled = str(next(iter(module.ops)))
    SchedulePass().apply(ctx, module)
    assert str(next(iter(module.ops))) != unscheduled
    with pytest.raises(autosched.InputError, match="holds no script"):
        SchedulePass().apply(ctx, module)


def test_lowering_refuses_a_module_that_is_not_offloaded():
    with pytest.raises(autosched.InputError, match=r"linalg\.matmul is not offloaded"):
        LowerPass(loops=True).apply(context(), parse(MATMUL))


def test_the_parser_and_printer_keep_the_signs_of_zeros(tmp_path):
    module = parse("""
    func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
      %zeros = arith.constant dense<[-0.0, 0.0]> : tensor<2xf32>
      %y = arith.mulf %x, %zeros : tensor<2xf32>
      return %y : tensor<2xf32>
    }""")
    PassPipeline((OffloadPass(), LowerPass())).apply(context(), module)
    (tmp_path / "out.mlir").write_text(to_text(module))
    result = autosched.run(tmp_path / "out.mlir", [np.ones(2, np.float32)])["result0"]
    assert np.signbit(result).tolist() == [True, False]


@pytest.fixture
def xdsl_opt(tmp_path, capsys):
    def run(text, *options):
        (tmp_path / "in.mlir").write_text(text)
        xDSLOptMain(args=[str(tmp_path / "in.mlir"), *options]).run()
        return capsys.readouterr().out

    return run


LACKING = """
func.func @f(%a: memref<4x6xf32>, %n: memref<24xi8>, %y: memref<6x4xf32>) {
  %t = memref.transpose %a (i, j) -> (j, i) : memref<4x6xf32> to memref<6x4xf32, strided<[1, 6]>>
  %e = memref.expand_shape %n [[0, 1]] output_shape [6, 4] : memref<24xi8> into memref<6x4xi8>
  linalg.map ins(%t, %e : memref<6x4xf32, strided<[1, 6]>>, memref<6x4xi8>) outs(%y : memref<6x4xf32>)
    (%x: f32, %k: i8) {
      %i = arith.index_castui %k : i8 to index
      %w = arith.index_cast %i : index to i32
      %d = arith.sitofp %w : i32 to f32
      %r = arith.remf %d, %x : f32
      %s = math.fma %r, %r, %x : f32
      linalg.yield %s : f32 }
  %flat = memref.collapse_shape %y [[0, 1]] : memref<6x4xf32> into memref<24xf32>
  %any = memref.cast %flat : memref<24xf32> to memref<24xf32, strided<[1], offset: 0>>
  %one = arith.constant 1.0 : f32
  affine.store %one, %any[5] : memref<24xf32, strided<[1], offset: 0>>
  return
}"""


@pytest.mark.parametrize("options", [(), ("--print-op-generic",)])
@pytest.mark.parametrize("name", ["softmax", "two_layers", "guarded", "scan", "lacking"])
def test_xdsl_opt_reads_what_each_pass_prints(name, options, xdsl_opt, tmp_path):
    inputs = [np.arange(1, 25, dtype="f4").reshape(4, 6), -np.arange(24, dtype="i1")]
    text, inputs = LACKING, [*inputs, np.zeros((6, 4), "f4")]
    if name != "lacking":
        text, inputs = handwritten(name).text, handwritten(name).inputs
    (path := tmp_path / "f.mlir").write_text(text)
    expected, text = autosched.run(path, inputs), autosched.apply(path)
    for step in ("autosched-offload", "autosched-lower", ""):
        text = xdsl_opt(text, "-p", step, *options)
        path.write_text(text)
        assert_same(autosched.run(path, inputs), expected)


def test_xdsl_opt_reads_the_lowered_programs_of_runs(xdsl_opt):
    paths = sorted(STORED.rglob("lowered.mlir"))
    for path in paths:
        assert "func.func" in xdsl_opt(path.read_text())
    command = [sys.executable, "-m", "xdsl.tools.xdsl_opt"]
    assert "cnm.launch" in run_tool(command, paths[0].read_text())
