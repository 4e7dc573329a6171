"""Computes on the host: their results, and their price before and after lowering."""

import numpy as np
import pytest

import autosched
from autosched import builder as b
from autosched.api.programs import laid_out, target_of
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.host_only import best_on_host
from autosched.cost.prediction import predict
from autosched.ir.dialect.compute import computes_in
from autosched.machines.registry import machine_of
from autosched.schedule.schedule import Schedule, apply_schedule
from autosched.space.host_arrays import HostSide
from autosched.targets.host import host_compute_of
from tests.handwritten import NUMPY, handwritten
from tests.harness import assert_same, execute, lowered, offloaded, seeds
from tests.random_programs import random_program, random_walk

MODEL = machine_of(target_of("tiny"))
GEMM = {
    "einsum": "ik,kj->ij",
    "sizes": {"i": 4, "j": 6, "k": 8},
    "dtype": "i8",
    "accumulate": "i32",
}
SHIFT_IN_PLACE = """
func.func @f(%a: memref<9xi32>) {
  cnm.compute ins(%a[(i) -> (i)] : memref<9xi32>) outs(%a[(i) -> (i + 1)] : memref<9xi32>)
      on hierarchy<8> do (%x: memref<i32>, %y: memref<i32>) {
    %v = memref.load %x[] : memref<i32>
    memref.store %v, %y[] : memref<i32>
  }
  return
}"""


def work_of(function):
    (compute,) = computes_in(function).values()
    return host_compute_of(compute, HostSide(function).static)


def assert_priced_alike(function):
    schedule, foreseen = best_on_host(function, MODEL.values)
    on_host = lowered(apply_schedule(function, schedule))
    seconds, parts = predict(laid_out(on_host, MODEL, "test"), MODEL)
    assert seconds == parts["host_s"] == pytest.approx(foreseen)


@pytest.mark.parametrize("case", [*NUMPY, *seeds(1 / 2)])
def test_any_compute_runs_on_the_host_at_the_price_that_was_foreseen(case):
    program = handwritten(case) if case in NUMPY else random_program(case)
    start = offloaded(program.text)
    assert_priced_alike(start)
    for function in (start, *[after for _, after in random_walk(str(case), start, 6)][-1:]):
        on_host = apply_schedule(function, Schedule().on_host())
        assert_same(execute(on_host, program.inputs), program.outputs)


def test_an_input_that_is_overwritten_is_read_as_it_was():
    function = offloaded(SHIFT_IN_PLACE)
    found = execute(apply_schedule(function, Schedule().on_host()), [np.arange(9, dtype="i4")])
    assert found["arg0"].tolist() == [0, *range(8)]
    assert_priced_alike(function)


def test_narrow_products_count_at_their_own_rate_and_each_element_once():
    function = load_workload(load_config({"workload": GEMM})).function
    assert work_of(function) == ({"host_i8_gops": 2 * 4 * 6 * 8}, 32 + 48 + 4 * 24, 0, 0)


@pytest.mark.parametrize(("vectors", "gain"), [(1, 1), (256, 4)])
def test_only_a_product_that_reuses_its_data_gets_the_rate_of_a_tuned_gemm(vectors, gain):
    workload = GEMM | {"sizes": {"i": 256, "k": 256, "j": vectors}}
    tuned = MODEL.values | {"host_i8_gemm_gops": 4 * MODEL.values["host_i8_gops"]}
    work = work_of(load_workload(load_config({"workload": workload})).function)
    assert work.arithmetic_s(MODEL.values) == pytest.approx(gain * work.arithmetic_s(tuned))


@pytest.mark.parametrize(("rows", "missed"), [(16, 0), (1 << 16, 2)])
def test_a_lookup_misses_the_cache_lines_of_its_row_in_a_large_table(rows, missed):
    text = b.to_mlir(lambda: b.gather(b.tensor([rows, 64], "i32"), b.tensor([10], "i32"), 0))
    ops = work_of(offloaded(text)).ops
    assert (ops["host_i64_gops"], ops.get("host_lookup_gops", 0)) == (10, 10 * missed)


def test_a_compute_on_the_host_takes_no_further_step():
    with pytest.raises(autosched.ScheduleError, match="stays on the host"):
        autosched.apply({"workload": GEMM}, Schedule().select("op0").on_host().peel_right())


def test_a_run_reports_the_host_alone_and_exports_it(tmp_path):
    (script := tmp_path / "host.mlir").write_text(str(Schedule().on_host()))
    config = {
        "workload": GEMM,
        "target": "tiny",
        "objective": "device",
        "compare": {"host": str(script)},
    }
    summary = autosched.tune(config, out=tmp_path / "run", trials=1).summary
    (row,) = summary["compare"].values()
    assert row["verified"] and row["occupancy"] == 0 and summary["best"]["on_host"] == []
    assert row["device_s"] == pytest.approx(summary["host_only_s"])
    folder = autosched.export(config, tmp_path / "c", schedule=script, check=True)
    assert "Run op0 on the host." in (folder / "host.c").read_text()
