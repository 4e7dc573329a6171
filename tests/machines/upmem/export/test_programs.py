"""Programs that random points seldom give: register tiles, many kernels, and indices from data."""

import re

import numpy as np
import pytest

from autosched import Schedule, VerificationError
from autosched import builder as b
from autosched.api.programs import target_of
from autosched.ir.dialect.compute import computes_in
from autosched.reference.evaluate import evaluate
from autosched.schedule.schedule import apply_schedule
from tests.harness import assert_same, offloaded, random_inputs
from tests.machines.upmem.export.exported import (
    OPTIMIZED,
    SANITIZED,
    emulate,
    exported,
    needs_compiler,
    run,
)

pytestmark = needs_compiler

TINY = target_of("tiny")


def product(element, wide, unrolls, marks=""):
    """Return a product of matrices on one leaf, whose loops i, j and k are unrolled so often."""
    a, b, c = f"memref<4x12x{element}>", f"memref<6x12x{element}>", f"memref<4x6x{wide}>"
    extend = f"arith.extsi {{}} : {element} to {wide}"
    factors = "%x, %y" if element == wide else "%wide_x, %wide_y"
    casts = f"%wide_x = {extend.format('%x')}\n%wide_y = {extend.format('%y')}" * (element != wide)
    ends = "".join(f"}} {{cnm.unroll = {factor}}}\n" for factor in reversed(unrolls))
    function = offloaded(f"""
    func.func @f(%A: {a}, %B: {b}, %C: {c}) {{
      cnm.compute ins(%A[() -> ()] : {a}, %B[() -> ()] : {b}) outs(%C[() -> ()] : {c})
        on hierarchy<> do (%a: {a}, %b: {b}, %c: {c}) {{
        affine.for %i = 0 to 4 {{ affine.for %j = 0 to 6 {{ affine.for %k = 0 to 12 {{
          %x = affine.load %a[%i, %k] : {a}
          %y = affine.load %b[%j, %k] : {b}
          {casts}
          %p = arith.muli {factors} {marks} : {wide}
          %old = affine.load %c[%i, %j] : {c}
          %new = arith.addi %old, %p : {wide}
          affine.store %new, %c[%i, %j] : {c}
        {ends}
      }}
      return
    }}""")
    return apply_schedule(function, Schedule().stage(align=8))


def check_product(function, dtype, folder):
    generator, limits = np.random.default_rng(0), np.iinfo(dtype)
    a, b = (generator.integers(limits.min, limits.max, (n, 12), dtype) for n in (4, 6))
    c = generator.integers(-99, 99, (4, 6), np.int32)
    outputs = run(exported(function, TINY, folder, OPTIMIZED), folder, [a, b, c])
    assert_same(outputs, {"arg2": c + a.astype(np.int32) @ b.astype(np.int32).T})
    return (folder / "dpu.c").read_text().partition("void kernel_0")[2]


def test_a_register_tile_holds_its_sums_in_locals_and_shares_its_loads(tmp_path):
    kernel = check_product(product("i8", "i32", (2, 2, 4)), np.int8, tmp_path)
    inner = re.search(r"!= end;.*?\{(.*?)\}", kernel, re.DOTALL)[1]
    assert (inner.count("mul_i32("), inner.count("_next[")) == (2 * 2 * 4, (2 + 2) * 4)
    assert "_tile" not in inner and kernel.count("*restrict") == 3


def test_a_bytewise_product_that_is_summed_has_four_sums(tmp_path):
    kernel = check_product(product("i32", "i32", (1, 2, 2), "{cnm.bytewise}"), np.int32, tmp_path)
    assert (kernel.count("add_byte_products("), kernel.count("join_weights(")) == (4, 2)


def test_a_loop_is_not_jammed_across_a_dependence(tmp_path):
    type = "memref<5x8xi32>"
    function = offloaded(f"""
    func.func @f(%X: {type}) {{
      cnm.compute outs(%X[() -> ()] : {type}) on hierarchy<> do (%x: {type}) {{
        affine.for %i = 0 to 4 {{
          affine.for %j = 0 to 7 {{
            %v = affine.load %x[%i, %j + 1] : {type}
            affine.store %v, %x[%i + 1, %j] : {type}
          }}
        }} {{cnm.unroll = 2}}
      }}
      return
    }}""")
    x = np.arange(40, dtype=np.int32).reshape(5, 8)
    expected = x.copy()
    for i in range(4):
        expected[i + 1, :7] = expected[i, 1:]
    layout = exported(apply_schedule(function, Schedule().stage(align=8)), TINY, tmp_path)
    assert_same(run(layout, tmp_path, [x]), {"arg0": expected})


