"""Measuring the stack that an exported `dpu.c` needs, with the stand-in for UPMEM's compiler."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path

from autosched.errors import BUG, VerificationError
from autosched.machines.upmem.export import chips, stand_in
from autosched.machines.upmem.layout.layout import DpuLayout

_ARITHMETIC_FRAMES = 192
"""What a call of the SDK's software arithmetic is taken to need. Its source is not at hand."""
_OTHER_FRAMES = 32
"""The same for its other functions, such as `barrier_wait` and `memcpy`."""


def check_frames(folder: Path, layout: DpuLayout) -> None:
    """Raise `VerificationError` if the frames of a tasklet would overflow its stack."""
    needed, given = stack_needed(folder, layout), chips.stack_of(layout)
    if needed > given:
        raise VerificationError(
            f"{folder}: a tasklet has {given:,} bytes of stack, and its frames take {needed:,} "
            "when clang compiles them for RISC-V. Tune again with a larger `reserved` on the "
            f"target's tasklets. {BUG}"
        )


def stack_needed(folder: Path, layout: DpuLayout) -> int:
    """Return the bytes of the deepest chain of frames in any binary, with the stack's guard."""
    tasklets = f"-DNR_TASKLETS={chips.tasklets_of(layout)}"
    binaries = (
        stand_in.compiled(folder / "dpu.c", tasklets, f"-DBINARY={number}")
        for number in range(max(len(layout.binaries), 1))
    )
    return max(map(_deepest_chain, binaries)) + chips.GUARD_BYTES


def _deepest_chain(functions: Mapping[str, stand_in.CompiledFunction]) -> int:
    @cache
    def depth(name: str) -> int:
        if name not in functions:
            return _ARITHMETIC_FRAMES if name.startswith("__") else _OTHER_FRAMES
        return functions[name].frame + max(map(depth, functions[name].callees), default=0)

    return depth("main")
