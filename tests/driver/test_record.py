"""A run is its own record: it resumes from its `program.mlir`, and owns only its own folder."""

import json

import numpy as np
import pytest

import autosched
from autosched import InputError
from autosched.frontends import load
from tests.onnx_models import saved
from tests.store.test_compatibility import trials_in

TEXT = """func.func @f(%x: tensor<24x8xi32>) -> tensor<24x8xi32> {
  %y = arith.muli %x, %x : tensor<24x8xi32>
  %z = arith.addi %y, %x : tensor<24x8xi32>
  return %z : tensor<24x8xi32>
}"""


@pytest.fixture
def tune(tmp_path):
    (tmp_path / "f.mlir").write_text(TEXT)
    config = {
        "workload": {"file": str(tmp_path / "f.mlir")},
        "target": "tiny",
        "objective": "device",
    }
    return lambda trials: autosched.tune(
        config, out=tmp_path / "run", trials=trials, sampler="random", report=False
    )


def test_resuming_asks_no_front_end_and_has_the_same_space(tune, monkeypatch):
    first = tune(2)
    before = trials_in(first.folder)
    monkeypatch.setattr(load, "read_mlir", None)
    resumed = tune(4)
    assert trials_in(resumed.folder)[:2] == before
    assert resumed.summary["space_size"] == first.summary["space_size"]
    assert resumed.summary["baseline"]["device_s"] == first.summary["baseline"]["device_s"]


def test_an_edited_comment_is_the_same_workload_and_an_edited_op_is_not(tune, tmp_path):
    tune(1)
    (tmp_path / "f.mlir").write_text(f"// A note.\n{TEXT}")
    assert len(trials_in(tune(2).folder)) == 2
    (tmp_path / "f.mlir").write_text(TEXT.replace("addi", "subi"))
    with pytest.raises(InputError, match="workload"):
        tune(3)


def test_an_edited_record_is_not_exported_and_is_restored(tune, tmp_path):
    text = (path := tune(1).folder / "program.mlir").read_text()
    path.write_text(text.replace("addi", "subi"))
    with pytest.raises(InputError, match="has been changed since the run wrote it"):
        autosched.export(path.parent, tmp_path / "c")
    assert tune(2).summary["best"]["verified"] and path.read_text() == text


@pytest.mark.parametrize(
    "journal",
    [
        "",
        "my notes\n",
        json.dumps({"op_code": 0, "worker_id": "a", "study_name": "mine", "directions": [1]})
        + "\n",
    ],
)
def test_a_study_log_alone_makes_no_run_folder(tune, tmp_path, journal):
    files = {"study.log": journal, "config.yaml": "mine: 1"}
    (tmp_path / "run").mkdir()
    for name, text in files.items():
        (tmp_path / "run" / name).write_text(text)
    with pytest.raises(InputError):
        tune(1)
    assert {name: (tmp_path / "run" / name).read_text() for name in files} == files


def test_resuming_removes_the_drafts_of_a_kill_and_no_other_file(tune):
    folder = tune(1).folder
    drafts, own = (
        [folder / ".result.json.77.tmp", folder / ".trials.csv.8.tmp"],
        folder / ".notes.1.tmp",
    )
    for path in (*drafts, own):
        path.write_text("half")
    tune(1)
    assert own.exists() and not any(path.exists() for path in drafts)


def test_unsigned_inputs_that_were_stored_as_signed_bits_still_serve(tmp_path):
    model = saved(tmp_path, "(uint8[64] x, int8[64] s) => (int32[64] y) { y = Cast<to=6>(x) }")
    x, s = np.arange(137, 201, dtype=np.uint8), np.zeros(64, np.int8)
    np.savez(tmp_path / "x.npz", arg0=x, arg1=s)
    workload = {"file": str(model), "inputs": str(tmp_path / "x.npz")}
    config, out = {"workload": workload, "target": "tiny", "objective": "device"}, tmp_path / "run"
    autosched.tune(config, out=out, trials=1, report=False)
    np.savez(out / "run-inputs" / "arguments.npz", arg0=x.view(np.int8), arg1=s)
    model.unlink(), (tmp_path / "x.npz").unlink()
    assert autosched.tune(out / "config.yaml", trials=2, report=False).summary["best"]["verified"]
    assert autosched.compile(out)(x, s)["result0"].tolist() == x.tolist()
    with pytest.raises(InputError, match="arg1 has the dtype uint8"):
        autosched.compile(out)(x, x)
