"""Integer types with a sign: their bits pass through, and callers see their dtype."""

import numpy as np
import pytest

import autosched
from autosched import InputError
from tests.mlir_files import assert_gives, assert_holds_when_tuned, written

CAST = "builtin.unrealized_conversion_cast"


@pytest.mark.parametrize("type", ["ui8", "ui16", "ui32", "ui64", "si8", "si32"])
@pytest.mark.parametrize("cast", [CAST, "tensor.bitcast"])
def test_casts_of_tensors_and_constants_in_each_spelling(type, cast, tmp_path):
    dtype = np.dtype(f"{'u' if type[0] == 'u' else 'i'}{int(type[2:]) // 8}")
    limits, t, plain = np.iinfo(dtype), f"tensor<800x{type}>", f"tensor<800x{type[1:]}>"
    x, table = np.random.default_rng(0).integers(limits.min, limits.max, (2, 800), dtype)
    short = f"tensor<2x{type}>"
    text = f"""func.func @f(%x: {t}) -> ({t}, {t}, {t}, {short}) {{
      %hex = arith.constant dense<"0x{table.tobytes().hex()}"> : {t}
      %list = arith.constant dense<{table.tolist()}> : {t}
      %splat = arith.constant dense<{limits.max}> : {t}
      %short = arith.constant dense<[{limits.max}, 1]> : {short}
      %a = {cast} %x : {t} to {plain}
      %b = {cast} %hex : {t} to {plain}
      %m = arith.max{type[:2]} %a, %b : {plain}
      %y = {cast} %m : {plain} to {t}
      return %y, %list, %splat, %short : {t}, {t}, {t}, {short} }}"""
    expected = [
        np.maximum(x, table),
        table,
        np.full(800, limits.max),
        np.array([limits.max, 1], dtype),
    ]
    assert_gives(tmp_path, text, [x], expected)
    assert {y.dtype for y in autosched.run(tmp_path / "f.mlir", [x]).values()} == {dtype}


def test_casts_in_a_body_hold_after_tuning(tmp_path):
    t, u = "tensor<?x2xui8>", "tensor<2x?xui8>"
    text = f"""func.func @f(%x: {t}, %e: {u}) -> {u} {{
      %t = linalg.transpose ins(%x : {t}) outs(%e : {u}) permutation = [1, 0]
      %y = linalg.map ins(%t : {u}) outs(%e : {u}) (%v: ui8) {{
        %s = {CAST} %v : ui8 to i8
        %three = arith.constant 3 : i8
        %q = arith.divui %s, %three : i8
        %n = arith.subi %s, %q : i8
        %r = {CAST} %n : i8 to ui8
        linalg.yield %r : ui8 }}
      return %y : {u} }}"""
    x = np.arange(0, 256, 4, np.uint8).reshape(32, 2)
    assert_holds_when_tuned(written(tmp_path, text), [x, x.T.copy()], [(x - x // 3).T])


def test_a_memref_and_a_global(tmp_path):
    m = "memref<2xui8>"
    text = f"""memref.global constant @g : {m} = dense<[200, 7]>
    func.func @f(%m: {m}) {{
      %g = memref.get_global @g : {m}
      linalg.copy ins(%g : {m}) outs(%m : {m})
      return }}"""
    found = autosched.run(written(tmp_path, text), [np.zeros(2, np.uint8)])
    assert found["arg0"].tolist() == [200, 7]
    assert_holds_when_tuned(written(tmp_path, text), [np.zeros(2, np.uint8)], [np.uint8([200, 7])])


def test_a_bitcast_to_floats(tmp_path):
    text = """func.func @f(%x: tensor<2xui32>) -> tensor<2xf32> {
      %y = tensor.bitcast %x : tensor<2xui32> to tensor<2xf32>
      return %y : tensor<2xf32> }"""
    floats = np.float32([-1.5, 2])
    assert_gives(tmp_path, text, [floats.view(np.uint32)], [floats])


@pytest.mark.parametrize(
    ("op", "cause"),
    [
        ("linalg.copy ins(%x : tensor<2xui8>) outs(%y : tensor<2xi32>)", "takes signless"),
        (
            "linalg.max ins(%x, %x : tensor<2xui8>, tensor<2xui8>) outs(%x : tensor<2xui8>)",
            "takes signless",
        ),
        ("cinm.op.elementwise div %x, %x : tensor<2xui8>", "takes signless"),
        (f"{CAST} %x : tensor<2xui8> to tensor<2xi32>", "changes the sign"),
        ("tensor.bitcast %x : tensor<2xui8> to tensor<2xi32>", "bitwidth"),
    ],
)
def test_what_would_guess_a_sign_or_a_width_is_refused(op, cause, tmp_path):
    text = f"func.func @f(%x: tensor<2xui8>, %y: tensor<2xi32>) {{\n%r = {op}\nreturn }}"
    with pytest.raises(InputError, match=f"f.mlir:2:.*{cause}"):
        autosched.apply(written(tmp_path, text))
