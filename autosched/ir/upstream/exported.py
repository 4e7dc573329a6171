"""More of upstream's syntax, which exporters and MLIR's passes write, and the front end removes."""

from typing import Any, Self, cast

from xdsl.dialects import arith, bufferization, cf, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    IntegerAttr,
    MemRefType,
    TensorType,
    UnitAttr,
    i1,
    i64,
)
from xdsl.dialects.linalg import ops as linalg
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import traits_def
from xdsl.parser import Parser

from autosched.ir.dtypes import INDEX, element_of, is_shaped, shape_of
from autosched.ir.upstream.named import ReadOp, parse_operands, parse_results, parse_value

_PREDICATES = {
    "arith.cmpi": arith.CMPI_COMPARISON_OPERATIONS,
    "arith.cmpf": arith.CMPF_COMPARISON_OPERATIONS,
}
_ARITHMETIC = (
    "cmpi cmpf select extsi extui trunci sitofp uitofp fptosi fptoui index_cast index_castui"
)


def is_dynamic(op: Operation) -> bool:
    return any(DYNAMIC_INDEX in shape_of(value.type) for value in (*op.operands, *op.results))


def _as_tensor(type: Attribute) -> TensorType:
    return TensorType(element_of(type), shape_of(type))


class GlobalOp(ReadOp):
    """`memref.global "private" constant @w : memref<2xi32> = dense<[1, 2]>`"""

    name = "memref.global"
    settings = ("sym_name", "sym_visibility", "type", "initial_value", "constant")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        settings: dict[str, Attribute] = {}
        parser.parse_optional_str_literal()
        if parser.parse_optional_keyword("constant"):
            settings["constant"] = UnitAttr()
        settings["sym_name"] = parser.parse_symbol_name()
        parser.parse_punctuation(":")
        settings["type"] = type = parser.parse_type()
        if parser.parse_optional_punctuation("="):
            if parser.parse_optional_keyword("uninitialized"):
                settings["initial_value"] = UnitAttr()
            else:
                parser.parse_keyword("dense")
                data = parser.parse_dense_int_or_fp_elements_attr(cast(Any, _as_tensor(type)))
                settings["initial_value"] = data
        parser.parse_optional_attr_dict()
        return cls.create(attributes=settings)


class AssumeAlignmentOp(ReadOp):
    """`memref.assume_alignment %a, 64 : A`"""

    name = "memref.assume_alignment"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parse_value(parser)
        parser.parse_punctuation(",")
        parser.parse_integer()
        parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(operands=[source], result_types=[parser.parse_type()])


class MemrefReshapeOp(ReadOp):
    """`memref.reshape %a(%shape) : (A, S) -> B`"""

    name = "memref.reshape"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = [parse_value(parser)]
        with parser.in_parens():
            operands.append(parse_value(parser))
        parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(operands=operands, result_types=parser.parse_function_type().outputs.data)


class GenerateOp(ReadOp):
    """`tensor.generate %n { ^bb0(%i: index): … } : T`"""

    name = "tensor.generate"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        sizes = [parser.resolve_operand(name, INDEX) for name in names or ()]
        body = parser.parse_region()
        parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(operands=sizes, result_types=[parser.parse_type()], regions=[body])


def _parse_conversion(parser: Parser) -> tuple[SSAValue, dict[str, Attribute], Attribute]:
    """`%a restrict : A to B`, or with the memref's type alone, as MLIR 19 has it."""
    source, flags = parse_value(parser), dict[str, Attribute]()
    while word := parser.parse_optional_keyword_in(("restrict", "writable", "read_only")):
        flags[word] = UnitAttr()
    parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    type = parser.parse_type()
    return source, flags, parser.parse_type() if parser.parse_optional_keyword("to") else type


class _ConversionOp(ReadOp):
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, _, type = _parse_conversion(parser)
        return cls.create(operands=[source], result_types=[type])


class BitcastOp(_ConversionOp):
    """`tensor.bitcast %a : A to B`"""

    name = "tensor.bitcast"


class ToMemrefOp(_ConversionOp):
    """The older name of `bufferization.to_buffer`."""

    name = "bufferization.to_memref"
    settings = ("read_only",)


def _parse_to_tensor(kind: type[Operation], parser: Parser) -> Operation:
    source, flags, type = _parse_conversion(parser)
    return kind.create(operands=[source], result_types=[_as_tensor(type)], properties=flags)


