"""The layout's estimate of a binary covers every routine that the exported C links."""

import pytest

from autosched.api.programs import target_of
from autosched.machines.upmem.export import stand_in
from autosched.machines.upmem.layout.code import binary_size
from autosched.machines.upmem.layout.routines import linked, linked_instructions
from tests.harness import lay_out, lowered, why_not_fit
from tests.ir.test_scalars import ops_on
from tests.machines.upmem.export.exported import code_size, needs_clang, write_export
from tests.machines.upmem.export.test_scalars import ROOMY, applying

IN_EVERY_BINARY = {"check_stack", "halt", "me", "mram_read", "mram_write", "memcpy", "__mulsi3"}


def layout_of(ops, type):
    return lay_out(lowered(applying([(op, type) for op in ops], type, 64)), target_of("upmem-rank"))


def size_of(*names, type="f32"):
    layout = layout_of([f"math.{name} %a : {type}" for name in names], type)
    return code_size(layout)


@needs_clang
@pytest.mark.parametrize("type", ["i32", "i64", "bf16", "f16", "f32", "f64"])
def test_all_ops_together_link_no_more_than_is_counted(type, tmp_path):
    """If this fails after a change to the C library, run `experiments/routine_sizes.py`."""
    layout = write_export(applying(list(ops_on(type)), type, 256), target_of(ROOMY), tmp_path)
    (code,) = (kernel.code for kernel in layout.kernels.values())
    functions = stand_in.compiled(tmp_path / "dpu.c", "-DNR_TASKLETS=1", "-march=rv32i")
    called = {name for function in functions.values() for name in function.callees}
    from_sdk = called - functions.keys() - IN_EVERY_BINARY
    assert from_sdk <= linked(code.routines)
    compiled = sum(len(function.instructions) for function in functions.values())
    if type[0] != "i":  # RISC-V lacks a DPU's instructions for counting bits.
        assert compiled + linked_instructions(frozenset(from_sdk)) <= 1.05 * binary_size([code])


def test_each_routine_counts_once_with_what_it_calls():
    assert size_of("sqrt") < size_of("exp") < size_of("tanh") < size_of("tanh", type="f64")
    assert size_of("tanh") < size_of("tanh", "exp") < size_of("tanh") + 100
    assert size_of("tanh", "log") > size_of("tanh") + 130


@pytest.mark.parametrize("type", ["f16", "f32"])
def test_a_kernel_whose_routines_overflow_the_instruction_memory_does_not_fit(type):
    ops = [f"math.{name} %a : {type}" for name in ("sin", "tanh", "erf", "log", "sqrt")]
    target = target_of("upmem-rank")
    assert why_not_fit(layout_of(ops, type).function, target) is None
    ops += [f"{name} %a, %b : {type}" for name in ("math.powf", "math.atan2", "arith.remf")]
    ops += [f"math.{name} %a : {type}" for name in ("cbrt", "asinh", "cosh", "log10")]
    reason = why_not_fit(layout_of(ops, type).function, target)
    assert "instructions, and a dpu holds 4,096" in reason


def test_the_shorter_side_of_a_branch_links_its_routines_too():
    branch = """scf.if %positive -> f32 {
        %p = arith.addf %a, %b : f32
        %q = arith.addf %p, %b : f32
        scf.yield %q : f32
    } else {
        %s = math.tanh %a : f32
        scf.yield %s : f32
    }"""
    ops = [("arith.cmpf ogt, %a, %b : f32", "i1"), (branch.replace("%positive", "%r0"), "f32")]
    layout = lay_out(lowered(applying(ops, "f32", 64)), target_of("upmem-rank"))
    assert all("tanh_f32" in kernel.code.routines for kernel in layout.kernels.values())


@needs_clang
def test_a_binary_holds_only_the_routines_that_it_calls(tmp_path):
    write_export(applying([("math.exp %a : f32", "f32")], "f32", 64), target_of(ROOMY), tmp_path)
    functions = stand_in.compiled(tmp_path / "dpu.c", "-DNR_TASKLETS=1")
    called = {name for function in functions.values() for name in function.callees}
    assert "exp_f32" in functions and functions.keys() - called == {"main"}
