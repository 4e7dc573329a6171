"""The search, the finals and the reports work for any two measures."""

from dataclasses import replace

import autosched
from autosched import plot
from autosched.objectives.base import Estimate
from autosched.objectives.both import WallAndDeviceTime
from autosched.objectives.device import DeviceTime
from autosched.store.trial import MEASURES
from tests.harness import csv_rows


def test_a_front_of_two_other_measures(tmp_path, monkeypatch, caplog):
    """The second measure grows with occupancy, as energy might. Neither is timed here."""

    def measure(self, candidate, priced):
        return replace(priced, command_s=priced.occupancy)

    def estimate(self, plans):
        return Estimate((*DeviceTime(self.machine).estimate(plans).times, 1), {})

    monkeypatch.setitem(MEASURES, "both", ("device_s", "command_s"))
    declared = {"measure": measure, "estimate": estimate, "timed": None, "executes": False}
    for name, value in declared.items():
        monkeypatch.setattr(WallAndDeviceTime, name, value)
    config = {
        "workload": {"einsum": "ik,k->i", "sizes": {"i": 256, "k": 256}, "resident": ["arg0"]},
        "target": "tiny",
        "space": {"min_occupancy": 0},
        "objective": "both",
    }
    summary = autosched.tune(config, out=tmp_path, trials=16, sampler="random").summary
    rows = csv_rows(tmp_path / "trials.csv")
    points = {(float(row["device_s"]), float(row["command_s"])) for row in rows}
    front = [p for p in points if not any(q != p and q[0] <= p[0] and q[1] <= p[1] for q in points)]
    assert 1 < len(front) < len(points)
    assert [(x["device_s"], x["command_s"]) for x in summary["pareto"]] == sorted(front)
    assert set(summary["pareto"][0]) == {"trial", "device_s", "command_s"}
    assert (summary["best"]["device_s"], summary["best"]["command_s"]) in front
    assert summary["best"]["verified"] and summary["rank_correlation"] < 0 and not caplog.text
    ax = plot.front(tmp_path)
    assert "device" in ax.get_xlabel() and "command" in ax.get_ylabel()
