"""Cutting very long chains of index arithmetic, which the analyses would follow to their start."""

from xdsl.dialects import affine, arith, func
from xdsl.dialects.builtin import i64
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.loops import after, replace_uses
from autosched.ir.dtypes import INDEX
from autosched.ir.upstream.syntax import IndexCastUIOp

MAX_INDEX_OPS = 100
"""The ops in the expression of one index, each counted as often as it is used."""

_FOLDED = arith.SignlessIntegerBinaryOperation | arith.IndexCastOp | affine.ApplyOp


def cut_index_chains(function: func.FuncOp) -> None:
    """Cast such an index to an integer and back, so that it counts as computed from the data.

    Nothing is known about what follows from it, so the rest of its chain is cut at every op.
    """
    sizes: dict[SSAValue, int] = {}
    for op in list(function.walk()):
        if not isinstance(op, _FOLDED) or INDEX not in (*op.operand_types, *op.result_types):
            continue
        (result,) = op.results
        sizes[result] = 1 + sum(sizes.get(operand, 0) for operand in op.operands)
        if sizes[result] > MAX_INDEX_OPS and result.type == INDEX:
            sizes[_cut(op)] = MAX_INDEX_OPS


def _cut(op: Operation) -> SSAValue:
    builder, value = after(op), op.results[0]
    uses = [use for use in value.uses if not isinstance(use.operation, IndexCastUIOp)]
    for type in (i64, INDEX):
        value = builder.insert(IndexCastUIOp.create(operands=[value], result_types=[type])).result
    replace_uses(uses, value)
    return value
