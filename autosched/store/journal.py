"""The Optuna study of a run, kept in a journal that one process writes."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.trial import TrialState

from autosched.errors import InputError
from autosched.store.trial import Candidate, Measurement, Trial

STUDY_NAME = "autosched"
FORMAT = 1


class Journal:
    """The caller holds the folder's lock. What an interrupted run left behind is cleared."""

    def __init__(self, path: Path, identity: Mapping[str, str]) -> None:
        """`identity` is what must stay the same for times to be comparable."""
        path.with_name(f"{path.name}.lock").unlink(missing_ok=True)
        if path.exists():
            _cut_torn_line(path)
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        try:
            backend = JournalFileBackend(str(path), JournalFileOpenLock(str(path)))
            storage = JournalStorage(backend)
            if not storage.get_all_studies():
                optuna.create_study(storage=storage, study_name=STUDY_NAME)
            self.study = optuna.load_study(storage=storage, study_name=STUDY_NAME)
        except (ValueError, KeyError, TypeError, AssertionError) as error:
            raise InputError(
                f"{path}: the study is damaged ({error}); choose another --out"
            ) from None
        finally:
            optuna.logging.set_verbosity(verbosity)
        self._check_identity(path, identity)
        for _ in self.study.get_trials(deepcopy=False, states=[TrialState.WAITING]):
            self.study.ask()
        for left in self.study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            record = left.user_attrs.get("record")
            self._finish(left.number, record and record["measurement"]["wall_s"])

    def _check_identity(self, path: Path, identity: Mapping[str, str]) -> None:
        stored = self.study.user_attrs.get("identity", {})
        if stored.get("format", FORMAT) > FORMAT:
            raise InputError(f"{path}: a later version of autosched wrote this run")
        for key, value in identity.items():
            if stored.get(key, value) != value:
                raise InputError(
                    f"{path.parent}: this folder holds a run of another {key}, and is left "
                    "as it is; choose another folder with --out"
                )
        if not stored:
            self.study.set_user_attr("identity", {"format": FORMAT, **identity})

    def trials(self) -> list[Trial]:
        """Those that were measured. One that was interrupted is not among them."""
        frozen = self.study.get_trials(deepcopy=False)
        records = [(t.number, t.user_attrs["record"]) for t in frozen if "record" in t.user_attrs]
        return [
            Trial(number, Candidate(**record["candidate"]), Measurement(**record["measurement"]))
            for number, record in records
        ]

    def record(self, asked: optuna.Trial, candidate: Candidate, measurement: Measurement) -> Trial:
        record = {"candidate": asdict(candidate), "measurement": asdict(measurement)}
        asked.set_user_attr("record", record)
        self._finish(asked.number, measurement.wall_s)
        return Trial(asked.number, candidate, measurement)

    def _finish(self, number: int, wall_s: float | None) -> None:
        self.study.tell(number, wall_s, TrialState.FAIL if wall_s is None else TrialState.COMPLETE)


def _cut_torn_line(path: Path) -> None:
    """Optuna cannot read a journal once something is appended to half a line."""
    with path.open("rb+") as file:
        content = file.read()
        if content and not content.startswith(b'{"op_code"'[: len(content)]):
            raise InputError(f"{path}: this is not an Optuna journal; choose another --out")
        if not content.endswith(b"\n"):
            file.truncate(content.rfind(b"\n") + 1)
