import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from autosched import Schedule
from autosched.cli import main
from tests.handwritten import handwritten
from tests.harness import assert_same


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
    return lambda line: CliRunner().invoke(main, line.split(), catch_exceptions=False)


def test_tune_ends_with_the_winner_and_a_table(autosched):
    done = autosched("tune c.yaml --trials 2 --set target=tiny")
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


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tune missing.yaml", "missing.yaml: cannot read it: No such file"),
        ("tune c.yaml --set search.trials", "expected key.path=value"),
        ("tune c.yaml --trials -1", "the command line: search.trials"),
        ("tune c.yaml --set workload.sizes.i=1000000000000", "this computer has"),
        ("tune c.yaml --out p.mlir/run", "cannot use it as the run folder"),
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
