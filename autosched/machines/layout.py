"""The layout of a lowered function on a machine, and the events of a call that follow from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from functools import cached_property
from math import prod

from xdsl.dialects import func
from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, i64
from xdsl.ir import Operation, SSAValue

from autosched.formatting import format_bytes
from autosched.ir.analysis.expr import box, dot, exprs
from autosched.ir.analysis.loops import ancestor_in, following
from autosched.ir.analysis.memo import read_only
from autosched.ir.analysis.walking import Kinds
from autosched.ir.dialect import cnm
from autosched.ir.dialect.buffers import buffer_type
from autosched.ir.dialect.caches import Cache
from autosched.ir.dialect.counts import Tallies
from autosched.ir.dialect.effects import origin_of
from autosched.ir.dialect.executions import LoopContext, placed, trips_of
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.trips import COUNTED_TRIPS, DataLoop
from autosched.ir.dtypes import row_major
from autosched.lowering.residency import caches_in, resident_memory, static_data_of
from autosched.machines.in_place import InPlace, in_place_parts, unit_dims
from autosched.machines.memory import place_buffers
from autosched.targets.alignment import contiguous
from autosched.targets.events import Event, HostEvent, HostTransfer, Packing, Spread
from autosched.targets.host import HostComputes
from autosched.targets.host_work import host_work_of
from autosched.targets.target import Target

_HOST_OPS, _DATA_LOOPS = Kinds(cnm.LaunchOp | cnm.SetZeroOp), Kinds(DataLoop)


class DeviceLayout(ABC):
    """Where each buffer lies, and what the host does. A family's subclass adds the kernels."""

    def __init__(self, function: func.FuncOp, target: Target) -> None:
        self.function, self.target = function, target
        self.tallies: Tallies = {}
        """The backend's counts of a call. They are set before any event is read."""
        self.buffers, ops = place_buffers(function, target), _HOST_OPS.within(function)
        self.cleared = {op: set[SSAValue]() for op in ops if isinstance(op, cnm.LaunchOp)}
        """For each launch in the order of the text, the buffers that its leaves first clear."""
        self.cleared_by_host: list[cnm.SetZeroOp] = []
        """No launch follows these in their block, so the host sends the zeros."""
        for op in (op for op in ops if isinstance(op, cnm.SetZeroOp)):
            users = [use.operation for use in op.buffer.uses]
            user = next((x for x in following(op) if any(map(x.is_ancestor, users))), None)
            is_private = self.buffers[op.buffer].sharers == 1
            if isinstance(user, cnm.LaunchOp) and (is_private or op.buffer in user.outputs):
                self.cleared[user].add(op.buffer)
            else:
                self.cleared_by_host.append(op)

    @abstractmethod
    def launch_events(self, launch: cnm.LaunchOp, times: float) -> Iterable[Event]:
        """Count a launch that runs so many times, after all that must precede it."""

    def overflows(self) -> Iterator[str]:
        """Yield each limit of the target that the program breaks."""
        target, needed = self.target, self._memory_bytes()
        if needed > target.memory:
            memory = f"{target.unit_name}'s {format_bytes(target.memory)} of memory"
            yield f"it needs {format_bytes(needed)} of a {memory}"

    def _memory_bytes(self) -> int:
        """Return how much of a unit's memory the program takes."""
        return max((place.offset + place.bytes for place in self.buffers.values()), default=0)

    def annotate(self) -> None:
        """Write the layout into the IR, for `apply --lower=device`. All sizes are in bytes."""
        for value, place in self.buffers.items():
            assert isinstance(value.owner, Operation)
            slots = {"offset": place.offset, "slot": place.slot_bytes, "slots": place.copies}
            set_numbers(value.owner, "cnm.memory", **slots, row=place.pitch * place.itemsize)

    @cached_property
    def executions(self) -> list[tuple[Operation, LoopContext]]:
        """The host's ops in the order of the text, each with its loops."""
        return list(placed(self.function.body.block, LoopContext(), self.tallies))

    @cached_property
    @read_only()
    def in_place(self) -> dict[Operation, InPlace]:
        found = in_place_parts(self.function, self.target)
        # Set-up and a call have their own arguments, so what set-up copies is copied whole.
        at_setup = [part for op, part in found.items() if self._is_setup(op)]
        return {op: part for op, part in found.items() if part not in at_setup}

    @cached_property
    @read_only()
    def call(self) -> list[Event]:
        """The events of one call, in order."""
        events: list[Event] = []
        for op, place in self.executions:
            times = place.times
            if place.loops and (part := self.in_place.get(place.loops[0])):
                times *= part.copied / prod(part.source.shape)
            for event in self._new_tokens(op) if self._is_setup(op) else self._events_of(op, times):
                event.origin = op
                events.append(event)
        return events

    @cached_property
    def caches(self) -> dict[Operation, Cache]:
        """The scatters with which set-up brings a cache to the device."""
        setup = [op for op in self.function.body.block.ops if cnm.SETUP in op.attributes]
        arrays = caches_in(self.function, setup)
        scatters = (op for op in setup if isinstance(op, cnm.ScatterOp))
        return {op: cache for op in scatters if (cache := arrays.get(origin_of(op.host)))}

    @cached_property
    def _host_computes(self) -> HostComputes:
        return HostComputes(static_data_of(self.function, *resident_memory(self.function)))

    def _new_tokens(self, op: Operation) -> list[HostTransfer]:
        """Count what each call sends again of the data of an op of set-up."""
        if not (isinstance(op, cnm.ScatterOp) and (cache := self.caches.get(op))):
            return []
        return [whole.part(cache.share) for whole in self.transfer_events(op, 1)]

    @property
    def setup(self) -> list[Event]:
        """The transfers of resident operands, which are no part of a call."""
        transfers = ((op, x.times) for op, x in self.executions if isinstance(op, cnm.Transfer))
        return [
            x
            for op, times in transfers
            if self._is_setup(op)
            for x in self.transfer_events(op, times)
        ]

    @property
    def has_guessed_trips(self) -> bool:
        """Whether a kernel or the host's own ops have a data-dependent loop of unknown trips."""
        loops = [op for op, _ in self.executions if isinstance(op, DataLoop)]
        loops += [loop for launch in self.cleared for loop in _DATA_LOOPS.within(launch)]
        return not all(is_on_host(x) or self._is_setup(x) or trips_of(x)[1] for x in loops)

    @property
    def ignores_imbalance(self) -> bool:
        """Whether all leaves are given a loop's mean trips, though the inputs' may be uneven."""
        loops = (loop for launch in self.cleared for loop in _DATA_LOOPS.within(launch))
        return any(COUNTED_TRIPS in x.attributes and x not in self.tallies for x in loops)

    def _is_setup(self, op: Operation) -> bool:
        return cnm.SETUP in ancestor_in(self.function.body.block, op).attributes

    def _events_of(self, op: Operation, times: float) -> Iterable[Event]:
        if isinstance(op, cnm.Transfer):
            return self.transfer_events(op, times)
        if isinstance(op, cnm.LaunchOp):
            return self.launch_events(op, times)
        if isinstance(op, cnm.SetZeroOp) and op in self.cleared_by_host:
            spread, size = self._spread_of(op.buffer), self.buffers[op.buffer].bytes
            return [HostTransfer(times, size, spread, is_broadcast=spread.units > 1)]
        if is_on_host(op):
            return [HostEvent(times, self._host_computes.of(op))]
        return [HostEvent(times, work)] if any(work := host_work_of(op)) else []

    def _spread_of(self, buffer: SSAValue) -> Spread:
        return Spread.of(self.target.units_of(buffer_type(buffer).workgroup.hierarchy), self.target)

    def transfer_events(self, op: cnm.Transfer, times: float) -> list[HostTransfer]:
        """Count a scatter or a gather that runs so many times."""
        target, place, spread = self.target, self.buffers[op.buffer], self._spread_of(op.buffer)
        is_gather, unit = isinstance(op, cnm.GatherOp), -1 - target.reach(target.memory_level)
        is_same = spread.units > 1 and op.dims[unit] not in op.window.offset.vars
        packing = self.packing(op).work(prod(place.shape) * place.copies, place.bytes, spread)
        is_broadcast = is_same and not is_gather
        return [HostTransfer(times, place.bytes, spread, is_gather, is_broadcast, packing)]

    def packing(self, transfer: cnm.Transfer) -> Packing:
        place, window = self.buffers[transfer.buffer], transfer.window
        outer = len(unit_dims(transfer.dims, self.target))
        holders = buffer_type(transfer.buffer).holders[outer:]
        points = box("element", window.shape)
        own = {*holders, *points}
        parts = window.address(exprs(points)).partition(lambda var: var in own)
        packed = dot(
            exprs((*holders, *points)), row_major((*(v.extent for v in holders), *window.shape))
        )
        is_direct = parts is not None and parts[0] == packed and place.row == place.pitch
        is_uniform = not any(dim in window.offset.vars for dim in transfer.dims[:outer])
        axes = [axis for axis in zip(window.shape, window.strides, strict=True) if axis[0] > 1]
        run = contiguous(axes[0 if place.row == place.pitch else -1 :])[1]
        return Packing(is_direct, is_uniform, run)


def set_numbers(op: Operation, name: str, /, **numbers: int) -> None:
    """Give an op a dictionary of integers as an attribute."""
    op.attributes[name] = DictionaryAttr({key: IntegerAttr(n, i64) for key, n in numbers.items()})
