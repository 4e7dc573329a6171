"""The rows of `result.json` that speak of the user's own layers and operands."""

from collections.abc import Sequence

from autosched.cost.layers import Layer, saved_by_integers
from autosched.cost.prediction import kernel_parts, limit_of
from autosched.ir.dialect.host import is_on_host
from autosched.machines.family import Machine
from autosched.store.result import RELOAD
from autosched.store.result_types import LayerRow
from autosched.targets.events import Event, HostEvent


def layer_rows(
    layers: Sequence[Layer], reloads: Sequence[Event], machine: Machine
) -> list[LayerRow]:
    rows: list[LayerRow] = []
    for layer in layers:
        sides = set(map(is_on_host, layer.ops))
        row = LayerRow(
            name=layer.name,
            nodes=[node.name for node in layer.nodes],
            computes=layer.computes,
            runs_on="both" if len(sides) > 1 else "host" if True in sides else "device",
            device_s=machine.total(layer.events).seconds,
            limited_by=limit_of(layer.events, machine),
            software_floats_s=saved_by_integers(layer, machine) or None,
        )
        if not all(isinstance(event, HostEvent) for event in layer.events):
            row["parts"] = _parts(layer.events, machine)
        rows.append(row)
    if reloads:
        row = LayerRow(
            name=RELOAD,
            nodes=[],
            computes=[],
            runs_on="device",
            device_s=machine.total(reloads).seconds,
            limited_by="launches",
            software_floats_s=None,
            parts=_parts(reloads, machine),
        )
        rows.append(row)
    return rows


def _parts(events: Sequence[Event], machine: Machine) -> dict[str, float]:
    cost, launches = machine.total(events), kernel_parts(events, machine)["launches_s"]
    return {
        "host_s": cost.host_s,
        "transfers_s": cost.scatter_s + cost.gather_s,
        "launches_s": launches,
        "kernels_s": max(cost.kernel_s - launches, 0),
    }
