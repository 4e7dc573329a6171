"""The backend counts what data decides, and the device model prices those counts."""

import numpy as np
import pytest

from autosched.config.workload import load_workload
from autosched.ir.dialect.cnm import LaunchOp
from autosched.machines.upmem.cost.prices import LeafCycles, unit_cycles
from autosched.objectives.clock import probes_of
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.program_space import ProgramSpace
from autosched.targets.events import Launch
from tests.handwritten import handwritten
from tests.harness import counted, events_in, lowered, offloaded, seeds, with_counts
from tests.random_graphs import random_graph
from tests.random_programs import random_program
from tests.random_ragged import random_branches, random_rows
from tests.spaces import config_of, points, scheduled

CONFIG = config_of(space={"min_occupancy": 0})
MACHINE = CONFIG.machine


def candidates(function, seed, machine=MACHINE):
    space = ProgramSpace(function, machine, CONFIG.space)
    return [lowered(scheduled(space, function, point)) for point in points(space, 2, seed)]


def times(function, inputs, machine=MACHINE):
    """The simulated and the modelled seconds."""
    layouts = counted(function, machine, inputs), machine.lay_out(function)
    return [machine.total(layout.call).seconds for layout in layouts]


@pytest.mark.parametrize("seed", seeds(1 / 2))
@pytest.mark.parametrize("make", [random_program, random_graph])
def test_where_data_decides_nothing_the_simulated_time_is_the_modelled_one(make, seed):
    """With `operand_bits`, it decides nothing in these programs."""
    program, machine = make(seed), config_of(operand_bits=32).machine
    for function in candidates(offloaded(program.text), seed, machine):
        simulated, modelled = times(function, program.inputs, machine)
        assert simulated == modelled


def test_control_flow_on_indices_is_not_counted():
    program = handwritten("guarded")
    assert not any(probes_of(x, MACHINE) for x in candidates(offloaded(program.text), 0))


@pytest.mark.parametrize("seed", seeds(1 / 4))
def test_data_that_does_what_the_model_assumes_takes_the_modelled_time(seed):
    """All rows are equally long, and the hint overrides the steps of the products."""
    program = random_rows(seed, rows=48, count=48 * 5)
    inputs = [np.arange(49, dtype=np.int32) * 5, *program.inputs[1:]]
    machine = config_of(operand_bits=64).machine
    function = with_counts(offloaded(program.text), inputs)
    for candidate in candidates(function, seed, machine):
        assert probes_of(candidate, machine)
        simulated, modelled = times(candidate, inputs, machine)
        assert simulated == pytest.approx(modelled, rel=1e-12)


def on_leaves(function):
    """Give each of the 4 x 4 leaves its own block of neighbouring rows."""
    space = ProgramSpace(function, MACHINE, config_of(space={"min_occupancy": 1}).space)
    return lowered(scheduled(space, function, space.baseline()))


@pytest.mark.parametrize("seed", seeds(1 / 4))
def test_each_leaf_has_its_own_branches_and_steps(seed):
    program = random_branches(seed, rows=16 * 8)
    keys, table, _ = program.inputs
    layout = counted(on_leaves(offloaded(program.text)), MACHINE, program.inputs)
    branch, product = layout.tallies.values()
    steps = [max(int(min(table[key], key)).bit_length(), 1) * (key < 2500) for key in keys]
    assert branch.total.tolist() == [(keys < 2500).reshape(16, 8).sum(1).tolist()]
    assert product.starts.tolist() == branch.total.tolist()
    (launch,) = events_in(layout.call, Launch)
    paid = launch.by_leaf["multiply_bit_cycles"].ravel()
    np.testing.assert_allclose(paid, np.reshape(steps, (16, 8)).sum(1))


@pytest.mark.parametrize("seed", seeds(1 / 4))
def test_the_steps_of_a_contraction_are_counted_though_it_is_one_call_of_numpy(seed):
    generator = np.random.default_rng(seed)
    a, b = (generator.integers(0, 1 << 12, shape, np.int32) for shape in ((96, 40), (40, 24)))
    config = config_of("ik,kj->ij", {"i": 96, "k": 40, "j": 24}, operand_bits=12)
    space = ProgramSpace(function := load_workload(config).function, config.machine, config.space)
    candidate = lowered(scheduled(space, function, space.baseline()))
    (tally,) = counted(candidate, MACHINE, [a, b]).tallies.values()
    smaller = np.minimum(a[:, :, None], b).ravel().tolist()
    assert tally.total.sum() == sum(max(value.bit_length(), 1) for value in smaller)
    assert tally.starts.sum() == len(smaller)


def test_each_execution_of_a_launch_waits_for_its_own_slowest_unit():
    """In two launches, the work lies on one unit twice, or once each on two."""
    program = random_branches(0, rows=2 * 4 * 4)
    _, table, y = program.inputs
    function = offloaded(program.text)
    space = ProgramSpace(function, MACHINE, CONFIG.space)
    (name,) = space.candidate(space.baseline())[0].description["computes"]["op0"]["classes"]
    steps = Schedule().select("op0").expand_dim(name, 2, "round").peel_left("round")
    candidate = lowered(apply_schedule(function, steps.expand_dim(name, 4, "unit")))
    assert next(op for op in candidate.walk() if isinstance(op, LaunchOp)).hierarchy == (4, 4)

    def seconds(*busy):
        keys = np.full((2, 4, 4), 4000, np.int32)
        keys[[0, 1], busy] = 7
        return times(candidate, [keys.ravel(), table, y])[0]

    assert seconds(0, 3) == pytest.approx(seconds(0, 0), rel=1e-12)


def test_a_unit_slows_down_as_its_leaves_end():
    """11 leaves fill the pipeline. One with more work runs the rest of it alone."""
    work = np.array([[[100.0] * 15 + [300.0]]])
    assert unit_cycles({"integer_cycles": work}, MACHINE.values) == 16 * 100 + 11 * 200
    equal = {"integer_cycles": 100, "dma_byte_cycles": 500, "dma_issue_cycles": 3}
    by_leaf = {name: np.full((1, 1, 16), count) for name, count in equal.items()}
    expected = LeafCycles.of(equal, MACHINE.values).of_unit(16, MACHINE.values)
    assert unit_cycles(by_leaf, MACHINE.values) == pytest.approx(expected)
