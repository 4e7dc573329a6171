"""A run that is cut off before it has a journal keeps the phases that it had finished."""

from dataclasses import replace

import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.driver import inputs, kept_reference, preparation, run
from autosched.driver.kept_program import keep_program, kept_program
from autosched.driver.kept_reference import KeptReference
from autosched.ir.text.mlir import place_of, print_function
from autosched.partition import partition
from autosched.runner.meanwhile import meanwhile
from autosched.store.checkpoints import Checkpoints
from autosched.store.folder import preparing_run
from autosched.sweeps import sweeping
from tests.driver.cutting_off import Killed, kill, phases_of, small_model
from tests.harness import assert_same, flipping_bits, seeds
from tests.random_graphs import random_graph
from tests.random_programs import random_program
from tests.random_queries import random_query
from tests.random_scans import random_scan

EARLY = ["offloading", "running", "cutting", "building"]
QUICK = {"space": {"allow": [], "units": {"tasklet": 1}}, "search": {"trials": 4}}


@pytest.fixture(autouse=True)
def all_is_slow(monkeypatch):
    """The program is also kept before the run goes on, and not on another core."""
    monkeypatch.setattr(inputs, "LARGE_PROGRAM", 0)
    monkeypatch.setattr(kept_reference, "_SLOW_SECONDS", -1)

    def at_once(work, is_slow):
        if is_slow:
            work()
        return meanwhile(work, False)

    monkeypatch.setattr(preparation, "meanwhile", at_once)


def cut_off(config, out, module=partition, name="ProgramSpace"):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(module, name, kill)
        autosched.tune(config, out=out)


def simulated(folder):
    return small_model(folder) | {"objective": "simulated", "verify": True, **QUICK}


@pytest.mark.parametrize(
    ("module", "name", "left"),
    [
        (KeptReference, "oracle", EARLY[1:]),
        (partition, "cuts_of", EARLY[2:]),
        (partition, "ProgramSpace", EARLY[3:]),
        (run, "optima_of", EARLY[3:]),
    ],
)
def test_no_finished_phase_is_repeated(module, name, left, tmp_path, caplog):
    config, out = simulated(tmp_path), tmp_path / "run"
    first, whole = phases_of(caplog, config, out=tmp_path / "whole", report=False)
    assert first[:4] == EARLY
    cut_off(config, out, module, name)
    phases, result = phases_of(caplog, config, out=out, report=False)
    assert [x for x in phases if x in EARLY] == left
    assert result.summary["best"]["verified"] and result.summary["onnx_reader"] == "agrees"
    assert result.summary["constants"] == whole.summary["constants"]
    for file in ("program.mlir", "schedule.mlir", "timeline.json"):
        assert (out / file).read_text() == (whole.folder / file).read_text()
    assert not (out / ".autosched-checkpoints").exists()


@pytest.mark.parametrize(
    ("phase", "word"), [("program", "offloading"), ("reference", "running"), ("cut", "cutting")]
)
def test_only_a_damaged_phase_is_done_again(phase, word, tmp_path, caplog):
    cut_off(config := simulated(tmp_path), out := tmp_path / "run")
    path = max(out.glob(f".autosched-checkpoints/{phase}-*/[!d]*"), key=lambda x: x.stat().st_size)
    path.write_bytes(path.read_bytes()[:-9])
    phases, result = phases_of(caplog, config, out=out, report=False)
    assert [x for x in phases if x in EARLY] == [word, "building"]
    assert result.summary["best"]["verified"]


def test_a_flipped_bit_in_any_file_hides_a_checkpoint(tmp_path):
    checkpoints = Checkpoints.within(tmp_path)
    folder = checkpoints.keep("cut", "key", lambda x: (x / "file").write_text("content"))
    assert checkpoints.find("cut", "key") == folder and not checkpoints.find("cut", "other")
    for path in folder.iterdir():
        content = path.read_bytes()
        assert not any(checkpoints.find("cut", "key") for _ in flipping_bits(path, range(7)))
        path.write_bytes(content)


def test_a_change_repeats_the_phases_that_depend_on_it(tmp_path, caplog):
    config = simulated(tmp_path)
    changes = {
        "target": ({"target": "upmem-rank"}, EARLY[2:]),
        "space": ({"space": QUICK["space"] | {"factors": "pow2"}}, EARLY[2:]),
        "resident": ({"workload": config["workload"] | {"resident": ["x"]}}, EARLY),
        "objective": ({"objective": "wall"}, ["cutting", "building"]),
        "weights": ({}, EARLY),
    }
    for name, (change, left) in changes.items():
        cut_off(config, tmp_path / name)
        if name == "weights":
            small_model(tmp_path)
        phases, _ = phases_of(caplog, config | change, out=tmp_path / name, report=False)
        assert [x for x in phases if x in EARLY] == left


def test_a_later_front_end_uses_no_checkpoint_of_an_earlier_one(tmp_path, monkeypatch, caplog):
    cut_off(config := simulated(tmp_path), out := tmp_path / "run")
    for module in ("program", "reference", "cut"):
        monkeypatch.setattr(f"autosched.driver.kept_{module}.READER_VERSION", 999)
    assert phases_of(caplog, config, out=out, report=False)[0][:4] == EARLY


def test_a_resumed_run_keeps_the_reference_that_verifies_its_winner(tmp_path):
    config, out = simulated(tmp_path) | {"objective": "device"}, tmp_path / "run"
    cut_off(config, out, run, "optima_of")
    assert not list(out.glob(".autosched-checkpoints/*"))
    cut_off(config, out, run, "summarize")
    assert list(out.glob(".autosched-checkpoints/reference-*"))


