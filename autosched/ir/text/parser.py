"""xDSL's parser, with our dialects, and taught what it lacks of MLIR's syntax."""

import re
from collections.abc import Callable
from functools import cache, partial
from math import prod
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np
from xdsl.context import Context
from xdsl.dialects import affine, arith, bufferization, builtin, func, math, memref, scf, tensor
from xdsl.dialects.builtin import (
    DenseResourceAttr,
    DictionaryAttr,
    FileLineColLoc,
    IntAttr,
    StringAttr,
    UnregisteredOp,
)
from xdsl.dialects.linalg import Linalg
from xdsl.dialects.transform import OperationType
from xdsl.ir import Attribute, Dialect, Operation
from xdsl.parser import Parser

from autosched.errors import suggest
from autosched.ir.dense import array_of, dense, from_hex, from_literal, from_numbers
from autosched.ir.dialect import cnm, transform
from autosched.ir.dialect.buffers import BufferType, WorkgroupType
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dtypes import ELEMENTS, dtype_of, element_of, is_float, shape_of, signless_type
from autosched.ir.text.attributes import drop_hints, unknown_attribute
from autosched.ir.text.source import ELIDED, Source
from autosched.ir.upstream import cinm, frameworks, named, syntax
from autosched.ir.upstream import exported as upstream

MAX_CONSTANT_ELEMENTS = 1 << 26

T = TypeVar("T")

_FOREIGN_GLOBAL = re.compile(r"^[ \t]*ml_program\.global\b.*", re.MULTILINE)
_NAMELESS = re.compile(r"<\s*+[^a-zA-Z_]")
_SPLAT = re.compile(r"<\s*+(?:true|false|-?\s*+\d[\w.+-]*+)\s*+>")
_SYMBOL = re.compile(r"\bsymbol(?=\(%)")
_PLAIN_MEMREF = re.compile(r"memref<\w+(?:, strided<\[[-\d, ]*\](?:, offset: \d+)?>)?>")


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
        *map(Dialect, ("cf", "iree_linalg_ext", "llvm", "tm_tensor", "util")),
        Dialect("transform", list(transform.OPERATIONS), [OperationType]),
    )
    context = _Context()
    for dialect in (*scalar, *shaped, *ours):
        operations = {op.name: op for op in dialect.operations}
        operations |= {
            op.name: op
            for module in (syntax, named, upstream, frameworks)
            for op in module.OPERATIONS
            if op.dialect_name() == dialect.name
        }
        attributes = [*dialect.attributes, *(named.ATTRIBUTES if dialect is Linalg else ())]
        context.load_dialect(Dialect(dialect.name, [*operations.values()], attributes))
    return context


def dialects() -> list[Dialect]:
    """Return the dialects that are read, with our syntax for the upstream ops that lack one."""
    return list(_context().loaded_dialects)


def op_class(name: str) -> type[Operation]:
    """Return the class of the op of this name, or raise ValueError."""
    if (found := _context().get_optional_op(frameworks.SYNONYMS.get(name, name))) is None:
        raise ValueError(f"{name} is not supported")
    return found


def op_names() -> list[str]:
    return [*(op.name for op in _context().loaded_ops), *frameworks.SYNONYMS]


