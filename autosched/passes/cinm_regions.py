"""Taking in what a Cinnamon file says about the machine: its regions and its static values."""

import re

from xdsl.dialects import func
from xdsl.dialects.builtin import TensorType, UnitAttr
from xdsl.rewriter import Rewriter

from autosched.ir.analysis.loops import before, move, statements
from autosched.ir.dialect.cnm import RESIDENT
from autosched.ir.dialect.effects import mark_argument
from autosched.ir.text.mlir import blaming
from autosched.ir.upstream.cinm import STATIC, CinmYieldOp, RegionOp

_ARRAY = re.compile(r"#upmem\.array<\s*(\d+(?:\s*x\s*\d+)*)")


def inline_regions(function: func.FuncOp) -> list[list[int]]:
    """Put the ops of each `cinm.compute` in its place. Returns the distinct workgroup shapes."""
    shapes: list[list[int]] = []
    for op in [op for op in function.walk() if isinstance(op, RegionOp)]:
        with blaming(op):
            if (shape := _workgroup_shape(op)) and shape not in shapes:
                shapes.append(shape)
            _inline(op)
    return shapes


def _workgroup_shape(op: RegionOp) -> list[int]:
    if array := _ARRAY.match(str(op.setting("accelerator"))):
        return [int(size) for size in array[1].split("x")]
    return op.integers("workgroupShape")


def _inline(op: RegionOp) -> None:
    block = op.regions[0].block
    end = block.last_op
    if not isinstance(end, CinmYieldOp) or list(end.operand_types) != list(op.result_types):
        raise ValueError(f"it must yield ({', '.join(map(str, op.result_types))})")
    if list(block.arg_types) != list(op.operand_types):
        raise ValueError("its block must take one argument for each operand, of the same type")
    for argument, operand in zip(block.args, op.operands, strict=True):
        argument.replace_all_uses_with(operand)
    move(statements(block), before(op))
    for result, value in zip(op.results, end.operands, strict=True):
        value.name_hint = value.name_hint or result.name_hint
    Rewriter.replace_op(op, [], list(end.operands))


def mark_static_resident(function: func.FuncOp) -> None:
    """Let each tensor argument that is `cinm.static` stay on the device between calls."""
    for argument, marks in zip(function.args, function.arg_attrs or (), strict=False):
        if STATIC in marks.data and isinstance(argument.type, TensorType):
            mark_argument(function, argument.index, RESIDENT, UnitAttr())
