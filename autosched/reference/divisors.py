"""Drawing again the elements of the inputs that lead to a division by 0."""

from collections.abc import Callable, Sequence
from itertools import count
from math import inf
from typing import Any

import numpy as np
from xdsl.dialects import func, memref, scf
from xdsl.ir import Operation, SSAValue

from autosched.ir.analysis.access import Access
from autosched.ir.analysis.loops import terminator_of
from autosched.ir.dialect.accumulation import Accumulation
from autosched.ir.dtypes import Array, is_shaped
from autosched.ir.scalars import Function
from autosched.reference.evaluate import Interpreter
from autosched.reference.flow import divides

_MAX_ROUNDS, _PATIENCE = 64, 6
_NONE = np.array(-1)


def mend_divisors(
    function: func.FuncOp, inputs: Sequence[Array], redraw: Callable[[int], Sequence[Array]]
) -> None:
    """Replace elements of the inputs until no division is undefined, or no round helps.

    `redraw` takes a number, and returns other values for the first arguments. Only those change.
    """
    fewest, stalled = inf, 0
    for number in count(1):
        donors = redraw(number)
        tracer = _Tracer(len(donors), number)
        tracer.call(function, inputs)
        stalled = 0 if tracer.bad_divisions < fewest else stalled + 1
        fewest = min(fewest, tracer.bad_divisions)
        blamed, start = np.concatenate([np.zeros(0, np.int64), *tracer.blamed]), 0
        if not (blamed >= 0).any() or stalled == _PATIENCE or number == _MAX_ROUNDS:
            return
        for array, donor in zip(inputs, donors, strict=False):
            places = blamed[(start <= blamed) & (blamed < start + array.size)] - start
            array.flat[places] = donor.flat[places]
            start += array.size


class _Tracer(Interpreter):
    """Each value carries an origin: the number of one input element that it depends on."""

    def __init__(self, arguments: int, seed: int) -> None:
        super().__init__()
        self.arguments, self.generator = arguments, np.random.default_rng(seed)
        self.origins: dict[SSAValue, Array] = {}
        self.stored: dict[int, tuple[Array, Array]] = {}
        """Each memory, with its elements' origins. Holding it keeps its `id` from being reused."""
        self.last_loaded = _NONE
        self.blamed: list[Array] = []

    def run_body(self, function: func.FuncOp) -> None:
        start = 0
        for argument in function.args[: self.arguments]:
            if is_shaped(argument.type):
                flat = self.values[argument].flat
                self.stored[id(flat)] = flat, np.arange(start, start + flat.size)
                start += flat.size
            else:
                self.origins[argument] = np.array(start)
                start += 1
        super().run_body(function)

    def any_origin(self, values: Sequence[SSAValue], summed: Sequence[int] = ()) -> Array:
        """Pick among the values' origins, and one term along each summed axis."""
        chosen = _NONE
        for number in self.generator.permutation(len(values)).tolist():
            origin = self.origins.get(values[number], _NONE)
            for axis in (axis - len(self.lanes) for axis in summed):
                if -axis <= origin.ndim:
                    origin = origin.take([self.generator.integers(origin.shape[axis])], axis)
            chosen = np.where(chosen < 0, origin, chosen)
        return chosen

    def scalar(self, op: Operation, function: Function) -> Array:
        self.origins[op.results[0]] = self.any_origin(op.operands)
        if divides(op):
            origin = self.origins.get(op.operands[1], _NONE)
            origin, undefined = np.broadcast_arrays(origin, self.undefined_lanes(op))
            self.blamed.append(origin[undefined])
        return super().scalar(op, function)

    def branch(self, op: scf.IfOp) -> None:
        super().branch(op)
        condition = self.values[op.cond]
        for number, result in enumerate(op.results):
            origin = _NONE
            for region, taken in zip(op.regions, (condition, ~condition), strict=True):
                if (taken & self.mask).any():
                    yielded = terminator_of(region.block).operands[number]
                    origin = np.where(taken, self.any_origin([yielded, op.cond]), origin)
            self.origins[result] = origin

    def load(self, access: Access) -> Array:
        flat, address = self.address(access)
        known = self.stored.get(id(flat))
        self.last_loaded = np.asarray(known[1].take(address, mode="clip")) if known else _NONE
        self.origins.update(dict.fromkeys(access.op.results, self.last_loaded))
        return super().load(access)

    def store(self, access: Access, value: Any, accumulation: Accumulation | None) -> None:
        flat, address = self.address(access)
        address, axes = self.reduced_axes(address)
        if isinstance(access.op, memref.CopyOp):
            origin = self.last_loaded
        elif accumulation:
            origin = self.any_origin(self.factors.get(access.op, accumulation.terms), axes)
        else:
            origin = self.any_origin(access.op.operands[:1])
        if id(flat) not in self.stored:
            self.stored[id(flat)] = flat, np.full(flat.size, -1)
        address, origin, mask = np.broadcast_arrays(address, origin, self.mask)
        self.stored[id(flat)][1][address[mask]] = origin[mask]
        super().store(access, value, accumulation)
