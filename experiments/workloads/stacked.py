"""A decode step in the form of Cinnamon's Llama files: a loop over stacked weights and caches.

python experiments/workloads/stacked.py [LAYERS [WIDTH [HEADS [TOKENS]]]] > OUT.mlir

All arithmetic is in integers. Each layer projects the token, writes it into its cache, attends
head by head, and projects again. `numpy_step` computes the same.
"""

import sys

import numpy as np


def stacked_step(layers: int = 32, width: int = 4096, heads: int = 32, tokens: int = 1024) -> str:
    size = width // heads
    row, wide, matrix = f"tensor<{width}xi8>", f"tensor<{width}xi32>", f"tensor<{width}x{width}xi8>"
    stack, caches = f"tensor<{layers}x{width}x{width}xi8>", f"tensor<{layers}x{tokens}x{width}xi8>"
    cache, head = f"tensor<{tokens}x{width}xi8>", f"tensor<{tokens}x{size}xi8>"

    def narrowing(name: str, n: int) -> str:
        return f"""
func.func private @{name}(%x: tensor<{n}xi32>) -> tensor<{n}xi8> {{
  %bits = arith.constant dense<7> : tensor<{n}xi32>
  %shifted = arith.shrsi %x, %bits : tensor<{n}xi32>
  %y = arith.trunci %shifted : tensor<{n}xi32> to tensor<{n}xi8>
  return %y : tensor<{n}xi8>
}}"""

    return f"""{narrowing("narrow", width)}{narrowing("weigh", tokens)}
func.func @step(%token: {row}, %position: i32, %caches: {caches},
    %first: {stack} {{cinm.static}}, %second: {stack} {{cinm.static}}) -> {row} {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %layers = arith.constant {layers} : index
  %size = arith.constant {size} : index
  %width = arith.constant {width} : index
  %at = arith.index_cast %position : i32 to index
  %y, %unused = scf.for %n = %c0 to %layers step %c1 iter_args(%x = %token, %old = %caches)
      -> ({row}, {caches}) {{
    %w1 = tensor.extract_slice %first[%n, 0, 0] [1, {width}, {width}] [1, 1, 1]
        : {stack} to {matrix}
    %sums = cinm.op.gemv %w1, %x : {matrix}, {row} -> {wide}
    %q = func.call @narrow(%sums) : ({wide}) -> {row}
    %new = tensor.insert_slice %q into %old[%n, %at, 0] [1, 1, {width}] [1, 1, 1]
        : {row} into {caches}
    %k = tensor.extract_slice %new[%n, 0, 0] [1, {tokens}, {width}] [1, 1, 1] : {caches} to {cache}
    %empty = tensor.empty() : {wide}
    %mixed = scf.for %h = %c0 to %width step %size iter_args(%so_far = %empty) -> ({wide}) {{
      %qh = tensor.extract_slice %q[%h] [{size}] [1] : {row} to tensor<{size}xi8>
      %kh = tensor.extract_slice %k[0, %h] [{tokens}, {size}] [1, 1] : {cache} to {head}
      %scores = cinm.op.gemv %kh, %qh : {head}, tensor<{size}xi8> -> tensor<{tokens}xi32>
      %p = func.call @weigh(%scores) : (tensor<{tokens}xi32>) -> tensor<{tokens}xi8>
      %zero = arith.constant dense<0> : tensor<{size}xi32>
      %part = linalg.vecmat ins(%p, %kh : tensor<{tokens}xi8>, {head})
          outs(%zero : tensor<{size}xi32>) -> tensor<{size}xi32>
      %more = tensor.insert_slice %part into %so_far[%h] [{size}] [1]
        : tensor<{size}xi32> into {wide}
      scf.yield %more : {wide}
    }}
    %context = func.call @narrow(%mixed) : ({wide}) -> {row}
    %w2 = tensor.extract_slice %second[%n, 0, 0] [1, {width}, {width}] [1, 1, 1]
        : {stack} to {matrix}
    %out = cinm.op.gemv %w2, %context : {matrix}, {row} -> {wide}
    %next = func.call @narrow(%out) : ({wide}) -> {row}
    scf.yield %next, %new : {row}, {caches}
  }}
  return %y : {row}
}}
"""


def numpy_step(
    x: np.ndarray, position: int, caches: np.ndarray, *stacks: np.ndarray, heads: int
) -> np.ndarray:
    def product(subscripts: str, *factors: np.ndarray) -> np.ndarray:
        return (np.einsum(subscripts, *factors, dtype=np.int32) >> 7).astype(np.int8)

    for cache, first, second in zip(caches.copy(), *stacks, strict=True):
        cache[position] = q = product("ij,j->i", first, x)
        keys = cache.reshape(len(cache), heads, -1)
        weights = product("thd,hd->ht", keys, q.reshape(heads, -1))
        x = product("ij,j->i", second, product("ht,thd->hd", weights, keys).ravel())
    return x


if __name__ == "__main__":
    print(stacked_step(*map(int, sys.argv[1:])))
