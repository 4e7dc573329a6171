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
_REFERENCE = IntegerAttr[I64] | StringAttr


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


@irdl_op_definition
class SelectOp(IRDLOperation):
    name = "transform.cnm.select"
    target = operand_def(HANDLE)
    compute = prop_def(StringAttr)
    result = result_def(HANDLE)
    assembly_format = "$target $compute attr-dict `:` functional-type(operands, results)"


_SYNTAX = {
    "expand_dim": "`dim` @dim `by` `factor` $factor (`as` $outer^)?",
    "merge_dims": "`,` @first (`,` @last^)?",
    "swap_dims": "`,` @first `,` @second",
    "arrange": "`dims` @groups",
    "peel_left": "(`dim` @dim^)?",
    "peel_right": "(`dim` @dim^)?",
    "lift": "(`loop` @loop^)?",
    "absorb": "",
    "split_reduction": (
        "`loop` @loop `by` `factor` $factor (`combine` $combine^)? (`as` $outer^)? "
        "(`locked` $locked^)? (`joined` $joined^)?"
    ),
    "split_scan": "`loop` @loop `size` $size",
    "split_compaction": "`loop` @loop `size` $size",
    "pack_ragged": "`size` $size `capacity` $capacity",
    "split_table": "`operand` $operand `parts` $parts",
    "peel_reduction": "`loop` @loop `by` `factor` $factor",
    "pad": "(`classes` $classes^)? `to` $sizes",
    "share": "`operand` $operand `level` $level",
    "tile": "`loop` @loop `size` $size (`as` $outer^)?",
    "reorder": "`loops` @loops",
    "stage": "(`loop` @loop^)? (`align` $align^)? (`shared` $shared^)? (`direct` $direct^)?",
    "stage_elements": "(`align` $align^)?",
    "unstage": "",
    "fuse": "`producer` $producer `at` $at",
    "recompute": "`producer` $producer",
    "merge": "`siblings` $siblings `along` @dim",
    "fold_fills": "",
    "drop_init": "",
    "unroll": "`loop` @loop `by` `factor` $factor",
    "narrow": "`operand` $operand",
    "narrow_products": "",
    "multiply_bytewise": "",
    "factor_out": "",
    "pack_rows": "`operand` $operand `size` $size (`batches` $batches^)? (`outputs` $outputs^)?",
    "accumulate": "`size` $size `stationary` $stationary",
    "write_buffer": "`size` $size",
    "round_sums": "",
    "on_host": "",
}
"""Each step's arguments as an assembly format, in which `@x` is `$x` as `PositionOrName`."""

_ARGUMENTS: dict[str, Any] = {
    **dict.fromkeys(("dim", "loop", "first", "second", "last"), _REFERENCE),
    **dict.fromkeys(("factor", "size", "capacity", "combine", "parts"), IntegerAttr[I64]),
    **dict.fromkeys(("operand", "level", "align", "batches", "outputs"), IntegerAttr[I64]),
    **dict.fromkeys(("outer", "producer", "stationary"), StringAttr),
    **dict.fromkeys(("classes", "at", "siblings"), ArrayAttr[StringAttr]),
    **dict.fromkeys(("shared", "direct", "locked", "joined"), UnitAttr),
    "groups": ArrayAttr[ArrayAttr[_REFERENCE]],
    "loops": DenseArrayBase[I64] | ArrayAttr[_REFERENCE],
    "sizes": DenseArrayBase[I64],
}
"""An argument has the same type in every step."""


def _step_op(name: str, syntax: str) -> type[StepOp]:
    """Define an op with a property for each argument. One that anchors a group is optional."""
    properties = {
        argument: (opt_prop_def if anchor else prop_def)(_ARGUMENTS[argument])
        for argument, anchor in re.findall(r"[$@](\w+)(\^?)", syntax)
    }
    arguments = re.sub(r"@(\w+)", r"custom<PositionOrName>($\1)", syntax)
    fields = {
        "name": f"transform.cnm.{name}",
        "assembly_format": f"$target {arguments} attr-dict `:` `(` type($target) `)` `->` `(` `)`",
    }
    return irdl_op_definition(type(name, (StepOp,), fields | properties))


STEP_OPS = {name: _step_op(name, syntax) for name, syntax in _SYNTAX.items()}
OPERATIONS = (SequenceOp, transform.YieldOp, SelectOp, *STEP_OPS.values())
