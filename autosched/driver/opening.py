"""Making a run's folder ready for its search, whether the run is new or resumes."""

import logging
from pathlib import Path

from autosched.computer import this_computer
from autosched.driver.preparation import Preparation
from autosched.errors import InputError
from autosched.frontends.constants import CONSTANTS_FILE, read_constants, write_constants
from autosched.objectives.base import Objective
from autosched.store.folder import PROGRAM, RunFolder
from autosched.store.identity import Identity

_log = logging.getLogger("autosched")


def claim_journal(prepared: Preparation, folder: RunFolder) -> Identity:
    """Refuse the journal of another run, start one if need be, and return its identity."""
    journal, stored = folder.journal, folder.journal.identity
    changes = prepared.identity.changes(stored) if stored else []
    if changes and not (changes == ["command"] and journal.all_failed):
        raise InputError(
            f"{folder.path}: this folder holds a run of another {changes[0]}, and is left "
            "as it is; choose another folder with --out"
        )
    goal = min(prepared.config.search.trials, prepared.partition.space_size)
    if stored and not changes:
        if not (journal.all_failed and 0 < goal <= len(journal.trials)):
            return stored
        _log.warning("every trial in %s had failed, so the search starts again", folder.path)
    journal.start(prepared.identity.present)
    return prepared.identity.present


def write_inputs(prepared: Preparation, folder: RunFolder) -> list[Path]:
    """Write what the run resumes from, and return the files of the program's constants."""
    if prepared.inputs.record is None:  # A program that is made anew may have other ops.
        folder.journal.keep_cut(prepared.partition.cut)
    folder.mark_unfinished()
    folder.write("config.yaml", prepared.config.filled_in(folder.path))
    folder.write(PROGRAM, prepared.program_text)
    prepared.inputs.save_copies(folder.path)
    if not prepared.workload.constants:
        return []
    path = folder.path / CONSTANTS_FILE
    if not prepared.inputs.is_from(folder.path):  # Otherwise they were just read from there.
        try:
            read_constants(path, prepared.partition.function)
        except InputError:  # It is missing, or damaged.
            path.unlink(missing_ok=True)
            write_constants(path, prepared.workload.constants)
    return [path]


def note_conditions(objective: Objective, folder: RunFolder) -> list[str]:
    """Warn if the stored times were taken otherwise, and return the other computers."""
    if objective.version is not None and folder.journal.note("programs", objective.version):
        _log.warning(
            "%s holds times from another version of the command's program; if they do not "
            "compare with new ones, choose another folder with --out",
            folder.path,
        )
    others = folder.journal.note("machines", this_computer()) if objective.timed else []
    if others:
        _log.warning(
            "%s holds times from another computer (%s). New ones are scaled to them by a "
            "control candidate, and the reported ones are all taken here",
            folder.path,
            others[0],
        )
    return others
