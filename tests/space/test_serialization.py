"""A space that is read back has the points, schedules and prices that it had."""

import os
import pickle
import random

import pytest

from autosched.config.config import load_config
from autosched.cost.estimate import events_of
from autosched.ir.text.mlir import parse_function, print_function
from autosched.machines.registry import machine_of
from autosched.runner.worker import Worker
from autosched.space import fusion
from autosched.space.program_space import ProgramSpace
from autosched.space.serialization import as_bytes, from_bytes
from autosched.space.tree import sample
from tests.harness import offloaded, seeds
from tests.layers import KINDS
from tests.random_bins import random_bins
from tests.random_ragged import random_branches, random_rows


def findings(space, machine):
    generator = random.Random(0)
    points = [*space.first_points(), *(sample(space.tree, generator) for _ in range(3))]
    return [(space.candidate(x), machine.price(events_of(space.plans(x), machine))) for x in points]


@pytest.mark.parametrize("seed", seeds(0.25))
@pytest.mark.parametrize("kind", [*KINDS, random_bins, random_branches, random_rows])
def test_a_space_is_read_back_without_reading_its_computes(kind, seed, monkeypatch):
    workload = {"einsum": "i->i", "sizes": {"i": 1}}
    target = "aim-cent" if seed % 4 == 3 else "upmem-rank"
    config = load_config({"workload": workload, "target": target, "space": "hybrid"})
    function, machine = offloaded(kind(seed).text), config.machine
    space = ProgramSpace(function, machine, config.space, is_executed=False)
    content = as_bytes([space], [function, machine, machine.target])
    expected = findings(space, machine)
    monkeypatch.setattr(fusion, "SummaryReader", None)
    function, machine = parse_function(print_function(function)), machine_of(config.target)
    (read,) = from_bytes(content, [function, machine, machine.target])
    assert findings(read, machine) == expected


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(os.getcwd),
        pickle.dumps(Worker),
        pickle.dumps(fusion.segments),
        b"\x80\x04cautosched.schedule.schedule\nPath\n.",
        b"\x80\x04cautosched.schedule.schedule\nread_text.__globals__\n.",
    ],
)
def test_only_the_classes_of_a_space_are_loaded(content):
    with pytest.raises(pickle.UnpicklingError, match="no part of a space"):
        from_bytes(content, [])
