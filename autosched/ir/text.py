"""Reading, verifying and printing MLIR, with errors that name the file and the line."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from math import prod
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

from xdsl.context import Context
from xdsl.dialects import affine, arith, bufferization, builtin, func, math, memref, scf, tensor
from xdsl.dialects.builtin import (
    DenseResourceAttr,
    FileLineColLoc,
    IntAttr,
    ModuleOp,
    StringAttr,
    UnregisteredOp,
)
from xdsl.dialects.linalg import Linalg
from xdsl.dialects.transform import OperationType
from xdsl.ir import Attribute, Dialect, Operation, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError

from autosched.errors import InputError, suggest
from autosched.files import read_text
from autosched.ir import cinm, cnm, named, syntax, transform, upstream
from autosched.ir.buffers import BufferType, WorkgroupType
from autosched.ir.compute import ComputeOp
from autosched.ir.dense import array_of, dense, from_hex, from_numbers
from autosched.ir.dtypes import ELEMENTS, element_of
from autosched.ir.loops import ancestors, name_of
from autosched.ir.source import ELIDED, Source

MAX_FILE_BYTES = 1 << 30
MAX_BYTES = 4 << 20
"""Of code: comments, locations and the data of long constants do not count."""
MAX_NESTING = 64
MAX_CONSTANT_ELEMENTS = 1 << 26

T = TypeVar("T")

_HINTS = {"alignment", "fastmath", "isExact", "nonNeg", "nontemporal", "no_inline", "overflowFlags"}
"""Properties that some versions of MLIR have, and that change no defined result."""
_FOREIGN_GLOBAL = re.compile(r"^[ \t]*ml_program\.global\b.*", re.MULTILINE)
_NAMELESS = re.compile(r"<\s*+[^a-zA-Z_]")
_SYMBOL = re.compile(r"\bsymbol(?=\(%)")
_NOT_CODE = re.compile(r'//[^\n]*|"(?:[^"\\\n]|\\.)*"|->|[<>]=')
_ALIAS_DEFINITION = re.compile(r"^\s*([#!][\w$.-]+)\s*=", re.MULTILINE)
_ALIAS = re.compile(r"[#!][\w$.-]+")
_CONSTANT_SHAPE = re.compile(r"dense<[^<>]*>\s*:\s*\w+<((?:\d{1,30}x)+)")


class _Context(Context):
    """Takes any dialect's attributes and types, but only known ops."""

    def __init__(self) -> None:
        super().__init__()
        self.unknown = Context(allow_unregistered=True)

    def get_optional_attr(self, name: str) -> type[Attribute] | None:
        return super().get_optional_attr(name) or self.unknown.get_optional_attr(name)

    def get_optional_type(self, name: str) -> Any:
        return super().get_optional_type(name) or self.unknown.get_optional_type(name)


@cache
def _context() -> Context:
    scalar = (builtin.Builtin, func.Func, arith.Arith, math.Math, affine.Affine, scf.Scf)
    shaped = (memref.MemRef, tensor.Tensor, bufferization.Bufferization, Linalg)
    ours = (
        Dialect("cnm", [ComputeOp, *cnm.OPERATIONS], [WorkgroupType, BufferType]),
        Dialect("cinm", cinm.OPERATIONS),
        Dialect("cf"),
        Dialect("transform", list(transform.OPERATIONS), [OperationType]),
    )
    context = _Context()
    for dialect in (*scalar, *shaped, *ours):
        operations = {op.name: op for op in dialect.operations}
        operations |= {
            op.name: op
            for op in (*syntax.OPERATIONS, *named.OPERATIONS, *upstream.OPERATIONS)
            if op.dialect_name() == dialect.name
        }
        attributes = [*dialect.attributes, *(named.ATTRIBUTES if dialect is Linalg else ())]
        context.load_dialect(Dialect(dialect.name, [*operations.values()], attributes))
    return context


def op_class(name: str) -> type[Operation]:
    """Raises ValueError if there is none."""
    if (found := _context().get_optional_op(name)) is None:
        raise ValueError(f"{name} is not supported")
    return found


def op_names() -> list[str]:
    return [op.name for op in _context().loaded_ops]


