"""Seeded random scans and compactions, in each way to write them, with their results from numpy."""

import random

import numpy as np

from tests.random_programs import DTYPES, FLOAT_COMBINERS, INTEGER_COMBINERS, Program, nonzero_data

_BOUNDS = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %cn = arith.constant {n} : index
"""
_SCANS = {
    "recurrence": """func.func @main(%x: {M}, %y: {M}, %t: {V}) {{
      affine.for %i = 0 to {rows} {{ affine.for %j = 1 to {n} {{
        %old = affine.load %y[%i, %j - 1] : {M}
        %v = affine.load %x[%i, %j] : {M}
        %new = arith.{op} %old, %v : {e}
        affine.store %new, %y[%i, %j] : {M}
      }} }}
      return }}""",
    "in place": """func.func @main(%x: {M}, %y: {M}, %t: {V}) {{
      affine.for %j = 1 to {n} {{ affine.for %i = 0 to {rows} {{
        %v = affine.load %y[%i, {n} - 1 - %j] : {M}
        %old = affine.load %y[%i, {n} - %j] : {M}
        %new = arith.{op} %v, %old : {e}
        affine.store %new, %y[%i, {n} - 1 - %j] : {M}
      }} }}
      return }}""",
    "carried": """func.func @main(%x: {M}, %y: {M}, %t: {V}) {{ {bounds}
      affine.for %i = 0 to {rows} {{
        %start = affine.load %t[%i] : {V}
        %total = scf.for %j = %c0 to %cn step %c1 iter_args(%old = %start) -> {e} {{
          %v = memref.load %x[%i, %j] : {M}
          memref.store %old, %y[%i, %j] : {M}
          %new = arith.{op} %old, %v : {e}
          scf.yield %new : {e}
        }}
        %twice = arith.{op} %total, %total : {e}
        affine.store %twice, %t[%i] : {V}
      }}
      return }}""",
    "reloaded": """func.func @main(%x: {M}, %y: {M}, %t: {V}) {{
      affine.for %i = 0 to {rows} {{ affine.for %j = 0 to {n} {{
        %old = affine.load %t[%i] : {V}
        %v = affine.load %x[%i, %j] : {M}
        %w = affine.load %y[%i, %j] : {M}
        %half = arith.{op} %old, %v : {e}
        %new = arith.{op} %half, %w : {e}
        affine.store %new, %t[%i] : {V}
        %again = affine.load %t[%i] : {V}
        affine.store %again, %y[%i, %j] : {M}
      }} }}
      return }}""",
}
_KEEP = """
  %v = memref.load %x[%j] : {M}
  %keep = arith.cmpi sgt, %v, %limit : {e}
"""
_COMPACTIONS = {
    "in a branch": """scf.for %j = %c0 to %cn step %c1 {{ {keep}
        scf.if %keep {{
          %n = memref.load %count[] : memref<i32>
          %at = arith.index_cast %n : i32 to index
          memref.store %v, %y[%at] : {Y}
          %more = arith.addi %n, %one : i32
          memref.store %more, %count[] : memref<i32>
        }}
      }}""",
    "loaded first": """scf.for %j = %c0 to %cn step %c1 {{
        %n = memref.load %count[] : memref<i32>
        %at = arith.index_cast %n : i32 to index {keep}
        scf.if %keep {{
          %more = arith.addi %one, %n : i32
          memref.store %more, %count[] : memref<i32>
          memref.store %v, %y[%at] : {Y}
        }}
      }}""",
    "yielded": """%start = memref.load %count[] : memref<i32>
      %total = scf.for %j = %c0 to %cn step %c1 iter_args(%n = %start) -> i32 {{ {keep}
        %next = scf.if %keep -> i32 {{
          %at = arith.index_cast %n : i32 to index
          memref.store %v, %y[%at] : {Y}
          %more = arith.addi %n, %one : i32
          scf.yield %more : i32
        }} else {{
          scf.yield %n : i32
        }}
        scf.yield %next : i32
      }}
      memref.store %total, %count[] : memref<i32>""",
    "positions": """%start = memref.load %count[] : memref<i32>
      %first = arith.index_cast %start : i32 to index
      %last = scf.for %j = %c0 to %cn step %c1 iter_args(%n = %first) -> index {{ {keep}
        scf.if %keep {{
          %place = arith.index_cast %j : index to {e}
          memref.store %place, %y[%n] : {Y}
        }}
        %more = arith.addi %n, %c1 : index
        %next = arith.select %keep, %more, %n : index
        scf.yield %next : index
      }}
      %total = arith.index_cast %last : index to i32
      memref.store %total, %count[] : memref<i32>""",
}
FORMS = [*_SCANS, *_COMPACTIONS]


def random_scan(seed, lengths=(9, 12, 16, 23)):
    """The seed's remainder chooses among `FORMS`."""
    rng, generator = random.Random(seed), np.random.default_rng(seed)
    form, n = FORMS[seed % len(FORMS)], rng.choice(lengths)
    return (_scan if form in _SCANS else _compaction)(form, n, rng, generator)


def _scan(form, n, rng, generator):
    e, rows = rng.choice(list(DTYPES)), rng.choice([1, 1, 2, 3])
    dtype = np.dtype(DTYPES[e])
    op, ufunc = rng.choice([*(FLOAT_COMBINERS if e[0] == "f" else INTEGER_COMBINERS).items()])
    x, y, t = (nonzero_data(generator, shape, dtype) for shape in ((rows, n), (rows, n), (rows,)))

    def running(*columns):
        return ufunc.accumulate(np.column_stack(columns), 1, dtype)

    if form == "recurrence":
        outputs = {"arg1": running(y[:, 0], x[:, 1:]), "arg2": t}
    elif form == "in place":
        outputs = {"arg1": running(y[:, ::-1])[:, ::-1], "arg2": t}
    elif form == "carried":
        totals = running(t, x)
        outputs = {"arg1": totals[:, :-1], "arg2": ufunc(totals[:, -1], totals[:, -1])}
    else:
        totals = running(t, ufunc(x, y))
        outputs = {"arg1": totals[:, 1:], "arg2": totals[:, -1]}
    types = {"M": f"memref<{rows}x{n}x{e}>", "V": f"memref<{rows}x{e}>"}
    text = _SCANS[form].format(n=n, rows=rows, e=e, op=op, bounds=_BOUNDS.format(n=n), **types)
    return Program(text, [x, y, t], outputs)


def _compaction(form, n, rng, generator):
    e, start = rng.choice(["i8", "i16", "i32", "i64"]), rng.randint(0, 3)
    dtype, types = np.dtype(DTYPES[e]), {"M": f"memref<{n}x{e}>", "Y": f"memref<{n + 3}x{e}>"}
    x, y = nonzero_data(generator, n, dtype), nonzero_data(generator, n + 3, dtype)
    limit = np.asarray(rng.choice([0, 0, 0, np.iinfo(dtype).min, np.iinfo(dtype).max]), dtype)
    kept, result = (np.arange(n) if form == "positions" else x)[x > limit], y.copy()
    result[start : start + len(kept)] = kept
    loop = _COMPACTIONS[form].format(keep=_KEEP.format(e=e, **types), e=e, **types)
    text = f"""
    func.func @main(%x: {types["M"]}, %y: {types["Y"]}, %count: memref<i32>, %limit: {e}) {{
      {_BOUNDS.format(n=n)}
      %one = arith.constant 1 : i32
      {loop}
      return
    }}"""
    outputs = {"arg1": result, "arg2": np.asarray(start + len(kept), np.int32)}
    return Program(text, [x, y, np.asarray(start, np.int32), limit], outputs)
