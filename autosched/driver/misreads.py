"""Whether a run that an earlier front end read holds the program that its file describes."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

from autosched.computer import check_memory
from autosched.config.config import Config
from autosched.config.fingerprints import files_digest, fingerprint_of
from autosched.config.presets import first_presets
from autosched.config.workload import Workload, load_source, load_workload
from autosched.driver.record import Record
from autosched.errors import InputError
from autosched.frontends.load import is_onnx
from autosched.frontends.onnx.reader import constructs_in
from autosched.frontends.program import Program
from autosched.ir.dialect.constants import digest_of
from autosched.ir.dtypes import bytes_of
from autosched.ir.text.mlir import read_source
from autosched.reference.evaluate import evaluate
from autosched.reference.suite import Suite
from autosched.store.folder import PROGRAM
from autosched.store.result import RESULT, Summary

_MENDED = {
    2: {
        *("i1", "math.fma"),
        *("functions", "Clip", "GatherND", "MatMulNBits", "Resize", "Shrink", "Upsample"),
        *("BFLOAT16", "INT4", "UINT4", "FLOAT4E2M1"),  # Only with an onnx package before 1.19.
        *("FLOAT8E4M3FN", "FLOAT8E4M3FNUZ", "FLOAT8E5M2", "FLOAT8E5M2FNUZ"),
    },
}
"""For each version of the front ends, what those before it could misread: words of an MLIR file,
or op types and dtypes of an ONNX model. Add a version when a file comes to mean another program."""

_MENDED_IN_OFFLOADING = {"math.fma"}
"""Those of them that went wrong after a program's fingerprint was taken, which cannot show it."""

READER_VERSION = max(_MENDED)


def check_not_misread(record: Record) -> None:
    """Raise InputError if a run's program is known to differ from the file that it was read from.

    A file that is gone or has been edited cannot show that.
    """
    config, identity = record.config(), record.identity
    path = config.folder / (config.workload.file or "")
    if identity.reader_version < READER_VERSION and path.is_file():
        try:
            is_unedited = identity.files in (None, files_digest(config))
            program = load_source(config) if is_unedited and _suspects(record, path) else None
            is_same = program is None or fingerprint_of(program, config) == identity.workload
        except InputError:  # The file has been edited, or the files that go with it are gone.
            program, is_same = None, True
        if program and is_same:
            check_offloading(record, config, program)
        elif program and is_reread(record, config, program):
            return
    summary = Summary.read_if_sound(record.folder / RESULT)
    if summary and summary.onnx_reader == "differs":
        _refuse(record, f"{path.name} was misread, as onnxruntime showed when the run was made")


def check_offloading(record: Record, config: Config, program: Program) -> None:
    """Raise InputError if the run has the fingerprint of `program`, but computes something else."""
    if record.identity.reader_version < READER_VERSION and (file := config.workload.file):
        path = config.folder / file
        if not is_onnx(path) and _suspects(record, path) & _MENDED_IN_OFFLOADING:
            is_reread(record, config, program)


def is_reread(record: Record, config: Config, program: Program) -> bool:
    """Return whether `program` is the run's own, which today's front end builds in another way.

    Raises InputError if the two differ, and the run's front end is the likely cause.
    """
    identity, section = record.identity, config.workload
    if identity.reader_version >= READER_VERSION or section.file is None:
        return False
    path = config.folder / section.file
    suspects = _suspects(record, path)
    # The first release stored quantized weights as floats, which is slower but right.
    may_be_widened = is_onnx(path) and first_presets() in (identity.presets or [first_presets()])
    if not (suspects or may_be_widened) or identity.files not in (None, files_digest(config)):
        return False
    stored = record.config()
    if section.with_paths(lambda _: "") != stored.workload.with_paths(lambda _: ""):
        return False
    ours, today = record.workload(record.with_own_inputs(stored)), load_workload(config, program)
    if _is_edited(ours, today):
        return False
    difference = _difference(ours, today)
    if difference and suspects:
        _refuse(
            record,
            f"the version that made this run misread {', '.join(sorted(suspects))}, and its "
            f"{PROGRAM} does not compute what {path.name} does: {difference}",
        )
    return difference is None


def _refuse(record: Record, why: str) -> NoReturn:
    raise InputError(
        f"{record.folder}: {why}. The run is left as it is; tune into another folder with --out"
    )


def _suspects(record: Record, path: Path) -> set[str]:
    """Return what the file holds of all that the run's front end could misread."""
    since = record.identity.reader_version
    mended = {word for version, words in _MENDED.items() if version > since for word in words}
    if is_onnx(path):
        return mended & constructs_in(path)
    code = read_source(path).code  # An element type follows the x of its shape.
    return {word for word in mended if re.search(rf"(\b|x){re.escape(word)}\b", code)}


def _is_edited(ours: Workload, today: Workload) -> bool:
    """Return whether the user's own data differs, which no front end is to blame for."""

    def given(workload: Workload) -> list[object]:
        arguments = workload.function.args[: len(workload.function.args) - len(workload.constants)]
        return [*(x.type for x in arguments), *map(digest_of, workload.inputs or ())]

    return given(ours) != given(today)


def _difference(ours: Workload, today: Workload) -> str | None:
    """Describe a constant or a result in which the two programs differ, if there is one."""
    if ours.function.function_type.outputs != today.function.function_type.outputs:
        return "their results have other types"
    needed = 4 * sum(bytes_of(argument.type) for argument in today.function.args)
    check_memory(needed, "comparing the run's program with its file")
    variants = [today, replace(today, inputs=None)] if today.inputs else [today]
    for variant in variants:
        # Generated inputs may not suit a program whose user has given some.
        with suppress(*(() if variant is today else (InputError,))):
            if difference := _different_result(ours, variant):
                return difference
    for name in ours.constants.keys() & today.constants.keys():
        old, new = ours.constants[name], today.constants[name]
        if (old.dtype, old.shape) == (new.dtype, new.shape) and digest_of(old) != digest_of(new):
            return f"the constant '{name}' has other values"
    return None


def _different_result(ours: Workload, today: Workload) -> str | None:
    count = len(today.function.args) - len(today.constants)
    for inputs in Suite(today.oracle(0)):
        try:
            found = evaluate(ours.function, [*inputs.inputs[:count], *ours.constants.values()])
        except InputError as error:  # An index leaves its range.
            return str(error)
        if mismatch := inputs.mismatch(found.outputs):
            return mismatch
    return None
