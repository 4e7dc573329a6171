"""The default objective gives the device's time on the workload's data."""

import json

import numpy as np
import pytest

import autosched
from autosched import plot
from autosched.errors import InputError
from autosched.store.journal import read_trials
from tests.harness import seeds
from tests.mlir_files import saved_inputs, written
from tests.random_programs import Program
from tests.random_ragged import random_branches, random_rows, random_search
from tests.spaces import NO_FIXED_COSTS

GEMV = {"einsum": "ik,k->i", "sizes": {"i": 64, "k": 96}}
BARE = {"hierarchy": [{"name": "core", "count": 4, "memory": "1MiB"}]}


def tune(folder, workload, trials=12, **sections):
    config = {"workload": workload, "target": "tiny", **sections}
    return autosched.tune(config, out=folder / "run", trials=trials).summary


def with_inputs(folder, program, inputs=None):
    folder.mkdir(exist_ok=True)
    file = written(folder, program.text)
    return {"file": str(file), "inputs": saved_inputs(folder, inputs or program.inputs)}


def sparse(folder, lengths):
    program = random_rows(0, rows=len(lengths), count=sum(lengths))
    starts = np.cumsum([0, *lengths], dtype=np.int32)
    return with_inputs(folder, program, [starts, *program.inputs[1:]])


SKEWED = [200] * 4 + [4] * 60


def test_a_regular_kernel_gets_the_exact_winner_and_every_trial_is_verified(tmp_path):
    simulated = tune(tmp_path / "a", GEMV, trials=64)
    modelled = tune(tmp_path / "b", GEMV, trials=64, objective="device")
    assert (simulated["objective"], simulated["device_is"]) == ("simulated", "simulated")
    assert modelled["device_is"] == "modelled"
    for key in ("optimal", "floor_s", "bound_s", "trials", "host_only_s"):
        assert simulated[key] == modelled[key]
    assert simulated["optimal"] and simulated["best"]["device_s"] == modelled["best"]["device_s"]
    assert simulated["best"]["wall_s"] and simulated["baseline"]["wall_s"]
    assert all(x.measurement.is_verified for x in read_trials(tmp_path / "a/run/study.log"))


def test_skewed_rows_slow_the_device_and_not_the_host(tmp_path):
    even = tune(tmp_path / "a", sparse(tmp_path / "a", [16] * 60 + [20] * 4))
    skewed = tune(tmp_path / "b", workload := sparse(tmp_path / "b", SKEWED), trials=14)
    larger = tune(tmp_path / "c", workload, trials=1, target={"base": "tiny", "dpu": {"count": 16}})
    kernels = [x["why"]["kernel"] for x in (even, skewed)]
    running = [sum(parts.values()) - parts["launches_s"] for parts in kernels]
    assert running[1] > 2 * running[0]
    assert even["host_only_s"] == skewed["host_only_s"] == larger["host_only_s"]
    assert skewed["trials"] == {"measured": 14, "failed": 0}
    assert (skewed["optimal"], skewed["floor_s"], skewed["depends_on_data"]) == (False, None, True)
    assert sum(x["device_s"] for x in skewed["layers"]) == pytest.approx(skewed["best"]["device_s"])


def test_the_model_alone_flags_that_it_cannot_see_imbalance(tmp_path):
    summary = tune(tmp_path, sparse(tmp_path, SKEWED), trials=1, objective="device")
    assert "the imbalance between leaves" in summary["best"]["extrapolated_from"]


@pytest.mark.parametrize("seed", seeds(1 / 16))
@pytest.mark.parametrize(
    "make", [random_rows, random_search, lambda seed, rows: random_branches(seed, rows, limit=9)]
)
def test_no_trial_beats_the_bound(make, seed, tmp_path):
    """The device's fixed costs are left out, and its arithmetic is slow, so the bound is close."""
    costs = NO_FIXED_COSTS | {
        "multiply_cycles": 500,
        "multiply_bit_cycles": 500,
        "integer_cycles": 50,
    }
    workload = with_inputs(tmp_path, make(seed, rows=64))
    summary = tune(tmp_path, workload, target={"base": "tiny", "costs": costs})
    assert 0 < summary["device_bound_s"] <= summary["best"]["device_s"]


