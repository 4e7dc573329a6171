import json

import pytest

import autosched
from autosched.backend.executable import Executable
from autosched.search.study import Study
from tests.harness import invoke

GEMV = """
workload: {einsum: "ik,k->i", sizes: {i: 32, k: 16}, resident: [arg0]}
target: tiny
objective: device
search: {trials: 2, sampler: random}
output: run
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "c.yaml").write_text(GEMV)
    return tmp_path / "c.yaml"


def tune(config, *arguments):
    return invoke("tune", config, *arguments)


def test_a_run_with_no_winner_fails_and_keeps_no_older_one(config, monkeypatch):
    assert tune(config).exit_code == 0
    call = Executable.__call__
    monkeypatch.setattr(Executable, "__call__", lambda *a: {"result0": call(*a)["result0"] + 1})
    ended = tune(config)
    assert ended.exit_code == 1 and "there is no winner" in ended.stderr
    assert not (config.parent / "run/schedule.mlir").exists()


def test_ctrl_c_shows_the_best_so_far_and_the_folder(config, monkeypatch):
    run = Study.run

    def interrupted(*arguments):
        run(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(Study, "run", interrupted)
    ended = tune(config)
    assert ended.exit_code == 1 and "Best so far of 2 trials" in ended.stdout
    assert f"Run folder: {config.parent / 'run'}" in ended.stdout


def test_a_run_that_is_under_way_never_claims_to_be_finished(config):
    seen = []

    def is_interrupted():
        return json.loads((config.parent / "run/result.json").read_text())["interrupted"]

    autosched.tune(config)
    autosched.tune(config, trials=3, progress=lambda *_: seen.append(is_interrupted()))
    assert seen == [True, True] and not is_interrupted()


def test_a_better_schedule_of_the_users_is_said_to_be(config):
    best = autosched.tune(config, out=config.parent / "wide", trials=1).folder
    narrow = ["--set", "space.units={dpu: [1], tasklet: [1]}"]
    shown = tune(config, *narrow, "--set", f"compare.mine={best / 'schedule.mlir'}").stdout
    assert "Your schedule 'mine' beats the best" in shown
    assert "Your schedule 'mine' takes" in shown and "resident operands" in shown


@pytest.mark.parametrize(
    ("setting", "message"),
    [('output="a\\0b"', "output: a path cannot hold a NUL"), ("a." * 5000 + "b=1", "32 levels")],
    ids=["nul", "deep"],
)
def test_a_strange_setting_gets_one_message(config, setting, message):
    ended = tune(config, "--set", setting)
    assert ended.exit_code == 2 and message in ended.stderr and len(ended.stderr) < 200


@pytest.mark.usefixtures("pictures")
def test_a_run_that_draws_no_report_leaves_none_of_an_earlier_result(config):
    report = autosched.tune(config).folder / "report.html"
    assert report.exists()
    autosched.tune(config, trials=3, report=False)
    assert not report.exists()
