import pytest

import autosched
from autosched import InputError, plot
from tests.plots.stored import grid, write_sweep

COSTS = {"fast": (1, 9), "frugal": (4, 2), "$poor$": (5, 5)}
SIZE = "workload.sizes.i"


def sweep_of(folder, cells):
    def cost(side):
        return lambda cell: COSTS[cell["target"]][side] * cell.get(SIZE, 1) / 1000

    def host(cell):
        return 0.02 * cell.get(SIZE, 1)

    return write_sweep(folder, cells, cost(0), energy_j=cost(1), host_only_s=host, host_only_j=host)


def drawn(ax, wanted):
    return [line.get_xydata().round(6).tolist() for line in ax.lines if wanted(line)]


def fronts(ax):
    return drawn(ax, lambda line: line.get_drawstyle() == "steps-post")


def test_each_workload_has_its_own_front_and_host(tmp_path):
    folder = sweep_of(tmp_path, grid(target=COSTS, workload__sizes__i=[1, 10]))
    ax = plot.energy_front(folder)
    assert fronts(ax) == [[[10, 90], [40, 20]]] and ax.get_title("left") == "at i = 10"
    assert drawn(ax, lambda line: line.get_marker() == "H") == [[[200, 200]]]
    assert fronts(plot.energy_front(folder, where={SIZE: 1})) == [[[1, 9], [4, 2]]]
    assert "one of 2 workloads" in autosched.report(folder).read_text()
    drawn_files = {path.stem for path in (folder / "plots").glob("energy*")}
    assert drawn_files == {"energy_front", "energy_front-2"}


def test_many_settings_differ_in_colour_and_marker_and_equal_ones_in_size(tmp_path):
    ax = plot.energy_front(sweep_of(tmp_path, grid(target=COSTS, unused=[1, 2, 3])))
    marks = [line for line in ax.lines if line.get_marker() not in ("None", "H")]
    assert len({(line.get_color(), line.get_marker()) for line in marks}) == 9
    first, second, third = (line.get_markersize() for line in marks[:3])
    assert first > second > third


def test_a_type_that_follows_from_the_target_competes(tmp_path):
    cells = [{"target": "fast", "workload.dtype": "bf16"}]
    cells += [{"target": "frugal", "workload.dtype": "i8"}]
    assert fronts(plot.energy_front(sweep_of(tmp_path, cells))) == [[[1, 9], [4, 2]]]


def test_a_sweep_with_no_energy_has_no_front(tmp_path):
    with pytest.raises(InputError, match="gives its powers"):
        plot.energy_front(write_sweep(tmp_path, grid(a=[1, 2]), lambda _: 1))
