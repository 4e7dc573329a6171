import numpy as np
import pytest

import autosched
from autosched import InputError, ScheduleError
from autosched import builder as b
from autosched.domains.graph import Graph
from autosched.domains.naming import Names
from autosched.ir.text.mlir import parse_function
from tests.handwritten import handwritten
from tests.harness import EXAMPLES, assert_same


@pytest.fixture
def explain(tmp_path):
    def explain(program):
        path = tmp_path / "p.mlir"
        path.write_text(program if isinstance(program, str) else b.to_mlir(program))
        return autosched.explain(path)

    return explain


def members(summary):
    return {frozenset(found["members"]) for found in summary["classes"]}


def edges(summary):
    extent = {found["name"]: found["extent"] for found in summary["classes"]}
    ends = ("from", "to")
    return [
        (e["type"], *([extent[name] for name in e[end]] for end in ends)) for e in summary["edges"]
    ]


def test_a_broadcast_product_has_three_classes_and_three_extent_classes(explain):
    def program():
        t0, t1 = b.tensor([2, 3], name="t0"), b.tensor([2], name="t1")
        return (t0 * b.broadcast(t1, [False, True]).named("t2")).named("t3")

    summary = explain(program).summary
    assert members(summary) == {
        frozenset({"%t0[0]", "%t1[0]", "%t2[0]", "%t3[0]"}),
        frozenset({"%t0[1]", "%t3[1]"}),
        frozenset({"%t2[1]"}),
    }
    assert sorted(found["extent"] for found in summary["extent_classes"]) == [1, 2, 3]
    assert sorted(found["kind"] for found in summary["classes"]) == [
        "broadcast",
        "parallel",
        "parallel",
    ]
    assert edges(summary) == [("broadcast", [1], [3])]
    assert len(summary["permissive_classes"]) == 2


def gram():
    x = b.tensor([5, 7])
    return b.sum(b.broadcast(x, 0) * b.broadcast(x, 1), 2).named("y")


def symmetric():
    x = b.tensor([5, 5])
    return (x + x.T).named("y")


@pytest.mark.parametrize("program", [gram, symmetric])
def test_a_self_mapping_is_found_and_resolved(explain, tmp_path, program):
    analysis = explain(program)
    summary, (rows, columns) = analysis.summary, analysis.tensors["%y"]
    assert summary["self_mappings"] and rows != columns
    assert any({rows, columns} <= set(found["classes"]) for found in summary["extent_classes"])
    assert "hierarchy<5x5>" in autosched.apply(tmp_path / "p.mlir")


def test_unknown_extents_form_classes_and_a_contradiction_names_both_ops(explain):
    def program(clash):
        x, y = b.tensor([None, None]), b.tensor([None])
        first = b.sum(x, 1) + y
        return [first, y + b.tensor([4]), first * b.tensor([5 if clash else None])]

    summary = explain(lambda: program(False)).summary
    assert [found["extent"] for found in summary["extent_classes"]] == [4, None]
    with pytest.raises(
        InputError,
        match=r"p.mlir:\d+:\d+: linalg.generic needs an extent of 5 where linalg.generic at .*p.mlir:\d+:\d+ needs 4",
    ):
        explain(lambda: program(True))


def test_a_kind_depends_on_the_op_and_decides_fusion():
    summary = autosched.explain(EXAMPLES / "softmax.yaml").summary
    columns = next(found for found in summary["classes"] if found["name"] == "j")
    assert (columns["kind"], columns["ops"]["op0"], columns["ops"]["op1"]) == (
        "reduction",
        "reduction",
        "parallel",
    )
    rows, across = summary["compute_at"][0]["classes"]
    assert rows["fusable"] and not across["legal"] and "must be complete" in across["reason"]
    assert summary["space_size"] > 10**9


def test_a_broadcast_producer_would_be_recomputed(explain):
    summary = explain(lambda: b.exp(b.tensor([3])) + b.tensor([8, 3])).summary
    assert [at["recomputes"] for at in summary["compute_at"][0]["classes"]] == [
        "op0, 8 times",
        None,
    ]


def test_reshapes_are_splits_and_merges(explain):
    summary = explain(lambda: b.reshape(b.tensor([2, 6, 4]), [2, 4, 6])).summary
    assert edges(summary) == [("merge", [6, 4], [24]), ("split", [24], [4, 6])]
    there_and_back = explain(
        lambda: b.reshape(b.reshape(b.tensor([6, 4]), [24]), [6, 4]).named("y")
    )
    assert there_and_back.tensors["%y"] == there_and_back.tensors["%arg0"]


def test_resizing_and_indexing_leave_one_axis_unmapped(explain):
    def program():
        x, keys = b.tensor([9, 4], name="x"), b.tensor([3], "i32", "keys")
        return b.pad(x, [(1, 1), (0, 0)]), b.slice(x, [(2, 7)]), b.gather(x, keys).named("rows")

    analysis = explain(program)
    assert edges(analysis.summary) == [
        ("resize", [9], [11]),
        ("resize", [9], [5]),
        ("index", [3], [9]),
    ]
    assert analysis.tensors["%rows"] == sorted(
        [analysis.tensors["%keys"][0], analysis.tensors["%x"][1]], key=analysis.order.index
    )


