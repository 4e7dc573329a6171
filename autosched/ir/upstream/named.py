"""The syntax of linalg's named ops, and of `tensor.gather` and `tensor.scatter`.

They are only read. `passes.generalize_named` holds what each means, and rewrites it at once.
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    DictionaryAttr,
    IntegerAttr,
    StringAttr,
    TensorType,
    i32,
    i64,
)
from xdsl.ir import Attribute, Data, Operation, Region, SSAValue
from xdsl.irdl import irdl_attr_definition, traits_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator

SEGMENTS = "operandSegmentSizes"

PRODUCTS = {
    "matmul": "mk,kn->mn",
    "matmul_transpose_a": "km,kn->mn",
    "matmul_transpose_b": "mk,nk->mn",
    "batch_matmul": "bmk,bkn->bmn",
    "batch_matmul_transpose_a": "bkm,bkn->bmn",
    "batch_matmul_transpose_b": "bmk,bnk->bmn",
    "batch_reduce_matmul": "bmk,bkn->mn",
    "quantized_matmul": "mk,kn,,->mn",
    "quantized_batch_matmul": "bmk,bkn,,->bmn",
    "matvec": "mk,k->m",
    "vecmat": "k,kn->n",
    "batch_matvec": "bmk,bk->bm",
    "batch_vecmat": "bk,bkn->bn",
    "dot": "k,k->",
    "mmt4d": "mkpr,nkqr->mnpq",
    "batch_mmt4d": "bmkpr,bnkqr->bmnpq",
}
_CONVOLUTIONS = {
    "conv_1d": "nwc_wcf ncw_fcw",
    "conv_2d": "nhwc_hwcf nhwc_fhwc nchw_fchw ngchw_fgchw ngchw_gfchw",
    "conv_3d": "ndhwc_dhwcf ncdhw_fcdhw",
    "depthwise_conv_1d": "nwc_wc ncw_cw nwc_wcm",
    "depthwise_conv_2d": "nhwc_hwc nchw_chw nhwc_hwcm",
    "depthwise_conv_3d": "ndhwc_dhwc ncdhw_cdhw ndhwc_dhwcm",
}
CONVOLUTIONS = {
    "conv_1d": ("w", "w"),
    "conv_2d": ("hw", "hw"),
    "conv_3d": ("dhw", "dhw"),
    **{
        f"{kind}_{pair}": tuple(pair.split("_"))
        for kind, pairs in _CONVOLUTIONS.items()
        for pair in pairs.split()
    },
}
"""The layouts of the image and of the filter."""
POOLS = {
    f"pooling_{layout}_{fold}": (layout, fold)
    for layout in ("nwc", "ncw", "nhwc", "nchw", "ndhwc")
    for fold in ("sum", "max", "min", "max_unsigned", "min_unsigned")
}
UNARY = ("exp", "log", "abs", "ceil", "floor", "negf", "reciprocal", "round", "sqrt", "rsqrt")
UNARY += ("square", "tanh", "erf")
BINARY = ("add", "sub", "mul", "div", "div_unsigned", "max", "min", "powf")
_OTHERS = ("copy", "select", "elemwise_unary", "elemwise_binary", "map", "reduce", "softmax")
_OTHERS += ("contract", "elementwise")
_OTHERS += tuple(f"{name}_q" for name in CONVOLUTIONS if "_n" in name)  # With zero points.


class _FunctionAttr(Data[str]):
    """`#linalg.unary_fn<exp>`"""

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        with parser.in_angle_brackets():
            return parser.parse_identifier()

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


def parse_value(parser: Parser) -> SSAValue:
    """An operand whose type the syntax does not repeat."""
    name = parser.parse_unresolved_operand()
    values = parser.ssa_values.get(name.operand_name, ())
    if name.index >= len(values):
        parser.raise_error(f"%{name.operand_name} is not defined", name.span)
    return values[name.index]


def parse_values(parser: Parser) -> list[SSAValue]:
    """Parse `%a, %b : A, B`, or nothing."""
    parser.parse_optional_attr_dict()
    names = parser.parse_optional_undelimited_comma_separated_list(
        parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
    )
    if not names:
        return []
    parser.parse_punctuation(":")
    types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
    return list(parser.resolve_operands(names, types, parser.pos))


def parse_results(parser: Parser) -> list[Attribute]:
    if not parser.parse_optional_punctuation("->"):
        return []
    return list(parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type))


class ReadOp(Operation):
    """An op that the front end rewrites as soon as it is read."""

    traits = traits_def()
    settings: ClassVar[Sequence[str]] = ()
    """The attributes that it heeds. The parser refuses any other."""

    def setting(self, name: str) -> Any:
        return self.properties.get(name, self.attributes.get(name))

    def integers(self, name: str) -> list[int]:
        """Return the numbers of a setting, in any of MLIR's spellings; none if it is absent."""
        given = self.setting(name)
        if given is None:
            return []
        if isinstance(given, DenseArrayBase | DenseIntOrFPElementsAttr):
            numbers: list[Any] = list(given.get_values())
        else:
            entries = given.data if isinstance(given, ArrayAttr) else [given]
            numbers = [x.value.data if isinstance(x, IntegerAttr) else x for x in entries]
        if not all(isinstance(number, int) for number in numbers):
            raise ValueError(f"{name} must hold whole numbers, not {given}")
        return numbers

    def verify_(self) -> None:
        """What it becomes is verified instead."""


