"""`workload.torch`: an `ExportedProgram`, or a function that returns one."""

import sys
from contextlib import suppress

import numpy as np
import pytest

import autosched
from autosched import InputError
from autosched.config.config import load_config
from autosched.config.workload import load_source
from autosched.driver.inputs import load_inputs
from autosched.frontends.torch.other_files import are_unchanged, noting_files
from autosched.store.checkpoints import Checkpoints
from autosched.sweeps.bundles import pack, unpack
from autosched.sweeps.grid import read_grid
from autosched.sweeps.preflight import _check_cell
from autosched.sweeps.running import Job
from tests.driver.cutting_off import phases_of

SOURCE = """
import torch

class Layer(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.project = torch.nn.Linear(width, 8)

    def forward(self, x, offset):
        return self.project(x).relu() + offset

def build(sizes):
    inputs = torch.zeros(2, sizes["width"]), torch.ones(2, 8)
    rows = torch.export.Dim("rows")
    return torch.export.export(Layer(sizes["width"]), inputs, dynamic_shapes=[{0: rows}] * 2)

def module():
    return Layer(4)

def broken():
    return Layer()

def counting():
    return torch.export.export(torch.nn.BatchNorm1d(4), (torch.rand(2, 4),))

class Pair(torch.nn.Module):
    def forward(self, x, other):
        return x * 2, other

def passing():
    return torch.export.export(Pair(), (torch.rand(4), torch.rand(4)))

def numbered():
    return torch.export.export(Pair(), (torch.rand(4), 3))
"""


@pytest.fixture
def far(tmp_path, monkeypatch):
    """The config of a function whose width depends on a module and a file in another folder."""
    monkeypatch.setattr("autosched.driver.inputs.LARGE_PROGRAM", 0)
    monkeypatch.setattr("autosched.driver.finished._SLOW_SECONDS", 0)
    (other := tmp_path / "other").mkdir()
    (other / "width.txt").write_text("8")
    (other / "far_factor.py").write_text("FACTOR = 2")
    width = f"int(open({str(other / 'width.txt')!r}).read()) * __import__('far_factor').FACTOR"
    (tmp_path / "net.py").write_text(
        f"{SOURCE}\ndef wide():\n    return build({{'width': {width}}})"
    )
    monkeypatch.syspath_prepend(other)
    workload = {"torch": f"{tmp_path}/net.py:wide"}
    yield {"workload": workload, "target": "tiny", "output": str(tmp_path / "run")}
    sys.modules.pop("far_factor", None)


def cut_off(config, error=KeyboardInterrupt):
    """Unlike a kill, Ctrl-C waits for the core that keeps the program."""

    def fail(*_):
        raise error

    with pytest.MonkeyPatch.context() as patch, pytest.raises(error):
        patch.setattr("autosched.partition.partition.cuts_of", fail)
        autosched.tune(config)
    sys.modules.pop("far_factor", None)


def test_a_function_that_was_cut_off_is_not_called_again(far, exports, caplog):
    cut_off(far)
    phases, result = phases_of(caplog, far, trials=1, report=False)
    assert len(exports) == 1 and not {"translating", "offloading"} & {*phases}
    assert result.summary["torch_reader"] == "agrees"


def test_a_function_is_called_again_after_an_error(far, exports):
    cut_off(far, InputError)
    autosched.tune(far, trials=1, report=False)
    assert len(exports) == 2


@pytest.mark.parametrize(("name", "text"), [("width.txt", "12"), ("far_factor.py", "FACTOR =  3")])
def test_an_edit_to_any_file_that_a_function_reads_is_seen(name, text, far, tmp_path, exports):
    cut_off(far)
    before = (path := tmp_path / "other" / name).read_text()
    path.write_text(text)
    autosched.tune(far, trials=1, report=False)
    assert "tensor<2x24xf32>" in (tmp_path / "run/program.mlir").read_text()
    path.write_text(before)
    sys.modules.pop("far_factor", None)
    with pytest.raises(InputError, match="a run of another workload"):
        autosched.tune(far, trials=1, report=False)


