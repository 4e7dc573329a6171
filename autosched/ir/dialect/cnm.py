"""The granular ops of the cnm dialect, which `cnm.compute` is lowered to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Self, cast

from xdsl.dialects.builtin import (
    AffineMapAttr,
    IndexType,
    MemRefType,
    TensorType,
)
from xdsl.ir import Region, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    IRDLOperation,
    base,
    irdl_op_definition,
    operand_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import VerifyException

from autosched.ir.analysis.expr import Expr, Var, exprs, from_map, to_map, variables
from autosched.ir.analysis.loops import indices_of, value_of
from autosched.ir.analysis.views import Layout, layout_of
from autosched.ir.dialect import verifiers
from autosched.ir.dialect.buffers import BufferType, WorkgroupType, buffer_type, dims_of
from autosched.ir.dtypes import INDEX, Shape, element_of, shape_of
from autosched.ir.upstream.named import parse_values
from autosched.ir.upstream.syntax import format_map, parse_map, terminate

SCRATCHPAD = "scratchpad"
"""The memory space of staged tiles."""
SHARED = "cnm.shared"
"""On a staged tile: the leaves that share its source share the tile too."""
RESIDENT = "cnm.resident"
"""On an argument: it stays on the device between calls. On an allocation: no call changes it."""
SETUP = "cnm.setup"
"""On a host op: it serves resident data alone, so it runs once and not in each call."""
ZEROED = "cnm.zeroed"
"""On a padded copy: the axes whose padding is zeros. The others repeat their last real element."""
UNPADDED = "cnm.unpadded"
"""On a padded copy of an operand: the shape of the part that is real data."""
AXES = "cnm.axes"
"""On an argument: the names of its axes, for reports."""
CLASSES = "cnm.classes"
"""On a compute: the class of each dimension. On a linalg op: the class of each loop."""
BYTEWISE = "cnm.bytewise"
"""On a multiply of two loaded `i32` values: the device computes it from products of their bytes."""

SHAPED = base(MemRefType) | base(TensorType)


def _check_owner(buffer: SSAValue, workgroup: SSAValue) -> None:
    if buffer_type(buffer).workgroup != workgroup.type:
        raise VerifyException(f"{buffer.type} is not a buffer of {workgroup.type}")


def parse_symbols(parser: Parser) -> list[SSAValue]:
    if not parser.parse_optional_keyword("symbols"):
        return []
    return parser.parse_comma_separated_list(
        parser.Delimiter.SQUARE, lambda: parser.parse_operand(INDEX)
    )


def print_symbols(printer: Printer, symbols: Sequence[SSAValue]) -> None:
    if symbols:
        printer.print_string(" symbols [")
        printer.print_list(symbols, printer.print_ssa_value)
        printer.print_string("]")


@irdl_op_definition
class WorkgroupOp(IRDLOperation):
    """Reserve leaves."""

    name = "cnm.workgroup"
    result = result_def(WorkgroupType)
    assembly_format = "attr-dict `:` type($result)"


@irdl_op_definition
class FreeWorkgroupOp(IRDLOperation):
    """Release a workgroup and its buffers."""

    name = "cnm.free_workgroup"
    workgroup = operand_def(WorkgroupType)
    assembly_format = "$workgroup attr-dict `:` type($workgroup)"


@irdl_op_definition
class AllocOp(IRDLOperation):
    """`%b = cnm.alloc() for %wg : !cnm.buffer<…>`"""

    name = "cnm.alloc"
    workgroup = operand_def(WorkgroupType)
    result = result_def(BufferType)

    def verify_(self) -> None:
        _check_owner(self.result, self.workgroup)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_punctuation("(")
        parser.parse_punctuation(")")
        parser.parse_keyword("for")
        workgroup = parser.parse_unresolved_operand()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        buffer = _parse_buffer_type(parser)
        operand = parser.resolve_operand(workgroup, buffer.workgroup)
        return cls(operands=[operand], result_types=[buffer], attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string("() for ")
        printer.print_ssa_value(self.workgroup)
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.result.type}")


def _parse_buffer_type(parser: Parser) -> BufferType:
    position = parser.pos
    if not isinstance(buffer := parser.parse_type(), BufferType):
        parser.raise_error("expected a !cnm.buffer type", position)
    return buffer


@irdl_op_definition
class SetZeroOp(IRDLOperation):
    """Clear a buffer, in place of a scatter."""

    name = "cnm.set_zero"
    buffer = operand_def(BufferType)
    assembly_format = "$buffer attr-dict `:` type($buffer)"


@irdl_op_definition
class RegroupOp(IRDLOperation):
    """Hand the buffers of neighbouring leaves to one leaf of a narrower workgroup.

    Nothing moves: `4xi32 on 64x16` is the same memory as `8x4xi32 on 64x2`. A target
    allows this where the leaves of the innermost level share their memory.
    """

    name = "cnm.regroup"
    source = operand_def(BufferType)
    result = result_def(BufferType)
    assembly_format = "$source attr-dict `:` type($source) `to` type($result)"

    def verify_(self) -> None:
        old, new = buffer_type(self.source), buffer_type(self.result)
        same_units = old.workgroup.hierarchy[:-1] == new.workgroup.hierarchy[:-1]
        same_data = old.element_type == new.element_type and old.total_bytes == new.total_bytes
        if not (same_units and same_data) or old.level.data or new.level.data:
            raise VerifyException("only the innermost dimension of a level 0 buffer may change")


class Transfer(IRDLOperation):
    """A copy between the host and a buffer. The map gives each leaf's leading indices."""

    host = operand_def(SHAPED)
    buffer = operand_def(BufferType)
    workgroup = operand_def(WorkgroupType)
    symbols = var_operand_def(IndexType)
    map = prop_def(AffineMapAttr)

    @classmethod
    def get(
        cls, host: SSAValue, indices: Sequence[Expr], buffer: SSAValue, workgroup: SSAValue
    ) -> Self:
        dims = dims_of(buffer_type(buffer).workgroup.hierarchy)
        symbols = [var for var in variables(indices) if var not in dims]
        return cls.create(
            operands=[host, buffer, workgroup, *map(value_of, symbols)],
            properties={"map": AffineMapAttr(to_map(indices, dims, symbols))},
        )

    @property
    def dims(self) -> tuple[Var, ...]:
        return dims_of(buffer_type(self.buffer).workgroup.hierarchy)

    @property
    def indices(self) -> tuple[Expr, ...]:
        return from_map(self.map.data, (*exprs(self.dims), *indices_of(self.symbols)))

    @property
    def window(self) -> Layout:
        """The part of the host's memref that a leaf holds."""
        return layout_of(self.host).at(self.indices)

    def verify_(self) -> None:
        buffer = buffer_type(self.buffer)
        _check_owner(self.buffer, self.workgroup)
        verifiers.check_map(self.host, self.map.data, len(self.dims), len(self.symbols))
        verifiers.check_bounds(self.host, self.indices)
        verifiers.check_sharing(self.host, self.window, self.dims, buffer.level.data)
        tile = shape_of(self.host.type)[len(self.indices) :]
        if (tile, element_of(self.host.type)) != (buffer.get_shape(), buffer.element_type):
            raise VerifyException(f"the map leaves {list(tile)} of {self.host.type}, not {buffer}")

    @staticmethod
    def _parse_place(
        parser: Parser,
    ) -> tuple[UnresolvedOperand, AffineMapAttr, list[SSAValue], UnresolvedOperand]:
        buffer = parser.parse_unresolved_operand()
        with parser.in_square_brackets():
            affine_map = parse_map(parser)
        symbols = parse_symbols(parser)
        parser.parse_keyword("of")
        return buffer, affine_map, symbols, parser.parse_unresolved_operand()

    def _print_place(self, printer: Printer) -> None:
        printer.print_ssa_value(self.buffer)
        printer.print_string(f"[{format_map(self.map.data)}]")
        print_symbols(printer, self.symbols)
        printer.print_string(" of ")
        printer.print_ssa_value(self.workgroup)


