import csv
import json
import sys

import pytest

import autosched
from autosched import InputError

GEMV = {"workload": {"einsum": "ik,k->i", "sizes": {"i": 32, "k": 64}}, "target": "tiny"}
SIMULATOR = """
import json, pathlib, sys, time
lowered, params, literal, count = sys.argv[1:]
assert "cnm.launch" in open(lowered.removeprefix("--ir=")).read() and literal == "$(x) {y};"
with open(count, "a") as file:
    file.write("x")
turn = len(open(count).read())
if turn in (2, 3):
    print("out of", "luck time".split()[turn - 2], file=sys.stderr, flush=True)
    sys.exit(3) if turn == 2 else time.sleep(60)
print("simulating")
print("soon" if turn == 4 else 1 / json.load(open(params))["computes"]["op0"]["units"]["dpu"])
"""


def test_a_command_times_each_candidate_and_its_failures_are_kept(tmp_path):
    (tmp_path / "simulate.py").write_text(SIMULATOR)
    command = [sys.executable, "simulate.py", "--ir={lowered}", "{params}", "$(x) {y};", "count"]
    config = GEMV | {"objective": {"command": command}, "search": {"trial_timeout": 1.5}}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    best = autosched.tune(tmp_path / "config.yaml", trials=5).summary["best"]
    rows = list(csv.DictReader((tmp_path / "runs/config/trials.csv").read_text().splitlines()))
    assert [row["state"] for row in rows] == ["complete", "failed", "timeout", "failed", "complete"]
    for row, words in zip(rows[1:], ("out of luck", "out of time", "'soon'"), strict=False):
        assert words in row["problem"]
    assert (best["command_s"], best["verified"]) == (0.25, True)
    resumed = autosched.tune(tmp_path / "runs/config/config.yaml", trials=5)
    assert resumed.summary["trials"] == {"measured": 2, "failed": 3}


def test_a_function_is_called_in_the_callers_process(tmp_path):
    seen = []

    def length(paths):
        seen.append(len(paths["schedule"].read_text()))
        return seen[-1]

    best = autosched.tune(GEMV, out=tmp_path, trials=4, objective=length).summary["best"]
    assert len(seen) == 4 and best["command_s"] == min(seen)


@pytest.mark.parametrize(
    ("command", "message"), [(["no-such-simulator"], "not found"), ("sim {lowered}", "a list")]
)
def test_a_command_that_cannot_run_is_refused_at_once(tmp_path, command, message):
    with pytest.raises(InputError, match=message):
        autosched.tune(GEMV | {"objective": {"command": command}}, out=tmp_path)
