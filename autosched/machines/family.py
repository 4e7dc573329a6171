"""x"""

from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Any

from autosched.machines.layout import profile_of
from autosched.machines.upmem.cost.prices import breakdown_of, packing_time, transfer_time
from autosched.machines.upmem.layout.layout import DeviceLayout
from autosched.targets.constants import HOST, Constant, Values, is_rate, values_of
from autosched.targets.events import Profile
from autosched.targets.target import Target


@dataclass(frozen=True)
class Machine:
    target: Target
    operand_bits: int | None = None

    @cached_property
    def values(self) -> Values:
        assert self.target.costs is not None
        return values_of(self.target.costs)

    def predict(self, layout: DeviceLayout) -> tuple[float, dict[str, Any]]:
        """Return the time of a call, and its parts as `result.json` gives them."""
        profile = profile_of(layout)
        parts = breakdown_of(profile, self.values)
        setup = sum(
            transfer_time(x, self.values) + packing_time(x, self.values) for x in profile.setup
        )
        details = {"setup_s": setup or None, "extrapolated": self.extrapolated(profile)}
        return sum(parts), parts._asdict() | details

    def extrapolated(self, profile: Profile) -> list[str]:
        """Name the assumed constants, if a profile's time rests on them together."""
        total, shares = sum(breakdown_of(profile, self.values)), dict[str, float]()
        paid = {n for launch in profile.launches for n in (*launch.instructions, *launch.dma)}
        defaults = {name: Constant(value=value) for name, value in HOST.items() if profile.on_host}
        for name, constant in (defaults | (self.target.costs or {})).items():
            if name in HOST and not profile.on_host:
                continue
            is_backed = constant.measured or constant.counted
            if is_backed and profile.multiplied_bits <= (constant.up_to or inf):
                continue
            if name.endswith("_cycles") and name not in {*paid, "dma_latency_cycles"}:
                continue
            worse = constant.value / 2 if is_rate(name) else constant.value * 2
            changed = sum(breakdown_of(profile, {**self.values, name: worse}))
            shares[name] = abs(changed - total)
        together = sum(shares.values())
        matter = together > _RELEVANT * total
        found = [name for name, share in shares.items() if matter and share >= together / 10]
        found += sorted(paid - {*(self.target.costs or ()), *_REFINEMENTS})
        return found + ["the trips of a loop that data decides"] * profile.has_guesses


_RELEVANT = 0.05
"""A result rests on the constants that together account for this share of it."""

_REFINEMENTS = ("pointer_cycles", "outer_loop_cycles")
"""A target that leaves these out has them in its `loop_cycles`."""