@irdl_op_definition
class ScatterOp(Transfer):
    """`cnm.scatter %a into %b[map] of %wg : memref<…> into !cnm.buffer<…>`"""

    name = "cnm.scatter"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        host = parser.parse_unresolved_operand()
        parser.parse_keyword("into")
        buffer, affine_map, symbols, workgroup = cls._parse_place(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        host_type = parser.parse_type()
        parser.parse_keyword("into")
        type = _parse_buffer_type(parser)
        types = [host_type, type, type.workgroup]
        operands = parser.resolve_operands([host, buffer, workgroup], types, parser.pos)
        return cls.create(
            operands=[*operands, *symbols], properties={"map": affine_map}, attributes=attributes
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.host)
        printer.print_string(" into ")
        self._print_place(printer)
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.host.type} into {self.buffer.type}")


@irdl_op_definition
class GatherOp(Transfer):
    """`cnm.gather %b[map] of %wg into %a : !cnm.buffer<…> into memref<…>`"""

    name = "cnm.gather"
    updated = var_result_def(TensorType)

    def verify_(self) -> None:
        Transfer.verify_(self)
        verifiers.check_results([self.host], self.result_types)
        verifiers.check_disjoint([self.window], buffer_type(self.buffer).holders)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        buffer, affine_map, symbols, workgroup = cls._parse_place(parser)
        parser.parse_keyword("into")
        host = parser.parse_unresolved_operand()
        parser.parse_punctuation(":")
        type = _parse_buffer_type(parser)
        parser.parse_keyword("into")
        types = [parser.parse_type(), type, type.workgroup]
        operands = parser.resolve_operands([host, buffer, workgroup], types, parser.pos)
        return cls.create(
            operands=[*operands, *symbols],
            properties={"map": affine_map},
            result_types=[type for type in types if isinstance(type, TensorType)],
        )

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        self._print_place(printer)
        printer.print_string(" into ")
        printer.print_ssa_value(self.host)
        printer.print_string(f" : {self.buffer.type} into {self.host.type}")


