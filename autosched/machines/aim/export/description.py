"""The schema of `layout.json`. The exported `README.md` explains each key."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel

from autosched.ir.dtypes import Array
from autosched.machines.aim.layout.link import OperandName
from autosched.store.schema import StoredFile

LAYOUT, TRACE = "layout.json", "call.trace"


class ArrayView(BaseModel):
    array: str
    offset: int
    shape: list[int]
    strides: list[int]


class ArrayOnHost(BaseModel):
    shape: list[int]
    element: str
    real_shape: list[int] | None = None
    copy_of: ArrayView | None = None
    planes: int | None = None
    added_to: str | None = None


class RowChunk(BaseModel):
    start: int
    term: int
    terms: int
    row: int
    column: int


class RegisterChunk(BaseModel):
    start: int
    term: int
    terms: int
    gpr: int


class Matrix(BaseModel):
    array: str
    channel_starts: list[int]
    bank_starts: list[int]
    term_axes: list[tuple[int, int]]
    chunks: list[RowChunk]


class Vector(BaseModel):
    array: str
    term_axes: list[tuple[int, int]]
    chunks: list[RegisterChunk]


class SumsAt(BaseModel):
    start: int
    gpr: int


class Sums(BaseModel):
    array: str
    channel_starts: list[int]
    bank_starts: list[int]
    places: list[SumsAt]


class Tokens(BaseModel):
    chunks: list[RegisterChunk]
    places: list[SumsAt]


class KernelOperands(BaseModel):
    matrix: Matrix
    vector: Vector
    sums: Sums
    tokens: Tokens | None = None


class HostAction(BaseModel):
    do: Literal["write", "run", "read"]
    kernel: int
    operand: OperandName | Literal["tokens"] | None = None
    offset: int | None = None


class TraceLayout(StoredFile):
    format: Literal[1]
    gprs: int
    zero_gprs: int
    arrays: dict[str, ArrayOnHost]
    kernels: list[KernelOperands]
    setup: list[HostAction]
    call: list[HostAction]


def positions_of(axes: Sequence[tuple[int, int]]) -> Array:
    """Return where each term of a sum lies."""
    return np.ravel(sum(np.ix_(*(np.arange(count) * stride for count, stride in axes))))
