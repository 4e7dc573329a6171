"""Many ops read a table that is larger than their even share of the memory."""

import numpy as np
import pytest
from xdsl.dialects.builtin import UnitAttr

from autosched import builder as b
from autosched.ir.dialect.cnm import RESIDENT
from autosched.ir.dialect.effects import mark_argument
from autosched.space.program_space import ProgramSpace
from tests.harness import assert_same, execute, lowered, offloaded, why_not_fit
from tests.spaces import config_of, points, scheduled

SIZE, HOPS = 2048, 6


def chase():
    table, at = b.tensor([SIZE], "i64"), b.tensor([64], "i64")
    for _ in range(HOPS):
        at = b.gather(table, at)
    return at


@pytest.mark.parametrize("is_resident", [False, True])
def test_a_table_that_each_op_reads_fits_at_every_point(is_resident):
    config = config_of(
        target={"base": "tiny", "dpu": {"memory": "64KiB"}},
        space={"min_occupancy": 0, "allow": ["share"]},
    )
    function = offloaded(b.to_mlir(chase))
    if is_resident:
        mark_argument(function, 0, RESIDENT, UnitAttr())
    space = ProgramSpace(function, config.machine, config.space)
    table = np.random.default_rng(0).permutation(SIZE)
    at = start = table[:64]
    for _ in range(HOPS):
        at = table[at]
    for point in points(space, 2, 0):
        candidate = scheduled(space, function, point)
        assert why_not_fit(lowered(candidate), config.target) is None
        assert_same(execute(candidate, [table, start]), {"result0": at})
