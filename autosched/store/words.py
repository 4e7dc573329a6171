"""The content of `schedule.json`, in words."""

from collections.abc import Mapping
from math import prod
from typing import Any


def in_words(description: Mapping[str, Any]) -> list[str]:
    """Indented lines. Computes that repeat another's schedule are left out."""
    computes, lines = description["computes"], list[str]()
    for name, compute in computes.items():
        members = [*compute.get("fused", ()), name]
        title = f"{' + '.join(members)}: " if computes.keys() != {members[0]} else ""
        lines += [] if "same_as" in compute else _compute(title, compute)
    return lines


def _compute(title: str, compute: Mapping[str, Any]) -> list[str]:
    def count(number: int, unit: str) -> str:
        return f"{number} {unit}{'s' * (number > 1)}"

    lines = [f"  {title}on {' x '.join(count(n, level) for level, n in compute['units'].items())}"]
    for name, found in compute["classes"].items():
        parts = [count(n, level) for level, n in found["levels"].items() if n > 1]
        parts += [f"{found['host']} launches"] * (found["host"] > 1)
        parts.append(f"{found['kernel']} in a leaf")
        size = prod(found["levels"].values()) * found["host"] * found["kernel"]
        padded = f" padded to {size}" * (size > found["extent"])
        staged = f", staged {found['tile']} at a time" if found["tile"] else ""
        lines.append(
            f"    {name} ({found['kind']}, {found['extent']}{padded}): {' x '.join(parts)}{staged}"
        )
    notes = [f"tile loops {', '.join(compute['loop_order'])}"] if compute["loop_order"] else []
    notes += [f"{entry['name']} is shared" for entry in compute["sharing"] if entry["level"]]
    notes += [f"partials of {compute['combine']} are combined on the device"] * bool(
        compute["combine"]
    )
    return lines + [f"    {'; '.join(notes)}"] * bool(notes)
