"""The programs in `programs/`, each with what it computes in plain numpy."""

from pathlib import Path

import numpy as np

from tests.harness import offloaded, random_inputs
from tests.random_programs import Program

FOLDER = Path(__file__).parent / "programs"


def _scan(x, scale):
    x = x.copy()
    for j in range(1, x.shape[1]):
        x[:, j] += x[:, j - 1] * scale
    return {"arg0": x}


def _guarded(x, _):
    rows = x[[j * 2 + i for i in range(2) for j in range(3)]][::-1]
    left = np.pad(rows[:, :-1], [(0, 0), (1, 0)], constant_values=7)
    return {"arg1": left ^ np.bitwise_xor.accumulate(rows, axis=1) ^ rows}


NUMPY = {
    "host_scalars": lambda a, y, _: {
        "arg1": np.where(np.arange(4) == 1, y + 1, a),
        "arg2": np.asarray(y[0]),
    },
    "row_sums": lambda a, y: {"arg1": y + a.sum(1, dtype=np.int32)},
    "scan": _scan,
    "softmax": lambda x: {"result0": np.exp(x) / np.exp(x).sum(1, keepdims=True)},
    "histogram": lambda keys, counts: {"arg1": counts + np.bincount(keys, None, 12).astype("i4")},
    "lookup": lambda table, keys, _: {"arg2": table[keys]},
    "guarded": _guarded,
    "two_layers": lambda a, b, _: {"arg2": np.einsum("iak,jkb->ijab", a, b) ** 2},
    "shift": lambda x: {"arg0": np.roll(x, -1)},
}


def handwritten(name):
    text = (FOLDER / f"{name}.mlir").read_text()
    inputs = random_inputs(offloaded(text), seed=0)
    return Program(text, inputs, NUMPY[name](*inputs))
