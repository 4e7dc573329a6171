import importlib
import json
import multiprocessing
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
import yaml

import autosched
from autosched.cli.commands import main
from autosched.store.journal import read_trials
from tests.harness import csv_rows, invoke
from tests.simulator import calls, is_alive, simulator, wait_for


def spec(trials=2, sizes=(16,), **base):
    workload = {"einsum": "ik,k->i", "sizes": {"k": 8}}
    base = {"workload": workload, "target": "tiny", "objective": "device", **base}
    return {"base": {"search": {"trials": trials}, **base}, "grid": {"workload.sizes.i": [*sizes]}}


def rows(folder):
    return csv_rows(folder / "summary.csv")


def visible_contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_sweep_records_failures_resumes_extends_and_refuses_another_base(tmp_path, caplog):
    file, out = tmp_path / "s.yaml", tmp_path / "runs" / "s"
    file.write_text(
        yaml.safe_dump(spec() | {"cases": [{"workload.sizes.i": 4, "target.dpu.scratchpad": 8}]})
    )
    done = invoke("sweep", file, "--jobs", "2")
    assert done.exit_code == 1 and "1 complete, 1 failed" in done.stdout
    good, bad = rows(out)
    assert bad["state"] == "failed" and bad["problem"] in done.stderr and not bad["device_s"]
    index = json.loads((out / "sweep.json").read_text())
    assert index["keys"] == ["workload.sizes.i", "target.dpu.scratchpad"]
    assert index["cells"][0] == {"name": good["cell"], "keys": {"workload.sizes.i": "16", "target.dpu.scratchpad": "4KiB"}, "state": "complete", "problem": None}  # fmt: skip
    assert (out / "report.html").exists()

    alone = autosched.tune(out / good["cell"] / "config.yaml", out=tmp_path / "alone", report=False)
    assert float(good["device_s"]) == alone.summary["best"]["device_s"]
    phases = sum(float(good[f"{phase}_s"]) for phase in ("scatter", "kernel", "gather", "host"))
    assert phases == pytest.approx(float(good["device_s"]))
    [compute] = alone.description["computes"].values()
    assert {level: int(good[f"units.{level}"]) for level in compute["units"]} == compute["units"]
    assert (good["verified"], good["trials"]) == ("true", "2")

    before = visible_contents(out / good["cell"])
    again = autosched.sweep(out / "sweep.yaml", dry_run=True)
    assert [row["state"] for row in again.cells] == ["complete", "pending"]
    for change, key in [({"space": "pow2"}, "space"), ({"search": {"seed": 5}}, "seed")]:
        with pytest.raises(autosched.InputError, match=f"a run of another {key}"):
            autosched.sweep(spec(**change), out=out)
    autosched.sweep(spec(), out=out)
    assert visible_contents(out / good["cell"]) == before

    assert autosched.sweep(spec(trials=3), out=out).cells[0]["trials"] == 3
    journal = out / good["cell"] / "study.log"
    assert journal.read_bytes().startswith(before[journal])
    assert "more trials" not in caplog.text
    assert autosched.sweep(spec(), out=out).cells[0]["trials"] == 3 and "more trials" in caplog.text


def test_a_complete_cell_with_a_damaged_winner_is_written_again(tmp_path):
    [cell] = autosched.sweep(spec(), out=tmp_path).cells
    script = tmp_path / cell["cell"] / "schedule.mlir"
    sound = script.read_text()
    script.write_text(sound[:40])
    assert autosched.sweep(spec(), out=tmp_path, dry_run=True).cells[0]["state"] == "pending"
    [again] = autosched.sweep(spec(), out=tmp_path).cells
    assert script.read_text() == sound and (again["state"], again["trials"]) == ("complete", 2)


