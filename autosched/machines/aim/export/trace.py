"""Instructions as the lines of a trace for the AiM simulator, and back."""

import re
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from autosched.machines.aim.constants import Timing
from autosched.machines.aim.layout.clock import Clock
from autosched.machines.aim.layout.device import Fault
from autosched.machines.aim.layout.instructions import INSTRUCTIONS, Instruction, time_code

MOST_CHANNELS = 32
"""A mask has so many bits, and the highest stands for channel 0."""

_IN_COMMENTS = ("col", "acc", "lane")
_KINDS: dict[str, Any] = {kind.mnemonic: kind for kind in INSTRUCTIONS}


def _mirrored(mask: int) -> int:
    return int(f"{mask:0{MOST_CHANNELS}b}"[::-1], 2)


def lines_of(instruction: Instruction) -> Iterator[str]:
    """The operands that the format omits stand in a comment before it, unless they are 0."""
    operands = dict(vars(instruction))
    if omitted := [f"{name}={x}" for name in _IN_COMMENTS if (x := operands.pop(name, 0))]:
        yield f"# {' '.join(omitted)}"
    if "mask" in operands:
        operands["mask"] = hex(_mirrored(operands["mask"]))
    yield " ".join(map(str, ("AiM", instruction.mnemonic, *operands.values())))


def parse(text: str) -> Iterator[tuple[int, Instruction]]:
    """Yield each instruction with the number of its line. Raise Fault for any that is not ours."""
    omitted: dict[str, int] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if re.fullmatch(r"#( \w+=\d+)+", line):
            omitted = {name: int(x) for name, x in re.findall(r"(\w+)=(\d+)", line)}
        elif not line.startswith("# "):
            try:
                yield number, _instruction(line.split(), omitted)
            except (KeyError, TypeError, ValueError):
                raise Fault(f"line {number}: '{line}' is no instruction that we know") from None
            omitted = {}


def _instruction(words: list[str], omitted: dict[str, int]) -> Instruction:
    prefix, mnemonic, *numbers = words
    kind = _KINDS[mnemonic if prefix == "AiM" else ""]
    names = [field.name for field in fields(kind) if field.name not in _IN_COMMENTS]
    operands = dict(zip(names, (int(word, 0) for word in numbers), strict=True))
    if "mask" in operands:
        if not 0 <= operands["mask"] < 1 << MOST_CHANNELS:
            raise ValueError
        operands["mask"] = _mirrored(operands["mask"])
    return kind(**operands, **omitted)


def clock_after(text: str, timing: Timing) -> Clock:
    """Time a trace instruction by instruction, as the simulator does."""
    code = [instruction for _, instruction in parse(text)]
    clock = Clock(timing, {getattr(x, "mask", 0) for x in code}, (None,) * MOST_CHANNELS)
    time_code(code, clock)
    return clock
