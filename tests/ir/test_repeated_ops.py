"""What is done once for equal ops gives each of them what it would get by itself."""

from itertools import product

import pytest
from xdsl.dialects.builtin import StringAttr, UnitAttr

from autosched.domains.value_ranges import RangeAnalysis, held_ranges
from autosched.ir.analysis.outline import outline_of
from autosched.ir.dialect.cnm import RESIDENT
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.constants import CONSTANT
from autosched.ir.dialect.effects import mark_arguments
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.names import NAMING
from autosched.ir.dialect.nodes import SourceNode, set_nodes
from autosched.ir.dialect.ranges import RANGE, as_attribute
from autosched.ir.dialect.static_data import STATIC
from autosched.ir.text import printed
from autosched.ir.text.mlir import (
    parse_function,
    parse_module,
    print_function,
    with_signature_of,
)
from autosched.lowering.lower import lower
from autosched.lowering.residency import resident_memory, static_data_of
from autosched.schedule.on_host import OnHost
from autosched.targets.host import HostComputes, host_compute_of
from tests.harness import offloaded, seeds
from tests.layers import KINDS, side_by_side

AWKWARD = ["%x", "a, b", 'say "a", "b"', "back\\slash", '{name = "op1"}', "größe", ""]

on_random_layers = pytest.mark.parametrize(("kind", "seed"), [*product(KINDS, seeds(0.25))])


def layers_of(kind, seed):
    function = side_by_side([offloaded(kind(seed).text)] * 3)
    assert len(computes := computes_in(function).values()) >= 3
    assert len({outline_of(x, NAMING).key for x in computes}) <= len(computes) - 2
    return function


@on_random_layers
def test_a_printed_function_is_read_as_the_plain_parser_reads_it(kind, seed, monkeypatch):
    function, copies, copy_for = layers_of(kind, seed), [], printed._ParsedOp.copy_for
    monkeypatch.setattr(printed._ParsedOp, "copy_for", lambda *x: copies.append(x) or copy_for(*x))
    parse_function(print_function(function))
    assert copies
    for number, compute in enumerate(computes_in(function).values()):
        set_nodes(compute, [SourceNode(AWKWARD[number * seed % len(AWKWARD)], f"Op{number}")])
    text = print_function(function)
    found, (plain,) = parse_function(text), parse_module(text).ops
    assert found.is_structurally_equivalent(plain.clone())
    assert print_function(found) == print_function(plain)
    assert [op.location for op in found.walk()] == [op.location for op in plain.walk()]


@on_random_layers
def test_a_new_signature_gives_the_text_of_the_marked_function(kind, seed):
    function = layers_of(kind, seed)
    mark_arguments(function, CONSTANT, {0: StringAttr("100%a")})
    text = print_function(function)
    mark_arguments(function, STATIC, {seed % len(function.args): UnitAttr()})
    assert with_signature_of(function, text) == print_function(function) != text


@on_random_layers
def test_each_layer_gets_the_ranges_that_follow_from_its_own_inputs(kind, seed):
    function = layers_of(kind, seed)
    last = range(2 * len(function.args) // 3, len(function.args))
    mark_arguments(function, RANGE, dict.fromkeys(last, as_attribute((0, 1))))
    found, expected = held_ranges(function), RangeAnalysis(function).held
    in_kernels = {
        x for op in computes_in(function).values() for inner in op.walk() for x in inner.results
    }
    assert all(found.get(x) == expected.get(x) for x in {*found, *expected} - in_kernels)


@on_random_layers
def test_each_layer_gets_the_host_work_that_follows_from_its_own_residency(kind, seed):
    function = layers_of(kind, seed)
    last = range(2 * len(function.args) // 3, len(function.args))
    mark_arguments(function, RESIDENT, dict.fromkeys(last, UnitAttr()))
    for compute in computes_in(function).values():
        OnHost().rewrite(compute)
    lower(function)
    static = static_data_of(function, *resident_memory(function))
    ops = list(filter(is_on_host, function.walk()))
    expected = [host_compute_of(op, static) for op in ops]
    assert list(map(HostComputes(static).of, ops)) == expected and len(ops) >= 3


def test_ops_that_repeat_their_names_in_other_places_are_parsed_apart():
    text = """builtin.module {
  func.func @f(%a: i32, %b: i32) {
    %0 = arith.subi %a, %a {cnm.class = "x", cnm.axes = ["x"]} : i32
    %1 = arith.subi %a, %b {cnm.class = "x", cnm.axes = ["y"]} : i32
    %2 = arith.subi %b, %a {cnm.class = "z", cnm.axes = ["z"]} : i32
    func.return
  }
}
"""
    assert print_function(parse_function(text)) == text


def test_a_compute_that_reads_what_it_writes_has_other_ranges_than_one_that_does_not():
    def doubling(source, result):
        return f"""cnm.compute ins({source}[(d0) -> (d0)] : memref<4xi32>)
          outs({result}[(d0) -> (d0)] : memref<4xi32>) on hierarchy<4>
          do (%x: memref<i32>, %y: memref<i32>) {{
            %v = memref.load %x[] : memref<i32>
            %w = arith.addi %v, %v : i32
            memref.store %w, %y[] : memref<i32>
          }}"""

    arrays = [f"%{x} = memref.alloc() : memref<4xi32>" for x in "abc"]
    casts = [
        f"%t{x} = bufferization.to_tensor %{x} : memref<4xi32> to tensor<4xi32>\n"
        f"%m{x} = bufferization.to_buffer %t{x} : tensor<4xi32> to memref<4xi32>"
        for x in "ac"
    ]
    body = [*arrays, *casts, doubling("%ma", "%b"), doubling("%mc", "%c"), "func.return"]
    function = parse_function("func.func @f() {\n" + "\n".join(body) + "\n}")
    assert held_ranges(function) == RangeAnalysis(function).held
