"""Writing a call's new tokens into a cache that lies in the banks.

A token's place changes from call to call, but its cycles do not. A fixed place stands for it.
"""

from collections.abc import Iterator, Sequence
from itertools import count, product
from typing import NamedTuple

from autosched.machines.aim.layout.instructions import (
    CopyToBank,
    Instruction,
    WriteAllBanks,
    WriteGlobalBuffer,
)
from autosched.machines.aim.layout.mapping import Chunk, MacKernel, Pack


class NewOutput(NamedTuple):
    """A chunk of a token that is an output, as a key is. It goes to a channel's first bank."""

    pack: Pack
    chunk: Chunk
    number: int
    """The first of its sums. Each matrix of the pack has one."""
    registers: dict[int, int]
    """For one channel of each group, the first of the registers that hold it."""


class NewTerm(NamedTuple):
    """A token's term of one sum in each bank, as a value has. One register holds those."""

    pack: Pack
    number: int
    term: int
    channel: int
    register: int


def channels_of_tokens(kernel: MacKernel, masks: Sequence[int]) -> list[int]:
    """A term goes to all channels of one way, and an output to one channel of each group."""
    channels, ways = kernel.problem.channels, kernel.problem.ways
    if kernel.cache is None:
        return []
    if kernel.cache.is_summed:
        return list(range(channels - channels // ways, channels))
    return [mask.bit_length() - 1 for mask in masks]


def masks_of_tokens(kernel: MacKernel, masks: Sequence[int]) -> list[int]:
    return [1 << channel for channel in channels_of_tokens(kernel, masks)]


def new_outputs(kernel: MacKernel, masks: Sequence[int]) -> Iterator[NewOutput]:
    cache, register = kernel.cache, kernel.sum_register(kernel.problem.sums)
    channels = channels_of_tokens(kernel, masks)
    tokens = range(cache.added if cache and not cache.is_summed else 0)
    for token, pack in product(tokens, kernel.packs()):
        for chunk in map(pack.chunk, range(pack.chunks)):
            number, size = (
                ~token % kernel.problem.outputs * pack.batches,
                pack.batches * chunk.columns,
            )
            yield NewOutput(pack, chunk, number, dict(zip(channels, count(register, size))))
            register += size * len(channels)


def new_terms(kernel: MacKernel, masks: Sequence[int]) -> Iterator[NewTerm]:
    """The channels take turns, so that each works while the others get their instructions."""
    cache, registers = kernel.cache, count(kernel.sum_register(kernel.problem.sums))
    channels = channels_of_tokens(kernel, masks)
    tokens = range(cache.added if cache and cache.is_summed else 0)
    for token, pack in product(tokens, kernel.packs()):
        term = max((kernel.problem.columns - 1) * kernel.chip.lanes - token, 0)
        for number, channel in product(range(pack.sums), channels):
            yield NewTerm(pack, number, term, channel, next(registers))


def writing_tokens(
    kernel: MacKernel, masks: Sequence[int], first_row: int, first_register: int
) -> Iterator[Instruction]:
    for pack, chunk, number, registers in new_outputs(kernel, masks):
        (row, column), size = chunk.place_of(number), pack.batches * chunk.columns
        for channel, register in registers.items():
            yield WriteGlobalBuffer(size, first_register + register, 1 << channel, column)
        yield CopyToBank(
            size, sum(1 << channel for channel in registers), 0, first_row + row, column
        )
    for pack, number, term, channel, register in new_terms(kernel, masks):
        column, lane = divmod(term, kernel.chip.lanes)
        chunk = pack.chunk(column // kernel.mapping.chunk)
        row, start = chunk.place_of(number)
        place = first_row + row, start + column - chunk.first, lane
        yield WriteAllBanks(first_register + register, 1 << channel, *place)
