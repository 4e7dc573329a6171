"""A run that was cut off keeps what it had finished."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import autosched
from autosched.api import reporting
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.driver import finished, kept_reference, preparation, run, winner
from autosched.frontends.load import read_programs
from autosched.frontends.program import Request
from autosched.ir.text.mlir import parse_function, print_function
from autosched.reference.evaluate import Evaluation
from autosched.runner import evaluator
from autosched.store.journal import Journal
from tests.harness import assert_same, flipping_bits, offloaded, seeds
from tests.onnx_models import layered, real, saved
from tests.random_graphs import random_graph
from tests.random_programs import random_program
from tests.random_queries import random_query
from tests.random_scans import random_scan


def small_model(folder):
    """It is quick to tune, and has two tasks, of which one has equal pieces."""
    weights = {"a": real(8, 8), "b": real(8, 8), "c": real(8, 4)}
    nodes = "p = MatMul(x, a) q = MatMul(p, b) y = MatMul(q, c)"
    path = saved(folder, f"(float[1,8] x) => (float y) {{ {nodes} }}", **weights)
    config = {"workload": {"file": str(path)}, "target": "tiny", "space": "hybrid"}
    return config | {"objective": "device", "verify": False}


def phases_of(caplog, config, **options):
    """Tune, and return the first word of each phase, with the result."""
    caplog.clear()
    with caplog.at_level("INFO", "autosched.phases"):
        result = autosched.tune(config, **options)
    return [x.message.split()[0] for x in caplog.records if x.name == "autosched.phases"], result


class Killed(BaseException):
    """Unlike Ctrl-C, nothing handles it."""


def kill(*_):
    raise Killed


@pytest.mark.usefixtures("pictures")
def test_a_run_that_resumes_repeats_no_phase_that_it_has_finished(tmp_path, monkeypatch, caplog):
    config, out = layered(tmp_path, 6) | {"objective": "device", "verify": False}, tmp_path / "run"
    monkeypatch.setattr(finished, "_SLOW_SECONDS", 0)
    first, whole = phases_of(caplog, config, out=tmp_path / "whole", report=False)
    assert {"offloading", "cutting", "searching"} <= {*first}
    deaths = [(run, "summarize"), (winner, "write_file"), (reporting, "write_report")]
    seen = []
    for module, name in deaths:
        with monkeypatch.context() as patch, pytest.raises(Killed):
            patch.setattr(module, name, kill)
            phases_of(caplog, config, out=out)
        seen.append([x.message.split()[0] for x in caplog.records if x.name == "autosched.phases"])
    assert seen[0][-1] == "choosing"
    # Choosing the winner is unfinished, and needs the spaces in memory.
    assert seen[1] == ["building", "preparing", "choosing", "writing"]
    assert seen[2] == ["checking", "writing", "drawing"]
    assert phases_of(caplog, config, out=out)[0] == ["checking", "drawing"]
    assert (out / "report.html").exists()
    last, result = phases_of(caplog, config, out=out)
    assert last == ["checking"] and result.schedule == whole.schedule
    assert result.summary["tasks"] == whole.summary["tasks"]
    for name in ("scheduled.mlir", "lowered.mlir", "timeline.json"):
        assert (out / name).read_text() == (whole.folder / name).read_text()


@pytest.mark.parametrize("damage", [None, "cut", "emptied", "of another program"])
def test_a_run_that_resumes_has_the_references_results(damage, tmp_path, monkeypatch, caplog):
    config, out = small_model(tmp_path) | {"objective": "simulated", "verify": True}, tmp_path / "r"
    monkeypatch.setattr(kept_reference, "_SLOW_SECONDS", -1)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(run, "optima_of", kill)
        autosched.tune(config, out=out)
    kept = (path := out / ".reference.npz").read_bytes()
    if damage == "of another program":
        reference = kept_reference.KeptReference()
        reference.read(path, Journal(out / "study.log").identity.program)
        reference.write(path, "another")
    elif damage:
        path.write_bytes(kept[: len(kept) // 2 if damage == "cut" else 0])
    phases, result = phases_of(caplog, config, out=out, report=False)
    assert ("running" in phases) == bool(damage)
    assert result.summary["best"]["verified"] and not path.exists()


@pytest.mark.parametrize("dtype", ["bf16", "f32", "i8"])
def test_kept_results_serve_only_the_inputs_that_gave_them(dtype, tmp_path, monkeypatch):
    monkeypatch.setattr(kept_reference, "_SLOW_SECONDS", -1)
    section = {"einsum": "ij,j->i", "sizes": {"i": 8, "j": 16}, "dtype": dtype}
    workload = load_workload(load_config({"workload": section, "target": "tiny"}))
    first, again = kept_reference.KeptReference(), kept_reference.KeptReference()
    expected = first.oracle(workload, 0).first.evaluation
    first.write(tmp_path / "kept", "program")
    again.read(tmp_path / "kept", "program")
    found = again.oracle(replace(workload, reference=None), 0).first.evaluation
    assert found.outputs["result0"].dtype == expected.outputs["result0"].dtype
    assert_same(found.outputs, expected.outputs)
    assert found.reduction_length == expected.reduction_length
    assert_same(again.oracle(workload, 1).outputs, workload.oracle(1).outputs)


def test_a_flipped_bit_never_changes_a_kept_result(tmp_path):
    kept, path, outputs = kept_reference.KeptReference(), tmp_path / "kept", np.arange(4096)
    kept.evaluations["key"] = Evaluation({"result0": outputs}, 1)
    kept.write(path, "program")
    for _ in flipping_bits(path, [*range(256), *range(-200, 0)]):
        (again := kept_reference.KeptReference()).read(path, "program")
        assert all(
            np.array_equal(x.outputs["result0"], outputs) for x in again.evaluations.values()
        )


def test_ctrl_c_while_the_winner_is_written_keeps_it_verified(tmp_path, monkeypatch, caplog):
    config, out = small_model(tmp_path) | {"verify": True}, tmp_path / "run"
    monkeypatch.setattr(finished, "_SLOW_SECONDS", 0)
    write = winner.write_file

    def interrupt(*_):
        monkeypatch.setattr(winner, "write_file", write)
        raise KeyboardInterrupt

    monkeypatch.setattr(winner, "write_file", interrupt)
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
