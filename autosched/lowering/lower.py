"""Each compute as a workgroup, buffers, scatters, a launch and gathers."""

from math import prod

from xdsl.dialects import func
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from autosched.domains.inner_loops import drop_stale_bytewise, why_not_unroll
from autosched.ir.analysis.loops import UNROLL, after, ancestor_in, before, erase, loops_in
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import BufferType, WorkgroupType
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.host import ends_on_host
from autosched.ir.dialect.kernel import accesses_to, is_overwritten
from autosched.ir.dialect.mac import MAC
from autosched.ir.dialect.nodes import nodes_of, set_nodes
from autosched.ir.dtypes import element_of
from autosched.lowering.forwarding import forward_buffers
from autosched.lowering.hoisting import hoist_transfers
from autosched.lowering.on_host import lower_on_host
from autosched.lowering.residency import mark_setup
from autosched.lowering.zeroing import clear_on_device
from autosched.passes.normalize import remove_dead_code

_WORKGROUPS = Kinds(cnm.WorkgroupOp)


def lower(function: func.FuncOp) -> None:
    """Granular ops that the user wrote are left as they are, and then so are ours."""
    hand_lowered = _WORKGROUPS.within(function)
    for name, compute in computes_in(function).items():
        if ends_on_host(compute):
            lower_on_host(compute, name)
        else:
            _lower_compute(compute, function)
    if not hand_lowered:
        hoist_transfers(function)
        clear_on_device(function)
        forward_buffers(function)
    remove_dead_code(function)
    mark_setup(function)


def _drop_stale_hints(compute: ComputeOp) -> None:
    """A later step may have changed a kernel so that an earlier one's mark no longer applies."""
    for loop in loops_in(compute):
        if UNROLL in loop.attributes and why_not_unroll(compute, loop):
            del loop.attributes[UNROLL]
    drop_stale_bytewise(compute)


def _lower_compute(compute: ComputeOp, function: func.FuncOp) -> None:
    """The workgroup and its buffers stand outside all host loops."""
    _drop_stale_hints(compute)
    outermost = ancestor_in(function.body.block, compute)
    prologue, here, epilogue = before(outermost), before(compute), after(outermost)
    type = WorkgroupType.of(compute.hierarchy)
    workgroup = prologue.insert(cnm.WorkgroupOp.create(result_types=[type])).result
    workgroup.name_hint = "workgroup"
    operands, buffers = compute.distribution, list[SSAValue]()
    for operand, argument in zip(operands, compute.kernel.args, strict=True):
        buffer = BufferType.of(operand.shape, element_of(argument.type), type, operand.level)
        allocation = cnm.AllocOp.create(operands=[workgroup], result_types=[buffer])
        buffers.append(prologue.insert(allocation).result)
        buffers[-1].name_hint = f"{argument.name_hint or 'leaf'}_buffer"
    for operand, argument, buffer in zip(operands, compute.kernel.args, buffers, strict=True):
        accesses = accesses_to(argument, compute) if operand.is_output else []
        if not is_overwritten(accesses, prod(operand.shape), compute):
            scatter = cnm.ScatterOp.get(operand.host, operand.indices, buffer, workgroup)
            here.insert(scatter).location = compute.location
    inputs = len(compute.inputs)
    kernel = Rewriter.move_region_contents_to_new_regions(compute.body)
    launch = cnm.LaunchOp(
        operands=[workgroup, buffers[:inputs], buffers[inputs:]], regions=[kernel]
    )
    set_nodes(launch, nodes_of(compute))
    if MAC in compute.attributes:
        launch.attributes[MAC] = compute.attributes[MAC]
    here.insert(launch).location = compute.location
    for operand, buffer in zip(operands[inputs:], buffers[inputs:], strict=True):
        gather = cnm.GatherOp.get(operand.host, operand.indices, buffer, workgroup)
        here.insert(gather).location = compute.location
    epilogue.insert(cnm.FreeWorkgroupOp.create(operands=[workgroup]))
    erase(compute)
