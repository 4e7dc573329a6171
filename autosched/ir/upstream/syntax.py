"""Upstream ops and spellings that xDSL lacks, added by subclassing."""

from collections.abc import Sequence
from typing import Self, TypeVar

from xdsl.dialects import affine, arith, memref, scf, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    MemRefType,
    TensorType,
    i32,
    i64,
)
from xdsl.dialects.utils import parse_dynamic_index_list_without_types
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr, AffineMap
from xdsl.irdl import (
    IRDLOperation,
    base,
    irdl_op_definition,
    operand_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, NoMemoryEffect
from xdsl.utils.exceptions import VerifyException

from autosched.ir.dense import i64_array
from autosched.ir.dtypes import INDEX, shape_of

OpT = TypeVar("OpT", bound=Operation)


def parse_map(parser: Parser) -> AffineMapAttr:
    """A map that is written out, with or without `affine_map<…>`, or named."""
    position = parser.pos
    if parser.lexer.input.content.startswith("(", position):
        return AffineMapAttr(parser.parse_affine_map())
    if not isinstance(named := parser.parse_attribute(), AffineMapAttr):
        parser.raise_error("expected an affine map", position)
    return named


def format_expr(expr: AffineExpr, names: Sequence[str] = (), binding: int = 0) -> str:
    """An affine expression with no needless parentheses; `names` stand for its dimensions."""
    if not isinstance(expr, AffineBinaryOpExpr):
        return next((names[dim] for dim in expr.used_dims() if names), str(expr))
    own = 1 if expr.kind == AffineBinaryOpKind.Add else 2
    left = format_expr(expr.lhs, names, 1 if own == 1 else 3)
    text = f"{left} {expr.kind.get_token()} {format_expr(expr.rhs, names, own + 1)}"
    return f"({text})" if own < binding else text


def format_map(affine_map: AffineMap) -> str:
    dims = ", ".join(f"d{i}" for i in range(affine_map.num_dims))
    symbols = ", ".join(f"s{i}" for i in range(affine_map.num_symbols))
    results = ", ".join(map(format_expr, affine_map.results))
    return f"({dims}){f'[{symbols}]' if symbols else ''} -> ({results})"


def terminate(region: Region, terminator: Operation) -> Region:
    """Add the terminator that the custom syntax lets users leave out."""
    for block in region.blocks:
        if block.last_op is None or not block.last_op.has_trait(IsTerminator):
            block.add_op(terminator.clone())
    return region


def _parse_induction_variables(parser: Parser) -> list[Parser.Argument]:
    names = parser.parse_comma_separated_list(
        parser.Delimiter.PAREN, lambda: parser.parse_argument(expect_type=False)
    )
    parser.parse_punctuation("=")
    return [name.resolve(INDEX) for name in names]


class AffineParallelOp(affine.ParallelOp):
    """`affine.parallel (%i, %j) = (0, 0) to (4, 8) step (1, 2) { … }`"""

    @classmethod
    def get(
        cls, lower: Sequence[int], upper: Sequence[int], steps: Sequence[int], body: Region
    ) -> Self:
        groups = DenseIntOrFPElementsAttr.from_list(TensorType(i32, [len(steps)]), [1] * len(steps))
        properties: dict[str, Attribute] = {
            "reductions": ArrayAttr([]),
            "lowerBoundsMap": AffineMapAttr(AffineMap.point_map(*lower)),
            "lowerBoundsGroups": groups,
            "upperBoundsMap": AffineMapAttr(AffineMap.point_map(*upper)),
            "upperBoundsGroups": groups,
            "steps": ArrayAttr([IntegerAttr(step, i64) for step in steps]),
        }
        return cls.create(properties=properties, regions=[body])

    def ranges(self) -> list[range]:
        lower, upper = self.lowerBoundsMap.data, self.upperBoundsMap.data
        bounds = zip(lower.eval([], []), upper.eval([], []), self.steps, strict=True)
        return [range(low, high, step.value.data) for low, high, step in bounds]

    def verify_(self) -> None:
        if self.operands or self.results or len(self.ranges()) != len(self.body.block.args):
            raise VerifyException("only constant bounds are supported; use affine.for")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def constants() -> list[int]:
            values = parser.parse_comma_separated_list(
                parser.Delimiter.PAREN,
                lambda: parser.parse_integer(context_msg=" as a bound; or use affine.for"),
            )
            if len(values) != len(arguments):
                parser.raise_error("expected one bound for each loop variable")
            return values

        arguments = _parse_induction_variables(parser)
        lower = constants()
        parser.parse_keyword("to")
        upper = constants()
        steps = constants() if parser.parse_optional_keyword("step") else [1] * len(arguments)
        if parser.parse_optional_keyword("reduce"):
            parser.raise_error("'reduce' is not supported; use affine.for with iter_args")
        body = terminate(parser.parse_region(arguments), affine.YieldOp.get())
        op = cls.get(lower, upper, steps, body)
        op.attributes = parser.parse_optional_attr_dict()
        return op

    def print(self, printer: Printer) -> None:
        def joined(field: str) -> str:
            return ", ".join(str(getattr(loop, field)) for loop in self.ranges())

        printer.print_string(" (")
        printer.print_list(self.body.block.args, printer.print_ssa_value)
        printer.print_string(f") = ({joined('start')}) to ({joined('stop')}) ")
        if any(loop.step != 1 for loop in self.ranges()):
            printer.print_string(f"step ({joined('step')}) ")
        printer.print_region(self.body, print_entry_block_args=False, print_block_terminators=False)
        printer.print_op_attributes(self.attributes)


class ScfParallelOp(scf.ParallelOp):
    """`scf.parallel (%i) = (%lower) to (%upper) step (%step) { … }`"""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def operands() -> list[SSAValue]:
            return parser.parse_comma_separated_list(
                parser.Delimiter.PAREN, lambda: parser.parse_operand(INDEX)
            )

        arguments = _parse_induction_variables(parser)
        lower = operands()
        parser.parse_keyword("to")
        upper = operands()
        parser.parse_keyword("step")
        steps = operands()
        return cls(lower, upper, steps, terminate(parser.parse_region(arguments), scf.ReduceOp()))


class AffineIfOp(affine.IfOp):
    """`affine.if #set(%i)[%n] -> f32 { … } else { … }`"""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def operands(delimiter: Parser.Delimiter) -> list[SSAValue]:
            found = parser.parse_optional_comma_separated_list(
                delimiter, lambda: parser.parse_operand(INDEX)
            )
            return list(found or [])

        def region() -> Region:
            return terminate(parser.parse_region([]), affine.YieldOp.get())

        condition = parser.parse_attribute()
        arguments = operands(parser.Delimiter.PAREN) + operands(parser.Delimiter.SQUARE)
        types: list[Attribute] = []
        if parser.parse_optional_punctuation("->"):
            types += parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
        regions = [region(), region() if parser.parse_optional_keyword("else") else Region()]
        return cls.create(
            operands=arguments,
            result_types=types,
            properties={"condition": condition},
            regions=regions,
        )


def _parse_types(parser: Parser, keyword: str) -> tuple[Attribute, Attribute]:
    parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    source = parser.parse_type()
    parser.parse_keyword(keyword)
    return source, parser.parse_type()


class CopyOp(memref.CopyOp):
    """`memref.copy %a, %b : A to B`"""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        operands = [source, parser.parse_unresolved_operand()]
        attributes = parser.parse_optional_attr_dict()
        copy = cls(*parser.resolve_operands(operands, _parse_types(parser, "to"), parser.pos))
        copy.attributes = attributes
        return copy

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.operands, printer.print_ssa_value)
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.source.type} to {self.destination.type}")


