"""The host's ops that the device makes needless.

`pad` and `split_reduction` say what they do with arrays of their own, which the host fills and
folds. On AiM the link writes the padding, and the device joins partial sums. These *staging*
arrays then never exist.
"""

from collections.abc import Iterator
from math import prod

from xdsl.dialects.builtin import DenseArrayBase
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.loops import ancestor_in, block_of, following
from autosched.ir.dialect import cnm
from autosched.ir.dialect.effects import effects_of, fills_with_zeros, touches, users_of
from autosched.ir.dialect.roundings import JOINED
from autosched.ir.dtypes import Shape, shape_of


def is_staging(array: SSAValue) -> bool:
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


def _written_from(array: SSAValue) -> set[SSAValue]:
    """Return the arrays into which the host folds or copies one."""
    return {root for op in _host_ops_on(array) for root in effects_of(op)[1]} - {array}


def real_share(array: SSAValue) -> float:
    """Return the share of an array's elements that are no padding."""
    if ways_of(array)[0] > 1:
        return min(map(real_share, _written_from(array)), default=1)
    real = real_shape(array)
    return prod(real) / prod(shape_of(array.type)) if real else 1


def real_shape(array: SSAValue) -> Shape | None:
    """Return the shape of a padded copy's real part."""
    mark = array.owner.attributes.get(cnm.UNPADDED) if isinstance(array.owner, Operation) else None
    return tuple(map(int, mark.get_values())) if isinstance(mark, DenseArrayBase) else None


def staging_ops(array: SSAValue) -> Iterator[Operation]:
    """Yield the ops between a transfer of an array and the program's own arrays.

    Among them is the fill with zeros that a result starts from.
    """
    if not is_staging(array):
        return
    yield from (ops := _host_ops_on(array))
    for written in _written_from(array):
        if ways_of(array)[0] > 1:  # Its sums may be folded into a padded copy.
            yield from staging_ops(written)
        yield from _zero_fills(written, ops)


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
    if not is_staging(array):
        return False
    ops = _host_ops_on(array)
    sources = {root for op in ops for root in effects_of(op)[0]} - {array}
    return bool(sources) and all(_zero_fills(source, ops) for source in sources)
