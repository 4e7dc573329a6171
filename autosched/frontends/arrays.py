"""The arguments and results of a program, as `.npz` files or as arrays in Python."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from xdsl.dialects import func
from xdsl.dialects.builtin import FileLineColLoc
from xdsl.ir import Attribute

from autosched.errors import InputError, cause
from autosched.files import write_file
from autosched.ir.dialect.constants import user_arguments
from autosched.ir.dialect.ranges import promise_of
from autosched.ir.dtypes import Array, Shape, caller_dtypes, dtype_of, shape_of, signless

Inputs = str | Path | Mapping[str, Any] | Sequence[Any]
DTypes = Mapping[str, np.dtype[Any]]
Accepted = Mapping[str, Sequence[np.dtype[Any]]]
"""The dtypes that each array may have, the usual one first."""

STORED_INPUTS = Path("run-inputs", "arguments.npz")
"""A run folder's copy of its inputs. It may hold the bits of unsigned numbers as signed ones."""
_INDEX = "index.json"
_DAMAGED = (
    zipfile.BadZipFile,
    zlib.error,
    ValueError,
    EOFError,
    RuntimeError,
    SyntaxError,
    TokenError,
)
"""What reading a damaged file raises. Numpy parses an array's header as Python."""


def read_arguments(inputs: Inputs, function: func.FuncOp) -> list[Array]:
    """Contiguous copies of `arg0`, `arg1`…, which must have the function's shapes and dtypes."""
    types = {f"arg{a.index}": a.type for a in user_arguments(function)}
    dtypes = dict(zip(types, caller_dtypes(function), strict=False))
    if isinstance(inputs, Path) and inputs.parts[-2:] == STORED_INPUTS.parts:
        arrays = read_arrays(inputs, types, either_sign=True)
    else:
        arrays = read_arrays(inputs, types, dtypes, _takes_either_sign(function))
    for number, array in enumerate(arrays):
        check_promise(
            array, function, number, inputs if isinstance(inputs, str | Path) else "inputs"
        )
    return arrays


def read_argument(array: Array, function: func.FuncOp, number: int) -> Array:
    """Return what `read_arguments` does for one argument."""
    name, type, dtype = f"arg{number}", function.args[number].type, caller_dtypes(function)[number]
    (copy,) = read_arrays({name: array}, {name: type}, {name: dtype}, _takes_either_sign(function))
    check_promise(copy, function, number, "inputs")
    return copy


def _takes_either_sign(function: func.FuncOp) -> bool:
    """In MLIR the ops choose the sign. The types of ONNX, einsums and the builder are signed."""
    return isinstance(function.location, FileLineColLoc)


def check_promise(array: Array, function: func.FuncOp, number: int, source: str | Path) -> None:
    """Raise InputError if an argument leaves the range that was promised for it."""
    if (ends := promise_of(function.args[number])) is None:
        return
    array = array.view(caller_dtypes(function)[number])
    if not ends[0] <= array.min() <= array.max() <= ends[1]:
        at = np.argwhere((array < ends[0]) | (array > ends[1]))[0].tolist()
        raise InputError(
            f"{source}: arg{number} holds {array[*at]} at {at}, "
            f"outside its promised range of {ends[0]} to {ends[1]}"
        )


def shapes_in(inputs: Inputs) -> dict[str, Shape]:
    """The shapes of `arg0`, `arg1`… What is wrong with them is left to `read_arguments`."""
    shapes: dict[str, Shape] = {}
    with suppress(OSError, *_DAMAGED):
        if isinstance(inputs, str | Path):
            with zipfile.ZipFile(inputs) as archive:
                for member in archive.namelist():
                    if re.fullmatch(r"arg\d+(\.npy)?", member):
                        with archive.open(member) as file:
                            shapes[member.removesuffix(".npy")] = _header(file)[0]
        elif isinstance(inputs, Mapping):
            shapes = {n: np.shape(inputs[n]) for n in inputs if re.fullmatch(r"arg\d+", n)}
        else:
            shapes = {f"arg{n}": np.shape(array) for n, array in enumerate(inputs)}
    return shapes


def read_arrays(
    inputs: Inputs,
    types: Mapping[str, Attribute],
    dtypes: DTypes | None = None,
    either_sign: bool = False,
) -> list[Array]:
    """`dtypes` are those that the caller sees, which may be unsigned."""
    dtypes = dtypes or {name: dtype_of(type) for name, type in types.items()}
    accepted = {name: _accepted(dtype, either_sign) for name, dtype in dtypes.items()}
    if isinstance(inputs, str | Path):
        arrays = _read_npz(Path(inputs), types, accepted)
    else:
        given = (
            inputs if isinstance(inputs, Mapping) else {f"arg{n}": x for n, x in enumerate(inputs)}
        )
        _check_names("inputs", given, types)
        arrays = {name: as_array(given[name], name) for name in types}
        for name, array in arrays.items():
            _check_type("inputs", name, array.shape, array.dtype, types[name], accepted[name])
    return [signless(_copy_as(arrays[name], dtypes[name])) for name in types]


