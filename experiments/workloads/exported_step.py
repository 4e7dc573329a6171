"""One decode step of a language model, as PyTorch exports it and `quantize_dynamic` leaves it.

python experiments/workloads/exported_step.py OUT.onnx MODEL CACHED_TOKENS

This is how a user would get the model in without `workload.transformers`.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from transformers import AutoModelForCausalLM, DynamicCache


class Step(torch.nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(
            name, dtype=torch.float32, attn_implementation="eager"
        )

    def forward(self, token: torch.Tensor, position: torch.Tensor, *past: torch.Tensor) -> tuple:
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        logits = self.model(token, position_ids=position, cache=cache).logits
        return logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))


def main(out: str, name: str, cached: str) -> None:
    step = Step(name).eval()
    config, tokens = step.model.config, int(cached)
    names = [f"past_{x}_{n}" for n in range(config.num_hidden_layers) for x in ("key", "value")]
    past = [torch.randn(1, config.num_key_value_heads, tokens, config.head_dim) for _ in names]
    with TemporaryDirectory() as folder:
        inputs, floats = (
            (torch.tensor([[5]]), torch.tensor([[tokens]]), *past),
            Path(folder, "f.onnx"),
        )
        names = ["input_ids", "position_ids", *names]
        torch.onnx.export(step, inputs, floats, input_names=names, external_data=False)
        model = onnx.load(floats)
    del model.graph.value_info[:]  # The quantizer transposes weights, and then doubts these shapes.
    quantize_dynamic(model, out, weight_type=QuantType.QInt8)


if __name__ == "__main__":
    main(*sys.argv[1:])
