"""The cost constants of UPMEM. `docs/upmem.md` gives the formulas in which they stand."""

from collections.abc import Mapping
from math import inf

from autosched.targets.constants import OF_ENERGY, SHARED_CONSTANTS, ConstantRule

LOCKS = 32
"""The locks among which the elements of shared outputs are dealt out. A DPU has 56 or 64 in all."""
LOCK_INSTRUCTIONS = 4
"""Two find an element's lock, one takes it, and one gives it back."""

_FREE, _ONE, _UNLIMITED = ConstantRule(0), ConstantRule(1), ConstantRule(inf)
_REQUIRED_RATE = ConstantRule(inf, is_required=True)
_IMPLIED = ConstantRule(0, is_implied=True)
_IN_SOFTWARE = ConstantRule(inf)
"""It is never paid where it is left out: the op then pays for its instructions."""
_FLOAT_OPS = ("add", "multiply", "divide")
_HALVES, _HALF_OPS = ("f16", "bf16"), (*_FLOAT_OPS, "conversion")
_OF_TRANSFERS = {
    "us": _FREE,
    "group_us": _FREE,
    "unit_gbps": _REQUIRED_RATE,
    "contention": _FREE,
    "group_gbps": _UNLIMITED,
    "host_gbps": _UNLIMITED,
}

CONSTANTS: Mapping[str, ConstantRule] = {
    "clock_mhz": _REQUIRED_RATE,
    "issue_interval": ConstantRule(1, is_fitted="if missing"),
    "issue_width": ConstantRule(inf, is_fitted="if missing"),
    "launch_us": _FREE,
    "launch_group_us": _FREE,
    "reload_us": _FREE,
    "loop_cycles": _ONE,
    "pointer_cycles": _IMPLIED,
    "outer_loop_cycles": _IMPLIED,
    "access_cycles": _ONE,
    "integer_cycles": ConstantRule(1, is_fitted="never"),
    "multiply_cycles": _ONE,
    "multiply_bit_cycles": ConstantRule(0, is_per_bit=True),
    "multiply_i8_cycles": _ONE,
    "multiply_i16_cycles": _ONE,
    "multiply_i64_cycles": _FREE,
    "divide_cycles": _IN_SOFTWARE,
    "divide_bit_cycles": _IMPLIED,
    "divide_i64_cycles": _IN_SOFTWARE,
    "divide_i64_bit_cycles": _IMPLIED,
    **{f"{dtype}_{op}_cycles": _ONE for dtype in ("f32", "f64") for op in _FLOAT_OPS},
    "f32_math_cycles": _IN_SOFTWARE,
    "f64_math_cycles": _IN_SOFTWARE,
    **{f"{half}_{op}_cycles": _IN_SOFTWARE for half in _HALVES for op in _HALF_OPS},
    "half_conversion_cycles": _IMPLIED,
    "barrier_cycles": _FREE,
    "lock_cycles": ConstantRule(LOCK_INSTRUCTIONS),
    "lock_conflicts": ConstantRule(1 / LOCKS, is_implied=True, is_fitted="never"),
    **{f"dma_{x}_cycles": _FREE for x in ("issue", "read", "write", "latency", "byte")},
    "dma_exposed": _FREE,
    **{f"{x}_{name}": rule for x in ("scatter", "gather") for name, rule in _OF_TRANSFERS.items()},
    "broadcast_group_gbps": _UNLIMITED,
    "group_watts": OF_ENERGY,
    **SHARED_CONSTANTS,
}
