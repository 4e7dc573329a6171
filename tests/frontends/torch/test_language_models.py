"""`workload.transformers`, on tiny models with random weights."""

import json
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

import autosched
from autosched import InputError
from autosched.cli.display import outcome
from autosched.config.config import load_config
from autosched.config.workload import load_source, load_workload
from autosched.driver.inputs import load_inputs
from autosched.frontends.torch import reader
from autosched.frontends.torch.sample_check import check_sample
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.constants import NAME, marked
from autosched.ir.dialect.effects import resident_arguments
from autosched.ir.dialect.nodes import nodes_of
from autosched.ir.text.mlir import print_op
from autosched.store.folder import preparing_run
from tests.driver.cutting_off import Killed, kill
from tests.harness import csv_rows

LLAMA = {
    "model_type": "llama",
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 64,
    "max_position_embeddings": 32,
}
GPT2 = {"model_type": "gpt2", "n_embd": 32, "n_layer": 2, "n_head": 4, "vocab_size": 64}


@pytest.fixture
def model(tmp_path, torch, exports):
    """Return a function that writes a model's folder."""
    transformers = pytest.importorskip("transformers")

    def write(settings, with_weights=True):
        (folder := tmp_path / "model").mkdir()
        (folder / "config.json").write_text(json.dumps(settings))
        if with_weights:
            torch.manual_seed(0)
            config = transformers.AutoConfig.from_pretrained(folder)
            built = transformers.AutoModelForCausalLM.from_config(config)
            for parameter in built.parameters():  # Biases and norms would be zeros and ones.
                parameter.data.normal_(std=0.3)
            built.save_pretrained(folder)
        return str(folder)

    return write


def config_of(folder, dtype="f32", context=5, batch=1, **others):
    sizes = {"context": context, "batch": batch}
    return {"workload": {"transformers": folder, "dtype": dtype, "sizes": sizes}, **others}


def checked(config):
    workload = load_workload(load_config(config))
    check = check_sample(workload.sample, workload.oracle(0))
    assert (check.state, check.detail) == ("agrees", None)
    return workload


def computes_of_layer(workload, prefix):
    computes = computes_in(workload.function).items()
    named = {name: nodes_of(compute)[0] for name, compute in computes}
    return {name: node for name, node in named.items() if node.name.startswith(prefix)}


def test_qwen_in_i8_is_lean_and_the_same_without_weights(model):
    config = config_of(model(LLAMA | {"model_type": "qwen2"}), "i8", batch=2)
    workload = checked(config)
    first, second = (computes_of_layer(workload, f"model.layers.{n}").values() for n in (0, 1))
    assert [x.op_type for x in first] == [x.op_type for x in second]
    assert len(first) <= 50
    assert sum(x.op_type == "Quantize" for x in first) == 2 * 4
    assert "model.layers.1.mlp.up_proj" in {x.name for x in second}
    names = marked(workload.function, NAME)
    assert [names[x] for x in resident_arguments(workload.function)] == [
        *("past_key_0", "past_value_0", "past_key_1", "past_value_1")
    ]
    assert workload.constants["model.layers.0.mlp.up_proj.weight_i8"].dtype == np.int8

    shapes_only = load_source(load_config(config | {"verify": False}))
    assert not shapes_only.constants
    texts = (print_op(function) for function in (workload.source, shapes_only.function))
    assert len({re.sub(r'digest = "\w+"', "", text) for text in texts}) == 1


def test_aim_takes_the_nine_contractions_of_mistral_in_bf16(model):
    config = config_of(model(LLAMA | {"model_type": "mistral"}), "bf16", target="aim")
    workload = checked(config)
    refused = load_config(config).machine.refusals(workload.function)
    layer = computes_of_layer(workload, "model.layers.1")
    taken = [node.name.split(".")[-1] for name, node in layer.items() if name not in refused]
    assert {name for name in taken if name != "self_attn"} == {
        f"{name}_proj" for name in ("q", "k", "v", "o", "gate", "up", "down")
    }
    assert taken.count("self_attn") == 4  # Two over the cache, and two for the new token.

    wrong = [-workload.sample.outputs[0], *workload.sample.outputs[1:]]
    check = check_sample(replace(workload.sample, outputs=wrong), workload.oracle(0))
    assert check.state == "differs"


def test_layers_of_gpt2_that_behave_by_their_number_stay_distinct(model):
    checked(config_of(model(GPT2 | {"scale_attn_by_inverse_layer_idx": True})))


