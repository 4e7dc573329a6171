"""Refusing, by name and place, what autosched cannot run."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from math import prod

from xdsl.dialects import affine, arith, bufferization, func, memref, scf, tensor
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    MemRefType,
    ModuleOp,
    StridedLayoutAttr,
    UnrankedMemRefType,
    UnrankedTensorType,
    UnregisteredOp,
)
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import IndexOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.traits import IsTerminator

from autosched.errors import InputError
from autosched.frontends.bufferize import filler_of
from autosched.ir import verifiers
from autosched.ir.access import Load, Store
from autosched.ir.buffers import BufferType, WorkgroupType
from autosched.ir.dtypes import ELEMENTS, INDEX, element_of, is_shaped, row_major, shape_of
from autosched.ir.effects import effects_of, origin_of, resident_arguments
from autosched.ir.expr import Expr, box, exprs, from_map
from autosched.ir.kernel import Allocation, Kernel
from autosched.ir.loops import (
    Loop,
    ancestors,
    index_of,
    indices_of,
    name_of,
    ranges_of,
    terminator_of,
)
from autosched.ir.named import ReadOp
from autosched.ir.scalars import function_of
from autosched.ir.source import Source
from autosched.ir.text import blaming, error_at, op_class, op_name, op_names, place_of
from autosched.ir.views import View, layout_of, slices_of

MAX_ELEMENTS = 1 << 48
MAX_RANK = 24

_MEMORY = Load | Store | View | Allocation | memref.CopyOp | memref.DeallocOp
_CONTROL = func.FuncOp | Loop | scf.ForOp | scf.ParallelOp | scf.IfOp | affine.IfOp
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
    | func.CallOp
    | ModuleOp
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
_MAX_PLACES = 8


def _listed(problems: Iterable[tuple[str, str]]) -> str:
    """One line for each problem, with its places."""
    places: dict[str, dict[str, None]] = {}
    for problem, place in problems:
        places.setdefault(problem, {})[place] = None
    lines: list[str] = []
    for problem, (first, *others) in places.items():
        numbers = dict.fromkeys(p.split(":")[-2] for p in (first, *others) if p.count(":") > 1)
        more = list(numbers)[1:]
        also = ", ".join(more[:_MAX_PLACES]) + "…" * (len(more) > _MAX_PLACES)
        lines.append(f"{first}: {problem}" + (f" (also on line {also})" if more else ""))
    return "\n".join(lines)


def unsupported_in(source: Source) -> str:
    """The ops and dtypes that are unsupported by their names, for a text that cannot be read."""
    found: list[tuple[int, str]] = []
    known, elements = op_names(), set(map(str, ELEMENTS))
    problems: dict[str, str | None] = {"ml_program.global": None}
    for match in _OP_NAME.finditer(source.code):
        name = match["name"]
        if name not in problems and len(problems) < 256:
            near = [] if name in known else get_close_matches(name, known, 1, 0.9)
            hint = f"; did you mean '{near[0]}'?" if near else ""
            supported = name in known and _is_supported(op_class(name))
            problems[name] = None if supported else f"{name} is not supported{hint}"
        if problem := problems.get(name):
            found.append((match.start("op"), problem))
    for match in _ELEMENT.finditer(source.code):
        if match[1] not in elements:
            found.append((match.start(), _unsupported_element(match[1])))
    shown: dict[str, list[int]] = {}
    for position, problem in sorted(found):
        shown.setdefault(problem, []).append(position)
    return _listed((p, source.place(at)) for p, positions in shown.items() for at in positions[:64])


def _is_supported(kind: type[Operation]) -> bool:
    if kind.dialect_name() in ("arith", "math", "cnm", "transform"):
        return not kind.name.endswith("_extended")
    read = _MEMORY | _CONTROL | _INDICES | _TENSORS | _RESPELT | LinalgStructuredOperation
    return issubclass(kind, read) or kind.has_trait(IsTerminator)


def _unsupported_element(element: object) -> str:
    return f"the type {element} is not supported; elements may be {', '.join(map(str, ELEMENTS))}"


def check_supported(function: func.FuncOp) -> None:
    """Name every unsupported op and type in one message."""
    problems: list[tuple[str, str]] = []
    unbound = [
        a
        for a in function.args
        if DYNAMIC_INDEX in shape_of(a.type)
        or isinstance(a.type, UnrankedTensorType | UnrankedMemRefType)
    ]
    for argument in unbound:
        name = f"arg{argument.index}"
        advice = f"bind it in a config, with workload.shapes: {{{name}: […]}}"
        problems.append(
            (f"{name}, a {argument.type}, has a dynamic size; {advice}", place_of(function))
        )
    for op in function.walk():
        arguments = (a for region in op.regions for block in region.blocks for a in block.args)
        types = [value.type for value in (*op.operands, *op.results, *arguments)]
        found = [problem for type in types if (problem := _type_problem(type))]
        if not found or not _is_supported(type(op)) or isinstance(op, UnregisteredOp):
            found += filter(None, [_op_problem(op)])
        problems += [(p, place_of(op)) for p in found if not (unbound and "dynamic size" in p)]
    if problems:
        raise InputError(_listed(problems))
    for argument in function.args:
        if isinstance(argument.type, MemRefType) and not _may_be_contiguous(argument.type):
            raise error_at(function, f"{name_of(argument)} must be contiguous, not {argument.type}")
    for op in function.walk():
        with blaming(op):
            for span in ranges_of(op) or ():
                if span.step < 1 or max(abs(span.start), abs(span.stop)) > MAX_ELEMENTS:
                    raise ValueError("the step must be positive, and the bounds within 2^48")
            is_index = isinstance(op, arith.ConstantOp) and op.result.type == INDEX
            if is_index and not -(1 << 63) <= index_of(op.results[0]).constant < 1 << 63:
                raise ValueError("an index has 64 bits")
            if isinstance(op, View):
                layout_of(op.results[0])
            if isinstance(op, LinalgStructuredOperation | scf.IfOp):
                _check_yields(op)
            if isinstance(op, affine.LoadOp | affine.StoreOp | affine.ApplyOp):
                from_map(op.map.data, indices_of(_map_operands(op)))


def _check_yields(op: LinalgStructuredOperation | scf.IfOp) -> None:
    values = op.results if isinstance(op, scf.IfOp) else op.outputs
    expected = [element_of(value.type) for value in values]
    for region in op.regions:
        found = terminator_of(region.block).operand_types if region.blocks else []
        if list(found) != expected:
            raise ValueError(f"it must yield ({', '.join(map(str, expected))})")


def _map_operands(op: affine.LoadOp | affine.StoreOp | affine.ApplyOp) -> Sequence[SSAValue]:
    return op.mapOperands if isinstance(op, affine.ApplyOp) else op.indices


def _type_problem(type: Attribute) -> str | None:
    shape = shape_of(type)
    if isinstance(type, WorkgroupType):
        return None
    if isinstance(type, UnrankedTensorType | UnrankedMemRefType):
        return f"{type} has a dynamic size; sizes must follow from the arguments' shapes"
    if shape and not (is_shaped(type) or isinstance(type, BufferType)):
        return _unsupported_element(type)
    if element_of(type) not in ELEMENTS:
        return _unsupported_element(element_of(type))
    if 0 in shape:
        return f"{type} has a size of 0"
    if any(extent < 0 for extent in shape):
        return f"{type} has a dynamic size; sizes must follow from the arguments' shapes"
    if prod(shape) > MAX_ELEMENTS or len(shape) > MAX_RANK:
        return f"{type} is past the limits of {MAX_RANK} axes and 2^48 elements"
    return None


def _op_problem(op: Operation) -> str | None:
    in_kernel = any(isinstance(outer, Kernel) for outer in ancestors(op))
    scalar = not any(is_shaped(type) for type in op.result_types)
    if op.has_trait(IsTerminator, value_if_unregistered=False):
        return None
    if isinstance(op, tensor.PadOp) and (op.low or op.high or filler_of(op) is None):
        return "tensor.pad is supported with constant widths and one value"
    is_data = isinstance(op, arith.ConstantOp) and not scalar
    if isinstance(op, _TENSORS) or op.dialect_name() == "cnm" or is_data:
        return f"{op.name} cannot stand inside a kernel" if in_kernel else None
    if (isinstance(op, scf.IfOp | affine.IfOp) and not scalar) or (
        isinstance(op, scf.ParallelOp) and op.results
    ):
        return f"{op.name} is not supported with such results"
    if isinstance(op, _MEMORY | _CONTROL | _INDICES | LinalgStructuredOperation | arith.ConstantOp):
        return None
    if any(element_of(type) not in ELEMENTS for type in op.result_types):
        return f"{op_name(op)} is not supported"
    if op.name == "math.fma" or function_of(op):
        return None if scalar else f"{op.name} is supported on scalars alone; use linalg.generic"
    return f"{op_name(op)} is not supported"


def _may_be_contiguous(type: MemRefType) -> bool:
    if not isinstance(type.layout, StridedLayoutAttr):
        return type.get_strides() is not None
    strides = zip(type.layout.get_strides(), row_major(type.get_shape()), strict=True)
    return not type.get_offset() and all(stated in (None, stride) for stated, stride in strides)


def check_accesses(function: func.FuncOp) -> None:
    """Refuse views and accesses that are certain to leave their memref, and writes to constants."""
    for op in function.walk():
        if isinstance(op, View | Load | Store):
            with blaming(op):
                _check_access(op)
    for written in map(origin_of, effects_of(function)[1]):
        if written in resident_arguments(function):
            raise error_at(function, f"{name_of(written)} is written, so it cannot be resident")
        if not isinstance(written.type, MemRefType):
            raise error_at(function, f"the tensor {name_of(written)} is written through a memref")


def _check_access(op: Operation) -> None:
    guarded = any(isinstance(outer, scf.IfOp | scf.ForOp) for outer in ancestors(op))
    if isinstance(op, View):
        layout = layout_of(op.results[0])
        points = exprs(box("view", layout.shape))
        if isinstance(op, memref.SubviewOp) and not guarded:
            at, steps, kept = slices_of(op)
            for axis, point in zip(kept, points, strict=True):
                at[axis] += point * steps[axis]
            verifiers.check_bounds(op.source, at)
        address: Expr = layout.address(points)
        outside = address.low < 0 or address.high >= prod(shape_of(layout.root.type))
        if isinstance(op, memref.ReinterpretCastOp) and (
            outside or min(layout.strides, default=0) < 0
        ):
            raise ValueError(f"the view must lie inside {name_of(layout.root)}, and run forwards")
        return
    assert isinstance(op, Load | Store)
    indices = indices_of(op.indices)
    if isinstance(op, affine.LoadOp | affine.StoreOp):
        indices = from_map(op.map.data, indices)
    if len(indices) != len(shape_of(op.memref.type)):
        raise ValueError(f"{op.memref.type} does not take {len(indices)} indices")
    if not guarded:
        verifiers.check_bounds(op.memref, indices)
