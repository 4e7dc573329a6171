"""The onnx package's own node tests, through offload, lowering and the numpy backend."""

import re
import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases

from autosched.backend.executable import Executable
from autosched.errors import InputError
from autosched.frontends.onnx.functions import FUNCTIONS
from autosched.frontends.onnx.reader import read_onnx
from autosched.frontends.onnx.standard import OPS
from autosched.ir.dtypes import epsilon_of, wide_dtype
from autosched.ir.text.mlir import verify
from autosched.lowering.lower import lower
from autosched.passes.offload import offload
from autosched.reference.evaluate import evaluate

CLAIMED = sorted([*OPS, *FUNCTIONS])


def node_tests() -> list[Any]:
    """The tests of one node, of an op that we claim."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases(None)
    single = (case for case in cases if len(case.model.graph.node) == 1)
    return [case for case in single if case.model.graph.node[0].op_type in CLAIMED]


def as_array(x: Any) -> Any:
    x = onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x
    return np.asarray(x) if isinstance(x, np.generic | int | float) else x


def execute(function: Any, arguments: list[Any]) -> dict[str, Any]:
    lower(function)
    verify(function)
    executable = Executable(function)
    executable.setup(arguments)
    return executable(arguments)


def run_case(case: Any, path: Path) -> tuple[str, str]:
    """`passed`, `bound` or `refused`, with the reason. Raises on a wrong answer."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    ((given, expected),) = case.data_sets
    feeds = {info.name: as_array(x) for info, x in zip(model.graph.input, given, strict=True)}
    while True:
        onnx.save(model, path)
        try:
            program = read_onnx(
                path, {}, {n: x.shape for n, x in feeds.items() if hasattr(x, "shape")}
            )
            one_leaf = program.function.clone()
            offload(program.function)
            break
        except InputError as error:
            if not (found := re.search("input '(.*)' must be a constant", str(error))):
                return "refused", str(error).splitlines()[0].rpartition(": ")[2]
            model.graph.initializer.append(
                onnx.numpy_helper.from_array(feeds.pop(found[1]), found[1])
            )
    arguments = [np.array(x, order="C") for x in (*feeds.values(), *program.constants.values())]
    reference = evaluate(program.function, arguments).outputs
    offload(one_leaf, spread=False)
    for outputs in (execute(program.function, arguments), execute(one_leaf, arguments), reference):
        for got, wanted in zip(outputs.values(), map(as_array, expected), strict=True):
            if wide_dtype(wanted.dtype) != wanted.dtype:
                # onnx's expected values round each term of a sum, and ours only the total.
                assert got.dtype == wanted.dtype
                tolerance = max(case.rtol, 2 * epsilon_of(wanted.dtype))
                wide = (x.astype(np.float32) for x in (got, wanted))
                np.testing.assert_allclose(*wide, tolerance, case.atol, strict=True)
            elif wanted.dtype.kind == "f":
                np.testing.assert_allclose(got, wanted, case.rtol, case.atol, strict=True)
            else:
                np.testing.assert_array_equal(got, wanted, strict=True)
    return "passed" if len(feeds) == len(given) else "bound", ""


def main() -> int:
    from report import publish, table

    counts: dict[str, Counter[str]] = {op: Counter() for op in CLAIMED}
    reasons: dict[str, set[str]] = defaultdict(set)
    with tempfile.TemporaryDirectory() as folder:
        for case in node_tests():
            op = case.model.graph.node[0].op_type
            try:
                state, reason = run_case(case, Path(folder, "case.onnx"))
            except Exception as error:
                state, reason = "wrong", ""
                print(f"{case.name}: {error!r:.600}", file=sys.stderr)
            counts[op][state] += 1
            if reason:
                reasons[op].add(
                    re.sub(r"(a size of 0).*", r"\1", reason)
                    .removeprefix("the dtype ")
                    .removesuffix(" is not supported")
                )
    counts["**all**"] = total = sum(counts.values(), Counter[str]())
    rows = [
        [
            op,
            n["passed"] + n["bound"],
            n["bound"],
            n["refused"],
            n["wrong"],
            n.total(),
            "; ".join(sorted(reasons[op])),
        ]
        for op, n in counts.items()
    ]
    publish(
        __file__,
        "ONNX conformance",
        f"Each test of one node in onnx {onnx.__version__} runs on the numpy backend, "
        "both with a leaf for each element and on one leaf, and on the "
        "reference. Shapes and dtypes must match, integers exactly, and floats within the test's "
        "own tolerance, or halves within two roundings. "
        "Shapes are static here, so an input that decides one, such as Reshape's "
        "second, is made an initializer: *bound* counts the passes that needed this.",
        table(["op", "passed", "of them bound", "refused", "wrong", "total", "refused for"], rows),
    )
    return int(total["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
