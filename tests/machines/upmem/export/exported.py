"""Short ways to export a function, run it on the emulator, and compare its counts."""

import re
from math import prod
from typing import NamedTuple

import pytest

from autosched.ir.dialect.counts import CONTROL_FLOW
from autosched.machines.export_folder import write_folder
from autosched.machines.registry import machine_of
from autosched.machines.upmem.export import chips, emulation, frames, stand_in
from autosched.machines.upmem.export.folder import files_of
from autosched.machines.upmem.layout.binaries import shared_kernels, size_of_calls
from autosched.machines.upmem.layout.layout import launch_argument_bytes
from autosched.targets.events import HostTransfer, Launch, Reload
from tests.harness import counted, events_in, lay_out, lowered, why_not_fit

needs_compiler = pytest.mark.skipif(
    emulation.why_not_buildable() is not None, reason=str(emulation.why_not_buildable())
)
needs_clang = pytest.mark.skipif(
    stand_in.why_no_stand_in() is not None, reason=str(stand_in.why_no_stand_in())
)
QUICK = "CFLAGS=-O0 -Werror"
OPTIMIZED = "CFLAGS=-O2 -Werror"
SANITIZED = (
    "CFLAGS=-O0 -Werror -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"
)
RACE_CHECKED = "CFLAGS=-O0 -Werror -fsanitize=thread"
_EMULATORS = {}
"""The emulator's own objects for each target and flags, which are compiled once."""


def write_export(function, target, folder):
    """Export a scheduled function without building it. Returns its layout."""
    function = lowered(function)
    assert why_not_fit(function, target) is None
    layout = lay_out(function, target)
    write_folder(folder, files_of(layout, []))
    return layout


def exported(function, target, folder, flags=QUICK):
    """Export a scheduled function, build it, and measure its frames. Returns its layout."""
    layout = write_export(function, target, folder)
    if stand_in.why_no_stand_in() is None:
        assert frames.stack_needed(folder, layout) <= (layout.stack or chips.stack_of(layout))
    built = _EMULATORS.setdefault((target, flags), {})
    for name, content in built.items():
        (folder / name).write_bytes(content)
    emulation.build(folder, flags)
    for name in ("emulator/library.o", "emulator/tasklets.o"):
        built[name] = (folder / name).read_bytes()
    return layout


class Emulation(NamedTuple):
    outputs: dict
    counts: dict
    """Loads, launches, DMAs and bytes, of the set-up and all calls together."""


def emulate(folder, function, inputs, calls=1):
    (outputs,), printed = emulation.run_emulated(folder, function, [inputs], calls)
    return Emulation(outputs, {name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", printed)})


def run(layout, folder, inputs):
    """Return the outputs of the second of two calls, and check the counts against the model's.

    Control flow that is not counted is priced by its mean or its longer side, so it is not exact.
    """
    once, twice = (emulate(folder, layout.function, inputs, calls) for calls in (1, 2))
    simulated = counted(layout.function, machine_of(layout.target), inputs)
    if all(op in simulated.tallies for op in CONTROL_FLOW.within(layout.function)):
        of_call = {name: count - once.counts[name] for name, count in twice.counts.items()}
        assert of_call == pytest.approx(modelled_counts(simulated.call), rel=1e-12)
        is_told_once = len(layout.kernels) == 1 and chips.takes_launch_argument(layout)
        dpus = sum(chips.dpus_of(x.units, layout.target) for x in layout.kernels.values())
        told = launch_argument_bytes(layout.target) * dpus * is_told_once
        of_setup = once.counts["bytes_to_dpus"] - of_call["bytes_to_dpus"]
        assert of_setup == _bytes(layout.setup) + told
    return twice.outputs


def modelled_counts(call):
    launches, transfers = events_in(call, Launch), events_in(call, HostTransfer)

    def of_leaves(*names):
        return sum(
            x.times * prod(x.spread) * x.counts.get(name, 0) for x in launches for name in names
        )

    return {
        "loads": sum(reload.times for reload in events_in(call, Reload)),
        "launches": sum(launch.times for launch in launches),
        "dmas": of_leaves("dma_read_cycles", "dma_write_cycles"),
        "dma_bytes": of_leaves("dma_byte_cycles"),
        "bytes_to_dpus": _bytes(x for x in transfers if not x.is_gather),
        "bytes_from_dpus": _bytes(x for x in transfers if x.is_gather),
    }


def _bytes(transfers):
    return sum(x.times * x.bytes * x.spread.groups * x.spread.units for x in transfers)


def code_size(layout):
    """The estimated instructions of one binary with all of a layout's kernels."""
    return size_of_calls(layout.calls, shared_kernels(layout.calls))
