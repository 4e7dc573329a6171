"""What the ops of Cinnamon's `cinm` dialect mean, in linalg on tensors."""

import re
from collections.abc import Sequence

from xdsl.builder import Builder
from xdsl.dialects import func, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    AffineMapAttr,
    ArrayAttr,
    DenseArrayBase,
    TensorType,
)
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import Rewriter

from autosched.ir.analysis.expr import Expr
from autosched.ir.analysis.loops import before, build_index, move, statements
from autosched.ir.dtypes import Shape, dtype_of, element_of, shape_of
from autosched.ir.scalars import build_constant, build_conversion
from autosched.ir.text.mlir import blaming
from autosched.ir.upstream.cinm import PRODUCTS, REDUCTIONS, CinmOp, RegionOp, YieldOp
from autosched.ir.upstream.named import UNARY
from autosched.passes.generalize_named import build_function, product_maps
from autosched.passes.generic import build_extract, build_generic, projection

_FOLDS = ("add", "mul", "max", "min")
_FUNCTIONS = (*UNARY, "sin", "cos", "tan")


def _integers(attribute: Attribute) -> list[int]:
    if isinstance(attribute, ArrayAttr):
        return [int(number.value.data) for number in attribute]
    if not isinstance(attribute, DenseArrayBase):
        raise ValueError(f"expected array<i64: …>, not {attribute}")
    return [int(number) for number in attribute.get_values()]


def inline_regions(function: func.FuncOp) -> list[list[int]]:
    """Put the ops of each `cinm.compute` in its place. Returns the distinct workgroup shapes."""
    shapes: list[list[int]] = []
    for op in [op for op in function.walk() if isinstance(op, RegionOp)]:
        with blaming(op):
            if (given := op.setting("workgroupShape")) and _integers(given) not in shapes:
                shapes.append(_integers(given))
            block = op.regions[0].block
            end = block.last_op
            if not isinstance(end, YieldOp) or list(end.operand_types) != list(op.result_types):
                raise ValueError(f"it must yield ({', '.join(map(str, op.result_types))})")
            move(statements(block), before(op))
            for result, value in zip(op.results, end.operands, strict=True):
                value.name_hint = value.name_hint or result.name_hint
            Rewriter.replace_op(op, [], list(end.operands))
    return shapes


def _function(op: CinmOp, known: Sequence[str]) -> str:
    """In generic form it is an attribute of Cinnamon's, such as `#cinm.reduce_method<add>`."""
    given = op.setting("fun") or op.setting("method") or op.setting("kind")
    name = re.findall(r"\w+", str(given))[-1]
    if name not in known:
        raise ValueError(f"the function '{name}' is not supported; choose from {', '.join(known)}")
    return name


def _reduced_axes(op: CinmOp) -> list[int]:
    rank, given = len(shape_of(op.operands[0].type)), op.setting("dimensions")
    if given is None or not _integers(given):
        every = not isinstance(op.results[0].type, TensorType) or op.kind != "reduce"
        return list(range(rank))[0 if every else -1 :]
    if not all(-rank <= axis < rank for axis in _integers(given)):
        raise ValueError(f"{op.operands[0].type} has no axes {_integers(given)}")
    return [axis % rank for axis in _integers(given)]


def result_shape(op: CinmOp) -> Shape:
    """From the operands. Raises ValueError."""
    shapes = [shape_of(operand.type) for operand in op.operands]
    unary = op.kind in (*REDUCTIONS, "element_wise")
    counts = (2, 3) if op.kind in PRODUCTS else (1,) if unary else (2,)
    if len(shapes) not in counts or len(op.results) != 1:
        raise ValueError(f"it takes {counts[0]} operands and has one result")
    if not isinstance(op.operands[0].type, TensorType):
        raise ValueError(f"it takes a tensor, not a {op.operands[0].type}")
    if op.kind in PRODUCTS:
        if [len(shapes[0]), len(shapes[1])] != [2, 2 if op.kind == "gemm" else 1]:
            raise ValueError(
                f"it takes a matrix and a {'matrix' if op.kind == 'gemm' else 'vector'}"
            )
        return (shapes[0][0], *shapes[1][1:])
    reduced = _reduced_axes(op) if op.kind in REDUCTIONS else []
    return tuple(size for axis, size in enumerate(shapes[0]) if axis not in reduced)


