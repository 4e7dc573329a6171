"""The ops that compute each element alone. However long its formula, each is one loop nest."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from math import ceil, floor, pi, sqrt

import ml_dtypes
import numpy as np

from autosched.frontends.onnx.model import dtype_for
from autosched.frontends.onnx.nests import Term, pointwise, reshape, widened
from autosched.frontends.onnx.scalars import Scalar
from autosched.frontends.onnx.values import (
    BOOL,
    DOUBLE,
    FLOAT,
    INT64,
    DType,
    Node,
    Translation,
    Value,
)
from autosched.ir.dtypes import is_float


def _operands(node: Node) -> list[Value]:
    """Before opset 7, `axis` said where the second operand's axes start."""
    if node.opset < 7 and node.get("broadcast") and node.get("axis") is not None:
        a, b = node.operands
        return [a, reshape(b, b.shape + (1,) * (a.rank - b.rank - node.get("axis") % a.rank))]
    return node.operands


def _plain(term: Term) -> Translation:
    return lambda node: pointwise(term, *_operands(node))


def _formula(term: Term) -> Translation:
    """A term of several steps, which rounds a half only once."""
    return _plain(widened(term))


def _with(term: Callable[..., Scalar], **defaults: float) -> Translation:
    """A formula that takes some attributes."""
    return lambda node: pointwise(
        widened(partial(term, **{name: node.get(name, x) for name, x in defaults.items()})),
        *node.operands,
    )


def _folding(name: str) -> Term:
    return lambda *xs: reduce(lambda a, b: a.binary(name, b), xs)


def _sigmoid(x: Scalar) -> Scalar:
    return 1 / (1 + (-x).call("Exp"))


def _softplus(x: Scalar) -> Scalar:
    return x.max(0) + (-abs(x)).call("Exp").call("Log1p")


def _elu(x: Scalar, alpha: float) -> Scalar:
    return (x < 0).select(alpha * x.call("ExpM1"), x)


def _gelu(node: Node) -> Value:
    def exact(x: Scalar) -> Scalar:
        return 0.5 * x * (1 + (x * sqrt(0.5)).call("Erf"))

    def approximate(x: Scalar) -> Scalar:
        return 0.5 * x * (1 + (sqrt(2 / pi) * (x + 0.044715 * x * x * x)).call("Tanh"))

    is_exact = node.choice("approximate", "none", "tanh") == "none"
    return pointwise(widened(exact if is_exact else approximate), node[0])


def _pow(node: Node) -> Value:
    def power(x: Scalar, y: Scalar) -> Scalar:
        if node[1].number in (2, 3):
            return x * x if node[1].number == 2 else x * x * x
        wide = x.dtype if x.dtype == y.dtype else DOUBLE
        wide = wide if x.is_float or y.is_float else INT64
        return x.to(wide).binary("**", y.to(wide)).to(x.dtype)

    return pointwise(widened(power), *_operands(node))


def _mod(x: Scalar, y: Scalar, fmod: int) -> Scalar:
    rest = x.binary("%", y)
    return rest if fmod else (rest.differs(0) & (rest < 0).differs(y < 0)).select(rest + y, rest)


def _clip(node: Node) -> Value:
    x, bounds = node[0], dict[str, Value]()
    for position, name, combiner in ((1, "min", "max"), (2, "max", "min")):
        if (bound := node.optional(position)) is not None:
            bounds[combiner] = reshape(bound, ())
        elif name in node.attributes or is_float(x.dtype):
            # By default an infinity becomes finite. The attributes of old opsets are floats.
            widest = ml_dtypes.finfo(FLOAT if node.opset < 11 else x.dtype)
            with np.errstate(over="ignore"):
                number = np.array(node.get(name, getattr(widest, name)), x.dtype)
            bounds[combiner] = Value.constant(number)

    def clip(value: Scalar, *limits: Scalar) -> Scalar:
        for combiner, limit in zip(bounds, limits, strict=True):
            value = value.binary(combiner, limit)
        return value

    return pointwise(clip, x, *bounds.values()) if bounds else x


def _shrink(x: Scalar, bias: float, lambd: float) -> Scalar:
    if x.is_float:
        return (x < -lambd).select(x + bias, (x > lambd).select(x - bias, 0))
    return _is_below(x, -lambd).select(
        _moved(x, "+", bias), _is_above(x, lambd).select(_moved(x, "-", bias), 0)
    )


def _is_below(x: Scalar, limit: float) -> Scalar:
    """Compare an integer with a real number, which its dtype may not hold."""
    ends = np.iinfo(x.dtype)
    return x <= ends.max if limit > ends.max else x < ceil(max(limit, ends.min))


def _is_above(x: Scalar, limit: float) -> Scalar:
    ends = np.iinfo(x.dtype)
    return x >= ends.min if limit < ends.min else x > floor(min(limit, ends.max))


def _moved(x: Scalar, sign: str, amount: float) -> Scalar:
    """Add a real number to an integer, or subtract it, and round towards zero."""
    y = x.binary(sign, int(amount) % (1 << 64))
    if amount == int(amount):
        return y
    step = amount if sign == "+" else -amount
    return (
        _is_below(x, -step).select(y + 1, y) if step > 0 else _is_above(x, -step).select(y - 1, y)
    )