def test_only_checkpoints_are_removed_from_their_folder(tmp_path):
    (own := tmp_path / "run/.autosched-checkpoints/cut-notes/mine").mkdir(parents=True)
    autosched.tune(simulated(tmp_path), out=tmp_path / "run", report=False)
    assert list((tmp_path / "run/.autosched-checkpoints").iterdir()) == [own.parent]
    assert own.exists()


def test_a_builders_program_is_known_by_its_fingerprint(tmp_path, caplog):
    source = "from autosched import builder\ndef f():\n    return builder.tensor([8], 'f32') * {}"
    config = {"workload": {"python": f"{tmp_path}/w.py:f"}, "target": "tiny", **QUICK}
    for factor, out in ((2, tmp_path / "same"), (3, tmp_path / "edited")):
        (tmp_path / "w.py").write_text(source.format(2))
        cut_off(config, out)
        (tmp_path / "w.py").write_text(source.format(factor))
        assert ("offloading" in phases_of(caplog, config, out=out, report=False)[0]) == (
            factor == 3
        )


def test_a_folder_that_is_refused_gains_nothing(tmp_path):
    config, out = simulated(tmp_path), tmp_path / "run"
    autosched.tune(config, out=out, report=False)
    (other := tmp_path / "other").mkdir()
    (other / "config.yaml").touch()
    for folder, message in ((out, "another target"), (other, "not a run folder")):
        before = set(folder.iterdir())
        with pytest.raises(autosched.InputError, match=message):
            autosched.tune(config | {"target": "upmem-rank"}, out=folder)
        assert set(folder.iterdir()) == before


def test_a_second_process_is_refused_before_it_loads_anything(tmp_path, monkeypatch):
    monkeypatch.setattr(preparation, "load_inputs", kill)
    with preparing_run(tmp_path / "run"), pytest.raises(autosched.InputError, match="another"):
        autosched.tune(simulated(tmp_path), out=tmp_path / "run")


def test_a_workload_that_cannot_be_read_leaves_no_folder(tmp_path):
    (tmp_path / "bad.mlir").write_text("bad")
    config = {"workload": {"file": str(tmp_path / "bad.mlir")}, "target": "tiny"}
    with pytest.raises(autosched.InputError, match=r"bad\.mlir"):
        autosched.tune(config, out=tmp_path / "runs/bad")
    assert not (tmp_path / "runs").exists()


def test_the_cells_of_a_sweep_share_one_offloading_and_one_reference(tmp_path, monkeypatch):
    base, out, log = simulated(tmp_path), tmp_path / "sweep", tmp_path / "log"
    sweep = {"base": base, "grid": {"target": ["tiny", "upmem-rank"]}}
    alone = [
        autosched.tune(base | {"target": target}, out=tmp_path / target, report=False).summary
        for target in sweep["grid"]["target"]
    ]

    def note(words, *_):  # Cells are other processes.
        with log.open("a") as file:
            print(words.split()[0], file=file)

    monkeypatch.setattr("autosched.progress.PHASES.info", note)
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(sweeping, "_runner", kill)
        autosched.sweep(sweep, out=out)
    table = autosched.sweep(sweep, out=out).cells
    assert [log.read_text().count(word) for word in EARLY] == [1, 1, 2, 2]
    assert [row["device_s"] for row in table] == [x["best"]["device_s"] for x in alone]
    assert not list(out.rglob(".autosched-checkpoints"))


@pytest.mark.parametrize("seed", seeds(0.25))
@pytest.mark.parametrize("kind", [random_program, random_graph, random_query, random_scan])
def test_a_kept_program_still_points_into_the_users_file(kind, seed, tmp_path):
    (tmp_path / "user.mlir").write_text(kind(seed).text)
    config = load_config({"workload": {"file": str(tmp_path / "user.mlir")}, "target": "tiny"})
    workload, checkpoints = load_workload(config), Checkpoints.within(tmp_path)
    origin = inputs.Origin(workload="fingerprint", files="files")
    assert keep_program(checkpoints, config, workload, origin) == print_function(workload.function)
    kept = kept_program(checkpoints, config, "files")
    places = [
        [place_of(op) for op in x.function.walk() if op.results or op.regions]
        for x in (workload, kept.workload)
    ]
    assert places[0] == places[1] and "user.mlir" in places[0][0]
    assert kept.workload.warnings == list(map(str, workload.obstacles)) and kept.origin == origin


@pytest.mark.parametrize("dtype", ["bf16", "f32", "i8"])
def test_kept_results_serve_only_the_inputs_that_gave_them(dtype, tmp_path):
    section = {"einsum": "ij,j->i", "sizes": {"i": 8, "j": 16}, "dtype": dtype}
    workload = load_workload(load_config({"workload": section, "target": "tiny"}))
    first, again = (KeptReference(Checkpoints.within(tmp_path), "workload") for _ in range(2))
    expected = first.oracle(workload, 0).first.evaluation
    found = again.oracle(replace(workload, reference=None), 0).first.evaluation
    assert found.outputs["result0"].dtype == expected.outputs["result0"].dtype
    assert_same(found.outputs, expected.outputs)
    assert found.reduction_length == expected.reduction_length
    assert_same(again.oracle(workload, 1).outputs, workload.oracle(1).outputs)