class LocatingParser(Parser):
    """Notes on each op where it was read."""

    def __init__(self, source: Source) -> None:
        # xDSL reads every index as a symbol, but not the word.
        text = _SYMBOL.sub("      ", source.text)
        text = _FOREIGN_GLOBAL.sub(lambda line: " " * len(line[0]), text)
        super().__init__(_context(), text, source.name)
        self.text, self.file, self.data = text, StringAttr(source.name), source.data
        self.line, self.counted = 1, 0
        self.written: dict[str, Attribute] = {}
        """The entries of the attribute dictionaries of the op that is being parsed."""
        self._types: dict[str, Any] = {}

    def parse_optional_type(self) -> Any:
        """A large program has few types, and each is parsed once."""
        if not (text := _PLAIN_MEMREF.match(self.text, self.pos)):
            return super().parse_optional_type()
        if text[0] in self._types:
            self._resume_from(text.end())
        else:
            self._types[text[0]] = super().parse_optional_type()
        return self._types[text[0]]

    def current_line(self) -> int:
        self.line += self.text.count("\n", self.counted, self.pos)
        self.counted = self.pos
        return self.line

    def parse_operation(self) -> Operation:
        column = self.pos - self.text.rfind("\n", 0, self.pos)
        location = FileLineColLoc(self.file, IntAttr(self.current_line()), IntAttr(column))
        start, outer, self.written = self.pos, self.written, {}
        op = super().parse_operation()
        op.location = location
        self.parse_optional_attr_dict()  # Some ops of xDSL take none after their region.
        drop_hints(op)
        if problem := unknown_attribute(op, self.written):
            self.raise_error(f"{op.name}: {problem}", start)
        self.written = outer
        return op

    def parse_optional_attribute(self) -> Attribute | None:
        """The names in a dictionary that is itself a value are not those of the op."""
        outer, self.written = self.written, {}
        attribute = super().parse_optional_attribute()
        self.written = outer
        return attribute

    def parse_optional_dictionary_attr_dict(self) -> dict[str, Attribute]:
        """Note the names, since the syntax of many ops drops the dictionary."""
        if self.text.startswith("#", self.pos) and self._follows("linalg.generic"):
            position = self.pos
            if not isinstance(trait := self.parse_attribute(), DictionaryAttr):
                self.raise_error("expected a dictionary with the indexing_maps", position)
            attributes = dict(trait.data)
        else:
            attributes = super().parse_optional_dictionary_attr_dict()
        self.written |= attributes
        return attributes

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> Any:
        """With the data that `Source` set aside, and floats that are written as their bits."""
        position = self.pos
        if type is not None and prod(shape_of(type)) > MAX_CONSTANT_ELEMENTS:
            self.raise_error(f"a constant is limited to {MAX_CONSTANT_ELEMENTS} elements", position)
        if _SPLAT.match(self.text, position):
            return self._parse_splat(type)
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
        if name == ELIDED or element_of(plain := signless_type(type)) not in ELEMENTS:
            return DenseResourceAttr.from_params(ELIDED, type)
        if (data := self.data.get(key)) is None:
            self.raise_error(f"the file holds no resource '{name}'", position)
        try:
            array = from_hex(data, plain) if isinstance(data, str) else from_numbers(data, plain)
        except ValueError as error:
            self.raise_error(str(error), position)
        return dense(array, type)

    def _parse_splat(self, type: Any) -> Any:
        """Parse `<3> : tensor<…>`. xDSL would convert the number once for each element."""
        position = self.pos
        with self.in_angle_brackets():
            is_hex = self.text[self.pos : self.pos + 2].lower() == "0x"
            number = self.parse_number(allow_boolean=True)
        if type is None:
            self.parse_punctuation(":")
            type = self.parse_type()
        shape = shape_of(type)
        if not isinstance(type, builtin.ShapedType) or min(shape, default=0) < 0:
            self.raise_error(f"a constant needs a type of known sizes, not {type}", position)
        if prod(shape) > MAX_CONSTANT_ELEMENTS:
            self.raise_error(f"a constant is limited to {MAX_CONSTANT_ELEMENTS} elements", position)
        if (element := signless_type(element_of(type))) not in ELEMENTS:
            return DenseResourceAttr.from_params(ELIDED, type)
        try:
            scalar = from_literal(number, is_hex, element)
        except ValueError as error:
            self.raise_error(str(error), position)
        return dense(np.full(shape, scalar), type)

    def _with_float_bits(self, data: Any, start: int) -> Any:
        literal = self.text[start : self.text.index(">", start)]
        element = element_of(data.type)
        if "0x" not in literal or element not in ELEMENTS or not is_float(dtype_of(element)):
            return data
        words, array = re.findall(r"[\w.+-]+", literal), array_of(data).copy()
        bits = array.reshape(-1).view(f"u{array.itemsize}")
        for number, word in enumerate(words):
            if word.startswith("0x"):
                bits[number] = int(word, 16)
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

    def parse_punctuation(self, punctuation: Any, context_msg: str = "") -> Any:
        """Some ops of xDSL take no attributes before their types."""
        if punctuation == ":":
            self.parse_optional_attr_dict()
        return super().parse_punctuation(punctuation, context_msg)

    def parse_characters(self, text: str, context_msg: str = "") -> str:
        if text == ":":
            self.parse_optional_attr_dict()
        return super().parse_characters(text, context_msg)

    def _follows(self, word: str) -> bool:
        return self.text[max(self.pos - 256, 0) : self.pos].rstrip().endswith(word)

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if name in frameworks.SYNONYMS:
            return op_class(name)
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
