"""What a result says about the user's own layers and operands, in words."""

from collections.abc import Iterator

from autosched.formatting import format_time, printable
from autosched.store.result import Summary

_MOST_NAMED = 3


def remarks(summary: Summary) -> Iterator[str]:
    for name, reason in summary.not_resident.items():
        yield f"The resident {name} does not stay on the device: {reason}."
    slow = [layer for layer in summary.layers if layer.software_floats_s]
    if slow and summary.best and summary.best.device_s:
        slow.sort(key=lambda layer: -(layer.software_floats_s or 0))
        names = ", ".join(printable(layer.name) for layer in slow[:_MOST_NAMED])
        more = f" and {len(slow) - _MOST_NAMED} more" * (len(slow) > _MOST_NAMED)
        saved = sum(layer.software_floats_s or 0 for layer in slow)
        yield (
            f"Float activations force software floats on the integer weights of {names}{more}. "
            f"Quantizing the activations to 8 bits would save about {format_time(saved)} of "
            f"{format_time(summary.best.device_s)} (modelled), less the cost of quantizing."
        )
