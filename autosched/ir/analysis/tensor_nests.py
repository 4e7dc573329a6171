"""Loop nests that update a tensor one element at a time, which is how a scatter is written."""

from dataclasses import dataclass

from xdsl.dialects import affine, arith, scf, tensor
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Block, Operation, SSAValue

from autosched.ir.analysis.access import is_pure
from autosched.ir.analysis.loops import defined_in, ranges_of, statements, terminator_of
from autosched.ir.dtypes import is_shaped


@dataclass(frozen=True)
class TensorNest:
    loops: tuple[affine.ForOp | scf.ForOp, ...]
    insert: tensor.InsertOp
    """The last op of the innermost body. It updates the carried tensor."""

    @property
    def body(self) -> Block:
        return self.loops[-1].body.block

    @property
    def initial(self) -> SSAValue:
        return self.loops[0].operands[-1]

    @property
    def reads(self) -> list[tensor.ExtractOp]:
        return [op for op in self.body.ops if isinstance(op, tensor.ExtractOp)]


def tensor_nest(op: Operation) -> TensorNest | None:
    """Return the nest that an op starts, if each iteration only inserts one element."""
    loops: list[affine.ForOp | scf.ForOp] = []
    while isinstance(op, affine.ForOp | scf.ForOp):
        block, ranges = op.body.block, ranges_of(op)
        carries = len(op.results) == 1 and isinstance(op.results[0].type, TensorType)
        chained = not loops or op.operands[-1] is loops[-1].body.block.args[1]
        if not (carries and chained and ranges and ranges[0] and statements(block)):
            return None
        loops.append(op)
        *others, op = statements(block)
        if list(terminator_of(block).operands) != list(op.results):
            return None
        if isinstance(op, tensor.InsertOp) and op.dest is block.args[1]:
            nest = TensorNest(tuple(loops), op)
            return nest if all(_is_scalar_work(other, nest) for other in others) else None
        if not all(isinstance(other, arith.ConstantOp) for other in others):
            return None
    return None


def _is_scalar_work(op: Operation, nest: TensorNest) -> bool:
    if isinstance(op, tensor.ExtractOp):
        return op.tensor is nest.insert.dest or not defined_in(op.tensor, nest.loops[0])
    return is_pure(op) and not any(is_shaped(value.type) for value in (*op.operands, *op.results))
