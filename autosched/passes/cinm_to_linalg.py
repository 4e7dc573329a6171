"""What the ops of Cinnamon's `cinm` dialect mean, in linalg."""

import re
from collections.abc import Collection, Sequence
from math import inf, nan, pi, sqrt
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects.builtin import DYNAMIC_INDEX, AffineMapAttr, MemRefType, TensorType
from xdsl.ir import Attribute, SSAValue

from autosched.errors import suggest
from autosched.formatting import plural
from autosched.ir.analysis.loops import before
from autosched.ir.dtypes import (
    Shape,
    computed_in,
    dtype_of,
    element_of,
    is_float,
    is_shaped,
    shape_of,
)
from autosched.ir.scalars import build_constant, build_conversion, build_signless_cast
from autosched.ir.upstream.cinm import AXIS_KEYS, FUNCTION_KEYS, PRODUCTS, REDUCTIONS, CinmOp
from autosched.ir.upstream.named import SEGMENTS, UNARY
from autosched.passes.generalize_named import build_function, product_maps
from autosched.passes.generic import (
    ScalarBody,
    build_extract,
    build_generic,
    build_pointwise,
    build_tensor,
    projection,
    transpose_maps,
)

_BINARY = ("add", "sub", "mul", "div", "mod", "and", "or", "xor")
_ACTIVATIONS = ("relu", "sigmoid", "gelu")
_UNARY = (*UNARY, "sin", "cos", "tan", "neg", "not", *_ACTIVATIONS)
_FOLDS = {
    **{name: name for name in ("add", "mul", "max", "min")},
    "maxsi": "max",
    "maxui": "max_unsigned",
    "maximumf": "max",
    "maxnumf": "maxnum",
    "minsi": "min",
    "minui": "min_unsigned",
    "minimumf": "min",
    "minnumf": "minnum",
}
"""The methods of `reduce`, with the name that `build_function` has for each."""
_ON_INTEGERS = ("and", "or", "xor", "not", "maxsi", "minsi", "maxui", "minui")
_ON_FLOATS = (
    *("ceil", "floor", "round", "exp", "log", "erf", "tanh", "sqrt", "rsqrt", *_ACTIVATIONS),
    *("maximumf", "minimumf", "maxnumf", "minnumf"),
)


class Operands(NamedTuple):
    inputs: list[SSAValue]
    plus: SSAValue | None
    into: SSAValue | None


def operands_of(op: CinmOp) -> Operands:
    """Return the operands by their roles. Raises ValueError."""
    if op.kind == "elementwise":
        count = 2 if _function(op, (*_BINARY, *_UNARY)) in _BINARY else 1
    else:
        count = 1 if op.kind in (*REDUCTIONS, "element_wise", "transpose") else 2
    inputs, rest = list(op.operands[:count]), list(op.operands[count:])
    segments = op.integers(SEGMENTS)
    if segments:
        has_into = segments[-1] > 0
    else:
        has_into = bool(rest) and (op.kind not in PRODUCTS or len(rest) > 1 or not op.results)
    takes_into = op.kind in (*PRODUCTS, "elementwise", "reduce")
    into = rest.pop() if rest and has_into and takes_into else None
    plus = rest.pop() if rest and op.kind in PRODUCTS else None
    if len(inputs) < count or rest or (has_into and into is None):
        raise ValueError(f"it takes {plural(count, 'operand')}")
    return Operands(inputs, plus, into)


def _function(op: CinmOp, known: Collection[str]) -> str:
    """In generic form it is an attribute of Cinnamon's, such as `#cinm.reduce_method<add>`."""
    given = (op.setting(key) for key in FUNCTION_KEYS)
    names = {re.findall(r"\w+", str(value))[-1] for value in given if value is not None}
    if len(names) != 1:
        raise ValueError("it must name one function")
    if (name := names.pop()) not in known:
        raise ValueError(f"the function '{name}' is not supported; {suggest(name, known)}")
    element = element_of(op.operands[0].type)
    if name in (_ON_INTEGERS if is_float(dtype_of(element)) else _ON_FLOATS):
        raise ValueError(f"the function '{name}' is not defined on {element}")
    return name


