"""One decode step as transformers itself takes it, with its own attention and cache."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor
from transformers import DynamicCache, PreTrainedModel

from autosched.frontends.sample import HALF_TOLERANCE, TOLERANCE, Sample, relative_error
from autosched.frontends.torch.exporter.pretrained import with_weights
from autosched.frontends.torch.exporter.tensors import as_numpy
from autosched.frontends.torch.sources import DTYPES, DecodeStep
from autosched.ir.dtypes import Array

_PROMPT_TOKENS = 32
_NOISE_FACTOR = 4
"""Two sound ways to round may differ by this many times what one of them differs from `f32`."""


@torch.no_grad()
def sample_of(step: DecodeStep) -> tuple[Sample, PreTrainedModel]:
    """Return a sample, and the model with the step's weights.

    The step is also taken in `f32`, which shows how far rounding moves each result.
    """
    torch.manual_seed(0)
    model = with_weights(replace(step, dtype="f32"))
    tokens = torch.randint(model.config.get_text_config().vocab_size, (step.batch, _PROMPT_TOKENS))
    inputs = [tokens[:, -1:], torch.full((step.batch, 1), step.context)]
    past = _past(model, tokens, step.context) if step.context else []
    outputs = exact = _outputs(model, *inputs, *past)
    if step.dtype != "f32":
        del model
        model, past = with_weights(step), [x.to(getattr(torch, DTYPES[step.dtype])) for x in past]
        outputs = _outputs(model, *inputs, *past)
    least = HALF_TOLERANCE if step.dtype in ("f16", "bf16") else TOLERANCE
    tolerances = [max(least, _NOISE_FACTOR * x) for x in map(relative_error, outputs, exact)]
    return Sample([*map(as_numpy, (*inputs, *past))], outputs, tolerances, has_logits=True), model


def _past(model: PreTrainedModel, tokens: Tensor, context: int) -> list[Tensor]:
    """Return the cache of a short prompt, repeated up to the context."""
    prompt, cache = tokens[:, :context], DynamicCache()
    model(input_ids=prompt, cache=cache, use_cache=True)
    return [x[..., torch.arange(context) % prompt.shape[1], :] for x in _contents(cache)]


def _outputs(
    model: PreTrainedModel, tokens: Tensor, positions: Tensor, *past: Tensor
) -> list[Array]:
    cache = DynamicCache()
    for layer, (keys, values) in enumerate(zip(past[::2], past[1::2], strict=True)):
        cache.update(keys, values, layer)
    logits = model(input_ids=tokens, position_ids=positions, cache=cache, use_cache=True).logits
    return [as_numpy(logits), *(as_numpy(x[..., -1:, :]) for x in _contents(cache))]


def _contents(cache: DynamicCache) -> Sequence[Tensor]:
    return [getattr(layer, part) for layer in cache.layers for part in ("keys", "values")]
