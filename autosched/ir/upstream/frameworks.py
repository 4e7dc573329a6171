"""The syntax of the ops that IREE, torch-mlir and Polygeist leave, and of `pack` and `unpack`.

They are only read. `passes.canonicalize` has each rewritten at once.
"""

from typing import Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    BoolAttr,
    DenseArrayBase,
    IntegerAttr,
    SymbolRefAttr,
    UnitAttr,
    i32,
    i64,
)
from xdsl.dialects.utils import parse_dynamic_index_list_without_types
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.parser import Parser

from autosched.ir.dtypes import INDEX
from autosched.ir.upstream.exported import GlobalOp
from autosched.ir.upstream.named import (
    SEGMENTS,
    ReadOp,
    ReadYieldOp,
    parse_integers,
    parse_operands,
    parse_results,
    parse_value,
    parse_values,
    read_op,
)

SYNONYMS = {
    "util.func": "func.func",
    "util.call": "func.call",
    "util.return": "func.return",
    "util.unfoldable_constant": "arith.constant",
}
"""IREE's ops that have the syntax and the meaning of an upstream one."""


class PackOp(ReadOp):
    """`linalg.pack %a padding_value(%z : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1]
    inner_tiles = [8] into %b : A -> B`, and `unpack`. They were once in the `tensor` dialect.

    The operands are the source, the destination, any padding, and the dynamic tile sizes.
    """

    settings = ("outer_dims_perm", "inner_dims_pos", "static_inner_tiles", SEGMENTS)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, settings = parse_value(parser), dict[str, Attribute]()
        padding = parse_operands(parser, "padding_value") if cls.name.endswith(".pack") else []
        if parser.parse_optional_keyword("outer_dims_perm"):
            parser.parse_punctuation("=")
            settings["outer_dims_perm"] = parse_integers(parser)
        parser.parse_keyword("inner_dims_pos")
        parser.parse_punctuation("=")
        settings["inner_dims_pos"] = parse_integers(parser)
        parser.parse_keyword("inner_tiles")
        parser.parse_punctuation("=")
        names, tiles = parse_dynamic_index_list_without_types(parser, DYNAMIC_INDEX)
        settings["static_inner_tiles"] = DenseArrayBase.from_list(i64, tiles)
        parser.parse_keyword("into")
        target = parse_value(parser)
        parser.parse_punctuation(":")
        position = parser.pos
        if [parser.parse_type(), *parse_results(parser)] != [source.type, target.type]:
            parser.raise_error(f"expected {source.type} -> {target.type}", position)
        sizes = [parser.resolve_operand(name, INDEX) for name in names]
        operands = [source, target, *padding, *sizes]
        return cls.create(operands=operands, result_types=[target.type], attributes=settings)


class LinalgExtOp(ReadOp):
    """`scan dimension(0) inclusive(true) ins(…) outs(…) { … } -> results`, and
    `scatter dimension_map = [0] unique_indices(false) ins(…) outs(…) { … } -> result`

    They are IREE's `iree_linalg_ext`, and torch-mlir's copy of it, `tm_tensor`.
    """

    @property
    def is_scan(self) -> bool:
        return self.name.endswith(".scan")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        settings = parser.parse_optional_attr_dict()
        if "dimension_map" in cls.settings and parser.parse_optional_keyword("dimension_map"):
            parser.parse_punctuation("=")
            settings["dimension_map"] = parse_integers(parser)
        while key := parser.parse_optional_keyword_in(set(cls.settings) & set(_CLAUSES)):
            with parser.in_parens():
                if key == "dimension":
                    settings[key] = IntegerAttr(parser.parse_integer(), i64)
                else:
                    settings[key] = BoolAttr.from_bool(parser.parse_boolean())
            settings |= parser.parse_optional_attr_dict()
        inputs, outputs = parse_operands(parser, "ins"), parse_operands(parser, "outs")
        settings[SEGMENTS] = DenseArrayBase.from_list(i32, [len(inputs), len(outputs)])
        body = parser.parse_region()
        return cls.create(
            operands=inputs + outputs,
            result_types=parse_results(parser),
            attributes=settings,
            regions=[body],
        )


_CLAUSES = ("dimension", "inclusive", "unique_indices")


class OptimizationBarrierOp(ReadOp):
    """`util.optimization_barrier %a, %b : A, B`, which returns its operands."""

    name = "util.optimization_barrier"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        values: list[SSAValue] = parse_values(parser)
        return cls.create(operands=values, result_types=[value.type for value in values])


class UtilGlobalOp(GlobalOp):
    """`util.global private @w {noinline} = dense<[1, 2]> : tensor<2xi32>`"""

    name = "util.global"
    settings = (*GlobalOp.settings, "is_mutable", "noinline")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        settings: dict[str, Attribute] = {}
        parser.parse_optional_keyword_in(("private", "public", "nested"))
        if parser.parse_optional_keyword("mutable"):
            settings["is_mutable"] = UnitAttr()
        settings["sym_name"] = parser.parse_symbol_name()
        settings |= parser.parse_optional_attr_dict()
        if parser.parse_optional_punctuation(":"):
            settings["type"] = parser.parse_type()
        if parser.parse_optional_punctuation("="):
            settings["initial_value"] = parser.parse_attribute()
        return cls.create(attributes=settings)


class GlobalLoadOp(ReadOp):
    """`util.global.load immutable @w : T`"""

    name = "util.global.load"
    settings = ("global", "is_immutable")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_optional_keyword("immutable")
        symbol = SymbolRefAttr(parser.parse_symbol_name())
        parser.parse_punctuation(":")
        return cls.create(result_types=[parser.parse_type()], attributes={"global": symbol})


class UndefOp(ReadOp):
    """`llvm.mlir.undef : f64`, with which Polygeist starts a variable that C leaves unset."""

    name = "llvm.mlir.undef"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_punctuation(":")
        return cls.create(result_types=[parser.parse_type()])


OPERATIONS: list[type[Operation]] = [
    *(read_op(PackOp, f"{d}.{name}") for d in ("linalg", "tensor") for name in ("pack", "unpack")),
    *(
        op
        for dialect in ("iree_linalg_ext", "tm_tensor")
        for op in (
            read_op(LinalgExtOp, f"{dialect}.scan", ("dimension", "inclusive", SEGMENTS)),
            read_op(
                LinalgExtOp, f"{dialect}.scatter", ("dimension_map", "unique_indices", SEGMENTS)
            ),
            read_op(ReadYieldOp, f"{dialect}.yield"),
        )
    ),
    OptimizationBarrierOp,
    UtilGlobalOp,
    GlobalLoadOp,
    UndefOp,
]
