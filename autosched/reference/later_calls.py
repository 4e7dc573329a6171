"""The inputs of the calls that follow the first one, with no new set-up between them."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np
from xdsl.dialects import arith, func
from xdsl.ir import BlockArgument, SSAValue

from autosched.errors import InputError
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect.compute import ComputeOp, computes_in
from autosched.ir.dialect.constants import user_arguments
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dialect.ranges import promise_of
from autosched.ir.dtypes import Array, is_float, shape_of
from autosched.reference.comparison import InputSet, not_finite
from autosched.reference.divisors import mend_divisors
from autosched.reference.evaluate import evaluate
from autosched.reference.oracle import Oracle

_ATTEMPTS = 8
"""In the second half of them, arrays of indices and of loop bounds stay as they are."""
_QUOTIENTS = Kinds(arith.DivfOp)


def varying_arguments(function: func.FuncOp, resident: Collection[int]) -> list[BlockArgument]:
    """`resident` numbers arguments that stay, besides those that the function marks."""
    staying = {*resident, *(x.index for x in resident_arguments(function))}
    return [x for x in user_arguments(function) if x.index not in staying]


def later_calls(oracle: Oracle, varying: Sequence[BlockArgument]) -> Iterator[InputSet]:
    """Yield sets that differ from the first in these arguments, and in no others.

    The new values are drawn from the first ones, which may be the user's, and so suit the program.
    """
    for attempt in range(_ATTEMPTS):
        if attempt == _ATTEMPTS // 2:
            limited = oracle.subject.uses.limits
            varying = [x for x in varying if x not in limited or not shape_of(x.type)]
        with suppress(InputError):  # An index has left its range, or a loop has not ended.
            if varying and (found := _later_call(oracle, varying, attempt)):
                yield found


def _later_call(oracle: Oracle, varying: Sequence[BlockArgument], attempt: int) -> InputSet | None:
    """Return None if the program is less well defined on the new values than on the first."""
    subject, first = oracle.subject, oracle.first
    generator, evaluator = np.random.default_rng([subject.seed, attempt]), subject.evaluator
    if trips := first.evaluation.data_trips:  # On other values, such a loop may never end.
        evaluator = partial(evaluate, subject.function, most_trips=4 * trips + 64)

    keeps_rank = _iterates_on_quotients(subject.function)

    def draw(_: int = 0) -> list[Array]:
        return [
            _varied(array, x, attempt, generator, keeps_rank) if x in varying else array
            for x, array in zip(user_arguments(subject.function), first.inputs, strict=False)
        ]

    own = draw()
    constants = first.inputs[len(own) :]
    evaluation = evaluator([*own, *constants])
    if evaluation.bad_divisions > first.evaluation.bad_divisions:
        own = [array.copy() for array in own]
        mend_divisors(subject.function, [*own, *constants], draw)
        evaluation = evaluator([*own, *constants])
    overflows = not_finite(evaluation.outputs) > not_finite(first.outputs)
    if overflows or evaluation.bad_divisions > first.evaluation.bad_divisions:
        return None
    inputs = [*own, *constants]
    return InputSet(subject.function, subject.uses, inputs, evaluation, is_later_call=True)


def _iterates_on_quotients(function: func.FuncOp) -> bool:
    """Whether a loop of the host divides floats and launches computes, as a factorization does.

    A repeated row or column makes its matrix singular, and its results mere rounding noise.
    """
    loops = (op for op in function.body.block.ops if op.regions and not isinstance(op, ComputeOp))
    return any(computes_in(loop) and _QUOTIENTS.within(loop) for loop in loops)


def _varied(
    array: Array, argument: SSAValue, attempt: int, generator: np.random.Generator, keeps_rank: bool
) -> Array:
    """Draw an array's slices along one axis again. If they are all alike, move its values."""
    if array.ndim == 1 and array[0] < array[-1] and (array[:-1] <= array[1:]).all():
        # It stays sorted, with the same gaps, as the starts of a sparse matrix's rows must.
        shift = (1 + attempt // 2) * (1 if attempt % 2 else -1)  # Two calls change both ends.
        return array.take(np.arange(array.size) + shift, mode="clip")
    axes = [axis for axis, extent in enumerate(array.shape) if extent > 1]
    for number in range(len(axes)):
        axis = axes[(attempt + number) % len(axes)]
        extent = array.shape[axis]
        repeats = not (keeps_rank and len(axes) > 1 and is_float(array.dtype))
        drawn = (
            generator.integers(extent, size=extent) if repeats else generator.permutation(extent)
        )
        for order in (drawn, np.roll(np.arange(extent), 1)):
            if not np.array_equal(other := array.take(order, axis), array):
                return other
    # The first attempts move all scalars one way, and the later ones each its own way.
    step = (-1, 1)[attempt if attempt < 2 else generator.integers(2)]
    return np.asarray(_moved(array, argument, step)).astype(array.dtype)


def _moved(array: Array, argument: SSAValue, step: int) -> Array:
    """Move the values a little, and the other way at an end of their range."""
    if array.dtype.kind == "b":
        return ~array
    if is_float(array.dtype):
        return np.where(array == 0, 0.25, array.astype(np.float64) * (1 + step / 4))
    limits = np.iinfo(array.dtype)
    low, high = promise_of(argument) or (limits.min, limits.max)
    steps = np.where(array == low, 1, np.where(array == high, -1, step)) * (low < high)
    return array + steps.astype(array.dtype)
