"""The trips of a data-dependent loop come from the config, from inputs, or from sizes."""

import numpy as np
import pytest

from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.errors import InputError
from autosched.ir.dialect.executions import trips_of
from autosched.ir.dialect.trips import busiest_blocks, ends_by_data
from autosched.space.program_space import ProgramSpace
from tests.mlir_files import saved_inputs, written
from tests.random_ragged import random_rows, random_search


def loaded(folder, program, with_inputs=False, **keys):
    path = written(folder, program.text)
    if with_inputs:
        keys["inputs"] = saved_inputs(folder, program.inputs)
    config = load_config({"workload": {"file": str(path), **keys}, "target": "tiny"})
    function = load_workload(config).function
    return config, function, next(filter(ends_by_data, function.walk()))


def test_inputs_give_the_mean_and_the_busiest_rows(tmp_path):
    program = random_rows(0, rows=256, count=2000)
    config, function, loop = loaded(tmp_path, program, with_inputs=True)
    lengths = np.diff(program.inputs[0])
    assert trips_of(loop) == (lengths.mean(), True)
    assert busiest_blocks(loop)[:2] == [lengths.max(), lengths.reshape(-1, 2).sum(1).max()]
    space = ProgramSpace(function, config.machine, config.space)
    assert "pack_ragged" in space.candidate(space.baseline())[0].steps


def test_stated_trips_come_first_and_sizes_last(tmp_path):
    program = random_rows(0, rows=10, count=40)
    assert trips_of(loaded(tmp_path, program, True, trips={"op0": 7})[2]) == (7, True)
    assert trips_of(loaded(tmp_path, program)[2]) == (4, False)
    assert trips_of(loaded(tmp_path, random_search(0), trips=5.5)[2]) == (5.5, True)


@pytest.mark.parametrize(
    ("trips", "message"), [(-1, "expected a number from 0"), ({"op1": 3}, "there is no op 'op1'")]
)
def test_bad_trips(trips, message, tmp_path):
    with pytest.raises(InputError, match=message):
        loaded(tmp_path, random_rows(0), trips=trips)
