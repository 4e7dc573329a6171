"""The passes work in a pipeline, also on a module that xDSL's own dialects have parsed."""

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.parser import Parser
from xdsl.passes import PassPipeline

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
