"""The Optuna study of a run, kept in a journal that one process writes."""

import os
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import RandomSampler
from optuna.storages import BaseStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from pydantic import TypeAdapter, ValidationError

from autosched.computer import scratch_prefix
from autosched.errors import InputError, cause
from autosched.files import write_file
from autosched.store.identity import Identity
from autosched.store.schema import FORMAT, LaterVersion
from autosched.store.trial import MEASURES, Cut, Optimum, Parameters, Trial

STUDY_NAME = "autosched"

_DAMAGE = (ValueError, KeyError, TypeError, AssertionError, IndexError, AttributeError)
_RECORD, _OPTIMA = TypeAdapter(Trial), TypeAdapter(dict[str, Optimum])
_CUT = TypeAdapter(Cut)


class OptunaParameters(NamedTuple):
    """A point as Optuna sees it."""

    values: Parameters
    distributions: dict[str, BaseDistribution]


class _NoLock(JournalFileOpenLock):
    """The folder is locked already. After a kill, Optuna's lock would stay for half a minute."""

    def acquire(self) -> bool:
        return True

    def release(self) -> None:
        pass


def _backend(path: Path) -> JournalFileBackend:
    return JournalFileBackend(os.path.abspath(path), _NoLock(str(path)))


class _SteppedBackend(JournalFileBackend):
    """Each query of its storage reads one more record, so that a reader can stop early."""

    is_at_end = False

    def read_logs(self, log_number_from: int) -> Generator[dict[str, Any], None, None]:
        records = list(islice(super().read_logs(log_number_from), 1))
        self.is_at_end = not records
        yield from records


def open_study(storage: BaseStorage | None, directions: int = 1) -> optuna.Study:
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


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(
            f"{path}: cannot write it: {cause(error)}; "
            "the same command resumes from the trials that it holds"
        ) from None


def _identity_in(attributes: dict[str, Any], path: Path) -> Identity:
    if attributes["identity"].get("format", FORMAT) > FORMAT:
        raise LaterVersion(f"{path}: a later version of autosched wrote this run")
    return Identity.model_validate(attributes["identity"])


def read_identity(path: Path) -> Identity | None:
    """Return a journal's identity, if there is one, without reading the trials that follow it."""
    if not os.path.isfile(path):
        return None
    with _reading(path):
        storage = JournalStorage(backend := _SteppedBackend(str(path)))
        while not backend.is_at_end:
            for study in storage.get_all_studies():
                if "identity" in study.user_attrs:
                    return _identity_in(study.user_attrs, path)
    return None


def read_trials(path: Path) -> list[Trial]:
    """Return the measured trials of a journal, which is left as it is."""
    return Journal(path).trials


class Journal:
    """Opening one changes nothing. Whoever writes to it holds the folder's lock."""

    def __init__(self, path: Path) -> None:
        self._path, self._notes = path, dict[str, list[str]]()
        with _reading(path):
            self._load()

    def _load(self) -> None:
        path, self.identity, self.study = self._path, None, open_study(None)
        if content := path.read_bytes() if path.exists() else b"":
            storage = JournalStorage(backend := _backend(path))
            if not any("identity" in study.user_attrs for study in storage.get_all_studies()):
                raise InputError(f"{path}: this is no journal of autosched's; choose another --out")
            # Optuna passes over a last line that it cannot read, but only a torn one is harmless.
            if not list(backend.read_logs(content.count(b"\n") - 1)):
                raise ValueError("its last line is no record")
            self.study = open_study(storage)
            self.identity = _identity_in(self.study.user_attrs, path)
        self.optima = _OPTIMA.validate_python(self.study.user_attrs.get("optima", {}))
        """What the exact search has found, for each task by its name."""
        self.cut = _CUT.validate_python(self.study.user_attrs.get("cut", []))
        self.trials = [
            _RECORD.validate_python({"number": frozen.number, **frozen.user_attrs["record"]})
            for frozen in self.study.get_trials(deepcopy=False)
            if "record" in frozen.user_attrs
        ]

    @property
    def all_failed(self) -> bool:
        """Whether no trial ever gave a time, nor a wrong result that is worth a report."""
        return all(trial.measurement.state in ("failed", "timeout") for trial in self.trials)

    @property
    def next_number(self) -> int:
        return len(self.study.get_trials(deepcopy=False))

    def start(self, identity: Identity) -> None:
        """Replace the journal by one with no trials."""
        self._replace(identity, {}, [])

    def _replace(
        self, identity: Identity, attributes: dict[str, Any], trials: Sequence[FrozenTrial]
    ) -> None:
        """Write a new journal aside, and put it in this one's place in one step."""
        with _writing(self._path), TemporaryDirectory(prefix=scratch_prefix(os.getpid())) as aside:
            draft = Path(aside, self._path.name)
            study = open_study(JournalStorage(_backend(draft)), len(MEASURES[identity.objective]))
            study.set_user_attr("identity", identity.model_dump(by_alias=True, exclude_none=True))
            for key in attributes.keys() - {"identity", "optima"}:
                study.set_user_attr(key, attributes[key])
            study.add_trials(trials)
            write_file(self._path, draft.read_bytes())
        self._load()

    @contextmanager
    def _appending(self) -> Iterator[None]:
        """Cut off what a kill or a full disk has left of a line, which Optuna would continue."""
        with _writing(self._path):
            with self._path.open("r+b") as file:
                file.seek(-1, os.SEEK_END)
                if file.read() != b"\n":
                    file.truncate(self._path.read_bytes().rfind(b"\n") + 1)
            yield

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
        stored = self.study.get_trials(deepcopy=False)
        restated = {trial.number: (trial, parameters_of(trial)) for trial in trials}
        if (identity, list(trials)) == (self.identity, self.trials) and all(
            old.state.is_finished()
            and (old.number not in restated or old.params == restated[old.number][1].values)
            for old in stored
        ):
            return

        def anew(old: FrozenTrial) -> FrozenTrial:
            if old.number in restated:
                new = _recorded(*restated[old.number])
            else:
                new = optuna.trial.create_trial(state=TrialState.FAIL)
            new.system_attrs = old.system_attrs
            if old.datetime_start and old.datetime_complete:
                new.datetime_start = old.datetime_start
                new.datetime_complete = old.datetime_complete
            return new

        self._replace(identity, self.study.user_attrs, list(map(anew, stored)))

    def keep_cut(self, cut: Cut) -> None:
        self.cut = cut
        with self._appending():
            self.study.set_user_attr("cut", cut)

    def keep(self, optima: dict[str, Optimum]) -> None:
        """Record the exact search's results, which last until `update` has something to restate."""
        if optima != self.optima:
            self.optima = optima
            with self._appending():
                self.study.set_user_attr(
                    "optima", _OPTIMA.dump_python(optima, mode="json", by_alias=True)
                )

    def note(self, key: str, value: str) -> list[str]:
        """Record with the next trial what times are now taken with. Return what else was used."""
        known: list[str] = [] if self.all_failed else self.study.user_attrs.get(key, [])
        if value not in known:
            self._notes[key] = [*known, value]
        return [other for other in known if other != value]

    def append(
        self,
        trial: Trial,
        parameters: OptunaParameters,
        started: datetime,
        sampler_state: dict[str, Any],
    ) -> None:
        """Put a trial on disk, as one record. `sampler_state` is what a sampler noted on it."""
        frozen = _recorded(trial, parameters)
        frozen.datetime_start, frozen.system_attrs = started, sampler_state
        with self._appending():
            while self._notes:
                self.study.set_user_attr(*self._notes.popitem())
            self.study.add_trial(frozen)
        self.trials.append(trial)
