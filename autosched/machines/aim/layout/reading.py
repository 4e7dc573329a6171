"""Reading a lowered launch as a contraction on the banks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from math import prod
from typing import NamedTuple

import numpy as np
from xdsl.dialects.builtin import bf16
from xdsl.ir import Operation, SSAValue

from autosched.domains.contractions import Contraction, Role, contraction_at
from autosched.ir.analysis.access import STORES, Access, accesses_of
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import loops_between, var_of
from autosched.ir.analysis.memo import memoized
from autosched.ir.analysis.proofs import tabulate
from autosched.ir.dialect import cnm
from autosched.ir.dialect.mac import ACCUMULATORS, MacMarks, marks_of
from autosched.ir.dialect.roundings import rounds_to
from autosched.ir.dtypes import Array
from autosched.machines.aim.constants import AimChip
from autosched.machines.aim.layout.mapping import BankMapping, MacKernel, Problem
from autosched.machines.aim.layout.virtual_arrays import starts_at_zero, ways_of
from autosched.space.geometry import Strided, joined
from autosched.targets.alignment import ceiling


class Unmappable(Exception):
    """The banks cannot run a launch."""


@dataclass(frozen=True)
class HostOperand:
    """Where the elements of an operand lie in the host's array. Each is at a sum of these."""

    transfer: cnm.Transfer
    offset: Expr
    """It moves with the host's loops alone."""
    channels: Array
    banks: Array
    loops: dict[Role, Array]
    """For each batch, vector and output. They are 0 for a role that does not index the operand."""
    terms: tuple[Strided, ...]


class Launched(NamedTuple):
    """Channels are numbered as on the device, where those of each way lie together."""

    kernel: MacKernel
    masks: tuple[int, ...]
    """The channels of each group."""
    terms: int
    """Of one sum in one bank."""
    matrix: HostOperand
    vector: HostOperand
    sums: HostOperand
    """Its transfer is the gather."""
    start: Operation
    """What gives the sums their first values."""


@memoized
def read_launch(launch: cnm.LaunchOp, chip: AimChip) -> Launched:
    """Raise Unmappable unless the device would compute, and round, just what the kernel says."""
    try:
        marks = marks_of(launch)
    except ValueError as error:
        raise Unmappable(str(error)) from None
    found, runs = _read_kernel(launch)
    matrix, terms = marks.matrix, sum(runs)
    if matrix is None:
        matrix = min((0, 1), key=launch.levels.__getitem__)
    if launch.hierarchy[-1:] > (1,) and not launch.levels[1 - matrix]:
        raise Unmappable("one buffer feeds the banks of a channel, so the vector needs `share`")
    start, gather = _transfers_of_sums(launch)
    scatters = [_scatter_of(launch.inputs[n]) for n in (matrix, 1 - matrix)]
    accesses = found.inputs[matrix], found.inputs[1 - matrix], found.sums
    operands = [
        _operand(transfer, access, found, matrix, terms)
        for transfer, access in zip((*scatters, gather), accesses, strict=True)
    ]
    ways, order = _ways_and_order(operands[-1])
    in_banks, vector, sums = (replace(x, channels=x.channels[order]) for x in operands)
    starts = vector.channels.tolist()
    masks = tuple(
        sum(1 << n for n, own in enumerate(starts) if own == x) for x in dict.fromkeys(starts)
    )
    batches, vectors, outputs, _ = (found.extent_of(role, matrix) for role in Role)
    has_bias = not starts_at_zero(start)
    if has_bias and ways > 1:
        raise Unmappable("the partial sums that it joins must start at zero")
    columns = ceiling(terms, chip.lanes)
    problem = Problem(batches, vectors, outputs, columns, len(order), len(masks), ways, has_bias)
    mapping = _mapping(marks, problem, chip)
    size = terms if mapping.stationary == ACCUMULATORS else mapping.chunk * chip.lanes
    if runs != [min(size, terms - first) for first in range(0, terms, size)]:
        raise Unmappable(f"the banks round a sum after {size} terms, and the kernel does not")
    return Launched(MacKernel(problem, mapping, chip), masks, terms, in_banks, vector, sums, start)


def _read_kernel(launch: cnm.LaunchOp) -> tuple[Contraction, list[int]]:
    """Return the first contraction, and how many terms of a sum lie between its roundings.

    This is the form that `round_sums` gives: a rounding, and then one or two rounded nests.
    """
    stores = STORES.within(launch)
    if not any(map(rounds_to, stores)):
        raise Unmappable(
            "each bf16 contraction needs round_sums as its last step, and each other op on_host"
        )
    roundings, additions, runs = stores[::2], stores[1::2], list[int]()
    nests = [x for store in additions if (x := contraction_at(store, launch))]
    if not 1 <= len(nests) == len(additions) == len(roundings) - 1 <= 2:
        raise Unmappable(_NO_CONTRACTION)
    first, last = nests[0], nests[-1]
    if first.element != bf16 or any(rounds_to(store) != bf16 for store in roundings):
        raise Unmappable("the banks multiply only bf16")
    around = [[*map(var_of, loops_between(store, launch) or ())] for store in roundings]
    for nest, outer in zip(nests, around[1:], strict=True):
        if nest.loops[: len(outer)] != outer or nest.loops != [*around[0], *nest.terms]:
            raise Unmappable(_NO_CONTRACTION)
        runs += [_trips(nest.loops[len(outer) :])] * _trips(outer[len(around[0]) :])
    places = {accesses_of(store)[0].address for store in stores}
    if len(places) > 1 or not (last is first or _continues(first, last)):
        raise Unmappable(_NO_CONTRACTION)
    return first, runs


