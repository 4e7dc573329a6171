"""A loop of independent trips becomes ops with one more axis, and computes what numpy does."""

import numpy as np
import pytest

from autosched.errors import InputError
from autosched.ir.dialect.compute import computes_in
from autosched.lowering.residency import moved_in_each_call
from tests.harness import execute, lowered, offloaded

ROW = "tensor<4xi32>"


def looping(body, bounds=(0, 12, 4), into="[1, %h] [1, 4] [1, 1]"):
    """Return a loop whose body makes `%y` from `%a`, `%b` and `%at`."""
    start, stop, step = bounds
    return f"""
func.func @f(%a: tensor<4x12xi32>, %b: tensor<12xi32>, %n: i32) -> tensor<4x12xi32> {{
  %start = arith.constant {start} : index
  %stop = arith.constant {stop} : index
  %step = arith.constant {step} : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  %at = arith.index_cast %n : i32 to index
  %r = scf.for %h = %start to %stop step %step iter_args(%old = %a) -> (tensor<4x12xi32>) {{
    %e = tensor.empty() : {ROW}
    {body}
    %new = tensor.insert_slice %y into %old{into} : {ROW} into tensor<4x12xi32>
    scf.yield %new : tensor<4x12xi32>
  }}
  return %r : tensor<4x12xi32>
}}"""


X = f"%x = tensor.extract_slice %b[%h] [4] [1] : tensor<12xi32> to {ROW}\n"
SQUARE = f"%y = cinm.op.elementwise mul %x, %x : {ROW}\n"
TILE = "%m = tensor.extract_slice %a[0, %h] [4, 4] [1, 1] : tensor<4x12xi32> to tensor<4x4xi32>\n"
TOP = f"""%top = cinm.op.reduce maxsi (%x) : {ROW} -> i32
    %less = arith.subi %top, %n : i32\n"""


def pointwise(body):
    return f"""%y = linalg.generic {{iterator_types = ["parallel"],
        indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>]}}
        ins(%x : {ROW}) outs(%e : {ROW}) {{
      ^bb0(%v: i32, %o: i32):
        {body}
        linalg.yield %w : i32
    }} -> {ROW}"""