def _reduced_axes(op: CinmOp) -> list[int]:
    source, lists = op.operands[0].type, [axes for key in AXIS_KEYS if (axes := op.integers(key))]
    rank = len(shape_of(source))
    if not lists:
        # Older files reduce all axes to a scalar.
        gives_scalar = bool(op.results) and not is_shaped(op.results[0].type)
        return list(range(rank))[0 if gives_scalar or op.kind != "reduce" else -1 :]
    if len(lists) > 1:
        raise ValueError("it has both 'dimension' and 'dimensions'")
    for axis in lists[0]:
        if not -rank <= axis < rank:
            raise ValueError(f"{source} has no axis {axis}")
    return [axis % rank for axis in lists[0]]


def _maps(op: CinmOp, inputs: Sequence[SSAValue]) -> list[AffineMapAttr]:
    """Return the indexing maps of the inputs and of the result."""
    ranks = [len(shape_of(value.type)) for value in inputs]
    if not is_shaped(inputs[0].type):
        raise ValueError(f"it takes a tensor, not a {inputs[0].type}")
    if op.kind in PRODUCTS:
        maps = product_maps(PRODUCTS[op.kind])
        if (wanted := [len(at.data.results) for at in maps[:2]]) != ranks:
            raise ValueError(f"its factors must have {wanted[0]} and {wanted[1]} axes")
        return maps
    rank, loops = ranks[0], range(ranks[0])
    whole = projection(rank, loops)
    if op.kind in REDUCTIONS:
        return [whole, projection(rank, [n for n in loops if n not in _reduced_axes(op)])]
    if op.kind == "transpose":
        return transpose_maps(op.integers("permutation"), rank)
    if ranks[-1] not in (0, rank):
        raise ValueError("its operands must have one shape")
    return [*(whole if axes else projection(rank, []) for axes in ranks), whole]


def _axes_by_loop(
    inputs: Sequence[SSAValue], maps: Sequence[AffineMapAttr]
) -> list[list[tuple[SSAValue, int]]]:
    """For each axis of the result, return the inputs' axes that lie on the same loop."""
    axes: dict[object, list[tuple[SSAValue, int]]] = {}
    for value, at in zip(inputs, maps, strict=False):
        for axis, loop in enumerate(at.data.results):
            axes.setdefault(loop, []).append((value, axis))
    return [axes[loop] for loop in maps[-1].data.results]


def result_shape(op: CinmOp) -> Shape:
    """Return the shape that the inputs give the result. Raises ValueError."""
    inputs = operands_of(op).inputs
    loops = _axes_by_loop(inputs, _maps(op, inputs))
    return tuple(max(shape_of(value.type)[axis] for value, axis in axes) for axes in loops)


def _identity(fold: str, element: Attribute) -> float:
    """Return the number that `fold` leaves others unchanged with."""
    dtype = dtype_of(element)
    top = inf if is_float(dtype) else (1 << 8 * dtype.itemsize - 1) - 1
    if dtype.kind == "b" and fold in ("min", "max"):
        return fold == "max"  # Signed, a set bit is -1.
    identities = {"add": 0, "mul": 1, "min": top, "max": -top - 1, "maxnum": nan, "minnum": nan}
    return {**identities, "max_unsigned": 0, "min_unsigned": -1}[fold]


def _build_activation(builder: Builder, name: str, value: SSAValue) -> SSAValue:
    wide = computed_in(value.type)
    x = build_conversion(builder, value, wide)

    def call(function: str, *terms: SSAValue | float) -> SSAValue:
        values = (t if isinstance(t, SSAValue) else build_constant(builder, t, wide) for t in terms)
        return build_function(builder, function, *values)

    if name == "relu":
        result = call("max", x, 0)
    elif name == "sigmoid":
        result = call("div", 1, call("add", 1, call("exp", call("negf", x))))
    else:
        cubic = call("add", x, call("mul", 0.044715, call("mul", x, call("square", x))))
        gate = call("add", 1, call("tanh", call("mul", sqrt(2 / pi), cubic)))
        result = call("mul", call("mul", 0.5, x), gate)
    return build_conversion(builder, result, value.type)


