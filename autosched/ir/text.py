"""Reading, verifying and printing MLIR, with errors that name the file and the line."""

import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from math import prod
from pathlib import Path
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects import affine, arith, bufferization, builtin, func, math, memref, scf, tensor
from xdsl.dialects.builtin import FileLineColLoc, IntAttr, ModuleOp, StringAttr, UnregisteredOp
from xdsl.dialects.linalg import Linalg
from xdsl.dialects.transform import OperationType
from xdsl.ir import Dialect, Operation, SSAValue
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import ParseError

from autosched.errors import InputError, suggest
from autosched.files import read_text
from autosched.ir import cnm, named, syntax, transform
from autosched.ir.buffers import BufferType, WorkgroupType
from autosched.ir.compute import ComputeOp
from autosched.ir.loops import ancestors, name_of

MAX_BYTES = 4 << 20
MAX_NESTING = 64
MAX_CONSTANT_ELEMENTS = 1 << 26

T = TypeVar("T")

_SYMBOL = re.compile(r"\bsymbol(?=\(%)")
_NOT_CODE = re.compile(r'//[^\n]*|"(?:[^"\\\n]|\\.)*"|->|[<>]=')
_ALIAS_DEFINITION = re.compile(r"^\s*([#!][\w$.-]+)\s*=", re.MULTILINE)
_ALIAS = re.compile(r"[#!][\w$.-]+")
_CONSTANT_SHAPE = re.compile(r"dense<[^<>]*>\s*:\s*\w+<((?:\d{1,30}x)+)")


@cache
def _context() -> Context:
    upstream = (builtin.Builtin, func.Func, arith.Arith, math.Math, affine.Affine, scf.Scf)
    shaped = (memref.MemRef, tensor.Tensor, bufferization.Bufferization, Linalg)
    ours = (
        Dialect("cnm", [ComputeOp, *cnm.OPERATIONS], [WorkgroupType, BufferType]),
        Dialect("transform", list(transform.OPERATIONS), [OperationType]),
    )
    context = Context()
    for dialect in (*upstream, *shaped, *ours):
        operations = {op.name: op for op in dialect.operations}
        operations |= {
            op.name: op
            for op in (*syntax.OPERATIONS, *named.OPERATIONS)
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


class _LocatingParser(Parser):
    """Notes on each op where it was read."""

    def __init__(self, text: str, name: str) -> None:
        text = _SYMBOL.sub("      ", text)  # xDSL reads every index as a symbol, but not the word.
        super().__init__(_context(), text, name)
        self.text, self.file = text, StringAttr(name)
        self.line, self.counted = 1, 0

    def parse_operation(self) -> Operation:
        self.line += self.text.count("\n", self.counted, self.pos)
        self.counted = self.pos
        column = self.pos - self.text.rfind("\n", 0, self.pos)
        location = FileLineColLoc(self.file, IntAttr(self.line), IntAttr(column))
        op = super().parse_operation()
        op.location = location
        return op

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

    def _follows(self, word: str) -> bool:
        return self.text[max(self.pos - 256, 0) : self.pos].rstrip().endswith(word)

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack) is None:
            if self._follows(f'"{name}"'):
                return UnregisteredOp.with_name(name)  # The generic form needs no definition.
            hint = suggest(name, (op.name for op in self.ctx.loaded_ops))
            start = self.text.rfind(name, 0, self.pos)
            self.raise_error(f"unknown op '{name}'{f'; {hint}' if '?' in hint else ''}", start)
        return super()._get_op_by_name(name)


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


def read_module(path: Path) -> ModuleOp:
    return parse_module(read_text(path, MAX_BYTES), str(path))


def parse_module(text: str, name: str = "<text>") -> ModuleOp:
    """A parsed and verified module."""
    _check_limits(text, name)
    parser = None
    try:
        parser = _LocatingParser(text, name)
        module = parser.parse_module()
    except ParseError as error:
        position, message = error.span.start, error.msg
        if parser and (missing := re.search(r"not defined: \[(%[^\],]+)", message)):
            use = re.search(re.escape(missing[1]) + r"(?![\w$.-])", text)
            position, message = use.start() if use else position, f"{missing[1]} is not defined"
        raise InputError(f"{_place(text, name, position)}: {message}") from None
    except Exception as error:  # Attributes and ops check themselves while they are parsed.
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        place = _place(text, name, parser.pos if parser else 0)
        raise InputError(f"{place}: {(cause.splitlines() or ['malformed MLIR'])[0]}") from None
    verify(module)
    return module


def _place(text: str, name: str, position: int) -> str:
    line = text.count("\n", 0, position) + 1
    return f"{name}:{line}:{position - text.rfind(chr(10), 0, position)}"


def _check_limits(text: str, name: str) -> None:
    code = _NOT_CODE.sub(lambda match: " " * len(match[0]), text)
    if not code.strip():
        raise InputError(f"{name}: the file holds no MLIR")
    depth = 0
    for bracket in re.finditer(r"[][(){}<>]", code):
        depth = max(depth + (1 if bracket[0] in "[({<" else -1), 0)
        if depth > MAX_NESTING:
            place = _place(text, name, bracket.start())
            raise InputError(f"{place}: nested deeper than the limit of {MAX_NESTING} levels")
    for constant in _CONSTANT_SHAPE.finditer(code):
        if prod(map(int, constant[1].split("x")[:-1])) > MAX_CONSTANT_ELEMENTS:
            place = _place(text, name, constant.start())
            raise InputError(f"{place}: a constant is limited to {MAX_CONSTANT_ELEMENTS} elements")
    sizes: dict[str, int] = {}
    definitions = list(_ALIAS_DEFINITION.finditer(code))
    ends = [*(definition.start() for definition in definitions[1:]), len(code)]
    for definition, end in zip(definitions, ends, strict=False):
        body = code[definition.end() : end]
        sizes[definition[1]] = len(body) + sum(sizes.get(used, 0) for used in _ALIAS.findall(body))
        if sizes[definition[1]] > 4 * MAX_BYTES:
            place = _place(text, name, definition.start(1))
            raise InputError(f"{place}: aliases expand past the limit of {4 * MAX_BYTES >> 20} MiB")


def verify(root: Operation) -> None:
    """Verify an op and all inside it. Raises InputError at the first fault."""
    _check_dominance(root, set())
    for op in root.walk(region_first=True):
        with blaming(op):
            op.verify_()
            for region in op.regions:
                if len(region.blocks) > 1:
                    raise ValueError("branches are not supported; use scf or affine ops")
    for op in root.walk():
        if op.next_op is None and op.parent is not None:
            with blaming(op):
                op.verify(verify_nested_ops=False)  # Is a terminator due here?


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
