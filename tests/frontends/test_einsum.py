import numpy as np
import pytest

import autosched
from autosched import InputError
from autosched.frontends.einsum import Einsum
from tests.harness import assert_same

SIZES = {"i": 4, "j": 3, "k": 5, "l": 1, "B": 2, "...": [2, 3]}


@pytest.mark.parametrize("dtype", ["int8", "int64", "float32"])
@pytest.mark.parametrize(
    "subscripts",
    [
        "ik,kj",
        "ik,k->i",
        "k,kj",
        "ji",
        "ii",
        "ii->i",
        "ij->",
        "i,j",
        "ij,ij->ij",
        "ij,jk,kl->il",
        ",i",
        "->",
        "iij,Bj->B",
        "...ik,...k",
        "i...->...",
        "Bi,l->liB",
        "iji,k",
    ],
)
def test_what_numpy_takes_gives_what_numpy_gives(subscripts, dtype):
    terms = subscripts.split("->")[0].split(",")
    sizes = {name: size for name, size in SIZES.items() if name in subscripts}
    shapes = [[SIZES.get(i) or {"x": 2, "y": 3}[i] for i in t.replace("...", "xy")] for t in terms]
    generator = np.random.default_rng(0)
    operands = [generator.integers(-100, 100, shape).astype(dtype) for shape in shapes]
    config = {"workload": {"einsum": subscripts, "sizes": sizes, "dtype": dtype}}
    expected = {"result0": np.asarray(np.einsum(subscripts, *operands))}
    assert_same(autosched.run(config, operands), expected)
    plain = Einsum.parse(subscripts, sizes).evaluate(operands, np.dtype(dtype))
    assert_same({"result0": plain}, expected)


def test_narrow_operands_accumulate_wide():
    a = np.full(300, -128, np.int8)
    config = {
        "workload": {"einsum": "i,i", "sizes": {"i": 300}, "dtype": "i8", "accumulate": "i32"}
    }
    assert autosched.run(config, [a, a])["result0"] == 300 * 128 * 128


def test_an_einsum_takes_no_unsigned_arrays():
    config = {"workload": {"einsum": "i->", "sizes": {"i": 2}, "dtype": "i8", "accumulate": "i32"}}
    with pytest.raises(InputError, match="needs int8"):
        autosched.run(config, [np.uint8([200, 1])])
