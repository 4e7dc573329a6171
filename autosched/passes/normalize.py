"""Reducing the many ways to write a loop nest to the few that the analyses read.

Afterwards a loop is a `Loop`, or an `scf.for` whose bounds are not constant. Kernels hold
no linalg ops, copy only to stage, and use no value of the host.
"""

from collections.abc import Sequence
from functools import reduce

from xdsl.builder import Builder
from xdsl.dialects import affine, arith, memref, scf
from xdsl.dialects.builtin import AffineMapAttr, ArrayAttr, i1
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.dialects.linalg.ops import FillOp, IndexOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.ir.affine import AffineMap
from xdsl.rewriter import InsertPoint, Rewriter

from autosched.ir.analysis.access import Load, accesses_of, build_load, build_store, is_pure
from autosched.ir.analysis.expr import Expr, from_map
from autosched.ir.analysis.loops import (
    CLASS,
    Loop,
    before,
    build_index,
    build_loop,
    build_nest,
    defined_in,
    erase,
    inside,
    loop_name,
    move,
    name_loop,
    ranges_of,
    replace_variable,
    statements,
    var_of,
)
from autosched.ir.analysis.views import root_of
from autosched.ir.analysis.walking import Kinds, ops_in
from autosched.ir.dialect.cnm import CLASSES
from autosched.ir.dialect.compute import ComputeOp
from autosched.ir.dialect.kernel import Kernel, add_input, build_buffer, is_staging
from autosched.ir.dtypes import INDEX, is_shaped
from autosched.ir.scalars import build_constant
from autosched.ir.upstream.frameworks import OptimizationBarrierOp
from autosched.ir.upstream.syntax import AffineParallelOp

_ONLY_DEFINING = Kinds(Load | memref.AllocOp | memref.AllocaOp)


def normalize(function: Operation) -> None:
    """The function must be on memrefs, and its loops carry no values."""
    kernels = [op for op in function.walk() if isinstance(op, Kernel)]
    for kernel in kernels:
        _capture_scalars(kernel)
    for op in list(function.walk(region_first=True)):
        if isinstance(op, Loop | scf.ForOp | scf.ParallelOp):
            _normalize_loop(op)
        elif isinstance(op, affine.IfOp):
            _normalize_if(op)
        elif isinstance(op, affine.MinOp):
            Rewriter.replace_op(op, [], [_extreme(op, op.map.data, op.operands, arith.MinSIOp)])
        elif isinstance(op, memref.DeallocOp | OptimizationBarrierOp):
            erase(op)
    for kernel in (op for op in function.walk() if isinstance(op, Kernel)):
        for op in list(kernel.walk()):
            if isinstance(op, LinalgStructuredOperation):
                expand_structured(op)
            elif isinstance(op, memref.CopyOp) and not is_staging(op):
                expand_copy(op)
        remove_dead_code(kernel)
        sink(kernel.body.block)
    remove_dead_code(function)


def _capture_scalars(kernel: Kernel) -> None:
    start = Builder(InsertPoint.at_start(kernel.body.block))
    captured: dict[SSAValue, SSAValue] = {}
    for op in list(kernel.body.walk()):
        for position, value in enumerate(op.operands):
            if defined_in(value, kernel):
                continue
            if value not in captured and isinstance(value.owner, arith.ConstantOp):
                captured[value] = start.insert(value.owner.clone()).result
            elif value not in captured and isinstance(kernel, ComputeOp):
                cell = build_buffer(before(kernel), value.type, (), value.name_hint)
                build_store(before(kernel), value, cell, [])
                captured[value] = build_load(start, add_input(kernel, cell), [])
            op.operands[position] = captured.get(value, value)


def _normalize_loop(op: Loop | scf.ForOp | scf.ParallelOp) -> None:
    ranges, block, builder = ranges_of(op), op.body.block, before(op)
    if ranges is None:
        _normalize_ragged(op)
        return
    counts_up = len(ranges) == 1 and ranges[0].start == 0 and ranges[0].step == 1
    simple = isinstance(op, affine.ForOp) and len(op.upperBoundMap.data.results) == 1
    if counts_up and ranges[0] and not op.operands and (simple or isinstance(op, AffineParallelOp)):
        return
    if all(ranges):
        for variable, span in zip(block.args, ranges, strict=True):
            parallel = isinstance(op, AffineParallelOp | scf.ParallelOp)
            loop = build_loop(builder, len(span), parallel, variable.name_hint)
            loop.location = op.location
            if len(ranges) == 1 and (name := loop_name(op)):
                name_loop(loop, name)
            replace_variable(variable, var_of(loop).expr * span.step + span.start)
            builder = inside(loop)
        move(statements(block), builder)
    erase(op)


