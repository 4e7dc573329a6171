"""The modelled time of a lowered program: its parts, what limits it, and what it rests on."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Any

from autosched.cost.changed_constants import changed_constants
from autosched.machines.family import KernelSplit, Machine
from autosched.machines.layout import DeviceLayout
from autosched.store.result_types import LimitedBy
from autosched.store.trial import Measurement
from autosched.targets.constants import HOST, Constant, Values, is_of_energy, is_rate
from autosched.targets.events import Event, HostEvent, Launch, Reload
from autosched.targets.host import HostCompute

_RELEVANT = 0.05
"""A result rests on the constants that together account for this share of it."""


def predict(layout: DeviceLayout, machine: Machine) -> tuple[float, dict[str, Any]]:
    """Return the time of a call, and its parts as `result.json` gives them."""
    cost = machine.total(layout.call)
    assumed = _assumed_constants(layout.call, cost.seconds, machine)
    if layout.has_guessed_trips:
        assumed.append("the trips of a data-dependent loop")
    if layout.ignores_imbalance:
        assumed.append("the imbalance between leaves")
    details = {"setup_s": machine.total(layout.setup).seconds or None, "extrapolated": assumed}
    return cost.seconds, cost._asdict() | details


def with_model(measurement: Measurement, layout: DeviceLayout, machine: Machine) -> Measurement:
    """Return a measurement with the modelled time and energy of a layout."""
    seconds, parts = predict(layout, machine)
    if not machine.has_energy:
        return replace(measurement, device_s=seconds, device=parts)
    energy = machine.energy(layout.call)
    if machine.prices_energy:
        assumed = *parts["extrapolated"], *_assumed_for_energy(layout.call, energy.joules, machine)
        parts["extrapolated"] = list(dict.fromkeys(assumed))
    joules = {name: float(part) for name, part in energy._asdict().items()}
    return replace(
        measurement, device_s=seconds, device=parts, energy_j=float(energy.joules), energy=joules
    )


def assumed_powers(machine: Machine) -> list[str]:
    """Name the target's powers and energies that no measurement backs."""
    given = (machine.target.costs or {}).items()
    return [name for name, x in given if is_of_energy(name) and not x.measured]


def _assumed_for_energy(events: Sequence[Event], joules: float, machine: Machine) -> list[str]:
    def under(values: Values) -> float:
        return machine.energy(events, values=values).joules

    shares = {name: joules - under({**machine.values, name: 0}) for name in assumed_powers(machine)}
    found = [name for name, share in shares.items() if share > _RELEVANT * joules]
    return [*found, *changed_constants(machine, under)]


def _assumed_constants(events: Sequence[Event], seconds: float, machine: Machine) -> list[str]:
    """Name the constants that nothing backs, if the time rests on them together, or the user's."""
    given, launches = machine.target.costs or {}, [x for x in events if isinstance(x, Launch)]
    bits = max((launch.operand_bits for launch in launches), default=0)
    if any(isinstance(x, HostEvent) and isinstance(x.work, HostCompute) for x in events):
        constants = {name: Constant(value=value) for name, value in HOST.items()} | given
    else:
        constants = {name: constant for name, constant in given.items() if name not in HOST}
    shares: dict[str, float] = {}
    for name, constant in constants.items():
        if is_of_energy(name):
            continue
        if not (constant.measured or constant.counted) or bits > (constant.up_to or inf):
            worse = {name: constant.value / 2 if is_rate(name) else constant.value * 2}
            shares[name] = abs(machine.total(events, {**machine.values, **worse}).seconds - seconds)
    together = sum(shares.values())
    matter = together > _RELEVANT * seconds
    found = [name for name, share in shares.items() if matter and share >= together / 10]
    changed = changed_constants(machine, lambda values: machine.total(events, values).seconds)
    found += [name for name in changed if name not in found]
    missing = {name for launch in launches for name in launch.counts} - given.keys()
    return found + sorted(name for name in missing if not machine.constants[name].is_implied)


def kernel_parts(events: Sequence[Event], machine: Machine) -> dict[str, float]:
    """Split the kernel phase. Changing binaries counts as a part of starting kernels."""
    launches = [event for event in events if isinstance(event, Launch)]
    running = zip(KernelSplit(0), *map(machine.kernel_split, launches), strict=True)
    starting = machine.total(x for x in events if isinstance(x, Reload)).seconds
    starting += sum(map(machine.overhead_of, launches))
    return KernelSplit(*map(sum, running))._asdict() | {"launches_s": starting}


def limit_of(events: Sequence[Event], machine: Machine) -> LimitedBy:
    """Name the largest part of the time. Waiting counts for the larger of instructions and DMA."""
    cost, kernel = machine.total(events), kernel_parts(events, machine)
    busy: LimitedBy = "instructions" if kernel["instructions_s"] >= kernel["dma_s"] else "dma"
    parts: dict[LimitedBy, float] = {
        busy: kernel[f"{busy}_s"] + kernel["waiting_s"],
        "transfers": cost.scatter_s + cost.gather_s,
        "launches": kernel["launches_s"],
        "host": cost.host_s,
    }
    return max(parts, key=parts.__getitem__)
