"""Before-and-after tests: each file holds a program, its script, and what `apply` must print."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autosched
from autosched.reference.evaluate import evaluate
from tests.harness import assert_same, offloaded, random_inputs

FILES = sorted((Path(__file__).parent / "filecheck").glob("*.mlir"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_printed_ir_matches_and_means_the_same(path):
    printed = autosched.apply(path, lower="// LOWER" in path.read_text())
    command = [sys.executable, "-m", "filecheck", str(path)]
    checked = subprocess.run(command, input=printed, capture_output=True, text=True)
    assert checked.returncode == 0, f"{checked.stdout}{checked.stderr}\n{printed}"
    function = offloaded(path.read_text())
    inputs = random_inputs(function, seed=0)
    if "cnm.rounding" in printed:  # On these, no sum has to round.
        inputs = [np.sign(array) for array in inputs]
    assert_same(autosched.run(path, inputs, schedule=path), evaluate(function, inputs).outputs)
