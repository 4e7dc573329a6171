"""The function that is being built, and the `linalg.generic` that most ops come down to."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from xdsl.builder import Builder
from xdsl.dialects import func
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    ArrayAttr,
    DictionaryAttr,
    FileLineColLoc,
    IntAttr,
    StringAttr,
    TensorType,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint

from autosched.ir.dialect.cnm import AXES
from autosched.ir.dtypes import Array, shape_of
from autosched.passes.generic import ScalarBody, build_generic, build_tensor, projection
from autosched.passes.widen_accumulators import widen_accumulators

OperandLoops = Sequence[int | None]
"""The loop that runs over each axis of an operand. None marks a unit axis that is broadcast."""

_PACKAGE = str(Path(__file__).parents[2])


class FunctionBuilder:
    def __init__(self) -> None:
        self.block = Block()
        self.builder = Builder(
            InsertPoint.at_end(self.block), operation_insertion_handler=[self._locate]
        )
        self.place: FileLineColLoc | None = None
        """Where the next ops come from, if not from the user's Python."""
        self.constants: dict[str, Array] = {}
        """The values of the last arguments."""
        self._axes: list[Sequence[str]] = []

    def _locate(self, op: Operation) -> None:
        op.location = self.place or _caller()

    def add_argument(self, type: Attribute, axes: Sequence[str]) -> SSAValue:
        self._axes.append(axes)
        return self.block.insert_arg(type, len(self.block.args))

    def finish(self, results: Sequence[SSAValue]) -> func.FuncOp:
        self.builder.insert(func.ReturnOp(*results))
        marks = [{AXES: ArrayAttr(map(StringAttr, a))} if a else {} for a in self._axes]
        types = self.block.arg_types, [result.type for result in results]
        arg_attrs = ArrayAttr(map(DictionaryAttr, marks)) if any(marks) else None
        function = func.FuncOp("main", types, Region(self.block), arg_attrs=arg_attrs)
        widen_accumulators(function)
        return function


_current = ContextVar[FunctionBuilder | None]("program", default=None)


@contextmanager
def building() -> Iterator[FunctionBuilder]:
    token = _current.set(program := FunctionBuilder())
    try:
        yield program
    finally:
        _current.reset(token)


def current() -> FunctionBuilder:
    program = _current.get()
    if program is None:
        raise ValueError("tensors exist only inside the function that a config or to_mlir names")
    return program


def _caller() -> FileLineColLoc:
    """Messages about an op name the line of the user's code that made it."""
    frame = sys._getframe()
    while frame.f_back and (
        frame.f_code.co_filename.startswith(_PACKAGE)
        or "xdsl" in frame.f_globals.get("__name__", "")
    ):
        frame = frame.f_back
    return FileLineColLoc(StringAttr(frame.f_code.co_filename), IntAttr(frame.f_lineno), IntAttr(1))


def build_filled(type: Attribute, number: float | None) -> SSAValue:
    return build_tensor(current().builder, type, number)


def build_loops(
    inputs: Sequence[tuple[SSAValue, OperandLoops]],
    kept: Sequence[int],
    element: Attribute,
    body: ScalarBody,
    initial: float | None = None,
    known: dict[int, tuple[SSAValue, int]] | None = None,
) -> SSAValue:
    """The loops that are not `kept` are reduced. `body` gets the inputs and then the output.

    `known` gives the axis that sizes each loop over which no input runs.
    """
    sources = dict(known or {})
    for value, loops in inputs:
        for axis, loop in ((axis, loop) for axis, loop in enumerate(loops) if loop is not None):
            first, position = sources.setdefault(loop, (value, axis))
            old, new = shape_of(first.type)[position], shape_of(value.type)[axis]
            if old == DYNAMIC_INDEX:
                sources[loop] = value, axis
            elif new not in (old, DYNAMIC_INDEX):
                raise ValueError(
                    f"the sizes {old} of {first.type} and {new} of {value.type} differ"
                )
    like = [sources[loop] for loop in kept]
    shape = [shape_of(value.type)[axis] for value, axis in like]
    output = build_tensor(current().builder, TensorType(element, shape), initial, like)
    maps = [projection(len(sources), loops) for loops in (*(loops for _, loops in inputs), kept)]
    return build_generic(current().builder, [value for value, _ in inputs], [output], maps, body)[0]
