"""A search starts from the trials of earlier runs."""

import json
import shutil
from math import log

import pytest

import autosched
from autosched.errors import InputError


def gemv(rows, **search):
    workload = {"einsum": "ik,k->i", "sizes": {"i": rows, "k": 512}}
    return {"workload": workload, "verify": False, "search": search}


def prefers_seven_tasklets(files):
    compute = json.loads(files["params"].read_text())["computes"]["op0"]
    return 1 + abs(log(compute["units"]["tasklet"] / 7))


def test_an_earlier_winner_is_carried_to_another_size(tmp_path):
    options = {"objective": prefers_seven_tasklets}
    first = autosched.tune(gemv(4096, trials=12, sampler="random"), out=tmp_path / "a", **options)
    config = gemv(4000, trials=4, start_from=[str(tmp_path / "a")])
    second = autosched.tune(config, out=tmp_path / "b", **options).summary
    assert second["best"]["command_s"] <= first.summary["best"]["command_s"]
    assert second["best"]["command_s"] < second["baseline"]["command_s"]
    with pytest.raises(InputError, match=r"start_from.*expected the folder of a run"):
        autosched.tune(gemv(4000, start_from=str(tmp_path)), out=tmp_path / "c")
    assert not (tmp_path / "c").exists()


def test_a_run_resumes_when_the_one_it_started_from_is_gone(tmp_path, caplog):
    options = {"objective": "device", "report": False}
    autosched.tune(gemv(8, trials=1), out=tmp_path / "a", **options)
    config = gemv(16, start_from=str(tmp_path / "a"))
    autosched.tune(config, out=tmp_path / "b", trials=1, **options)
    shutil.rmtree(tmp_path / "a")
    resumed = autosched.tune(config, out=tmp_path / "b", trials=2, **options)
    assert resumed.summary["trials"]["measured"] == 2 and "is gone" in caplog.text
