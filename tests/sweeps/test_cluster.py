import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import psutil
import pytest
import yaml
from distributed import Client, LocalCluster

import autosched
from autosched.driver.inputs import load_inputs
from autosched.store.checkpoints import Checkpoints
from autosched.store.journal import read_trials
from autosched.sweeps import cluster
from autosched.sweeps.bundles import pack, unpack
from autosched.sweeps.grid import read_grid
from autosched.sweeps.preflight import preflight
from autosched.sweeps.relay import JournalTail, write_piece
from autosched.sweeps.running import Job
from tests.simulator import calls, simulator, wait_for

BASE = {"workload": {"einsum": "ik,k->i", "sizes": {"i": 16, "k": 8}}, "target": "tiny"}
SWEEP = {"base": BASE, "grid": {"search.seed": [0, 1, 2]}}


@pytest.fixture
def scheduler(tmp_path):
    with LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", processes=True
    ) as own:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", own.scheduler_address]
        command += ["--no-nanny", "--no-dashboard", "--nthreads=1", "--host=127.0.0.1"]
        command += [f"--local-directory={tmp_path / 'scratch'}", "--memory-limit=0"]
        workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with Client(own, set_as_default=False) as client:
                client.wait_for_workers(2, timeout=120)
            yield own.scheduler_address, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


def test_a_sweep_outlives_a_worker_and_keeps_its_trials(tmp_path, scheduler, monkeypatch):
    (address, workers), out = scheduler, tmp_path / "out"
    base = BASE | {"objective": simulator(tmp_path, hold=True), "search": {"trials": 2}}
    sweep = {"base": base, "grid": {"search.seed": [0, 1]}, "folder": str(tmp_path)}
    with ThreadPoolExecutor() as pool:
        running = pool.submit(autosched.sweep, sweep, out=out, scheduler=address, jobs=1)
        wait_for(lambda: len(calls(tmp_path)) >= 2 or running.done())
        held = psutil.Process(calls(tmp_path)[1])
        assert str(tmp_path / "scratch") in held.cmdline()[1]
        [victim] = (w for w in workers if w.pid in [parent.pid for parent in held.parents()])
        wait_for(lambda: any(map(read_trials, out.glob("*/study.log"))))
        [journal] = out.glob("*/study.log")
        [first] = read_trials(journal)
        victim.kill()
        cells = running.result(timeout=120).cells
    assert [(row["state"], row["trials"]) for row in cells] == [("complete", 2)] * 2
    assert read_trials(journal)[0] == first
    assert len(calls(tmp_path)) == 2 * 2 + 1  # Only the trial that was cut off ran twice.
    config = yaml.safe_load((out / cells[0]["cell"] / "config.yaml").read_text())
    assert (config["objective"]["command"][0], config["objective"]["folder"]) == (
        "./simulate",
        "../..",
    )

    # One worker is left. It is sent the run so far, and adds one trial.
    before, sweep["grid"], base["search"] = (
        len(calls(tmp_path)),
        {"search.seed": [0]},
        {"trials": 3},
    )
    [row] = autosched.sweep(sweep, out=out, scheduler=address).cells
    assert (row["trials"], len(calls(tmp_path))) == (3, before + 1)

    installed = tmp_path / "site" / "autosched-99.0.dist-info"
    installed.mkdir(parents=True)
    (installed / "METADATA").write_text("Metadata-Version: 2.1\nName: autosched\nVersion: 99.0\n")
    monkeypatch.syspath_prepend(installed.parent)
    with pytest.raises(autosched.InputError, match=r"install autosched 99\.0 on every worker"):
        autosched.sweep(sweep, out=out, scheduler=address)


def test_a_relayed_journal_has_only_whole_records_and_follows_a_replacement(tmp_path):
    theirs, ours = tmp_path / "theirs", tmp_path / "ours"
    for path in (theirs, ours):
        path.write_bytes(b"a\ntorn")
    tail = JournalTail(theirs)
    for content, sent, kept in [
        (b"a\nb\nc", b"b\n", b"a\nb\n"),
        (b"a\nb\ncd\n", b"cd\n", b"a\nb\ncd\n"),
        (b"new\n", b"new\n", b"new\n"),
    ]:
        theirs.write_bytes(content)
        write_piece(ours, piece := tail.news())
        assert (piece.content, ours.read_bytes(), tail.news()) == (sent, kept, None)


def test_an_unreachable_scheduler_gets_one_message(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as closed, pytest.raises(autosched.InputError, match="no Dask scheduler"):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        autosched.sweep(SWEEP, out=tmp_path / "out", scheduler=address)
    assert not (tmp_path / "out").exists()


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(autosched.InputError, match=r"autosched\[cluster\]"):
        autosched.sweep(SWEEP, out=tmp_path, scheduler="tcp://127.0.0.1:0")


def python_workload(folder):
    (folder / "parts").mkdir()
    (folder / "parts" / "extents.py").write_text(
        "from pathlib import Path\nN = int(Path(__file__).with_name('n.txt').read_text())"
    )
    (folder / "parts" / "n.txt").write_text("16")
    (folder / "p.py").write_text(
        "from autosched import builder as b\nfrom parts.extents import N\n"
        "def f():\n    x = b.tensor([N], 'i32')\n    return x + x\n"
    )
    np.savez(folder / "in.npz", arg0=np.arange(16, dtype=np.int32))
    return {"python": "p.py:f", "inputs": "in.npz"}


def onnx_workload(folder):
    make, weights = onnx.helper, onnx.numpy_helper.from_array(np.ones((8, 4), np.float32), "w")
    x, y = (make.make_tensor_value_info(n, 1, s) for n, s in (("x", [16, 8]), ("y", [16, 4])))
    graph = make.make_graph([make.make_node("MatMul", ["x", "w"], ["y"])], "g", [x], [y], [weights])
    model = make.make_model(graph, opset_imports=[make.make_opsetid("", 17)])
    onnx.save(model, folder / "m.onnx", save_as_external_data=True, location="w", size_threshold=0)
    return {"file": "m.onnx"}


@pytest.mark.parametrize("workload", [python_workload, onnx_workload])
def test_a_bundle_needs_no_file_of_its_sender(tmp_path, workload):
    (home := tmp_path / "home").mkdir()
    (home / "unrelated.txt").write_text("private")
    (home / "t.yaml").write_text("base: tiny")
    (home / "mine.mlir").write_text(str(autosched.Schedule()))
    base = {"workload": workload(home), "target": "t.yaml", "compare": {"mine": "mine.mlir"}}
    [cell] = read_grid({"base": base, "cases": [{}], "folder": home}).cells
    found = preflight([cell], home, Checkpoints.within(home))[cell.name]
    bundle = pack(Job(cell.name, cell.config, home / "run", found), home)
    assert b"private" not in bundle.files.values()
    shutil.rmtree(home)
    job = unpack(bundle, tmp_path / "away")
    inputs = load_inputs(job.config, job.out, job.preflight.checkpoints, job.preflight.read)
    assert inputs.origin == found.origin and "mine" in inputs.compared
