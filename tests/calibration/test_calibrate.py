import csv
import io
import random

import pytest
import yaml

import autosched
from autosched import InputError
from autosched.sheets import read_sheet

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


@pytest.mark.parametrize("seed", range(30))
def test_any_spreadsheets_file_reads_alike(tmp_path, seed):
    pick = random.Random(seed).choice
    delimiter, encoding = pick(",;\t"), pick(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    group, point = pick([("", "."), (",", "."), ("", ","), (".", ",")][2 * (delimiter == ";") :])
    rows = [
        [pick(["rows", " Rows ", "ROWS"]), pick(["kernel_ms", "Kernel ms"]), "Kernel", "né", ""],
        [f"1{group}048{group}576", f"1{group}234{point}5", "add", "x", ""],
        ["", "", "", ""],
        [pick(["1000", f"1{point}00E+03"]), f"0{point}125"],
    ]
    text = io.StringIO()
    quoting = pick([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(rows)
    (tmp_path / "t.csv").write_bytes(
        (pick(["", f"sep={delimiter}\r\n", "Our kernel times\n\n"]) + text.getvalue()).encode(
            encoding
        )
    )
    read = [
        (r.count("rows", 1 << 30), r.number("kernel_ms"))
        for r in read_sheet(tmp_path / "t.csv").rows
    ]
    assert read == [(1048576, 1234.5), (1000, 0.125)]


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


@pytest.mark.parametrize(
    ("other", "value"), [("36,41", 3.077), ("1.036,4", 3.077), ("36.41", 3077)]
)
def test_the_other_cells_tell_a_decimal_comma_from_a_thousands_one(tmp_path, other, value):
    (tmp_path / "t.csv").write_text(f"kernel\tkernel_ms\nadd\t3,077\nadd\t{other}\n")
    assert read_sheet(tmp_path / "t.csv").rows[0].number("kernel_ms") == value


@pytest.mark.parametrize(
    "text", ["kernel\tkernel_ms\nadd\t3,077\n", "kernel;kernel_ms\nadd;3.077\nadd;0,5\n"]
)
def test_an_ambiguous_number_gets_a_message(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(
        autosched.InputError, match=r"t.csv:2: kernel_ms: .* may mean 3077 or 3.077"
    ):
        read_sheet(tmp_path / "t.csv").rows[0].number("kernel_ms")
