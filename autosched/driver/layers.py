"""The rows of `result.json` that speak of the user's own layers and operands."""

from collections.abc import Sequence

from autosched.cost.layers import layers_of, saved_by_integers
from autosched.ir.dialect.host import is_on_host
from autosched.ir.dialect.nodes import title_of
from autosched.machines.upmem.cost.limits import limit_of
from autosched.machines.upmem.cost.prices import breakdown_of
from autosched.machines.upmem.layout.layout import DeviceLayout
from autosched.store.result import LayerRow
from autosched.targets.constants import Values


def layer_rows(layout: DeviceLayout, names: Sequence[str], values: Values) -> list[LayerRow]:
    """`names` are those of the computes before they were lowered."""
    rows: list[LayerRow] = []
    for layer in layers_of(layout, names):
        sides = set(map(is_on_host, layer.ops))
        row = LayerRow(
            name=title_of(layer.ops) or layer.computes[0],
            nodes=[node.name for node in layer.nodes],
            computes=layer.computes,
            runs_on="both" if len(sides) > 1 else "host" if True in sides else "device",
            device_s=sum(breakdown_of(layer.profile, values)),
            limited_by=limit_of(layer.profile, values),
            software_floats_s=saved_by_integers(layer, values) or None,
        )
        rows.append(row)
    return rows
