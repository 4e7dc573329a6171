"""Whether a run that an earlier front end made holds the program that its file describes."""

import logging
import re
from pathlib import Path
from typing import NoReturn

from autosched.config.config import Config
from autosched.config.fingerprints import files_digest, fingerprint_of
from autosched.config.workload import load_source
from autosched.driver.record import Record
from autosched.errors import InputError
from autosched.frontends.load import is_onnx
from autosched.frontends.onnx.reader import constructs_in
from autosched.ir.text.mlir import read_source
from autosched.store.folder import PROGRAM
from autosched.store.result import RESULT, Summary

_MENDED = {
    2: {
        *("i1 in a named op", "math.fma"),
        *("functions", "Clip with an absent bound", "GatherND", "nearest Resize", "Shrink"),
        "accuracy_level=4",
        *("BFLOAT16", "INT4", "UINT4", "FLOAT4E2M1"),  # Only with an onnx package before 1.19.
        *("FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"),
    },
}
"""For each version of the front ends, the constructs that those before it could misread.
Add a version when a file comes to mean another program."""

READER_VERSION = max(_MENDED)

_IN_MLIR = {
    "math.fma": r"\bmath\.fma\b",
    "i1 in a named op": (
        r"\blinalg\.(?!(?:generic|map|reduce|yield|index|select|broadcast|transpose)\b)\w+"
        r"(?:(?!linalg\.)[\s\S])*?\bins\([^()]*[x<\s]i1\b[^()]*\)\s*outs\((?![^()]*[x<]i1\b)"
        r"|\bcinm\.op\..*xi1\b.*->"
    ),
}
_AFTER_FINGERPRINT = {"math.fma"}
"""These went wrong in offloading, so an equal fingerprint does not clear them."""
_TRACES = {
    "i1 in a named op": r"arith\.(extui|uitofp) \S+ : i1\b",
    "Clip with an absent bound": '"Clip"',
    "nearest Resize": '"(Resize|Upsample)"',
    "accuracy_level=4": '"MatMulNBits"',
    "GatherND": '"GatherND"',
    "Shrink": '"Shrink"',
}
"""What a construct leaves in a `program.mlir`. So do others, which were read rightly."""

_log = logging.getLogger("autosched")


def suspects_of(record: Record, config: Config) -> set[str]:
    """Return what the run's front end could misread in the config's file.

    There is nothing if the config is known to describe another workload than the run's.
    """
    mended, section = _mended_since(record), config.workload
    if not (mended and section.file and describes_run(record, config)):
        return set()
    if is_onnx(path := config.folder / section.file):
        return mended & constructs_in(path)
    code = read_source(path).code
    return {name for name in mended & _IN_MLIR.keys() if re.search(_IN_MLIR[name], code)}


def describes_run(record: Record, config: Config) -> bool:
    """Whether a workload's settings are the run's, and its files too if the run has their hash."""
    given, stored = (x.workload.with_paths(lambda _: "") for x in (config, record.config))
    files = record.identity.files
    return given == stored and (files is None or files == files_digest(config))


def check_reading(record: Record, config: Config, fingerprint: str) -> None:
    """Raise InputError if the file, which now has this fingerprint, may have been misread.

    A front end builds the same IR as before for all that it read rightly. A run with no hash of
    its files cannot tell a misreading from an edit.
    """
    suspects = suspects_of(record, config)
    if fingerprint == record.identity.workload:
        suspects &= _AFTER_FINGERPRINT
    if suspects:
        name = Path(config.workload.file or "").name
        _refuse(
            record,
            f"its {PROGRAM} is not the program of {name}. The version that made this run misread "
            f"{', '.join(sorted(suspects))}, unless the file has been edited since",
        )


def check_without_file(record: Record) -> None:
    """Do what `check_reading` does, as far as the run folder alone can show it."""
    name = Path(record.config.workload.file or "").name
    if not (name and (mended := _mended_since(record))):
        return
    _check_recorded_difference(record)
    text = record.program_text
    if traces := sorted(x for x in mended & _TRACES.keys() if re.search(_TRACES[x], text)):
        _log.warning(
            "%s: the version that made this run misread %s. Only %s can show whether the run is "
            "affected, so put it back, or tune it again",
            *(record.folder, ", ".join(traces), name),
        )


def check_not_misread(record: Record) -> None:
    """Check a run against the file that it names, before its program is used."""
    config = record.config
    try:
        has_suspects = bool(suspects_of(record, config))
        fingerprint = fingerprint_of(load_source(config), config) if has_suspects else None
    except InputError:  # The file is gone, or is no longer a program.
        check_without_file(record)
        return
    if fingerprint:
        check_reading(record, config, fingerprint)
    _check_recorded_difference(record)


def _check_recorded_difference(record: Record) -> None:
    """Refuse a run of an earlier front end that onnxruntime contradicted, for whatever cause."""
    summary = Summary.read_if_sound(record.folder / RESULT) if _mended_since(record) else None
    if summary and summary.onnx_reader == "differs":
        name = Path(record.config.workload.file or "").name
        _refuse(record, f"{name} was misread, as onnxruntime showed when the run was made")


def _mended_since(record: Record) -> set[str]:
    since = record.identity.reader_version
    return {name for version, names in _MENDED.items() if version > since for name in names}


def _refuse(record: Record, why: str) -> NoReturn:
    raise InputError(
        f"{record.folder}: {why}. The run is left as it is; tune into another folder with --out"
    )