class ReadYieldOp(ReadOp):
    """`dialect.yield %a, %b : A, B`"""

    traits = traits_def(IsTerminator())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(operands=parse_values(parser))


def read_op(base: type[ReadOp], name: str, settings: Sequence[str] = ()) -> type[Operation]:
    """Define an op that has the syntax of `base`, and heeds these further attributes."""
    return type(name, (base,), {"name": name, "settings": (*base.settings, *settings)})


class NamedOp(ReadOp):
    """`linalg.name {attributes} ins(…) outs(…) -> results`, and the variations on it."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        settings: dict[str, Attribute] = {}
        if cls.name == "linalg.softmax":
            parser.parse_keyword("dimension")
            with parser.in_parens():
                settings["dimension"] = IntegerAttr(parser.parse_integer(), i64)
        if cls.name == "linalg.elementwise":
            settings["kind"] = _parse_kind(parser)
        if cls.name in ("linalg.map", "linalg.reduce") and parser.parse_optional_punctuation("{"):
            settings["payload"] = StringAttr(parser.parse_identifier())
            properties = parser.parse_optional_attribute()
            settings["payload_properties"] = properties or DictionaryAttr({})
            parser.parse_punctuation("}")
        settings |= _parse_settings(parser)
        inputs, outputs = parse_operands(parser, "ins"), parse_operands(parser, "outs")
        settings |= _parse_settings(parser)
        regions: list[Region] = []
        arguments = parser.parse_optional_comma_separated_list(
            parser.Delimiter.PAREN, parser.parse_argument
        )
        if arguments is not None:
            regions.append(parser.parse_region(arguments))
            settings |= parser.parse_optional_attr_dict()
        parse_results(parser)
        settings[SEGMENTS] = DenseArrayBase.from_list(i32, [len(inputs), len(outputs)])
        results = [output.type for output in outputs if isinstance(output.type, TensorType)]
        return cls.create(
            operands=inputs + outputs, result_types=results, attributes=settings, regions=regions
        )


def _parse_kind(parser: Parser) -> Attribute:
    """Parse `<add>`, or the older `kind=#linalg.elementwise_kind<add>`."""
    if parser.parse_optional_keyword("kind"):
        parser.parse_punctuation("=")
    return parser.parse_optional_attribute() or StringAttr(_FunctionAttr.parse_parameter(parser))


def _parse_settings(parser: Parser) -> dict[str, Attribute]:
    settings: dict[str, Attribute] = {}
    if key := parser.parse_optional_keyword_in(("dimensions", "permutation", "indexing_maps")):
        parser.parse_punctuation("=")
        settings[key] = (
            parser.parse_attribute() if key == "indexing_maps" else parse_integers(parser)
        )
    return settings | parser.parse_optional_attr_dict()


def parse_integers(parser: Parser) -> Attribute:
    numbers = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
    return DenseArrayBase.from_list(i64, numbers)


def parse_operands(parser: Parser, keyword: str) -> list[SSAValue]:
    """Parse `keyword(%a, %b : A, B)`, or nothing."""
    if not parser.parse_optional_keyword(keyword):
        return []
    with parser.in_parens():
        return parse_values(parser) or parser.raise_error("operand expected")


class _IndexingOp(NamedOp):
    """`tensor.scatter %updates into %t[%indices] scatter_dims([0]) unique : (U, T, I) -> T`"""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names, key = [parser.parse_unresolved_operand()], f"{cls.name.partition('.')[2]}_dims"
        if parser.parse_optional_keyword("into"):
            names.append(parser.parse_unresolved_operand())
        with parser.in_square_brackets():
            names.append(parser.parse_unresolved_operand())
        parser.parse_keyword(key)
        with parser.in_parens():
            settings = {key: parse_integers(parser)}
        parser.parse_optional_keyword("unique")
        parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parser.parse_function_type()
        operands = parser.resolve_operands(names, type.inputs.data, parser.pos)
        return cls.create(operands=operands, result_types=type.outputs.data, attributes=settings)


def _settings_of(name: str) -> Sequence[str]:
    if name in POOLS or name.removesuffix("_q") in CONVOLUTIONS:
        return ("strides", "dilations")
    if name in (*PRODUCTS, "contract"):
        return ("cast", "indexing_maps")
    return _SETTINGS.get(name, ())


_SETTINGS = {
    "copy": ("cast",),
    "elemwise_unary": ("fun", "cast"),
    "elemwise_binary": ("fun", "cast"),
    "elementwise": ("kind", "indexing_maps"),
    "map": ("payload", "payload_properties"),
    "reduce": ("payload", "payload_properties", "dimensions"),
    "broadcast": ("dimensions",),
    "transpose": ("permutation",),
    "softmax": ("dimension",),
}
_NAMES = (*PRODUCTS, *CONVOLUTIONS, *POOLS, *UNARY, *BINARY, *_OTHERS, "transpose", "broadcast")
OPERATIONS: list[type[Operation]] = [
    *(read_op(NamedOp, f"linalg.{name}", (*_settings_of(name), SEGMENTS)) for name in _NAMES),
    read_op(_IndexingOp, "tensor.gather", ("gather_dims", "unique")),
    read_op(_IndexingOp, "tensor.scatter", ("scatter_dims", "unique")),
]
ATTRIBUTES = [
    irdl_attr_definition(type(name, (_FunctionAttr,), {"name": f"linalg.{name}"}))
    for name in ("unary_fn", "binary_fn", "type_fn", "elementwise_kind")
]
