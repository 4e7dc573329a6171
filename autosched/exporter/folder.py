"""The files of an exported folder, and writing them without harm to a user's own."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from autosched.errors import InputError
from autosched.exporter import machine
from autosched.exporter.dpu_file import dpu_file
from autosched.exporter.host_file import host_file, host_header
from autosched.exporter.signature import Parameter, parameters_of
from autosched.exporter.templates import emulator_files, filled
from autosched.exporter.text import wrapped
from autosched.files import cause, plural, write_output
from autosched.ir.dialect.constants import CONSTANT, marked
from autosched.ir.dtypes import Array
from autosched.lowering.device.layout import DeviceLayout

MANIFEST = ".autosched-export"
"""It lists what the last export wrote, with a digest of each file."""

_OWN_FILE = re.compile(r"(constants/|emulator/)?\w[\w.]*")


def files_of(layout: DeviceLayout, constants: Sequence[Array]) -> dict[str, bytes]:
    """Return the content of each file, given the values of the function's constant arguments."""
    parameters = parameters_of(layout.function)
    texts = {
        "dpu.c": dpu_file(layout),
        "host.c": host_file(layout),
        "host.h": host_header(layout),
        "main.c": _main_file(parameters),
        "Makefile": _makefile(layout),
        "README.md": _readme(layout, parameters),
        **emulator_files(),
    }
    files = {name: text.encode() for name, text in texts.items()}
    for argument, array in zip(marked(layout.function, CONSTANT), constants, strict=True):
        files[f"constants/arg{argument.index}.bin"] = np.asarray(array).tobytes()
    return files


def _main_file(parameters: Sequence[Parameter]) -> str:
    def passed(chosen: Sequence[Parameter]) -> str:
        return "".join(
            f", {'' if x.is_pointer else f'*({x.element} *)'}arrays[{parameters.index(x)}].data"
            for x in chosen
        )

    resident = passed([parameter for parameter in parameters if parameter.is_resident])
    rows = (
        f'    {{.name = "{x.name}", .bytes = {x.bytes}, .is_input = {int(not x.is_result)}, '
        f".is_output = {int(x.is_output)}, .is_resident = {int(x.is_resident)}}},\n"
        for x in parameters
    )
    return filled(
        "main.c",
        arrays="".join(rows),
        setup=wrapped(f"if (program_setup(&program, own_folder(argv[0]){resident}) != 0) {{", 1),
        call=wrapped(f"if (program_call(program{passed(parameters)}) != 0) {{", 1),
    )


def _makefile(layout: DeviceLayout) -> str:
    target = layout.target
    return filled(
        "Makefile",
        binaries=" ".join(map(str, range(max(len(layout.binaries), 1)))),
        chip=machine.chip_of(target).name,
        tasklets=machine.tasklets_of(layout),
        stack=machine.stack_of(layout),
        mram=target.memory,
        wram=machine.wram_bytes(target),
        tiles=machine.tile_bytes(target),
        dma=target.longest_dma,
    )


def _readme(layout: DeviceLayout, parameters: Sequence[Parameter]) -> str:
    rows = (
        f"| `{folder}/{x.name}.bin` | {x.description} | {x.bytes} |"
        for x in parameters
        for folder, is_there in (("IN", not x.is_result), ("OUT", x.is_output))
        if is_there
    )
    return filled(
        "README.md",
        dpus=plural(machine.dpus_of(layout.units, layout.target), "DPU"),
        chip=machine.chip_of(layout.target).name,
        tasklets=plural(machine.tasklets_of(layout), "tasklet"),
        files="\n".join(rows),
    )


def write_folder(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write the files. Only what an earlier export wrote, and nobody changed, is replaced."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder}: this is not a folder; choose another with -o")
    try:
        ours = _unchanged_files(folder)
        for name, content in files.items():
            path = folder / name
            if os.path.lexists(path) and name not in ours and not _holds(path, _digest(content)):
                raise InputError(
                    f"{path}: export would overwrite this file, which it did not write or which "
                    "was changed since; move it away, or choose another folder with -o"
                )
        for name in ours.keys() - files.keys():
            (folder / name).unlink()
    except (OSError, ValueError) as error:
        raise InputError(f"{folder}: cannot export into it: {cause(error)}") from None
    new = [f"{_digest(content)}  {name}\n" for name, content in files.items()]
    old = [f"{digest}  {name}\n" for name, digest in ours.items()]
    write_output(folder / MANIFEST, "".join(old + new))  # Either may be left after an interrupt.
    for name, content in files.items():
        write_output(folder / name, content)
    write_output(folder / MANIFEST, "".join(new))


def _unchanged_files(folder: Path) -> dict[str, str]:
    """Return the digest of each file that is still as an earlier export wrote it."""
    manifest = folder / MANIFEST
    lines = manifest.read_text("utf-8", "replace").splitlines() if manifest.is_file() else []
    entries = (line.partition("  ") for line in lines)
    return {
        name: digest
        for digest, _, name in entries
        if _OWN_FILE.fullmatch(name) and _holds(folder / name, digest)
    }


def _holds(path: Path, digest: str) -> bool:
    return path.is_file() and not path.is_symlink() and _digest(path.read_bytes()) == digest


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
