"""The Optuna study of a run, kept in a journal that one process writes."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import RandomSampler
from optuna.storages import BaseStorage, JournalStorage
from optuna.storages.journal import BaseJournalBackend
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from pydantic import TypeAdapter, ValidationError

from autosched.errors import InputError, cause
from autosched.files import write_file
from autosched.store.identity import Identity
from autosched.store.schema import FORMAT, LaterVersion
from autosched.store.trial import Optimum, Parameters, Trial

STUDY_NAME = "autosched"

_DAMAGE = (ValueError, KeyError, TypeError, AssertionError, IndexError, AttributeError)
_RECORD, _OPTIMA = TypeAdapter(Trial), TypeAdapter(dict[str, Optimum])


class OptunaParameters(NamedTuple):
    """A point as Optuna sees it."""

    values: Parameters
    distributions: dict[str, BaseDistribution]


class _JournalFile(BaseJournalBackend):
    """The format of Optuna's file backend, with one write for a trial and not one for each call."""

    def __init__(self, path: Path, content: bytes = b"") -> None:
        """With no `content`, the first flush replaces the file in one step."""
        if not content.startswith(b'{"op_code"'[: len(content)]):
            raise InputError(f"{path}: this is not an Optuna journal; choose another --out")
        self._path, self._unwritten = path, list[dict[str, Any]]()
        self._size = content.rfind(b"\n") + 1  # What follows is a torn line.
        self._logs = [json.loads(line) for line in content[: self._size].splitlines()]
        self.has_content = len(self._logs) > 1
        """Whether it holds more than the creation of its study."""

    def read_logs(self, log_number_from: int) -> Iterable[dict[str, Any]]:
        return self._logs[log_number_from:]

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        self._logs += logs
        self._unwritten += logs

    def flush(self) -> None:
        lines = "".join(json.dumps(log, separators=(",", ":")) + "\n" for log in self._unwritten)
        try:
            if self._size:
                self._append(lines)
            else:
                write_file(self._path, lines)
        except OSError as error:
            raise OSError(
                f"{self._path}: cannot write it: {cause(error)}; "
                "the same command resumes from the trials that it holds"
            ) from None
        self._size, self._unwritten = self._size + len(lines), []

    def _append(self, lines: str) -> None:
        with self._path.open("ab") as file:
            file.truncate(self._size)
            file.write(lines.encode())
            file.flush()
            os.fsync(file.fileno())


