"""A cell with its files, for a computer that shares no disk with this one."""

import os
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from autosched.config.config import config_of
from autosched.documents import Document
from autosched.driver.kept_export import export_checkpoint
from autosched.files import write_file
from autosched.store.checkpoints import Checkpoints
from autosched.store.folder import JOURNAL
from autosched.sweeps.paths import with_paths
from autosched.sweeps.preflight import Preflight
from autosched.sweeps.running import Job

Files = dict[str, bytes]


@dataclass(frozen=True)
class Bundle:
    name: str
    config: Document
    folder: str
    preflight: Preflight
    files: Files
    """The contents, by their paths on the sender's disk."""
    programs: frozenset[str]
    """The files that may be executed."""
    run: Files
    """What the run folder holds so far."""
    export: Files
    """What PyTorch has exported of the workload."""


def pack(job: Job, sweep_folder: Path) -> Bundle:
    """Of a command's files, only those under the sweep's or the base's folder travel."""
    config = job.config
    homes = (config.folder.resolve(), sweep_folder.resolve())
    named = (Path(word) for word in config.command if os.path.isfile(word))
    own = [path for path in named if any(map(path.resolve().is_relative_to, homes))]
    export = job.preflight.checkpoints.find(*export_checkpoint(config, job.preflight.origin.files))
    data: dict[str, Any] = yaml.safe_load(config.filled_in(config.folder))
    data["workload"] = config.workload.model_dump(mode="json", exclude_none=True)
    data["compare"] = dict(config.sections.compare)
    if not config.names_objective and config.objective == "simulated":
        del data["objective"]  # The cell may turn out too large for the computer that gets it.
    if config.command:
        data["objective"]["command"] = config.command
        data["objective"]["folder"] = os.path.relpath(config.command_folder, homes[0])
    return Bundle(
        job.name,
        Document(data, config.document.name, config.document.places),
        str(homes[0]),
        job.preflight,
        {str(path): path.read_bytes() for path in (*job.preflight.files, *own)},
        frozenset(str(path) for path in own if os.access(path, os.X_OK)),
        read_folder(job.out),
        read_folder(export) if export else {},
    )


def unpack(bundle: Bundle, root: Path) -> Job:
    """The sender's files keep their places to one another, under `root`."""

    def moved(path: str) -> Path:
        return root / "files" / Path(path).relative_to(Path(path).anchor)

    for path, content in bundle.files.items():
        write_file(moved(path), content)
    for path in bundle.programs:
        moved(path).chmod(0o700)
    moved(bundle.folder).mkdir(parents=True, exist_ok=True)
    write_folder(root / "run", bundle.run)
    data = with_paths(
        bundle.config.data, (), lambda path, _: str(moved(path)) if path in bundle.files else path
    )
    document = Document(data, bundle.config.name, bundle.config.places)
    config = config_of(document, moved(bundle.folder), bundle.name)
    kept = Checkpoints.within(root)
    if bundle.export:
        name = export_checkpoint(config, bundle.preflight.origin.files)
        kept.keep(*name, partial(write_folder, files=bundle.export))
    return Job(bundle.name, config, root / "run", replace(bundle.preflight, checkpoints=kept))


def with_senders_paths(text: str, root: Path, out: str) -> str:
    """Rewrite a message about the files under `root`, with the sender's paths."""
    return text.replace(str(root / "files"), "").replace(str(root / "run"), out)


def read_folder(folder: Path) -> Files:
    files = {x.relative_to(folder).as_posix(): x for x in folder.rglob("[!.]*") if x.is_file()}
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(".")}


def write_folder(folder: Path, files: Files) -> None:
    """The journal comes first, since it is what makes a run folder."""
    for name in sorted(files, key=lambda name: name != JOURNAL):
        if (folder / name).resolve().is_relative_to(folder.resolve()):
            write_file(folder / name, files[name])
