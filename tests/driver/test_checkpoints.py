"""A run that is cut off keeps the phases that it had finished."""

from contextlib import nullcontext
from dataclasses import replace

import pytest

import autosched
from autosched.config import workload as loading
from autosched.config.config import load_config
from autosched.config.workload import load_source, load_workload
from autosched.driver import finished, inputs, opening, preparation, run, winner_ir
from autosched.driver.kept_program import KeptProgram
from autosched.driver.kept_reference import KeptReference
from autosched.ir.text.mlir import place_of, print_function
from autosched.partition import partition, task_spaces
from autosched.runner import evaluator, reader_check, remeasure
from autosched.runner.meanwhile import meanwhile
from autosched.store.checkpoints import Checkpoints
from autosched.store.folder import WINNER_FILES, preparing_run
from autosched.sweeps import sweeping
from tests.driver.cutting_off import Killed, kill, phases_of, small_model
from tests.harness import assert_same, flipping_bits, seeds
from tests.layers import KINDS
from tests.random_bins import random_bins
from tests.random_ragged import random_rows

EARLY = ["offloading", "running", "cutting", "building"]
PHASES = ["translating", *EARLY, "searching", "pricing", "verifying", "judging", "choosing"]
"""In the order in which they end."""
QUICK = {"space": {"allow": [], "units": {"tasklet": 1}}, "search": {"trials": 4}}


@pytest.fixture(autouse=True)
def all_is_slow(monkeypatch):
    """A checkpoint is also written before the run goes on, and not on another core."""
    for module in (inputs, evaluator):
        monkeypatch.setattr(module, "LARGE_PROGRAM", 0)
    monkeypatch.setattr("autosched.store.checkpoints._SLOW_SECONDS", -1)
    monkeypatch.setattr(finished, "_SLOW_SECONDS", 0)

    def at_once(work, is_slow, keeps):
        result = work()
        return nullcontext(lambda: result)

    for module in (inputs, preparation, winner_ir):
        monkeypatch.setattr(module, "meanwhile", at_once)


def cut_off(config, out, module=run, name="claim_journal"):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(module, name, kill)
        autosched.tune(config, out=out)


