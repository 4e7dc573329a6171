import json
import sys
from pathlib import Path

import pytest

import autosched
from autosched import InputError
from tests.harness import csv_rows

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
    rows = csv_rows(tmp_path / "runs/config/trials.csv")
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


def scripted(tmp_path, script, *words, **search):
    (tmp_path / "simulate.sh").write_text(script)
    objective = {"command": ["sh", "simulate.sh", *words]}
    config = GEMV | {"objective": objective, "verify": False, "search": search, "output": "run"}
    (tmp_path / "config.yaml").write_text(json.dumps(config))
    return tmp_path / "config.yaml"


def test_a_resumed_command_runs_where_it_first_ran(tmp_path):
    (tmp_path / "seconds").write_text("2")
    autosched.tune(scripted(tmp_path, "cat seconds"), trials=1)
    resumed = autosched.tune(tmp_path / "run/config.yaml", trials=2)
    assert resumed.summary["trials"] == {"measured": 2, "failed": 0}


@pytest.mark.parametrize("words", [(), ("--corrected",)])
def test_a_run_of_failures_starts_again(tmp_path, words):
    with pytest.raises(autosched.VerificationError):
        autosched.tune(scripted(tmp_path, "exit 1"), trials=2)
    for _ in range(2):
        summary = autosched.tune(scripted(tmp_path, "echo 1", *words), trials=2).summary
        assert summary["trials"] == {"measured": 2, "failed": 0}


def test_times_of_another_command_are_not_mixed_in_silently(tmp_path, caplog):
    for trials in (1, 2):
        autosched.tune(scripted(tmp_path, "echo 1", "--model=old/dpu"), trials=trials)
    with pytest.raises(InputError, match="another command"):
        autosched.tune(scripted(tmp_path, "echo 1", "--model=new/dpu"))
    assert "another version" not in caplog.text
    autosched.tune(scripted(tmp_path, "echo 2", "--model=old/dpu"), trials=3)
    assert "another version" in caplog.text


def test_a_command_keeps_the_memory_limit_and_leaves_no_files(tmp_path):
    swell = "import time; held = b'x' * (99 << 20); time.sleep(30)"
    script = f'echo "$1" > seen; "{sys.executable}" -c "{swell}"'
    with pytest.raises(autosched.VerificationError):
        autosched.tune(scripted(tmp_path, script, "{lowered}", trial_memory="50MiB"), trials=1)
    assert "more than 50 MiB" in (tmp_path / "run/trials.csv").read_text()
    assert not Path((tmp_path / "seen").read_text().strip()).parent.exists()


@pytest.mark.parametrize(
    ("command", "message"), [(["no-such-simulator"], "not found"), ("sim {lowered}", "a list")]
)
def test_a_command_that_cannot_run_is_refused_at_once(tmp_path, command, message):
    with pytest.raises(InputError, match=message):
        autosched.tune(GEMV | {"objective": {"command": command}}, out=tmp_path)