def open_study(storage: BaseStorage | None, directions: int) -> optuna.Study:
    """Load or create the study, without Optuna's log messages. With no storage, it is in memory."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        if storage is not None and storage.get_all_studies():
            return optuna.load_study(
                storage=storage, study_name=STUDY_NAME, sampler=RandomSampler()
            )
        return optuna.create_study(
            storage=storage,
            study_name=STUDY_NAME,
            sampler=RandomSampler(),
            directions=[StudyDirection.MINIMIZE] * directions,
        )
    finally:
        optuna.logging.set_verbosity(verbosity)


def finished_trial(parameters: OptunaParameters, times: Sequence[float] | None) -> FrozenTrial:
    """Return a trial that can be added to a study. Without times it has failed."""
    return optuna.trial.create_trial(
        state=TrialState.FAIL if times is None else TrialState.COMPLETE,
        values=times,
        params=parameters.values,
        distributions=parameters.distributions,
    )


def _recorded(trial: Trial, parameters: OptunaParameters) -> FrozenTrial:
    frozen = finished_trial(parameters, trial.values)
    frozen.set_user_attr("record", _RECORD.dump_python(trial, mode="json", exclude={"number"}))
    return frozen


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {cause(error)}") from None
    except _DAMAGE as error:
        detail = error.errors()[0]["msg"] if isinstance(error, ValidationError) else error
        raise InputError(f"{path}: the study is damaged ({detail}); choose another --out") from None


def _identity_in(attributes: dict[str, Any], path: Path) -> Identity | None:
    if "identity" not in attributes:
        return None
    if attributes["identity"].get("format", FORMAT) > FORMAT:
        raise LaterVersion(f"{path}: a later version of autosched wrote this run")
    return Identity.model_validate(attributes["identity"])


def read_identity(path: Path) -> Identity | None:
    """Return a journal's identity without reading its trials. It follows the study's creation."""
    with _reading(path), path.open("rb") as file:
        for line in islice(file, 1, 2):
            if line.endswith(b"\n"):
                return _identity_in(json.loads(line).get("user_attr", {}), path)
    return None


def read_trials(path: Path) -> list[Trial]:
    """Return the measured trials of a journal, which is left as it is."""
    return Journal(path).trials


class Journal:
    """Opening one changes nothing. Whoever writes to it holds the folder's lock."""

    def __init__(self, path: Path, directions: int = 1) -> None:
        self._path, self._directions = path, directions
        with _reading(path):
            self._open(path.read_bytes() if path.exists() else b"")
            self.identity = _identity_in(self.study.user_attrs, path)
            if self.identity is None and self._file.has_content:
                raise InputError(f"{path}: this study is not autosched's; choose another --out")
            self.optima = _OPTIMA.validate_python(self.study.user_attrs.get("optima", {}))
            """What the exact search has found, for each task by its name."""
            self.trials = [
                _RECORD.validate_python({"number": frozen.number, **frozen.user_attrs["record"]})
                for frozen in self.study.get_trials(deepcopy=False)
                if "record" in frozen.user_attrs
            ]

    def _open(self, content: bytes = b"") -> None:
        self._file = _JournalFile(self._path, content)
        self.study = open_study(JournalStorage(self._file), self._directions)

    @property
    def all_failed(self) -> bool:
        """Whether no trial ever gave a time, nor a wrong result that is worth a report."""
        return all(trial.measurement.state in ("failed", "timeout") for trial in self.trials)

    @property
    def next_number(self) -> int:
        return len(self.study.get_trials(deepcopy=False))

    def start(self, identity: Identity) -> None:
        """Replace the journal by one with no trials."""
        self._begin(identity)
        self.trials, self.optima = [], {}
        self._file.flush()

    def _begin(self, identity: Identity) -> None:
        self._open()
        self.identity = identity
        self.study.set_user_attr("identity", identity.model_dump(by_alias=True, exclude_none=True))

    def update(
        self,
        identity: Identity,
        trials: Sequence[Trial],
        parameters_of: Callable[[Trial], OptunaParameters],
    ) -> None:
        """Restate the stored trials, each under its own number.

        Optuna cannot change a finished trial, so if anything differs the whole journal is
        replaced, in one step. That also ends the trials that an earlier release left running.
        """
        stored, attributes = self.study.get_trials(deepcopy=False), self.study.user_attrs
        restated = {trial.number: (trial, parameters_of(trial)) for trial in trials}
        if (identity, list(trials)) == (self.identity, self.trials) and all(
            old.state.is_finished()
            and (old.number not in restated or old.params == restated[old.number][1].values)
            for old in stored
        ):
            return
        self._begin(identity)
        self.optima = {}
        for key in attributes.keys() - {"identity", "optima"}:
            self.study.set_user_attr(key, attributes[key])
        for old in stored:
            if old.number in restated:
                new = _recorded(*restated[old.number])
            else:
                new = optuna.trial.create_trial(state=TrialState.FAIL)
            new.system_attrs = old.system_attrs
            if old.datetime_start and old.datetime_complete:
                new.datetime_start, new.datetime_complete = (
                    old.datetime_start,
                    old.datetime_complete,
                )
            self.study.add_trial(new)
        self.trials = list(trials)
        self._file.flush()

    def keep(self, optima: dict[str, Optimum]) -> None:
        """Record the exact search's results, which last until `update` has something to restate."""
        if optima != self.optima:
            self.optima = optima
            self.study.set_user_attr("optima", _OPTIMA.dump_python(optima, mode="json"))
            self._file.flush()

    def note(self, key: str, value: str) -> list[str]:
        """Record what times are now taken with, and return what else they were taken with."""
        known: list[str] = [] if self.all_failed else self.study.user_attrs.get(key, [])
        if value not in known:
            self.study.set_user_attr(key, [*known, value])
        return [other for other in known if other != value]

    def append(
        self,
        trial: Trial,
        parameters: OptunaParameters,
        started: datetime,
        sampler_state: dict[str, Any],
    ) -> None:
        """Put a trial on disk. `sampler_state` is what an Optuna sampler noted on it."""
        frozen = _recorded(trial, parameters)
        frozen.datetime_start, frozen.system_attrs = started, sampler_state
        self.study.add_trial(frozen)
        self._file.flush()
        self.trials.append(trial)