def test_a_run_is_verified_and_resumes_without_its_model(model, exports, tmp_path):
    folder = model(LLAMA | {"num_hidden_layers": 1})
    config = config_of(folder, context=0, batch=2, target="aim")
    result = autosched.tune(config, trials=1, out=tmp_path / "run")
    best = result.summary["best"]
    assert best["verified"] and result.summary["torch_reader"] == "agrees"
    assert result.summary["tokens_per_s"] == pytest.approx(2 / best["device_s"])
    assert re.match(r"The model reaches .* tokens a second .*\(simulated\)", outcome(result))

    shutil.rmtree(folder)
    resumed = autosched.tune(tmp_path / "run" / "config.yaml")
    assert resumed.summary["torch_reader"] == "agrees" and len(exports) == 1


@pytest.mark.parametrize("is_damaged", [False, True])
def test_a_run_that_is_cut_off_keeps_a_sound_export(is_damaged, model, exports, tmp_path):
    config = config_of(model(LLAMA | {"num_hidden_layers": 1}), "bf16", target="tiny")
    out = tmp_path / "run"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(reader, "_translated", kill)
        autosched.tune(config, out=out)
    if is_damaged:
        (path,) = out.glob(".autosched-checkpoints/export-*/0.bin")
        path.write_bytes(bytes(path.stat().st_size))
    with preparing_run(out) as checkpoints:
        workload = load_inputs(load_config(config), out, checkpoints).workload
    assert len(exports) == 1 + is_damaged
    assert check_sample(workload.sample, workload.oracle(0)).state == "agrees"


def test_a_model_that_lacked_the_memory_for_its_weights_gets_them_in_the_next_try(model, tmp_path):
    def lack_memory(*_):
        raise MemoryError("its weights would take too much memory")

    config = config_of(model(LLAMA | {"num_hidden_layers": 1}), target="tiny")
    config, out = config | {"objective": "simulated"}, tmp_path / "run"
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="too much memory"):
        patch.setattr("autosched.frontends.torch.exporter.step.check_memory", lack_memory)
        autosched.tune(config, out=out)
    with preparing_run(out) as checkpoints:
        assert load_inputs(load_config(config), out, checkpoints).workload.constants


def test_a_sweep_of_a_config_alone_exports_once(tmp_path, torch, monkeypatch):
    """This one goes through the child process."""
    pytest.importorskip("transformers")
    (tmp_path / "model").mkdir()
    (tmp_path / "model" / "config.json").write_text(json.dumps(LLAMA | {"num_hidden_layers": 1}))
    in_child, log = reader.in_child, tmp_path / "exports"

    def export(*arguments):
        log.mkdir()  # A second export fails.
        return in_child(*arguments)

    monkeypatch.setattr(reader, "in_child", export)
    monkeypatch.setattr("autosched.sweeps.sweeping.report", lambda _: None)
    monkeypatch.chdir(tmp_path)
    base = config_of("model", search={"trials": 1})
    grid = {"target": ["aim", "aim-cent"], "workload.sizes.context": [3]}
    found = autosched.sweep({"base": base, "grid": grid}, out="sweep")
    rows = csv_rows(found.folder / "summary.csv")
    assert [row["objective"] for row in rows] == ["device", "device"]
    assert all(float(x["tokens_per_s"]) * float(x["device_s"]) == pytest.approx(1) for x in rows)

    run = found.folder / rows[0]["cell"]
    assert (autosched.export(run, "trace") / "call.trace").exists()
    with pytest.raises(InputError, match="the model's weights were not read"):
        autosched.compile(run)
    with pytest.raises(InputError, match="holds no weights, so nothing can be executed"):
        autosched.tune(run / "config.yaml", objective="simulated")


@pytest.mark.parametrize(
    ("settings", "context", "message"),
    [
        (LLAMA, 32, "it has 32 positions, so sizes.context is at most 31"),
        (LLAMA | {"model_type": "mistral", "sliding_window": 4}, 4, "a window of 4 tokens"),
        ({"model_type": "mine", "auto_map": {"AutoConfig": "x.Y"}}, 1, "own code is never run"),
        ({"model_type": "t5"}, 1, "no decoder-only language model"),
        ({"model_type": "bert"}, 1, "attends to later tokens too, so it has no decode step"),
        ({"model_type": "gemma3_text", "use_bidirectional_attention": True}, 1, "no decode step"),
        (LLAMA | {"quantization_config": {"bits": 4}}, 1, "it is quantized already"),
        (LLAMA | {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0}}, 1, "cannot trace"),
        ([], 1, "its config.json names no model_type"),
        (LLAMA | {"hidden_size": "wide"}, 1, "hidden_size"),
    ],
)
def test_a_model_that_cannot_take_the_step_is_refused(model, settings, context, message):
    folder = model(settings, with_weights=False)
    with pytest.raises(InputError, match=f"^{re.escape(folder)}.*{message}") as error:
        load_source(load_config(config_of(folder, context=context)))
    assert "\n" not in str(error.value)
