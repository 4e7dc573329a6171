"""The transform ops in which schedules are written. `autosched.schedule` gives them meaning."""

from typing import Self

from xdsl.dialects import transform
from xdsl.dialects.builtin import I64, ArrayAttr, DenseArrayBase, IntegerAttr, StringAttr, UnitAttr
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from autosched.ir.upstream.syntax import terminate

HANDLE = transform.OperationType("cnm.compute")
_Integer = IntegerAttr[I64]
_Integers = DenseArrayBase[I64]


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


class StepOp(IRDLOperation):
    """A step. Its properties are named as the fields of its `Step` are."""

    target = operand_def(HANDLE)


def _syntax(arguments: str = "") -> str:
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
    dim = prop_def(_Integer)
    factor = prop_def(_Integer)
    assembly_format = _syntax("`dim` $dim `by` `factor` $factor")


@irdl_op_definition
class MergeDimsOp(StepOp):
    name = "transform.cnm.merge_dims"
    first = prop_def(_Integer)
    last = prop_def(_Integer)
    assembly_format = _syntax("`,` $first `,` $last")


@irdl_op_definition
class SwapDimsOp(StepOp):
    name = "transform.cnm.swap_dims"
    first = prop_def(_Integer)
    second = prop_def(_Integer)
    assembly_format = _syntax("`,` $first `,` $second")


@irdl_op_definition
class PeelLeftOp(StepOp):
    name = "transform.cnm.peel_left"
    assembly_format = _syntax()


@irdl_op_definition
class PeelRightOp(StepOp):
    name = "transform.cnm.peel_right"
    assembly_format = _syntax()


@irdl_op_definition
class LiftOp(StepOp):
    name = "transform.cnm.lift"
    loop = opt_prop_def(_Integer)
    assembly_format = _syntax("(`loop` $loop^)?")


@irdl_op_definition
class AbsorbOp(StepOp):
    name = "transform.cnm.absorb"
    assembly_format = _syntax()


@irdl_op_definition
class SplitReductionOp(StepOp):
    name = "transform.cnm.split_reduction"
    loop = prop_def(_Integer)
    factor = prop_def(_Integer)
    combine = opt_prop_def(_Integer)
    assembly_format = _syntax("`loop` $loop `by` `factor` $factor (`combine` $combine^)?")


@irdl_op_definition
class PeelReductionOp(StepOp):
    name = "transform.cnm.peel_reduction"
    loop = prop_def(_Integer)
    factor = prop_def(_Integer)
    assembly_format = _syntax("`loop` $loop `by` `factor` $factor")


@irdl_op_definition
class PadOp(StepOp):
    name = "transform.cnm.pad"
    sizes = prop_def(_Integers)
    assembly_format = _syntax("`to` $sizes")


@irdl_op_definition
class ShareOp(StepOp):
    name = "transform.cnm.share"
    operand = prop_def(_Integer)
    level = prop_def(_Integer)
    assembly_format = _syntax("`operand` $operand `level` $level")


@irdl_op_definition
class TileOp(StepOp):
    name = "transform.cnm.tile"
    loop = prop_def(_Integer)
    size = prop_def(_Integer)
    assembly_format = _syntax("`loop` $loop `size` $size")


@irdl_op_definition
class ReorderOp(StepOp):
    name = "transform.cnm.reorder"
    loops = prop_def(_Integers)
    assembly_format = _syntax("`loops` $loops")


@irdl_op_definition
class StageOp(StepOp):
    name = "transform.cnm.stage"
    loop = opt_prop_def(_Integer)
    align = opt_prop_def(_Integer)
    shared = opt_prop_def(UnitAttr)
    direct = opt_prop_def(UnitAttr)
    assembly_format = _syntax(
        "(`loop` $loop^)? (`align` $align^)? (`shared` $shared^)? (`direct` $direct^)?"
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


OPERATIONS = (SequenceOp, transform.YieldOp, SelectOp, *StepOp.__subclasses__())
