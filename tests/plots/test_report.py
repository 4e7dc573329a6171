import html
import json
import os
import re
import shlex
import shutil
import subprocess
from itertools import accumulate
from pathlib import Path

import pytest

import autosched
from autosched import InputError, plot
from autosched.plots import gallery
from autosched.plots.style import Picture
from autosched.plots.trials import importances
from autosched.store.trial import Candidate, Measurement, Trial
from tests.harness import contents, csv_rows, invoke
from tests.plots.stored import grid, write_sweep

GEMV = {"workload": {"einsum": "ik,k->i", "sizes": {"i": 30, "k": 64}}, "target": "tiny"}
NASTY = r"<script>$\bad{$ & " + "long" * 30
LAYERS = """
from autosched import builder as b

def layers():
    x = b.tensor([2, 32], "f32")
    for columns in (32, 32, 512):
        x = b.tanh(b.einsum("ik,kj->ij", x, b.tensor([32, columns], "f32")))
    return x
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Reported after it was moved, and the files that its config names were deleted."""
    base = tmp_path_factory.mktemp("report")
    (base / "source").mkdir()
    program, mine = base / "source/gemv.mlir", base / "source/mine.mlir"
    program.write_text(autosched.apply(GEMV))
    mine.write_text(str(autosched.Schedule().expand_dim(0, 3).peel_right()))
    config = {"workload": {"file": str(program)}, "target": "tiny", "compare": {NASTY: str(mine)}}
    autosched.tune(config | {"objective": "both"}, out=base / "first", trials=9, report=False)
    shutil.rmtree(base / "source")
    folder = (base / "first").rename(base / "it's <moved>")
    autosched.report(folder)
    return folder


@pytest.fixture
def copy(run, tmp_path):
    ignored = shutil.ignore_patterns("plots", "report.html")
    return shutil.copytree(run, tmp_path / "copy", ignore=ignored)


def test_a_report_has_every_picture_and_a_command_that_a_shell_reads(run):
    names = {"schedule", "breakdown", "convergence", "spread", "choices", "front"}
    assert names <= {path.stem for path in run.glob("plots/*.png")}
    page = (run / "report.html").read_text()
    assert "<script" not in page and "<moved>" not in page and html.escape(NASTY) in page
    for name in ("schedule.mlir", "scheduled.mlir", "lowered.mlir"):
        assert html.escape((run / name).read_text()) in page
    again = html.unescape(re.search("<pre>(autosched tune .*?)</pre>", page)[1])
    assert shlex.split(again)[2:] == [str(run / "config.yaml"), "--out", f"{run}-again"]


def test_the_pictures_show_the_stored_figures(run):
    rows = csv_rows(run / "trials.csv")
    for time, words in (("wall", "measured with numpy"), ("device", "modelled")):
        ax, times = plot.convergence(run, time=time), [float(r[f"{time}_s"]) * 1e3 for r in rows]
        assert list(ax.lines[0].get_ydata()[:-1]) == pytest.approx(list(accumulate(times, min)))
        assert ax.lines[1].get_ydata()[0] == pytest.approx(times[0])
        assert words in ax.get_ylabel()
    summary = json.loads((run / "result.json").read_text())
    phases = [bars[0].get_width() for bars in plot.breakdown(run).containers]
    assert sum(phases) == pytest.approx(summary["best"]["device_s"] * 1e3)
    assert sum(bar.get_height() for bar in plot.spread(run).patches) == len(rows)
    front = [point["wall_s"] * 1e3 for point in summary["pareto"]]
    assert list(plot.front(run).lines[0].get_xdata()) == pytest.approx(front)
    with pytest.raises(InputError, match="needs a finished run with tasks"):
        plot.tasks(run)


def test_the_decision_that_sets_the_time_matters_most():
    timed = [
        (Trial(0, Candidate(point, "", ""), Measurement("complete")), time)
        for point in grid(idle=[1, 2, 4], tile=[1, 2], order=["i", "k"])
        if (time := {"i": 1, "k": 8}[point["order"]] * point["tile"])
    ]
    assert importances(timed) == pytest.approx({"order": 0.9, "tile": 0.1}, abs=0.01)


def test_a_killed_run_is_drawn_from_its_trials_and_left_as_it_is(copy, tmp_path):
    for name in ("result.json", "schedule.json", "schedule.mlir", "scheduled.mlir", "trials.csv"):
        (copy / name).unlink()
    with (copy / "study.log").open("a") as log:
        log.write('{"op_code": 4, "torn')
    before = contents(copy)
    assert invoke("report", copy, "--out", tmp_path / "out", "--format", "svg").exit_code == 0
    assert "did not finish" in (tmp_path / "out/report.html").read_text()
    assert b"<svg" in (tmp_path / "out/plots/schedule.svg").read_bytes()
    assert before == contents(copy)


def test_runs_from_unlike_computers_are_compared_with_a_warning(run, copy, tmp_path, monkeypatch):
    summary = json.loads((copy / "result.json").read_text())
    (copy / "result.json").write_text(json.dumps(summary | {"machine": "an abacus"}))
    monkeypatch.setattr(gallery, "of_runs", lambda runs, every=gallery.of_runs: every(runs)[:1])
    page = autosched.report(run, copy, out=tmp_path / "both", format="pdf").read_text()
    assert "unlike computers" in page and "an abacus" in page
    content = (tmp_path / "both/plots/winners-wall.pdf").read_bytes()
    assert content.startswith(b"%PDF") and b"/Type3" not in content
    assert "would replace its own report" in invoke("report", run, copy, "--out", copy).stderr
    assert autosched.report(copy, run) == copy / "report.html"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("result.json", "{"),
        ("result.json", '{"format": 2}'),
        ("result.json", '{"format": 1, "objective": "wall", "trials": {}, "best": 3}'),
        ("schedule.json", '{"format": 1, "computes": {"op0": {}}}'),
        ("scheduled.mlir", "func.func @"),
        ("config.yaml", "[1]"),
        ("study.log", "a diary\n"),
        ("sweep.json", "[]"),
    ],
)
def test_a_damaged_file_is_named(copy, name, text):
    (copy / name).write_text(text)
    result = invoke("report", copy)
    assert result.exit_code == 2 and result.stderr.count("\n") == 1
    assert str(copy / name) in result.stderr and not (copy / "report.html").exists()


