"""Offloading: a function of linalg or cnm ops becomes one of normalized memref computes."""

from collections.abc import Hashable

from xdsl.dialects import func, memref, scf
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Operation, SSAValue

from autosched.domains.legality import why_not_lift
from autosched.ir.analysis.loops import defined_in, perfect_nest
from autosched.ir.analysis.views import root_of
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect.compute import ComputeOp, Operand
from autosched.ir.dialect.kernel import is_in_kernel, lift_loop, wrap_in_compute
from autosched.ir.dialect.nodes import nodes_of, set_nodes
from autosched.ir.dtypes import is_shaped
from autosched.ir.text.mlir import blaming
from autosched.ir.upstream.syntax import AffineParallelOp
from autosched.passes.aliasing import serialize_overlapping
from autosched.passes.batch_loops import batch_loops
from autosched.passes.bufferize import bufferize
from autosched.passes.caches.keeping import keep_caches_resident
from autosched.passes.caches.resident import leave_to_the_host
from autosched.passes.cinm_regions import mark_static_resident
from autosched.passes.equal_ops import equal_ops, replace_by_copy
from autosched.passes.guess_trips import guess_trips
from autosched.passes.in_place import update_in_place, update_nests_in_place
from autosched.passes.index_chains import cut_index_chains
from autosched.passes.infer_ranges import infer_ranges
from autosched.passes.iter_args import store_carried_values
from autosched.passes.name_arrays import name_arrays
from autosched.passes.name_classes import name_axes, name_computes, name_source_loops
from autosched.passes.normalize import normalize, remove_dead_code
from autosched.passes.order_by_dataflow import order_by_dataflow
from autosched.passes.plain_loops import Obstacle, offload_plain_loops, ops_of_plain_loops
from autosched.passes.runtime_offsets import copy_runtime_slices
from autosched.passes.scan_loops import wrap_scan_loops
from autosched.passes.stacked_layers import hoist_layer_copies, unroll_stacked_layers
from autosched.passes.support import check_accesses, check_supported
from autosched.passes.tensor_nests import wrap_tensor_nests

_STRUCTURED = Kinds(LinalgStructuredOperation)


def offload(function: func.FuncOp, spread: bool = True) -> list[Obstacle]:
    """Each linalg op gets a workgroup dimension for each parallel loop; its reductions stay inside.

    Hand-written computes keep their schedule. Fills stay on the host. Without `spread`, each op
    stays on one leaf, so no operand is replicated. Returns what keeps plain loops in order.
    """
    mark_static_resident(function)
    batch_loops(function)
    unroll_stacked_layers(function)
    plain = ops_of_plain_loops(function)
    cut_index_chains(function)
    update_in_place(function)
    check_supported(function)
    keep_caches_resident(function)
    # The graph reads hand-written computes in normal form, so their classes are found last.
    hand_written = any(op.dialect_name() == "cnm" for op in function.walk())
    axes = {} if hand_written else name_source_loops(function)
    nests = {compute.kernel for compute in wrap_tensor_nests(function)}
    on_tensors = set[Operation]() if hand_written else update_nests_in_place(function)
    store_carried_values(function)
    name_axes(function, axes, bufferize(function))
    serialize_overlapping(function)
    leave_to_the_host(function)
    computes = [op for op in function.walk() if isinstance(op, ComputeOp) and op.kernel in nests]
    ops = [
        x for x in _STRUCTURED.within(function) if not (isinstance(x, FillOp) or is_in_kernel(x))
    ]
    equal = equal_ops(op for op in ops if op.parent is function.body.block)
    copied = {source.op for group in equal for source in group[1:]}
    wrapped = {op: _wrap(op) for op in ops if op not in copied}
    computes += wrapped.values()
    for compute in computes:
        copy_runtime_slices(compute)
    normalize(function)
    if not hand_written and (scans := wrap_scan_loops(function, on_tensors)):
        normalize(function)
        computes += scans
        nests |= {compute.kernel for compute in scans}
    check_accesses(function)
    for compute in computes:
        for loop in perfect_nest(compute.kernel) if spread else ():
            may_spread = isinstance(loop, AffineParallelOp) or compute.kernel in nests
            if may_spread and not why_not_lift(compute, loop):
                lift_loop(compute, loop)
        with blaming(compute):
            compute.verify_()
    for first, *others in equal:
        for other in others:
            replace_by_copy(other, first, wrapped[first.op])
    remove_dead_code(function)
    name_computes(function)
    # Plain loops come last, so that they change no name of another compute's classes.
    plain |= on_tensors
    obstacles = offload_plain_loops(function, plain, spread) if plain and not hand_written else []
    order_by_dataflow(function)
    hoist_layer_copies(function)
    infer_ranges(function)
    name_arrays(function)
    guess_trips(function)
    return obstacles


def _wrap(op: LinalgStructuredOperation) -> ComputeOp:
    """A compute that runs the op on one leaf. What its body reads directly is an input too."""
    groups = _uses_by_operand(op)
    hosts: list[SSAValue] = [user.operands[position] for (user, position), *_ in groups]
    inputs = len(hosts) - len(op.outputs)
    compute = wrap_in_compute(op, [Operand(host, (), n >= inputs) for n, host in enumerate(hosts)])
    set_nodes(compute, nodes_of(op))
    for uses, host, argument in zip(groups, hosts, compute.kernel.args, strict=True):
        argument.name_hint = root_of(host).name_hint
        for user, position in uses:
            user.operands[position] = argument
    return compute


def _uses_by_operand(op: LinalgStructuredOperation) -> list[list[tuple[Operation, int]]]:
    """Each use of an array gets its own operand, whose window can then follow its indices.

    Once a loop of the body has read from a row, later loads from that row share its operand.
    """
    groups: dict[Hashable, list[tuple[Operation, int]]] = {}
    for user in (*op.body.walk(), op):
        for position, value in enumerate(user.operands):
            if is_shaped(value.type) and not defined_in(value, op):
                row, is_looped = tuple(user.operands[:-1]), isinstance(user.parent_op(), scf.ForOp)
                is_row = isinstance(user, memref.LoadOp) and len(row) > 1
                key = row if is_row and (is_looped or row in groups) else (user, position)
                groups.setdefault(key, []).append((user, position))
    return list(groups.values())
