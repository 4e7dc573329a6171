"""The folders that earlier versions stored still open, report, export and resume."""

import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.plots import gallery
from autosched.store.stored_run import read_run
from tests.harness import STORED, csv_rows

RUNS = ["wall", "device", "both", "command", "model", "softmax", "derived", "calibrated"]
RUNS += ["quantized", "fd7b002/quantized", "fd7b002/scan"]
MISREAD = ["fd7b002/mask", "fd7b002/resize"]


@pytest.fixture
def project(tmp_path):
    copy = Path(shutil.copytree(STORED, tmp_path / "project"))
    for path in copy.rglob("*.yaml"):
        path.write_text(path.read_text().replace("/gone/project", str(copy)))
    return copy


def folder_of(project, name):
    return (project / name).parent / "results" / Path(name).name


def trials_in(folder):
    return [(row["number"], row["schedule"]) for row in csv_rows(folder / "trials.csv")]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_with_every_trial_in_its_place(project, name):
    folder = folder_of(project, name)
    before = trials_in(folder)
    config = project / f"{name}.yaml"
    result = autosched.tune(config, out=folder, trials=len(before) + 1, sampler="random")
    assert trials_in(folder)[:-1] == before
    assert result.summary["best"]["verified"]


@pytest.mark.parametrize("name", ["command", "derived", "quantized", "fd7b002/scan"])
def test_a_run_resumes_from_its_own_config(project, name):
    folder = folder_of(project, name)
    before = trials_in(folder)
    assert autosched.tune(folder / "config.yaml").summary["best"]["verified"]
    assert trials_in(folder) == before


@pytest.mark.parametrize("name", RUNS + MISREAD)
def test_a_run_opens_and_has_a_page(project, name, monkeypatch):
    folder = folder_of(project, name)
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


@pytest.mark.parametrize("name", RUNS)
def test_a_run_exports_even_after_its_workload_has_changed(project, name):
    for path in (*project.glob("**/*.onnx"), project / "softmax.py", project / "fd7b002/scan.mlir"):
        path.write_text("something else")
    autosched.export(folder_of(project, name), project / "c", check=name.endswith("quantized"))
    assert "mram_read" in (project / "c" / "dpu.c").read_text()


def test_a_loose_script_of_the_first_release_applies_to_its_runs_program(project):
    config, folder = project / "quantized.yaml", folder_of(project, "quantized")
    workload = load_workload(load_config(config))
    inputs = workload.oracle(0).inputs[: len(workload.function.args) - len(workload.constants)]
    found = autosched.run(folder / "program.mlir", inputs, schedule=folder / "schedule.mlir")
    expected = autosched.run(config, inputs)["result0"]
    np.testing.assert_allclose(found["result0"], expected, atol=1e-4 * abs(expected).max())


@pytest.mark.parametrize("name", MISREAD)
def test_a_misread_run_is_neither_resumed_nor_exported(project, name):
    folder = folder_of(project, name)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for use in (
        lambda: autosched.tune(project / f"{name}.yaml", out=folder, trials=9),
        lambda: autosched.tune(folder / "config.yaml"),
        lambda: autosched.export(folder, project / "c"),
        lambda: autosched.compile(folder),
    ):
        with pytest.raises(autosched.InputError, match="misread"):
            use()
    assert {path: path.read_bytes() for path in before} == before
    assert not (project / "c").exists()


@pytest.mark.parametrize("name", ["quantized", "fd7b002/quantized"])
def test_an_edited_weight_is_refused(project, name):
    model = onnx.load(path := project / f"{name}.onnx")
    weights = max(model.graph.initializer, key=lambda tensor: np.prod(tensor.dims))
    weights.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weights) // 2, weights.name))
    onnx.save(model, path)
    with pytest.raises(autosched.InputError, match="workload"):
        autosched.tune(project / f"{name}.yaml", out=folder_of(project, name))


@pytest.mark.parametrize("version", ["", "fd7b002"])
def test_a_sweep_resumes_and_reports(project, monkeypatch, version):
    monkeypatch.setattr(gallery, "of_sweep", lambda *_: [])
    folder = (project := project / version) / "results" / "sweep"
    before = {cell.name: trials_in(cell) for cell in folder.glob("dpu.*")}
    for source in (folder / "sweep.yaml", project / "sweep.yaml"):
        found = autosched.sweep(source, out=folder)
        assert [cell["state"] for cell in found.cells] == ["complete", "complete"]
    assert {cell.name: trials_in(cell) for cell in folder.glob("dpu.*")} == before
    assert "dpu.count" in (folder / "report.html").read_text()
