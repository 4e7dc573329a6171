"""Analysing each distinct layer once gives what analysing the whole function does."""

import pytest

from autosched import InputError
from autosched import builder as b
from autosched.domains import layered, repeated_layers
from autosched.domains.graph import Graph
from autosched.domains.layered import LayeredClasses
from autosched.domains.naming import Names
from autosched.domains.repeated_layers import distinct_ops, layers_in
from autosched.ir.text.mlir import parse_function
from autosched.passes.support import check_supported
from tests.harness import seeds
from tests.random_graphs import random_stack


def assert_names_of_graph(function):
    found, whole = LayeredClasses(function), Names(Graph(function))
    names = found.names()
    assert [(op, [names[n] for n in own]) for op, own in found.loops.items()] == [
        (site.op, whole.classes_of(site)) for site in whole.graph.sites
    ]
    tensors = {x.value: whole.classes_of(x) for x in whole.graph.nodes if not x.original}
    assert [(x, [names[n] for n in own]) for x, own in found.tensors.items()] == [*tensors.items()]


@pytest.mark.parametrize("extents", [(4,), (2, 4), (2, 3, 4, 6)])
@pytest.mark.parametrize("seed", seeds())
def test_classes_and_names_are_those_of_the_whole_graph(seed, extents, monkeypatch):
    function = parse_function(random_stack(seed, 2 + seed % 6, 8, extents))
    assert_names_of_graph(function)
    for length in (1, 3):  # However badly it is cut, and so in very many contexts.
        count = len(function.body.block.ops)
        spans = [(start, start + length) for start in range(0, count, length)]
        monkeypatch.setattr(repeated_layers, "_spans", lambda _, spans=spans: spans)
        assert_names_of_graph(function)


def attention(layers):
    x = b.tensor([4, 8], name="x")
    for _ in range(layers):
        q, k = (b.einsum("td,ed->te", x, b.tensor([8, 8])) for _ in range(2))
        q, k = b.reshape(q, [4, 2, 4]), b.reshape(k, [4, 2, 4])
        mixed = b.einsum("hts,shd->thd", b.einsum("thd,shd->hts", q, k), k)
        x = x + b.reshape(mixed, [4, 8])
    return x


def test_more_layers_take_no_more_graphs_and_no_more_checks(monkeypatch):
    built, graph_of = [], layered.LayerGraph
    monkeypatch.setattr(layered, "LayerGraph", lambda *x: built.append(x) or graph_of(*x))
    work = []
    for layers in (8, 24):
        assert_names_of_graph(function := parse_function(b.to_mlir(attention, layers)))
        work.append((len(built), len(distinct_ops(function))))
        built.clear()
    assert work[0] == work[1]


def sums(steps):
    """Each layer loops with a step of its own, which is a constant from outside the layer."""
    lines = [f"%step{n} = arith.constant {step} : index" for n, step in enumerate(steps)]
    lines += ["%lo = arith.constant 0 : index", "%hi = arith.constant 8 : index"]
    for n in range(len(steps)):
        lines += [
            f"scf.for %i = %lo to %hi step %step{n} {{\n"
            "%v = memref.load %a[%i] : memref<8xi32>\n"
            "memref.store %v, %a[%lo] : memref<8xi32>\n}",
            *["memref.copy %a, %b : memref<8xi32> to memref<8xi32>"] * 12,
        ]
    body = "\n".join(lines)
    return parse_function(
        f"func.func @f(%a: memref<8xi32>, %b: memref<8xi32>) {{\n{body}\nreturn}}"
    )


def test_a_layer_that_is_given_another_constant_is_checked_by_itself():
    kinds = [layer.kind for layer in layers_in(sums([1, 1, 1, 2, 1, 1]))]
    assert kinds[1] == kinds[2] == kinds[5] != kinds[4]
    assert_names_of_graph(sums([1, 1, 1, 2, 1, 1]))
    with pytest.raises(InputError, match="the step must be positive"):
        check_supported(sums([1, 1, 1, -1, 1, 1]))