_NO_CONTRACTION = "its kernel is no contraction as round_sums leaves one"


def _trips(loops: Sequence[Var]) -> int:
    return prod(var.extent for var in loops)


def _continues(first: Contraction, rest: Contraction) -> bool:
    """Whether the terms of one nest follow those of the other at the same pace, in both inputs."""
    if len(first.terms) != 2 or len(rest.terms) != 1:
        return False
    (chunk, term), done = first.terms, _trips(first.terms)
    for old, new in zip(first.inputs, rest.inputs, strict=True):
        stride = old.address.stride(term) or 0
        start = old.address - (chunk.expr * term.extent + term.expr) * stride
        if {*start.vars} & {chunk, term} or new.address != start + (
            rest.terms[0].expr + done
        ) * stride:
            return False
    return True


def _users(buffer: SSAValue) -> list[Operation]:
    return [use.operation for use in buffer.uses]


def _scatter_of(buffer: SSAValue) -> cnm.ScatterOp:
    writers = [x for x in _users(buffer) if not isinstance(x, cnm.LaunchOp) or buffer in x.outputs]
    if len(writers) != 1 or not isinstance(writers[0], cnm.ScatterOp):
        raise Unmappable("each input needs one scatter, and nothing else may write it")
    return writers[0]


def _transfers_of_sums(launch: cnm.LaunchOp) -> tuple[Operation, cnm.GatherOp]:
    users, block = _users(launch.outputs[0]), launch.parent
    assert block is not None
    if all(user.parent is block for user in users):
        match sorted(users, key=block.get_operation_index):
            case [cnm.SetZeroOp() as start, _, cnm.GatherOp() as gather]:
                return start, gather
            case [cnm.ScatterOp() as start, _, cnm.GatherOp() as gather]:
                if start.window == gather.window:
                    return start, gather
            case _:
                pass
    raise Unmappable("its sums must start and be gathered in each launch")


def _operand(
    transfer: cnm.Transfer, access: Access, found: Contraction, matrix: int, terms: int
) -> HostOperand:
    address = transfer.window.address(access.indices)
    parts = address.partition(lambda var: var in transfer.dims or var in found.loops)
    if parts is None:
        raise Unmappable("a map divides a host loop together with the workgroup")
    own, offset = parts
    starts = tabulate(own, transfer.dims).reshape(
        -1, transfer.dims[-1].extent if transfer.dims else 1
    )
    channels, banks = starts[:, 0], starts[0] - starts[0, 0]
    if (starts != channels[:, None] + banks).any():
        raise Unmappable("the banks of each channel must divide an operand in the same way")
    loops = {
        role: np.ravel(tabulate(own, found.loops_of(role, matrix)) - starts[0, 0])
        for role in (Role.BATCH, Role.VECTOR, Role.OUTPUT)
    }
    axes = joined([(var.extent, own.stride(var)) for var in found.terms])
    if terms > _trips(found.terms):  # The rest continues the only axis.
        axes = ((terms, own.stride(found.terms[-1])),)
    return HostOperand(transfer, offset, channels, banks, loops, axes)


def _ways_and_order(sums: HostOperand) -> tuple[int, list[int]]:
    """Return into how many parts the joined sums are split, and the channels way by way."""
    ways, plane = ways_of(sums.transfer.window.root)
    if ways == 1:
        return 1, list(range(len(sums.channels)))
    order = np.argsort(sums.channels // plane, kind="stable").tolist()
    starts = sums.channels[order].tolist()
    parts = [[x % plane for x in own] for _, own in groupby(starts, lambda x: x // plane)]
    if len(parts) != ways or any(part != parts[0] for part in parts):
        raise Unmappable("the partial sums that it joins must each have a channel, in one launch")
    return ways, order


def _mapping(marks: MacMarks, problem: Problem, chip: AimChip) -> BankMapping:
    """What the marks leave open is as large as the chip allows."""
    chunk, piece = (_columns(size, chip) for size in (marks.chunk, marks.piece))
    chunk, accumulators = min(chunk, problem.columns), marks.accumulators or chip.accumulators
    batches = min(marks.batches, problem.batches)
    if batches * chunk > chip.columns:
        raise Unmappable(f"pack_rows needs {batches * chunk} of a row's {chip.columns} columns")
    if accumulators > chip.accumulators:
        raise Unmappable(f"it needs {accumulators} of a bank's {chip.accumulators} accumulators")
    return BankMapping(chunk, batches, marks.outputs, marks.stationary, accumulators, piece)


def _columns(elements: int | None, chip: AimChip) -> int:
    if elements and elements % chip.lanes:
        raise Unmappable(f"a size of {elements} is no whole number of columns of {chip.lanes}")
    return elements // chip.lanes if elements else chip.columns
