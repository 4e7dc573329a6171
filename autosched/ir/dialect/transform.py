"""The transform ops in which schedules are written. `autosched.schedule` gives them meaning."""

import re
from typing import Any, Self

from xdsl.dialects import transform
from xdsl.dialects.builtin import (
    I64,
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
)
from xdsl.irdl.declarative_assembly_format import (
    AttributeVariable,
    CustomDirective,
    ParsingState,
    PrintingState,
    irdl_custom_directive,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from autosched.ir.upstream.syntax import terminate

HANDLE = transform.OperationType("cnm.compute")
_Integer = IntegerAttr[I64]
_Integers = DenseArrayBase[I64]
_Reference = IntegerAttr[I64] | StringAttr
_OUTER_NAME = "(`as` $outer^)?"


class SequenceOp(transform.SequenceOp):
    """`transform.sequence failures(propagate) { ^bb0(%c: …): steps }`"""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("failures")
        with parser.in_parens():
            parser.parse_keyword("propagate", ": a step that fails is always an error")
        return cls(1, [], [], terminate(parser.parse_region(), transform.YieldOp()))

    def print(self, printer: Printer) -> None:
        printer.print_string(" failures(propagate) ")
        printer.print_region(self.body, print_block_terminators=False)


@irdl_custom_directive
class PositionOrName(CustomDirective):
    """Dimensions or loops, each by its position or its name: `0`, `"k"` or `["i", "k"]`."""

    variable: AttributeVariable

    def parse(self, parser: Parser, state: ParsingState) -> None:
        self.variable.set(state, _parse_reference(parser))

    def print(self, printer: Printer, state: PrintingState, op: IRDLOperation) -> None:
        state.print_whitespace(printer)
        _print_reference(printer, self.variable.get(op))

    def is_present(self, op: IRDLOperation) -> bool:
        return self.variable.is_present(op)

    def is_anchorable(self) -> bool:
        return self.variable.is_anchorable()


def _parse_reference(parser: Parser) -> Attribute:
    if (name := parser.parse_optional_str_literal()) is not None:
        return StringAttr(name)
    items = parser.parse_optional_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: _parse_reference(parser)
    )
    if items is not None:
        return ArrayAttr(items)
    position = parser.parse_integer(allow_boolean=False, context_msg=", or a name in quotes")
    if abs(position) >= 1 << 63:
        parser.raise_error("this position does not fit 64 bits")
    return IntegerAttr(position, i64)


def _print_reference(printer: Printer, reference: Any) -> None:
    if isinstance(reference, IntegerAttr):
        printer.print_int(reference.value.data)
    elif isinstance(reference, ArrayAttr):
        with printer.in_square_brackets():
            printer.print_list(reference, lambda item: _print_reference(printer, item))
    elif isinstance(reference, DenseArrayBase):
        printer.print_string(str(list(reference.get_values())))
    else:
        printer.print_attribute(reference)


class StepOp(IRDLOperation):
    """A step. Its properties are named as the fields of its `Step` are."""

    target = operand_def(HANDLE)
    custom_directives = (PositionOrName,)


def _syntax(arguments: str = "") -> str:
    """In `arguments`, `@x` stands for the property `x` as `PositionOrName`."""
    arguments = re.sub(r"@(\w+)", r"custom<PositionOrName>($\1)", arguments)
    return f"$target {arguments} attr-dict `:` `(` type($target) `)` `->` `(` `)`"


@irdl_op_definition
class SelectOp(IRDLOperation):
    name = "transform.cnm.select"
    target = operand_def(HANDLE)
    compute = prop_def(StringAttr)
    result = result_def(HANDLE)
    assembly_format = "$target $compute attr-dict `:` functional-type(operands, results)"


@irdl_op_definition
class ExpandDimOp(StepOp):
    name = "transform.cnm.expand_dim"
    dim = prop_def(_Reference)
    factor = prop_def(_Integer)
    outer = opt_prop_def(StringAttr)
    assembly_format = _syntax(f"`dim` @dim `by` `factor` $factor {_OUTER_NAME}")


@irdl_op_definition
class MergeDimsOp(StepOp):
    name = "transform.cnm.merge_dims"
    first = prop_def(_Reference)
    last = opt_prop_def(_Reference)
    assembly_format = _syntax("`,` @first (`,` @last^)?")


@irdl_op_definition
class SwapDimsOp(StepOp):
    name = "transform.cnm.swap_dims"
    first = prop_def(_Reference)
    second = prop_def(_Reference)
    assembly_format = _syntax("`,` @first `,` @second")


@irdl_op_definition
class ArrangeOp(StepOp):
    name = "transform.cnm.arrange"
    groups = prop_def(ArrayAttr[ArrayAttr[_Reference]])
    assembly_format = _syntax("`dims` @groups")


@irdl_op_definition
class PeelLeftOp(StepOp):
    name = "transform.cnm.peel_left"
    dim = opt_prop_def(_Reference)
    assembly_format = _syntax("(`dim` @dim^)?")


@irdl_op_definition
class PeelRightOp(StepOp):
    name = "transform.cnm.peel_right"
    dim = opt_prop_def(_Reference)
    assembly_format = _syntax("(`dim` @dim^)?")