def _empty(
    builder: Builder, type: TensorType, inputs: Sequence[SSAValue], maps: Sequence[AffineMapAttr]
) -> SSAValue:
    """For the result. A dynamic size is that of an input's axis on the same loop."""
    axes = {
        loop: (x, n)
        for x, at in zip(inputs, maps, strict=False)
        for n, loop in enumerate(at.data.results)
    }
    loops = zip(maps[-1].data.results, type.get_shape(), strict=True)
    unknown = (axes[loop] for loop, size in loops if size == DYNAMIC_INDEX)
    sizes = [
        builder.insert(tensor.DimOp(x, build_index(builder, Expr.of(n)))).result for x, n in unknown
    ]
    return builder.insert(tensor.EmptyOp(sizes, type)).tensor


def _start(builder: Builder, empty: SSAValue, fold: str | None) -> SSAValue:
    """Filled with the number that `fold` leaves others unchanged with."""
    type = empty.type
    if fold is None:
        return empty
    dtype = dtype_of(type)
    top = float("inf") if dtype.kind == "f" else (1 << 8 * dtype.itemsize - 1) - 1
    identity = {"add": 0, "mul": 1, "min": top, "max": -top - 1}[fold]
    if dtype.kind == "b" and fold in ("min", "max"):
        identity = fold == "max"  # Signed, a set bit is -1.
    number = build_constant(builder, identity, element_of(type))
    return builder.insert(FillOp([number], [empty], [type])).res[0]


def expand_cinm(op: CinmOp) -> Sequence[SSAValue]:
    """Build the op's linalg form before it, and return the result. Raises ValueError."""
    builder, shape, declared = before(op), result_shape(op), op.results[0].type
    element, inputs = element_of(declared), list(op.operands)
    pairs = zip(shape, shape_of(declared), strict=False)
    if len(shape) != len(shape_of(declared)) or any(a not in (b, DYNAMIC_INDEX) for a, b in pairs):
        raise ValueError(f"its result should have the shape {list(shape)}, not be a {declared}")
    type, rank = TensorType(element, shape_of(declared)), len(shape_of(inputs[0].type))
    whole = projection(rank, range(rank))
    function = fold = None
    if op.kind in PRODUCTS:
        function, fold, maps = "mul", "add", product_maps(PRODUCTS[op.kind])
    elif op.kind in REDUCTIONS:
        fold = _function(op, _FOLDS) if op.kind == "reduce" else op.kind
        maps = [whole, projection(rank, [n for n in range(rank) if n not in _reduced_axes(op)])]
    else:
        function = _function(op, _FUNCTIONS) if len(inputs) == 1 else op.kind.removesuffix("s")
        maps = [*(whole if shape_of(x.type) else projection(rank, []) for x in inputs), whole]
    output = (
        inputs.pop()
        if len(inputs) == 3
        else _start(builder, _empty(builder, type, inputs, maps), fold)
    )
    if output.type != type:
        raise ValueError(f"what follows 'plus' must be a {type}")

    def body(inner: Builder, values: Sequence[SSAValue]) -> SSAValue:
        terms = [build_conversion(inner, value, element) for value in values[:-1]]
        term = build_function(inner, function, *terms) if function else terms[0]
        return build_function(inner, fold, values[-1], term) if fold else term

    (result,) = build_generic(builder, inputs, [output], maps, body)
    result.name_hint = op.results[0].name_hint
    return [result if isinstance(declared, TensorType) else build_extract(builder, result, [])]
