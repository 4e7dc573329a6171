"""Seeded random accumulations at indices from data, each with its result from plain numpy."""

import random

import numpy as np

from tests.random_programs import DTYPES, FLOAT_COMBINERS, INTEGER_COMBINERS, Program

_TEXT = """
!keys = memref<{batch}x{n}xi32>
!values = memref<{batch}x{n}x{width}x{type}>
!bins = memref<{batch}x{shape}x{type}>
!counts = memref<{batch}x{bins}xi16>
func.func @f(%keys: !keys, %values: !values, %bins: !bins, %counts: !counts) {{
  {repeat}
  cnm.compute
    ins(%keys[(b) -> (b)] : !keys, %values[(b) -> (b)] : !values)
    outs(%bins[(b) -> (b)] : !bins{counts_operand})
    on hierarchy<{batch}>
    do (%k: memref<{n}xi32>, %v: memref<{n}x{width}x{type}>, %h: memref<{shape}x{type}>{counts_argument}) {{
      affine.for %n = 0 to {n} {{
        affine.for %w = 0 to {width} {{
        %key = memref.load %k[%n] : memref<{n}xi32>
        %at = arith.index_cast %key : i32 to index
        %zero = arith.constant 0 : i32
        %is_kept = arith.cmpi ne, %key, %zero : i32
        {open_branch}
        %old = memref.load %h[{index}] : memref<{shape}x{type}>
        %term = memref.load %v[%n, %w] : memref<{n}x{width}x{type}>
        %new = arith.{combiner} %old, %term : {type}
        memref.store %new, %h[{index}] : memref<{shape}x{type}>
        {counting}
        {close_branch}
        }}
      }}
    }}
  {close_repeat}
  return
}}"""
_COUNTING = """%count = memref.load %c[%at] : memref<{bins}xi16>
        %one = arith.constant 1 : i16
        %more = arith.addi %count, %one : i16
        memref.store %more, %c[%at] : memref<{bins}xi16>"""


def random_bins(seed, lengths=(24, 37, 96, 250)):
    """Rows or columns are folded into bins: in a branch, beside a count, or in a host loop."""
    rng, generator = random.Random(seed), np.random.default_rng(seed)
    batch, n, width = rng.choice([1, 1, 2, 3]), rng.choice(lengths), rng.choice([1, 1, 3, 4])
    bins, element = rng.choice([2, 5, 12, 31]), rng.choice(list(DTYPES))
    dtype = np.dtype(DTYPES[element])
    combiners = FLOAT_COMBINERS if dtype.kind == "f" else INTEGER_COMBINERS
    # The estimate does not see that a mask turns a narrow multiply into a call.
    names = [name for name in combiners if name != "muli" or dtype.itemsize > 2]
    combiner = rng.choice([*names, *names[:1] * 3])
    by_column, has_branch, has_counts, is_repeated = (rng.random() < 0.25 for _ in range(4))
    text = _TEXT.format(
        batch=batch,
        n=n,
        width=width,
        bins=bins,
        type=element,
        combiner=combiner,
        shape=f"{width}x{bins}" if by_column else f"{bins}x{width}",
        index="%w, %at" if by_column else "%at, %w",
        repeat="affine.for %t = 0 to 2 {" * is_repeated,
        close_repeat="}" * is_repeated,
        open_branch="scf.if %is_kept {" * has_branch,
        close_branch="}" * has_branch,
        counts_operand=", %counts[(b) -> (b)] : !counts" * has_counts,
        counts_argument=f", %c: memref<{bins}xi16>" * has_counts,
        counting=_COUNTING.format(bins=bins) * has_counts,
    )

    def data(*shape):
        if dtype.kind == "f":
            return generator.uniform(0.9, 1.1, shape).astype(dtype)
        return generator.integers(-100, 100, shape, dtype) | 1

    keys, values = generator.integers(0, bins, (batch, n), np.int32), data(batch, n, width)
    first, counts = data(batch, bins, width), np.ones((batch, bins), np.int16)
    folded, counted = first.copy(), counts.copy()
    rows, places = np.nonzero((keys != 0) | (not has_branch))
    for _ in range(1 + is_repeated):
        combiners[combiner].at(folded, (rows, keys[rows, places]), values[rows, places])
        np.add.at(counted, (rows, keys[rows, places]), width * has_counts)
    if by_column:
        first, folded = (np.ascontiguousarray(x.transpose(0, 2, 1)) for x in (first, folded))
    return Program(text, [keys, values, first, counts], {"arg2": folded, "arg3": counted})