@irdl_op_definition
class LiftOp(StepOp):
    name = "transform.cnm.lift"
    loop = opt_prop_def(_Reference)
    assembly_format = _syntax("(`loop` @loop^)?")


@irdl_op_definition
class AbsorbOp(StepOp):
    name = "transform.cnm.absorb"
    assembly_format = _syntax()


@irdl_op_definition
class SplitReductionOp(StepOp):
    name = "transform.cnm.split_reduction"
    loop = prop_def(_Reference)
    factor = prop_def(_Integer)
    combine = opt_prop_def(_Integer)
    outer = opt_prop_def(StringAttr)
    assembly_format = _syntax(
        f"`loop` @loop `by` `factor` $factor (`combine` $combine^)? {_OUTER_NAME}"
    )


@irdl_op_definition
class SplitScanOp(StepOp):
    name = "transform.cnm.split_scan"
    loop = prop_def(_Reference)
    size = prop_def(_Integer)
    assembly_format = _syntax("`loop` @loop `size` $size")


@irdl_op_definition
class SplitCompactionOp(StepOp):
    name = "transform.cnm.split_compaction"
    loop = prop_def(_Reference)
    size = prop_def(_Integer)
    assembly_format = _syntax("`loop` @loop `size` $size")


@irdl_op_definition
class PackRaggedOp(StepOp):
    name = "transform.cnm.pack_ragged"
    size = prop_def(_Integer)
    capacity = prop_def(_Integer)
    assembly_format = _syntax("`size` $size `capacity` $capacity")


@irdl_op_definition
class PeelReductionOp(StepOp):
    name = "transform.cnm.peel_reduction"
    loop = prop_def(_Reference)
    factor = prop_def(_Integer)
    assembly_format = _syntax("`loop` @loop `by` `factor` $factor")


@irdl_op_definition
class PadOp(StepOp):
    name = "transform.cnm.pad"
    sizes = prop_def(_Integers)
    classes = opt_prop_def(ArrayAttr[StringAttr])
    assembly_format = _syntax("(`classes` $classes^)? `to` $sizes")


@irdl_op_definition
class ShareOp(StepOp):
    name = "transform.cnm.share"
    operand = prop_def(_Integer)
    level = prop_def(_Integer)
    assembly_format = _syntax("`operand` $operand `level` $level")


@irdl_op_definition
class TileOp(StepOp):
    name = "transform.cnm.tile"
    loop = prop_def(_Reference)
    size = prop_def(_Integer)
    outer = opt_prop_def(StringAttr)
    assembly_format = _syntax(f"`loop` @loop `size` $size {_OUTER_NAME}")


@irdl_op_definition
class ReorderOp(StepOp):
    name = "transform.cnm.reorder"
    loops = prop_def(_Integers | ArrayAttr[_Reference])
    assembly_format = _syntax("`loops` @loops")


@irdl_op_definition
class StageOp(StepOp):
    name = "transform.cnm.stage"
    loop = opt_prop_def(_Reference)
    align = opt_prop_def(_Integer)
    shared = opt_prop_def(UnitAttr)
    direct = opt_prop_def(UnitAttr)
    assembly_format = _syntax(
        "(`loop` @loop^)? (`align` $align^)? (`shared` $shared^)? (`direct` $direct^)?"
    )


@irdl_op_definition
class StageElementsOp(StepOp):
    name = "transform.cnm.stage_elements"
    align = opt_prop_def(_Integer)
    assembly_format = _syntax("(`align` $align^)?")


@irdl_op_definition
class UnstageOp(StepOp):
    name = "transform.cnm.unstage"
    assembly_format = _syntax()


@irdl_op_definition
class FuseOp(StepOp):
    name = "transform.cnm.fuse"
    producer = prop_def(StringAttr)
    at = prop_def(ArrayAttr[StringAttr])
    assembly_format = _syntax("`producer` $producer `at` $at")


@irdl_op_definition
class RecomputeOp(StepOp):
    name = "transform.cnm.recompute"
    producer = prop_def(StringAttr)
    assembly_format = _syntax("`producer` $producer")


@irdl_op_definition
class UnrollOp(StepOp):
    name = "transform.cnm.unroll"
    loop = prop_def(_Reference)
    factor = prop_def(_Integer)
    assembly_format = _syntax("`loop` @loop `by` `factor` $factor")


@irdl_op_definition
class NarrowOp(StepOp):
    name = "transform.cnm.narrow"
    operand = prop_def(_Integer)
    assembly_format = _syntax("`operand` $operand")


@irdl_op_definition
class MultiplyBytewiseOp(StepOp):
    name = "transform.cnm.multiply_bytewise"
    assembly_format = _syntax()


@irdl_op_definition
class FactorOutOp(StepOp):
    name = "transform.cnm.factor_out"
    assembly_format = _syntax()


@irdl_op_definition
class OnHostOp(StepOp):
    name = "transform.cnm.on_host"
    assembly_format = _syntax()


OPERATIONS = (SequenceOp, transform.YieldOp, SelectOp, *StepOp.__subclasses__())
