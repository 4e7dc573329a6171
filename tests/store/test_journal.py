from datetime import datetime

import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalStorage

from autosched import InputError
from autosched.store.identity import Identity
from autosched.store.journal import Journal, OptunaParameters, read_identity
from autosched.store.trial import Candidate, Measurement, Trial

IDENTITY = Identity(workload="w", target="{}", space="{}", objective="wall")


def append(journal):
    candidate, measured = Candidate({}, "script", "steps"), Measurement("complete", wall_s=1.0)
    trial = Trial(journal.next_number, candidate, measured, values=(1.0,))
    journal.append(trial, OptunaParameters({}, {}), datetime.now(), {})


@pytest.fixture
def path(tmp_path):
    journal = Journal(path := tmp_path / "study.log")
    assert not path.exists()
    journal.start(IDENTITY)
    append(journal)
    return path


def test_a_trial_that_is_cut_anywhere_is_gone_and_the_journal_goes_on(path):
    before = path.read_bytes()
    append(Journal(path))
    after = path.read_bytes()
    for end in (*range(len(before), len(after), 97), len(after) - 1):
        path.write_bytes(after[:end])
        journal = Journal(path)
        assert len(journal.trials) == 1 and path.read_bytes() == after[:end]
        append(journal)
        assert [trial.number for trial in Journal(path).trials] == [0, 1]


@pytest.mark.parametrize("tail", ["no record\n", "no record\n{}\n", "[]\n"])
def test_damage_is_named_and_does_not_hide_the_identity(path, tail):
    path.write_text(path.read_text() + tail)
    with pytest.raises(InputError, match=r"study\.log: the study is damaged"):
        Journal(path)
    assert read_identity(path) == IDENTITY


def test_the_identity_is_found_wherever_it_stands(tmp_path):
    storage = JournalStorage(JournalFileBackend(str(path := tmp_path / "study.log")))
    study = optuna.create_study(storage=storage, study_name="autosched")
    study.set_user_attr("note", "first")
    assert read_identity(path) is None
    with pytest.raises(InputError, match="no journal of autosched's"):
        Journal(path)
    study.set_user_attr("identity", IDENTITY.model_dump(by_alias=True))
    assert read_identity(path) == IDENTITY


def test_a_computer_is_recorded_only_once_it_has_timed_a_trial(path):
    Journal(path).note("machines", "idle")
    journal = Journal(path)
    assert journal.note("machines", "busy") == []
    append(journal)
    assert Journal(path).note("machines", "new") == ["busy"]
