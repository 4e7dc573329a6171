import json
import re
from pathlib import Path

import jsonschema
import pytest
import yaml

import autosched
from autosched.config.config import load_config
from autosched.config.presets import built_in_spaces
from autosched.machines.registry import built_in_targets
from tests.harness import EXAMPLES, EXPERIMENTS, ROOT, invoke

WORKLOAD = {"workload": {"einsum": "i->", "sizes": {"i": 8}}}


@pytest.fixture(scope="module")
def validator():
    printed = json.loads(invoke("schema").stdout)
    jsonschema.Draft7Validator.check_schema(printed)
    return jsonschema.Draft7Validator(printed)


def test_the_schema_accepts_every_config_target_and_space(validator):
    folders = (ROOT, EXAMPLES, EXPERIMENTS / "workloads")
    for path in (path for folder in folders for path in folder.glob("*.yaml")):
        validator.validate(yaml.safe_load(path.read_text()))
    validator.validate(yaml.safe_load(re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/commands.md").read_text())[0]))  # fmt: skip
    for key, files in (("target", built_in_targets()), ("space", built_in_spaces())):
        for path in files.values():
            config = WORKLOAD | {key: yaml.safe_load(path.read_text())}
            validator.validate(config)
            validator.validate(yaml.safe_load(load_config(config).filled_in(Path())))


@pytest.mark.parametrize(
    "wrong",
    [
        "serch: {}",
        "search: {trails: 3}",
        "search: {sampler: best}",
        "workload: {einsum: i, size: {i: 3}}",
        "workload: {einsum: i, sizes: {i: 3}, dtype: i33}",
        "objective: devise",
        "target: upmem-rnak",
        "target: {base: tiny, dpu: {scratchpd: 1KiB}}",
        "target: {base: tiny, costs: {clock: 3}}",
        "space: {alow: []}",
    ],
)
def test_the_schema_rejects_what_autosched_does(validator, wrong):
    config = WORKLOAD | yaml.safe_load(wrong)
    assert not validator.is_valid(config)
    with pytest.raises(autosched.InputError):
        load_config(config)


def test_init_writes_a_config_that_tunes_and_never_overwrites(tmp_path, validator):
    file = tmp_path / "new" / "mine.yaml"
    assert invoke("init", file).exit_code == 0
    validator.validate(yaml.safe_load(file.read_text()))
    named = file.parent / re.search(r"\$schema=(\S+)", file.read_text())[1]
    assert json.loads(named.read_text()) == validator.schema
    assert autosched.tune(file, trials=1, report=False).summary["best"]["verified"]
    file.write_text("mine")
    assert invoke("init", file).exit_code == 2 and file.read_text() == "mine"


def test_list_shows_every_target_and_space():
    shown = invoke("list").stdout
    assert all(f"  {name} " in shown for name in built_in_targets() | built_in_spaces())
    assert "rank[32] x dpu[64] x tasklet[16]" in shown
