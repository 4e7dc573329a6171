"""Measuring the host's constants on this computer, with one thread."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from time import perf_counter
from typing import Any

import numpy as np

from autosched.computer import free_memory, one_blas_thread, this_computer
from autosched.targets.constants import Constant

_SECONDS = 0.15
"""How long each kernel is repeated. Its fastest run counts."""
_SIDE, _CACHED, _COPIED, _UNCACHED = 384, 1 << 18, 1 << 21, 1 << 28


def measure_host() -> dict[str, Constant]:
    """Return constants that describe one core of this computer."""
    found: dict[str, Constant] = {}

    def add(name: str, amount: float, kernel: Callable[[], object], what: str) -> None:
        value = float(f"{amount / _fastest(kernel) * 1e-9:.3g}")
        found[name] = Constant(value=value, measured=True, source=f"{what} on {this_computer()}")

    with one_blas_thread():
        for name, dtype in (("f32", np.float32), ("f64", np.float64)):
            a, b, c = np.ones((3, _SIDE, _SIDE), dtype)
            add(f"host_{name}_gops", 2 * _SIDE**3, partial(np.matmul, a, b, out=c), "a gemm")
        for bits in (8, 16, 32, 64):
            a = np.ones((128, 1024), f"i{bits // 8}")
            products = partial(np.einsum, "ik,k->i", a, a[0])
            add(f"host_i{bits}_gops", 2 * a.size, products, "a gemv in numpy")
        if product := _integer_gemm():
            add("host_i8_gops", 2 * _SIDE**3, product, "MatMulInteger in onnxruntime")
        a, b = np.ones((2, _CACHED // 4), np.float32)
        add("host_math_gops", a.size, partial(np.exp, a, out=b), "exp in numpy")
        add("host_cache_gbps", 2 * a.nbytes, partial(np.negative, a, out=b), "a pass over 512 KiB")
        a = np.ones((min(_UNCACHED, free_memory() // 4) // 4096, 1024), np.float32)
        add("host_memory_gbps", a.nbytes, partial(np.matmul, a, a[0]), "a gemv from memory")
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