class CastOp(memref.CastOp):
    """`memref.cast %a : A to B`"""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        before, after = _parse_types(parser, "to")
        return cls.create(operands=[parser.resolve_operand(source, before)], result_types=[after])

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.source)
        printer.print_string(f" : {self.source.type} to {self.dest.type}")


def _parse_expansion(kind: type[OpT], parser: Parser) -> OpT:
    """The older spelling has no `output_shape`."""
    source, groups = parser.parse_unresolved_operand(), parser.parse_attribute()
    sizes, stated = [], None
    if parser.parse_optional_keyword("output_shape"):
        names, stated = parse_dynamic_index_list_without_types(parser, DYNAMIC_INDEX)
        sizes = [parser.resolve_operand(name, INDEX) for name in names]
    before, after = _parse_types(parser, "into")
    shape = shape_of(after) if stated is None else tuple(stated)
    if shape != shape_of(after) and DYNAMIC_INDEX not in (*shape, *shape_of(after)):
        parser.raise_error(f"output_shape {stated} is not the shape of {after}", source.span)
    static = DenseArrayBase.from_list(i64, shape)
    return kind.create(
        operands=[parser.resolve_operand(source, before), *sizes],
        result_types=[after],
        properties={"reassociation": groups, "static_output_shape": static},
    )