def _check_conversion(buffer: Attribute, value: Attribute) -> None:
    if not isinstance(buffer, MemRefType) or value != _as_tensor(buffer):
        raise ValueError(f"{buffer} and {value} must be a memref and a tensor of one shape")


class _ToTensorOp(bufferization.ToTensorOp):
    """Also takes a memref that has a layout or a memory space."""

    def verify_(self) -> None:
        (buffer,), (value,) = self.operand_types, self.result_types
        _check_conversion(buffer, value)


class _ToBufferOp(bufferization.ToBufferOp):
    """Also gives a memref that has a layout or a memory space."""

    def verify_(self) -> None:
        (value,), (buffer,) = self.operand_types, self.result_types
        _check_conversion(buffer, value)


def _parse_arithmetic(kind: type[Operation], parser: Parser) -> Operation:
    """Casts, comparisons and `select`, which xDSL reads on scalars alone."""
    properties: dict[str, Attribute] = {}
    if predicates := _PREDICATES.get(kind.name):
        predicate = parser.expect(
            lambda: parser.parse_optional_keyword_in(predicates), "expected a predicate"
        )
        properties["predicate"] = IntegerAttr(predicates.index(predicate), i64)
        parser.parse_punctuation(",")
    operands = parser.parse_comma_separated_list(parser.Delimiter.NONE, lambda: parse_value(parser))
    if parser.parse_optional_keyword_in(("fastmath", "overflow")):
        parser.parse_comma_separated_list(parser.Delimiter.ANGLE, parser.parse_identifier)
    parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    position = parser.pos
    result = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)[-1]
    if operands[-1].type != result:
        parser.raise_error(f"the operand is a {operands[-1].type}, not a {result}", position)
    if predicates:
        result = TensorType(i1, shape_of(result)) if isinstance(result, TensorType) else i1
    elif len(operands) == 1:
        parser.parse_keyword("to")
        result = parser.parse_type()
    return kind.create(operands=operands, result_types=[result], properties=properties)


class _IndexOp(linalg.IndexOp):
    """May stand in a `linalg.map` too."""

    traits = traits_def()

    def verify_(self) -> None:
        if (parent := self.parent_op()) is None or parent.dialect_name() != "linalg":
            raise ValueError("it must stand directly in a linalg op")


class _TensorPadOp(tensor.PadOp):
    """xDSL's rules for dynamic sizes are narrower than MLIR's, and it checks no static one."""

    def verify_(self) -> None:
        if not (is_dynamic(self) or self.low or self.high):
            super().verify_()
            widths = (self.static_low.get_values(), self.static_high.get_values())
            shape = tuple(map(sum, zip(shape_of(self.source.type), *widths, strict=True)))
            if shape != shape_of(self.result.type) or min((*widths[0], *widths[1], 0)) < 0:
                raise ValueError(f"these widths do not give a {self.result.type}")


class _ReshapeOp(tensor.ReshapeOp):
    def verify_(self) -> None:
        if not is_dynamic(self):
            super().verify_()


class _FillOp(linalg.FillOp):
    """Also fills with an index."""

    @classmethod
    def parse(cls, parser: Parser) -> Any:
        parser.parse_optional_attr_dict()
        inputs, outputs = parse_operands(parser, "ins"), parse_operands(parser, "outs")
        parser.parse_optional_attr_dict()
        return cls(inputs, outputs, parse_results(parser))

    def verify_(self) -> None:
        if len(self.inputs) != 1 or len(self.outputs) != 1 or is_shaped(self.inputs[0].type):
            raise ValueError("it takes one scalar and one output")
        if self.res and list(self.result_types) != [self.outputs[0].type]:
            raise ValueError("its result must have the type of its output")


OPERATIONS = (
    GlobalOp,
    cf.AssertOp,
    AssumeAlignmentOp,
    MemrefReshapeOp,
    BitcastOp,
    GenerateOp,
    ToMemrefOp,
    _ToTensorOp,
    _ToBufferOp,
    _IndexOp,
    _TensorPadOp,
    _ReshapeOp,
    _FillOp,
)
PARSERS = {
    "bufferization.to_tensor": _parse_to_tensor,
    **{f"arith.{name}": _parse_arithmetic for name in _ARITHMETIC.split()},
}
"""For ops whose classes stay xDSL's own."""