def test_a_killed_cell_fails_alone_and_failed_cells_are_retried(tmp_path):
    sweep = spec(objective=simulator(tmp_path, hold=True), sizes=[16, 32], verify=False)
    sweep["folder"], out = str(tmp_path), tmp_path / "out"
    with ThreadPoolExecutor() as pool:
        running = pool.submit(autosched.sweep, sweep, out=out)
        wait_for(lambda: len(calls(tmp_path)) == 2)
        (tmp_path / "broken").touch()
        psutil.Process(calls(tmp_path)[1]).parent().parent().kill()
        killed, broken = running.result().cells
    assert "killed" in killed["problem"] and "every trial failed" in broken["problem"]
    (tmp_path / "broken").unlink()
    assert [row["command_s"] for row in autosched.sweep(sweep, out=out).cells] == [0.5, 0.5]
    assert len(calls(tmp_path)) == 4 + 3  # The killed cell has kept its first trial.


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_ended_sweep_leaves_no_process_and_keeps_its_trials(tmp_path, capfd, how):
    file, out = tmp_path / "s.yaml", tmp_path / "runs" / "s"
    file.write_text(yaml.safe_dump(spec(objective=simulator(tmp_path, hold=True), verify=False)))

    def command():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        main(["sweep", str(file), "--jobs", "2"])

    process = multiprocessing.get_context("fork").Process(target=command)
    process.start()
    try:
        wait_for(lambda: len(calls(tmp_path)) == 2)
        with pytest.raises(autosched.InputError, match="another autosched"):
            autosched.sweep(file)
        family = psutil.Process(process.pid).children(recursive=True)
    finally:
        os.kill(process.pid, how)
    wait_for(lambda: not process.is_alive())
    said = capfd.readouterr().err
    assert ("interrupted" in said) == (how == signal.SIGINT)
    assert "Traceback" not in said and "Warning" not in said
    wait_for(lambda: not any(map(is_alive, family)))
    [row] = rows(out)
    assert row["state"] == "pending"
    assert len(read_trials(out / row["cell"] / "study.log")) == 1


def test_wall_times_of_unlike_machines_are_flagged(tmp_path, caplog):
    sweep = spec(trials=1, objective="wall")
    [row] = autosched.sweep(sweep, out=tmp_path).cells
    assert "unlike" not in caplog.text
    result = tmp_path / row["cell"] / "result.json"
    result.write_text(json.dumps(json.loads(result.read_text()) | {"other_machines": ["a VAX"]}))
    autosched.sweep(sweep, out=tmp_path)
    assert "unlike machines" in caplog.text and "a VAX" in caplog.text


def test_a_folder_of_other_files_is_refused(tmp_path):
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(autosched.InputError, match="not a sweep folder"):
        autosched.sweep(spec(), out=tmp_path)
    assert (tmp_path / "summary.csv").read_text() == "mine"


def test_a_moved_sweep_resumes_and_grows_without_its_workload_file(tmp_path):
    project = tmp_path / "project"
    project.mkdir()
    gemv = {"einsum": "ik,k->i", "sizes": {"i": 16, "k": 8}}
    (project / "p.mlir").write_text(autosched.apply({"workload": gemv}))
    base = spec()["base"] | {"workload": {"file": "p.mlir"}}
    (project / "s.yaml").write_text(yaml.safe_dump({"base": base, "grid": {"search.seed": [0]}}))
    (first,) = autosched.sweep(project / "s.yaml").cells
    file = (project / "runs" / "s").rename(tmp_path / "moved") / "sweep.yaml"
    data = yaml.safe_load(file.read_text())
    file.write_text(yaml.safe_dump(data | {"grid": {"search.seed": [0, 1]}}))
    old, new = autosched.sweep(file).cells
    assert old == first
    assert (new["state"], new["baseline_device_s"]) == ("complete", first["baseline_device_s"])
    data["base"]["workload"]["file"] = "other/p.mlir"
    file.write_text(yaml.safe_dump(data))
    with pytest.raises(autosched.InputError, match=r"other/p\.mlir"):
        autosched.sweep(file)


POOL = """
from concurrent.futures import ThreadPoolExecutor
threads = ThreadPoolExecutor(1)
"""
WORKLOAD = """
import pool
from autosched import builder as b

def f():
    return b.tensor([pool.threads.submit(int, "32").result(timeout=5)], "i32") * 2
"""


def test_a_workload_may_use_a_library_whose_threads_the_caller_has_started(tmp_path, monkeypatch):
    (tmp_path / "pool.py").write_text(POOL)
    (tmp_path / "w.py").write_text(WORKLOAD)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("pool").threads.submit(int).result()  # A fork would lack this thread.
    base = {"workload": {"python": f"{tmp_path}/w.py:f"}, "target": "tiny", "objective": "device"}
    base["search"] = {"trials": 1}
    found = autosched.sweep({"base": base, "cases": [{}]}, out=tmp_path / "out")
    assert [cell["state"] for cell in found.cells] == ["complete"]
