"""Real models on the host, on the device and on both, and how long tuning them takes.

pip install ".[benchmarks]"
python experiments/models.py

MiniLM is fetched from the Hugging Face hub.
"""

import tempfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from commands import Run, timed_tune
from harness import random_inputs
from huggingface_hub import hf_hub_download
from report import publish, table
from timing import ROUNDS, side_by_side
from workloads.decode import Graph, decode_step

import autosched
from autosched.api.programs import target_of
from autosched.config.config import load_config
from autosched.config.workload import load_workload
from autosched.cost.host_only import host_only_time
from autosched.formatting import format_bytes, format_time
from autosched.ir.dialect.constants import user_arguments
from autosched.machines.registry import machine_of
from autosched.objectives.timing import timed

TARGET = "upmem-server"
LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
GEMV_SIDES = (1024, 2048, 4096, 8192, 16384)
CHAIN_OPS = (200, 2000)


def tune(config: Mapping[str, Any], folder: Path) -> Run:
    return timed_tune({"target": TARGET, "objective": "device", **config}, folder)


def models(folder: Path) -> dict[str, dict[str, Any]]:
    """Return the config of each model."""
    onnx.save(decode_step(), decode := folder / "decode.onnx")
    minilm = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    sizes = {"batch_size": 1, "sequence_length": 32}
    return {
        "a decode step of a 7B layer": {
            "workload": {"file": str(decode), "resident": ["arg1", "arg2"]},
            "verify": False,
        },
        "quantized MiniLM, 32 tokens": {"workload": {"file": minilm, "sizes": sizes}},
        "SqueezeNet": {"workload": {"file": str(LIGHT / "light_squeezenet.onnx")}, "verify": False},
        "ResNet-50": {"workload": {"file": str(LIGHT / "light_resnet50.onnx")}, "verify": False},
    }


def onnxruntime_time(workload: Mapping[str, Any]) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(workload["file"], options, ["CPUExecutionProvider"])
    feeds = {
        x.name: np.ones(
            [workload.get("sizes", {}).get(size, size) for size in x.shape],
            np.int64 if "int64" in x.type else np.float32,
        )
        for x in session.get_inputs()
    }
    return min(timed(lambda: session.run(None, feeds)) for _ in range(ROUNDS))


def host_model(configs: Mapping[str, Mapping[str, Any]], folder: Path) -> str:
    here = autosched.calibrate(None, TARGET, folder / "here.yaml", host=True)
    machine, rows = machine_of(target_of(here.target)), []
    for name, config in configs.items():
        measured = onnxruntime_time(config["workload"])
        modelled = host_only_time(load_workload(load_config(config)).function, machine.values)
        rows.append([name, *map(format_time, (modelled, measured)), f"{modelled / measured:.2f}x"])
    return table(["model", "host model", "onnxruntime, measured", "ratio"], rows)


def joining(summary: Mapping[str, Any]) -> list[str]:
    """Return the sums of a run's tasks, beside the time of the whole and its reloads."""
    sums = (sum(x[key] * x["count"] for x in summary["tasks"]) for key in ("fastest_s", "best_s"))
    whole, layers = summary["best"]["device_s"], summary["layers"]
    without = sum(layer["device_s"] for layer in layers if layer["computes"])
    return [*map(format_time, (*sums, whole)), f"{summary['reloads']:.0f}", format_time(without)]


def placements(configs: Mapping[str, Mapping[str, Any]], folder: Path) -> tuple[str, str, str]:
    times, joined, speeds = [], [], []
    for number, (name, config) in enumerate(configs.items()):
        device = tune({**config, "verify": False}, folder / f"device{number}")
        hybrid, again = (tune({**config, "space": "hybrid"}, folder / f"h{number}") for _ in "12")
        layers = [layer for layer in hybrid.summary["layers"] if layer["computes"]]
        offloaded = sum(layer["runs_on"] != "host" for layer in layers)
        seconds = (hybrid.summary["host_only_s"], device.best_s, hybrid.best_s)
        times.append([name, *map(format_time, seconds), f"{offloaded} of {len(layers)}"])
        joined.append([name, *joining(device.summary)])
        speeds.append(
            [
                name,
                "yes" if hybrid.summary["best"]["verified"] else "no",
                *(f"{x:.1f} s" for x in (hybrid.first_line_s, hybrid.seconds, again.seconds)),
                format_bytes(hybrid.peak_bytes),
                f"{device.seconds:.1f} s",
            ]
        )
    return (
        table(["model", "host only", "device only", "hybrid", "layers on the device"], times),
        table(
            ["model", "fastest tasks", "tasks as joined", "whole", "reloads", "without them"],
            joined,
        ),
        table(
            ["model", "verified", "first line", "hybrid", "resumed", "peak memory", "device only"],
            speeds,
        ),
    )


