import re
import threading

import pytest

import autosched
from autosched.cli.sweep import _listing
from autosched.sweeps.grid import read_grid
from autosched.sweeps.running import AdmissionControl, Reservation
from tests.harness import EXAMPLES

BASE = "base: {workload: {einsum: 'ik,k->i', sizes: {i: 16, k: 8}}, target: tiny}\n"


def names(tmp_path, text):
    (tmp_path / "s.yaml").write_text(BASE + text)
    return [cell.name for cell in read_grid(tmp_path / "s.yaml").cells]


def test_names_survive_reordering_and_extending(tmp_path):
    first = names(tmp_path, "grid: {search.seed: [0, 1], workload.sizes.i: [8, 32]}")
    second = names(tmp_path, "grid: {workload.sizes.i: [32, 64, 8], Search.Seed: [1, 0, 0]}")
    assert len(first) == 4 and len(second) == 6 and set(first) < set(second)
    assert first[0].startswith("seed-0_sizes.i-8_")


def test_names_are_safe_and_distinct(tmp_path):
    found = names(tmp_path, "grid: {compare.a: ['../x y.mlir', '../x/y.mlir', '../X y.mlir']}")
    assert len({name.lower() for name in found}) == 3
    assert all(re.fullmatch(r"\w[\w.-]*", name) for name in found)


def test_cases_follow_the_grid_and_show_the_base_where_they_set_nothing(tmp_path):
    text = "grid: {workload.sizes.i: [8]}\ncases: [{target.dpu.scratchpad: 8KiB}, {}]"
    (tmp_path / "s.yaml").write_text(BASE + text)
    found = autosched.sweep(tmp_path / "s.yaml", dry_run=True)
    pairs = [(row["workload.sizes.i"], row["target.dpu.scratchpad"]) for row in found.cells]
    assert pairs == [("8", "4KiB"), ("16", "8KiB"), ("16", "4KiB")]
    assert found.folder == tmp_path / "runs" / "s" and not found.folder.exists()


def test_the_listing_marks_extrapolated_times(tmp_path):
    row = {"state": "complete", "objective": "device"}
    cells = [row | {"device_s": n, "extrapolated": n > 1} for n in (1, 2)]
    lines = _listing(autosched.Sweep(tmp_path, [], cells), False).splitlines()
    assert ["*" in line for line in lines[1:5]] == [False, True, False, True]


def test_impossible_paths_are_no_crash(tmp_path):
    assert names(tmp_path, "grid: {search.seed: [0]}\noutput: ~nobody-at-all/x")
    with pytest.raises(autosched.InputError, match="there is no file"):
        read_grid({"base": "x" * 300, "grid": {"search.seed": [0]}})


def test_paths_are_relative_to_the_file_that_names_them(tmp_path):
    (tmp_path / "far").mkdir()
    (tmp_path / "far" / "c.yaml").write_text("workload: {file: a.mlir, inputs: in.npz}")
    (tmp_path / "s.yaml").write_text("base: far/c.yaml\ngrid: {workload.file: [b.mlir]}")
    grid = read_grid(tmp_path / "s.yaml")
    (tmp_path / "far" / "again.yaml").write_text(grid.filled_in(tmp_path / "far"))
    for [cell] in (grid.cells, read_grid(tmp_path / "far" / "again.yaml").cells):
        assert cell.name == grid.cells[0].name
        assert cell.config.workload.file == str(tmp_path / "b.mlir")
        assert cell.config.workload.inputs == str(tmp_path / "far" / "in.npz")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("grid:\n  search.seed:\n    - 0\n    - x", r"s.yaml:5: search.seed: expected"),
        ("grid:\n  search.sead: [0]", r"s.yaml:3: search.sead: unknown key; did you mean 'seed'"),
        ("grid:\n  target.dpuu.count: [1]", r"s.yaml:3: target.dpuu: .*did you mean 'dpu'"),
        ("grid:\n  serch.seed: [1]", r"s.yaml:3: serch.seed: .*did you mean 'search'"),
        ("grid:\n  search.seed: []", r"s.yaml:3: grid.search.seed: expected a list"),
        ("grid:\n  search: {seed: [1]}", r"s.yaml:3: grid.search: expected a list"),
        ("cases:\n- {}\n- workload.resident: arg7", r"s.yaml:4: in the cell .*no argument 'arg7'"),
        ("cases:\n- compare.a: none.mlir", r"s.yaml:3: in the cell .*none.mlir: cannot read"),
        ("cases: [3]", r"s.yaml:2: cases.0: expected a mapping"),
        ("gird: {}", r"s.yaml:2: gird: unknown key"),
        ("", r"s.yaml: it has no cells"),
        (f"grid: {{search.seed: &a {list(range(101))}, search.trials: *a}}", "limit is 10,000"),
    ],
)
def test_errors_name_the_line_and_nothing_is_written(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(BASE + text)
    with pytest.raises(autosched.InputError, match=message):
        autosched.sweep(tmp_path / "s.yaml")
    assert not (tmp_path / "runs").exists()


@pytest.mark.parametrize(("objective", "is_warned"), [("wall", True), ("device", False)])
def test_a_target_under_wall_time_gets_a_warning(tmp_path, caplog, objective, is_warned):
    (tmp_path / "s.yaml").write_text(
        f"{BASE}grid: {{target.dpu.count: [2, 4], objective: {objective}}}"
    )
    autosched.sweep(tmp_path / "s.yaml", dry_run=True)
    assert ("times this computer" in caplog.text) == is_warned


@pytest.mark.parametrize(
    ("first", "second", "together"),
    [
        (Reservation(50), Reservation(50), True),
        (Reservation(60), Reservation(50), False),
        (Reservation(500), Reservation(1), False),
        (Reservation(1, 2), Reservation(1), True),
        (Reservation(1, 2), Reservation(1, 1, True), False),
        (Reservation(1, 2, True), Reservation(1), False),
        (Reservation(1, 1, True), Reservation(1, 1, True), True),
    ],
)
def test_cells_wait_for_memory_and_timed_ones_for_cores(first, second, together):
    admission, entered = AdmissionControl(memory=100, cores=2), threading.Event()

    def enter():
        with admission.admit(second):
            entered.set()

    with admission.admit(first):
        threading.Thread(target=enter, daemon=True).start()
        assert entered.wait(30 if together else 0.05) == together
    assert entered.wait(30)


@pytest.mark.parametrize(
    ("name", "families"),
    [("upmem_arithmetic", {"upmem"}), ("aim_banks", {"aim"}), ("context", {"upmem", "aim"})],
)
def test_the_examples_are_valid(name, families):
    grid = read_grid(EXAMPLES / "sweeps" / f"{name}.yaml")
    assert {cell.config.target.family for cell in grid.cells} == families


def test_a_constant_of_the_base_reads_as_a_user_types_it():
    base = {"workload": {"einsum": "k->", "sizes": {"k": 8}}, "target": "aim"}
    key = "target.costs.activate_cycles"
    cells = read_grid({"base": base, "cases": [{key: 56}, {"target.bank.lanes": 32}]}).cells
    assert [cell.value_of(key) for cell in cells] == ["56", "56"]
