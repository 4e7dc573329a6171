"""Measuring the host's constants on this computer, with one thread."""

from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np

from autosched.calibration.compiled import LOOKUPS, ROW, CompiledLoops
from autosched.computer import free_memory, one_blas_thread, this_computer
from autosched.ir.dtypes import Array
from autosched.targets.constants import Constant
from autosched.targets.host import I8_GEMM_RATE

_SECONDS = 0.15
"""How long each kernel is repeated. Its fastest run counts."""
_SIDE, _CACHED, _COPIED, _UNCACHED = 384, 1 << 18, 1 << 21, 1 << 28
_ROWS = 64

_Probe = tuple[str, float, Callable[[], object], str]
"""A constant's name, the operations or bytes of a kernel, that kernel, and what it is."""


def measure_host() -> dict[str, Constant]:
    """Return constants that describe one core of this computer."""
    found, loops = dict[str, Constant](), CompiledLoops.build()

    def add(name: str, amount: float, kernel: Callable[[], object], what: str) -> None:
        value = float(f"{amount / _fastest(kernel) * 1e-9:.3g}")
        found[name] = Constant(value=value, measured=True, source=f"{what} on {this_computer()}")

    with one_blas_thread():
        for name, dtype in (("f32", np.float32), ("f64", np.float64)):
            a, b, c = np.ones((3, _SIDE, _SIDE), dtype)
            add(f"host_{name}_gops", 2 * _SIDE**3, partial(np.matmul, a, b, out=c), "a gemm")
        for name, amount, kernel, what in _compiled_probes(loops) if loops else _numpy_probes():
            add(name, amount, kernel, what)
        if product := _integer_gemm():
            add(I8_GEMM_RATE, 2 * _SIDE**3, product, "MatMulInteger in onnxruntime")
        a, b = np.ones((2, _CACHED // 4), np.float32)
        add("host_cache_gbps", 2 * a.nbytes, partial(np.negative, a, out=b), "a pass over 512 KiB")
        a, b = np.ones((2, _COPIED), np.uint8)
        add("host_copy_gbps", a.nbytes, partial(np.copyto, b, a), "a copy of 2 MiB")
    cores = Constant(value=1, measured=True, source="the rates were measured with one thread")
    return {"host_cores": cores, **found}


def _fastest(kernel: Callable[[], object]) -> float:
    times, end = list[float](), perf_counter() + _SECONDS
    while len(times) < 3 or perf_counter() < end:
        start = perf_counter()
        kernel()
        times.append(perf_counter() - start)
    return min(times)


def _compiled_probes(loops: CompiledLoops) -> Iterator[_Probe]:
    """Integers, functions and memory run as fast as a C compiler's loops do."""
    for bits in (8, 16, 32, 64):
        a, y = np.ones((_ROWS, ROW), f"i{bits // 8}"), np.zeros(_ROWS, np.int64)
        yield f"host_i{bits}_gops", 2 * a.size, loops.call(f"gemv_i{bits}", a, y), "a gemv in C"
    a, y = np.ones((2, _ROWS, ROW), np.float32)
    yield "host_math_gops", a.size, loops.call("exponentials", a, y), "exp in C"
    a = _uncached(np.int32)
    sums = loops.call("row_sums", a, np.zeros(len(a), np.int32))
    yield "host_memory_gbps", a.nbytes, sums, "a sum from memory in C"
    lookups = loops.call("lookups", a, np.zeros(1, np.int32))
    yield "host_lookup_gops", LOOKUPS, lookups, "random reads from memory in C"


def _numpy_probes() -> Iterator[_Probe]:
    for bits in (8, 16, 32, 64):
        a = np.ones((_ROWS, ROW), f"i{bits // 8}")
        products = partial(np.einsum, "ik,k->i", a, a[0])
        yield f"host_i{bits}_gops", 2 * a.size, products, "a gemv in numpy"
    a, y = np.ones((2, _ROWS, ROW), np.float32)
    yield "host_math_gops", a.size, partial(np.exp, a, out=y), "exp in numpy"
    a = _uncached(np.float32)
    yield "host_memory_gbps", a.nbytes, partial(np.matmul, a, a[0]), "a gemv from memory"


def _uncached(dtype: type[np.int32 | np.float32]) -> Array:
    return np.ones((min(_UNCACHED, free_memory() // 4) // (4 * ROW), ROW), dtype)


def _integer_gemm() -> Callable[[], object] | None:
    """numpy has no tuned product of 8-bit integers, so onnxruntime's serves if it is installed."""
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        return None
    onnx: Any = import_module("onnx")
    runtime: Any = import_module("onnxruntime")
    shape = f"[{_SIDE},{_SIDE}]"
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 13]>'
        f"gemm (uint8{shape} a) => (int32{shape} c) {{ c = MatMulInteger(a, b) }}"
    )
    weights = np.ones((_SIDE, _SIDE), np.int8)
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "b"))
    options = runtime.SessionOptions()
    options.intra_op_num_threads = 1
    session = runtime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
    return partial(session.run, None, {"a": weights.view(np.uint8)})
