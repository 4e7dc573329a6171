"""The builder's scans, searches, shifts and remainders against numpy."""

import numpy as np
import pytest

import autosched
from autosched import builder as b
from autosched.reference.evaluate import evaluate
from tests.harness import assert_same, execute, offloaded

_RANDOM = np.random.default_rng(0)
SMALL = _RANDOM.integers(-40, 40, (5, 37)).astype(np.int32)
OTHER = _RANDOM.integers(-3, 40, (5, 37)).astype(np.int32)
FLOATS = np.where(OTHER == 7, np.nan, SMALL / 4).astype(np.float32)
LEAST = np.full_like(SMALL, -(2**31))


def compressed(keep, x):
    return np.pad(x[keep], (0, (~keep).sum())), keep.sum(dtype=np.int32)


CASES = {
    "cumsum": (lambda x: b.cumsum(x, 0), lambda x: x.cumsum(0, x.dtype), SMALL),
    "flat cumsum": (b.cumsum, lambda x: x.cumsum(dtype=x.dtype), SMALL),
    "cumsum of halves": (
        lambda x: b.cumsum(x, -1),
        lambda x: x.cumsum(1, np.float32).astype(x.dtype),
        (SMALL * 17).astype(np.float16),
    ),
    "argmax": (lambda x: b.argmax(x, 1), lambda x: x.argmax(1), SMALL // 9),
    "argmin with NaNs": (lambda x: b.argmin(x, 0), lambda x: x.argmin(0), FLOATS),
    "flat argmin": (b.argmin, np.argmin, SMALL),
    "shifts": (*[lambda x, n: (x << n, x >> n, x >> 3, 1 << n, x << 40)] * 2, SMALL, OTHER),
    "remainders": (*[lambda x, n: (x % n, x % 8, x % -3, x % 0, 7 % n)] * 2, SMALL, OTHER),
    "least remainder": (*[lambda x, n: x % n] * 2, LEAST, OTHER),
    "float remainders": (*[lambda x: (x % 1.5, x % -2.0)] * 2, FLOATS),
    "compress": (lambda x: b.compress(x > 3, x), lambda x: compressed(x > 3, x), SMALL.ravel()),
    "search": (b.searchsorted, np.searchsorted, np.sort(OTHER[0]), SMALL),
    "search of 32": (b.searchsorted, np.searchsorted, np.sort(OTHER[0, :32]), SMALL),
    "search of one": (b.searchsorted, np.searchsorted, OTHER[0, :1], SMALL),
    "search with NaNs": (b.searchsorted, np.searchsorted, np.sort(FLOATS.ravel()), FLOATS),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_numpy(name):
    built, plain, *inputs = CASES[name]
    function = offloaded(b.to_mlir(lambda: built(*(b.tensor(x.shape, x.dtype) for x in inputs))))
    with np.errstate(all="ignore"):
        results = plain(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    expected = {f"result{n}": np.asarray(x) for n, x in enumerate(results)}
    assert_same(execute(function, inputs), expected)
    assert_same(evaluate(function, inputs).outputs, expected)


def test_explain_names_the_kind(tmp_path):
    path = tmp_path / "scan.mlir"
    path.write_text(b.to_mlir(lambda: b.cumsum(b.tensor([4, 8], "i32", axes="ij"), 1)))
    kinds = {found["name"]: found["kind"] for found in autosched.explain(path).graph["classes"]}
    assert kinds == {"i": "parallel", "j": "scan"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: b.compress(x, x), "must be a comparison"),
        (lambda x: b.compress(x > 0, x), "two vectors of one length"),
        (lambda x: b.searchsorted(x, x), "must be a vector"),
        (lambda x: b.cumsum(x, 2), "no axis 2"),
        (lambda x: x << 1, "'<<' is not defined for f32"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        b.to_mlir(lambda: call(b.tensor([4, 8])))
