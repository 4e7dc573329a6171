"""Programs that read a part of a resident table: at a fixed offset, or at one that varies."""

import random

import numpy as np

from tests.random_programs import Program

_TEXT = """
func.func @f(%w: tensor<3x{n}x{n}xi32> {{cnm.resident}}, %x: tensor<{n}xi32>, %e: i32) -> tensor<{n}xi32> {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %given = arith.index_cast %e : i32 to index
  %chosen = arith.remui %given, %c3 : index
  {body}
  return %y : tensor<{n}xi32>
}}"""
_LAYER = """
  %m = tensor.extract_slice %w[{at}, 0, 0] [1, {n}, {n}] [1, 1, 1] : tensor<3x{n}x{n}xi32> to tensor<{n}x{n}xi32>
  %zeros = arith.constant dense<0> : tensor<{n}xi32>
  {result} = linalg.matvec ins(%m, {input} : tensor<{n}x{n}xi32>, tensor<{n}xi32>) outs(%zeros : tensor<{n}xi32>) -> tensor<{n}xi32>"""
_LOOP = """
  %y = scf.for %layer = %c0 to {end} step %c1 iter_args(%h = %x) -> tensor<{n}xi32> {{
    {layer}
    scf.yield %next : tensor<{n}xi32>
  }}"""
FORMS = [
    (None, "%chosen"),
    ("%c3", "%layer"),
    ("%c3", "%c1"),
    ("%c2", "%chosen"),
    ("%chosen", "%layer"),
    ("%chosen", "%c2"),
    ("sum", "%layer"),
]
"""The end of a loop around the product, if there is one, and the offset of its matrix.
In a `sum`, all trips multiply the same vector."""


def random_loop(seed, choice=2):
    """The seed's remainder chooses among `FORMS`. The table does not depend on `choice`."""
    (end, at), n = FORMS[seed % len(FORMS)], random.Random(seed).choice([7, 12, 16, 30])
    if end is None:
        body = _LAYER.format(n=n, at=at, input="%x", result="%y")
    elif end == "sum":
        layer = _LAYER.format(n=n, at=at, input="%x", result="%next")
        body = _LOOP.format(n=n, end="%c3", layer=layer.replace("outs(%zeros", "outs(%h"))
    else:
        body = _LOOP.format(
            n=n, end=end, layer=_LAYER.format(n=n, at=at, input="%h", result="%next")
        )
    w = np.random.default_rng(seed).integers(-9, 9, (3, n, n), np.int32)
    y = x = np.random.default_rng([seed, choice]).integers(-9, 9, n, np.int32)
    values = {None: 1, "%c1": 1, "%c2": 2, "%c3": 3, "sum": 3, "%chosen": choice % 3}
    for layer in range(values[end]):
        y = y + w[layer] @ x if end == "sum" else w[values.get(at, layer)] @ y
    return Program(
        _TEXT.format(n=n, body=body), [w, x, np.asarray(choice, np.int32)], {"result0": y}
    )