@pytest.mark.parametrize(("combine", "kind"), [("add", "reduction"), ("set", "sequential")])
def test_a_colliding_scatter_is_a_reduction_if_its_combiner_allows(explain, combine, kind):
    analysis = explain(
        lambda: b.scatter(b.tensor([9, 4]), b.tensor([3], "i32"), b.tensor([3, 4]), 0, combine)
    )
    found = {c["extent"]: (c["kind"], len(c["members"])) for c in analysis.summary["classes"]}
    assert found == {3: (kind, 2), 4: ("parallel", 3), 9: ("parallel", 2)}


def test_neither_an_unknown_op_nor_a_common_empty_tensor_joins_classes(explain):
    summary = explain("""func.func @f(%a: tensor<4xf32>, %b: tensor<4xf32>) -> tensor<4xf32> {
      %e = tensor.empty() : tensor<4xf32>
      %p = linalg.exp ins(%a : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
      %q = linalg.exp ins(%b : tensor<4xf32>) outs(%e : tensor<4xf32>) -> tensor<4xf32>
      %s = "my.sort"(%p) : (tensor<4xf32>) -> tensor<4xf32>
      return %s : tensor<4xf32> }""").summary
    assert members(summary) == set(
        map(frozenset, [("%a[0]", "%p[0]"), ("%b[0]", "%q[0]"), ("%s[0]",)])
    )
    assert [(found["op"], found["results"]) for found in summary["barriers"]] == [
        ("my.sort", ["%s"])
    ]


def test_the_classes_of_hand_written_computes(explain):
    summary = explain(handwritten("row_sums").text).summary
    reduced = [found for found in summary["classes"] if found["kind"] == "reduction"]
    assert [(found["extent"], "%a[1]" in found["members"]) for found in reduced] == [(10, True)]


def test_a_transform_of_a_class_reaches_every_tensor_and_compute(explain, tmp_path):
    def program():
        x = b.tensor([8, 3, 4], "i32", "x", "ijk")
        return (b.sum(x * 2, 2).named("s") + b.tensor([3], "i32", "bias")).named("y")

    analysis = explain(program)
    assert analysis.order == ["i", "j", "k"]
    changed = (
        analysis.split("i", 2).split("k", 2).merge("i.inner", "j").reorder(["i.inner*j", "i.outer"])
    )
    assert changed.tensors["%x"] == ["i.inner*j", "i.outer", "k.outer", "k.inner"]
    assert changed.tensors["%y"] == changed.tensors["%s"] == ["i.inner*j", "i.outer"]
    assert changed.tensors["%bias"] == ["j"]
    text = autosched.apply(tmp_path / "p.mlir", changed.schedule())
    assert text.count("hierarchy<12x2>") == 2 and "hierarchy<12x2x2x2>" in text
    x, bias = np.arange(96, dtype="i4").reshape(8, 3, 4), np.arange(3, dtype="i4")
    outputs = autosched.run(tmp_path / "p.mlir", [x, bias], schedule=changed.schedule())
    assert_same(outputs, {"result0": (2 * x).sum(2, "i4") + bias})
    with pytest.raises(ScheduleError, match="3 does not divide 8"):
        analysis.split("i", 3)


def test_on_memrefs_an_unknown_op_and_an_overwrite_stop_fusion(explain):
    def program(between):
        return f"""func.func @f(%x: memref<4xf32>, %t: memref<4xf32>, %y: memref<4xf32>) {{
          linalg.exp ins(%x : memref<4xf32>) outs(%t : memref<4xf32>)
          {between}
          linalg.exp ins(%t : memref<4xf32>) outs(%y : memref<4xf32>)
          return }}"""

    summary = explain(program('"my.sort"(%t) : (memref<4xf32>) -> ()')).summary
    assert (len(summary["barriers"]), len(summary["classes"]), summary["compute_at"]) == (1, 2, [])
    (pair,) = explain(
        program("linalg.abs ins(%y : memref<4xf32>) outs(%x : memref<4xf32>)")
    ).summary["compute_at"]
    assert pair["classes"][0]["reason"].startswith("op1 stands between them")


def test_fusion_sees_through_a_reshape_there_and_back(explain):
    summary = explain(
        lambda: b.exp(b.reshape(b.reshape(b.exp(b.tensor([6, 4])), [24]), [6, 4]))
    ).summary
    assert [at["fusable"] for at in summary["compute_at"][0]["classes"]] == [True, True]


def test_fuse_takes_the_names_that_explain_gives_to_hand_written_computes(explain, tmp_path):
    text = autosched.apply(EXAMPLES / "softmax.yaml").replace("cnm.axes", "my.axes")
    pair = explain(text).summary["compute_at"][1]
    at = [found["name"] for found in pair["classes"] if found["fusable"]]
    schedule = autosched.Schedule().select(pair["consumer"]).fuse(pair["producer"], at)
    assert len(at) == 2 and autosched.apply(tmp_path / "p.mlir", schedule).count("cnm.compute") == 4


def test_an_op_may_read_the_transpose_of_a_new_array_that_it_writes():
    function = parse_function("""func.func @f() {
      %h = memref.alloca() : memref<4x4xi32>
      linalg.generic {
        indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>],
        iterator_types = ["parallel", "parallel"]
      } ins(%h : memref<4x4xi32>) outs(%h : memref<4x4xi32>) {
      ^bb0(%x: i32, %y: i32):
        linalg.yield %x : i32
      }
      return
    }""")
    names = Names(Graph(function))
    assert sorted(map(names.of, names.graph.nodes)) == ["%h", "%h'"]