def simulated(folder):
    return small_model(folder) | {"objective": "simulated", "verify": True, **QUICK}


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Give what any process has begun since the last time, with the work that has no phase."""

    def note(words, *_):
        with (tmp_path / "log").open("a") as file:
            print(words.split()[0], file=file)

    def noting(work, word):
        return lambda *given, **named: note(word) or work(*given, **named)

    monkeypatch.setattr("autosched.progress.PHASES.info", note)
    monkeypatch.setattr(
        run._OpenRun, "pricing_baseline", lambda _: nullcontext()
    )  # That would be unseen.
    for module, name, word in [
        (inputs, "load_source", "translating"),
        (reader_check, "check_reader", "judging"),
    ]:
        monkeypatch.setattr(module, name, noting(getattr(module, name), word))

    def take():
        words = (tmp_path / "log").read_text().split()
        (tmp_path / "log").unlink()
        return words

    return take


@pytest.mark.parametrize(
    ("module", "name", "done"),
    [
        (loading, "offload", "translating"),
        (KeptReference, "oracle", "offloading"),
        (partition, "cuts_of", "running"),
        (task_spaces, "ProgramSpace", "cutting"),
        (run, "claim_journal", "building"),
        (run, "write_inputs", "building"),
        (opening, "write_constants", "building"),
        (run, "optima_of", "building"),
        (run, "assemblies", "searching"),
        (run, "remeasure", "pricing"),
        (reader_check.OutsideJudge, "verdict", "verifying"),
        (run, "summarize", "judging"),
        (winner_ir, "write_file", "choosing"),
    ],
)
def test_no_finished_phase_is_repeated(module, name, done, tmp_path, log):
    config, out = simulated(tmp_path), tmp_path / "run"
    whole = autosched.tune(config, out=tmp_path / "whole", report=False)
    assert {*PHASES} <= {*log()}
    cut_off(config, out, module, name)
    log()
    result = autosched.tune(config, out=out, report=False)
    phases, count = log(), PHASES.index(done) + 1
    assert not {*phases} & {*PHASES[:count]}
    assert {*phases} >= {*PHASES[count:]} - {"judging"}  # Another core may have finished that.
    assert result.summary["best"]["verified"] and result.summary["onnx_reader"] == "agrees"
    for key in ("constants", "tasks", "layers", "why"):
        assert result.summary[key] == whole.summary[key]
    for file in ("program.mlir", *WINNER_FILES, "timeline.json"):
        assert (out / file).read_text() == (whole.folder / file).read_text()
    assert not (out / ".autosched-checkpoints").exists()


@pytest.mark.parametrize(("module", "name"), [(run, "remeasure"), (winner_ir, "write_file")])
def test_the_winner_is_not_rewritten_again(module, name, tmp_path, monkeypatch):
    cut_off(config := simulated(tmp_path), out := tmp_path / "run", module, name)
    monkeypatch.setattr(evaluator.Rewritten, "of", kill)
    assert autosched.tune(config, out=out, report=False).summary["best"]["verified"]


def test_another_seed_verifies_the_winner_again(tmp_path, log):
    cut_off(config := simulated(tmp_path), out := tmp_path / "run", run, "summarize")
    log()
    autosched.tune(config, out=out, seed=1, report=False)
    assert {"verifying", "judging"} <= {*log()}


def test_a_verification_that_failed_is_tried_again(tmp_path):
    config, out = simulated(tmp_path), tmp_path / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(remeasure, "_verified", None)
        cut_off(config, out, run, "summarize")
    assert autosched.tune(config, out=out, report=False).summary["best"]["verified"]


@pytest.mark.parametrize(
    ("module", "name", "done"),
    [(loading, "offload", "translating"), (KeptReference, "oracle", "offloading")],
)
def test_ctrl_c_waits_for_the_core_that_writes_a_checkpoint(
    module, name, done, tmp_path, monkeypatch, log
):
    def interrupt(*_):
        raise KeyboardInterrupt

    config, out = simulated(tmp_path), tmp_path / "run"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        for user in (inputs, preparation):
            patch.setattr(user, "meanwhile", meanwhile)
        patch.setattr(module, name, interrupt)
        autosched.tune(config, out=out)
    assert {done, "keeping"} <= {*log()}
    autosched.tune(config, out=out, report=False)
    assert done not in log()


@pytest.mark.parametrize(
    ("phase", "words"),
    [
        ("arrays", ["translating", "offloading"]),
        ("source", []),
        ("program", ["offloading"]),
        ("reference", ["running"]),
        ("cut", ["cutting"]),
        ("spaces", ["building"]),
    ],
)
def test_only_a_damaged_phase_is_done_again(phase, words, tmp_path, log):
    cut_off(config := simulated(tmp_path), out := tmp_path / "run")
    files = (x for x in out.glob(f".autosched-checkpoints/{phase}-*/*") if x.stem != "digests")
    path = max(files, key=lambda x: x.stat().st_size)
    path.write_bytes(path.read_bytes()[:-9])
    log()
    assert autosched.tune(config, out=out, report=False).summary["best"]["verified"]
    assert [x for x in log() if x in ("translating", *EARLY)] == words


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


def test_a_later_version_uses_no_checkpoint_of_an_earlier_one(tmp_path, monkeypatch, caplog):
    cut_off(config := simulated(tmp_path), out := tmp_path / "run")
    monkeypatch.setattr("autosched.store.checkpoints._code_digest", lambda: "later")
    assert phases_of(caplog, config, out=out, report=False)[0][:4] == EARLY


def test_a_resumed_run_keeps_the_reference_that_verifies_its_winner(tmp_path):
    config, out = simulated(tmp_path) | {"objective": "device"}, tmp_path / "run"
    cut_off(config, out, run, "optima_of")
    assert not list(out.glob(".autosched-checkpoints/reference-*"))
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


def test_the_cells_of_a_sweep_share_one_offloading_and_one_reference(tmp_path, monkeypatch, log):
    base, out = simulated(tmp_path), tmp_path / "sweep"
    sweep = {"base": base, "grid": {"target": ["tiny", "upmem-rank"]}}
    alone = [
        autosched.tune(base | {"target": target}, out=tmp_path / target, report=False).summary
        for target in sweep["grid"]["target"]
    ]
    log()
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(sweeping, "_runner", kill)
        autosched.sweep(sweep, out=out)
    table = autosched.sweep(sweep, out=out).cells
    assert list(map(log().count, EARLY)) == [1, 1, 2, 2]
    assert [row["device_s"] for row in table] == [x["best"]["device_s"] for x in alone]
    assert not list(out.rglob(".autosched-checkpoints"))


@pytest.mark.parametrize("seed", seeds(0.25))
@pytest.mark.parametrize("kind", [*KINDS, random_bins, random_rows])
@pytest.mark.parametrize("is_offloaded", [False, True])
def test_a_kept_program_still_points_into_the_users_file(is_offloaded, kind, seed, tmp_path):
    (tmp_path / "user.mlir").write_text(kind(seed).text)
    config = load_config({"workload": {"file": str(tmp_path / "user.mlir")}, "target": "tiny"})
    workload = load_workload(config)
    place = KeptProgram(Checkpoints.within(tmp_path), config, "files")
    origin = inputs.Origin(workload="fingerprint", files="files")
    if is_offloaded:
        place.keep_offloaded(workload, origin)
    else:
        place.keep_source(load_source(config), origin)
    kept = place.load()
    assert (kept.text or print_function(kept.workload.function)) == print_function(
        workload.function
    )
    places = [
        [place_of(op) for op in x.function.walk() if op.results or op.regions]
        for x in (workload, kept.workload)
    ]
    assert places[0] == places[1] and "user.mlir" in places[0][0]
    warnings = [*kept.workload.warnings, *map(str, kept.workload.obstacles)]
    assert warnings == list(map(str, workload.obstacles)) and kept.origin == origin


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