def test_a_foreign_folder_is_refused(tmp_path):
    for path, why in ((tmp_path, "it has no study.log"), (tmp_path / "gone", "no such folder")):
        result = invoke("report", path)
        assert result.exit_code == 2 and why in result.stderr


@pytest.mark.parametrize("name", ["report.html", "plots/breakdown.png"])
def test_a_report_replaces_only_a_report(run, tmp_path, name, monkeypatch):
    monkeypatch.setattr(Picture, "file", lambda *_: b"drawn")
    (own := tmp_path / name).parent.mkdir(exist_ok=True)
    own.write_text("<!doctype html> mine")
    with pytest.raises(InputError, match=f"would replace its {name}"):
        autosched.report(run, out=tmp_path)
    assert [path.read_text() for path in tmp_path.rglob("*.*")] == ["<!doctype html> mine"]
    own.unlink()
    assert autosched.report(run, out=tmp_path) == autosched.report(run, out=tmp_path)


def test_a_drawing_fault_loses_no_result(tmp_path, pictures, monkeypatch, caplog):
    monkeypatch.setattr(gallery, "of_run", lambda *_: 1 / 0)
    assert autosched.tune(GEMV | {"objective": "device"}, out=tmp_path, trials=1).schedule
    assert (tmp_path / "result.json").exists() and "report could not be made" in caplog.text


def test_no_trials_and_failed_trials_make_a_report_too(tmp_path, pictures):
    autosched.tune(GEMV | {"objective": "device"}, out=tmp_path / "none", trials=0)
    assert "0 complete trials" in (tmp_path / "none/report.html").read_text()
    times = iter([1.0, -1.0])
    target = {"hierarchy": [{"name": "core", "count": 16, "memory": "1MiB"}]}
    config = GEMV | {"target": target, "verify": False}
    autosched.tune(config, out=tmp_path / "some", trials=2, objective=lambda _: next(times))
    assert {path.stem for path in tmp_path.glob("some/plots/*")} == {"schedule", "convergence"}
    assert "Failed trials" in (tmp_path / "some/report.html").read_text()
    ax = plot.convergence(tmp_path / "some")
    assert list(ax.lines[-1].get_xdata()) == [1] and "command" in ax.get_ylabel()


def test_tasks_add_up_to_the_projected_baseline(tmp_path):
    program = tmp_path / "layers.py"
    program.write_text(LAYERS)
    config = {"workload": {"python": f"{program}:layers"}, "target": "tiny", "objective": "device"}
    tasks = autosched.tune(config, out=tmp_path / "run", trials=4).summary["tasks"]
    assert len(tasks) > 1
    baseline = sum(task["baseline_s"] * task["count"] for task in tasks) * 1e3
    assert plot.convergence(tmp_path / "run").lines[1].get_ydata()[0] == pytest.approx(baseline)
    bars = plot.tasks(tmp_path / "run").patches
    assert sum(bar.get_width() for bar in bars[: len(tasks)]) == pytest.approx(baseline)


_PROBE = """<iframe width=%d height=600 src="%s" onload="
  const page = this.contentDocument, root = page.documentElement;
  for (const details of page.querySelectorAll('details')) details.open = true;
  document.title = JSON.stringify({
    images: [...page.images].map(image => image.naturalWidth),
    overflow: root.scrollWidth - root.clientWidth,
    links: [...page.querySelectorAll('[src], [href]')].map(e => (e.src || e.href).split(':')[0]),
    scripts: page.scripts.length})"></iframe>"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.parametrize("kind", ["run", "sweep"])
def test_the_page_stands_alone_in_a_narrow_browser(kind, run, tmp_path):
    source = run / "report.html"
    if kind == "sweep":
        cells = grid(workload__file=[NASTY, "b"])
        source = autosched.report(write_sweep(tmp_path / "sweep", cells, lambda _: 1), format="svg")
    page = Path(shutil.copy(source, tmp_path / "alone.html"))
    (tmp_path / "probe.html").write_text(_PROBE % (400, page.name))
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync allow-file-access-from-files dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    options = [*(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path / 'profile'}"]
    words = ["chromium", *options, (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(words, capture_output=True, text=True, timeout=120, check=True).stdout
    found = json.loads(html.unescape(re.search("<title>(.*?)</title>", dom)[1]))
    assert len(found["images"]) == len(list(source.parent.glob("plots/*"))) and all(found["images"])
    assert (found["overflow"], set(found["links"]), found["scripts"]) == (0, {"data"}, 0)
    assert not re.search(r"https?://|url\(|@import", page.read_text())


def test_the_devices_roof_is_not_set_against_work_of_the_host(copy):
    assert plot.roofline(copy).lines
    result = json.loads((copy / "result.json").read_text())
    result["best"]["on_host"] = ["op1"]
    (copy / "result.json").write_text(json.dumps(result))
    with pytest.raises(InputError, match="every op on a device"):
        plot.roofline(copy)
    assert "operations/s, the host&#x27;s included" in autosched.report(copy).read_text()
