"""The backend moves what the schedule asks for, and runs no Python loop over elements."""

import numpy as np
import pytest

from autosched import InputError, Schedule
from autosched.backend.executable import Executable
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.schedule.schedule import apply_schedule
from tests.handwritten import handwritten
from tests.harness import assert_same, execute, lowered, offloaded, python_calls, random_inputs

SPREAD = Schedule().expand_dim(0, 2)


def gemv(schedule, i=8, k=16, **more):
    config = load_config({"workload": {"einsum": "ik,k->i", "sizes": {"i": i, "k": k}, **more}})
    function = load_workload(config).function
    return Executable(lowered(apply_schedule(function, schedule))), random_inputs(function, 0)


@pytest.mark.parametrize(
    ("schedule", "elements"),
    [
        (SPREAD, 128 + 8 * 16 + 8),
        (SPREAD.share(1, 1), 128 + 2 * 16 + 8),
        (SPREAD.peel_left(), 128 + 4 * 16 + 8),
        (SPREAD.tile(0, 4).stage(0), 264 + 128 + 8 * 16 + 2 * 8),
        (SPREAD.share(1, 1).tile(0, 4).stage(0, shared=True), 168 + 128 + 2 * 16 + 2 * 8),
        (Schedule().pad([9]), 144 + 9 + 144 + 9 * 16 + 2 * 9 + 8),
    ],
)
def test_bytes_moved(schedule, elements):
    assert gemv(schedule)[0].bytes_moved == 4 * elements


def test_a_broadcast_operand_is_really_replicated():
    executable, inputs = gemv(SPREAD)
    executable.setup(inputs)
    executable(inputs)
    copies = np.tile(inputs[1], 8)
    assert any(np.array_equal(buffer, copies) for buffer in executable._frame.values())


@pytest.mark.parametrize("schedule", [SPREAD, Schedule().pad([9, 20])])
def test_a_resident_operand_is_scattered_by_setup_alone(schedule):
    executable, (a, x) = gemv(schedule, resident="arg0")
    executable.setup([a, np.zeros_like(x)])
    assert_same(executable([np.zeros_like(a), x]), {"result0": a @ x})
    assert executable.bytes_moved <= gemv(schedule)[0].bytes_moved - a.nbytes


def test_python_work_does_not_grow_with_leaves_or_elements():
    def calls(size):
        executable, inputs = gemv(SPREAD.peel_right(), size, size)
        executable.setup(inputs)
        return python_calls(lambda: executable(inputs))

    assert calls(8) == calls(512)


def test_long_elementwise_loops_run_in_strips_with_the_same_result():
    shape = "memref<1048576xf32>"
    function = offloaded(f"""func.func @f(%x: {shape}, %y: {shape}) {{
      linalg.sqrt ins(%x : {shape}) outs(%y : {shape})
      return }}""")
    x = np.arange(1 << 20, dtype=np.float32)
    scheduled = apply_schedule(function, SPREAD.peel_right())
    assert_same(execute(scheduled, [x, x]), {"arg1": np.sqrt(x)})


@pytest.mark.parametrize("key", [-1, 1500])
def test_an_index_out_of_range_is_an_error_and_no_wrong_answer(key):
    program = handwritten("lookup")
    program.inputs[1][3] = key
    with pytest.raises(InputError, match=rf"test.mlir:10:7: memref.load: the index {key} is out"):
        execute(offloaded(program.text), program.inputs)
