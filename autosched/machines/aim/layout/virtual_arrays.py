"""The host's ops that the device makes needless.

`pad` and `split_reduction` say what they do with arrays of their own, which the host fills and
folds. On AiM the link writes the padding, and the device joins partial sums. These *virtual*
arrays then never exist.
"""

from collections.abc import Iterator
from math import prod

from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.loops import ancestor_in, block_of, following
from autosched.ir.analysis.views import Layout
from autosched.ir.dialect import cnm
from autosched.ir.dialect.effects import effects_of, fills_with_zeros, touches, users_of
from autosched.ir.dialect.padded import copy_of_real_part, real_shape
from autosched.ir.dialect.roundings import JOINED, roundings_in
from autosched.ir.dtypes import shape_of


def is_virtual(array: SSAValue) -> bool:
    return real_shape(array) is not None or ways_of(array)[0] > 1


def ways_of(array: SSAValue) -> tuple[int, int]:
    """Return how many planes of an array the device joins, and the elements of each."""
    shape = shape_of(array.type)
    is_joined = isinstance(array.owner, Operation) and JOINED in array.owner.attributes
    return (shape[0], prod(shape[1:])) if is_joined else (1, prod(shape))


def _host_ops_on(array: SSAValue) -> list[Operation]:
    """Return the fills and the whole loop nests that touch an array."""
    users = (op for op in users_of(array) if not isinstance(op, cnm.Transfer))
    return list(dict.fromkeys(ancestor_in(block_of(array), op) for op in users))


def written_from(array: SSAValue) -> set[SSAValue]:
    """Return the arrays into which the host folds or copies one."""
    return {root for op in _host_ops_on(array) for root in effects_of(op)[1]} - {array}


def real_share(array: SSAValue) -> float:
    """Return the share of an array's elements that are no padding."""
    if ways_of(array)[0] > 1:
        return min(map(real_share, written_from(array)), default=1)
    real = real_shape(array)
    return prod(real) / prod(shape_of(array.type)) if real else 1


def needless_ops(array: SSAValue) -> Iterator[Operation]:
    """Yield the ops between a transfer of an array and the program's own arrays.

    Among them is the fill with zeros that a result starts from.
    """
    if not is_virtual(array):
        return
    yield from (ops := _host_ops_on(array))
    for written in written_from(array):
        if ways_of(array)[0] > 1 and real_shape(written):  # Its sums go into a padded copy.
            yield from needless_ops(written)
        yield from _zero_fills(written, ops)


def joining_ops(array: SSAValue) -> list[Operation]:
    """Return the loop nests that add an array's planes, which the device does in their place."""
    return [op for op in _host_ops_on(array) if roundings_in(op)] if ways_of(array)[0] > 1 else []


def source_of(array: SSAValue) -> Layout | None:
    """Return where the real elements of a padded copy lie, unless a host loop moves them."""
    real = real_shape(array)
    copies = (copy_of_real_part(op, array, real) for op in _host_ops_on(array) if real)
    return next((source for _, source in filter(None, copies)), None)


def _zero_fills(array: SSAValue, readers: list[Operation]) -> list[Operation]:
    """Return the fills of an array whose zeros one of these ops is the next to see."""
    fills = (op for op in users_of(array) if fills_with_zeros(op, array))
    return [
        x for x in fills if next((op for op in following(x) if touches(op, array)), None) in readers
    ]


def starts_at_zero(start: Operation) -> bool:
    """Whether a scatter or a `set_zero` gives a launch's sums only zeros."""
    if not isinstance(start, cnm.ScatterOp):
        return True
    array = start.window.root
    if not is_virtual(array):
        return False
    ops = _host_ops_on(array)
    sources = {root for op in ops for root in effects_of(op)[0]} - {array}
    return bool(sources) and all(_zero_fills(source, ops) for source in sources)
