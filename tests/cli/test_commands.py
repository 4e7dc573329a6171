import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from autosched import Schedule
from autosched.formatting import format_time
from tests.handwritten import handwritten
from tests.harness import assert_same, invoke


@pytest.fixture
def autosched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = handwritten("row_sums")
    (tmp_path / "p.mlir").write_text(program.text)
    (tmp_path / "s.mlir").write_text(str(Schedule().lift().swap_dims(0, 1)))
    (tmp_path / "c.yaml").write_text("workload: {einsum: 'ik,k', sizes: {i: 16, k: 8}, dtype: i8}")
    np.savez("in.npz", arg0=program.inputs[0], arg1=program.inputs[1])
    np.savez("wide.npz", arg0=program.inputs[0].astype("i8"), arg1=program.inputs[1])
    np.savez("pickled.npz", arg0=np.array([None]), arg1=program.inputs[1])
    np.savez("short.npz", arg0=program.inputs[0])
    return lambda line: invoke(*line.split())


def test_tune_leads_with_the_device_time_the_baseline_and_the_host(autosched):
    lines = autosched("tune c.yaml --trials 2 --set target=tiny").stdout.splitlines()
    summary = json.loads(Path("runs/c/result.json").read_text())
    assert f"{format_time(summary['best']['device_s'])} (simulated)" in lines[0]
    assert "the baseline" in lines[1] and format_time(summary["baseline"]["device_s"]) in lines[1]
    assert "host alone is faster" in lines[2] and format_time(summary["host_only_s"]) in lines[2]
    rest = "\n".join(lines[3:])
    assert "i (parallel, 16)" in rest and "limited by" in rest and "not a hardware time" in rest
    assert "numpy" not in rest and "can beat" not in rest


def test_a_tune_for_wall_time_ends_with_the_winner_and_a_table(autosched):
    done = autosched("tune c.yaml --trials 2 --set target=tiny --set objective=wall")
    assert done.exit_code == 0
    for part in ("i (parallel, 16)", "baseline", "plain numpy", "not device times", "runs/c"):
        assert part in done.stdout
    assert "warning: c.yaml:1: workload.dtype: sums in i8" in done.stderr
    assert "2/2" in done.stderr


def test_run_writes_the_memref_arguments(autosched):
    assert (
        autosched("run p.mlir --schedule s.mlir --inputs in.npz --outputs out.npz").exit_code == 0
    )
    assert_same(np.load("out.npz"), handwritten("row_sums").outputs)


def test_apply_prints_each_form(autosched):
    assert "hierarchy<6x4>" in autosched("apply p.mlir s.mlir").stdout
    assert "!cnm.workgroup<6x4>" in autosched("apply --lower p.mlir s.mlir").stdout
    assert "cnm" not in autosched("apply c.yaml --lower=loops").stdout
    assert '"cnm.compute"(' in autosched("apply p.mlir --generic").stdout
    traced = autosched("apply p.mlir s.mlir --trace")
    assert traced.stderr.count("// after ") == 2 and "hierarchy<4x6>" in traced.stderr


def test_explain_prints_text_json_and_a_picture(autosched):
    text = autosched("explain c.yaml --plot graph.svg").stdout
    assert "k (reduction, extent 8): %arg0[1] %arg1[0]" in text and "candidates" in text
    assert "<svg" in Path("graph.svg").read_text()
    classes = json.loads(autosched("explain c.yaml --json").stdout)["classes"]
    assert [(c["name"], c["kind"]) for c in classes] == [("i", "parallel"), ("k", "reduction")]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def f(:", "m.py:2: "),
        ("def g(): pass", "there is no function 'f'"),
        ("def f(): return 1", "must return a tensor"),
        ("def f(sizes): return b.tensor([sizes['n']])", "m.py:2: KeyError: 'n'"),
        ("def f(): return b.tensor([2]) + b.tensor([3])", "m.py:2: the sizes 2 of"),
        ("def f(): return b.tensor([2], 'i32') / 2", "m.py:2: '/' is not defined for i32"),
    ],
)
def test_faults_in_a_python_workload_name_their_line(autosched, source, message):
    Path("m.py").write_text(f"from autosched import builder as b\n{source}")
    Path("m.yaml").write_text("workload: {python: 'm.py:f'}")
    done = autosched("explain m.yaml")
    assert done.exit_code == 2 and message in done.stderr


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tune missing.yaml", "missing.yaml: cannot read it: No such file"),
        ("tune c.yaml --set search.trials", "expected key.path=value"),
        ("tune c.yaml --trials -1", "the command line: search.trials"),
        (
            "tune c.yaml --set objective=wall --set workload.sizes.i=1000000000000",
            "this computer has",
        ),
        ("tune c.yaml --out p.mlir/run", "cannot use it as a folder for results"),
        ("apply c.yaml s.mlir", "s.mlir:3:3: lift: cannot spread k"),
        ("apply p.mlir p.mlir", "p.mlir: there is no transform.sequence"),
        ("apply p.mlir --function rowsums", "did you mean 'row_sums'"),
        ("apply in.npz", "not UTF-8"),
        ("run p.mlir --inputs wide.npz --outputs o.npz", "arg0 has the dtype int64"),
        ("run p.mlir --inputs pickled.npz --outputs o.npz", "arg0 has the dtype object"),
        ("run p.mlir --inputs short.npz --outputs o.npz", "arg1 (memref<48xi32>) is missing"),
        ("run p.mlir --inputs p.mlir --outputs o.npz", "not a file from numpy.savez"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(autosched, line, message):
    done = autosched(line)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr.splitlines()[-1]


def test_help_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "autosched", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "tune" in done.stdout
    assert not any(name in done.stderr for name in ("xdsl", "optuna", "matplotlib", "numpy"))


def test_the_first_line_of_tune_precedes_the_heavy_imports(autosched):
    command = [sys.executable, "-X", "importtime", "-m", "autosched", "tune", "c.yaml"]
    command += ["--set", "workload.sizes.i=24", "--set", "target.dpu.count=0"]
    done = subprocess.run(command, capture_output=True, text=True)
    line = "Tuning ik,k (i8, i = 24, k = 8) on a target of its own\n"
    before, _, after = done.stderr.partition(line)
    assert not any(name in before for name in ("xdsl", "optuna", "matplotlib", "numpy"))
    (message,) = (x for x in after.splitlines() if not x.startswith("import time"))
    assert done.returncode == 2 and message.startswith("error: ")


@pytest.mark.parametrize("text", ["", "[1]", "workload: 3", "workload: {}", "{a: 1, A: 2}", "{"])
def test_a_config_that_names_no_workload_is_not_announced(autosched, text):
    Path("c.yaml").write_text(text)
    done = autosched("tune c.yaml")
    assert done.exit_code == 2 and done.stderr.startswith("error: c.yaml")


@pytest.mark.parametrize("setting", ["workload.file=new.mlir", "workload={file: new.mlir}"])
def test_tune_announces_the_file_that_it_reads(autosched, setting):
    for name in ("old.mlir", "new.mlir"):
        Path(name).write_text("// A long file.\n" * 1000)
    Path("c.yaml").write_text("workload: {file: old.mlir}")
    shown = invoke("tune", "c.yaml", "--set", setting).stderr
    assert "reading new.mlir" in shown and "old.mlir" not in shown