class _LocatingParser(Parser):
    """Notes on each op where it was read."""

    def __init__(self, source: Source) -> None:
        # xDSL reads every index as a symbol, but not the word.
        text = _SYMBOL.sub("      ", source.text)
        text = _FOREIGN_GLOBAL.sub(lambda line: " " * len(line[0]), text)
        super().__init__(_context(), text, source.name)
        self.text, self.file, self.data = text, StringAttr(source.name), source.data
        self.line, self.counted = 1, 0

    def parse_operation(self) -> Operation:
        self.line += self.text.count("\n", self.counted, self.pos)
        self.counted = self.pos
        column = self.pos - self.text.rfind("\n", 0, self.pos)
        location = FileLineColLoc(self.file, IntAttr(self.line), IntAttr(column))
        op = super().parse_operation()
        op.location = location
        if isinstance(op, IRDLOperation) and op.dialect_name() not in ("cnm", "transform"):
            for name in (
                op.properties.keys() - op.get_irdl_definition().properties.keys()
            ) & _HINTS:
                del op.properties[name]
        return op

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> Any:
        """With the data that `Source` set aside, and floats that are written as their bits."""
        position = self.pos
        if not self.text.startswith('<"@', position):
            return self._with_float_bits(
                super().parse_dense_int_or_fp_elements_attr(type), position
            )
        with self.in_angle_brackets():
            key = self.parse_str_literal()[1:]
        if type is None:
            self.parse_punctuation(":")
            type = self.parse_type()
        name = key.removeprefix("resource ")
        if name == ELIDED or element_of(type) not in ELEMENTS:
            return DenseResourceAttr.from_params(ELIDED, type)
        if (data := self.data.get(key)) is None:
            self.raise_error(f"the file holds no resource '{name}'", position)
        try:
            array = from_hex(data, type) if isinstance(data, str) else from_numbers(data, type)
        except ValueError as error:
            self.raise_error(str(error), position)
        return dense(array, type)

    def _with_float_bits(self, data: Any, start: int) -> Any:
        literal = self.text[start : self.text.index(">", start)]
        if "0x" not in literal or element_of(data.type) not in (builtin.f32, builtin.f64):
            return data
        words, array = re.findall(r"[\w.+-]+", literal), array_of(data).copy()
        bits = array.reshape(-1).view(f"u{array.itemsize}")
        for number, word in enumerate(words):
            if word.startswith("0x"):
                bits[number if len(words) > 1 else slice(None)] = int(word, 16)
        return dense(array, data.type)

    def parse_comma_separated_list(
        self, delimiter: Parser.Delimiter, parse: Callable[[], T], context_msg: str = ""
    ) -> list[T]:
        """MLIR spells result types `-> f32` and `-> (A, B)`; some ops of xDSL know only one."""
        if parse in (self.parse_type, self.parse_attribute) and self._follows("->"):
            if not self.text.startswith("(", self.pos) and delimiter == self.Delimiter.PAREN:
                return [parse()]
            if self.text.startswith("(", self.pos):
                delimiter = self.Delimiter.PAREN
        return super().parse_comma_separated_list(delimiter, parse, context_msg)

    def _parse_extended_type_or_attribute(self, attr_or_dialect_name: str, is_type: Any) -> Any:
        """xDSL expects a name in `#dialect<…>`, where MLIR takes anything."""
        nameless = "." not in attr_or_dialect_name and _NAMELESS.match(self.text, self.pos)
        name = f"{attr_or_dialect_name}.opaque" if nameless else attr_or_dialect_name
        return super()._parse_extended_type_or_attribute(name, is_type)

    def _follows(self, word: str) -> bool:
        return self.text[max(self.pos - 256, 0) : self.pos].rstrip().endswith(word)

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack) is None:
            if self._follows(f'"{name}"'):
                return UnregisteredOp.with_name(name)  # The generic form needs no definition.
            hint = suggest(name, (op.name for op in self.ctx.loaded_ops))
            start = self.text.rfind(name, 0, self.pos)
            self.raise_error(f"unknown op '{name}'{f'; {hint}' if '?' in hint else ''}", start)
        kind = super()._get_op_by_name(name)
        if name in upstream.PARSERS and not self._follows(f'"{name}"'):
            parse = partial(upstream.PARSERS[name], kind)
            return cast(Any, SimpleNamespace(parse=parse, dialect_name=kind.dialect_name))
        return kind


def place_of(op: Operation) -> str:
    """`file:line:column` of the op, or of the nearest op around it that was read from a file."""
    for located in (op, *ancestors(op)):
        if isinstance(at := located.location, FileLineColLoc):
            return f"{at.filename.data}:{at.line.data}:{at.column.data}"
    return "the program"


def op_name(op: Operation) -> str:
    return op.op_name.data if isinstance(op, UnregisteredOp) else op.name


def error_at(op: Operation, message: str) -> InputError:
    return InputError(f"{place_of(op)}: {op_name(op)}: {message}")


