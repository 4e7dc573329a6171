"""A run folder can move, and resumes without the files that it was made from."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import autosched
from autosched.store.journal import read_trials
from tests.harness import STORED

CONFIG = """
workload: {python: "add.py:f", inputs: in.npz}
target: tiny
objective: device
compare: {mine: mine.mlir}
search: {trials: 1, sampler: random}
"""


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    (folder / "add.py").write_text(
        "from autosched import builder as b\ndef f():\n    x = b.tensor([16], 'i32')\n    return x + x\n"
    )
    np.savez(folder / "in.npz", arg0=np.arange(16, dtype=np.int32))
    (folder / "mine.mlir").write_text(str(autosched.Schedule()))
    (folder / "c.yaml").write_text(CONFIG)
    shutil.copy(STORED / "simulate", folder)
    return folder


def test_a_run_moves_with_its_project(project, tmp_path, caplog):
    autosched.tune(
        project / "c.yaml", overrides={"objective": {"command": ["./simulate", "{lowered}"]}}
    )
    assert str(tmp_path) not in (project / "runs/c/config.yaml").read_text()
    moved = project.rename(tmp_path / "moved")
    summary = autosched.tune(moved / "runs/c/config.yaml", trials=2).summary
    assert summary["trials"] == {"measured": 2, "failed": 0} and "is gone" not in caplog.text


def test_a_run_resumes_from_its_own_files(project, tmp_path):
    folder = autosched.tune(project / "c.yaml").folder.rename(tmp_path / "sent")
    shutil.rmtree(project)
    summary = autosched.tune(folder / "config.yaml", trials=2).summary
    assert summary["trials"]["measured"] == 2 and list(summary["compare"]) == ["mine"]
    assert summary["best"]["verified"]
    with pytest.raises(autosched.InputError, match=r"add\.py"):
        autosched.tune(folder / "config.yaml", overrides={"workload.sizes": {"i": 2}})


def test_a_stored_model_resumes_without_its_onnx_file(tmp_path):
    folder = Path(shutil.copytree(STORED / "results/model", tmp_path / "model"))
    before = [trial.candidate for trial in read_trials(folder / "study.log")]
    summary = autosched.tune(folder / "config.yaml").summary
    assert [trial.candidate for trial in read_trials(folder / "study.log")] == before
    assert summary["best"]["verified"] and summary["constants"]["resident"][0] == "w0"
