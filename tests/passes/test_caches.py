"""A resident cache behind a concat stays on the device, or the result says why not."""

import numpy as np
import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.ir.analysis.loops import name_of
from autosched.ir.dialect.caches import Cache, cache_of
from autosched.ir.dialect.cnm import SETUP, ScatterOp
from autosched.ir.dialect.effects import origin_of
from autosched.lowering.residency import moved_in_each_call
from tests.cost.test_host import assert_priced_alike
from tests.harness import assert_same, lowered
from tests.onnx_models import real, saved

PAST, NEW, QUERY = real(2, 24, 4), real(2, 1, 4), real(2, 1, 4)
KEYS = np.concatenate([PAST, NEW], 1)
CONSUMERS = {
    "attention": (
        "t = Transpose<perm=[0,2,1]>(k) s = MatMul(q, t) y = MatMul(s, k)",
        QUERY @ KEYS.transpose(0, 2, 1) @ KEYS,
    ),
    "repeated heads": (
        """u = Unsqueeze(k, one) e = Expand(u, wide) r = Reshape(e, flat) p = Concat<axis=0>(q, q)
        y = Einsum<equation="hqd,htd->ht">(p, r)""",
        np.einsum("hqd,htd->ht", np.tile(QUERY, (2, 1, 1)), KEYS.repeat(2, 0)),
    ),
    "sliding and padded": (
        """w = Slice(k, one, end, one) p = Pad(w, pads) y = Einsum<equation="hqd,htd->ht">(q, p)""",
        np.einsum("hqd,htd->ht", QUERY, np.pad(KEYS[:, 1:], [(0, 0), (2, 1), (0, 0)])),
    ),
}
SHAPES = {
    "zero": [0],
    "one": [1],
    "end": [99],
    "wide": [2, 2, 25, 4],
    "flat": [4, 25, 4],
    "at": [24, 3, 7],
}


def config_of(folder, nodes):
    text = f"""(float[2,24,4] past, float[2,1,4] new, float[2,1,4] q) => (float y, float k) {{
        k = Concat<axis=1>(past, new) {nodes} }}"""
    shapes = {name: np.array(x) for name, x in (SHAPES | {"pads": [0, 2, 0, 0, 1, 0]}).items()}
    workload = {"file": str(saved(folder, text, **shapes)), "resident": ["arg0"]}
    return {"workload": workload, "target": "tiny", "objective": "device"}


@pytest.mark.parametrize("case", CONSUMERS)
def test_a_call_neither_copies_nor_scatters_the_cache(tmp_path, case):
    nodes, expected = CONSUMERS[case]
    config = config_of(tmp_path, nodes)
    compiled = autosched.compile(config)
    compiled(PAST, -NEW, -QUERY)
    assert_same(compiled(PAST, NEW, QUERY), {"result0": expected, "result1": KEYS})
    function = lowered(load_workload(load_config(config)).function)
    assert moved_in_each_call(function) == {}
    readers = [op for op in function.body.block.ops if op.name in ("memref.copy", ScatterOp.name)]
    readers = [op for op in readers if name_of(origin_of(op.operands[0])) == "%past"]
    assert readers and all(SETUP in op.attributes for op in readers)


def test_a_tuned_cache_is_set_up_once_and_exported(tmp_path):
    config = config_of(tmp_path, CONSUMERS["attention"][0])
    config |= {"space": {"allow": [], "units": {"dpu": 2, "tasklet": 1}}}
    summary = autosched.tune(config, out=tmp_path / "run", trials=1, report=False).summary
    assert summary["best"]["verified"] and summary["not_resident"] == {}
    assert summary["best"]["device_breakdown"]["setup_s"] > 0
    layers = summary["layers"]
    assert sum(x["device_s"] for x in layers) == pytest.approx(summary["best"]["device_s"])
    assert {node for layer in layers for node in layer["nodes"]} == {"t", "s", "y"}
    folder = autosched.export(tmp_path / "run", tmp_path / "c", check=True)
    assert "for s (MatMul)" in (folder / "host.c").read_text()


def test_a_cache_that_cannot_stay_is_named_with_the_reason(tmp_path):
    function = load_workload(load_config(config_of(tmp_path, "y = Gather<axis=1>(k, at)"))).function
    assert "copies it into %k" in moved_in_each_call(lowered(function))["arg0"]


def test_preparing_the_cache_is_no_part_of_a_calls_price(tmp_path):
    nodes = "u = Unsqueeze(k, zero) t = Transpose<perm=[0,1,3,2]>(u) y = MatMul(q, t)"
    assert_priced_alike(load_workload(load_config(config_of(tmp_path, nodes))).function)


@pytest.mark.parametrize(
    ("nodes", "is_summed"),
    [
        ("t = Transpose<perm=[0,2,1]>(past) y = MatMul(q, t)", False),
        ("u = Unsqueeze(past, zero) y = ReduceMax<axes=[2]>(u)", True),
        ('p = Slice(k, zero, at0, one) y = Einsum<equation="hqd,htd->hd">(q, p)', True),
    ],
)
def test_a_cache_is_written_even_where_only_its_past_is_read(tmp_path, nodes, is_summed):
    config = config_of(tmp_path, f"at0 = Constant<value_ints=[24]>() {nodes}")
    assert cache_of(load_workload(load_config(config)).function.args[0]) == Cache(1, 24, is_summed)
