"""The events of a call, laid along the device's clock."""

from collections.abc import Iterator, Mapping, Sequence
from math import ceil

import numpy as np

from autosched.cost.layers import Layer
from autosched.ir.dtypes import Array
from autosched.machines.family import Machine
from autosched.store.result import RELOAD
from autosched.store.timeline import UNIT, Timeline, TimelineNotes, TraceEvent
from autosched.targets.events import Event, HostTransfer, Launch, Reload

_TRACKS = ("host", "transfers", "launches")
_TRACK_OF = {"host": 0, "scatter": 1, "gather": 1, "kernel": 2}
_MOST_UNIT_SLICES = 20_000
"""Beyond this, neighbouring units share a track, which shows the slowest of them."""


def timeline_of(
    call: Sequence[Event], layers: Sequence[Layer], machine: Machine, device_is: str | None
) -> Timeline:
    """An event in a host loop is one slice for all its times.

    Where the units of a launch take unequal times, each has a slice on a track of its own.
    """
    names = {id(event): layer.name for layer in layers for event in layer.events}
    slices, uneven, now = list[TraceEvent](), list[tuple[TraceEvent, Array]](), 0.0
    for event in call:
        for phase, seconds in _phases(event, machine):
            name, duration = f"{phase}: {names.get(id(event), 'the program')}", seconds * 1e6
            name = RELOAD if isinstance(event, Reload) else name
            if phase == "host" and slices and slices[-1].name == name:
                slices[-1].dur += duration
            else:
                arguments = {} if phase == "host" else _arguments(event, machine)
                slices.append(_slice(name, phase, _TRACK_OF[phase], now, duration, arguments))
            if isinstance(event, Launch) and (times := machine.unit_times(event)) is not None:
                uneven.append((slices[-1], times * 1e6))
            now += duration
    unit = machine.target.unit_name
    tracks = [_track(number, name) for number, name in enumerate(_TRACKS)]
    return Timeline(
        traceEvents=[*tracks, *slices, *_of_units(uneven, unit)],
        otherData=TimelineNotes(device_is=device_is or "modelled", unit=unit),
    )


def _phases(event: Event, machine: Machine) -> Iterator[tuple[str, float]]:
    """The host packs before a scatter, and unpacks after a gather."""
    cost = machine.total([event])
    order = [("scatter", cost.scatter_s), ("kernel", cost.kernel_s), ("gather", cost.gather_s)]
    order.insert(len(order) if cost.gather_s else 0, ("host", cost.host_s))
    return ((phase, float(seconds)) for phase, seconds in order if seconds)


def _arguments(event: Event, machine: Machine) -> dict[str, float]:
    found = {"times": event.times}
    if isinstance(event, HostTransfer | Launch):
        found["units"] = event.spread.groups * event.spread.units
    if isinstance(event, HostTransfer):
        found["bytes_for_each_unit"] = event.bytes
    if isinstance(event, Launch):
        found["overhead_us"] = machine.overhead_of(event) * 1e6
    return found


def _of_units(launches: Sequence[tuple[TraceEvent, Array]], unit: str) -> Iterator[TraceEvent]:
    if not launches:
        return
    block = ceil(sum(len(times) for _, times in launches) / _MOST_UNIT_SLICES)
    for first in range(0, max(len(times) for _, times in launches), block):
        numbers = f"{first}" if block == 1 else f"{first} to {first + block - 1}"
        yield _track(len(_TRACKS) + first, f"{unit} {numbers}")
    for launch, times in launches:
        start, firsts = launch.ts + launch.args["overhead_us"], np.arange(0, len(times), block)
        for first, time in zip(firsts.tolist(), np.maximum.reduceat(times, firsts), strict=True):
            arguments = {"first_unit": first, "units": min(block, len(times) - first)}
            yield _slice(launch.name, UNIT, len(_TRACKS) + first, start, time, arguments)


def _slice(
    name: str,
    category: str,
    track: int,
    start: float,
    duration: float,
    arguments: Mapping[str, float],
) -> TraceEvent:
    return TraceEvent(
        name=name,
        ph="X",
        pid=0,
        tid=track,
        cat=category,
        ts=start,
        dur=duration,
        args={**arguments},
    )


def _track(number: int, name: str) -> TraceEvent:
    return TraceEvent(name="thread_name", ph="M", pid=0, tid=number, args={"name": name})
