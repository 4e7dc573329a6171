"""Reading, verifying and printing MLIR, with errors that name the file and the line."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path

from xdsl.dialects import affine, builtin, func, scf
from xdsl.dialects.builtin import (
    FileLineColLoc,
    ModuleOp,
    UnregisteredOp,
)
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import ParseError

from autosched.errors import InputError
from autosched.files import read_text
from autosched.ir.analysis.loops import ancestors, indices_of, name_of
from autosched.ir.analysis.walking import ops_in
from autosched.ir.text.parser import MAX_CONSTANT_ELEMENTS, LocatingParser
from autosched.ir.text.parts import parts_of
from autosched.ir.text.printed import OpText, RepeatingParser, with_value_names
from autosched.ir.text.printer import ExactPrinter
from autosched.ir.text.source import ALIAS, ALIAS_DEFINITION, Source

MAX_FILE_BYTES = 1 << 30
MAX_ALIAS_BYTES = 16 << 20
MAX_NESTING = 64
MAX_DIGITS = 300

_NOT_CODE = re.compile(r'//[^\n]*|"(?:[^"\\\n]|\\.)*+"?|->|[<>]=')
_LONG_INTEGER = re.compile(
    rf"(?<![\w.%])(?:0x[0-9a-fA-F]{{{MAX_DIGITS + 1},}}|\d{{{MAX_DIGITS + 1},}}+(?!\.))"
)
_CONSTANT_SHAPE = re.compile(r"dense<[^<>]*>\s*:\s*\w+<((?:\d{1,30}x)+)")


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


def read_parts(path: Path) -> list[Source]:
    return parts_of(read_text(path, MAX_FILE_BYTES), str(path))


def read_module(path: Path) -> ModuleOp:
    return parse_source(read_source(path))


def parse_module(text: str, name: str = "<text>") -> ModuleOp:
    return parse_source(Source.of(text, name))


def parse_function(text: str, name: str = "<text>") -> func.FuncOp:
    """Read back what `print_function` gave. It must be unchanged, since it is not verified."""
    (function,) = _parsed(Source.of(text, name), RepeatingParser).ops
    assert isinstance(function, func.FuncOp)
    function.detach()
    return function


def parse_source(source: Source) -> ModuleOp:
    """A parsed and verified module."""
    _check_limits(source)
    verify(module := _parsed(source))
    return module


def _parsed(source: Source, kind: type[LocatingParser] = LocatingParser) -> ModuleOp:
    text, parser = source.text, None
    try:
        parser = kind(source)
        return parser.parse_module()
    except ParseError as error:
        position, message = error.span.start, error.msg
        if not source.code[position:].strip() and source.code.count("{") > source.code.count("}"):
            message = "the file ends before a '}' that is due"
        if parser and (missing := re.search(r"not defined: \[(%[^\],]+)", message)):
            use = re.search(re.escape(missing[1]) + r"(?![\w$.-])", text)
            position, message = use.start() if use else position, f"{missing[1]} is not defined"
        raise InputError(f"{source.place(position)}: {message}") from None
    except Exception as error:  # Attributes and ops check themselves while they are parsed.
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else str(error)
        place = source.place(parser.pos if parser else 0)
        raise InputError(f"{place}: {(cause.splitlines() or ['malformed MLIR'])[0]}") from None


def _check_limits(source: Source) -> None:
    name, code = source.name, _NOT_CODE.sub(lambda match: " " * len(match[0]), source.text)
    if not code.strip():
        raise InputError(f"{name}: the file holds no MLIR")
    if number := _LONG_INTEGER.search(code):
        place = source.place(number.start())
        raise InputError(f"{place}: the number is too long; integers have at most 64 bits")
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
    definitions = list(ALIAS_DEFINITION.finditer(code))
    ends = [*(definition.start() for definition in definitions[1:]), len(code)]
    for definition, end in zip(definitions, ends, strict=False):
        body = code[definition.end() : end]
        sizes[definition[1]] = len(body) + sum(sizes.get(used, 0) for used in ALIAS.findall(body))
        if sizes[definition[1]] > MAX_ALIAS_BYTES:
            place = source.place(definition.start(1))
            raise InputError(
                f"{place}: aliases expand past the limit of {MAX_ALIAS_BYTES >> 20} MiB"
            )


def verify(root: Operation) -> None:
    """Verify an op and all inside it. Raises InputError at the first fault."""
    _check_dominance(root, set())
    for op in (ops := ops_in(root)):
        with blaming(op):
            _check_steps(op)
            if op.next_op is not None and op.has_trait(IsTerminator, value_if_unregistered=False):
                raise ValueError("it must be the last op of its block")
    for op in root.walk(region_first=True):
        with blaming(op):
            if not _is_pointwise(op):
                op.verify_()
            for region in op.regions:
                if len(region.blocks) > 1:
                    raise ValueError("branches are not supported; use scf or affine ops")
    for op in ops:
        if op.next_op is None and op.parent is not None:
            with blaming(op):
                op.verify(verify_nested_ops=False)  # Is a terminator due here?


def _check_steps(op: Operation) -> None:
    """Check a loop's constant steps, before anything counts its trips."""
    if isinstance(op, affine.ForOp):
        steps = [op.step.value.data]
    elif isinstance(op, affine.ParallelOp):
        steps = [step.value.data for step in op.steps]
    elif isinstance(op, scf.ForOp | scf.ParallelOp):
        values = [op.step] if isinstance(op, scf.ForOp) else op.step
        steps = [step.constant for step in indices_of(values) if not step.terms]
    else:
        return
    if min(steps, default=1) < 1:
        raise ValueError(f"the step must be positive, not {min(steps)}")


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
    ExactPrinter(stream=stream, print_generic_format=generic).print_op(op)
    return stream.getvalue() + "\n"


def print_function(function: Operation) -> str:
    """As a file of its own."""
    if function.parent is not None:
        return print_op(ModuleOp([function.clone()]))
    try:
        return print_op(ModuleOp([function]))
    finally:
        function.detach()


def with_signature_of(function: func.FuncOp, text: str) -> str:
    """Print a function that differs from the printed `text` only in the marks of its arguments."""
    signature = function.clone_without_regions()
    signature.body.add_block(Block(arg_types=function.body.block.arg_types))
    module, old, body = text.split("\n", 2)
    new = with_value_names(print_op(signature).split("\n")[0], OpText(old).values)
    return f"{module}\n  {new}\n{body}"
