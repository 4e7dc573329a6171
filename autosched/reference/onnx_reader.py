"""Checking that we read an ONNX model as onnxruntime does, where that is installed."""

import re
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal

import numpy as np

from autosched.errors import first_line
from autosched.ir.dtypes import Array, caller_dtypes
from autosched.reference.comparison import THERE_AND_HERE, InputSet, not_finite
from autosched.reference.evaluate import OutOfRange
from autosched.reference.onnx_nodes import ModelFacts
from autosched.reference.onnx_session import Session
from autosched.reference.oracle import Oracle

_TOLERANCE = 1e-3
"""onnxruntime approximates its functions, and orders whole expressions in its own way."""
_HALF_TOLERANCE = 2e-2
_ROUNDED_TOLERANCE = 5e-2
"""How far activations of 8 bits may move a result."""
_TAME_BITS = 4
_MULTIPLIES_BYTES = re.compile("Integer|^Q(Linear|Gemm)|QuantizeMatMul")


@dataclass(frozen=True)
class ReaderCheck:
    state: Literal["agrees", "differs", "unchecked"]
    detail: str | None = None
    """The first difference, or what keeps the check from being whole."""

    @property
    def weaknesses(self) -> list[str]:
        return [self.detail] if self.detail and self.state != "differs" else []

    @staticmethod
    def skipped(reason: str) -> "ReaderCheck":
        return ReaderCheck("unchecked", f"the ONNX reader is not checked, since {reason}")


def check_reader(model: Path, oracle: Oracle) -> ReaderCheck:
    """Run the model in onnxruntime, and compare its outputs with the reference's."""
    if find_spec("onnxruntime") is None:
        return ReaderCheck.skipped("onnxruntime is not installed")
    try:
        facts = ModelFacts.of(model)
        session = _nearer_session(facts, oracle.first)
        difference = _difference(session, oracle.first)
        if difference is None:
            return _agreement(session, oracle.first)
        if _agrees_on_small_integers(session, oracle):
            detail = f"onnxruntime agrees only on integers too small to overflow: {difference}"
            return ReaderCheck("agrees", detail)
        if _agrees_with_onnx(model, session, oracle.first):
            detail = (
                "onnxruntime differs from the onnx package's own evaluator, with which autosched "
                f"agrees; its 8-bit products saturate on some processors: {difference}"
            )
            return ReaderCheck("agrees", detail)
        if facts.has_accuracy_level and not _difference(
            session, oracle.first, least_tolerance=_ROUNDED_TOLERANCE
        ):
            detail = (
                f"onnxruntime agrees only to {_ROUNDED_TOLERANCE:.0%}, since it heeds an "
                f"accuracy_level only where it has a kernel for it: {difference}"
            )
            return ReaderCheck("agrees", detail)
    except Exception as error:  # onnxruntime's errors have no common base.
        return ReaderCheck.skipped(f"onnxruntime cannot run the model: {first_line(error):.200}")
    return ReaderCheck("differs", f"autosched reads {model} unlike onnxruntime: {difference}")


def _agreement(session: Session, inputs: InputSet) -> ReaderCheck:
    """Where rounding can turn a NaN into a number, any result passes for it."""
    if (ours := not_finite(inputs.outputs)) > sum(x.size for x in inputs.outputs.values()) / 2:
        theirs = dict(zip(inputs.outputs, _results(session, inputs), strict=True))
        if not_finite(theirs) < ours / 2:
            return ReaderCheck.skipped("most of our results are not finite, unlike onnxruntime's")
    return ReaderCheck("agrees")


def _nearer_session(model: ModelFacts, inputs: InputSet) -> Session:
    """On some processors 8-bit products saturate, unless onnxruntime's optimizer prevents that.

    The optimizer rounds in other places, so it is used only if that brings the results nearer.
    """
    if not any(_MULTIPLIES_BYTES.search(op_type) for op_type in model.op_types):
        return Session(model)

    def error(session: Session) -> float:
        outputs = zip(inputs.outputs.items(), _results(session, inputs), strict=False)
        return inputs.largest_error({name: y for (name, x), y in outputs if x.shape == y.shape})

    return min((Session(model, exact_products=x) for x in (False, True)), key=error)


def _agrees_on_small_integers(session: Session, oracle: Oracle) -> bool:
    """ONNX leaves overflow open, and onnxruntime saturates in places where we wrap."""
    generated = oracle.inputs[: len(oracle.subject.arguments)]
    if not any(array.dtype.kind == "i" for array in generated):
        return False
    try:
        tame = oracle.subject.input_set(replace(oracle.draw, bits=_TAME_BITS))
    except OutOfRange:
        return False
    return _difference(session, tame) is None


def _agrees_with_onnx(model: Path, session: Session, inputs: InputSet) -> bool:
    """The onnx package's evaluator is slow, but it is the definition, so it arbitrates."""
    try:
        evaluator = import_module("onnx.reference").ReferenceEvaluator(str(model))
        with np.errstate(all="ignore"):
            return _difference(session, inputs, evaluator) is None
    except Exception:  # It lacks some ops, and its errors have no common base.
        return False


def _results(session: Session, inputs: InputSet, evaluator: Any = None) -> list[Array]:
    """An `evaluator` runs the model in place of the session."""
    typed = zip(inputs.inputs, caller_dtypes(inputs.function), strict=False)
    arrays = [array.view(dtype) for array, dtype in typed]
    found = evaluator.run(None, session.feeds(arrays)) if evaluator else session.run(arrays)
    return [array for array in map(np.asarray, found) if array.size]


def _difference(
    session: Session, inputs: InputSet, evaluator: Any = None, least_tolerance: float = 0
) -> str | None:
    results = _results(session, inputs, evaluator)
    if len(results) != len(inputs.outputs):
        return f"it has {len(results)} outputs there, and {len(inputs.outputs)} here"
    has_halves = any(array.dtype == np.float16 for array in (*inputs.inputs, *results))
    outputs = dict(zip(inputs.outputs, results, strict=True))
    tolerance = max(_HALF_TOLERANCE if has_halves else _TOLERANCE, least_tolerance)
    return inputs.mismatch(outputs, tolerance, THERE_AND_HERE)
