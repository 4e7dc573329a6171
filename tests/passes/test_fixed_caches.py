"""A cache of fixed size stays resident however it is updated, and each call pays for its token."""

import json

import ml_dtypes
import numpy as np
import pytest

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.estimate import estimated_cost
from autosched.errors import InputError
from autosched.ir.dialect.caches import Cache, cache_of
from autosched.ir.text.mlir import verify
from autosched.lowering.residency import moved_in_each_call
from autosched.machines.aim.constants import Timing
from autosched.machines.aim.export.trace import clock_after
from autosched.machines.registry import machine_of
from autosched.schedule.schedule import apply_schedule
from autosched.space.host_arrays import HostSide
from autosched.space.program_space import ProgramSpace
from autosched.targets.events import HostTransfer
from tests.cost.test_host import assert_priced_alike
from tests.harness import assert_same, events_in, execute, lowered, offloaded, reparsed
from tests.onnx_models import real, saved

B, H, T, D = 2, 3, 12, 4
ATTENTION = "t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t) y = MatMul(s, k)"
CONSUMERS = {
    "attention": (ATTENTION, lambda k, q: q @ k.swapaxes(2, 3) @ k),
    "maximum": ("y = ReduceMax(k, two)", lambda k, q: k.max(2, keepdims=True)),
    "one head": (
        """h = Slice(k, one, two, one) y = Einsum<equation="bhqd,bgtd->bht">(q, h)""",
        lambda k, q: np.einsum("bhqd,bgtd->bht", q, k[:, 1:2]),
    ),
}
UPDATES = {
    "TensorScatter": "k = TensorScatter(past, new, at)",
    "transposed ScatterND": """
        p = Transpose<perm=[2,0,1,3]>(past) n = Transpose<perm=[2,0,1,3]>(new) i = Unsqueeze(at, one)
        u = ScatterND(p, i, n) k = Transpose<perm=[1,2,0,3]>(u)""",
    "full ScatterND": """
        a = Expand(at, rows) i = Unsqueeze(a, three) j = Concat<axis=3>(heads, i)
        k = ScatterND(past, j, new)""",
}
CONSTANTS = {
    "one": np.array([1]),
    "two": np.array([2]),
    "three": np.array([3]),
    "rows": np.array([B, H, 2]),
    "heads": np.indices((B, H, 2))[:2].transpose(1, 2, 3, 0),
}


def model(folder, update, consumer, element="float", tokens=T, size=D):
    text = f"""({element}[{B},{H},{tokens},{size}] past, {element}[{B},{H},2,{size}] new,
        int64[2] at, {element}[{B},{H},1,{size}] q) => ({element} y, {element} k)
        {{ {update} {consumer} }}"""
    path = saved(folder, text, 24, **CONSTANTS)
    return {"workload": {"file": str(path), "resident": ["past"]}, "objective": "device"}


def function_of(config):
    workload = load_workload(load_config({"target": "tiny"} | config))
    verify(workload.function)
    return workload.function, list(workload.constants.values())


def updated(update, past, new, at):
    cache = past.copy()
    for sample, row in np.ndindex(B, 2):
        place = at[sample] + row if update == "TensorScatter" else at[row]
        cache[sample, :, place] = new[sample, :, row]
    return cache


@pytest.mark.parametrize("consumer", CONSUMERS)
@pytest.mark.parametrize("update", UPDATES)
def test_an_updated_cache_stays_and_its_old_rows_do_not_show(tmp_path, update, consumer):
    nodes, expected = CONSUMERS[consumer]
    function, constants = function_of(model(tmp_path, UPDATES[update], nodes))
    stays = (update, consumer) != ("full ScatterND", "one head")  # Data chooses the heads too.
    assert list(moved_in_each_call(lowered(function))) == ([] if stays else ["arg0"])
    assert cache_of(function.args[0]) == (Cache(2, T, consumer != "one head") if stays else None)
    new, q = real(B, H, 2, D), real(B, H, 1, D)
    for at in ([0, 10], [7, 7]):
        past = real(B, H, T, D)
        past[np.isnan(updated(update, past, new * np.nan, at))] = np.nan
        cache = updated(update, past, new, at)
        found = execute(reparsed(function), [past, new, np.int64(at), q, *constants])
        assert_same(found, {"result0": expected(cache, q), "result1": cache})


def test_a_position_beyond_the_cache_is_refused(tmp_path):
    config = model(tmp_path, UPDATES["transposed ScatterND"], ATTENTION)
    compiled = autosched.compile(config | {"target": "tiny"})
    with pytest.raises(InputError, match="out of range"):
        compiled(real(B, H, T, D), real(B, H, 2, D), np.int64([0, T]), real(B, H, 1, D))


@pytest.mark.parametrize("update", UPDATES)
def test_the_host_is_not_charged_for_returning_the_cache(tmp_path, update):
    function, _ = function_of(model(tmp_path, UPDATES[update], ATTENTION, tokens=10_000, size=16))
    stored = sum(work.bytes for work in HostSide(function).own_work.values())
    assert stored < B * H * 10_000 * 16 * 4 / 4
    assert_priced_alike(function)


