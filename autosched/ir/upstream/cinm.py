"""The syntax of the `cinm` dialect, old and new. `passes.cinm_to_linalg` holds its meaning."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import DenseArrayBase, IntegerAttr, MemRefType, StringAttr, i32, i64
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.parser import Parser

from autosched.ir.dtypes import element_of
from autosched.ir.upstream.named import (
    SEGMENTS,
    ReadOp,
    ReadYieldOp,
    parse_results,
    parse_value,
    read_op,
)
from autosched.ir.upstream.syntax import terminate

STATIC = "cinm.static"
"""Marks a value that is equal in every call, so that it may stay on the device."""
ARITHMETIC = ("add", "sub", "mul", "div")
PRODUCTS = {
    "gemv": "matvec",
    "gemm": "matmul",
    "batch_gemv": "batch_matvec",
    "batch_gemm": "batch_matmul",
}
"""With linalg's name for each."""
REDUCTIONS = ("reduce", "min", "max")
FUNCTION_KEYS = ("fun", "method", "kind")
AXIS_KEYS = ("dimension", "dimensions")
"""The names that these two settings have had."""


CinmYieldOp = read_op(ReadYieldOp, "cinm.yield")


class RegionOp(ReadOp):
    """`cinm.compute on accelerator #a -> A, B attributes {…} { … }`, most of it optional.

    `cinm.compute_block` lists what it uses, `(%inner = %outer : T)`, and sees nothing else.
    """

    settings = ("workgroupShape", "bufferSizesInBytes", "accelerator", "platform")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        settings: dict[str, Attribute] = {}
        if parser.parse_optional_keyword("on"):
            key = parser.expect(
                lambda: parser.parse_optional_keyword_in(("accelerator", "platform")),
                "expected 'accelerator' or 'platform'",
            )
            settings[key] = parser.parse_attribute()
        is_isolated = cls.name == "cinm.compute_block"
        bindings = _parse_bindings(parser) if is_isolated else []
        settings |= _parse_attributes(parser)
        results = parse_results(parser)
        settings |= _parse_attributes(parser)
        arguments = [argument for argument, _ in bindings]
        body = _parse_isolated(parser, arguments) if is_isolated else parser.parse_region([])
        return cls.create(
            operands=[value for _, value in bindings],
            result_types=results,
            attributes=settings,
            regions=[terminate(body, CinmYieldOp.create())],
        )


def _parse_attributes(parser: Parser) -> dict[str, Attribute]:
    found = parser.parse_optional_attr_dict_with_keyword()
    return dict(found.data) if found else {}


def _parse_bindings(parser: Parser) -> list[tuple[Parser.Argument, SSAValue]]:
    def binding() -> tuple[Parser.Argument, SSAValue]:
        argument = parser.parse_argument(expect_type=False)
        parser.parse_punctuation("=")
        value = parse_value(parser)
        _parse_type_of(parser, value)
        return argument.resolve(value.type), value

    return parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, binding) or []


def _parse_isolated(parser: Parser, arguments: Sequence[Parser.Argument]) -> Region:
    """Parse a region with names of its own, which may repeat those around it."""
    outer, parser.ssa_values = parser.ssa_values, {}
    region = parser.parse_region(arguments)
    parser.ssa_values = outer
    return region


def _parse_type_of(parser: Parser, value: SSAValue) -> None:
    parser.parse_punctuation(":")
    position = parser.pos
    if (type := parser.parse_type()) != value.type:
        parser.raise_error(f"the operand is a {value.type}, not a {type}", position)


class CinmOp(ReadOp):
    """`cinm.op.name function (%a, %b) dim 0 plus %c into %o {…} : A, B plus C into O -> R`

    Most of it is optional. Its operands are the inputs, and then those of `plus` and `into`.
    """

    @property
    def kind(self) -> str:
        return self.name.removeprefix("cinm.op.")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind, settings = cls.name.removeprefix("cinm.op."), dict[str, Attribute]()
        if kind in ("reduce", "element_wise", "elementwise"):
            settings["fun"] = StringAttr(parser.parse_identifier())
        inputs = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parse_value(parser)
        ) or parser.parse_comma_separated_list(parser.Delimiter.NONE, lambda: parse_value(parser))
        clauses: dict[str, SSAValue] = {}
        while word := parser.parse_optional_keyword_in(_clauses_of(kind) - clauses.keys()):
            if word != "dim":
                clauses[word] = parse_value(parser)
            elif settings.setdefault("dimension", axis := _parse_axis(parser)) != axis:
                parser.raise_error("the axis is given twice")
        position = parser.pos
        for name, value in parser.parse_optional_attr_dict().items():
            if settings.setdefault(name, value) != value:
                parser.raise_error(f"'{name}' is given twice, with two values", position)
        extras = [clauses[word] for word in ("plus", "into") if word in clauses]
        _parse_operand_types(parser, [*inputs, *extras], clauses)
        results = parse_results(parser)
        if not results and not ("into" in clauses and isinstance(extras[-1].type, MemRefType)):
            if kind in (*PRODUCTS, "transpose"):
                parser.raise_error("expected '->' and the type of the result")
            results = [element_of(inputs[0].type) if kind in REDUCTIONS else inputs[0].type]
        if SEGMENTS in cls.settings:
            sizes = [1, len(inputs) - 1, int("plus" in clauses), int("into" in clauses)]
            settings[SEGMENTS] = DenseArrayBase.from_list(i32, sizes)
        return cls.create(operands=[*inputs, *extras], result_types=results, attributes=settings)


def _clauses_of(kind: str) -> set[str]:
    if kind in PRODUCTS:
        return {"plus", "into"}
    return {"reduce": {"dim", "into"}, "elementwise": {"into"}}.get(kind, set())


def _parse_axis(parser: Parser) -> Attribute:
    return IntegerAttr(parser.parse_integer(allow_boolean=False), i64)


def _parse_operand_types(
    parser: Parser, operands: Sequence[SSAValue], clauses: dict[str, SSAValue]
) -> None:
    """The values have their types already, so the syntax may leave out the later ones."""
    parser.parse_punctuation(":")
    position = parser.pos
    types = parser.parse_optional_comma_separated_list(
        parser.Delimiter.PAREN, parser.parse_type
    ) or parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    if len(types) > len(operands):
        parser.raise_error(f"there are {len(types)} types for {len(operands)} operands", position)
    pairs = list(zip(operands, types, strict=False))
    for word in ("plus", "into"):
        if word in clauses and parser.parse_optional_keyword(word):
            pairs.append((clauses[word], parser.parse_type()))
    for operand, type in pairs:
        if operand.type != type:
            parser.raise_error(f"the operand is a {operand.type}, not a {type}", position)


_SETTINGS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((*ARITHMETIC, *(f"{name}s" for name in ARITHMETIC)), ()),
    **dict.fromkeys(PRODUCTS, (SEGMENTS,)),
    "element_wise": FUNCTION_KEYS,
    "elementwise": (*FUNCTION_KEYS, SEGMENTS),
    "reduce": (*FUNCTION_KEYS, *AXIS_KEYS),
    "min": AXIS_KEYS,
    "max": AXIS_KEYS,
    "transpose": ("permutation",),
}
OPERATIONS: list[type[Operation]] = [
    CinmYieldOp,
    *(read_op(RegionOp, f"cinm.{name}") for name in ("compute", "compute_", "compute_block")),
    *(read_op(CinmOp, f"cinm.op.{name}", settings) for name, settings in _SETTINGS.items()),
]
