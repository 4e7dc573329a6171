"""Loading a language model through transformers, with or without its weights."""

from pathlib import Path
from typing import Any

import torch
from transformers import (
    CONFIG_MAPPING,
    MODEL_FOR_CAUSAL_LM_MAPPING,
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoConfig,
    AutoModelForCausalLM,
    DynamicCache,
    DynamicLayer,
    PreTrainedConfig,
    PreTrainedModel,
)
from transformers.cache_utils import DynamicSlidingWindowLayer

from autosched.errors import InputError
from autosched.frontends.torch.child import root_cause
from autosched.frontends.torch.exporter.attention import ATTENTION, check_window
from autosched.frontends.torch.exporter.linear import quantize_linear_layers
from autosched.frontends.torch.sources import DTYPES, DecodeStep


def read_config(step: DecodeStep) -> PreTrainedConfig:
    """Return the model's config, if the model can take the step. Its own code is never run."""
    try:
        settings, _ = PreTrainedConfig.get_config_dict(step.model)
    except (OSError, ValueError) as error:
        if isinstance(step.model, Path):
            raise InputError(f"{step.model / 'config.json'}: {root_cause(error)}") from None
        raise ValueError(
            f"there is no such folder, and the hub gives no such model: {root_cause(error)}"
        ) from None
    if not (isinstance(settings, dict) and isinstance(kind := settings.get("model_type"), str)):
        raise ValueError("its config.json names no model_type")
    if kind not in CONFIG_MAPPING:
        remote = ", and a model's own code is never run" if "auto_map" in settings else ""
        raise ValueError(
            f"transformers does not know the model_type {kind!r} of its config{remote}"
        )
    if settings.get("quantization_config"):
        raise ValueError("it is quantized already; name the model that it was made from")
    config = AutoConfig.from_pretrained(step.model, trust_remote_code=False)
    if type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING or config.is_encoder_decoder:
        raise ValueError(f"a model of the type '{kind}' is no decoder-only language model")
    if _is_bidirectional(config):
        raise ValueError(
            f"a '{kind}' with this config attends to later tokens too, so it has no decode step; "
            "tune it as workload.torch, or as an ONNX file"
        )
    _check_context(config.get_text_config(), step.context)
    return config


def _is_bidirectional(config: PreTrainedConfig) -> bool:
    """Encoders such as BERT have a causal form too, which a config must ask for."""
    text = config.get_text_config()
    if type(config) in MODEL_FOR_MASKED_LM_MAPPING:
        return not (getattr(text, "is_decoder", False) or getattr(text, "causal", False))
    is_causal = getattr(text, "is_causal", True)
    return not is_causal or getattr(text, "use_bidirectional_attention", False) in (True, "all")


def _check_context(config: PreTrainedConfig, context: int) -> None:
    positions = getattr(config, "max_position_embeddings", None)
    if positions and 0 < positions <= context:
        raise ValueError(
            f"it has {positions:,} positions, so sizes.context is at most {positions - 1:,}"
        )
    for layer in DynamicCache(config=config).layers:
        if type(layer) not in (DynamicLayer, DynamicSlidingWindowLayer):
            raise ValueError("it keeps another state than keys and values, which is not supported")
        check_window(context, getattr(layer, "sliding_window", None))


def without_weights(step: DecodeStep, config: PreTrainedConfig) -> PreTrainedModel:
    """Return the model that is exported. Its tensors have shapes, and no data."""
    architecture: Any = MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    attention = ATTENTION if architecture.is_backend_compatible() else "eager"
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config, **_options(step, attention))
    return _for_step(model, step)


def with_weights(step: DecodeStep) -> PreTrainedModel:
    """Return the model with its own attention."""
    try:
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            step.model,
            output_loading_info=True,
            ignore_mismatched_sizes=True,
            **_options(step, "eager"),
        )
    except Exception as error:  # Each format has its own kinds.
        raise ValueError(
            f"cannot read its weights, which verify: false does without: {root_cause(error)}"
        ) from None
    model, report = loaded
    if missing := sorted(report["missing_keys"]):
        raise ValueError(f"its weights lack '{missing[0]}', which its config calls for")
    for name, stored, wanted in sorted(report["mismatched_keys"]):
        raise ValueError(f"its '{name}' is {list(stored)}, and its config calls for {list(wanted)}")
    return _for_step(model, step)


def _options(step: DecodeStep, attention: str) -> dict[str, Any]:
    dtype = getattr(torch, DTYPES[step.dtype])
    return {"dtype": dtype, "attn_implementation": attention, "trust_remote_code": False}


def _for_step(model: PreTrainedModel, step: DecodeStep) -> PreTrainedModel:
    if step.is_quantized:
        quantize_linear_layers(model)
    return model.eval().requires_grad_(False)
