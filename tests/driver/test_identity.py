"""A stored run survives our changes to built-in targets, spaces and the device model."""

import copy
import shutil

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

import autosched
from autosched.config.presets import present_presets
from autosched.cost import prediction
from autosched.cost.prediction import predict
from autosched.driver import identity
from autosched.plots import gallery
from autosched.store.journal import read_trials
from tests.harness import STORED

GEMV = {
    "workload": {"einsum": "ik,k->i", "sizes": {"i": 32, "k": 16}},
    "target": {"base": "tiny", "dpu": {"memory": "2MiB"}},
    "objective": "device",
    "search": {"trials": 4, "sampler": "random"},
}


@pytest.fixture
def release(monkeypatch):
    """Change a built-in target or space, as a later release might."""

    def change(kind, name, edit):
        data = copy.deepcopy(present_presets()[kind][name])
        edit(data)
        monkeypatch.setitem(present_presets()[kind], name, data)

    return change


def slow_clock(target):
    target["costs"]["clock_mhz"] = "1"


def one_tasklet(target):
    target["hierarchy"][-1]["count"] = "1"


def journal_of(folder):
    return read_trials(folder / "study.log")


def test_changed_constants_price_every_trial_again(tmp_path, release, caplog):
    autosched.tune(GEMV, out=tmp_path)
    before = journal_of(tmp_path)
    release("target", "upmem-rank", slow_clock)
    best = autosched.tune(GEMV, out=tmp_path).summary["best"]
    after = journal_of(tmp_path)
    assert [(t.number, t.candidate) for t in after] == [(t.number, t.candidate) for t in before]
    assert all(new.values[0] > 2 * old.values[0] for new, old in zip(after, before, strict=True))
    storage = JournalStorage(JournalFileBackend(str(tmp_path / "study.log")))
    assert optuna.load_study(study_name=None, storage=storage).best_value == best["device_s"]
    autosched.tune(GEMV, out=tmp_path)
    assert caplog.text.count("priced again") == 1


def test_a_new_model_version_prices_again_and_keeps_wall_times(tmp_path, monkeypatch):
    autosched.tune(GEMV, out=tmp_path, objective="wall", trials=1)
    (before,) = journal_of(tmp_path)
    monkeypatch.setattr(identity, "MODEL_VERSION", identity.MODEL_VERSION + 1)
    monkeypatch.setattr(prediction, "predict", lambda *given: (7.0, predict(*given)[1]))
    autosched.tune(GEMV, out=tmp_path, objective="wall", trials=1)
    (after,) = journal_of(tmp_path)
    assert (after.measurement.device_s, after.values) == (7.0, before.values)


def test_a_trial_that_no_longer_fits_stays_and_cannot_win(tmp_path, release, monkeypatch):
    autosched.tune(GEMV, out=tmp_path, trials=1)
    release("target", "tiny", one_tasklet)
    result = autosched.tune(GEMV, out=tmp_path, trials=1)
    (trial,) = journal_of(tmp_path)
    assert trial.measurement.state == "unfit" and "no longer fits" in trial.measurement.problem
    assert result.summary["best"]["trial"] is None and result.summary["best"]["verified"]
    assert result.description["computes"]["op0"]["units"]["tasklet"] == 1
    monkeypatch.undo()
    assert autosched.tune(GEMV, out=tmp_path, trials=1).summary["best"]["trial"] == 0


def test_trials_outlive_their_space(tmp_path, release):
    autosched.tune(GEMV, out=tmp_path)
    before = journal_of(tmp_path)
    release("space", "default", lambda space: space.update(allow=[], units={"dpu": ["1"]}))
    best = autosched.tune(GEMV, out=tmp_path, trials=5).summary["best"]
    after = journal_of(tmp_path)
    assert after[:4] == before and len(after) == 5
    assert best["device_s"] == min(trial.measurement.device_s for trial in after)


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"target.dpu.memory": "1MiB"}, "target"),
        ({"target.costs.launch_us": 1}, "device model"),
        ({"workload.operand_bits": 4}, "device model"),
        ({"space.factors": "pow2"}, "space"),
    ],
)
def test_the_users_own_change_is_refused_even_beside_ours(tmp_path, release, change, what):
    autosched.tune(GEMV, out=tmp_path, trials=1, overrides={"verify": False})
    release("target", "upmem-rank", slow_clock)
    release("space", "default", lambda space: space.update(allow=["pad"]))
    with pytest.raises(autosched.InputError, match=f"another {what}"):
        autosched.tune(GEMV, out=tmp_path, overrides=change)


def test_a_sweep_of_the_first_release_is_priced_again(tmp_path, release, monkeypatch, caplog):
    monkeypatch.setattr(gallery, "of_sweep", lambda *_: [])
    shutil.copytree(STORED / "results/sweep", tmp_path / "sweep")
    release("target", "upmem-rank", slow_clock)
    cells = autosched.sweep(STORED / "sweep.yaml", out=tmp_path / "sweep").cells
    assert [(cell["state"], cell["trials"]) for cell in cells] == [("complete", 3)] * 2
    for cell in cells:
        before = journal_of(STORED / "results/sweep" / cell["cell"])
        assert cell["device_s"] > 2 * min(trial.measurement.device_s for trial in before)
    assert "priced again" in caplog.text