def test_small_factors_get_the_library_multiply_and_its_few_steps(tmp_path):
    def best(name, high, **keys):
        generator = np.random.default_rng(0)
        a, x = (generator.integers(0, high, shape, np.int32) for shape in ((64, 96), 96))
        np.savez(tmp_path / f"{name}.npz", arg0=a, arg1=x)
        workload = GEMV | {"inputs": str(tmp_path / f"{name}.npz"), **keys}
        return tune(tmp_path / name, workload, trials=3)["best"]["device_s"]

    assert best("bits", 2) < best("bytes", 256) < best("words", 1 << 31)
    assert best("hinted", 2, operand_bits=20) == best("bits", 2)


def test_stated_trips_and_operand_bits_override_the_counts(tmp_path):
    workload = {"file": sparse(tmp_path, SKEWED)["file"], "trips": 7, "operand_bits": 9}
    simulated, modelled = (
        tune(tmp_path / x, workload, objective=x) for x in ("simulated", "device")
    )
    assert simulated["best"]["device_s"] == modelled["best"]["device_s"]
    assert not simulated["depends_on_data"]


def test_a_search_is_counted_on_generated_inputs_whatever_the_seed(tmp_path):
    workload = {"file": with_inputs(tmp_path, random_search(0, rows=64))["file"]}
    one, other = (tune(tmp_path / str(n), workload, 1, search={"seed": n}) for n in range(2))
    assert one["depends_on_data"] and one["best"]["device_s"] == other["best"]["device_s"]


def test_a_time_that_rests_on_generated_inputs_says_so(tmp_path, caplog):
    workload = with_inputs(tmp_path, random_search(0, rows=64))
    tune(tmp_path / "given", workload, trials=1)
    tune(tmp_path / "regular", GEMV | {"operand_bits": 9}, trials=1)
    assert "inputs were generated" not in caplog.text
    tune(tmp_path / "generated", {"file": workload["file"]}, trials=1)
    assert "inputs were generated" in caplog.text


def test_stored_trials_are_simulated_again_when_the_model_changes(tmp_path, monkeypatch, caplog):
    before = tune(tmp_path, workload := sparse(tmp_path, SKEWED), trials=4)
    monkeypatch.setattr("autosched.driver.identity.MODEL_VERSION", 1000)
    (tmp_path / "run" / ".finished.json").unlink(missing_ok=True)
    after = tune(tmp_path, workload, trials=4)
    assert "priced again" in caplog.text and after["best"]["device_s"] == before["best"]["device_s"]


@pytest.mark.parametrize(
    ("sections", "objective", "words"),
    [
        ({"verify": False}, "device", "verify: false"),
        ({"target": BARE}, "wall", "no cost constants"),
    ],
)
def test_the_default_where_nothing_can_be_simulated(sections, objective, words, tmp_path, caplog):
    assert tune(tmp_path, GEMV, trials=2, **sections)["objective"] == objective
    assert f"the objective is {objective}" in caplog.text and words in caplog.text


