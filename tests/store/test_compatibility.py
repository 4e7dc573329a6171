"""The folders that an earlier release stored still open, report and resume."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.plots import gallery
from autosched.store.stored_run import read_run

STORED = Path(__file__).parents[1] / "stored"
RUNS = ["wall", "device", "both", "command", "model", "softmax", "derived", "calibrated"]


@pytest.fixture
def project(tmp_path):
    copy = Path(shutil.copytree(STORED, tmp_path / "project"))
    for path in copy.rglob("*.yaml"):
        path.write_text(path.read_text().replace("/gone/project", str(copy)))
    return copy


def trials_in(folder):
    with (folder / "trials.csv").open() as file:
        return [(row["number"], row["schedule"]) for row in csv.DictReader(file)]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_with_every_trial_in_its_place(project, name):
    folder = project / "results" / name
    before = trials_in(folder)
    config = project / f"{name}.yaml"
    result = autosched.tune(config, out=folder, trials=len(before) + 1, sampler="random")
    assert trials_in(folder)[:-1] == before
    assert result.summary["best"]["verified"]


@pytest.mark.parametrize("name", ["command", "derived"])
def test_a_run_resumes_from_its_own_config(project, name):
    folder = project / "results" / name
    before = trials_in(folder)
    assert autosched.tune(folder / "config.yaml").summary["best"]["verified"]
    assert trials_in(folder) == before


@pytest.mark.parametrize("name", RUNS)
def test_a_run_opens_and_has_a_page(project, name, monkeypatch):
    folder = project / "results" / name
    run = read_run(folder)
    assert run.is_finished and len(run.trials) == len(trials_in(folder))
    drawn = []  # Rendering is slow, so the pictures are only prepared.
    monkeypatch.setattr(
        gallery, "of_run", lambda *given, of_run=gallery.of_run: drawn.extend(of_run(*given)) or []
    )
    assert "cnm.compute" in autosched.report(folder).read_text() and drawn


@pytest.mark.parametrize("name", ["device", "model", "softmax"])
def test_stored_scripts_still_apply(project, name):
    config, folder = project / f"{name}.yaml", project / "results" / name
    workload = load_workload(load_config(config))
    inputs = workload.oracle(0).inputs[: len(workload.function.args) - len(workload.constants)]
    expected = autosched.run(config, inputs)["result0"]
    found = [autosched.run(folder / file, inputs) for file in ("scheduled.mlir", "lowered.mlir")]
    found.append(autosched.run(folder / "program.mlir", inputs, schedule=folder / "schedule.mlir"))
    for trial in read_run(folder).trials[:2]:
        schedule = autosched.Schedule.parse(trial.candidate.script)
        found.append(autosched.run(config, inputs, schedule=schedule))
    for outputs in found:
        np.testing.assert_allclose(outputs["result0"], expected, atol=1e-4 * abs(expected).max())


def test_a_sweep_resumes_and_reports(project, monkeypatch):
    monkeypatch.setattr(gallery, "of_sweep", lambda *_: [])
    folder = project / "results" / "sweep"
    before = {cell.name: trials_in(cell) for cell in folder.glob("dpu.*")}
    for source in (folder / "sweep.yaml", project / "sweep.yaml"):
        found = autosched.sweep(source, out=folder)
        assert [cell["state"] for cell in found.cells] == ["complete", "complete"]
    assert {cell.name: trials_in(cell) for cell in folder.glob("dpu.*")} == before
    assert "dpu.count" in (folder / "report.html").read_text()
