"""`may_hold` against listing all points."""

import random

import numpy as np

from autosched.ir.analysis.expr import Expr, box
from autosched.ir.analysis.inequalities import may_hold
from autosched.ir.analysis.proofs import tabulate


def test_it_refutes_no_system_with_a_solution_and_most_without():
    rng, points, refuted = random.Random(0), box("point", (5, 6, 4)), []

    def expression():
        found = Expr({var: rng.randint(-3, 3) for var in points}, rng.randint(-8, 8))
        return rng.choice([found, found, found, found // 3 - 1, found % 4 - 2])

    for _ in range(400):
        zeros, nonnegatives = ([expression() for _ in range(rng.randint(0, n))] for n in (2, 3))
        holds = [tabulate(x, points) == 0 for x in zeros]
        holds += [tabulate(x, points) >= 0 for x in nonnegatives]
        if np.all(holds, axis=0).any():
            assert may_hold(zeros, nonnegatives)
        else:
            refuted.append(not may_hold(zeros, nonnegatives))
    assert np.mean(refuted) > 0.9
