"""The inputs of the calls that follow the first one, with no new set-up between them."""

from collections.abc import Collection, Iterator

import numpy as np
from xdsl.ir import SSAValue

from autosched.ir.dialect.constants import user_arguments
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dialect.ranges import promise_of
from autosched.ir.dtypes import Array, is_float
from autosched.reference.comparison import InputSet, not_finite
from autosched.reference.evaluate import OutOfRange
from autosched.reference.oracle import Oracle

_ATTEMPTS = 8


def later_calls(oracle: Oracle, count: int, resident: Collection[int] = ()) -> Iterator[InputSet]:
    """Yield sets that share the first one's resident arguments, and differ from it in all others.

    `resident` numbers arguments that stay, besides those that the oracle's function marks.
    The new values are drawn from the first ones, which may be the user's, and so suit the program.
    """
    subject, first = oracle.subject, oracle.first
    staying = {*resident, *(x.index for x in resident_arguments(subject.function))}
    varying = [x for x in user_arguments(subject.function) if x.index not in staying]
    for attempt in range(_ATTEMPTS if varying else 0):
        generator, inputs = np.random.default_rng([subject.seed, attempt]), list(first.inputs)
        for argument in varying:
            inputs[argument.index] = _varied(inputs[argument.index], argument, attempt, generator)
        try:
            evaluation = subject.evaluator(inputs)
        except OutOfRange:
            continue
        found = InputSet(subject.function, subject.uses, inputs, evaluation, is_later_call=True)
        overflows = not_finite([*found.outputs.values()]) > not_finite([*first.outputs.values()])
        if overflows or evaluation.bad_divisions > first.evaluation.bad_divisions:
            continue
        yield found
        if (count := count - 1) == 0:
            return


def _varied(
    array: Array, argument: SSAValue, attempt: int, generator: np.random.Generator
) -> Array:
    """Draw an array's slices along one axis again. If they are all alike, move its values."""
    axes = [axis for axis, extent in enumerate(array.shape) if extent > 1]
    for number in range(len(axes)):
        axis = axes[(attempt + number) % len(axes)]
        extent = array.shape[axis]
        for order in (generator.integers(extent, size=extent), np.roll(np.arange(extent), 1)):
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
