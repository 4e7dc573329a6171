"""MLIR's own tools, as a judge that shares no code with autosched."""

import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from autosched.ir.dtypes import dtype_of, element_of, is_shaped, shape_of

OPT, RUNNER = shutil.which("mlir-opt-19"), shutil.which("mlir-cpu-runner-19")
needs_mlir = pytest.mark.skipif(
    not (OPT and RUNNER), reason="needs Debian's mlir-19-tools and libmlir-19"
)
PASSES = [
    "--convert-linalg-to-loops",
    "--expand-strided-metadata",
    "--lower-affine",
    "--convert-scf-to-cf",
    "--convert-arith-to-llvm",  # First, since --arith-expand loses the sign of a maximum's zero.
    "--arith-expand",
    "--convert-math-to-funcs",
    "--convert-math-to-llvm",
    "--convert-math-to-libm",
    "--convert-scf-to-cf",
    "--finalize-memref-to-llvm",
    "--convert-arith-to-llvm",
    "--convert-func-to-llvm",
    "--convert-cf-to-llvm",
    "--reconcile-unrealized-casts",
]


def _print(value, type, tag):
    """Print the bits of each element of a memref as an integer."""
    shape, element, bits = shape_of(type), element_of(type), dtype_of(type).itemsize * 8
    indices = [f"%i{tag}_{axis}" for axis in range(len(shape))]
    lines = [f"affine.for {i} = 0 to {n} {{" for i, n in zip(indices, shape, strict=True)]
    lines.append(f"%v{tag} = memref.load {value}[{', '.join(indices)}] : {type}")
    cast = "extui" if str(element) == "i1" else "bitcast"
    lines.append(f"%b{tag} = arith.{cast} %v{tag} : {element} to i{bits}")
    widen = "bitcast" if bits == 64 else "extsi"
    lines.append(f"%w{tag} = arith.{widen} %b{tag} : i{bits} to i64")
    lines += [f"func.call @printI64(%w{tag}) : (i64) -> ()", "func.call @printNewline() : () -> ()"]
    return [*lines, *"}" * len(shape)]


def run_with_mlir(text, function, inputs):
    """Run the text of a function on memrefs, and give all its arguments and results afterwards."""
    parameters, results = function.function_type.inputs.data, function.function_type.outputs.data
    lines = ["func.func private @printI64(i64)", "func.func private @printNewline()"]
    body = []
    for n, (type, array) in enumerate(zip(parameters, inputs, strict=True)):
        if is_shaped(type):
            data = f'dense<"0x{array.tobytes().hex()}">'
            if array.dtype.kind == "b":  # MLIR packs the bits of a hex string.
                data = f"dense<{str(array.tolist()).lower()}>"
            lines.append(f'memref.global "private" @data{n} : {type} = {data}')
            body.append(f"%arg{n} = memref.get_global @data{n} : {type}")
        else:
            body.append(f"%arg{n} = arith.constant {array} : {type}")
    lines += ["func.func @judge() {", *body]
    returned = ", ".join(f"%result{n}" for n in range(len(results)))
    arguments = ", ".join(f"%arg{n}" for n in range(len(parameters)))
    call = f"func.call @{function.sym_name.data}({arguments}) : {function.function_type}"
    lines.append(f"{returned} = {call}" if returned else call)
    outputs = {f"arg{n}": type for n, type in enumerate(parameters) if is_shaped(type)}
    outputs |= {f"result{n}": type for n, type in enumerate(results)}
    lines += [line for name, type in outputs.items() for line in _print(f"%{name}", type, name)]
    module = "\n".join([text, *lines, "return }"])
    library = next(Path(RUNNER).resolve().parents[1].glob("lib/libmlir_c_runner_utils.so*"))
    options = ["-e=judge", "-entry-point-result=void", f"-shared-libs={library}"]
    if platform.machine() == "x86_64":  # These instructions flush subnormal bf16 values to zero.
        options.append("--mattr=-avx512bf16,-avxneconvert")
    printed = run_tool([RUNNER, *options], run_tool([OPT, *PASSES], module))
    numbers = iter(map(int, re.findall(r"-?\d+", printed)))
    arrays = {}
    for name, type in outputs.items():
        bits = np.fromiter(numbers, f"i{dtype_of(type).itemsize}", int(np.prod(shape_of(type))))
        arrays[name] = bits.view(dtype_of(type)).reshape(shape_of(type))
    return arrays


def run_tool(command, text):
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, f"{done.stderr}\n{text}"
    return done.stdout
