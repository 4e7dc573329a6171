"""Naming, in one message, every op and type that autosched does not take."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from math import prod

from xdsl.dialects import affine, arith, bufferization, cf, func, memref, scf, tensor
from xdsl.dialects.builtin import (
    ModuleOp,
    TensorType,
    UnrankedMemRefType,
    UnrankedTensorType,
    UnrealizedConversionCastOp,
    UnregisteredOp,
)
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.traits import IsTerminator

from autosched.ir.analysis.access import Load, Store
from autosched.ir.analysis.loops import Loop
from autosched.ir.analysis.views import View
from autosched.ir.dialect.buffers import BufferType, WorkgroupType
from autosched.ir.dialect.kernel import Allocation, is_in_kernel
from autosched.ir.dtypes import ELEMENTS, element_of, is_shaped, shape_of
from autosched.ir.scalars import function_of
from autosched.ir.text.mlir import op_name, place_of
from autosched.ir.text.parser import op_class, op_names
from autosched.ir.text.source import Source
from autosched.ir.upstream.named import ReadOp
from autosched.passes.bufferize import padding_value
from autosched.passes.infer_shapes import is_open

MAX_ELEMENTS = 1 << 48
MAX_RANK = 24

_MEMORY = Load | Store | View | Allocation | memref.CopyOp | memref.DeallocOp
_CONTROL = func.FuncOp | Loop | scf.ForOp | scf.WhileOp | scf.ParallelOp | scf.IfOp | affine.IfOp
_INDICES = affine.ApplyOp | affine.MinOp | IndexOp
_TENSORS = (
    tensor.EmptyOp
    | tensor.ExpandShapeOp
    | tensor.CollapseShapeOp
    | tensor.ExtractSliceOp
    | tensor.InsertSliceOp
    | tensor.ExtractOp
    | tensor.InsertOp
    | tensor.PadOp
    | tensor.ConcatOp
    | tensor.CastOp
    | bufferization.ToBufferOp
    | bufferization.ToTensorOp
)


_RESPELT = (
    ReadOp
    | cf.AssertOp
    | func.CallOp
    | ModuleOp
    | UnrealizedConversionCastOp
    | tensor.DimOp
    | tensor.FromElementsOp
    | tensor.ReshapeOp
    | tensor.SplatOp
    | memref.DimOp
    | memref.GetGlobalOp
    | bufferization.AllocTensorOp
    | bufferization.CloneOp
    | bufferization.MaterializeInDestinationOp
)
_OP_NAME = re.compile(
    r'(?:^|%[\w$.:-]+\s*=)[ \t]*+(?P<op>"?(?P<name>[a-z_]\w*+\.[\w.]++))(?!\s*[=,])', re.MULTILINE
)
_ELEMENT = re.compile(
    r"(?:(?<=[\d?*]x)|(?<![\w$.@%#!^]))(bf16|tf32|f\d+\w*|[su]?i\d+)\b(?=\s*[>,)\n{])"
)
_ATTRIBUTE = re.compile(
    r"(?:#[\w$.-]++|^[ \t]*+#[\w$.-]++\s*=\s*\w++)<|\{(?=\s*+[\w$.]++\s*+[=,])", re.MULTILINE
)
_BRACKET = re.compile(r"->|[<>]=|[<>{}]")
_MAX_PLACES = 8
_LOWERINGS = {
    "tosa": "mlir-opt --tosa-to-linalg-pipeline --tosa-to-arith=include-apply-rescale=true "
    "--tosa-to-tensor --tosa-to-scf",
    "torch": "torch-mlir-opt --torch-backend-to-linalg-on-tensors-backend-pipeline",
    "stablehlo": "stablehlo-opt --stablehlo-legalize-to-linalg",
}
"""The command that lowers each dialect to linalg."""


def _unsupported_op(name: str) -> str:
    command = _LOWERINGS.get(name.partition(".")[0])
    advice = f"; first lower it to linalg, with {command}" if command else ""
    return f"{name} is not supported{advice}"


def _listed(problems: Iterable[tuple[str, str]]) -> str:
    """One line for each problem, with its places."""
    places: dict[str, dict[str, None]] = {}
    for problem, place in problems:
        places.setdefault(problem, {})[place] = None
    lines: list[str] = []
    for problem, (first, *others) in places.items():
        numbers = dict.fromkeys(p.split(":")[-2] for p in (first, *others) if p.count(":") > 1)
        more = list(numbers)[1:]
        also = ", ".join(more[:_MAX_PLACES]) + ("…" if len(more) > _MAX_PLACES else "")
        lines.append(f"{first}: {problem}" + (f" (also on line {also})" if more else ""))
    return "\n".join(lines)


def with_unsupported(error: str, source: Source) -> str:
    """Add to the error of a text that cannot be read the ops and dtypes that it may not have.

    They take its place if they stand on its line, where they are its cause.
    """
    found = _unsupported_in(source)
    lines = {place.rpartition(":")[0] for _, place in found}
    is_explained = error.startswith(tuple(f"{line}:" for line in lines))
    return _listed(found) if is_explained else f"{error}\n{_listed(found)}".strip()


def _unsupported_in(source: Source) -> list[tuple[str, str]]:
    """Return each op and dtype that is unsupported by its name, with its place."""
    found: list[tuple[int, str]] = []
    known, elements = op_names(), set(map(str, ELEMENTS))
    problems: dict[str, str | None] = {"ml_program.global": None}
    for match in _OP_NAME.finditer(source.code):
        name = match["name"]
        if name not in problems and len(problems) < 256:
            is_foreign = name.partition(".")[0] in _LOWERINGS
            near = [] if name in known or is_foreign else get_close_matches(name, known, 1, 0.9)
            hint = f"; did you mean '{near[0]}'?" if near else ""
            supported = name in known and _is_supported(op_class(name))
            problems[name] = None if supported else _unsupported_op(name) + hint
        if problem := problems.get(name):
            found.append((match.start("op"), problem))
    for match in _ELEMENT.finditer(_without_attributes(source.code)):
        if match[1].lstrip("su") not in elements:
            found.append((match.start(), _unsupported_element(match[1])))
    shown: dict[str, list[int]] = {}
    for position, problem in sorted(found):
        shown.setdefault(problem, []).append(position)
    return [(p, source.place(at)) for p, positions in shown.items() for at in positions[:64]]


def _without_attributes(code: str) -> str:
    """Blank out attributes. A type that one names, as a data layout does, is no op's."""
    pieces, position = list[str](), 0
    while start := _ATTRIBUTE.search(code, position):
        depth, end = 1, start.end()
        while depth and (bracket := _BRACKET.search(code, end)):
            depth, end = depth + (bracket[0] in "<{") - (bracket[0] in ">}"), bracket.end()
        pieces += [code[position : start.start()], " " * (end - start.start())]
        position = end
    return "".join([*pieces, code[position:]])