BATCHED = {
    "a product": (
        f"{X}{TILE}%y = cinm.op.gemv %m, %x : tensor<4x4xi32>, {ROW} -> {ROW}",
        lambda a, b, h: a[:, h : h + 4] @ b[h : h + 4],
    ),
    "a sum onto a tensor that all trips share": (
        f"""{X}{TILE}%first = tensor.extract_slice %b[%at] [4] [1] : tensor<12xi32> to {ROW}
        %y = linalg.vecmat ins(%x, %m : {ROW}, tensor<4x4xi32>) outs(%first : {ROW}) -> {ROW}""",
        lambda a, b, h: b[2:6] + b[h : h + 4] @ a[:, h : h + 4],
    ),
    "a column": (
        f"%x = tensor.extract_slice %a[0, %h] [4, 1] [1, 1] : tensor<4x12xi32> to {ROW}\n{SQUARE}",
        lambda a, b, h: a[:, h] ** 2,
    ),
    "a row that data chooses": (
        f"%x = tensor.extract_slice %a[%at, %h] [1, 4] [1, 1] : tensor<4x12xi32> to {ROW}\n{SQUARE}",
        lambda a, b, h: a[2, h : h + 4] ** 2,
    ),
    "a reshape and a slice": (
        f"""{TILE}%flat = tensor.collapse_shape %m [[0, 1]] : tensor<4x4xi32> into tensor<16xi32>
        %x = tensor.extract_slice %flat[%at] [4] [3] : tensor<16xi32> to {ROW}\n{SQUARE}""",
        lambda a, b, h: a[:, h : h + 4].ravel()[2:14:3] ** 2,
    ),
    "an update": (
        f"""{X}%s = cinm.op.elementwise add %x, %x : {ROW}
        %two = tensor.extract_slice %b[5] [2] [1] : tensor<12xi32> to tensor<2xi32>
        %y = tensor.insert_slice %two into %s[1] [2] [2] : tensor<2xi32> into {ROW}""",
        lambda a, b, h: [2 * b[h], b[5], 2 * b[h + 2], b[6]],
    ),
    "a splat": (
        f"{X}{TOP}%y = tensor.splat %less : {ROW}",
        lambda a, b, h: b[h : h + 4].max() - 2,
    ),
    "a sum over a splat": (
        f"""{X}{TOP}%all = tensor.splat %less : tensor<5xi32>
        %sum = cinm.op.reduce add (%all) : tensor<5xi32> -> i32
        %y = tensor.splat %sum : {ROW}""",
        lambda a, b, h: 5 * (b[h : h + 4].max() - 2),
    ),
    "a scalar and an index in a body": (
        X
        + TOP
        + pointwise("""%i = linalg.index 0 : index
        %j = arith.index_cast %i : index to i32
        %u = arith.muli %j, %less : i32
        %w = arith.subi %u, %v : i32"""),
        lambda a, b, h: np.arange(4) * (b[h : h + 4].max() - 2) - b[h : h + 4],
    ),
    "a mask": (
        f"""{X}%s = cinm.op.elementwise add %x, %x : {ROW}
        %y = scf.for %i = %at to %c4 step %c1 iter_args(%t = %s) -> ({ROW}) {{
          %u = tensor.insert %n into %t[%i] : {ROW}
          scf.yield %u : {ROW}
        }}""",
        lambda a, b, h: [*2 * b[h : h + 2], 2, 2],
    ),
}
KEPT = {
    "the variable as data": (
        X + "%k = arith.index_cast %h : index to i32\n" + pointwise("%w = arith.addi %v, %k : i32"),
        lambda a, b, h: b[h : h + 4] + h,
    ),
    "slices that overlap": (
        f"""%half = affine.apply affine_map<(h) -> (h floordiv 2)>(%h)
        {X.replace("%h", "%half")}{SQUARE}""",
        lambda a, b, h: b[h // 2 : h // 2 + 4] ** 2,
    ),
    "slices that go backwards": (
        f"""%back = affine.apply affine_map<(h) -> (8 - h)>(%h)
        {X.replace("%h", "%back")}{SQUARE}""",
        lambda a, b, h: b[8 - h : 12 - h] ** 2,
    ),
    "a read of an earlier trip's result": (
        f"%x = tensor.extract_slice %old[1, 0] [1, 4] [1, 1] : tensor<4x12xi32> to {ROW}\n{SQUARE}",
        lambda a, b, h: a[1, :4] ** (4 if h else 2),
    ),
}


def is_batched(function):
    return all(op.parent is function.body.block for op in computes_in(function).values())


def arguments():
    draw = np.random.default_rng(0).integers
    return [draw(-99, 99, (4, 12), np.int32), draw(-99, 99, 12, np.int32), np.int32(2)]


@pytest.mark.parametrize("name", [*BATCHED, *KEPT])
def test_a_loop_computes_what_numpy_does(name):
    body, trip = (BATCHED | KEPT)[name]
    function, (a, b, n) = offloaded(looping(body)), arguments()
    expected = a.copy()
    for h in range(0, 12, 4):
        expected[1, h : h + 4] = trip(a, b, h)
    assert is_batched(function) == (name in BATCHED)
    np.testing.assert_array_equal(execute(function, [a, b, n])["result0"], expected)


def test_a_loop_may_start_anywhere_and_write_columns():
    function = offloaded(looping(X + SQUARE, (3, 9, 4), "[0, %h] [4, 1] [1, 1]"))
    a, b, n = arguments()
    found = execute(function, [a, b, n])["result0"]
    a[:, 3], a[:, 7] = b[3:7] ** 2, b[7:11] ** 2
    assert is_batched(function)
    np.testing.assert_array_equal(found, a)


def test_a_matrix_whose_rows_start_the_sums_is_still_the_same_in_each_trip():
    matrix = "tensor<4x4xi32>"
    body = f"""%x = tensor.extract_slice %m[%h, 0] [1, 4] [1, 1] : {matrix} to {ROW}
    %p = linalg.matvec ins(%m, %x : {matrix}, {ROW}) outs(%x : {ROW}) -> {ROW}
    %y = linalg.matvec ins(%m, %p : {matrix}, {ROW}) outs(%p : {ROW}) -> {ROW}"""
    text = looping(body, (0, 4, 1), "[%h, 0] [1, 4] [1, 1]")
    function = offloaded(text.replace("%r = scf.for", TILE.replace("%h", "4") + "%r = scf.for"))
    a, b, n = arguments()
    found, m = execute(function, [a, b, n])["result0"], a[:, 4:8]
    once = m + m @ m.T
    assert is_batched(function)
    np.testing.assert_array_equal(found[:, :4], once + once @ m.T)


def test_an_empty_slice_is_refused():
    body = f"""{X}%s = cinm.op.elementwise add %x, %x : {ROW}
    %none = tensor.extract_slice %b[%h] [0] [1] : tensor<12xi32> to tensor<0xi32>
    %y = tensor.insert_slice %none into %s[0] [0] [1] : tensor<0xi32> into {ROW}"""
    with pytest.raises(InputError, match="has a size of 0"):
        offloaded(looping(body))


def test_a_trip_past_the_end_is_refused():
    with pytest.raises(InputError, match=r"test\.mlir:\d+"):
        offloaded(looping(X + SQUARE, (0, 16, 4)))


def test_a_cache_stays_resident_under_a_loop_over_heads_and_two_updates():
    text = looping(BATCHED["a product"][0].replace("%a[", "%twice["))
    updates = """%row = cinm.op.elementwise add %b, %b : tensor<12xi32>
      %once = tensor.insert_slice %row into %a[%at, 0] [1, 12] [1, 1]
        : tensor<12xi32> into tensor<4x12xi32>
      %twice = tensor.insert_slice %b into %once[%at, 0] [1, 12] [1, 1]
        : tensor<12xi32> into tensor<4x12xi32>
      %zeros = arith.constant dense<0> : tensor<4x12xi32>
      %r = scf.for"""
    text = text.replace("%r = scf.for", updates).replace("%old = %a", "%old = %zeros")
    function = offloaded(text.replace("4x12xi32>, %b", "4x12xi32> {cnm.resident}, %b"))
    a, b, n = arguments()
    found = execute(function, [a, b, n])["result0"]
    a[2] = b
    assert moved_in_each_call(lowered(function)) == {}
    np.testing.assert_array_equal(found[1], (a * b).reshape(4, 3, 4).sum(-1).T.ravel())
