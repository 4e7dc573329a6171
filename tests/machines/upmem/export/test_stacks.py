"""Tasklets have enough stack: nothing spills, the frames are measured, and a guard is the last resort."""

import random
import re

import numpy as np
import pytest
from xdsl.dialects.builtin import UnitAttr

import autosched
from autosched import Schedule
from autosched.api.programs import target_of
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.errors import VerificationError
from autosched.ir.dialect.cnm import BYTEWISE
from autosched.machines.upmem.export import chips, emulation, frames, stand_in
from autosched.schedule.schedule import apply_schedule
from autosched.space.program_space import ProgramSpace
from tests.harness import offloaded, seeds
from tests.machines.upmem.export.exported import (
    QUICK,
    emulate,
    exported,
    needs_clang,
    needs_compiler,
    write_export,
)
from tests.machines.upmem.export.test_scalars import applying
from tests.random_graphs import random_graph
from tests.spaces import config_of, points, scheduled

DOT = {"einsum": "ik,k->i", "sizes": {"i": 2, "k": 256}}
SCALED_DOT = """
func.func @f(%a: tensor<2x256xi32>, %x: tensor<256xi32>, %y: tensor<2xi32>) -> tensor<2xi32> {
  %r = linalg.generic {
    indexing_maps = [affine_map<(i, k) -> (i, k)>, affine_map<(i, k) -> (k)>, affine_map<(i, k) -> (i)>],
    iterator_types = ["parallel", "reduction"]
  } ins(%a, %x : tensor<2x256xi32>, tensor<256xi32>) outs(%y : tensor<2xi32>) {
  ^bb0(%p: i32, %q: i32, %sum: i32):
    %left = arith.xori %p, %q : i32
    %right = arith.ori %p, %q : i32
    %term = arith.muli %left, %right : i32
    %new = arith.addi %sum, %term : i32
    linalg.yield %new : i32
  } -> tensor<2xi32>
  return %r : tensor<2xi32>
}"""


def einsum(workload):
    return load_workload(load_config({"workload": workload})).function


@needs_clang
@pytest.mark.parametrize(
    ("workload", "is_bytewise"),
    [
        (DOT | {"dtype": "i32"}, True),
        (SCALED_DOT, True),
        (DOT | {"dtype": "i8", "accumulate": "i32"}, False),
        (DOT | {"dtype": "i16", "accumulate": "i32"}, False),
        (DOT | {"dtype": "i8", "accumulate": "i64"}, False),
        (DOT | {"dtype": "i64"}, False),
    ],
    ids=["bytes", "computed bytes", "i8", "i16", "i8 into i64", "i64"],
)
def test_the_frame_of_a_sum_does_not_grow_with_its_unrolling(workload, is_bytewise, tmp_path):
    function = offloaded(workload) if isinstance(workload, str) else einsum(workload)
    for op in function.walk():
        if is_bytewise and op.name == "arith.muli":
            op.attributes[BYTEWISE] = UnitAttr()
    needed = []
    for factor in (2, 32):
        steps = Schedule().stage(align=8).unroll(0, factor)
        layout = write_export(apply_schedule(function, steps), target_of("upmem-rank"), tmp_path)
        needed.append(frames.stack_needed(tmp_path, layout))
    assert needed[1] <= needed[0] + 16


def random_contraction(rng):
    einsums = ["ik,k->i", "ik,kj->ij", "ik,jk->ij", "k,kj->j", "k,k->", "ik->i"]
    text, dtype = rng.choice(einsums), rng.choice(["i8", "i16", "i32", "i32", "i64", "f16", "f32"])
    sizes = {name: rng.choice([24, 64, 256, 1000]) for name in "ijk" if name in text}
    wide = {"accumulate": "i32"} if dtype in ("i8", "i16") else {}
    return einsum({"einsum": text, "sizes": sizes, "dtype": dtype} | wide)


@needs_clang
@pytest.mark.parametrize("seed", seeds())
def test_random_points_of_a_rank_stay_within_their_estimate(seed, tmp_path):
    rng, config = random.Random(seed), config_of(target="upmem-rank")
    function = offloaded(random_graph(seed).text) if seed % 4 == 3 else random_contraction(rng)
    space = ProgramSpace(function, config.machine, config.space)
    layout = write_export(
        scheduled(space, function, points(space, 1, seed)[-1]), config.target, tmp_path
    )
    assert frames.stack_needed(tmp_path, layout) <= layout.stack <= chips.stack_of(layout)
    assert chips.why_not_linkable(layout) is None


