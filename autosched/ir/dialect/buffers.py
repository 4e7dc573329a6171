"""The types of the cnm dialect: a workgroup of leaves, and a buffer on it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import cast

from xdsl.dialects.builtin import (
    ArrayAttr,
    ContainerType,
    IntAttr,
    ShapedType,
)
from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    irdl_attr_definition,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from autosched.ir.analysis.expr import Var
from autosched.ir.dialect import verifiers
from autosched.ir.dtypes import Shape, bytes_of, format_shape


@lru_cache(maxsize=4096)
def dims_of(hierarchy: Shape) -> tuple[Var, ...]:
    """The coordinates of a leaf."""
    return tuple(Var.below(dim, extent) for dim, extent in enumerate(hierarchy))


def _integers(values: Sequence[int]) -> ArrayAttr[IntAttr]:
    return ArrayAttr(map(IntAttr, values))


def parse_hierarchy(parser: AttrParser) -> list[int]:
    """`4x64x16`, or nothing for a single leaf."""
    text = parser.lexer.input.content
    return parser.parse_dimension_list() if text[parser.pos : parser.pos + 1].isdigit() else []


@irdl_attr_definition
class WorkgroupType(ParametrizedAttribute, TypeAttribute):
    """`!cnm.workgroup<4x64x16>`"""

    name = "cnm.workgroup"
    extents: ArrayAttr[IntAttr]

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(hierarchy: Shape) -> WorkgroupType:
        return WorkgroupType(_integers(hierarchy))

    @property
    def hierarchy(self) -> Shape:
        return tuple(extent.data for extent in self.extents)

    def verify(self) -> None:
        verifiers.check_hierarchy(self.hierarchy)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> list[Attribute]:
        with parser.in_angle_brackets():
            return [_integers(parse_hierarchy(parser))]

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{format_shape(self.hierarchy)}>")


@irdl_attr_definition
class BufferType(ParametrizedAttribute, TypeAttribute, ShapedType, ContainerType[Attribute]):
    """`!cnm.buffer<8xi32 on 4x64x16, level 1>`: the `level` innermost dimensions share a copy."""

    name = "cnm.buffer"
    shape: ArrayAttr[IntAttr]
    element_type: Attribute
    workgroup: WorkgroupType
    level: IntAttr

    @staticmethod
    @lru_cache(maxsize=4096)
    def of(shape: Shape, element: Attribute, workgroup: WorkgroupType, level: int) -> BufferType:
        return BufferType(_integers(shape), element, workgroup, IntAttr(level))

    def get_num_dims(self) -> int:
        return len(self.shape)

    def get_shape(self) -> Shape:
        return tuple(extent.data for extent in self.shape)

    def get_element_type(self) -> Attribute:
        return self.element_type

    @property
    def holders(self) -> tuple[Var, ...]:
        """The workgroup dimensions along which each unit has a copy of its own."""
        hierarchy = self.workgroup.hierarchy
        return dims_of(hierarchy[: len(hierarchy) - self.level.data])

    @property
    def full_shape(self) -> Shape:
        """The shape of all copies together."""
        return (*(dim.extent for dim in self.holders), *self.get_shape())

    @property
    def total_bytes(self) -> int:
        return prod(dim.extent for dim in self.holders) * bytes_of(self)

    def verify(self) -> None:
        verifiers.check_level(self.level.data, self.workgroup.hierarchy)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> list[Attribute]:
        with parser.in_angle_brackets():
            shape, element = parser.parse_ranked_shape()
            parser.parse_keyword("on")
            workgroup = WorkgroupType(_integers(parse_hierarchy(parser)))
            level = 0
            if parser.parse_optional_punctuation(","):
                parser.parse_keyword("level")
                level = parser.parse_integer()
        return [_integers(shape), element, workgroup, IntAttr(level)]

    def print_parameters(self, printer: Printer) -> None:
        shape = "".join(f"{extent}x" for extent in self.get_shape())
        hierarchy = format_shape(self.workgroup.hierarchy)
        printer.print_string(
            f"<{shape}{self.element_type} on {hierarchy}, level {self.level.data}>"
        )


def buffer_type(buffer: SSAValue) -> BufferType:
    return cast(BufferType, buffer.type)
