import pytest

import autosched
from autosched import InputError, plot
from tests.plots.stored import grid, write_sweep

PAD, DTYPE, SEED = "target.dpu.scratchpad", "workload.dtype", "search.seed"
SIZES = {"1MiB": 1, "128KiB": 2, "64KiB": 4}


@pytest.fixture
def sweep(tmp_path):
    def seconds(cell):
        is_failed = (cell[PAD], cell[DTYPE]) == ("64KiB", "i8")
        time = SIZES[cell[PAD]] * {"i32": 10, "i8": 1}[cell[DTYPE]] * [1, 2, 6][cell[SEED]]
        return None if is_failed else time / 1000

    cells = grid(
        target__dpu__scratchpad=SIZES, workload__dtype=["i32", "i8"], search__seed=range(3)
    )
    return write_sweep(tmp_path, cells, seconds)


def texts(labels):
    return [label.get_text() for label in labels]


def test_curves_are_medians_in_order_of_size_with_bands_over_seeds(sweep):
    ax = plot.scaling(sweep, where={DTYPE: "i32"})
    assert texts(ax.get_xticklabels()) == ["64KiB", "128KiB", "1MiB"]
    tuned, baseline = (list(line.get_ydata()) for line in ax.lines)
    assert tuned == pytest.approx([80, 40, 20]) and baseline == pytest.approx([160, 80, 40])
    band = ax.collections[0].get_paths()[0].vertices
    assert sorted({round(y) for x, y in band if x == 65536}) == [40, 240]
    assert "modelled" in ax.get_ylabel() and ax.get_title("left") == "at dtype = i32"


def test_a_heat_map_names_failed_cells(sweep):
    cells = {text.get_position(): text.get_text() for text in plot.heat_map(sweep).texts}
    assert [cells[x, y] for y in range(2) for x in range(3)] == [
        "80",
        "40",
        "20",
        "failed",
        "4",
        "2",
    ]


def test_speedups_have_a_bar_for_each_complete_setting(sweep):
    assert [bar.get_width() for bar in plot.speedups(sweep).patches] == pytest.approx([2] * 5)


def test_keys_that_grow_together_make_one_curve_and_no_heat_map(tmp_path):
    cells = [{"target.rank.count": n, "workload.sizes.i": 100 * n} for n in (1, 2, 4)]
    folder = write_sweep(tmp_path, cells, lambda cell: cell["target.rank.count"])
    assert list(plot.scaling(folder).lines[0].get_ydata()) == [1000, 2000, 4000]
    with pytest.raises(InputError, match="needs that time on a grid"):
        plot.heat_map(folder)


def test_a_case_on_another_machine_joins_no_curve_and_no_heat_map(tmp_path):
    cells = grid(workload__sizes__i=[1, 2], target__dpu__count=[8, 16], target__rank__count=[1])
    cells += grid(workload__sizes__i=[4], target__dpu__count=[16], target__rank__count=[4])
    folder = write_sweep(tmp_path, cells, lambda cell: cell["target.rank.count"] / 1000)
    names = texts(plot.scaling(folder).get_legend().texts)
    assert names == ["8, 1", "16, 1", "16, 4", "baseline"]
    ax = plot.heat_map(folder)
    assert texts(ax.texts) == ["1"] * 4 and ax.get_title("left") == "at rank.count = 1"
    with pytest.raises(InputError, match="at two values"):
        plot.scaling(folder, x="target.rank.count")


def test_only_a_curves_own_failures_break_it_and_none_stretches_the_axis(tmp_path):
    cells = grid(a=[1, 64, 128, 512], b=["p", "q"]) + grid(a=[256], b=["q"])
    folder = write_sweep(tmp_path, cells, lambda c: None if c["a"] in (1, 256) else 1)
    ax = plot.scaling(folder)
    assert texts(ax.get_xticklabels()) == ["64", "128", "256", "512"]
    assert list(ax.lines[0].get_xdata()) == [64, 128, 512]
    assert [ms == 1000 for ms in ax.lines[2].get_ydata()] == [True, True, False, True]


def test_keys_that_follow_an_axis_are_named_on_it(tmp_path):
    cells = [c | {"m": 2 * c["a"], "n": 3 * c["b"]} for c in grid(a=[1, 2], b=[1, 2])]
    ax = plot.heat_map(write_sweep(tmp_path, cells, lambda _: 1), x="a", y="b")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("a (with m)", "b (with n)")


@pytest.mark.parametrize(
    ("value", "label"),
    [
        ("/home/me/projects/all/models/{}/exported/model.onnx", "{}"),
        ('{{einsum: "ik,kj->ij", sizes: {{i: 1024, k: {}, j: 1024}}}}', "k: {}"),
    ],
)
def test_long_values_keep_what_tells_them_apart(tmp_path, value, label):
    cells = grid(workload=[value.format(n) for n in (16, 32)])
    folder, expected = write_sweep(tmp_path, cells, lambda _: 1), [*map(label.format, (16, 32))]
    assert texts(plot.scaling(folder).get_xticklabels()) == expected
    assert texts(plot.speedups(folder).get_yticklabels()) == expected


def test_pictures_of_keys_that_left_the_sweep_are_removed(tmp_path):
    (plots := tmp_path / "plots").mkdir()
    for name in ("scaling-target.dpu.count", "heat-space-workload.dtype-wall", "scaling-mine"):
        (plots / f"{name}.png").touch()
    autosched.report(write_sweep(tmp_path, grid(a=[1, 2]), lambda _: None))
    assert [path.name for path in plots.iterdir()] == ["scaling-mine.png"]


def test_unlike_computers_are_flagged_and_words_stay_words(tmp_path):
    cells = grid(workload__file=[r"$\bad{$.mlir", "_<b>.mlir"], workload__sizes__i=[1, 2])
    folder = write_sweep(tmp_path, cells, lambda _: 1, "wall", ("one", "two"))
    page = autosched.report(folder, format="svg").read_text()
    assert "unlike computers" in page and "<b>" not in page
    assert len(list(folder.glob("plots/*.svg"))) == 3
    assert "unlike" in plot.scaling(folder).get_ylabel()


def test_a_sweep_with_no_result_has_a_page_and_no_picture(tmp_path):
    page = autosched.report(write_sweep(tmp_path, grid(a=[1, 2]), lambda _: None)).read_text()
    assert "2 failed" in page and "does not &lt;fit&gt;" in page and "<img" not in page


def test_wrong_keys_and_damaged_times_are_named(sweep):
    with pytest.raises(InputError, match=r"did you mean 'workload\.dtype'"):
        plot.scaling(sweep, x="workload.type")
    summary = sweep / "summary.csv"
    summary.write_text(summary.read_text().replace("0.01,", "1.2.3,", 1))
    with pytest.raises(InputError, match=r"summary\.csv:2: device_s: expected seconds"):
        autosched.report(sweep)
