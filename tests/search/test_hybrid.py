"""The search chooses a side for each op."""

import pytest

import autosched
from autosched.errors import InputError

PROGRAM = """
from autosched import builder as b

def program():
    w, x = b.tensor([{rows}, 2048], "i32"), b.tensor([2048], "i32")
    y = b.cast(w @ x, "f32")
    return b.exp(y / b.sum(y, 0))
"""
SLOW_HOST = {"base": "upmem-rank", "costs": {"host_cores": 1, "host_i32_gops": 0.05}}


def tuned(folder, space, rows=4096):
    folder.mkdir()
    (folder / "p.py").write_text(PROGRAM.format(rows=rows))
    workload = {"python": f"{folder / 'p.py'}:program", "resident": ["arg0"]}
    config = {"workload": workload, "objective": "device", "target": SLOW_HOST, "space": space}
    return autosched.tune(config | {"verify": rows < 100}, out=folder / "run").summary


def test_each_op_goes_where_it_is_faster(tmp_path):
    hybrid, device = tuned(tmp_path / "hybrid", "hybrid"), tuned(tmp_path / "device", "default")
    assert hybrid["best"]["device_s"] < min(device["best"]["device_s"], hybrid["host_only_s"])
    assert "op0" not in hybrid["best"]["on_host"] != []
    assert (device["best"]["on_host"], device["bound_s"]) == ([], hybrid["bound_s"])
    assert hybrid["bound_s"] <= hybrid["best"]["device_s"]


def test_a_small_program_stays_on_the_host_unless_it_is_pinned(tmp_path):
    free = tuned(tmp_path / "free", "hybrid", rows=2)
    assert 0.99 * free["host_only_s"] < free["best"]["device_s"] <= free["host_only_s"]
    assert (free["optimal"], free["best"]["limited_by"]) == (True, "host")
    pinned = tuned(tmp_path / "pinned", {"base": "hybrid", "pin": {"op1": "Device"}}, rows=2)
    assert pinned["best"]["on_host"] == ["op0", "op2", "op3", "op4"]
    assert pinned["best"]["verified"]
    assert tuned(tmp_path / "one", {"pin": {"op2": "host"}}, rows=2)["best"]["on_host"] == ["op2"]
    with pytest.raises(InputError, match=r"space\.pin\.op99: the program has no such op"):
        tuned(tmp_path / "typo", {"pin": {"op99": "host"}})


@pytest.mark.parametrize("sampler", ["auto", "tpe"])
def test_the_host_wins_even_if_no_trial_reaches_it(tmp_path, sampler):
    workload = {"einsum": "ik,k->i", "sizes": {"i": 8, "k": 512}}
    config = {"workload": workload, "space": "hybrid", "search": {"trials": 1, "sampler": sampler}}
    summary = autosched.tune(config, out=tmp_path, objective="device").summary
    assert summary["best"]["device_s"] == pytest.approx(summary["host_only_s"])
    assert summary["best"]["on_host"] == ["op0"] and summary["best"]["verified"]
