"""The Optuna study of a run, kept in a journal that one process writes."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import optuna
from optuna.storages import JournalStorage
from optuna.storages.journal import BaseJournalBackend
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from autosched.errors import InputError
from autosched.files import cause
from autosched.store.trial import Candidate, Measurement, Trial

STUDY_NAME = "autosched"
FORMAT = 1

_DAMAGE = (ValueError, KeyError, TypeError, AssertionError, IndexError, AttributeError)


class _Log(BaseJournalBackend):
    """The format of Optuna's file backend, with one write for a trial and not one for each call."""

    def __init__(self, path: Path) -> None:
        self._path, self._unwritten = path, list[dict[str, Any]]()
        content = path.read_bytes() if path.exists() else b""
        if not content.startswith(b'{"op_code"'[: len(content)]):
            raise InputError(f"{path}: this is not an Optuna journal; choose another --out")
        self._size = content.rfind(b"\n") + 1  # What follows is a torn line.
        self._logs = [json.loads(line) for line in content[: self._size].splitlines()]

    def clear(self) -> None:
        """The file is emptied at the next flush."""
        self._size, self._logs, self._unwritten = 0, [], []

    def read_logs(self, log_number_from: int) -> Iterable[dict[str, Any]]:
        return self._logs[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self._logs += logs
        self._unwritten += logs

    def flush(self) -> None:
        lines = "".join(json.dumps(log, separators=(",", ":")) + "\n" for log in self._unwritten)
        try:
            with self._path.open("ab") as file:
                file.truncate(self._size)
                file.write(lines.encode())
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise OSError(
                f"{self._path}: cannot write it: {cause(error)}; "
                "the same command resumes from the trials that it holds"
            ) from None
        self._size, self._unwritten = self._size + len(lines), []


def _open(path: Path, log: _Log, directions: int) -> tuple[optuna.Study, list[Trial]]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        storage = JournalStorage(log)
        if not storage.get_all_studies():
            optuna.create_study(
                storage=storage,
                study_name=STUDY_NAME,
                directions=[StudyDirection.MINIMIZE] * directions,
            )
        sampler = optuna.samplers.RandomSampler()
        study = optuna.load_study(storage=storage, study_name=STUDY_NAME, sampler=sampler)
        if study.user_attrs.get("identity", {}).get("format", FORMAT) > FORMAT:
            raise InputError(f"{path}: a later version of autosched wrote this run")
        frozen = study.get_trials(deepcopy=False)
        return study, [_trial_of(trial) for trial in frozen if "record" in trial.user_attrs]
    finally:
        optuna.logging.set_verbosity(verbosity)


def _trial_of(frozen: FrozenTrial) -> Trial:
    record = frozen.user_attrs["record"]
    return Trial(
        frozen.number,
        Candidate(**record["candidate"]),
        Measurement(**record["measurement"]),
        record["task"],
        record["values"] and tuple(record["values"]),
    )


def read_trials(path: Path) -> list[Trial]:
    """The measured trials of a journal, which is left as it is."""
    try:
        return _open(path, _Log(path), 1)[1]
    except _DAMAGE as error:
        raise InputError(f"{path}: the study is damaged ({error})") from None


class Journal:
    """The caller holds the folder's lock. What an interrupted run left behind is cleared."""

    def __init__(self, path: Path, identity: Mapping[str, str], directions: int = 1) -> None:
        """`identity` is what must stay the same for times to be comparable."""
        try:
            self._log = _Log(path)
            self.study, self.trials = _open(path, self._log, directions)
        except _DAMAGE as error:
            raise InputError(
                f"{path}: the study is damaged ({error}); choose another --out"
            ) from None
        self._path, self._identity, self._directions = path, identity, directions
        stored = self.study.user_attrs.get("identity", {})
        changed = [key for key, value in identity.items() if stored.get(key, value) != value]
        if changed == ["command"] and self.has_only_failures:
            self.start_again()
        elif changed:
            raise InputError(
                f"{path.parent}: this folder holds a run of another {changed[0]}, and is left "
                "as it is; choose another folder with --out"
            )
        elif not stored:
            self.study.set_user_attr("identity", {"format": FORMAT, **identity})
        for _ in self.study.get_trials(deepcopy=False, states=[TrialState.WAITING]):
            self.study.ask()
        for left in self.study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            self._finish(left.number, left.user_attrs.get("record", {}).get("values"))
        self._log.flush()

    @property
    def has_only_failures(self) -> bool:
        """Whether no trial gave a time, nor a wrong result that is worth a report."""
        return all(trial.measurement.state in ("failed", "timeout") for trial in self.trials)

    def start_again(self) -> None:
        self._log.clear()
        self.study, self.trials = _open(self._path, self._log, self._directions)
        self.study.set_user_attr("identity", {"format": FORMAT, **self._identity})

    def others(self, key: str, value: str) -> list[str]:
        """Note what times are now taken with, and give what else they were taken with."""
        known: list[str] = [] if self.has_only_failures else self.study.user_attrs.get(key, [])
        if value not in known:
            self.study.set_user_attr(key, [*known, value])
        return [other for other in known if other != value]

    def record(self, asked: optuna.Trial, trial: Trial) -> None:
        record = {
            "candidate": vars(trial.candidate),
            "measurement": vars(trial.measurement),
            "task": trial.task,
            "values": trial.values,
        }
        asked.set_user_attr("record", record)
        self._finish(asked.number, trial.values)
        self._log.flush()
        self.trials.append(trial)

    def _finish(self, number: int, values: tuple[float, ...] | None) -> None:
        state = TrialState.FAIL if values is None else TrialState.COMPLETE
        # A sampler that has run out calls `Study.stop`, which only `Study.optimize` allows.
        with suppress(RuntimeError):
            self.study.tell(number, values, state)