def _normalize_ragged(op: Loop | scf.ForOp | scf.ParallelOp) -> None:
    builder = before(op)
    if isinstance(op, affine.ForOp):
        lower = _extreme(op, op.lowerBoundMap.data, op.lowerBoundOperands, arith.MaxSIOp)
        upper = _extreme(op, op.upperBoundMap.data, op.upperBoundOperands, arith.MinSIOp)
        bounds = [(lower, upper, build_index(builder, Expr.of(op.step.value.data)))]
    elif isinstance(op, scf.ParallelOp):
        bounds = list(zip(op.lowerBound, op.upperBound, op.step, strict=True))
    else:
        return
    for variable, triple in zip(op.body.block.args, bounds, strict=True):
        end = scf.YieldOp()
        loop = builder.insert(scf.ForOp(*triple, [], Region(Block([end], arg_types=[INDEX]))))
        loop.location = op.location
        variable.replace_all_uses_with(loop.body.block.args[0])
        builder = before(end)
    move(statements(op.body.block), builder)
    erase(op)


def _normalize_if(op: affine.IfOp) -> None:
    builder, points = before(op), op.condition.data
    holds = build_constant(builder, 1, i1)
    for constraint in points.constraints:
        difference = AffineMap(
            points.num_dims, points.num_symbols, (constraint.lhs - constraint.rhs,)
        )
        value = builder.insert(affine.ApplyOp(op.args, AffineMapAttr(difference)))
        predicate = {"==": "eq", ">=": "sge", "<=": "sle"}[constraint.kind.value]
        test = builder.insert(arith.CmpiOp(value, build_index(builder, Expr()), predicate))
        holds = builder.insert(arith.AndIOp(holds, test)).result
    regions = [Rewriter.move_region_contents_to_new_regions(region) for region in op.regions]
    for end in (block.last_op for region in regions for block in region.blocks):
        assert end is not None
        Rewriter.replace_op(end, scf.YieldOp(*end.operands))
    Rewriter.replace_op(op, scf.IfOp(holds, op.result_types, regions[0], regions[1]))


def _extreme(
    user: Operation,
    bounds: AffineMap,
    operands: Sequence[SSAValue],
    pick: type[arith.MinSIOp | arith.MaxSIOp],
) -> SSAValue:
    """The least or the greatest result of a map."""
    builder = before(user)
    maps = [AffineMap(bounds.num_dims, bounds.num_symbols, (bound,)) for bound in bounds.results]
    values = [builder.insert(affine.ApplyOp(operands, AffineMapAttr(m))).result for m in maps]
    return reduce(lambda a, b: builder.insert(pick(a, b)).result, values)


def expand_structured(op: LinalgStructuredOperation, in_order: bool = False) -> None:
    """Replace a linalg op on memrefs by loops: the parallel ones, and the reductions inside them.

    With `in_order`, the loops keep the op's own order, and none is marked parallel.
    """
    builder, extents = before(op), op.get_static_loop_ranges()
    kinds = op.get_iterator_types()
    parallel = [kind.data == IteratorType.PARALLEL and not in_order for kind in kinds]
    at: list[Expr] = [Expr()] * len(extents)
    for dim in sorted(range(len(extents)), key=lambda dim: not parallel[dim]):
        loop = build_loop(builder, extents[dim], parallel[dim], "i" if parallel[dim] else "k")
        loop.location = op.location
        if isinstance(names := op.attributes.get(CLASSES), ArrayAttr) and dim < len(names):
            loop.attributes[CLASS] = names.data[dim]
        at[dim], builder = var_of(loop).expr, inside(loop)
    places = [from_map(affine_map.data, at) for affine_map in op.get_indexing_maps()]
    block = op.body.block
    for operand, argument, indices in zip(op.operands, block.args, places, strict=True):
        value = build_load(builder, operand, indices) if is_shaped(operand.type) else operand
        argument.replace_all_uses_with(value)
    for index in [inner for inner in block.ops if isinstance(inner, IndexOp)]:
        Rewriter.replace_op(index, [], [build_index(builder, at[index.dim.value.data])])
    move(statements(block), builder)
    assert block.last_op is not None
    stores = zip(block.last_op.operands, op.outputs, places[len(op.inputs) :], strict=True)
    for value, output, indices in stores:
        build_store(builder, value, output, indices)
    erase(op)


def expand_copy(op: memref.CopyOp | FillOp) -> None:
    """A copy or a fill as loops."""
    *sources, target = accesses_of(op)
    builder, at = build_nest(before(op), target.points)
    value = op.operands[0]
    for source in sources:
        value = build_load(builder, source.buffer, at(source.indices))
    build_store(builder, value, target.buffer, at(target.indices))
    erase(op)


def remove_dead_code(scope: Operation) -> None:
    for op in reversed(ops_in(scope)):
        removable = _ONLY_DEFINING[type(op)] or is_pure(op)
        if removable and all(result.first_use is None for result in op.results):
            erase(op)


def sink(block: Block) -> None:
    """Move what only feeds a block's one loop into it, so that nests are perfect."""
    feeders = statements(block)
    if len(feeders) > 1 and isinstance(last := feeders.pop(), Loop):
        written = {a.buffer for op in last.walk() for a in accesses_of(op) if a.writes}
        if all(
            is_pure(op) or (isinstance(op, Load) and root_of(op.memref) not in written)
            for op in feeders
        ):
            move(feeders, Builder(InsertPoint.at_start(last.body.block)))
    for loop in block.ops:
        if isinstance(loop, Loop):
            sink(loop.body.block)
