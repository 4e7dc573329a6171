"""A run's config and its winner's `schedule.json`, in words."""

from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any

from autosched.formatting import first_few, plural, printable
from autosched.store.description import ClassFactors, ComputeDescription, Description


def subject_of(config: Mapping[str, Any]) -> str:
    """Say what a config tunes, and for which target. Only its workload is known to be a mapping."""
    workload, target = config["workload"], config.get("target")
    source = workload.get("file") or workload.get("python") or workload.get("torch") or ""
    source = workload.get("transformers") or source
    words = str(workload.get("einsum") or Path(str(source)).name)
    details = [workload.get("function"), workload.get("dtype")]
    if isinstance(sizes := workload.get("sizes"), Mapping):
        details += [f"{name} = {size}" for name, size in sizes.items()]
    if any(details):
        words += f" ({', '.join(str(detail) for detail in details if detail)})"
    if target:
        words += f" on {target if isinstance(target, str) else 'a target of its own'}"
    return words


def in_words(description: Mapping[str, Any], names: Mapping[str, str] | None = None) -> list[str]:
    """Return indented lines. Computes that repeat another's schedule are left out.

    `names` gives some computes other titles than their labels.
    """
    whole, lines = Description.model_validate(description), list[str]()
    computes = whole.computes
    for name, compute in computes.items():
        if compute.same_as is None:
            is_whole_program = len(computes) == 1 and not (compute.fused or whole.on_host)
            title = "" if is_whole_program else f"{' + '.join([*compute.fused, name])}: "
            label = (names or {}).get(name, compute.label)
            title = f"{printable(label)}: " if label else title
            lines += _compute(title, compute)
    if whole.on_host:
        lines.append(f"  {first_few(whole.on_host, 12) if computes else 'everything'}: on the host")
    return lines


def _compute(title: str, compute: ComputeDescription) -> list[str]:
    units = " x ".join(plural(count, level) for level, count in compute.units.items())
    lines = [f"  {title}on {units}"]
    lines += [f"    {name} {_factors(factors)}" for name, factors in compute.classes.items()]
    notes = [f"tile loops {', '.join(compute.loop_order)}"] if compute.loop_order else []
    if unrolled := [f"{name} x{factor}" for name, factor in compute.unroll.items() if factor > 1]:
        notes.append(f"unrolled {', '.join(unrolled)}")
    if rolled := [name for name, factor in compute.unroll.items() if factor == 1]:
        notes.append(f"{', '.join(rolled)} kept rolled")
    notes += [f"{name} {option}" for name, option in compute.decisions.items()]
    notes += [f"{operand.name} is shared" for operand in compute.sharing if operand.level]
    if compute.locked:
        notes.append(
            f"the {list(compute.units)[-1]}s share their partials of {compute.combine}, under locks"
        )
    elif compute.combine:
        notes.append(f"partials of {compute.combine} are combined on the device")
    if notes:
        lines.append(f"    {'; '.join(notes)}")
    return lines


def _factors(factors: ClassFactors) -> str:
    parts = [plural(count, level) for level, count in factors.levels.items() if count > 1]
    if factors.host > 1:
        parts.append(f"{factors.host} launches")
    parts.append(f"{factors.kernel} in a leaf")
    size = prod(factors.levels.values()) * factors.host * factors.kernel
    padded = f" padded to {size}" if size > factors.extent else ""
    staged = f", staged {factors.tile} at a time" if factors.tile else ""
    return f"({factors.kind}, {factors.extent}{padded}): {' x '.join(parts)}{staged}"
