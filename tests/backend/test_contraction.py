"""Integer products stay exact on both sides of the sizes at which floats would round."""

import numpy as np
import pytest

from autosched.frontends.einsum import Einsum, build_einsum
from autosched.passes.offload import offload
from autosched.reference.evaluate import evaluate
from tests.harness import execute


@pytest.mark.parametrize(
    ("dtype", "wide", "bits"),
    [("i8", "i8", 7), ("i8", "i32", 7), *(("i32", "i32", n) for n in (10, 11, 24, 25, 31))]
    + [("i64", "i64", n) for n in (24, 25, 63)],
)
def test_products_of_large_integers(dtype, wide, bits):
    einsum = Einsum.parse("bik,bkj->bij", {"b": 2, "i": 8, "j": 9, "k": 16})
    function, generator = build_einsum(einsum, dtype, wide), np.random.default_rng(bits)
    offload(function, spread=False)
    a, b = (
        generator.integers(2**bits - 99, 2**bits, shape, f"int{dtype[1:]}")
        for shape in ((2, 8, 16), (2, 16, 9))
    )
    expected = (-a.astype(np.int64) @ b).astype(f"int{wide[1:]}")
    for outputs in (execute(function, [-a, b]), evaluate(function, [-a, b]).outputs):
        np.testing.assert_array_equal(outputs["result0"], expected, strict=True)
