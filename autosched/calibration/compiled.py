"""Loops in plain C, which show what this computer's C compiler reaches on one core."""

import ctypes
import shlex
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from autosched.computer import c_compiler
from autosched.ir.dtypes import Array

ROW = 1024
"""The length of the rows that the loops take."""
LOOKUPS = 1 << 16
"""How many elements `lookups` reads at random. Each call reads others."""

_SOURCE = f"""
#include <math.h>
#include <stdint.h>

#define GEMV(BITS, SUM)                                                                  \\
    void gemv_i##BITS(int64_t rows, const int##BITS##_t *restrict a, SUM *restrict y) {{ \\
        for (int64_t i = 0; i < rows; i++)                                               \\
            for (int64_t k = 0; k < {ROW}; k++)                                          \\
                y[i] += (SUM)a[i * {ROW} + k] * (SUM)a[k];                               \\
    }}

GEMV(8, uint32_t)
GEMV(16, uint32_t)
GEMV(32, uint32_t)
GEMV(64, uint64_t)

void exponentials(int64_t rows, const float *restrict a, float *restrict y) {{
    for (int64_t n = 0; n < rows * {ROW}; n++)
        y[n] = expf(a[n]);
}}

void row_sums(int64_t rows, const uint32_t *restrict a, uint32_t *restrict y) {{
    for (int64_t i = 0; i < rows; i++)
        for (int64_t k = 0; k < {ROW}; k++)
            y[i] += a[i * {ROW} + k];
}}

void lookups(int64_t rows, const uint32_t *restrict a, uint32_t *restrict y) {{
    static uint64_t state;
    for (int64_t k = 0; k < {LOOKUPS}; k++) {{
        state = state * 6364136223846793005u + 1442695040888963407u;
        y[0] += a[(state >> 32) * (uint64_t)(rows * {ROW}) >> 32];
    }}
}}
"""


class CompiledLoops:
    def __init__(self, library: ctypes.CDLL) -> None:
        self._library = library

    @staticmethod
    def build() -> "CompiledLoops | None":
        """Return None if there is no C compiler, or if it cannot make a library that loads."""
        if (compiler := c_compiler()) is None:
            return None
        with TemporaryDirectory(prefix="autosched-calibration-") as scratch:
            source, library = Path(scratch, "loops.c"), Path(scratch, "loops.so")
            source.write_text(_SOURCE, encoding="utf-8")
            command = [
                *shlex.split(compiler),
                "-O3",
                "-shared",
                "-fPIC",
                source,
                "-o",
                library,
                "-lm",
            ]
            try:
                subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True)
                return CompiledLoops(ctypes.CDLL(str(library)))
            except (OSError, subprocess.CalledProcessError):
                return None

    def call(self, name: str, rows: Array, result: Array) -> Callable[[], object]:
        """Return a call of one loop. Its pointers keep the arrays alive."""
        pointers = (array.ctypes.data_as(ctypes.c_void_p) for array in (rows, result))
        return partial(self._library[name], ctypes.c_int64(len(rows)), *pointers)
