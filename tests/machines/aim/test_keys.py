"""The keys of an AiM target, as a sweep sets them."""

import pytest

import autosched
from autosched.config.config import load_config
from autosched.sweeps.grid import read_grid

GEMV = {"einsum": "mk,k->m", "sizes": {"m": 64, "k": 64}, "dtype": "bf16"}
BASE = {"workload": GEMV, "target": "aim"}


def test_a_sweep_reaches_the_chip_and_its_timings():
    keys = {"bank.accumulators": 8, "bank.lanes": 32, "bank.row": "1KiB", "costs.read_cycles": 9}
    [cell] = read_grid({"base": BASE, "grid": {f"target.{k}": v for k, v in keys.items()}}).cells
    chip, values = cell.config.machine.chip, cell.config.machine.values
    assert (chip.accumulators, chip.lanes, chip.columns, values["read_cycles"]) == (8, 32, 16, 9)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("row", 100, r"make bank\.row a multiple of 32"),
        ("accumulators", 0, "expected greater than 0"),
    ],
)
def test_an_impossible_bank_is_refused(key, value, message):
    with pytest.raises(autosched.InputError, match=message):
        read_grid({"base": BASE, "grid": {f"target.bank.{key}": [value]}})


def test_an_impossible_timing_is_named_with_what_replaces_it():
    costs = {"column_cycles": 0, "queue_slots": 5000, "switch_cycles": 0, "read_cycles": 1.5}
    machine = load_config(BASE | {"target": {"base": "aim", "costs": costs}}).machine
    assert machine.adjustments() == [
        "target.costs.column_cycles is 0, but a channel issues one command a cycle, so 1 is used",
        "target.costs.queue_slots is 5000, but a queue has 1 to 1,024 slots, so 1,024 is used",
    ]
