"""`autosched.compile` against plain numpy."""

import numpy as np
import pytest

import autosched
from autosched.backend.executable import Executable
from tests.frontends.test_onnx import saved, whole
from tests.handwritten import handwritten
from tests.harness import assert_same

GEMV = {
    "workload": {"einsum": "ik,k->i", "sizes": {"i": 32, "k": 16}, "resident": ["arg0"]},
    "target": "tiny",
    "objective": "device",
}


def test_a_runs_winner_scatters_a_resident_array_once(tmp_path, monkeypatch):
    autosched.tune(GEMV, out=tmp_path, trials=1, report=False)
    setups, setup = [], Executable.setup
    monkeypatch.setattr(Executable, "setup", lambda *given: setups.append(setup(*given)))
    gemv, a, xs = autosched.compile(tmp_path), whole("i4", 32, 16), whole("i4", 3, 16)
    results = [gemv(a, x)["result0"] for x in xs]
    assert np.array_equal(results, xs @ a.T) and len(setups) == 1
    for other in (a + 1, np.asfortranarray(a + 2), np.negative(a, out=a), a):
        assert np.array_equal(gemv(other, xs[0])["result0"], other @ xs[0])
    a += 1
    assert np.array_equal(gemv(a, xs[0])["result0"], a @ xs[0])


def two_gemvs(rows):
    config = GEMV | {"workload": GEMV["workload"] | {"sizes": {"i": rows, "k": 512}}}
    return [autosched.compile(config), autosched.compile(config)]


def test_one_changed_element_of_a_resident_array_is_noticed():
    (gemv, _), a, x = two_gemvs(32), whole("i4", 32, 512), np.ones(512, "i4")
    gemv(a, x)
    a[0, 1] += 1
    assert np.array_equal(gemv(a, x)["result0"], a @ x)


def test_a_large_resident_array_cannot_change_unnoticed():
    gemvs, flat, x = two_gemvs(1024), np.ones(1024 * 512, "i4"), np.ones(512, "i4")
    a = flat.reshape(1024, 512)
    for _ in range(2):
        assert all(np.array_equal(gemv(a, x)["result0"], a @ x) for gemv in gemvs)
        assert not (a.flags.writeable or flat.flags.writeable)
        flat.flags.writeable = True
        flat[1] += 1
    for gemv in gemvs:
        gemv(a.copy(), x)
    assert a.flags.writeable and flat.flags.writeable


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
