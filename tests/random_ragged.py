"""Seeded random programs with data-dependent control flow, and their results from plain Python."""

import random
from bisect import bisect_left

import numpy as np

from tests.random_programs import Program

_ROWS = """
func.func @main(%starts: memref<{ends}xi32>, %columns: memref<{count}xi32>,
                %values: memref<{count}xi32>, %x: memref<9xi32>, %y: memref<{rows}xi32>) {{
  %c1 = arith.constant 1 : index
  linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}}
      outs(%y : memref<{rows}xi32>) {{
  ^bb0(%old: i32):
    %i = linalg.index 0 : index
    %next = arith.addi %i, %c1 : index
    %start = memref.load %starts[%i] : memref<{ends}xi32>
    %end = memref.load %starts[%next] : memref<{ends}xi32>
    %first = arith.index_cast %start : i32 to index
    %last = arith.index_cast %end : i32 to index
    %total = scf.for %k = %first to %last step %c1 iter_args(%sum = %old) -> i32 {{
      %column = memref.load %columns[%k] : memref<{count}xi32>
      %j = arith.index_cast %column : i32 to index
      %a = memref.load %values[%k] : memref<{count}xi32>
      %b = memref.load %x[%j] : memref<9xi32>
      %scaled = arith.muli %sum, %a : i32
      %new = arith.addi %scaled, %b : i32
      scf.yield %new : i32
    }}
    %result = arith.subi %total, %end : i32
    linalg.yield %result : i32
  }}
  return
}}"""
_SEARCH = """
func.func @main(%table: memref<{count}xi32>, %queries: memref<{rows}xi32>, %y: memref<{rows}xi32>) {{
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %length = arith.constant {count} : i32
  linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                  iterator_types = ["parallel"]}}
      ins(%queries : memref<{rows}xi32>) outs(%y : memref<{rows}xi32>) {{
  ^bb0(%query: i32, %old: i32):
    %found:3 = scf.while (%low = %zero, %high = %length) : (i32, i32) -> (i32, i32, i32) {{
      %is_open = arith.cmpi slt, %low, %high : i32
      %twice = arith.addi %low, %high : i32
      scf.condition(%is_open) %low, %high, %twice : i32, i32, i32
    }} do {{
    ^bb0(%left: i32, %right: i32, %sum: i32):
      %middle = arith.shrui %sum, %one : i32
      %at = arith.index_cast %middle : i32 to index
      %value = memref.load %table[%at] : memref<{count}xi32>
      %is_less = arith.cmpi slt, %value, %query : i32
      %after = arith.addi %middle, %one : i32
      %new_left = arith.select %is_less, %after, %left : i32
      %new_right = arith.select %is_less, %right, %middle : i32
      scf.yield %new_left, %new_right : i32, i32
    }}
    %result = arith.addi %found#0, %found#2 : i32
    linalg.yield %result : i32
  }}
  return
}}"""

_BRANCHES = """
func.func @main(%keys: memref<{rows}xi32>, %table: memref<5000xi32>, %y: memref<{rows}xi32>) {{
  %limit = arith.constant {limit} : i32
  linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
                  iterator_types = ["parallel"]}}
      ins(%keys : memref<{rows}xi32>) outs(%y : memref<{rows}xi32>) {{
  ^bb0(%key: i32, %old: i32):
    %is_small = arith.cmpi slt, %key, %limit : i32
    %result = scf.if %is_small -> (i32) {{
      %at = arith.index_cast %key : i32 to index
      %found = memref.load %table[%at] : memref<5000xi32>
      %product = arith.muli %found, %key : i32
      scf.yield %product : i32
    }} else {{
      %difference = arith.subi %old, %key : i32
      scf.yield %difference : i32
    }}
    linalg.yield %result : i32
  }}
  return
}}"""


def random_branches(seed, rows=12, limit=2500):
    """Only a key below the limit is looked up, in a table that no scratchpad holds."""
    generator = np.random.default_rng(seed)
    keys, table, y = (generator.integers(0, 5000, n, np.int32) for n in (rows, 5000, rows))
    result = np.where(keys < limit, table[keys] * keys, y - keys)
    return Program(_BRANCHES.format(rows=rows, limit=limit), [keys, table, y], {"arg2": result})


def random_rows(seed, rows=12, count=40):
    """Horner's rule over sparse rows, so that order matters. Odd seeds have rows in no order."""
    generator = np.random.default_rng(seed)
    starts = generator.integers(0, count + 1, rows + 1, np.int32)
    starts = starts if seed % 2 else np.sort(starts)
    columns = generator.integers(0, 9, count, np.int32)
    values, x, y = (generator.integers(-99, 99, n, np.int32) for n in (count, 9, rows))
    result = y.copy()
    for row in range(rows):
        for k in range(starts[row], starts[row + 1]):
            result[row : row + 1] = result[row : row + 1] * values[k] + x[columns[k]]
    text = _ROWS.format(rows=rows, ends=rows + 1, count=count)
    return Program(text, [starts, columns, values, x, y], {"arg4": result - starts[1:]})


def random_search(seed, rows=12):
    """A binary search as an `scf.while`."""
    generator, count = np.random.default_rng(seed), random.Random(seed).choice([1, 7, 16, 40])
    table, queries, y = (generator.integers(0, 50, n, np.int32) for n in (count, rows, rows))
    table.sort()
    result = np.array([3 * bisect_left(table, query) for query in queries], np.int32)
    return Program(_SEARCH.format(rows=rows, count=count), [table, queries, y], {"arg2": result})
