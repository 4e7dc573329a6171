"""Tokens a second of three language models on each machine.

pip install ".[benchmarks]"
python experiments/language_models.py

SmolLM2 is fetched from the Hugging Face hub. Llama 2 needs only its sizes.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ml_dtypes
import numpy as np
import onnx
from commands import timed_tune
from report import publish, table
from workloads.decode import decode_step
from workloads.language import SERVER, SMOL, Config, llama, step

import autosched
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.formatting import format_time
from autosched.ir.dialect.compute import computes_in
from autosched.ir.dialect.nodes import nodes_of
from autosched.space.host_rules import is_contraction

CONTEXTS = (128, 2048)
MACHINES = {"upmem-server": "i8", "aim": "bf16", "aim-cent": "bf16"}
PROMPT = "The three primary colours of light are red, green and"
AIM_HZ = 2e9


def modelled(config: Config, folder: Path) -> Mapping[str, Any]:
    return autosched.tune(config | {"verify": False}, out=folder, report=False).summary


def rates(folder: Path) -> str:
    models = {"SmolLM2-135M": SMOL} | {f"Llama 2 {x}": llama(x, folder) for x in ("7B", "13B")}
    cases = [
        {"workload": step(model, dtype, context), "target": target}
        for model in models.values()
        for context in CONTEXTS
        for target, dtype in MACHINES.items()
    ]
    base = cases[0] | {"space": "hybrid", "verify": False}
    found = autosched.sweep({"base": base, "cases": cases}, out=folder / "rates", jobs=2)
    paths = (found.folder / cell["cell"] / "result.json" for cell in found.cells)
    results, rows = (json.loads(path.read_text()) for path in paths), []
    for name, context in ((name, context) for name in models for context in CONTEXTS):
        upmem, *aims = (next(results) for _ in MACHINES)
        cells = [on_host(upmem), with_device(upmem), on_host(aims[0]), *map(with_device, aims)]
        rows.append([name, f"{context:,}", *cells])
    header = [
        "host, `i8`",
        "`upmem-server`, `i8`",
        "host, `bf16`",
        "`aim`, `bf16`",
        "`aim-cent`, `bf16`",
    ]
    return table(["model", "context", *header], rows)


def three_digits(rate: float) -> str:
    return f"{float(f'{rate:.3g}'):,g}"


def on_host(summary: Mapping[str, Any]) -> str:
    return three_digits(1 / summary["host_only_s"])


def with_device(summary: Mapping[str, Any]) -> str:
    rate = summary["tokens_per_s"]
    if not summary["best"]["occupancy"]:
        return "loses: all stays on the host"
    text = f"{three_digits(rate)} ({rate * summary['host_only_s']:.3g}x)"
    if memory := summary.get("memory"):
        share = memory["resident_bytes"] / memory["wanted_bytes"]
        return f"**exceeds the device**: {text} with {share:.0%} resident"
    return text


def one_layer(folder: Path) -> str:
    def layer(weights: str) -> Config:
        onnx.save(decode_step(weights=weights), path := folder / f"{weights}.onnx")
        return SERVER | {"workload": {"file": str(path), "resident": ["past_*"]}}

    def ratio(ours: float, other: float) -> str:
        return f"{ours / other:.2f}x: {format_time(ours)} against {format_time(other)}"

    hybrid = modelled(in_bytes := layer("dynamic"), folder / "layer")
    narrow, wide = (
        products(config, folder / f"products{number}")
        for number, config in enumerate((layer("int4-i8"), in_bytes))
    )
    three = step(llama("7B", folder, num_hidden_layers=3), "bf16")
    on_aim = modelled({"workload": three, "target": "aim-cent", "space": "hybrid"}, folder / "aim")
    rows = [
        [
            "`i8` on `upmem-server`, over the host",
            ratio(hybrid["best"]["device_s"], hybrid["host_only_s"]),
            "0.88x",
        ],
        [
            "its products on the device, with 4-bit weights over `i8`",
            ratio(narrow[0], wide[0]),
            "2x",
        ],
        ["of that, their kernels alone", ratio(narrow[1], wide[1]), ""],
        ["`bf16` on `aim-cent`, with the cache's update", aim_cycles(on_aim), "100,000"],
    ]
    return table(["a 7B layer with 512 cached tokens", "modelled", "goal"], rows)


def products(config: Config, folder: Path) -> tuple[float, float]:
    """Pin a layer's products to the device. Return their time, and that of their kernels."""
    computes = computes_in(load_workload(load_config(config)).function)
    pin = {
        name: "device" if is_contraction(op) and nodes_of(op)[0].name.endswith("_proj") else "host"
        for name, op in computes.items()
    }
    layers = modelled(config | {"space": {"base": "hybrid", "pin": pin}}, folder)["layers"]
    own = [x for x in layers if any("_proj" in node for node in x["nodes"])]
    return sum(x["device_s"] for x in own), sum(
        x["parts"]["kernels_s"] for x in own if "parts" in x
    )