def break_even(folder: Path) -> str:
    rows, paying = [], []
    for side in GEMV_SIDES:
        workload = {"einsum": "ik,k->i", "sizes": {"i": side, "k": side}, "resident": ["arg0"]}
        config = {
            "workload": workload | {"dtype": "i8", "accumulate": "i32"},
            "target": TARGET,
            "objective": "device",
            "verify": False,
        }
        summary = autosched.tune(config, out=folder / f"gemv{side}", trials=2, report=False).summary
        host, device = summary["host_only_s"], summary["best"]["device_s"]
        if device < host:
            paying.append(side)
        rows.append([side, format_bytes(side**2), *map(format_time, (host, device))])
    verdict = f"from a side of {paying[0]:,}" if paying else "at none of these sizes"
    header = ["side", "weights", "host", "device"]
    return f"{table(header, rows)}\n\nThe device pays {verdict}."


def chain(ops: int, path: Path) -> Path:
    """Write a chain of equal layers of four ops each."""
    g, x = Graph("float"), "x"
    for layer in range(ops // 4):
        x = g.node("MatMul", f"fc{layer}", x, g.scales(64 * 64, 64).reshape(64, 64))
        x = g.node("Relu", f"relu{layer}", g.node("Add", f"bias{layer}", x, g.scales(64, 1)))
        x = g.node("Mul", f"scale{layer}", x, g.scales(64, 1))
    ends = (
        [onnx.helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, [8, 64])] for n in ("x", x)
    )
    graph = onnx.helper.make_graph(g.nodes, "chain", *ends, g.initializers)
    opsets = [onnx.helper.make_opsetid("", 17)]
    onnx.save(onnx.helper.make_model(graph, ir_version=9, opset_imports=opsets), path)
    return path


def growth(folder: Path) -> str:
    rows = []
    for ops in CHAIN_OPS:
        workload = {"file": str(chain(ops, folder / f"chain{ops}.onnx"))}
        run = tune({"workload": workload}, folder / f"chain{ops}")
        rows.append([ops, f"{run.seconds:.1f} s", f"{run.seconds / ops * 1e3:.0f} ms"])
    return table(["ops", "tune, verified", "for each op"], rows)


def compiled_calls(folder: Path) -> str:
    onnx.save(decode_step(1024), small := folder / "small.onnx")
    gemv = {"einsum": "ik,k->i", "sizes": {"i": 4096, "k": 4096}, "resident": ["arg0"]}
    workloads = {
        "an i32 gemv, 4,096 square": gemv,
        "a decode step, 1,024 wide": {"file": str(small), "resident": ["arg1", "arg2"]},
    }
    rows = []
    for number, (name, workload) in enumerate(workloads.items()):
        config = {"workload": workload, "target": "upmem-rank", "objective": "device"}
        result = autosched.tune(config, out=folder / f"call{number}", trials=1, report=False)
        loaded = load_workload(load_config(config))
        inputs = random_inputs(loaded.function)[: len(user_arguments(loaded.function))]
        arrays = {f"arg{n}": array for n, array in enumerate(inputs)}
        bound = {name: arrays.pop(name) for name in workload["resident"]}
        call = partial(autosched.compile(result.folder).bind(**bound), *arrays.values())
        seconds, wall = side_by_side({"call": call})["call"], result.summary["best"]["wall_s"]
        rows.append([name, format_time(wall), format_time(seconds), f"{seconds / wall:.2f}x"])
    return table(["workload", "the run's `wall_s`", "a call", "ratio"], rows)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        configs = models(folder)
        host = host_model(configs, folder)
        times, joined, speeds = placements(configs, folder)
        publish(
            __file__,
            "Real models",
            "The decode step has i8 weights, quantized activations, and a resident cache of "
            "512 tokens in f32. SqueezeNet and ResNet-50 are the onnx package's `light` models, in "
            "which all weights of a layer are one number, so that none is stored or moved.",
            "## Host, device or both",
            f"All times are modelled, on `{TARGET}` with its assumed host of eight cores.",
            times,
            "## The whole and its tasks",
            "With every op on the device. All times are modelled. The first sum has each task's "
            "fastest schedule, and the second those of the winner, which share the instruction "
            "memory.",
            joined,
            "## From which size the device pays",
            "A square i8 gemv with resident weights. Both times are modelled, on the same target.",
            break_even(folder),
            "## The host model against onnxruntime",
            "The constants are those that `calibrate --host` measured on this computer. Both sides "
            "use one core, and take the fastest of their runs.",
            host,
            "## The tuner's own time",
            "Measured on the clock, for the whole command. Memory is the proportional size of all "
            "its processes. The device-only runs are not verified.",
            speeds,
            "A chain of equal layers, in the default space:",
            growth(folder),
            "## Compiled calls",
            "`autosched.compile` on a run folder, with the resident arguments bound. Both times "
            "are measured, on the numpy backend.",
            compiled_calls(folder),
        )


if __name__ == "__main__":
    main()
