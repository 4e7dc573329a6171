"""Short ways to take MLIR text through the stages, run a command, and read what it wrote."""

import csv
import os
import sys
from itertools import count, product
from math import ceil
from pathlib import Path

import numpy as np
from click.testing import CliRunner

from autosched.backend.executable import Executable
from autosched.backend.marking import mark_control_flow
from autosched.cli.commands import main
from autosched.frontends.mlir import programs_in
from autosched.frontends.program import Request
from autosched.ir.text.mlir import parse_module, print_op, verify
from autosched.lowering.lower import lower
from autosched.machines.registry import machine_of
from autosched.objectives.clock import probes_of
from autosched.passes.offload import offload
from autosched.reference.evaluate import evaluate
from autosched.reference.flow import uses_of
from autosched.reference.inputs import Draw, drawn
from autosched.reference.oracle import Oracle

ROOT = Path(__file__).parents[1]
EXAMPLES, EXPERIMENTS = ROOT / "examples", ROOT / "experiments"
STORED = ROOT / "tests" / "stored"
"""The folders that earlier versions have stored."""

SEEDS = int(os.environ.get("AUTOSCHED_TEST_SEEDS", "8"))
"""How many cases a property test of ordinary cost draws."""


def seeds(share=1, start=0):
    """Return the seeds of a test that draws this share of `SEEDS`, and never fewer than two."""
    return range(start, start + max(ceil(SEEDS * share), 2))


def offloaded(text, spread=True):
    (program,) = programs_in(parse_module(text, "test.mlir"), "test.mlir", Request())
    offload(program.function, spread)
    return program.function


def random_inputs(function, seed):
    return drawn(function.args, uses_of(function), seed, Draw())


def oracle_of(function, known=()):
    return Oracle.of(function, lambda inputs: evaluate(function, inputs), known=known)


def lowered(function):
    function = function.clone()
    lower(function)
    verify(function)
    return function


def lay_out(function, target):
    return machine_of(target).lay_out(function)


def with_counts(function, inputs):
    """Mark a function's control flow, as loading it with `workload.inputs` does."""
    mark_control_flow(function, inputs)
    return function


def counted(function, machine, inputs):
    """The layout of a lowered function, with the backend's counts of a call on these inputs."""
    executable = Executable(function, probes=probes_of(function, machine))
    executable.setup([x.copy() for x in inputs])
    executable([x.copy() for x in inputs])
    return machine.lay_out_counted(function, executable.tallies)


def why_not_fit(function, target):
    found = machine_of(target).fit(function)
    return found if isinstance(found, str) else None


def events_in(events, kind):
    return [event for event in events if isinstance(event, kind)]


def reparsed(function):
    """The function after printing and parsing, which must not change it."""
    text = print_op(function)
    parsed = next(iter(parse_module(text).ops))
    assert parsed.is_structurally_equivalent(function) or print_op(parsed) == text
    return parsed.clone()


def execute(function, inputs):
    """The outputs of the second of two calls, so that stale buffers show."""
    executable = Executable(lowered(function))
    executable.setup([x.copy() for x in inputs])
    executable([x.copy() for x in inputs])
    return executable([x.copy() for x in inputs])


def assert_same(found, expected):
    for name, array in expected.items():
        assert (found[name].shape, found[name].dtype) == (array.shape, array.dtype)
        if array.dtype.kind == "f":
            tolerance = 1000 * np.finfo(array.dtype).eps
            np.testing.assert_allclose(found[name], array, tolerance, tolerance, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], array, err_msg=name)


def python_calls(action):
    """How often an action enters or leaves a function. Unlike its time, no load changes this."""
    events = count()
    sys.setprofile(lambda *_: next(events))
    try:
        action()
    finally:
        sys.setprofile(None)
    return next(events)


def invoke(*words):
    """Run the command line in this process."""
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def csv_rows(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flipping_bits(path, places):
    """Flip each bit of these bytes of a file in turn, and yield while it alone is flipped."""
    sound = path.read_bytes()
    for place, bit in product(places, range(8)):
        damaged = bytearray(sound)
        damaged[place] ^= 1 << bit
        path.write_bytes(damaged)
        yield