class ExpandShapeOp(memref.ExpandShapeOp):
    @classmethod
    def get(cls, source: SSAValue, groups: Attribute, result: Attribute) -> Self:
        shape = i64_array(shape_of(result))
        properties = {"reassociation": groups, "static_output_shape": shape}
        return cls.create(operands=[source], result_types=[result], properties=properties)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return _parse_expansion(cls, parser)

    def print(self, printer: Printer) -> None:
        _print_reshape(printer, self, f" output_shape {list(shape_of(self.result.type))}")


class CollapseShapeOp(memref.CollapseShapeOp):
    """Prints its groups as MLIR does, without a type on each number."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        groups: dict[str, Attribute] = {"reassociation": parser.parse_attribute()}
        before, after = _parse_types(parser, "into")
        operand = parser.resolve_operand(source, before)
        return cls.create(operands=[operand], result_types=[after], properties=groups)

    def print(self, printer: Printer) -> None:
        _print_reshape(printer, self, "")


def _print_reshape(printer: Printer, op: ExpandShapeOp | CollapseShapeOp, shape: str) -> None:
    groups = [[axis.value.data for axis in group] for group in op.reassociation]
    printer.print_string(" ")
    printer.print_ssa_value(op.src)
    printer.print_string(f" {groups}{shape} : {op.src.type} into {op.result.type}")


@irdl_op_definition
class TransposeOp(IRDLOperation):
    """`memref.transpose %a (d0, d1) -> (d1, d0) : A to B`, a view."""

    name = "memref.transpose"
    source = operand_def(MemRefType)
    permutation = prop_def(AffineMapAttr)
    result = result_def(MemRefType)
    traits = traits_def(NoMemoryEffect())

    def __init__(self, source: SSAValue, permutation: AffineMapAttr, result: Attribute) -> None:
        properties = {"permutation": permutation}
        super().__init__(operands=[source], properties=properties, result_types=[result])

    @property
    def order(self) -> list[int]:
        return [dim for result in self.permutation.data.results for dim in result.used_dims()]

    def verify_(self) -> None:
        rank = len(shape_of(self.source.type))
        if not self.permutation.data.is_projected_permutation() or len(self.order) != rank:
            raise VerifyException(f"the map is not a permutation of {rank} axes")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        permutation = parse_map(parser)
        before, after = _parse_types(parser, "to")
        return cls(parser.resolve_operand(source, before), permutation, after)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.source)
        printer.print_string(f" {format_map(self.permutation.data)}")
        printer.print_string(f" : {self.source.type} to {self.result.type}")


class TensorExpandShapeOp(tensor.ExpandShapeOp):
    """Also lets a tensor of no axes gain unit axes, as MLIR does."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return _parse_expansion(cls, parser)

    def verify_(self) -> None:
        shape = shape_of(self.result.type)
        if DYNAMIC_INDEX not in shape and (shape_of(self.src.type) or set(shape) != {1}):
            super().verify_()


@irdl_op_definition
class IndexCastUIOp(IRDLOperation):
    name = "arith.index_castui"
    input = operand_def(base(IntegerType) | base(IndexType))
    result = result_def(base(IntegerType) | base(IndexType))
    assembly_format = "$input attr-dict `:` type($input) `to` type($result)"


@irdl_op_definition
class RemFOp(arith.FloatingPointLikeBinaryOperation):
    """The remainder that has the dividend's sign, as C's `fmod`."""

    name = "arith.remf"
    traits = traits_def(NoMemoryEffect())


OPERATIONS = (
    RemFOp,
    TensorExpandShapeOp,
    IndexCastUIOp,
    AffineIfOp,
    AffineParallelOp,
    ScfParallelOp,
    CollapseShapeOp,
    CopyOp,
    CastOp,
    ExpandShapeOp,
    TransposeOp,
)