def test_kernels_that_overflow_the_instruction_memory_share_code_and_reload(tmp_path):
    type, ops = "memref<4x6xi32>", ["addi", "addi", "xori", "addi", "subi", "ori", "subi"]
    computes = "".join(
        f"""cnm.compute ins(%X[(d) -> (d)] : {type}) outs(%Y[(d) -> (3 - d)] : {type})
          on hierarchy<4> do (%x: memref<6xi32>, %y: memref<6xi32>) {{
          affine.for %i = 0 to 6 {{
            %a = affine.load %y[%i] : memref<6xi32>
            %b = affine.load %x[%i] : memref<6xi32>
            %c = arith.{op} %a, %b : i32
            affine.store %c, %y[%i] : memref<6xi32>
          }}
        }} {{name = "op{number}"}}
        """
        for number, op in enumerate(ops)
    )
    function = offloaded(f"func.func @f(%X: {type}, %Y: {type}) {{ {computes} return }}")
    for name in computes_in(function):
        function = apply_schedule(function, Schedule().select(name).stage(align=8))
    target = target_of({"base": "tiny", "dpu": {"code": {"memory": 2800}}})
    layout = exported(function, target, tmp_path)
    assert len(layout.binaries) > 1 and len(set(layout.deduplicated.values())) == 4
    x, y = np.random.default_rng(0).integers(0, 99, (2, 4, 6), np.int32)
    expected = y
    for op in ops:
        ufunc = {"addi": np.add, "xori": np.bitwise_xor, "subi": np.subtract, "ori": np.bitwise_or}
        expected = ufunc[op](expected, x[::-1])
    assert_same(run(layout, tmp_path, [x, y]), {"arg1": expected})


@pytest.mark.parametrize("staging", ["whole", "elements", "host"])
def test_an_index_out_of_range_fails_the_call(staging, tmp_path):
    table, keys, out = "memref<13xi8>", "memref<4xi64>", "memref<4xi8>"
    loop = f"""affine.for %i = 0 to 4 {{
        %key = affine.load %keys[%i] : {keys}
        %at = arith.index_cast %key : i64 to index
        %v = memref.load %table[%at] : {table}
        affine.store %v, %out[%i] : {out}
    }}"""
    names = f"%table: {table}, %keys: {keys}, %out: {out}"
    if staging == "host":
        function = offloaded(f"func.func @f({names}) {{ {loop} return }}")
    else:
        function = offloaded(f"""func.func @f(%T: {table}, %K: {keys}, %O: {out}) {{
          cnm.compute ins(%T[() -> ()] : {table}, %K[() -> ()] : {keys}) outs(%O[() -> ()] : {out})
            on hierarchy<> do ({names}) {{ {loop} }}
          return
        }}""")
        steps = Schedule().stage(align=8, direct=staging == "elements").stage_elements(align=8)
        function = apply_schedule(function, steps)
    layout = exported(function, TINY, tmp_path, SANITIZED)
    values, zeros = np.arange(13, dtype=np.int8) * 3, np.zeros(4, np.int8)
    good = np.array([12, 0, 7, 8])
    assert_same(run(layout, tmp_path, [values, good, zeros]), {"arg2": values[good]})
    for bad in (13, -1, 1 << 32, -(1 << 63)):
        with pytest.raises(VerificationError, match=r"the call failed: .*out of range[^\n]*$"):
            emulate(tmp_path, layout.function, [values, np.array([1, bad, 2, 3]), zeros])


def test_the_host_clears_a_buffer_that_no_launch_follows(tmp_path):
    type, buffer = "memref<2x2x2x3xi16>", "!cnm.buffer<3xi16 on 2x2x2, level 0>"
    function = offloaded(f"""func.func @f(%y: {type}) {{
      %group = cnm.workgroup : !cnm.workgroup<2x2x2>
      %b = cnm.alloc() for %group : {buffer}
      cnm.set_zero %b : {buffer}
      cnm.gather %b[(r, d, t) -> (r, d, t)] of %group into %y : {buffer} into {type}
      cnm.free_workgroup %group : !cnm.workgroup<2x2x2>
      return
    }}""")
    layout = exported(function, target_of({"base": "tiny", "rank": {"count": 2}}), tmp_path)
    assert layout.cleared_by_host
    ones = np.ones((2, 2, 2, 3), np.int16)
    assert_same(run(layout, tmp_path, [ones]), {"arg0": 0 * ones})


