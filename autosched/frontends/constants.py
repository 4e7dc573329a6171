"""`constants.npz`: the values of the constant arguments of the IR files in one folder."""

from collections.abc import Mapping
from pathlib import Path

from xdsl.dialects import func

from autosched.errors import InputError
from autosched.files import write_file
from autosched.frontends.arrays import as_npz, open_npz, read_arrays, read_member
from autosched.ir.dialect.constants import (
    CONSTANT,
    DIGEST,
    absent_constants,
    digest_of,
    marked,
    user_arguments,
)
from autosched.ir.dtypes import Array
from autosched.ir.text.mlir import error_at

CONSTANTS_FILE = "constants.npz"


def write_constants(path: Path, constants: Mapping[str, Array]) -> None:
    """Add to the file, which other programs may need. A name that is taken gains `@digest`."""
    if not constants:
        return
    stored: dict[str, Array] = {}
    if path.exists():
        with open_npz(path, "the program's constants") as archive:
            for member in archive.namelist():
                stored[member.removesuffix(".npy")] = read_member(archive, member)
    before = len(stored)
    for name, array in constants.items():
        if name in stored and digest_of(stored[name]) != digest_of(array):
            name = f"{name}@{digest_of(array)}"
        stored.setdefault(name, array)
    if len(stored) > before:
        write_file(path, as_npz(stored))


def require_values(function: func.FuncOp, name: str | Path) -> None:
    """Raise InputError if the function cannot run, for lack of its constants."""
    if absent_constants(function):
        raise InputError(
            f"{name}: it cannot be executed, since the model's weights were not read; "
            "that takes a model with weights, verify: true, and the memory to hold them"
        )


def read_constants(path: Path, function: func.FuncOp) -> dict[str, Array]:
    """The values of a function's marked arguments, in order. Absent ones are left out."""
    names, digests = marked(function, CONSTANT), marked(function, DIGEST)
    last = function.args[len(user_arguments(function)) :]
    if list(names) != list(last) or len(set(names.values())) < len(names):
        raise error_at(function, f"the {CONSTANT} arguments must come last, each with its own name")
    for argument in absent_constants(function):
        del names[argument]
    if not names:
        return {}
    with open_npz(path, "the program's constants") as archive:
        members = set(archive.namelist())
    keys = {argument: f"{name}@{digests.get(argument)}" for argument, name in names.items()}
    keys = {a: key if f"{key}.npy" in members else names[a] for a, key in keys.items()}
    arrays = read_arrays(path, {key: argument.type for argument, key in keys.items()})
    constants = dict(zip(names.values(), arrays, strict=True))
    for argument, name in names.items():
        if argument in digests and digest_of(constants[name]) != digests[argument]:
            raise InputError(
                f"{path}: '{name}' is not the constant that the program was written with; "
                f"restore the file, or remove the argument's {DIGEST}"
            )
    return constants
