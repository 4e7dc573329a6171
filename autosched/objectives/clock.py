"""The device's clock on the backend: which ops of a program it counts."""

from collections.abc import Iterator

from xdsl.dialects import func
from xdsl.ir import Block, Operation

from autosched.backend.counter import Probe
from autosched.ir.analysis.access import ACCESSING
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.walking import ops_in
from autosched.ir.dialect.accumulation import accumulation_of
from autosched.ir.dialect.buffers import dims_of
from autosched.ir.dialect.cnm import LaunchOp
from autosched.ir.dialect.counts import CONTROL_FLOW, StepCounter, is_counted
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.provenance import is_from_data
from autosched.machines.family import Machine


@read_only()
def probes_of(lowered: func.FuncOp, machine: Machine) -> dict[Operation, Probe]:
    """Return a probe for each op whose work data decides. With none, the model is exact."""
    return dict(_probes_in(lowered.body.block, machine))


def _probes_in(block: Block, machine: Machine) -> Iterator[tuple[Operation, Probe]]:
    """A compute on the host needs no probe, since its cores share the work that is marked."""
    for op in (op for op in block.ops if op.regions and not is_on_host(op)):
        if isinstance(op, LaunchOp):
            yield from _kernel_probes(op, machine)
            continue
        if CONTROL_FLOW[type(op)] and is_counted(op):
            yield op, Probe()
        for inner in (inner for region in op.regions for inner in region.blocks):
            yield from _probes_in(inner, machine)


def _kernel_probes(launch: LaunchOp, machine: Machine) -> Iterator[tuple[Operation, Probe]]:
    """Once data decides any of a kernel's work, the control flow on indices is counted too."""
    leaves, counters = dims_of(launch.hierarchy), step_counters(launch, machine)
    control = [op for op in CONTROL_FLOW.within(launch) if is_counted(op) or not is_from_data(op)]
    if counters or any(map(is_counted, control)):
        yield from ((op, Probe(leaves)) for op in control)
        yield from ((op, Probe(leaves, steps)) for op, steps in counters.items())


@read_only()
def step_counters(scope: Operation, machine: Machine) -> dict[Operation, StepCounter]:
    """Return the ops whose steps data decides. The hint `operand_bits` overrides them all.

    The multiply of a running product is left out, since the backend never has its operands.
    """
    if machine.operand_bits is not None:
        return {}
    counters = {op: steps for op in ops_in(scope) if (steps := machine.step_counter(op))}
    folds = filter(None, map(accumulation_of, ACCESSING.within(scope) if counters else ()))
    folding = {step for fold in folds for step in fold.steps}
    return {op: steps for op, steps in counters.items() if op not in folding and is_from_data(op)}
