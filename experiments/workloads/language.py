"""The language models that the experiments tune, as workloads of a config."""

import json
from pathlib import Path
from typing import Any

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LLAMAS = {
    "7B": (4096, 11008, 32, 32, 32),
    "13B": (5120, 13824, 40, 40, 40),
    "70B": (8192, 28672, 80, 64, 8),
}
SIZES = (
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
)
SERVER = {"target": "upmem-server", "space": "hybrid"}

Config = dict[str, Any]


def llama(name: str, folder: Path, **changed: int) -> str:
    (path := folder / f"llama-{name}{len(changed) or ''}").mkdir(exist_ok=True)
    config = {"model_type": "llama", "vocab_size": 32000, "max_position_embeddings": 4096}
    (path / "config.json").write_text(
        json.dumps(config | dict(zip(SIZES, LLAMAS[name], strict=True)) | changed)
    )
    return str(path)


def step(model: str, dtype: str, context: int = 512) -> Config:
    return {"transformers": model, "dtype": dtype, "sizes": {"context": context}}