@irdl_op_definition
class TerminatorOp(IRDLOperation):
    """The end of a kernel. It may be left out, and is not printed."""

    name = "cnm.terminator"
    traits = traits_def(IsTerminator())
    assembly_format = "attr-dict"


@irdl_op_definition
class BarrierOp(IRDLOperation):
    """The leaves of one unit wait for each other. Only the device layout prints it."""

    name = "cnm.barrier"
    assembly_format = "attr-dict"


@irdl_op_definition
class LaunchOp(IRDLOperation):
    """`cnm.launch %wg ins(%a : …) outs(%b : …) on !cnm.workgroup<…> { kernel }`"""

    name = "cnm.launch"
    workgroup = operand_def(WorkgroupType)
    inputs = var_operand_def(BufferType)
    outputs = var_operand_def(BufferType)
    body = region_def("single_block")
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    @property
    def buffers(self) -> tuple[SSAValue, ...]:
        return (*self.inputs, *self.outputs)

    @property
    def hierarchy(self) -> Shape:
        return cast(WorkgroupType, self.workgroup.type).hierarchy

    @property
    def levels(self) -> list[int]:
        return [buffer_type(buffer).level.data for buffer in self.buffers]

    def verify_(self) -> None:
        for buffer in self.buffers:
            _check_owner(buffer, self.workgroup)
        if any(self.buffers.count(output) > 1 for output in self.outputs):
            raise VerifyException("an output buffer is passed twice")
        tiles = [(element_of(b.type), shape_of(b.type)) for b in self.buffers]
        verifiers.check_kernel(self, tiles, len(self.inputs))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def buffers(*keywords: str) -> Sequence[SSAValue]:
            if not parser.parse_optional_keyword_in(keywords):
                return []
            with parser.in_parens():
                return parse_values(parser)

        name = parser.parse_unresolved_operand()
        inputs, outputs = buffers("ins", "in"), buffers("outs", "out")
        parser.parse_keyword("on")
        workgroup = parser.resolve_operand(name, parser.parse_type())
        body: Region = terminate(parser.parse_region(), TerminatorOp())
        attributes = parser.parse_optional_attr_dict()
        return cls(operands=[workgroup, inputs, outputs], regions=[body], attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.workgroup)
        for keyword, buffers in (("ins", self.inputs), ("outs", self.outputs)):
            printer.print_string(f" {keyword}(")
            printer.print_list(buffers, printer.print_ssa_value)
            types = ", ".join(str(buffer.type) for buffer in buffers)
            printer.print_string(f" : {types})" if types else ")")
        printer.print_string(f" on {self.workgroup.type} ")
        printer.print_region(self.body, print_block_terminators=False)
        printer.print_op_attributes(self.attributes)


OPERATIONS = (
    WorkgroupOp,
    FreeWorkgroupOp,
    AllocOp,
    SetZeroOp,
    RegroupOp,
    ScatterOp,
    GatherOp,
    TerminatorOp,
    BarrierOp,
    LaunchOp,
)