@needs_clang
@pytest.mark.parametrize("type", ["f16", "f32", "f64"])
@pytest.mark.parametrize("op", ["math.powf %a, %b", "math.sin %a", "math.asinh %a"])
def test_the_deepest_routines_stay_within_the_estimate(op, type, tmp_path):
    layout = write_export(
        applying([(f"{op} : {type}", type)], type, 64), target_of("upmem-rank"), tmp_path
    )
    assert frames.stack_needed(tmp_path, layout) <= layout.stack


@pytest.mark.parametrize(("name", "wram"), [("upmem-v1a", 64 << 10), ("upmem-v1b", 62 << 10)])
def test_the_stacks_take_the_scratchpad_that_is_left(name, wram, tmp_path):
    workload = {"einsum": "ik,k->i", "sizes": {"i": 16, "k": 64}}
    autosched.export(
        {"workload": workload}, tmp_path, schedule=Schedule().stage(align=8), target=name
    )
    makefile, code = ((tmp_path / file).read_text() for file in ("Makefile", "dpu.c"))
    stack = int(re.search(r"NR_TASKLETS=16 -DSTACK_SIZE_DEFAULT=(\d+)", makefile)[1])
    tiles = int(re.search(r"scratchpad\[(\d+)\]", code)[1])
    assert stack % 8 == 0 and 2048 <= wram - tiles - 16 * stack < 2048 + 16 * 8


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", QUICK.removeprefix("CFLAGS="))
    config = {"workload": DOT, "target": "upmem-rank"}
    return lambda: autosched.export(
        config, tmp_path, schedule=Schedule().stage(align=8), check=True
    )


@needs_compiler
@needs_clang
def test_the_check_refuses_frames_that_overflow(check, monkeypatch):
    monkeypatch.setattr(chips, "stack_of", lambda _: 48)
    with pytest.raises(VerificationError, match=r"has 48 bytes of stack, and its frames take \d+"):
        check()


@needs_compiler
def test_the_check_says_when_it_cannot_measure_the_frames(check, monkeypatch, caplog):
    monkeypatch.setattr(stand_in, "_clang", lambda _: None)
    check()
    assert "the stack frames were not measured: there is no clang" in caplog.text


def test_a_clang_that_cannot_compile_for_risc_v_is_no_stand_in(tmp_path, monkeypatch):
    (tmp_path / "clang").write_text("#!/bin/sh\nexit 1\n")
    (tmp_path / "clang").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "there is no clang" in stand_in.why_no_stand_in()


@needs_compiler
@pytest.mark.parametrize("word", range(1, chips.GUARD_BYTES // 4 + 1, 3))
def test_a_write_into_the_guard_fails_the_call(word, tmp_path):
    """One tasklet writes where a frame that is too deep would."""
    steps = Schedule().expand_dim(0, 2).stage(align=8)
    function = apply_schedule(einsum({"einsum": "i->i", "sizes": {"i": 8}}), steps)
    layout = exported(function, target_of("tiny"), tmp_path)
    end = "(uint32_t *)(__SP_TABLE__[1].stack_ptr + STACK_SIZE_DEFAULT)"
    overflow = f"if (me() == 1) ({end})[-{word}] = 0;"
    code = (tmp_path / "dpu.c").read_text()
    (tmp_path / "dpu.c").write_text(code.replace("    test_frame();", overflow))
    emulation.build(tmp_path, QUICK, "--what-if=dpu.c")
    with pytest.raises(VerificationError, match="launch 0 overflowed a tasklet's stack on DPU 0"):
        emulate(tmp_path, layout.function, [np.arange(8, dtype=np.int32)])


@needs_compiler
def test_a_frame_that_reaches_the_guard_fails_the_call_before_it_is_used(tmp_path):
    """In place of `check_stack` stands what it returns where the frame leaves a word too few."""
    function = apply_schedule(einsum(DOT), Schedule().stage(align=8))
    layout = exported(function, target_of("upmem-rank"), tmp_path)
    header = tmp_path / "tasklet.h"
    header.write_text(header.read_text().replace("check_stack()", str(chips.GUARD_BYTES - 8)))
    emulation.build(tmp_path, QUICK, "--what-if=tasklet.h")
    with pytest.raises(VerificationError, match="overflowed a tasklet's stack"):
        emulate(tmp_path, layout.function, [np.ones((2, 256), "i4"), np.ones(256, "i4")])


def test_a_kernel_with_routines_tests_its_guard_before_it_waits_for_others(tmp_path):
    steps = Schedule().share(1, 1).stage(align=8, shared=True)
    write_export(
        apply_schedule(einsum(DOT | {"dtype": "f32"}), steps), target_of("upmem-rank"), tmp_path
    )
    assert re.search(r"test_stack_guard\(\);\s+barrier_wait", (tmp_path / "dpu.c").read_text())
