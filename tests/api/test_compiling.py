"""`autosched.compile` against plain numpy."""

import numpy as np
import pytest

import autosched
from tests.handwritten import handwritten
from tests.harness import assert_same
from tests.onnx_models import saved, whole

GEMV = {
    "workload": {"einsum": "ik,k->i", "sizes": {"i": 32, "k": 16}, "resident": ["arg0"]},
    "target": "tiny",
    "objective": "device",
}


def test_a_bound_array_is_copied_and_scattered_once(tmp_path):
    autosched.tune(GEMV, out=tmp_path, trials=1, report=False)
    plain, a, xs = autosched.compile(tmp_path), whole("i4", 32, 16), whole("i4", 3, 16)
    gemv, other, expected = plain.bind(arg0=a), plain.bind(arg0=a + 1), xs @ a.T
    assert np.array_equal(other(xs[0])["result0"], (a + 1) @ xs[0])
    a[...] = 0
    assert np.array_equal([gemv(x)["result0"] for x in xs], expected)
    assert np.array_equal(gemv.bind(arg1=xs[1])()["result0"], expected[1])
    assert not plain(a, xs[0])["result0"].any()
    assert gemv._executable.bytes_moved + a.nbytes <= plain._executable.bytes_moved


@pytest.mark.parametrize("source", ["", "lowered.mlir"])
def test_a_plain_call_sees_each_change_and_sets_no_flag(tmp_path, source):
    config = GEMV | {
        "workload": GEMV["workload"] | {"sizes": {"i": 512, "k": 128}},
        "verify": False,
    }
    autosched.tune(config, out=tmp_path, trials=1, report=False)
    gemv, a, x = autosched.compile(tmp_path / source), whole("i4", 512, 128), np.ones(128, "i4")
    view = a[7]
    for change in (lambda: None, lambda: view.fill(3), lambda: np.add.at(a, (5, 6), 1)):
        change()
        assert np.array_equal(gemv(a, x)["result0"], a @ x)
        assert a.flags.writeable and view.flags.writeable


def test_a_bound_memref_starts_each_call_as_it_was(tmp_path):
    program = handwritten("histogram")
    (path := tmp_path / "p.mlir").write_text(program.text)
    bound = autosched.compile(path).bind(**{f"arg{n}": x for n, x in enumerate(program.inputs)})
    for _ in range(2):
        assert_same(found := bound(), program.outputs)
    with pytest.raises(ValueError, match="WRITEABLE"):
        found["arg0"].flags.writeable = True


def test_a_memref_is_returned_and_the_callers_array_is_left_alone(tmp_path):
    program = handwritten("histogram")
    (path := tmp_path / "p.mlir").write_text(program.text)
    compiled = autosched.compile(path)
    for _ in range(2):
        assert_same(compiled(*program.inputs), program.outputs)


def test_wrong_arguments_are_refused():
    gemv, a = autosched.compile(GEMV), whole("i4", 32, 16)
    with pytest.raises(autosched.InputError, match="takes 2 arrays, not 1"):
        gemv(a)
    with pytest.raises(autosched.InputError, match="arg1 has the dtype float64"):
        gemv(a, np.ones(16))
    with pytest.raises(autosched.InputError, match="arg1 is not an array"):
        gemv(a, [[1], [2, 3]])
    with pytest.raises(autosched.InputError, match="no free argument 'arg0'"):
        gemv.bind(arg0=a).bind(arg0=a)
    with pytest.raises(autosched.InputError, match=r"arg0 has .* the shape \(16, 32\)"):
        gemv.bind(arg0=a.T)


def test_an_unsigned_argument_keeps_a_range_past_127(tmp_path):
    path = saved(tmp_path, "(uint8[64] x) => (int32[64] y) { y = Cast<to=6>(x) }")
    config = GEMV | {"workload": {"file": str(path), "ranges": {"arg0": [0, 200]}}}
    assert autosched.tune(config, out=tmp_path / "r", trials=1, report=False).summary["best"][
        "verified"
    ]
    widen, x = autosched.compile(tmp_path / "r"), np.arange(137, 201, dtype=np.uint8)
    assert widen(x)["result0"].tolist() == x.tolist()
    with pytest.raises(autosched.InputError, match=r"holds 201 at \[63\], outside"):
        widen(x + 1)
