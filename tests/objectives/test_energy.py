"""A call's energy, and the objective that minimizes it."""

import pytest

import autosched
from autosched.cli.display import outcome
from autosched.config.config import load_config
from autosched.config.presets import present_presets
from autosched.errors import InputError
from autosched.store.reasons import reasons
from autosched.store.result import Summary
from tests.harness import EXAMPLES, csv_rows

GEMV = {"einsum": "ik,k->i", "dtype": "i8", "accumulate": "i32", "resident": ["arg0"]}
BUSY, WAITING, RANK = 93, 32, 9.25


def tune(folder, size=8192, workload=GEMV, **settings):
    config = {"workload": workload | {"sizes": {"i": size, "k": size}}, "verify": False}
    return autosched.tune(config | {"target": "upmem-server"} | settings, out=folder)


def without_energy():
    costs = present_presets()["target"]["upmem-rank"]["costs"]
    kept = {name: x for name, x in costs.items() if not name.endswith("_watts")}
    return present_presets()["target"]["upmem-rank"] | {"costs": kept}


def test_the_ranks_in_use_draw_power_for_the_whole_call(tmp_path):
    result = tune(tmp_path, space={"units": {"rank": [4]}})
    best, parts = result.summary["best"], result.summary["best"]["device_breakdown"]
    host = (best["device_s"] - parts["kernel_s"]) * BUSY + parts["kernel_s"] * WAITING
    assert best["energy_j"] == pytest.approx(host + 4 * RANK * best["device_s"])
    assert best["energy_breakdown"]["host_j"] == pytest.approx(host)
    assert result.summary["host_only_j"] == pytest.approx(BUSY * result.summary["host_only_s"])
    assert result.summary["energy_is_assumed"] and "from assumed powers" in outcome(result)


def test_energy_chooses_fewer_ranks_than_time(tmp_path):
    fast, frugal = (tune(tmp_path / x, objective=x) for x in ("device", "energy"))
    ranks = [x.description["computes"]["op0"]["units"]["rank"] for x in (fast, frugal)]
    assert ranks[1] < ranks[0]
    ours, theirs = frugal.summary["best"], fast.summary["best"]
    assert ours["energy_j"] < theirs["energy_j"] and ours["device_s"] > theirs["device_s"]
    assert frugal.summary["optimal"] and frugal.summary["floor_s"] is None
    assert frugal.summary["floor_j"] == pytest.approx(ours["energy_j"])
    assert "group_watts" in ours["extrapolated_from"]
    assert outcome(frugal).startswith(f"The best schedule takes {ours['energy_j'] * 1e3:.3g} mJ*")


def test_the_tasks_of_a_program_agree_on_their_ranks(tmp_path):
    """Alone, the first layer would take more ranks, which would idle during the second."""
    program = EXAMPLES / "programs.py"
    sizes = {"b": 256, "i": 64, "h": 128, "o": 32}
    config = {
        "workload": {"python": f"{program}:mlp", "sizes": sizes, "dtype": "f32"},
        "target": "upmem-server",
    }
    result = autosched.tune(config | {"objective": "energy", "verify": False}, out=tmp_path)
    assert {x["units"]["rank"] for x in result.description["computes"].values()} == {4}


def test_a_winner_is_explained_in_joules(tmp_path):
    result = tune(tmp_path, 2048, objective="energy")
    summary, text = Summary.model_validate(result.summary), outcome(result)
    assert "The host alone needs less energy, by" in text and "With space: hybrid" in text
    assert "mJ* a call" in text and "s* (modelled)" not in text  # No time rests on a power.
    why, words = result.summary["why"], " ".join(reasons(summary))
    assert why["set_back"] == {} and min(why["set_back_j"].values()) >= summary.best.energy_j
    assert "with the baseline's placement it takes" in words and "can beat" not in words
    assert why["set_back_j"]["placement"] > 32 * RANK * summary.device_bound_s


def test_without_verification_no_weights_are_read():
    workload = {"transformers": "some/model", "sizes": {"context": 8, "batch": 1}}
    sources = [
        load_config({"workload": workload, "objective": name, "verify": False}).torch_source
        for name in ("device", "energy")
    ]
    assert sources[0] == sources[1]


def test_energy_may_choose_another_side_than_time(tmp_path):
    settings = {"space": "hybrid", "target": {"base": "upmem-server", "costs": {"group_watts": 15}}}
    fast, frugal = (
        tune(tmp_path / x, 16384, objective=x, **settings).summary for x in ("device", "energy")
    )
    assert fast["best"]["occupancy"] and fast["best"]["energy_j"] > fast["host_only_j"]
    assert frugal["best"]["energy_j"] == pytest.approx(frugal["host_only_j"])
    assert frugal["best"]["energy_breakdown"]["standby_j"] == 0


def test_aim_saves_energy_on_a_resident_matrix(tmp_path):
    workload = {"einsum": "ik,k->i", "dtype": "bf16", "resident": ["arg0"]}
    summary = tune(tmp_path, 1024, workload, target="aim", objective="energy").summary
    best, parts = summary["best"], summary["best"]["energy_breakdown"]
    assert summary["optimal"] and best["energy_j"] < summary["host_only_j"]
    assert parts["standby_j"] == pytest.approx(32 * 0.18315 * best["device_s"])
    assert parts["activity_j"] > 1024**2 * 5.13e-12


def test_a_target_with_no_powers_has_no_energy(tmp_path):
    summary = tune(tmp_path, 64, target=without_energy()).summary
    assert summary["best"]["energy_j"] is summary["host_only_j"] is None
    with pytest.raises(InputError, match="objective: the target has no constants of energy; give"):
        tune(tmp_path, 64, target=without_energy(), objective="energy")


def test_a_target_gives_all_its_powers_or_none():
    target = without_energy()
    target["costs"]["group_watts"] = 5
    workload = GEMV | {"sizes": {"i": 8, "k": 8}}
    with pytest.raises(InputError, match="too: host_busy_watts, host_waiting_watts"):
        load_config({"workload": workload, "target": target})
    target = {"base": "upmem-rank", "costs": {"host_busy_watts": 20}}
    with pytest.raises(InputError, match=r"at least host_waiting_watts \(32\)"):
        load_config({"workload": workload, "target": target})


@pytest.mark.usefixtures("pictures")
def test_a_sweep_gives_and_draws_each_cells_energy(tmp_path):
    base = {"workload": GEMV | {"sizes": {"i": 16, "k": 16}}, "target": "tiny"}
    sweep = {"base": base | {"objective": "energy"}, "grid": {"target.costs.group_watts": [1, 50]}}
    found = autosched.sweep(sweep, out=tmp_path)
    low, high = (float(row["energy_j"]) for row in csv_rows(tmp_path / "summary.csv"))
    assert 0 < low < high and found.cells[0]["verified"]
    assert "energy (modelled)" in (tmp_path / "report.html").read_text()
    assert (
        "energy, modelled (mJ)"
        in autosched.plot.convergence(tmp_path / found.cells[0]["cell"]).get_ylabel()
    )
