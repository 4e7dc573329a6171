import csv
import io

import pytest
import yaml

import autosched
from autosched import InputError
from autosched.api.programs import target_of
from autosched.calibration import host

HEADER = "kernel,rows,cols,dtype,operand_bits,layers,dpus,tasklets,dma_bytes"
KERNELS = [
    f"{kernel},{rows},{cols},i32,4,1,{dpus},16,1024"
    for kernel, cols, sizes in (("add", "", (5000, 1 << 20)), ("gemv", 300, (1000, 9000)))
    for rows in sizes
    for dpus in (1, 8, 64)
]
TRUTH = {"launch_us": 90, "multiply_cycles": 20, "gather_unit_gbps": 0.4}


def predicted(path, target):
    return list(csv.DictReader(io.StringIO(autosched.predict(path, target))))


def test_a_fit_recovers_the_constants_behind_the_times(tmp_path):
    (path := tmp_path / "times.csv").write_text("\n".join([HEADER, *KERNELS]))
    path.write_text(
        autosched.predict(path, {"base": "upmem-rank", "costs": TRUTH}).replace("model_", "")
    )
    keep = ["clock_mhz", "multiply_bit_cycles"]
    found = autosched.calibrate(path, "upmem-rank", tmp_path / "mine.yaml", keep=keep)
    for name, value in TRUTH.items():
        assert found.fitted[name][1] == pytest.approx(value, rel=0.12)
    assert all(errors["median"] < 0.05 for errors in found.errors.values())
    assert "f32_multiply_cycles" in found.untouched and found.plot.exists()
    assert "times.csv" in yaml.safe_load(found.target.read_text())["costs"]["launch_us"]["source"]
    for row in predicted(path, found.target):
        assert float(row["model_kernel_ms"]) == pytest.approx(float(row["kernel_ms"]), rel=0.05)


def test_only_the_picture_of_an_earlier_fit_is_replaced(tmp_path):
    (path := tmp_path / "times.csv").write_text("\n".join([HEADER, *KERNELS[:3]]))
    path.write_text(autosched.predict(path, "upmem-rank").replace("model_", ""))
    (own := tmp_path / "mine.png").write_bytes(b"a photo of the machine")
    plots = [autosched.calibrate(path, "upmem-rank", tmp_path / "mine.yaml").plot for _ in range(2)]
    assert plots == [tmp_path / "mine-2.png"] * 2 and own.read_bytes() == b"a photo of the machine"


def test_a_program_row_is_predicted_as_tune_models_it(tmp_path):
    config = {"workload": {"einsum": "ik->k", "sizes": {"i": 999, "k": 8}}, "objective": "device"}
    best = autosched.tune(config, out=tmp_path / "run", trials=2).summary["best"]
    (tmp_path / "t.csv").write_text("program\nrun/scheduled.mlir\nrun/lowered.mlir\n")
    for row in predicted(tmp_path / "t.csv", "upmem-rank"):
        total = sum(float(value) for key, value in row.items() if key.startswith("model_"))
        assert total == pytest.approx(best["device_s"] * 1e3, rel=1e-4)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("gemm,8,8,i32,,,1,1,,1", r"t.csv:2: kernel: .*did you mean 'gemv'"),
        ("gemv,8,,i32,,,1,1,,1", r"t.csv:2: cols: "),
        ("add,8.5,,i32,,,1,1,,1", r"t.csv:2: rows: expected a whole number"),
        ("add,8,,i32,,,1,1,,-1", r"t.csv:2: kernel_ms: expected a number above 0"),
        ("add,8,,i32,,,1,1,,", "no row has a time"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (tmp_path / "t.csv").write_text(f"{HEADER},kernel_ms\n{row}\n")
    with pytest.raises(InputError, match=message):
        autosched.calibrate(tmp_path / "t.csv", "upmem-rank", tmp_path / "mine.yaml")
    assert not (tmp_path / "mine.yaml").exists()


@pytest.mark.parametrize(
    "costs", [None, {"clock_mhz": 500, "scatter_unit_gbps": 1, "gather_unit_gbps": 1}]
)
def test_constants_that_the_target_lacks_are_fitted_too(tmp_path, costs):
    rows = [row.replace(",16,", f",{n},") for row, n in zip(KERNELS, (2, 16) * 6, strict=True)]
    (path := tmp_path / "times.csv").write_text("\n".join([HEADER, *rows]))
    path.write_text(autosched.predict(path, "upmem-rank").replace("model_", ""))
    levels = [{"name": "unit", "count": 64, "memory": "64MiB"}, {"name": "leaf", "count": 16}]
    found = autosched.calibrate(path, {"hierarchy": levels, "costs": costs}, tmp_path / "mine.yaml")
    for row in predicted(path, found.target):
        for phase in ("scatter", "kernel", "gather"):
            measured = float(row[f"{phase}_ms"])
            assert float(row[f"model_{phase}_ms"]) == pytest.approx(measured, rel=0.1)
    assert ("f32_add_cycles" in found.target.read_text()) == (costs is None)


def test_borrowed_constants_give_way_to_a_machine_with_no_fixed_costs(tmp_path):
    costs = {"clock_mhz": 1000, "scatter_unit_gbps": 10, "gather_unit_gbps": 10}
    levels = [{"name": "unit", "count": 64, "memory": "64MiB"}, {"name": "leaf", "count": 16}]
    target = {"hierarchy": levels, "costs": costs}
    (path := tmp_path / "times.csv").write_text("\n".join([HEADER, *KERNELS]))
    path.write_text(autosched.predict(path, target).replace("model_", ""))
    found = autosched.calibrate(path, target, tmp_path / "mine.yaml")
    assert all(errors["median"] < 0.1 for errors in found.errors.values())


def test_a_misspelt_column_is_named_and_a_unit_with_no_leaves_has_one(tmp_path, caplog):
    (path := tmp_path / "t.csv").write_text("kernel,rows,dpus,tasklet,note\nadd,800,8,3,mine\n")
    costs = {"clock_mhz": 1, "scatter_unit_gbps": 1, "gather_unit_gbps": 1}
    target = {"hierarchy": [{"name": "unit", "count": 8, "memory": "1MiB"}], "costs": costs}
    (default,) = predicted(path, target)
    assert caplog.messages == [
        f"{path}: the column 'tasklet' is not read; did you mean 'tasklets'?"
    ]
    path.write_text("kernel,rows,dpus,tasklets\nadd,800,8,1\n")
    assert predicted(path, target)[0]["model_kernel_ms"] == default["model_kernel_ms"]


@pytest.mark.parametrize("compiler", ["", "false", "no-such-compiler"])
def test_calibrating_the_host_changes_its_constants_alone(tmp_path, monkeypatch, compiler):
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setattr(host, "_SECONDS", 0)
    monkeypatch.setattr(host, "_UNCACHED", 1 << 20)
    found = autosched.calibrate(None, "tiny", tmp_path / "t.yaml", host=True, keep=["host_i8_gops"])
    before, after = target_of("tiny").costs, target_of(found.target).costs
    changed = {name for name in after if after[name] != before.get(name)}
    assert changed == set(found.fitted) > {"host_cores", "host_f32_gops", "host_memory_gbps"}
    assert all(name.startswith("host_") and after[name].measured for name in changed)
    assert "host_i8_gops" not in changed