def _prelu(node: Node) -> Value:
    x, slope = node[0], node[1]
    by_channel = node.opset < 7 and slope.rank == 1 and x.rank > 1
    return pointwise(
        lambda v, s: (v < 0).select(v * s, v), x, (slope, [1]) if by_channel else slope
    )


def _is_inf(x: Scalar, detect_negative: int, detect_positive: int) -> Scalar:
    return (x.equals(-np.inf) & detect_negative) | (x.equals(np.inf) & detect_positive)


def _shift(node: Node) -> Value:
    name = "<<" if node.choice("direction", "LEFT", "RIGHT") == "LEFT" else ">>"
    return pointwise(_folding(name), *node.operands)


def cast(x: Value, dtype: DType) -> Value:
    return x if x.dtype == dtype else pointwise(lambda value: value.to(dtype), x)


def _dropout(node: Node) -> list[Value]:
    if any(node.static(2, default=())) and any(node.static(1, default=[0.5])):
        raise ValueError("training mode is not supported")
    mask = np.ones((), BOOL if node.opset >= 10 else node[0].dtype)
    return [node[0], Value.constant(np.broadcast_to(mask, node[0].shape))]


_FUNCTIONS = (
    *("Exp", "Log", "Sqrt", "Erf", "Floor", "Ceil", "Sin", "Cos", "Tan", "Sinh", "Cosh", "Tanh"),
    *("Asin", "Acos", "Atan", "Asinh", "Acosh", "Atanh", "Log1p"),
)
_FOLDS = {
    "Add": "+",
    "Sub": "-",
    "Mul": "*",
    "Div": "/",
    "Max": "max",
    "Min": "min",
    "And": "&",
    "Or": "|",
    "Xor": "^",
    "BitwiseAnd": "&",
    "BitwiseOr": "|",
    "BitwiseXor": "^",
}

OPS: dict[str, Translation] = {
    **{name: _plain(partial(Scalar.call, function=name)) for name in _FUNCTIONS},
    **{name: _plain(_folding(symbol)) for name, symbol in _FOLDS.items()},
    "Abs": _plain(Scalar.__abs__),
    "BitShift": _shift,
    "BitwiseNot": _plain(Scalar.__invert__),
    "Cast": lambda node: cast(node[0], dtype_for(node.get("to"))),
    "CastLike": lambda node: cast(node[0], node[1].dtype),
    "Celu": _with(lambda x, alpha: x.max(0) + (alpha * (x / alpha).call("ExpM1")).min(0), alpha=1),
    "Clip": _clip,
    "Dropout": _dropout,
    "Elu": _with(_elu, alpha=1),
    "Equal": _plain(Scalar.equals),
    "Expm1": _plain(lambda x: x.call("ExpM1")),
    "Gelu": _gelu,
    "Greater": _plain(operator.gt),
    "GreaterOrEqual": _plain(operator.ge),
    "HardSigmoid": _with(lambda x, alpha, beta: (alpha * x + beta).clip(0, 1), alpha=0.2, beta=0.5),
    "HardSwish": _formula(lambda x: x * (x / 6 + 0.5).clip(0, 1)),
    "Identity": lambda node: node[0],
    "IsInf": _with(_is_inf, detect_negative=1, detect_positive=1),
    "IsNaN": _plain(lambda x: x.differs(x)),
    "LeakyRelu": _with(lambda x, alpha: (x < 0).select(x * alpha, x), alpha=0.01),
    "Less": _plain(operator.lt),
    "LessOrEqual": _plain(operator.le),
    "Mean": _formula(lambda *xs: _folding("+")(*xs) / len(xs)),
    "Mish": _formula(lambda x: x * _softplus(x).call("Tanh")),
    "Mod": _with(_mod, fmod=0),
    "Neg": _plain(Scalar.__neg__),
    "Not": _plain(Scalar.__invert__),
    "PRelu": _prelu,
    "Pow": _pow,
    "Reciprocal": _plain(lambda x: 1 / x),
    "Relu": _plain(lambda x: x.max(0)),
    "Round": _plain(lambda x: x.call("RoundEven")),
    "Selu": _with(
        lambda x, alpha, gamma: gamma * _elu(x, alpha), alpha=1.6732632423, gamma=1.0507009873
    ),
    "Shrink": _with(_shrink, bias=0, lambd=0.5),
    "Sigmoid": _formula(_sigmoid),
    "Sign": _plain(lambda x: (x > 0).select(x.like(1), (x < 0).select(x.like(-1), x))),
    "Softplus": _formula(_softplus),
    "Softsign": _formula(lambda x: x / (1 + abs(x))),
    "Sum": _formula(_folding("+")),
    "Swish": _with(lambda x, alpha: x * _sigmoid(alpha * x), alpha=1),
    "ThresholdedRelu": _with(lambda x, alpha: (x > alpha).select(x, 0), alpha=1),
    "Where": _plain(Scalar.select),
}
