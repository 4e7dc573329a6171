"""A valid config, changed at random, gives a result or one message that names its place."""

import copy
import random

import pytest
import yaml

import autosched
from tests.harness import seeds

CONFIG = {
    "workload": {
        "einsum": "ik,k->i",
        "sizes": {"i": 4, "k": 2},
        "dtype": "i32",
        "resident": ["arg0"],
        "operand_bits": 8,
    },
    "target": {
        "base": "tiny",
        "dpu": {
            "count": 2,
            "memory": "1MiB",
            "scratchpad": "4KiB",
            "dma": {"align": 8, "max": 256},
        },
        "costs": {"clock_mhz": 350, "launch_us": {"value": 5, "measured": True}},
    },
    "space": {"base": "default", "allow": ["pad"], "units": {"dpu": [1, 2]}, "min_occupancy": 0.5},
    "objective": "device",
    "verify": False,
    "search": {"trials": 1, "seed": 0, "jobs": 1, "sampler": "random", "timeout": 60},
    "compare": {"mine": "mine.mlir"},
}
VALUES = [
    *(None, True, 0, -1, 3, 0.5, 1e300, 10**30, "9" * 5000, "nan", "", " ", "a\0b", "x" * 300, "é"),
    *(".", "missing.yaml", "c.yaml", "i,i", [], [[]], [None], [1, "a"], {}, {"base": []}, {1: 2}),
    *({"command": ["a\0"]}, {"command": ["x" * 300]}, {"hierarchy": []}, {"file": "x" * 300}),
]


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


def mutated(generator):
    data = copy.deepcopy(CONFIG)
    holder, key = generator.choice(list(places(data)))
    kind = generator.choice(["value"] * 6 + ["key", "drop", "text", "text"])
    if kind == "value":
        holder[key] = generator.choice(VALUES)
    elif kind == "key" and isinstance(holder, dict):
        holder[str(generator.choice(VALUES))] = holder.pop(key)
    elif kind == "drop":
        del holder[key]
    text = yaml.safe_dump(data, sort_keys=False).encode()
    if kind == "text":
        at = generator.randrange(len(text))
        text = text[:at] + bytes([generator.choice(b"\0\t\n \"'*&!:[{#%\xff")]) + text[at + 1 :]
    return text


@pytest.mark.parametrize("seed", seeds(5))
def test_a_mutated_config_tunes_or_gets_a_located_message(tmp_path, seed):
    (tmp_path / "mine.mlir").write_text(str(autosched.Schedule()))
    (tmp_path / "c.yaml").write_bytes(mutated(random.Random(seed)))
    try:
        result = autosched.tune(tmp_path / "c.yaml", trials=1)
    except autosched.InputError as error:
        assert str(error).startswith(str(tmp_path))
    else:
        assert result.schedule is not None
