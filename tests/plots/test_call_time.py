"""What a user sees of a model whose equal layers exceed the device."""

import json
import shutil

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import autosched
from autosched import InputError, plot
from autosched.cli.display import outcome

BLOCKS, WIDTH = 6, 512
WEIGHT_BYTES = WIDTH * WIDTH * 2


def config(folder, memory):
    nodes, weights, rng = [], [], np.random.default_rng(0)
    for n in range(BLOCKS):
        values = rng.normal(size=(WIDTH, WIDTH)).astype(np.float16)
        weights.append(numpy_helper.from_array(values, f"w{n}"))
        nodes.append(helper.make_node("MatMul", [f"x{n}", f"w{n}"], [f"x{n + 1}"], f"<b>.{n}.$fc"))
    first, last = (
        [helper.make_tensor_value_info(f"x{n}", TensorProto.FLOAT16, [1, WIDTH])]
        for n in (0, BLOCKS)
    )
    onnx.save(
        helper.make_model(helper.make_graph(nodes, "g", first, last, weights)), folder / "m.onnx"
    )
    return {
        "workload": {"file": str(folder / "m.onnx")},
        "target": {"base": "tiny", "dpu": {"memory": memory}},
        "objective": "device",
        "verify": False,
    }


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    return autosched.tune(config(folder, "512KiB"), out=folder / "run", trials=4, report=False)


def test_tune_says_that_it_does_not_fit_and_where_the_device_loses(result):
    memory = result.summary["memory"]
    assert (memory["wanted_bytes"], memory["capacity_bytes"]) == (BLOCKS * WEIGHT_BYTES, 2 << 20)
    assert memory["resident_bytes"] == len(result.summary["constants"]["resident"]) * WEIGHT_BYTES
    text = outcome(result)
    assert text.startswith("The program does not fit one device") and "take 3 MiB" in text
    assert "The device loses" in text and "<b>.0.$fc etc. (MatMul)" in text
    assert "than the baseline" not in text and "space of" not in text


def test_the_bars_add_up_to_the_call_and_to_the_host_alone(result):
    bars = {x.get_label(): x.datavalues / 1e3 for x in plot.call_time(result.folder).containers}
    host = bars.pop("the host alone")
    assert {"transfers", "launches", "kernels"} <= bars.keys()
    whole, *tasks = sum(bars.values())
    assert [whole, sum(tasks)] == pytest.approx([result.summary["best"]["device_s"]] * 2)
    assert host[0] == pytest.approx(result.summary["host_only_s"])


def test_the_page_of_a_run_without_the_newer_keys_opens_with_the_picture(result, tmp_path):
    folder = shutil.copytree(result.folder, tmp_path / "run")
    stored = json.loads((folder / "result.json").read_text())
    for row in (*stored["layers"], *stored["tasks"]):
        row.pop("parts", None)
        row.pop("host_only_s", None)
    (folder / "result.json").write_text(json.dumps(stored))
    page = autosched.report(folder, format="svg").read_text()
    assert (
        page.index("does not fit") < page.index("Where the time of one call") < page.index("<h2>")
    )
    assert "&lt;b&gt;.0.$fc" in page and "<b>" not in page


def test_a_device_too_small_for_any_schedule_gives_both_sizes(tmp_path):
    with pytest.raises(InputError, match=r"does not fit one device.* 3 MiB.* holds 256 B"):
        autosched.tune(config(tmp_path, "64B"), out=tmp_path / "run", trials=1)