def test_tiles_that_start_inside_a_word_keep_their_neighbours(tmp_path):
    type = "memref<2x21xi8>"
    function = offloaded(f"""func.func @f(%X: {type}, %Y: {type}) {{
      cnm.compute ins(%X[(t) -> (t)] : {type}) outs(%Y[(t) -> (t)] : {type})
        on hierarchy<2> do (%x: memref<21xi8>, %y: memref<21xi8>) {{
        affine.for %i = 0 to 21 {{
          %v = affine.load %x[20 - %i] : memref<21xi8>
          affine.store %v, %y[%i] : memref<21xi8>
        }}
      }}
      return
    }}""")
    steps = Schedule().tile(0, 3).stage(0, align=8)
    layout = exported(apply_schedule(function, steps), TINY, tmp_path)
    (kernel,) = layout.kernels.values()
    assert all(tile.mirror.is_shifted for tile in kernel.tiles.values())
    x = np.arange(42, dtype=np.int8).reshape(2, 21)
    assert_same(run(layout, tmp_path, [x, 0 * x]), {"arg1": x[:, ::-1]})


@pytest.mark.parametrize("side", ["device", "host"])
def test_equal_layers_share_their_c(side, tmp_path):
    def layers():
        x = b.tensor([8], "i32")
        for shift in (1, 1, 2, 1):
            x = b.tensor([8, 8], "i32") @ x + shift
        return x

    function = offloaded(b.to_mlir(layers))
    inputs = random_inputs(function, 0)
    expected, schedule = evaluate(function, inputs).outputs, Schedule()
    for name in computes_in(function):
        selected = schedule.select(name)
        schedule = selected.on_host() if side == "host" else selected.stage(align=8)
    layout = exported(apply_schedule(function, schedule), target_of("upmem-rank"), tmp_path)
    file, head = ("host.c", "int compute_") if side == "host" else ("dpu.c", "void kernel_")
    assert (tmp_path / file).read_text().count(head) == 3
    assert_same(run(layout, tmp_path, inputs), expected)


def two_kernels(first, second):
    """Each kernel updates `%out`, given `%x`, whether that `%is_odd`, and the host's constants."""
    computes = (
        f"""cnm.compute ins(%a[(d0) -> (d0)] : memref<4xi32>)
          outs({output}[(d0) -> (d0)] : memref<4xi32>) on hierarchy<4>
          do (%in: memref<i32>, %out: memref<i32>) {{
            %x = memref.load %in[] : memref<i32>
            %is_odd = arith.trunci %x : i32 to i1
            {body}
          }}"""
        for output, body in (("%b", first), ("%c", second))
    )
    return f"""func.func @f(%a: memref<4xi32>, %b: memref<4xi32>, %c: memref<4xi32>) {{
      %two = arith.constant 2 : i32
      %deux = arith.constant 2 : i32
      %three = arith.constant 3 : i32
      {" ".join(computes)}
      return
    }}"""


def storing(value):
    return f"memref.store {value}, %out[] : memref<i32>"


def branching(body, otherwise=None):
    return f"scf.if %is_odd {{ {body} }}" + (f" else {{ {otherwise} }}" if otherwise else "")


_X = storing("%x")


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        (storing("%two"), storing("%three"), 2),
        (storing("%two"), storing("%deux"), 1),
        (
            f"{branching(f'{branching(_X)} {_X}')} {branching(_X, _X)}",
            branching(f"{branching(_X, _X)} {branching(_X)} {_X}"),
            2,
        ),
    ],
    ids=["other constants", "equal constants", "other nesting"],
)
def test_only_kernels_that_do_the_same_share_their_c(first, second, count, tmp_path):
    function, schedule = offloaded(two_kernels(first, second)), Schedule()
    inputs = [np.arange(4, dtype=np.int32) + n for n in (0, 10, 20)]
    expected = evaluate(function, [x.copy() for x in inputs]).outputs
    for name in computes_in(function):
        schedule = schedule.select(name).stage(align=8)
    layout = exported(apply_schedule(function, schedule), target_of("upmem-rank"), tmp_path)
    assert_same(run(layout, tmp_path, inputs), expected)
    assert (tmp_path / "dpu.c").read_text().count("void kernel_") == count
