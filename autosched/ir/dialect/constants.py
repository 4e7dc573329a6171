"""Constant data as arguments: a function's last ones, each marked with its name and a digest."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import StringAttr
from xdsl.ir import BlockArgument

from autosched.ir.dialect.effects import mark_arguments
from autosched.ir.dtypes import Array

CONSTANT = "cnm.constant"
DIGEST = "cnm.digest"
ABSENT = "absent"
"""The digest of a constant whose values were not read. Such constants come before the others."""
NAME = "cnm.name"
"""The name that the user's model gives to an argument which is no constant."""


def digest_of(array: Array) -> str:
    content = hashlib.sha256(f"{array.dtype} {array.shape}".encode())
    content.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return content.hexdigest()[:16]


def mark_constants(function: func.FuncOp, constants: Mapping[str, Array]) -> None:
    names = dict(enumerate(constants, len(function.args) - len(constants)))
    mark_arguments(function, CONSTANT, {number: StringAttr(name) for number, name in names.items()})
    digests = {number: StringAttr(digest_of(constants[name])) for number, name in names.items()}
    mark_arguments(function, DIGEST, digests)


def mark_absent(function: func.FuncOp, names: Mapping[int, str]) -> None:
    """Mark arguments, by their numbers, as constants that have no values."""
    mark_arguments(function, CONSTANT, {number: StringAttr(name) for number, name in names.items()})
    mark_arguments(function, DIGEST, dict.fromkeys(names, StringAttr(ABSENT)))


def unmark_absent(function: func.FuncOp) -> None:
    """Leave the constants that have no values to the caller, as further arguments."""
    numbers = [argument.index for argument in absent_constants(function)]
    for key in (CONSTANT, DIGEST):
        mark_arguments(function, key, dict.fromkeys(numbers))


def mark_names(function: func.FuncOp, names: Sequence[str]) -> None:
    mark_arguments(function, NAME, dict(enumerate(map(StringAttr, names))))


def absent_constants(function: func.FuncOp) -> list[BlockArgument]:
    return [argument for argument, digest in marked(function, DIGEST).items() if digest == ABSENT]


def marked(function: func.FuncOp, key: str) -> dict[BlockArgument, str]:
    """The arguments that have a text under `CONSTANT`, `DIGEST` or `NAME`."""
    pairs = zip(function.args, function.arg_attrs or (), strict=False)
    found = ((argument, marks.data.get(key)) for argument, marks in pairs)
    return {argument: mark.data for argument, mark in found if isinstance(mark, StringAttr)}


def user_arguments(function: func.FuncOp) -> list[BlockArgument]:
    constants = marked(function, CONSTANT)
    return [argument for argument in function.args if argument not in constants]
