"""Describing where the operands of each launch lie, on the host and on the device."""

from collections.abc import Iterator
from itertools import product

from xdsl.ir import BlockArgument, SSAValue

from autosched.domains.contractions import Role
from autosched.ir.dialect import cnm
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dialect.padded import real_shape
from autosched.ir.dtypes import element_of, shape_of
from autosched.machines.aim.export.description import (
    ArrayOnHost,
    ArrayView,
    KernelOperands,
    Matrix,
    RegisterChunk,
    RowChunk,
    Sums,
    SumsAt,
    Tokens,
    Vector,
    positions_of,
)
from autosched.machines.aim.layout.layout import BankLayout
from autosched.machines.aim.layout.mapping import Chunk, Pack
from autosched.machines.aim.layout.new_tokens import new_outputs, new_terms
from autosched.machines.aim.layout.reading import HostOperand, Launched
from autosched.machines.aim.layout.virtual_arrays import source_of, ways_of, written_from


class Describer:
    """It names each array that it describes, in the function too."""

    def __init__(self, layout: BankLayout) -> None:
        self._layout = layout
        self._names: dict[SSAValue, str] = {}
        self.arrays: dict[str, ArrayOnHost] = {}

    def kernel(self, op: cnm.LaunchOp) -> KernelOperands:
        launched, layout = self._layout.launches[op], self._layout
        matrix, vector, sums = launched.matrix, launched.vector, launched.sums
        row, gpr = layout.first_rows[op], layout.first_registers[op]
        problem = launched.kernel.problem
        return KernelOperands(
            matrix=Matrix(
                array=self._name(matrix.transfer.window.root),
                channel_starts=matrix.channels.tolist(),
                bank_starts=matrix.banks.tolist(),
                term_axes=[*matrix.terms],
                chunks=[*_row_chunks(launched, row)],
            ),
            vector=Vector(
                array=self._name(vector.transfer.window.root),
                term_axes=[*vector.terms],
                chunks=[*_register_chunks(launched, gpr)],
            ),
            sums=Sums(
                array=self._name(sums.transfer.window.root),
                channel_starts=sums.channels[: problem.channels // problem.ways].tolist(),
                bank_starts=sums.banks.tolist(),
                places=[*_sums(launched, gpr)],
            ),
            tokens=_tokens(launched, gpr) if launched.kernel.cache else None,
        )

    def _name(self, root: SSAValue) -> str:
        if (origin := origin_of(root)) not in self._names:
            is_argument = isinstance(origin, BlockArgument)
            name = f"arg{origin.index}" if is_argument else f"array{len(self._names)}"
            self._names[origin] = origin.name_hint = name
            self.arrays[name] = self._array(root)
        return self._names[origin]

    def _array(self, root: SSAValue) -> ArrayOnHost:
        found = ArrayOnHost(shape=[*shape_of(root.type)], element=str(element_of(root.type)))
        if real := real_shape(root):
            found.real_shape = [*real]
        if source := source_of(root):
            found.copy_of = ArrayView(
                array=self._name(source.root),
                offset=source.offset.constant,
                shape=[*source.shape],
                strides=[*source.strides],
            )
        if (ways := ways_of(root)[0]) > 1:
            found.planes = ways
            found.added_to = next(map(self._name, written_from(root)), None)
        return found


def _start(operand: HostOperand, pack: Pack, vector: int, number: int) -> int:
    """Return where the element for a pack's nth sum lies, counted from a bank's first."""
    output, batch = divmod(number, pack.batches)
    at = {Role.BATCH: pack.first + batch, Role.VECTOR: vector, Role.OUTPUT: output}
    return int(sum(operand.loops[role][index] for role, index in at.items()))


def _chunks(launched: Launched) -> Iterator[tuple[Pack, Chunk, dict[str, int]]]:
    for pack in launched.kernel.packs():
        for chunk in map(pack.chunk, range(pack.chunks)):
            yield pack, chunk, _terms_of(chunk, launched)


def _terms_of(chunk: Chunk, launched: Launched) -> dict[str, int]:
    lanes = launched.kernel.chip.lanes
    term = chunk.first * lanes
    return {"term": term, "terms": min(chunk.columns * lanes, launched.terms - term)}


def _row_chunks(launched: Launched, first_row: int) -> Iterator[RowChunk]:
    for pack, chunk, terms in _chunks(launched):
        for number in range(pack.sums):
            (row, column), start = chunk.place_of(number), _start(launched.matrix, pack, 0, number)
            yield RowChunk(start=start, **terms, row=first_row + row, column=column)


def _register_chunks(launched: Launched, first: int) -> Iterator[RegisterChunk]:
    problem, starts = launched.kernel.problem, dict.fromkeys(launched.vector.channels.tolist())
    for group, origin in enumerate(starts):
        for pack, chunk, terms in _chunks(launched):
            for vector, batch in product(range(problem.vectors), range(pack.batches)):
                start = origin + _start(launched.vector, pack, vector, batch)
                gpr = pack.vector_register(group, vector, chunk) + batch * chunk.columns
                yield RegisterChunk(start=start, **terms, gpr=first + gpr)


def _sums(launched: Launched, first: int) -> Iterator[SumsAt]:
    kernel = launched.kernel
    for pack in kernel.packs():
        for vector, number in product(range(kernel.problem.vectors), range(pack.sums)):
            gpr = first + kernel.sum_register(pack.first_sum(vector) + number)
            yield SumsAt(start=_start(launched.sums, pack, vector, number), gpr=gpr)


def _tokens(launched: Launched, first: int) -> Tokens:
    kernel, masks, matrix = launched.kernel, launched.masks, launched.matrix
    found, terms = Tokens(chunks=[], places=[]), positions_of(matrix.terms)
    for pack, chunk, number, registers in new_outputs(kernel, masks):
        for (channel, register), batch in product(registers.items(), range(pack.batches)):
            start = int(matrix.channels[channel]) + _start(matrix, pack, 0, number + batch)
            gpr = first + register + batch * chunk.columns
            found.chunks.append(RegisterChunk(start=start, **_terms_of(chunk, launched), gpr=gpr))
    for pack, number, term, channel, register in new_terms(kernel, masks):
        start = int(matrix.channels[channel] + terms[term]) + _start(matrix, pack, 0, number)
        found.places.append(SumsAt(start=start, gpr=first + register))
    return found
