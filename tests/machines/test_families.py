"""A second family, in a folder of its own, tunes, prices and exports with no edit elsewhere."""

from itertools import islice
from pathlib import Path

import numpy as np
import pytest

import autosched
from autosched import builder as b
from autosched import machines
from autosched.config.config import load_config
from autosched.config.presets import present_presets
from autosched.config.workload import load_workload
from autosched.cost.estimate import estimated_cost
from autosched.machines.export_folder import write_folder
from autosched.schedule.schedule import apply_schedule
from autosched.space.program_space import ProgramSpace
from autosched.space.tree import points_of
from tests.harness import invoke, lowered, seeds
from tests.spaces import config_of, points, scheduled

GEMV = {"einsum": "ik,k->i", "sizes": {"i": 100, "k": 512}, "dtype": "i32"}
CONFIG = {"workload": GEMV, "target": "lanes-4x8", "objective": "device"}
SEVERAL_LEAVES = {
    "base": "lanes-4x8",
    "hierarchy": [{"name": "bank", "count": 4, "memory": "1MiB"}, {"name": "core", "count": 4}],
}


@pytest.fixture(autouse=True)
def second_family(monkeypatch):
    """This does what putting the folder into `autosched/machines/` would."""
    folder = str(Path(__file__).with_name("families"))
    monkeypatch.setattr(machines, "__path__", [*machines.__path__, folder])
    present_presets.cache_clear()
    yield
    present_presets.cache_clear()


def test_it_tunes_resumes_and_exports(tmp_path, pictures):
    result = autosched.tune(CONFIG, out=tmp_path / "run")
    summary, (compute,) = result.summary, result.description["computes"].values()
    assert summary["best"]["verified"] and summary["optimal"]
    assert summary["device_bound_s"] < summary["best"]["device_s"] < summary["baseline"]["device_s"]
    assert list(compute["units"]) == ["channel", "bank"] and "lanes" in summary["why"]["set_back"]
    report = (result.folder / "report.html").read_text().lower()
    assert "bank" in report and not any(f" {x}" in report for x in ("dpu", "tasklet", "dma"))
    assert autosched.tune(result.folder / "config.yaml").schedule == result.schedule
    autosched.export(result.folder, tmp_path / "out")
    assert "cnm.unroll" in (tmp_path / "out/kernels/0.mlir").read_text()
    with pytest.raises(autosched.InputError, match="lanes has no emulator"):
        autosched.export(result.folder, tmp_path / "out", check=True)


def test_its_price_is_that_of_its_own_formulas():
    config = load_config(CONFIG)
    steps = autosched.Schedule().expand_dim("i", 4).peel_right("i").unroll("k", 8)
    function = lowered(apply_schedule(load_workload(config).function, steps))
    cost = config.machine.total(config.machine.fit(function).call)
    assert cost.kernel_s == pytest.approx(2e-6 + (25 * 512 / 8 * 40 + 8 * 900) * 1e-9)
    assert cost.gather_s == pytest.approx(2e-6 + 100 * 4 / 4 * 1e-9)