@contextmanager
def blaming(op: Operation) -> Iterator[None]:
    """Report what a check raises as an error in the user's op."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # xDSL's verifiers raise many kinds, and a bare Exception too.
        lines = str(error).strip().splitlines() or ["it is malformed"]
        raise error_at(op, lines[-1] if len(lines) == 2 else lines[0]) from error


def read_source(path: Path) -> Source:
    return Source.of(read_text(path, MAX_FILE_BYTES), str(path))


def read_module(path: Path) -> ModuleOp:
    return parse_source(read_source(path))


def parse_module(text: str, name: str = "<text>") -> ModuleOp:
    return parse_source(Source.of(text, name))


def parse_source(source: Source) -> ModuleOp:
    """A parsed and verified module."""
    _check_limits(source)
    text, parser = source.text, None
    try:
        parser = _LocatingParser(source)
        module = parser.parse_module()
    except ParseError as error:
        position, message = error.span.start, error.msg
        if parser and (missing := re.search(r"not defined: \[(%[^\],]+)", message)):
            use = re.search(re.escape(missing[1]) + r"(?![\w$.-])", text)
            position, message = use.start() if use else position, f"{missing[1]} is not defined"
        raise InputError(f"{source.place(position)}: {message}") from None
    except Exception as error:  # Attributes and ops check themselves while they are parsed.
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        place = source.place(parser.pos if parser else 0)
        raise InputError(f"{place}: {(cause.splitlines() or ['malformed MLIR'])[0]}") from None
    verify(module)
    return module


def _check_limits(source: Source) -> None:
    name, code = source.name, _NOT_CODE.sub(lambda match: " " * len(match[0]), source.text)
    if len(code) - code.count(" ") > MAX_BYTES:
        raise InputError(f"{name}: its code is larger than the limit of {MAX_BYTES >> 20} MiB")
    if not code.strip():
        raise InputError(f"{name}: the file holds no MLIR")
    depth = 0
    for bracket in re.finditer(r"[][(){}<>]", code):
        depth = max(depth + (1 if bracket[0] in "[({<" else -1), 0)
        if depth > MAX_NESTING:
            place = source.place(bracket.start())
            raise InputError(f"{place}: nested deeper than the limit of {MAX_NESTING} levels")
    for constant in _CONSTANT_SHAPE.finditer(code):
        if prod(map(int, constant[1].split("x")[:-1])) > MAX_CONSTANT_ELEMENTS:
            place = source.place(constant.start())
            raise InputError(f"{place}: a constant is limited to {MAX_CONSTANT_ELEMENTS} elements")
    sizes: dict[str, int] = {}
    definitions = list(_ALIAS_DEFINITION.finditer(code))
    ends = [*(definition.start() for definition in definitions[1:]), len(code)]
    for definition, end in zip(definitions, ends, strict=False):
        body = code[definition.end() : end]
        sizes[definition[1]] = len(body) + sum(sizes.get(used, 0) for used in _ALIAS.findall(body))
        if sizes[definition[1]] > 4 * MAX_BYTES:
            place = source.place(definition.start(1))
            raise InputError(f"{place}: aliases expand past the limit of {4 * MAX_BYTES >> 20} MiB")


def verify(root: Operation) -> None:
    """Verify an op and all inside it. Raises InputError at the first fault."""
    _check_dominance(root, set())
    for op in root.walk(region_first=True):
        with blaming(op):
            if not _is_pointwise(op):
                op.verify_()
            for region in op.regions:
                if len(region.blocks) > 1:
                    raise ValueError("branches are not supported; use scf or affine ops")
    for op in root.walk():
        if op.next_op is None and op.parent is not None:
            with blaming(op):
                op.verify(verify_nested_ops=False)  # Is a terminator due here?


def _is_pointwise(op: Operation) -> bool:
    """Arithmetic on tensors, which is verified once it is a `linalg.generic`."""
    on_tensors = any(isinstance(type, builtin.TensorType) for type in op.operand_types)
    return on_tensors and op.dialect_name() in ("arith", "math") and len(op.results) == 1


def _check_dominance(op: Operation, visible: set[SSAValue]) -> None:
    """xDSL lets a value be used before, or outside the region of, its definition."""
    for operand in op.operands:
        if operand not in visible:
            raise error_at(op, f"{name_of(operand)} is used before it is defined")
    for block in (block for region in op.regions for block in region.blocks):
        defined: list[SSAValue] = list(block.args)
        visible.update(defined)
        for inner in block.ops:
            _check_dominance(inner, visible)
            defined += inner.results
            visible.update(inner.results)
        visible.difference_update(defined)


def print_op(op: Operation, generic: bool = False) -> str:
    stream = io.StringIO()
    Printer(stream=stream, print_generic_format=generic).print_op(op)
    return stream.getvalue() + "\n"