def _is_supported(kind: type[Operation]) -> bool:
    if kind.dialect_name() in ("arith", "math", "cnm", "transform"):
        return True
    read = _MEMORY | _CONTROL | _INDICES | _TENSORS | _RESPELT | LinalgStructuredOperation
    return issubclass(kind, read) or kind.has_trait(IsTerminator)


def _unsupported_element(element: object) -> str:
    return f"the type {element} is not supported; elements may be {', '.join(map(str, ELEMENTS))}"


def _dynamic_size(type: Attribute) -> str:
    return f"{type} has a dynamic size; sizes must follow from the arguments' shapes"


def unbound_arguments(function: func.FuncOp) -> str:
    return "\n".join(
        f"{place_of(function)}: arg{argument.index}, a {argument.type}, has a dynamic size; "
        f"bind it in a config, with workload.shapes: {{arg{argument.index}: […]}}"
        for argument in function.args
        if is_open(argument.type)
    )


def unsupported_ops(function: func.FuncOp, ops: Iterable[Operation]) -> str:
    """As `with_unsupported`, for some ops of a function that was read."""
    problems, unbound = list[tuple[str, str]](), unbound_arguments(function)
    for op in ops:
        arguments = (a for region in op.regions for block in region.blocks for a in block.args)
        values = (*op.operands, *op.results, *arguments)
        types = [value.type for value in values if not _is_idle_and_empty(value, function)]
        found = [problem for type in types if (problem := _type_problem(type))]
        if not found or not _is_supported(type(op)) or isinstance(op, UnregisteredOp):
            found += filter(None, [_op_problem(op)])
        problems += [(p, place_of(op)) for p in found if not (unbound and "dynamic size" in p)]
    return f"{unbound}\n{_listed(problems)}".strip()


def _is_idle_and_empty(value: SSAValue, function: func.FuncOp) -> bool:
    """Whether a value is a tensor argument of size 0 that no op uses, such as an empty cache."""
    type = value.type
    is_empty = isinstance(type, TensorType) and min(shape_of(type), default=1) == 0
    is_idle = value.owner is function.body.block and value.first_use is None
    return is_empty and is_idle and element_of(type) in ELEMENTS


def _type_problem(type: Attribute) -> str | None:
    shape = shape_of(type)
    if isinstance(type, WorkgroupType):
        return None
    if isinstance(type, UnrankedTensorType | UnrankedMemRefType):
        return _dynamic_size(type)
    if shape and not (is_shaped(type) or isinstance(type, BufferType)):
        return _unsupported_element(type)
    if element_of(type) not in ELEMENTS:
        return _unsupported_element(element_of(type))
    if 0 in shape:
        return f"{type} has a size of 0"
    if any(extent < 0 for extent in shape):
        return _dynamic_size(type)
    if prod(shape) > MAX_ELEMENTS or len(shape) > MAX_RANK:
        return f"{type} is past the limits of {MAX_RANK} axes and 2^48 elements"
    return None


def _op_problem(op: Operation) -> str | None:
    scalar = not any(is_shaped(type) for type in op.result_types)
    if op.has_trait(IsTerminator, value_if_unregistered=False):
        return None
    if isinstance(op, tensor.PadOp) and (op.low or op.high or padding_value(op) is None):
        return "tensor.pad is supported with constant widths and one value"
    is_data = isinstance(op, arith.ConstantOp) and not scalar
    if isinstance(op, _TENSORS) or op.dialect_name() == "cnm" or is_data:
        return f"{op.name} cannot stand inside a kernel" if is_in_kernel(op) else None
    if (isinstance(op, scf.IfOp | affine.IfOp) and not scalar) or (
        isinstance(op, scf.ParallelOp) and op.results
    ):
        return f"{op.name} is not supported with such results"
    if isinstance(op, scf.WhileOp) and (not scalar or any(map(is_shaped, op.operand_types))):
        return "scf.while may carry only scalars; keep arrays in memrefs outside it"
    if isinstance(op, _MEMORY | _CONTROL | _INDICES | LinalgStructuredOperation | arith.ConstantOp):
        return None
    if any(element_of(type) not in ELEMENTS for type in op.result_types):
        return _unsupported_op(op_name(op))
    if function_of(op):
        return None if scalar else f"{op.name} is supported on scalars alone; use linalg.generic"
    return _unsupported_op(op_name(op))