def as_array(value: Any, name: str) -> Array:
    try:
        return np.asarray(value)
    except ValueError as error:
        raise InputError(f"inputs: {name} is not an array: {error}") from None


def _accepted(dtype: np.dtype[Any], either_sign: bool) -> list[np.dtype[Any]]:
    if dtype.kind == "V":  # An .npz file has no name for bfloat16, and holds it as raw bytes.
        return [dtype, np.dtype(f"V{dtype.itemsize}")]
    if dtype.kind == "i" and either_sign:
        return [dtype, np.dtype(f"u{dtype.itemsize}")]
    return [dtype]


def _copy_as(array: Array, dtype: np.dtype[Any]) -> Array:
    """Return a contiguous copy with the same bits, in this computer's byte order."""
    return np.array(array.view(dtype) if dtype.kind == "V" else array, dtype, order="C")


def as_npz(arrays: Mapping[str, Any]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:  # numpy.savez reserves some names.
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as file:
                npy.write_array(file, np.asarray(array), allow_pickle=False)
    return content.getvalue()


def write_with_notes(path: Path, arrays: Mapping[str, Array], notes: object) -> None:
    """Write arrays of any dtype, together with notes that JSON can hold."""
    dtypes = {name: array.dtype.name for name, array in arrays.items()}  # An .npy has no bfloat16.
    write_file(path, as_npz({**arrays, _INDEX: json.dumps([dtypes, notes], default=int)}))


def read_with_notes(path: Path) -> tuple[dict[str, Array], Any]:
    """Return what `write_with_notes` was given."""
    with open_npz(path, "it") as archive:
        dtypes, notes = json.loads(read_member(archive, f"{_INDEX}.npy").item())
        return {x: read_member(archive, f"{x}.npy").view(dtypes[x]) for x in dtypes}, notes


@contextmanager
def open_npz(path: Path, what: str) -> Iterator[zipfile.ZipFile]:
    """Whatever fails while the file is read raises an InputError, which calls it `what`."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except OSError as error:
        raise InputError(f"{path}: cannot read {what}: {cause(error)}") from None
    except _DAMAGED as error:
        raise InputError(f"{path}: this is not a file from numpy.savez: {error}") from None


def read_member(archive: zipfile.ZipFile, member: str) -> Array:
    with archive.open(member) as file:
        array = npy.read_array(file, allow_pickle=False)
        if file.read(1):  # The checksum is compared only at the end of a member.
            raise ValueError(f"{member} holds more than its header says")
    return array


def _read_npz(path: Path, types: Mapping[str, Attribute], accepted: Accepted) -> dict[str, Array]:
    """Headers are checked first, so nothing is unpickled and nothing oversized is unpacked."""
    arrays: dict[str, Array] = {}
    with open_npz(path, "it") as archive:
        members = {member.removesuffix(".npy"): member for member in archive.namelist()}
        _check_names(str(path), members, types)
        for name, type in types.items():
            with archive.open(members[name]) as file:
                _check_type(str(path), name, *_header(file), type, accepted[name])
            arrays[name] = read_member(archive, members[name])
    return arrays


def _header(file: IO[bytes]) -> tuple[Shape, np.dtype[Any]]:
    old = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if old else npy.read_array_header_2_0)(file)
    return shape, dtype


def _check_names(source: str, given: Collection[str], types: Mapping[str, Attribute]) -> None:
    for name, type in types.items():
        if name not in given:
            found = ", ".join(list(given)[:8]) or "nothing"
            raise InputError(f"{source}: {name} ({type}) is missing; there is {found}")
    for name in given:
        if re.fullmatch(r"arg\d+", name) and name not in types:
            raise InputError(
                f"{source}: there is an {name}, but the program takes {len(types)} arguments"
            )


def _check_type(
    source: str,
    name: str,
    shape: Shape,
    dtype: np.dtype[Any],
    type: Attribute,
    accepted: Sequence[np.dtype[Any]],
) -> None:
    if (
        shape != shape_of(type)
        or (dtype if dtype.isnative else dtype.newbyteorder("=")) not in accepted
    ):
        raise InputError(
            f"{source}: {name} has the dtype {dtype} and the shape {shape}; "
            f"the program's {type} needs {accepted[0]} and {shape_of(type)}"
        )
