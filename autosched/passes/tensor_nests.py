"""Offloading the loop nests that update a tensor element by element."""

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.tensor_nests import TensorNest, tensor_nest
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.kernel import wrap_in_compute
from autosched.ir.dialect.nodes import nodes_of, set_nodes
from autosched.passes.iter_args import access_in_place, drop_results


def wrap_tensor_nests(function: func.FuncOp) -> list[ComputeOp]:
    """Each such nest becomes a compute on tensors that runs it on one leaf."""
    outermost = [op for op in function.walk() if not _continues_nest(op)]
    return [_wrap(nest) for op in outermost if (nest := tensor_nest(op))]


def _continues_nest(op: Operation) -> bool:
    parent = op.parent_op()
    return parent is not None and tensor_nest(parent) is not None


def _wrap(nest: TensorNest) -> ComputeOp:
    first, insert = nest.loops[0], nest.insert
    sources = list(dict.fromkeys(r.tensor for r in nest.reads if r.tensor is not insert.dest))
    operands = [*(Operand(s, (), False) for s in sources), Operand(nest.initial, (), True)]
    compute = wrap_in_compute(first, operands)
    set_nodes(compute, nodes_of(first))
    set_nodes(first, ())
    buffers: dict[SSAValue, SSAValue] = {}
    for value, argument in zip((*sources, insert.dest), compute.kernel.args, strict=True):
        buffers[value], argument.name_hint = argument, value.name_hint
    compute.results[0].name_hint = first.results[0].name_hint
    first.results[0].replace_all_uses_with(compute.results[0])
    for read in nest.reads:
        access_in_place(read, buffers[read.tensor])
    access_in_place(insert, buffers[insert.dest])
    for loop in reversed(nest.loops):
        if loop is not first:
            loop.results[0].replace_all_uses_with(loop.operands[-1])
        drop_results(loop)
    return compute