def _build_elementwise(builder: Builder, name: str, *values: SSAValue) -> SSAValue:
    type = values[0].type
    if name in _ACTIVATIONS:
        return _build_activation(builder, name, *values)
    if name == "not":
        return build_function(builder, "xor", *values, build_constant(builder, -1, type))
    if name == "neg" and not is_float(dtype_of(type)):
        return build_function(builder, "sub", build_constant(builder, 0, type), *values)
    return build_function(builder, "negf" if name == "neg" else name, *values)


def _meaning(op: CinmOp) -> tuple[str | None, str | None]:
    """Return the function of the inputs' elements, and the one that folds its values."""
    if op.kind in PRODUCTS:
        return "mul", "add"
    if op.kind in REDUCTIONS:
        return None, _FOLDS[_function(op, _FOLDS) if op.kind == "reduce" else op.kind]
    if op.kind in ("element_wise", "elementwise"):
        return _function(op, _UNARY if op.kind == "element_wise" else (*_BINARY, *_UNARY)), None
    return None if op.kind == "transpose" else op.kind.removesuffix("s"), None


def _check_types(op: CinmOp, operands: Operands) -> Attribute:
    """Return the type of the result, or of the memref that takes it."""
    inputs, plus, into = operands
    in_place = into is not None and isinstance(into.type, MemRefType)
    if len(op.results) != (0 if in_place else 1):
        raise ValueError("it has one result, unless it writes into a memref")
    if not in_place and any(isinstance(type, MemRefType) for type in op.operand_types):
        raise ValueError("on memrefs, it needs 'into' and a memref for its result")
    declared = into.type if into is not None and in_place else op.results[0].type
    shape, stated = result_shape(op), shape_of(declared)
    pairs = zip(shape, stated, strict=False)
    if len(shape) != len(stated) or any(a not in (b, DYNAMIC_INDEX) for a, b in pairs):
        raise ValueError(f"its result should have the shape {list(shape)}, not be a {declared}")
    element = element_of(declared)
    for word, value in (("plus", plus), ("into", into)):
        if value and (element_of(value.type), shape_of(value.type)) != (element, stated):
            raise ValueError(f"what follows '{word}' must be a {declared}")
    one_type = op.kind in ("elementwise", "transpose")
    if one_type and any(element_of(value.type) != element for value in inputs):
        raise ValueError(f"its operands and its result must all hold {element}")
    return declared


def expand_cinm(op: CinmOp) -> Sequence[SSAValue]:
    """Build the op's linalg form before it, and return the results. Raises ValueError.

    A tensor that follows `into` is a hint about storage, and its contents are ignored.
    """
    builder, (inputs, plus, into) = before(op), (operands := operands_of(op))
    declared = _check_types(op, operands)
    element, maps, (function, fold) = element_of(declared), _maps(op, inputs), _meaning(op)
    body = _body(function, fold)
    if into is not None and not op.results:
        if plus is not None:
            build_pointwise(builder, [plus], into, _body(None, "add"))
        return build_generic(builder, inputs, [into], maps, body)
    identity = _identity(fold, element) if fold else None
    like = [axes[-1] for axes in _axes_by_loop(inputs, maps)]
    output = plus or build_tensor(builder, TensorType(element, shape_of(declared)), identity, like)
    (result,) = build_generic(builder, inputs, [output], maps, body)
    result.name_hint = op.results[0].name_hint
    return [result if isinstance(declared, TensorType) else build_extract(builder, result, [])]


def _body(function: str | None, fold: str | None) -> ScalarBody:
    def body(builder: Builder, values: Sequence[SSAValue]) -> SSAValue:
        *elements, total = values
        terms = [build_signless_cast(builder, value, total.type) for value in elements]
        term = _build_elementwise(builder, function, *terms) if function else terms[0]
        return build_function(builder, fold, total, term) if fold else term

    return body