def aim_cycles(summary: Mapping[str, Any]) -> str:
    """Count the second of a model's layers."""
    own = [x for x in summary["layers"] if any(".layers.1." in node for node in x["nodes"])]
    on_device = [x for x in own if x["runs_on"] != "host"]
    cycles = sum(x["parts"]["kernels_s"] for x in on_device) * AIM_HZ
    contractions = sum(node.endswith("_proj") for x in on_device for node in x["nodes"])
    contractions += sum(not any(node.endswith("_proj") for node in x["nodes"]) for x in on_device)
    return f"{cycles:,.0f} cycles, for {contractions} contractions"


def next_tokens(folder: Path) -> str:
    """Run the tuned step on the cache of a real prompt, beside PyTorch."""
    runs = {"upmem-server": ("f32", "default"), "aim": ("bf16", "hybrid")}
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    torch.set_num_threads(1)
    words, rows = AutoTokenizer.from_pretrained(SMOL), []
    tokens = words(PROMPT, return_tensors="pt").input_ids
    context = tokens.shape[1] - 1
    for target, (dtype, space) in runs.items():
        config = {"workload": step(SMOL, dtype, context), "target": target, "space": space}
        summary = timed_tune(config, out := folder / f"next-{target}").summary
        element = {"f32": torch.float32, "bf16": torch.bfloat16}[dtype]
        model = AutoModelForCausalLM.from_pretrained(SMOL, dtype=element)
        with torch.no_grad():
            cache = model(tokens[:, :-1]).cache
            past = [x.float().numpy() for layer in cache.layers for x in (layer.keys, layer.values)]
            theirs = model(tokens[:, -1:], cache=cache).logits.float().numpy()
        past = [x.astype(ml_dtypes.bfloat16) if dtype == "bf16" else x for x in past]
        found = autosched.compile(out)(tokens[:, -1:].numpy(), np.array([[context]]), *past)
        ours = found["result0"].astype(np.float32)
        layers = [x for x in summary["layers"] if x["computes"]]
        rows.append(
            [
                f"`{target}`, `{dtype}`, `{space}`",
                f"{sum(x['runs_on'] != 'host' for x in layers)} of {len(layers)}",
                "yes" if summary["best"]["verified"] else "no",
                f"{np.abs(ours - theirs).max() / np.abs(theirs).max():.2g}",
                *(repr(words.decode(x.argmax())) for x in (ours, theirs)),
            ]
        )
    return table(
        ["run", "layers on the device", "verified", "error", "our next token", "PyTorch's"], rows
    )


def main() -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        publish(
            __file__,
            "Language models",
            "## Tokens a second",
            "One decode step of one sequence, in the `hybrid` space. Every figure is modelled, and "
            "none is a hardware time. The host has eight assumed cores and 30 GB/s of memory. "
            "A factor in brackets is over the host in the same dtype.",
            rates(folder),
            "UPMEM loses on a small model, since a launch takes longer than the host needs for a "
            "whole product. On Llama 2 it wins only the largest products, and attention stays on "
            "the host.",
            "## One layer",
            "The rows of UPMEM are of `workloads/decode.py`. The 4-bit weights have "
            "`accuracy_level=4`. In that comparison each product has a launch of its own, and "
            "its time includes its transfers and the host's rounding and scaling.",
            one_layer(folder),
            "## The tuned step against PyTorch",
            f'SmolLM2 continues "{PROMPT}". The winner runs on the numpy backend, with the '
            "device's roundings. The error is the largest of a logit, over the largest logit.",
            next_tokens(folder),
        )


if __name__ == "__main__":
    main()
