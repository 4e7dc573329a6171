import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

import autosched
from autosched.search.surrogate import Surrogate
from autosched.store.journal import read_trials

GEMV = {
    "workload": {"einsum": "ik,k->i", "sizes": {"i": 8, "k": 4}},
    "target": "tiny",
    "objective": "device",
    "verify": False,
}


def optuna_trials(folder):
    storage = JournalStorage(JournalFileBackend(str(folder / "study.log")))
    return optuna.load_study(study_name=None, storage=storage).trials


def test_an_auto_study_shows_real_factors_and_needs_no_surrogate(tmp_path, monkeypatch):
    monkeypatch.delattr(Surrogate, "ranking")
    autosched.tune(GEMV, out=tmp_path, trials=2, sampler="tpe")
    autosched.tune(GEMV, out=tmp_path, trials=5)
    points = [trial.candidate.parameters for trial in read_trials(tmp_path / "study.log")]
    assert [trial.params for trial in optuna_trials(tmp_path)] == points and len(points) == 5


def test_a_sampler_is_told_the_points_that_were_measured(tmp_path):
    class Stubborn(optuna.samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            self.study = study
            return 0

    sampler = Stubborn()
    autosched.tune(GEMV, out=tmp_path, trials=2)
    autosched.tune(GEMV, out=tmp_path, trials=6, sampler=sampler)
    told = [trial.params for trial in sampler.study.trials if trial.values]
    assert told == [trial.params for trial in optuna_trials(tmp_path)]
    assert len({tuple(params.items()) for params in told}) == 6
    assert all(type(index) is int for params in told for index in params.values())
