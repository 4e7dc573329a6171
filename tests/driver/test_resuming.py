"""A run that was cut off keeps what it had finished."""

import json
import re

import pytest

import autosched
from autosched.api import reporting
from autosched.driver import finished, preparation, run, winner_ir
from autosched.frontends.load import read_programs
from autosched.frontends.program import Request
from autosched.ir.text.mlir import parse_function, print_function
from autosched.runner import evaluator
from autosched.store.journal import Journal
from tests.driver.cutting_off import Killed, kill, phases_in, phases_of, small_model
from tests.harness import offloaded, seeds
from tests.onnx_models import layered, real, saved
from tests.random_graphs import random_graph
from tests.random_programs import random_program
from tests.random_queries import random_query
from tests.random_scans import random_scan


@pytest.mark.usefixtures("pictures")
def test_a_run_that_resumes_repeats_no_phase_that_it_has_finished(tmp_path, monkeypatch, caplog):
    config, out = layered(tmp_path, 6) | {"objective": "device", "verify": False}, tmp_path / "run"
    monkeypatch.setattr(finished, "_SLOW_SECONDS", 0)
    monkeypatch.setattr("autosched.store.checkpoints._SLOW_SECONDS", 0)
    first, whole = phases_of(caplog, config, out=tmp_path / "whole", report=False)
    assert {"offloading", "cutting", "searching"} <= {*first}
    deaths = [(run, "summarize"), (winner_ir, "write_file"), (reporting, "write_report")]
    seen = []
    for module, name in deaths:
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(module, name, kill)
            phases_of(caplog, config, out=out)
        seen.append(phases_in(caplog))
    assert seen[0][-1] == "choosing"
    assert seen[1] == ["preparing", "choosing", "writing"]
    assert seen[2] == ["checking", "writing", "drawing"]
    assert phases_of(caplog, config, out=out)[0] == ["checking", "drawing"]
    assert (out / "report.html").exists()
    last, result = phases_of(caplog, config, out=out)
    assert last == ["checking"] and result.schedule == whole.schedule
    assert result.summary["tasks"] == whole.summary["tasks"]
    for name in ("scheduled.mlir", "lowered.mlir", "timeline.json"):
        assert (out / name).read_text() == (whole.folder / name).read_text()


def test_ctrl_c_while_the_winner_is_written_keeps_it_verified(tmp_path, monkeypatch, caplog):
    config, out = small_model(tmp_path) | {"verify": True}, tmp_path / "run"
    monkeypatch.setattr(finished, "_SLOW_SECONDS", 0)
    write = winner_ir.write_file

    def interrupt(*_):
        monkeypatch.setattr(winner_ir, "write_file", write)
        raise KeyboardInterrupt

    monkeypatch.setattr(winner_ir, "write_file", interrupt)
    with pytest.raises(run.Interrupted) as raised:
        autosched.tune(config, out=out, report=False)
    assert raised.value.result.summary["best"]["verified"] and (out / "lowered.mlir").exists()
    assert phases_of(caplog, config, out=out, report=False) == (["checking"], raised.value.result)


def test_a_finished_run_removes_what_a_killed_one_was_writing(tmp_path, monkeypatch, caplog):
    config, out = small_model(tmp_path), tmp_path / "run"
    monkeypatch.setattr(finished, "_SLOW_SECONDS", 0)
    autosched.tune(config, out=out, report=False)
    (draft := out / ".lowered.mlir.123.tmp").touch()
    assert phases_of(caplog, config, out=out, report=False)[0] == ["checking"]
    assert not draft.exists()


def test_a_finished_run_gives_its_warnings_again(tmp_path, monkeypatch, caplog):
    config, out = small_model(tmp_path), tmp_path / "run"
    monkeypatch.setattr(finished, "_SLOW_SECONDS", 0)
    for is_finished in (False, True):
        phases, _ = phases_of(caplog, config, out=out, trials=3, report=False)
        assert (phases == ["checking"]) == is_finished
        assert caplog.text.count("some tasks keep their baseline") == 1