INSERTED = """
func.func @f(%past: tensor<12x4xi32> {cnm.resident}, %new: tensor<4xi32>, %at: index,
             %w: tensor<12xi32>) -> (tensor<4xi32>, tensor<12x4xi32>) {
  %k = tensor.insert_slice %new into %past[AT, 0] [1, 4] [1, 1] : tensor<4xi32> into tensor<12x4xi32>
  %zero = arith.constant dense<0> : tensor<4xi32>
  %y = linalg.vecmat ins(%w, %k : tensor<12xi32>, tensor<12x4xi32>) outs(%zero : tensor<4xi32>) -> tensor<4xi32>
  return %y, %k : tensor<4xi32>, tensor<12x4xi32>
}"""


@pytest.mark.parametrize(("offset", "row"), [("%at", 5), ("0", 0), ("5", 5), ("11", 11)])
def test_an_inserted_slice(offset, row):
    function = offloaded(INSERTED.replace("AT", offset))
    assert moved_in_each_call(lowered(function)) == {}
    past, new, w = (
        np.random.default_rng(0).integers(99, size=x, dtype="i4") for x in ((12, 4), 4, 12)
    )
    cache = past.copy()
    cache[row] = new = -new
    found = execute(function, [past, new, np.array(5), w])
    assert_same(found, {"result0": w @ cache, "result1": cache})


def test_a_malformed_mark_is_refused():
    text = INSERTED.replace("AT", "0").replace("{cnm.resident}", "{cnm.cache = 3, cnm.resident}")
    with pytest.raises(InputError, match=r"test.mlir:2:1.*cnm.cache must be"):
        offloaded(text)


GROWING = "k = Concat<axis=2>(past, new)"


@pytest.mark.parametrize("target", ["upmem-rank", "aim"])
@pytest.mark.parametrize("update", [GROWING, UPDATES["TensorScatter"]], ids=["grows", "fixed"])
def test_a_call_pays_for_its_tokens_as_the_estimate_says(tmp_path, update, target):
    config = model(tmp_path, update, ATTENTION, "bfloat16", 96, 32) | {"target": target}
    function, config = function_of(config)[0], load_config(config | {"space": {"allow": ["share"]}})
    machine = machine_of(config.target)
    space = ProgramSpace(function, machine, config.space, is_executed=False)
    point = space.baseline()
    layout = machine.lay_out(lowered(apply_schedule(function, space.candidate(point)[1])))
    assert len(layout.caches) >= 2
    for scatter in layout.caches:
        (whole,) = layout.transfer_events(scatter, 1)
        (sent,) = [x for x in events_in(layout.call, HostTransfer) if x.origin is scatter]
        assert sent.bytes == pytest.approx(whole.bytes * 2 / 96)
    foreseen = estimated_cost(space.plans(point), machine)
    assert machine.total(layout.call).scatter_s == pytest.approx(foreseen.scatter_s, rel=1e-3)
    assert machine.total(layout.call).seconds == pytest.approx(foreseen.seconds, rel=0.02)


def test_products_of_bf16_show_a_nan_only_where_the_cache_keeps_it(tmp_path):
    nodes = f"""shape = Constant<value_ints=[{B},{H},1,{T}]>() s = ReduceSum(q, three)
        w = Expand(s, shape) y = MatMul(w, k)"""
    function, constants = function_of(model(tmp_path, UPDATES["TensorScatter"], nodes, "bfloat16"))
    past, new, q = (np.ones((B, H, n, D), ml_dtypes.bfloat16) for n in (T, 2, 1))
    past[0, 0, 3, 0] = past[1, 0, 3, 0] = np.nan
    found = execute(function, [past, new, np.int64([2, 5]), q, *constants])["result0"]
    expected = np.full((B, H, 1, D), T * D, np.float32)
    expected[1, 0, 0, 0] = np.nan
    np.testing.assert_array_equal(found.astype(np.float32), expected)


@pytest.mark.parametrize("seed", range(2))
def test_a_trace_writes_the_new_tokens_into_the_banks(tmp_path, seed):
    update, tokens, size = (
        ["Concat<axis=2>(X, new)", "TensorScatter(X, new, at)"][seed % 2],
        40 + 37 * seed,
        16 + 8 * seed,
    )
    cache, row = (f"bfloat16[{B},{H},{n},{size}]" for n in (tokens, 1))
    text = f"""({cache} keys, {cache} values, {row} new, int64[2] at, {row} q) => (bfloat16 y) {{
        k = {update.replace("X", "keys")} v = {update.replace("X", "values")}
        t = Transpose<perm=[0,1,3,2]>(k) s = MatMul(q, t) y = MatMul(s, v) }}"""
    workload = {"file": str(saved(tmp_path, text, 24)), "resident": ["keys", "values"]}
    config = {"workload": workload, "target": "aim", "objective": "device"}
    summary = autosched.tune(config, out=tmp_path / "run", report=False).summary
    assert summary["best"]["verified"] and summary["not_resident"] == {}
    folder = autosched.export(tmp_path / "run", tmp_path / "trace", check=True)
    trace, values = (
        (folder / "call.trace").read_text(),
        machine_of(load_config(config).target).values,
    )
    assert "COPY_GBBK" in trace and "WR_ABK" in trace
    kernels = json.loads((folder / "layout.json").read_text())["kernels"]
    assert sum("tokens" in kernel for kernel in kernels) == 2
    seconds = clock_after(trace, Timing.of(values)).cycles / values["clock_mhz"] * 1e-6
    assert seconds == pytest.approx(summary["best"]["device_breakdown"]["kernel_s"])
