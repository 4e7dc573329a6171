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
