import json

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import autosched
from autosched import InputError, Schedule, VerificationError
from autosched.backend.executable import Executable
from autosched.store.folder import open_run
from tests.handwritten import FOLDER, handwritten
from tests.harness import assert_same, contents, csv_rows

GEMV = {"workload": {"einsum": "ik,k->i", "sizes": {"i": 30, "k": 64}}, "target": "tiny"}
TIMED = GEMV | {"objective": "wall"}


def rows(folder):
    return csv_rows(folder / "trials.csv")


def test_the_run_folder_keeps_the_contract(tmp_path, pictures):
    result = autosched.tune(TIMED, out=tmp_path, trials=4)
    summary = json.loads((tmp_path / "result.json").read_text())
    assert summary == result.summary
    assert summary["trials"] == {"measured": 4, "failed": 0}
    assert summary["best"]["verified"] and summary["best"]["occupancy"] >= 0.75
    low, high = summary["best"]["wall_interval_s"]
    assert low <= summary["best"]["wall_s"] <= min(high, summary["baseline"]["wall_s"])
    assert summary["baseline"]["wall_s"] not in [float(row["wall_s"]) for row in rows(tmp_path)]
    assert summary["baseline"]["device_s"] == float(rows(tmp_path)[0]["device_s"])
    assert list(rows(tmp_path)[0])[:6] == [
        "number",
        "schedule",
        "state",
        "wall_s",
        "device_s",
        "occupancy",
    ]
    assert (tmp_path / "plots/convergence.png").read_bytes().startswith(b"\x89PNG")
    storage = JournalStorage(JournalFileBackend(str(tmp_path / "study.log")))
    fastest = min(float(row["wall_s"]) for row in rows(tmp_path))
    assert optuna.load_study(study_name=None, storage=storage).best_value == fastest
    applied = autosched.apply(tmp_path / "program.mlir", tmp_path / "schedule.mlir")
    assert applied.count("\n") == (tmp_path / "scheduled.mlir").read_text().count("\n")
    a, x = np.arange(30 * 64, dtype=np.int32).reshape(30, 64), np.arange(64, dtype=np.int32)
    for name in ("config.yaml", "program.mlir", "scheduled.mlir", "lowered.mlir"):
        assert_same(autosched.run(tmp_path / name, [a, x]), {"result0": a @ x})


def test_a_resumed_run_keeps_its_trials_and_repeats_none(tmp_path):
    autosched.tune(TIMED, out=tmp_path, trials=3)
    earlier = rows(tmp_path)
    storage = JournalStorage(JournalFileBackend(str(tmp_path / "study.log")))
    optuna.load_study(study_name=None, storage=storage).ask()
    with (tmp_path / "study.log").open("a") as journal:
        journal.write('{"op_code": 4, "work')
    (tmp_path / "study.log.lock").touch()
    autosched.tune(tmp_path / "config.yaml", trials=13)
    assert [row["wall_s"] for row in rows(tmp_path)[:3]] == [row["wall_s"] for row in earlier]
    assert len({row["schedule"] for row in rows(tmp_path)}) == 13


@pytest.mark.parametrize("sampler", ["auto", "random", "exhaustive"])
def test_a_small_space_ends_when_it_is_exhausted(tmp_path, sampler):
    config = {"workload": {"einsum": "i->i", "sizes": {"i": 2}}, "search": {"sampler": sampler}}
    summary = autosched.tune(config, out=tmp_path, objective="wall").summary
    assert summary["trials"]["measured"] == summary["space_size"] == 2


def test_a_scalar_tunes(tmp_path):
    summary = autosched.tune({"workload": {"einsum": ",->"}}, out=tmp_path).summary
    assert (summary["space_size"], summary["best"]["verified"]) == (1, True)


@pytest.mark.parametrize("change", [{"workload.sizes.i": 31}, {"target.dpu.count": 2}])
def test_another_run_is_never_overwritten(tmp_path, change):
    autosched.tune(GEMV, out=tmp_path, trials=1)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="holds a run of another"):
        autosched.tune(GEMV, out=tmp_path, overrides=change)
    assert contents(tmp_path) == before


def test_foreign_and_busy_folders_are_refused(tmp_path):
    (tmp_path / "config.yaml").write_text("mine")
    with pytest.raises(InputError, match="not a run folder"):
        autosched.tune(GEMV, out=tmp_path)
    with open_run(tmp_path / "run"), pytest.raises(InputError, match="another autosched"):
        autosched.tune(GEMV, out=tmp_path / "run")


def test_a_wrong_candidate_is_reported_and_never_wins(tmp_path, monkeypatch, caplog):
    call = Executable.__call__
    monkeypatch.setattr(Executable, "__call__", lambda *a: {"result0": call(*a)["result0"] + 1})
    with pytest.raises(VerificationError):
        autosched.tune(GEMV, out=tmp_path, trials=2)
    assert "its result is wrong" in caplog.text and "transform.sequence" in caplog.text
    monkeypatch.undo()
    summary = autosched.tune(GEMV, out=tmp_path, trials=3).summary
    assert [row["state"] for row in rows(tmp_path)] == ["mismatch", "mismatch", "complete"]
    assert summary["best"]["trial"] == 2


def test_an_interrupted_run_writes_the_best_so_far(tmp_path):
    def interrupt(done, *_):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        autosched.tune(GEMV, out=tmp_path, progress=interrupt)
    assert json.loads((tmp_path / "result.json").read_text())["trials"]["measured"] == 2


def test_timeouts_end_the_search_and_fail_a_trial(tmp_path):
    summary = autosched.tune(TIMED, out=tmp_path / "a", overrides={"search.timeout": 1e-9}).summary
    assert summary["trials"]["measured"] == 1
    with pytest.raises(VerificationError):
        autosched.tune(GEMV, out=tmp_path / "b", trials=1, overrides={"search.trial_timeout": 1e-9})
    assert rows(tmp_path / "b")[0]["state"] == "timeout"


def test_jobs_measure_in_other_processes(tmp_path):
    summary = autosched.tune(GEMV, out=tmp_path, trials=3, jobs=2).summary
    assert summary["trials"] == {"measured": 3, "failed": 0}


def test_with_no_trials_a_run_only_compares(tmp_path):
    (tmp_path / "mine.mlir").write_text(str(Schedule().expand_dim(0, 2).peel_right()))
    config = GEMV | {"compare": {"mine": str(tmp_path / "mine.mlir")}}
    summary = autosched.tune(config, out=tmp_path / "run", trials=0).summary
    mine = summary["compare"]["mine"]
    assert (summary["best"], mine["verified"], mine["occupancy"]) == (None, True, 2 / 16)
    assert "use stage" in mine["problem"]


def test_a_handwritten_program_is_measured_as_it_stands_and_tuned_anew(tmp_path):
    path, program = FOLDER / "row_sums.mlir", handwritten("row_sums")
    config = {"workload": {"file": str(path), "resident": ["arg0"]}, "target": "tiny"}
    result = autosched.tune(config, out=tmp_path, trials=3)
    assert result.summary["compare"]["as written"]["occupancy"] == 4 / 16
    assert result.summary["best"]["occupancy"] >= 0.75 and result.summary["best"]["setup_s"] > 0
    assert_same(autosched.run(path, program.inputs, schedule=result.schedule), program.outputs)
