"""Exporting one decode step of a language model. Each distinct layer is exported once.

The model is exported with a `Layer` node in place of each layer.
Each such node is then replaced by a copy of its layer's graph.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper
from torch import Tensor, nn
from torch.fx.node import map_aggregate

from autosched.computer import check_memory
from autosched.frontends.torch.export_folder import DOMAIN, MODEL, Contents, weight_file
from autosched.frontends.torch.exporter.attention import StepCache
from autosched.frontends.torch.exporter.conversion import OPSET, graph_of
from autosched.frontends.torch.exporter.layers import (
    LayerCall,
    record_layers,
)
from autosched.frontends.torch.exporter.pretrained import read_config, without_weights
from autosched.frontends.torch.exporter.step_sample import sample_of
from autosched.frontends.torch.exporter.tensors import as_numpy, tensors_in, with_tensors
from autosched.frontends.torch.sources import DecodeStep

_COPIES = 4
"""A run that verifies holds this many copies of the weights."""


def export_step(step: DecodeStep, folder: Path) -> None:
    """The model's inputs are the tokens, their positions, the cache, and then the weights.

    Its outputs are the logits, and then the key and the value that each layer adds to the cache.
    """
    config = read_config(step)
    model, text = without_weights(step, config), config.get_text_config()
    why_not = _why_no_weights(step, model)
    graph, weights = _graph_of_step(model, step, text.num_hidden_layers)
    opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(DOMAIN, 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets), folder / MODEL)
    sample = None
    if not why_not:
        sample, loaded = sample_of(step)
        for number, name in enumerate(weights):
            weight = as_numpy(loaded.get_parameter_or_buffer(name))
            weight.tofile(weight_file(folder, number))
    ranges = [(0, text.vocab_size - 1), (step.context, step.context)]
    Contents(sample, weights, why_not, ranges).write(folder)


def _why_no_weights(step: DecodeStep, model: nn.Module) -> str | None:
    if not step.wants_weights:
        return "the config says verify: false"
    if len(step.files()) == 1:
        return "the model's folder holds no weights"
    size = sum(tensor.nbytes for tensor in chain(model.parameters(), model.buffers()))
    as_floats = 4 * sum(tensor.numel() for tensor in chain(model.parameters(), model.buffers()))
    try:
        check_memory(
            max(_COPIES * size, size + as_floats), "its weights, with the copies that verify them,"
        )
    except MemoryError as error:
        return str(error)
    return None


def _graph_of_step(
    model: nn.Module, step: DecodeStep, layers: int
) -> tuple[onnx.GraphProto, list[str]]:
    """Return the graph, and the names of its weights. The model loses its layers."""
    inputs = [torch.zeros((step.batch, 1), dtype=torch.int64, device="meta") for _ in range(2)]
    whole, cache = _Whole(model, layers, step.context), StepCache(layers, step.context)
    calls = record_layers(model, cache, partial(whole.logits, *inputs, cache))
    bodies: dict[str, onnx.GraphProto] = {}
    for number, call in enumerate(calls):
        if call.trace not in bodies:
            given = [*tensors_in(call.arguments), *cache.entries[number].past]
            one = _OneLayer(call, number, layers, step.context)
            bodies[call.trace] = graph_of(one, [x.clone() for x in given], "layer")
    for number, call in enumerate(calls):
        for name in dict(call.module.named_children()):
            delattr(call.module, name)
        call.module.forward = partial(_layer_node, number, call)
    frame = graph_of(whole, inputs, "model", input_names=["input_ids", "position_ids"])
    return _spliced(frame, [(call.path, bodies[call.trace]) for call in calls], step.context > 0)


class _Whole(nn.Module):
    def __init__(self, model: nn.Module, layers: int, context: int) -> None:
        super().__init__()
        self.model, self._new_cache = model, partial(StepCache, layers, context)

    def forward(self, tokens: Tensor, positions: Tensor) -> Tensor:
        return self.logits(tokens, positions, self._new_cache())

    def logits(self, tokens: Tensor, positions: Tensor, cache: StepCache) -> Tensor:
        return self.model(
            input_ids=tokens, position_ids=positions, cache=cache, use_cache=True
        ).logits


class _OneLayer(nn.Module):
    """It takes the tensors of a layer's call and then its past. It gives its new rows last."""

    def __init__(self, call: LayerCall, number: int, layers: int, context: int) -> None:
        super().__init__()
        self.layer, self._call, self._number = call.module, call, number
        self._new_cache = partial(StepCache, layers, context)

    def forward(self, *tensors: Tensor) -> list[Tensor]:
        cache, arguments = self._new_cache(), with_tensors(self._call.arguments, tensors)
        entry = cache.entries[self._number]
        entry.past = list(tensors[len(tensors_in(arguments)) :])

        def with_cache(value: Any) -> Any:
            return cache if isinstance(value, StepCache) else value

        args, kwargs = map_aggregate(arguments, with_cache)
        return [*tensors_in(self.layer(*args, **kwargs)), *entry.new]


def _layer_node(number: int, call: LayerCall, /, *args: Any, **kwargs: Any) -> Any:
    like = tensors_in(call.result)
    results = torch.onnx.ops.symbolic_multi_out(
        f"{DOMAIN}::Layer",
        tensors_in((args, kwargs)),
        {"number": number},
        dtypes=[x.dtype for x in like],
        shapes=[x.shape for x in like],
    )
    return with_tensors(call.result, [x.to("meta") for x in results])


def _spliced(
    frame: onnx.GraphProto, layers: Sequence[tuple[str, onnx.GraphProto]], has_past: bool
) -> tuple[onnx.GraphProto, list[str]]:
    graph = helper.make_graph([], "step", frame.input[:2], frame.output, frame.initializer)
    weights = list(frame.input[2:])
    for node in frame.node:
        if (node.domain, node.op_type) != (DOMAIN, "Layer"):
            graph.node.append(node)
            continue
        number = helper.get_node_attr_value(node, "number")
        path, body = layers[number]
        body = onnx.compose.add_prefix_graph(body, f"{path}.")
        first_past = len(node.input)
        first_weight = first_past + 2 if has_past else first_past
        past = body.input[first_past:first_weight]
        names = dict(zip((x.name for x in body.input), node.input, strict=False))
        names |= zip(
            (x.name for x in past), (f"past_key_{number}", f"past_value_{number}"), strict=False
        )
        names |= zip((x.name for x in body.output), node.output, strict=False)
        for inner in body.node:
            inner.name = inner.name or path
            inner.input[:] = [names.get(name, name) for name in inner.input]
            inner.output[:] = [names.get(name, name) for name in inner.output]
        for info in past:
            info.name = names[info.name]
        graph.node.extend(body.node)
        graph.initializer.extend(body.initializer)
        graph.input.extend(past)
        graph.output.extend(body.output[-2:])
        weights += body.input[first_weight:]
    graph.input.extend(weights)
    return graph, [info.name for info in weights]
