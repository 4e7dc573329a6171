"""Parsing, printing and verifying the cnm dialect."""

import random

import numpy as np
import pytest

from autosched import InputError
from autosched.ir.text.mlir import parse_module, print_op
from tests.handwritten import NUMPY, handwritten
from tests.harness import assert_same, execute, lowered, offloaded, seeds


def compute(read="i", write="i", argument="memref<i32>", body="", hierarchy="8"):
    return f"""func.func @f(%a: memref<8xi32>, %b: memref<8xi32>) {{
      cnm.compute ins(%a[(i) -> ({read})] : memref<8xi32>) outs(%b[(i) -> ({write})] : memref<8xi32>)
        on hierarchy<{hierarchy}> do (%x: {argument}, %y: memref<i32>) {{ {body} }}
      return
    }}"""


CONSTANT = "%c = arith.constant 1 : i32 %n = arith.constant 1 : index "


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (compute(read="i + 1"), "2:7: cnm.compute: %a is indexed out of bounds.*reaches 8"),
        (compute(read="5 - i"), "out of bounds.*reaches -2"),
        (compute(read="i floordiv 0"), "positive constant"),
        (compute(read="i, i"), "more indices"),
        (compute(write="i floordiv 2"), r"two leaves write one element: %b\[0\]"),
        (compute(write="3"), r"two leaves write one element: %b\[3\]"),
        (
            compute(argument="memref<f32>"),
            "%x has type memref<f32>, but each leaf holds memref<i32>",
        ),
        (compute(argument="memref<1xi32>"), "each leaf holds memref<i32>"),
        (compute(hierarchy="2x4"), "takes 1 dimensions; the workgroup has 2"),
        (compute(hierarchy="0"), "at least 1"),
        (compute(body=CONSTANT + "memref.store %c, %x[] : memref<i32>"), "writes its input %x"),
        (
            compute(body=CONSTANT + "memref.store %c, %b[%n] : memref<8xi32>"),
            "%b, which is on the host",
        ),
        (compute(body="memref.store %v, %y[] : memref<i32>"), "3:.*%v is not defined"),
        (
            compute(body="%u = arith.addi %c, %c : i32 " + CONSTANT),
            "%c is used before it is defined",
        ),
        ("", "holds no MLIR"),
        ("(" * 100, "limit of 64 levels"),
        (
            "#a0 = [1]\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(40)),
            "aliases expand",
        ),
        ("%x = arith.constant dense<0> : tensor<100000x100000xi32>", "constant is limited"),
    ],
)
def test_faults_are_named_with_their_place(text, cause):
    with pytest.raises(InputError, match=f"^f.mlir.*{cause}"):
        parse_module(text, "f.mlir")


def test_a_permutation_that_strides_cannot_prove_is_accepted():
    assert "mod 8" in print_op(parse_module(compute(write="(i * 3) mod 8")))


@pytest.mark.parametrize("name", NUMPY)
@pytest.mark.parametrize("generic", [False, True])
def test_printed_programs_read_back_the_same(name, generic):
    function = offloaded(handwritten(name).text)
    for stage in (function, lowered(function)):
        (parsed,) = parse_module(print_op(stage, generic)).ops
        assert print_op(parsed) == print_op(stage)


def test_older_spellings_and_granular_ops_on_tensors_run():
    text = """
    #own = affine_map<(d0, d1) -> (d0 * 2 + d1)>
    func.func @f(%t: tensor<4x3xi32>) -> tensor<4xi32> {
      %wg = cnm.workgroup : !cnm.workgroup<2x2>
      %a = cnm.alloc() for %wg : !cnm.buffer<3xi32 on 2x2, level 0>
      %b = cnm.alloc() for %wg : !cnm.buffer<i32 on 2x2, level 0>
      cnm.scatter %t into %a[#own] of %wg : tensor<4x3xi32> into !cnm.buffer<3xi32 on 2x2, level 0>
      cnm.set_zero %b : !cnm.buffer<i32 on 2x2, level 0>
      cnm.launch %wg in(%a : !cnm.buffer<3xi32 on 2x2, level 0>)
          out(%b : !cnm.buffer<i32 on 2x2, level 0>) on !cnm.workgroup<2x2> {
      ^bb0(%row: memref<3xi32>, %sum: memref<i32>):
        affine.for %k = 0 to 3 {
          affine.if affine_set<(d0) : (d0 - 1 >= 0)>(%k) {
            %x = affine.load %row[%k] : memref<3xi32>
            %s = affine.load %sum[] : memref<i32>
            %n = arith.addi %x, %s : i32
            affine.store %n, %sum[] : memref<i32>
          }
        }
      }
      %e = tensor.empty() : tensor<4xi32>
      %r = cnm.gather %b[#own] of %wg into %e : !cnm.buffer<i32 on 2x2, level 0> into tensor<4xi32>
      cnm.free_workgroup %wg : !cnm.workgroup<2x2>
      return %r : tensor<4xi32>
    }"""
    function, data = offloaded(text), np.arange(12, dtype=np.int32).reshape(4, 3)
    assert " ins(%a : " in print_op(function)
    assert_same(execute(function, [data]), {"result0": data[:, 1:].sum(1, dtype=np.int32)})


@pytest.mark.parametrize("seed", seeds())
def test_damaged_text_is_read_or_refused_with_a_place(seed):
    rng = random.Random(seed)
    words = handwritten(rng.choice(list(NUMPY))).text.split(" ")
    for _ in range(6):
        damaged, at = list(words), rng.choice([n for n, word in enumerate(words) if word])
        damaged[at] = rng.choice(["", "0", "-1", *rng.sample([w for w in words if w], 5)])
        try:
            assert "func.func" in print_op(lowered(offloaded(" ".join(damaged))))
        except InputError as error:
            assert str(error).startswith("test.mlir:")
