import os
import resource
import signal
import subprocess
import sys
import time

import numpy as np
import optuna
import psutil
import pytest

import autosched
from autosched.runner.evaluator import Evaluator
from autosched.runner.worker import Worker, WorkerError, idle_cores
from autosched.store.journal import read_trials

GEMV = "workload: {einsum: 'ik,k->i', sizes: {i: 96, k: 96}}\nobjective: wall\n"


def hang(_):
    time.sleep(60)


def crash(_):
    os.kill(os.getpid(), signal.SIGKILL)


def swell(_):
    held = np.ones(200 << 20, np.uint8)
    time.sleep(60)
    return held


def own_pid(_):
    return os.getpid()


def cores(_):
    return os.sched_getaffinity(0)


@pytest.mark.parametrize(
    ("action", "timeout", "message"),
    [(hang, 0.2, "stopped after"), (crash, 30, "killed"), (swell, 30, "more than 50 MiB")],
)
def test_a_worker_outlives_a_call_that_does_not_return(action, timeout, message):
    with Worker("subject", memory=50 << 20) as worker:
        with pytest.raises(WorkerError, match=message):
            worker.call(action, timeout=timeout)
        assert worker.call(len) == 7


@pytest.mark.skipif(sys.platform != "linux" or len(cores(None)) < 2, reason="needs two cores")
def test_workers_are_pinned_apart():
    first, second = (Worker(None, core) for core in idle_cores(2))
    with first, second:
        assert len(first.call(cores)) == 1 and first.call(cores) != second.call(cores)


@pytest.fixture
def config(tmp_path):
    (tmp_path / "gemv.yaml").write_text(GEMV + "output: run\n")
    return tmp_path / "gemv.yaml"


def test_a_crash_fails_its_trial_alone(config, monkeypatch):
    measure, marker = Evaluator.measure, config.with_name("crashed")

    def crash_once(*arguments):
        if not marker.exists():
            marker.touch()
            crash(None)
        return measure(*arguments)

    monkeypatch.setattr(Evaluator, "measure", crash_once)
    assert autosched.tune(config, trials=3).summary["trials"] == {"measured": 2, "failed": 1}


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_ended_keeps_its_trials_and_leaves_no_worker(config, ending):
    command = [sys.executable, "-m", "autosched", "tune", config, "--trials=900", "--jobs=2"]
    journal = config.with_name("run") / "study.log"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        while not journal.exists() or len(before := read_trials(journal)) < 3:
            assert process.poll() is None
            time.sleep(0.1)
        workers = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(ending)
        assert "Traceback" not in process.communicate()[1]
    alive = psutil.wait_procs(workers, timeout=1)[1]
    assert workers and all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)
    assert journal.with_name("schedule.mlir").exists() == (ending == signal.SIGINT)
    count = len(read_trials(journal)) + 1
    assert autosched.tune(config, trials=count).summary["trials"] == {
        "measured": count,
        "failed": 0,
    }
    after = read_trials(journal)  # With two jobs, trials end out of order.
    assert all(trial in after for trial in before)


def test_a_full_disk_loses_no_finished_trial(config):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))

    command = [sys.executable, "-B", "-m", "autosched", "tune", config]
    ended = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True)
    assert ended.returncode == 1 and "study.log: cannot write it" in ended.stderr
    before = read_trials(journal := config.with_name("run") / "study.log")
    autosched.tune(config, trials=len(before) + 1)
    assert before and read_trials(journal)[:-1] == before


def test_times_from_another_computer_are_named(config, monkeypatch, caplog):
    monkeypatch.setattr("autosched.driver.opening.this_computer", lambda: "an abacus")
    autosched.tune(config, trials=1)
    monkeypatch.undo()
    assert autosched.tune(config, trials=2).summary["other_machines"] == ["an abacus"]
    assert "another computer (an abacus)" in caplog.text


def test_any_optuna_sampler_may_choose(config):
    class Last(optuna.samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            return distribution.high

    folder = autosched.tune(config, trials=2, sampler=Last()).folder
    assert read_trials(folder / "study.log")[1].candidate.parameters["i.leaves"] >= 96


def test_a_sampler_that_raises_is_named_and_the_best_so_far_is_written(config):
    with pytest.raises(autosched.InputError, match=r"GridSampler raised .* such as i\.leaves"):
        autosched.tune(config, trials=2, sampler=optuna.samplers.GridSampler({"x": [0]}))
    assert (config.with_name("run") / "schedule.mlir").exists()


def test_a_sampler_or_an_objective_may_be_a_name_but_nothing_else(config):
    folder = autosched.tune(config, trials=1, sampler="exhaustive", objective="device").folder
    assert "sampler: exhaustive" in (text := (folder / "config.yaml").read_text())
    assert "objective: device" in text
    for wrong in ({"sampler": optuna.samplers.TPESampler}, {"sampler": "tp"}, {"objective": 3}):
        with pytest.raises(autosched.InputError, match=next(iter(wrong))):
            autosched.tune(config, **wrong)


def test_a_worker_that_is_killed_between_calls_costs_no_call():
    with Worker("subject") as worker:
        os.kill(pid := worker.call(own_pid), signal.SIGKILL)
        os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        assert worker.call(len) == 7


def test_the_memory_limit_binds_a_trial_however_short(config):
    with pytest.raises(autosched.VerificationError):
        autosched.tune(config, trials=1, overrides={"search.trial_memory": "1KiB"})
    # On a busy computer, the worker's own limit may be met first.
    assert " 1 KiB" in (config.with_name("run") / "trials.csv").read_text()


def test_a_crash_in_the_finals_is_told(config, monkeypatch, caplog):
    monkeypatch.setattr("autosched.runner.remeasure.side_by_side", lambda *_: crash(None))
    assert autosched.tune(config, trials=1).summary["best"]["wall_interval_s"] is None
    assert "could not be timed again" in caplog.text
