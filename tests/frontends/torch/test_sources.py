"""What a config says of a PyTorch model. None of this needs PyTorch."""

from pathlib import Path

import pytest
import yaml

from autosched import InputError
from autosched.config.config import load_config
from autosched.config.workload import load_source
from autosched.frontends.torch import reader
from autosched.sweeps.paths import anchored


@pytest.mark.parametrize(
    ("workload", "message"),
    [
        ({"transformers": "gpt2", "dtype": "i32"}, "dtype: a language model takes f32, f16, bf16"),
        ({"transformers": "gpt2", "sizes": {"contxt": 1}}, "did you mean 'context'"),
        ({"transformers": "gpt2", "sizes": {"batch": 0}}, "batch: expected a whole number from 1"),
        ({"transformers": "gpt2", "shapes": {}}, "does not go with 'transformers'"),
        ({"transformers": "./gone"}, "gone: there is no such folder"),
        ({"transformers": "empty"}, "empty: it has no config.json"),
        ({"transformers": "gpt2"}, r"gpt2: .* pip install 'autosched\[torch\]'"),
        ({"torch": "net.py"}, "workload.torch: expected file.py:function"),
        ({"torch": "net.py:build"}, "net.py: there is no such file"),
        ({"torch": "<ExportedProgram>"}, "only the run's own folder holds this program"),
    ],
)
def test_bad_workloads(tmp_path, monkeypatch, workload, message):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reader, "find_spec", lambda _: None)
    Path("empty").mkdir()
    with pytest.raises(InputError, match=message):
        load_source(load_config({"workload": workload}))


def test_only_a_folder_is_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    Path("mine", "config.json").write_text("{}")
    for name, stored, absolute in [
        ("mine", "../mine", str(tmp_path / "mine")),
        ("Qwen/Qwen2.5-0.5B", "Qwen/Qwen2.5-0.5B", "Qwen/Qwen2.5-0.5B"),
    ]:
        data = {"workload": {"transformers": name}}
        filled = yaml.safe_load(load_config(data).filled_in(Path("run")))["workload"]
        assert (filled["transformers"], filled["resident"]) == (stored, ["past_*"])
        assert anchored(data, (), tmp_path)["workload"]["transformers"] == absolute
