"""The share of each compute's work that the results need.

Recomputing a producer saves the elements that no consumer reads. It also shows the consumer that
a broadcast value is the same along some loops, out of which its own work can then be hoisted.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from math import prod

from xdsl.dialects import func, memref
from xdsl.ir import Operation, SSAValue

from autosched.domains.fusion import spanned
from autosched.domains.recomputation import constant_inputs, why_not_pointwise
from autosched.ir.analysis.access import Load, accesses_of, is_pure
from autosched.ir.analysis.expr import Var, variables
from autosched.ir.analysis.loops import Loop, statements, var_of
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.views import Layout, layout_of, root_of
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.effects import effects_of
from autosched.ir.dialect.kernel import accesses_to
from autosched.ir.dtypes import shape_of

Loops = Mapping[SSAValue, frozenset[Var]]
"""The dimensions and loops that each value of a kernel varies with."""
Broadcasts = Mapping[SSAValue, tuple[Layout, list[int]]]
"""For each array that repeats its elements: its axes, and those along which it does vary."""


@read_only()
def needed_shares(function: func.FuncOp) -> dict[str, float]:
    """Return a share from 0 to 1 for each compute. In doubt, it is too small."""
    read, distinct = _read_shares(function), _distinct_shares(function)
    return {
        name: read.get(compute, 1) * distinct[compute]
        for name, compute in computes_in(function).items()
    }


def _read_shares(function: func.FuncOp) -> dict[Operation, float]:
    """Go backwards from the results. A compute inside a host loop is needed whole."""
    wanted = defaultdict[SSAValue, float](float, dict.fromkeys(function.args, 1))
    shares: dict[Operation, float] = {}

    def want(root: SSAValue, elements: float) -> None:
        wanted[root] = max(wanted[root], min(elements / _size(root), 1))

    for op in reversed(function.body.block.ops):
        if isinstance(op, ComputeOp):
            shares[op] = share = max((wanted[root_of(x)] for x in op.outputs), default=0)
            for argument, operand in zip(op.kernel.args, op.distribution, strict=True):
                for access in accesses_to(argument, op):
                    loops = variables([operand.window.offset, access.address])
                    want(operand.window.root, share * _points(loops))
        elif isinstance(op, memref.CopyOp):
            want(root_of(op.source), _size(op.source))
        else:
            wanted.update(dict.fromkeys(effects_of(op)[0], 1))
    return shares


def _distinct_shares(function: func.FuncOp) -> dict[Operation, float]:
    """Go forwards from the broadcasts. The op that gains most stands for its whole compute."""
    broadcasts: dict[SSAValue, tuple[Layout, list[int]]] = {}
    shares: dict[Operation, float] = {}
    for compute in computes_in(function).values():
        for fill in constant_inputs(compute).values():
            broadcasts[fill.outputs[0]] = layout_of(fill.outputs[0]), []
        apart = _loops_of(compute, {})
        joined = _loops_of(compute, broadcasts) if broadcasts else apart
        work = [x for x in apart if isinstance(x.owner, Operation) and is_pure(x.owner)]
        shares[compute] = min([1, *(_points(joined[x]) / _points(apart[x]) for x in work)])
        if not why_not_pointwise(compute):
            window, stored = compute.distribution[-1].window, statements(compute.kernel)[-1]
            varying = joined.get(stored.operands[0], frozenset())
            axes = [axis for axis, dim in enumerate(compute.dims) if dim in varying]
            if _points(varying) < _points(compute.dims):
                broadcasts[window.root] = spanned(window, compute.dims), axes
    return shares


def _loops_of(compute: ComputeOp, broadcasts: Broadcasts) -> Loops:
    operands = dict(zip(compute.kernel.args, compute.distribution, strict=True))
    found: dict[SSAValue, frozenset[Var]] = {}
    for op in compute.body.walk():
        loops = frozenset[Var]().union(*(found.get(value, ()) for value in op.operands))
        if isinstance(op, Loop):
            found[op.body.block.args[0]] = frozenset([var_of(op)])
        elif isinstance(op, Load) and (access := accesses_of(op)[0]).buffer in operands:
            window = operands[access.buffer].window  # pyright: ignore[reportArgumentType]
            indices = [window.address(access.indices)]
            if window.root in broadcasts:
                layout, axes = broadcasts[window.root]
                at = layout.indices_of(indices[0])
                indices, loops = [at[axis] for axis in axes] if at else [], frozenset[Var]()
            loops |= frozenset(variables(indices))
        elif isinstance(op, Load):
            loops |= frozenset(compute.dims)
        found.update(dict.fromkeys(op.results, loops))
    return found


def _points(loops: Iterable[Var]) -> int:
    """An index that data gives may be the same each time."""
    return prod(var.extent for var in loops if var.bounded)


def _size(array: SSAValue) -> int:
    return max(prod(shape_of(array.type)), 1)