def test_a_task_whose_search_was_killed_is_searched_in_the_next_run(tmp_path, monkeypatch, caplog):
    config, out = small_model(tmp_path), tmp_path / "run"
    monkeypatch.setattr(finished, "_SLOW_SECONDS", 0)
    with monkeypatch.context() as patch:
        search = run.optima_of
        patch.setattr(run, "optima_of", lambda tasks, *rest: search(tasks[1:], *rest))
        autosched.tune(config, out=out, report=False)
    assert "searching" in phases_of(caplog, config, out=out, report=False)[0]
    assert phases_of(caplog, config, out=out, report=False)[0] == ["checking"]


@pytest.mark.parametrize("is_read_again", [False, True])
def test_a_stored_cut_of_another_program_is_not_used(is_read_again, tmp_path, caplog):
    config, out = small_model(tmp_path), tmp_path / "run"
    first = autosched.tune(config, out=out, report=False)
    cut = (journal := Journal(out / "study.log")).cut
    journal.keep_cut([[["op999"]], *cut])
    if is_read_again:
        (out / "program.mlir").unlink()
    phases, result = phases_of(caplog, config, out=out, report=False)
    assert "cutting" in phases and result.schedule == first.schedule
    assert Journal(out / "study.log").cut == cut or not is_read_again


@pytest.mark.parametrize("seed", seeds(0.25))
@pytest.mark.parametrize("kind", [random_program, random_graph, random_query, random_scan])
def test_a_stored_program_is_read_back_as_offloading_left_it(kind, seed, tmp_path):
    text = print_function(offloaded(kind(seed).text))
    (tmp_path / "program.mlir").write_text(text)
    (stored,) = read_programs(tmp_path / "program.mlir", Request())
    assert without_names(print_function(stored.function)) == without_names(text)
    # So a run reads its own program with no front end.
    assert parse_function(text).is_structurally_equivalent(stored.function)


def without_names(text):
    return re.sub(r"%\w+", "%", text)


def test_a_finished_run_is_not_prepared_again_until_something_changes(tmp_path, monkeypatch):
    monkeypatch.setattr(finished, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(evaluator, "LARGE_PROGRAM", 0)
    text = "(float[4] x) => (float[4] y) { y = Mul(x, w) }"
    workload = {"file": str(saved(tmp_path, text, w=real(4)))}
    config, out = {"workload": workload, "target": "tiny", "objective": "device"}, tmp_path / "run"
    prepared, load = [], preparation.load_inputs
    monkeypatch.setattr(preparation, "load_inputs", lambda *x: prepared.append(x) or load(*x))
    first, again = (autosched.tune(config, out=out, trials=2) for _ in range(2))
    assert first.summary["best"]["verified"] and again == first and len(prepared) == 1
    for name, count in (("lowered.mlir", 1), ("result.json", 1), ("schedule.json", 2)):
        (out / name).write_text("")
        assert (
            autosched.tune(config, out=out, trials=2).summary["layers"] == first.summary["layers"]
        )
        assert len(prepared) == count and (out / name).read_text()
    stamp = json.loads((out / ".finished.json").read_text())
    stamp["summary"]["best"]["device_s"] = 1
    (out / ".finished.json").write_text(json.dumps(stamp))
    assert autosched.tune(config, out=out, trials=2).summary["best"]["device_s"] < 1
    autosched.tune(config, out=out, trials=3)
    assert json.loads((out / "result.json").read_text())["trials"]["measured"] == 3
    count = len(prepared)
    monkeypatch.setattr(finished, "MODEL_VERSION", 0)
    autosched.tune(config, out=out, trials=3)
    (out / ".finished.json").write_text('{"settings": "", "has_report": true, "files": {}}')
    for _ in range(2):
        autosched.tune(config, out=out, trials=3)
    assert len(prepared) == count + 2
    saved(tmp_path, text, w=real(4))
    with pytest.raises(autosched.InputError, match="another workload"):
        autosched.tune(config, out=out, trials=3)