@pytest.mark.parametrize("change", ["link", "removed", "added"])
def test_a_file_that_is_replaced_or_gone_or_new_is_seen(change, tmp_path):
    for name in ("home", "v1", "v2"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "width").write_text(name)
    (link := tmp_path / "current").symlink_to(tmp_path / "v1")
    with noting_files(home := tmp_path / "home") as digests, suppress(OSError):
        (home / "../current/width").read_text()
        (link / "override").read_text()
    assert are_unchanged(digests, home) and are_unchanged(digests, tmp_path / "far/away")
    if change == "link":
        link.unlink()
        link.symlink_to(tmp_path / "v2")
    elif change == "removed":
        (link / "width").unlink()
    else:
        (link / "override").touch()
    assert not are_unchanged(digests, home)


def test_a_cell_takes_its_export_to_another_computer(tmp_path, exports):
    (home := tmp_path / "home").mkdir()
    (home / "net.py").write_text(SOURCE)
    base = {"workload": {"torch": "net.py:build", "sizes": {"width": 16}}, "target": "tiny"}
    [cell] = read_grid({"base": base, "cases": [{}], "folder": home}).cells
    found = _check_cell([cell], 0, None, Checkpoints.within(tmp_path))
    job = unpack(pack(Job(cell.name, cell.config, home / "run", found), home), tmp_path / "away")
    assert load_inputs(job.config, job.out, job.preflight.checkpoints).origin == found.origin
    assert len(exports) == 1


def test_a_function_is_exported_again_only_when_its_files_change(tmp_path, exports):
    (tmp_path / "net.py").write_text(SOURCE)
    workload = {"torch": f"{tmp_path}/net.py:build", "sizes": {"width": 16}, "resident": "offset"}
    config = {"workload": workload, "target": "upmem-rank", "output": str(tmp_path / "run")}
    for trials in (1, 2):
        summary = autosched.tune(config, trials=trials).summary
        assert summary["best"]["verified"] and summary["torch_reader"] == "agrees"
    assert len(exports) == 1 and "tokens_per_s" not in summary
    assert any("project" in str(layer["nodes"]) for layer in summary["layers"])

    (tmp_path / "net.py").write_text(SOURCE.replace("relu", "sigmoid"))
    with pytest.raises(InputError, match="a run of another workload"):
        autosched.tune(config)


def test_a_run_of_an_object_resumes_from_its_own_folder(tmp_path, torch):
    layer, x = torch.nn.Linear(16, 8), torch.rand(2, 16)
    config = {"workload": {"torch": torch.export.export(layer, (x,))}, "target": "upmem-rank"}
    autosched.tune(config, trials=1, out=tmp_path)
    assert autosched.tune(tmp_path / "config.yaml", trials=2).summary["torch_reader"] == "agrees"
    found = autosched.compile(tmp_path)(x.numpy())["result0"]
    np.testing.assert_allclose(found, layer(x).detach().numpy(), atol=1e-5)


def test_an_argument_that_is_returned_keeps_its_name(tmp_path, exports):
    (tmp_path / "net.py").write_text(SOURCE)
    workload = {"torch": f"{tmp_path}/net.py:passing", "resident": "other"}
    x, other = np.float32([[1, 2, 3, 4], [5, 6, 7, 8]])
    found = autosched.compile({"workload": workload, "target": "tiny"})(x, other)
    np.testing.assert_array_equal([*found.values()], [2 * x, other])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("biuld", "there is no function 'biuld'; did you mean 'build'"),
        ("module", "module returns a Layer; expected the ExportedProgram"),
        ("broken", r"net.py:21: TypeError"),
        ("counting", "in place, and a call must be a pure function"),
        ("numbered", "it returns the constant 3; return only tensors"),
    ],
)
def test_a_bad_function_is_refused(tmp_path, exports, function, message):
    (tmp_path / "net.py").write_text(SOURCE)
    with pytest.raises(InputError, match=message):
        load_source(load_config({"workload": {"torch": f"{tmp_path}/net.py:{function}"}}))
