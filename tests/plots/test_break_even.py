import pytest

import autosched
from autosched import plot
from tests.plots.stored import grid, write_sweep

SIZES = [1, 4, 16, 64]


def host(cell):
    return cell["n"] / 1000


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def stars(ax):
    return [tuple(x.get_xydata()[0]) for x in ax.lines if x.get_marker() == "*"]


def test_a_crossing_of_a_sloped_host_is_interpolated_and_called_so(tmp_path):
    cells = grid(n=SIZES, target=["<fast>", "slow"])
    folder = write_sweep(
        tmp_path, cells, lambda c: 1 if c["target"] == "slow" else 0.008, host_only_s=host
    )
    ax = plot.scaling(folder)
    assert stars(ax) == [pytest.approx((8, 8))]
    [dotted] = (line for line in ax.lines if line.get_linestyle() == ":")
    assert list(dotted.get_ydata()) == pytest.approx(SIZES)
    assert legend(ax)[0] == "<fast>\n(break-even ≈ 8)"
    assert legend(ax)[-2:] == ["host alone", "break-even, interpolated"]
    page = autosched.report(folder).read_text()
    assert "between n = 4 and 16 (at about 8, by interpolation)" in page and "<fast>" not in page
    assert "With slow, the device beats the host at no value" in page


def test_no_count_is_interpolated_between_neighbouring_whole_numbers(tmp_path):
    folder = write_sweep(tmp_path, grid(n=[1, 2, 4]), lambda _: 0.0013, host_only_s=host)
    assert legend(plot.scaling(folder))[0] == "tuned\n(break-even between\n1 and 2)"
    assert "at about" not in autosched.report(folder).read_text()


def test_equal_curves_do_not_hide_each_other(tmp_path):
    cells = grid(n=SIZES, target=["a", "other", "b"])
    ax = plot.scaling(write_sweep(tmp_path, cells, lambda c: c["n"] * len(c["target"])))
    a, other, b = (line.get_linewidth() for line in ax.lines if line.get_linestyle() == "-")
    assert a > b == other


def test_a_winner_on_the_host_is_no_win_and_gives_only_a_step(tmp_path):
    folder = write_sweep(
        tmp_path,
        grid(n=SIZES),
        lambda c: min(0.999 * host(c), 0.008),
        host_only_s=host,
        kernel_s=lambda c: 0.001 * (c["n"] > 8),
    )
    ax = plot.scaling(folder)
    assert not stars(ax) and legend(ax)[0] == "tuned\n(break-even between\n4 and 16)"
    assert autosched.report(folder).read_text().count("stays on the host") == 2


def test_each_curve_meets_its_own_host_and_may_cross_it_twice(tmp_path):
    folder = write_sweep(
        tmp_path,
        grid(n=SIZES, dtype=["i8", "f32"]),
        lambda c: {1: 2, 4: 2, 16: 8, 64: 128}[c["n"]] / 1000,
        host_only_s=lambda c: host(c) * {"i8": 1, "f32": 10}[c["dtype"]],
    )
    ax = plot.scaling(folder)
    assert stars(ax) == [pytest.approx((2, 2)), pytest.approx((32, 32))]
    assert {"host alone: i8", "host alone: f32"} < set(legend(ax))


def test_a_heat_map_borders_the_cells_that_beat_the_host(tmp_path):
    cells = grid(n=[1, 4], units=[1, 4])
    folder = write_sweep(tmp_path, cells, lambda c: 0.006 / c["units"], host_only_s=host)
    ax = plot.heat_map(folder, x="n", y="units")
    edges = sorted(edge.tolist() for edge in ax.collections[-1].get_segments())
    assert edges == [[[0.5, 0.5], [0.5, 1.5]], [[0.5, 0.5], [1.5, 0.5]]]
    assert len(ax.lines[0].get_xdata()) == 3


def test_wall_times_are_not_set_against_the_modelled_host(tmp_path):
    folder = write_sweep(tmp_path, grid(n=SIZES), lambda _: 0.008, "wall", host_only_s=host)
    assert legend(plot.scaling(folder)) == ["tuned", "baseline"]


def test_energy_is_set_against_the_hosts_energy(tmp_path):
    columns = {"energy_j": lambda _: 0.032, "host_only_j": host, "host_only_s": lambda _: 1}
    folder = write_sweep(tmp_path, grid(n=SIZES), lambda _: 1, "energy", **columns)
    assert stars(plot.scaling(folder)) == [pytest.approx((32, 32))]
