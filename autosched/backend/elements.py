"""Compiling loads, stores and accumulations for all lanes at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

import numpy as np
from xdsl.ir import Operation, SSAValue

from autosched.backend.contraction import contract
from autosched.backend.memory import Place, gather, strided_copy
from autosched.backend.values import Action, Frame, Lanes, LaneValue, combine, union
from autosched.ir.analysis.access import Access
from autosched.ir.analysis.expr import Expr, Var
from autosched.ir.analysis.loops import index_of, name_of, value_of
from autosched.ir.analysis.proofs import injective, within
from autosched.ir.dtypes import Array, dtype_of, shape_of
from autosched.ir.scalars import Combiner
from autosched.ir.text.mlir import error_at


@dataclass(frozen=True)
class Memory:
    """The flat array of a memref, and where in it the copy of each lane starts."""

    storage: object
    start: Expr = field(default_factory=Expr)


@dataclass(frozen=True)
class Scope:
    """What is known where an op stands. The dictionaries are common to a whole function."""

    values: dict[SSAValue, LaneValue]
    memories: dict[SSAValue, Memory]
    variables: dict[Var, Expr]
    """Loops that run in strips: each is a counter times a width, plus a lane."""
    lanes: Lanes = ()
    mask: LaneValue | None = None
    repeats: int = 1

    def with_lanes(self, lanes: Sequence[Var]) -> "Scope":
        added = [lane for lane in lanes if lane.extent > 1]
        return replace(self, lanes=(*self.lanes, *added)) if added else self

    @property
    def active(self) -> LaneValue:
        """Which lanes are switched on."""
        return self.mask or LaneValue.constant(np.array(True))

    def masked(self, condition: LaneValue) -> "Scope":
        mask = condition if self.mask is None else combine(np.logical_and, self.mask, condition)
        return replace(self, mask=mask)

    def value(self, value: SSAValue) -> LaneValue:
        """Index arithmetic is computed only where it is used as a value."""
        if value in self.values:
            return self.values[value]
        index, dtype = self.index(index_of(value)), dtype_of(value.type)
        return combine(lambda x: x.astype(dtype, copy=False), index)

    def index(self, expr: Expr) -> LaneValue:
        expr = expr.substitute(self.variables)
        used = expr.vars

        def evaluate(*arrays: Array) -> Any:
            return expr.evaluate(dict(zip(used, arrays, strict=True)).__getitem__)

        return combine(evaluate, *map(self._variable, used))

    def _variable(self, var: Var) -> LaneValue:
        if var in self.lanes:
            return LaneValue((var,), lambda _: np.arange(var.extent))
        if var.bounded:
            return LaneValue((), lambda frame: np.asarray(frame[var]))
        return combine(lambda x: x.astype(np.int64, copy=False), self.values[value_of(var)])

    def place(self, buffer: SSAValue, address: Expr) -> Place:
        memory = self.memories[buffer]
        address = memory.start + address.substitute(self.variables)
        lanes = tuple(lane for lane in self.lanes if lane in address.vars)
        return Place(memory.storage, dtype_of(buffer.type), address, lanes)

    def checks(self, op: Operation, buffer: SSAValue, indices: Sequence[Expr]) -> list[Action]:
        """Checks at run time, for the indices that are not certain to be in range."""
        return [
            self.check(op, buffer, index, extent)
            for index, extent in zip(indices, shape_of(buffer.type), strict=False)
            if not within(index, extent)
        ]

    def check(self, op: Operation, buffer: SSAValue, index: Expr, extent: int) -> Action:
        get = combine(lambda i, on: np.where(on, i, 0), self.index(index), self.active).get

        def check(frame: Frame) -> None:
            values = get(frame)
            if (low := values.min()) < 0 or values.max() >= extent:
                raise error_at(
                    op,
                    f"the index {low if low < 0 else values.max()} is out of range "
                    f"for an axis of {name_of(buffer)} that has size {extent}",
                )

        return check


@dataclass(frozen=True)
class Elements:
    """The elements that one access reaches, in all lanes."""

    scope: Scope
    place: Place
    safe: bool
    """Whether all of them exist, even in the lanes that a mask switches off."""

    @staticmethod
    def of(scope: Scope, access: Access) -> "Elements":
        return Elements(scope, scope.place(access.buffer, access.address), access.in_bounds)

    @property
    def is_view(self) -> bool:
        return self.safe and self.place.is_strided

    def load(self) -> LaneValue:
        if self.is_view:
            return self.place.view()
        return gather(self.place.storage, self.scope.index(self.place.address))

    def store(self, value: LaneValue) -> Action:
        mask, storage = self.scope.mask, self.place.storage
        if self.is_view:
            view = self.place.view()
            write, read = view.get, value.aligned(view.lanes)
            if mask is None:
                return lambda frame: np.copyto(write(frame), read(frame))
            where = mask.aligned(view.lanes)
            return lambda frame: np.copyto(write(frame), read(frame), where=where(frame))
        parts = self.scope.index(self.place.address), value, self.scope.active
        at, read, where = (part.broadcast(union(parts)) for part in parts)

        def scatter(frame: Frame) -> None:
            active = where(frame)
            frame[storage][at(frame)[active]] = read(frame)[active]

        return scatter

    def copy_from(self, source: "Elements") -> Action:
        if self.safe and source.safe and self.scope.mask is None:
            copy = strided_copy(source.place, self.place)
            if copy is not None:
                return copy
        return self.store(source.load())

    def accumulate(self, combiner: Combiner, factors: Sequence[LaneValue]) -> Action:
        """Fold the product of the factors into these elements, over all lanes that they lack."""
        ufunc, read, storage = combiner.ufunc, combiner.read, self.place.storage
        if self.is_view and injective([self.place.address], self.place.lanes):
            view = self.place.view()
            target, total = view.get, self._total(combiner, factors, view.lanes).aligned(view.lanes)

            def update(frame: Frame) -> None:
                elements = read(target(frame))
                ufunc(elements, read(total(frame)), out=elements)

            return update
        address = self.scope.index(self.place.address)
        at = address.get
        total = self._total(combiner, factors, address.lanes).broadcast(address.lanes)

        def collide(frame: Frame) -> None:
            flat = read(frame[storage])
            ufunc.at(flat, np.clip(at(frame), 0, flat.size - 1).ravel(), read(total(frame)).ravel())

        return collide

    def _total(self, combiner: Combiner, factors: Sequence[LaneValue], kept: Lanes) -> LaneValue:
        dtype, mask = self.place.dtype, self.scope.mask
        summed = [lane for lane in self.scope.lanes if lane not in kept]
        if summed and len(factors) > 1 and mask is None and set(summed) <= set(union(factors)):
            return contract(factors, kept, dtype)
        term = reduce(lambda a, b: combine(np.multiply, a, b), factors)
        if mask is not None:
            identity = LaneValue.constant(combiner.neutral(dtype))
            term = combine(np.where, mask, term, identity)
        if not summed:
            return term
        lanes = tuple(dict.fromkeys((*term.lanes, *summed)))
        get, axes = term.broadcast(lanes), tuple(map(lanes.index, summed))

        def fold(frame: Frame) -> Array:
            terms = combiner.read(get(frame))
            return combiner.fold(terms, axes, terms.dtype).view(dtype)

        return LaneValue(tuple(lane for lane in lanes if lane in kept), fold)