@pytest.mark.parametrize("seed", seeds())
def test_the_estimate_is_the_price_of_the_lowered_ir(seed):
    einsum = ["ik,k->i", "ik,kj->ij", "i,i->", "ij,j->ij"][seed % 4]
    generator = np.random.default_rng(seed)
    sizes = {c: int(generator.integers(2, 70)) for c in einsum if c.isalpha()}
    config = config_of(einsum, sizes, ["lanes-4x8", SEVERAL_LEAVES][seed // 4 % 2])
    function, machine = load_workload(config).function, config.machine
    space = ProgramSpace(function, machine, config.space)
    for point in points(space, 4, seed):
        layout = machine.fit(lowered(scheduled(space, function, point)))
        estimate = estimated_cost(space.plans(point), machine)
        assert estimate == pytest.approx(machine.total(layout.call), rel=0.02), point


@pytest.mark.parametrize(
    ("einsum", "sizes", "lane_ns"),
    [("ik,k->i", {"i": 6, "k": 400}, 900), ("i,i->", {"i": 9}, 300), ("i,i->", {"i": 48}, 300)],
)
def test_the_exact_search_finds_the_least_of_all_points(tmp_path, einsum, sizes, lane_ns):
    target = {"base": "lanes-4x8", "costs": {"lane_ns": lane_ns}}
    given = CONFIG | {"workload": {"einsum": einsum, "sizes": sizes}, "target": target}
    config = load_config(given)
    settings = config.space.model_copy(update={"min_occupancy": 0})
    space = ProgramSpace(load_workload(config).function, config.machine, settings, 1, False)
    everything = list(islice(points_of(space.tree), 5000))
    assert 10 < len(everything) < 5000
    least = min(estimated_cost(space.plans(x), config.machine).seconds for x in everything)
    summary = autosched.tune(given, out=tmp_path, report=False).summary
    assert summary["optimal"] and summary["best"]["device_s"] == pytest.approx(least)


def centred():
    x = b.tensor([64, 256], "i32")
    return x - b.sum(x, 1, keepdims=True)


def test_no_fused_kernel_is_offered_that_it_would_refuse(tmp_path):
    config = CONFIG | {"workload": {"python": f"{__file__}:centred"}}
    result = autosched.tune(config, out=tmp_path, report=False)
    assert result.summary["optimal"] and not result.summary["trials"]["failed"]
    assert not any(compute["fused"] for compute in result.description["computes"].values())


def test_the_decisions_of_the_program_are_not_the_kernels(tmp_path):
    target = {"base": "lanes-4x8", "costs": {"host_start_us": 1e6}}
    result = autosched.tune(CONFIG | {"space": "hybrid", "target": target}, out=tmp_path)
    assert list(result.description["computes"]["op0"]["decisions"]) == ["lanes"]


def test_a_scratchpad_is_refused_since_it_stages_nothing(tmp_path):
    target = {"base": "lanes-4x8", "bank": {"scratchpad": "4KiB"}}
    with pytest.raises(autosched.InputError, match="lanes stages no data"):
        autosched.tune(CONFIG | {"target": target}, out=tmp_path)


def test_a_users_own_schedule_cannot_offload_what_it_refuses(tmp_path):
    config = CONFIG | {"workload": GEMV | {"dtype": "f32"}}
    steps = autosched.Schedule().expand_dim("i", 4).peel_right("i")
    with pytest.raises(autosched.InputError, match="does not fit the target: a bank has no floats"):
        autosched.export(config, tmp_path, schedule=steps)


def test_an_export_replaces_its_own_files_whatever_their_names(tmp_path):
    for content in (b"first", b"second"):
        write_folder(tmp_path, {"bank-0.trace": content, "src/dpu/a.c": content})
    assert (tmp_path / "src/dpu/a.c").read_bytes() == b"second"


def scaled_product():
    return b.exp(b.cast(b.tensor([64, 256], "i32") @ b.tensor([256], "i32"), "f32") * 1e-9)


def test_what_it_cannot_run_stays_on_the_host(tmp_path):
    config = CONFIG | {"workload": {"python": f"{__file__}:scaled_product"}}
    result = autosched.tune(config, out=tmp_path / "run", report=False)
    best = result.summary["best"]
    assert best["verified"] and len(result.description["computes"]) == 1 and best["on_host"]
    assert result.summary["device_bound_s"] is None and result.summary["bound_s"]
    assert result.summary["refused"]["op1"] == "a bank has no floats"
    pinned = config | {"space": {"pin": {best["on_host"][-1]: "device"}}}
    with pytest.raises(autosched.InputError, match="pinned to the device, but a bank has no float"):
        autosched.tune(pinned, out=tmp_path / "pinned")


def test_it_calibrates_and_is_listed(tmp_path):
    script = str(autosched.Schedule().expand_dim(0, 4).peel_right())
    rows = ["program,kernel_ms"]
    for size in (4000, 8000, 16000, 32000):
        text = b.to_mlir(lambda size=size: b.tensor([size], "i32") + 1)
        (tmp_path / f"{size}.mlir").write_text(text + script)
        rows.append(f"{size}.mlir,{(2900 + size / 4 * 100) * 1e-6}")
    (tmp_path / "times.csv").write_text("\n".join(rows))
    found = autosched.calibrate(tmp_path / "times.csv", "lanes-4x8", tmp_path / "fitted.yaml")
    fitted = load_config(CONFIG | {"target": str(found.target)}).machine
    assert fitted.values["step_ns"] == pytest.approx(100, rel=0.03)
    assert "lanes-4x8" in invoke("list").output


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ({"base": "lanes-4x8", "costs": {"clock_mhz": 1}}, "costs.clock_mhz: unknown constant"),
        ({"base": "tiny", "costs": {"step_ns": 1}}, "costs.step_ns: unknown constant"),
        ({"base": "tiny", "family": "lane"}, "family: unknown family 'lane'; did you mean 'lanes'"),
    ],
)
def test_each_family_has_its_own_constants(target, message):
    with pytest.raises(autosched.InputError, match=message):
        load_config(CONFIG | {"target": target})
