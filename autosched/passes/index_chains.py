"""Cutting very long chains of index arithmetic, which the analyses would follow to their start."""

from xdsl.dialects import affine, arith, func
from xdsl.ir import SSAValue

from autosched.ir.analysis.loops import after
from autosched.ir.dtypes import INDEX

MAX_INDEX_OPS = 128
"""The ops in the expression of one index, each counted as often as it is used."""

_FOLDED = arith.SignlessIntegerBinaryOperation | arith.IndexCastOp | affine.ApplyOp


def cut_index_chains(function: func.FuncOp) -> None:
    """Pass such an index through `maxsi(x, x)`, so that it counts as computed from the data.

    Nothing is known about what follows from it, so the rest of its chain is cut at every op.
    """
    sizes: dict[SSAValue, int] = {}
    for op in list(function.walk()):
        if not isinstance(op, _FOLDED) or INDEX not in (*op.operand_types, *op.result_types):
            continue
        if isinstance(op, arith.MaxSIOp) and op.lhs is op.rhs:
            continue  # This is a cut already.
        (result,) = op.results
        sizes[result] = 1 + sum(sizes.get(operand, 0) for operand in op.operands)
        if sizes[result] > MAX_INDEX_OPS:
            uses = list(result.uses)
            opaque = after(op).insert(arith.MaxSIOp(result, result)).result
            sizes[opaque] = MAX_INDEX_OPS
            for use in uses:
                use.operation.operands[use.index] = opaque