def test_a_workload_that_is_too_large_for_this_computer_is_modelled(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("autosched.computer.free_memory", lambda: 1000)
    summary = tune(tmp_path / "a", GEMV, trials=2)
    assert (summary["objective"], summary["device_is"]) == ("device", "modelled")
    assert "nothing can be executed" in caplog.text
    with pytest.raises(InputError, match="objective: device needs no memory"):
        tune(tmp_path / "b", GEMV, objective="simulated")


def test_a_run_resumes_under_the_objective_that_it_began_with(tmp_path, caplog):
    tune(tmp_path, GEMV, trials=2, objective="wall")
    summary = tune(tmp_path, GEMV, trials=3)
    assert (summary["objective"], summary["trials"]["measured"]) == ("wall", 3)
    assert "resumes under the objective wall" in caplog.text


def test_a_new_cell_of_a_sweep_takes_the_objective_that_it_began_with(tmp_path):
    def objectives(seeds, **named):
        base = {"workload": GEMV, "target": "tiny", "search": {"trials": 1}, **named}
        found = autosched.sweep({"base": base, "grid": {"search.seed": seeds}}, out=tmp_path)
        return [cell["objective"] for cell in found.cells]

    assert objectives([0], objective="wall") == ["wall"]
    assert objectives([0, 1]) == ["wall", "wall"]


def test_the_timeline_adds_up_to_the_winner_and_shows_each_unit(tmp_path):
    summary = tune(tmp_path, sparse(tmp_path, SKEWED), trials=1)
    events = json.loads((tmp_path / "run/timeline.json").read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    for phase in ("scatter", "kernel", "gather", "host"):
        microseconds = sum(x["dur"] for x in slices if x["cat"] == phase)
        assert microseconds == pytest.approx(
            summary["best"]["device_breakdown"][f"{phase}_s"] * 1e6
        )
    assert max(x["ts"] + x["dur"] for x in slices) == pytest.approx(
        summary["best"]["device_s"] * 1e6
    )
    (launch,) = (x for x in slices if x["cat"] == "kernel")
    first, *others = (x for x in slices if x["cat"] == "unit")
    assert first["ts"] + first["dur"] == pytest.approx(launch["ts"] + launch["dur"])
    assert len(others) == 3 and all(5 * x["dur"] < first["dur"] for x in others)
    ax = plot.timeline(tmp_path / "run")
    assert "simulated" in ax.get_xlabel() and ax.get_ylabel() == "dpu"


OPTIONAL = """
#each = affine_map<(i) -> (i)>
func.func @f(%is_wanted: i1, %x: memref<4096xf32>) {
  linalg.generic {indexing_maps = [#each], iterator_types = ["parallel"]}
      outs(%x : memref<4096xf32>) {
  ^bb0(%a: f32):
    %b = arith.negf %a : f32
    linalg.yield %b : f32
  }
  scf.if %is_wanted {
    linalg.exp ins(%x : memref<4096xf32>) outs(%x : memref<4096xf32>)
  }
  return
}"""


def test_a_branch_around_an_op_is_counted_for_the_device_and_the_host_alike(tmp_path):
    def tuned(is_wanted):
        program = Program(OPTIONAL, [np.array(is_wanted), np.ones(4096, np.float32)], {})
        return tune(folder := tmp_path / str(is_wanted), with_inputs(folder, program), trials=1)

    without, with_it = tuned(False), tuned(True)
    assert without["host_only_s"] < 0.7 * with_it["host_only_s"]
    assert without["bound_s"] <= without["host_only_s"]
    assert without["device_bound_s"] <= without["best"]["device_s"]
    assert without["best"]["device_s"] < 0.5 * with_it["best"]["device_s"]


def test_a_program_in_which_no_op_runs_takes_no_time(tmp_path):
    text = OPTIONAL[: OPTIONAL.index("  linalg.generic")] + OPTIONAL[OPTIONAL.index("  scf.if") :]
    program = Program(text, [np.array(False), np.ones(4096, np.float32)], {})
    summary = tune(tmp_path, with_inputs(tmp_path, program), space="hybrid")
    assert summary["best"]["device_s"] == summary["host_only_s"] == 0
    assert not (summary["bound_s"] or summary["device_bound_s"])


RARELY = """
#each = affine_map<(i) -> (i)>
func.func @f(%x: memref<4096xi32>) {{
  linalg.generic {{indexing_maps = [#each], iterator_types = ["parallel"]}}
      outs(%x : memref<4096xi32>) {{
  ^bb0(%a: i32):
    %zero = arith.constant 0 : i32
    %i = linalg.index 0 : index
    %row = arith.index_cast %i : index to i32
    %is_rare = arith.cmpi eq, {tested}, %zero : i32
    %result = scf.if %is_rare -> i32 {{
      %last = affine.for %k = 0 to 500 iter_args(%t = %a) -> i32 {{
        %u = arith.xori %t, %row : i32
        %v = arith.addi %u, %a : i32
        affine.yield %v : i32
      }}
      scf.yield %last : i32
    }} else {{
      scf.yield %a : i32
    }}
    linalg.yield %result : i32
  }}
  return
}}"""


@pytest.mark.parametrize("tested", ["%a", "%row"])
def test_a_loop_that_one_row_reaches_is_paid_once_on_either_side(tested, tmp_path):
    program = Program(RARELY.format(tested=tested), [np.arange(4096, dtype=np.int32)], {})
    workload = with_inputs(tmp_path, program)
    simulated = tune(tmp_path / "a", workload, trials=1)
    modelled = tune(tmp_path / "b", {"file": workload["file"]}, trials=1, objective="device")
    assert simulated["best"]["device_s"] < modelled["best"]["device_s"] / 5
    assert simulated["host_only_s"] < modelled["host_only_s"] / 5
    assert not simulated["optimal"]


def test_the_search_multiplies_by_bytes_where_one_unit_has_all_the_large_values(tmp_path):
    x = np.where(np.arange(4096) < 1024, np.int32(1 << 30), np.int32(0))
    np.savez(tmp_path / "in.npz", arg0=x, arg1=x)
    workload = {"einsum": "i,i->", "sizes": {"i": 4096}, "inputs": str(tmp_path / "in.npz")}
    summary = tune(tmp_path, workload)
    assert "multiply_bytewise" in (tmp_path / "run/schedule.mlir").read_text()
    assert summary["best"]["device_s"] < summary["baseline"]["device_s"]
