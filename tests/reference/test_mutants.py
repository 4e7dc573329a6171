"""A small run of the mutation benchmark: all broken winners are caught, and no right one."""

import importlib

import pytest

from tests.harness import EXAMPLES, EXPERIMENTS


@pytest.mark.parametrize(
    ("example", "sizes"),
    [("softmax", {"i": 64, "j": 96}), ("gram", {"n": 16, "d": 24})],
)
def test_every_mutant_that_changes_the_function_is_caught(example, sizes, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXPERIMENTS)
    measure = importlib.import_module("verifier").measure
    path, overrides = EXAMPLES / f"{example}.yaml", {"workload.sizes": sizes}
    counts, _ = measure(path, overrides | {"target": "tiny"}, tmp_path / "run", each=2)
    assert {outcome for _, outcome in counts} <= {"passed", "trial", "finals", "unchanged"}
    assert len({kind for kind, outcome in counts if outcome in ("trial", "finals")}) >= 4
