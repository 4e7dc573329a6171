"""The syntax of the `cinm` dialect, which `passes.cinm_to_linalg` rewrites once it is read."""

from typing import Self

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import Attribute, Operation
from xdsl.irdl import traits_def
from xdsl.parser import Parser
from xdsl.traits import IsTerminator

from autosched.ir.dtypes import element_of
from autosched.ir.upstream.named import ReadOp, parse_results, parse_value
from autosched.ir.upstream.syntax import terminate

ARITHMETIC = ("add", "sub", "mul", "div")
PRODUCTS = {"gemv": "matvec", "gemm": "matmul"}
REDUCTIONS = ("reduce", "min", "max")


class YieldOp(ReadOp):
    """`cinm.yield %a, %b : A, B`"""

    name = "cinm.yield"
    traits = traits_def(IsTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_optional_attr_dict()
        names = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        if not names:
            return cls.create()
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return cls.create(operands=parser.resolve_operands(names, types, parser.pos))


class RegionOp(ReadOp):
    """`cinm.compute attributes {…} -> A, B { … }`"""

    name = "cinm.compute"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        settings = parser.parse_optional_attr_dict_with_keyword()
        results = parse_results(parser)
        settings = settings or parser.parse_optional_attr_dict_with_keyword()
        body = terminate(parser.parse_region([]), YieldOp.create())
        return cls.create(
            result_types=results, attributes=settings.data if settings else {}, regions=[body]
        )


class CinmOp(ReadOp):
    """`cinm.op.name function (%a, %b) plus %c {attributes} : A -> R`, most of it optional."""

    @property
    def kind(self) -> str:
        return self.name.removeprefix("cinm.op.")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind, settings = cls.name.removeprefix("cinm.op."), dict[str, Attribute]()
        if kind in ("reduce", "element_wise"):
            settings["fun"] = StringAttr(parser.parse_identifier())
        operands = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, lambda: parse_value(parser)
        ) or parser.parse_comma_separated_list(parser.Delimiter.NONE, lambda: parse_value(parser))
        if kind in PRODUCTS and parser.parse_optional_keyword("plus"):
            operands = [*operands, parse_value(parser)]
        settings |= parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        position = parser.pos
        types = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, parser.parse_type
        ) or parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        for operand, type in zip(operands, types, strict=False):
            if operand.type != type:
                parser.raise_error(f"the operand is a {operand.type}, not a {type}", position)
        results = parse_results(parser)
        if not results and kind in PRODUCTS:
            parser.raise_error("expected '->' and the type of the result")
        default = element_of(types[0]) if kind in REDUCTIONS else types[0]
        return cls.create(operands=operands, result_types=results or [default], attributes=settings)


_NAMES = (*ARITHMETIC, *(f"{n}s" for n in ARITHMETIC), *PRODUCTS, *REDUCTIONS, "element_wise")
OPERATIONS: list[type[Operation]] = [
    RegionOp,
    YieldOp,
    *(type(name, (CinmOp,), {"name": f"cinm.op.{name}"}) for name in _NAMES),
]
