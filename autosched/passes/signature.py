"""What a benchmark leaves out of its signature: inputs that are `tensor.empty`, ignored results."""

from xdsl.builder import Builder
from xdsl.dialects import affine, arith, bufferization, func, memref, scf, tensor
from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, TensorType, UnitAttr
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.ops import FillOp, GenericOp
from xdsl.ir import Operation, SSAValue, Use
from xdsl.rewriter import InsertPoint

from autosched.ir.analysis.access import is_pure
from autosched.ir.analysis.loops import after, before, erase, replace_uses, terminator_of
from autosched.ir.analysis.views import View, root_of
from autosched.ir.dialect.constants import user_arguments
from autosched.ir.dialect.effects import mark_argument, users_of
from autosched.ir.dialect.kernel import build_buffer, is_in_kernel
from autosched.ir.dtypes import ELEMENTS, element_of, shape_of
from autosched.ir.scalars import build_constant
from autosched.ir.text.mlir import blaming
from autosched.ir.upstream.cinm import STATIC, CinmOp
from autosched.ir.upstream.exported import BitcastOp
from autosched.ir.upstream.frameworks import LinalgExtOp, PackOp
from autosched.ir.upstream.named import NamedOp
from autosched.passes.cinm_to_linalg import operands_of
from autosched.passes.infer_shapes import is_open
from autosched.passes.iter_args import store_value, to_tensor
from autosched.passes.lift_constants import add_argument

IGNORED = "cnm.ignored"
"""On a result that is there only to be verified."""

_VIEWS = (
    tensor.CastOp
    | tensor.CollapseShapeOp
    | tensor.ExpandShapeOp
    | tensor.ReshapeOp
    | tensor.ExtractSliceOp
    | tensor.PadOp
    | tensor.ConcatOp
)
_ELEMENTS = tensor.ExtractOp | tensor.InsertOp | tensor.EmptyOp


def take_empty_inputs(function: func.FuncOp) -> None:
    """A `tensor.empty` whose elements are read becomes an argument, after the declared ones."""
    for op in [op for op in function.walk() if isinstance(op, tensor.EmptyOp)]:
        reads = [use for use in op.tensor.uses if _reads(use) or _is_carried_input(use)]
        if reads and not is_open(op.tensor.type):
            argument = add_argument(function, len(user_arguments(function)), op.tensor.type)
            argument.name_hint = op.tensor.name_hint
            if STATIC in op.attributes:
                mark_argument(function, function.args.index(argument), STATIC, UnitAttr())
            replace_uses(reads, argument)
            if op.tensor.first_use is None:
                erase(op)


def _reads(use: Use) -> bool:
    op = use.operation
    if isinstance(op, _VIEWS):
        return any(map(_reads, op.results[0].uses))
    if isinstance(op, NamedOp):
        is_window = op.name.startswith("linalg.pooling") and use.index == 1
        return use.index < len(op.operands) - len(op.results or [None]) and not is_window
    if isinstance(op, LinalgStructuredOperation):
        return use.index < len(op.inputs) and op.body.block.args[use.index].first_use is not None
    if isinstance(op, CinmOp):
        with blaming(op):
            return operands_of(op).into is None or use.index < len(op.operands) - 1
    if isinstance(op, PackOp):
        return use.index == 0
    if isinstance(op, LinalgExtOp):
        return use.index < len(op.operands) - len(op.results)
    return isinstance(op, tensor.ExtractOp | BitcastOp) or op.dialect_name() in ("arith", "math")


def _is_carried_input(use: Use) -> bool:
    """A loop that reads only parts of what it carries may have written them first."""
    loop = use.operation
    if not isinstance(loop, scf.ForOp | affine.ForOp):
        return False
    uses = loop.body.block.args[use.index - len(loop.operands)].uses
    return any(_reads(inner) and inner.operation.dialect_name() != "tensor" for inner in uses)


def zero_accumulators(function: func.FuncOp) -> None:
    """A sum into a new tensor or memref is undefined. Here it starts from 0, in every call."""
    order = {op: number for number, op in enumerate(function.walk())}
    for op in order:
        if not op.results or element_of((value := op.results[0]).type) not in ELEMENTS:
            continue
        uses: list[Use] = []
        if isinstance(op, tensor.EmptyOp):
            uses = [use for use in value.uses if _accumulates(use)]
        elif isinstance(op, memref.AllocOp | memref.AllocaOp):
            first = min(users_of(value), key=order.__getitem__, default=op)
            operands = enumerate(first.operands if _is_work(first) else ())
            uses = [
                Use(first, n)
                for n, x in operands
                if root_of(x) is value and _accumulates(Use(first, n))
            ]
        if uses:
            builder, results = after(op), [value.type] if isinstance(op, tensor.EmptyOp) else []
            zero = build_constant(builder, 0, element_of(value.type))
            fill = builder.insert(FillOp([zero], [value], results))
            if results:
                replace_uses(uses, fill.res[0])


def _accumulates(use: Use) -> bool:
    op = use.operation
    if isinstance(op, _VIEWS):
        return any(map(_accumulates, op.results[0].uses))
    if isinstance(op, scf.ForOp | affine.ForOp):
        return any(map(_accumulates, op.body.block.args[use.index - len(op.operands)].uses))
    if isinstance(op, GenericOp) and use.index >= len(op.inputs):
        return op.body.block.args[use.index].first_use is not None
    return False


def _is_work(op: Operation) -> bool:
    structured = isinstance(op, LinalgStructuredOperation) and not isinstance(op, FillOp)
    return structured and not is_in_kernel(op)


def return_ignored_results(function: func.FuncOp) -> None:
    """What linalg ops compute and nothing uses becomes the last results. Of a loop's, the last."""
    block, end = function.body.block, terminator_of(function.body.block)
    for op in list(function.walk(reverse=True)):
        idle = op.results and all(result.first_use is None for result in op.results)
        if idle and (
            isinstance(op, _VIEWS | _ELEMENTS)
            or (is_pure(op) and not isinstance(op, View | arith.ConstantOp))
        ):
            erase(op)
    computed: set[SSAValue] = set()
    ignored: list[SSAValue] = []
    order = {op: number for number, op in enumerate(function.walk(region_first=True))}
    for op in order:
        if any(_is_work(inner) or computed.intersection(inner.operands) for inner in op.walk()):
            computed.update(result for result in op.results if isinstance(result.type, TensorType))
        if all(result.first_use is None for result in op.results):
            ignored += [result for result in op.results if result in computed]
        if isinstance(op, memref.AllocOp | memref.AllocaOp) and op.parent is block:
            users = [user for user in users_of(op.memref) if not isinstance(user, memref.DeallocOp)]
            last = max(users, key=order.__getitem__, default=op)
            written = last.outputs if isinstance(last, LinalgStructuredOperation) else ()
            if _is_work(last) and op.memref in map(root_of, written):
                ignored.append(op.memref)
    results = [_visible(value, end) for value in ignored if not is_open(value.type)]
    if results:
        marks = list(function.res_attrs or [DictionaryAttr({})] * len(end.operands))
        marks += [DictionaryAttr({IGNORED: UnitAttr()})] * len(results)
        end.operands, function.res_attrs = [*end.operands, *results], ArrayAttr(marks)
        function.update_function_type()


def _visible(value: SSAValue, end: Operation) -> SSAValue:
    """As a tensor that the function can return."""
    owner = value.owner
    assert isinstance(owner, Operation) and end.parent is not None
    if owner.parent is not end.parent:
        start, builder = Builder(InsertPoint.at_start(end.parent)), after(owner)
        kept = build_buffer(start, element_of(value.type), shape_of(value.type), None)
        value = store_value(builder, value, kept)
    return value if isinstance(value.type, TensorType) else to_tensor(before(end), value)


def drop_ignored_results(function: func.FuncOp) -> None:
    end, marks = terminator_of(function.body.block), list(function.res_attrs or ())
    if count := sum(IGNORED in mark.data for mark in marks):
        dropped, end.operands = end.operands[-count:], end.operands[:-count]
        function.res_attrs = ArrayAttr(marks[:-count]) if marks[:-count] else None
        function.update_function_type()
        for value in dropped:
            if value.first_use is None and isinstance(value.owner, bufferization.ToTensorOp):
                erase(value.owner)


def ignored_results(function: func.FuncOp) -> set[str]:
    marks = enumerate(function.res_attrs or ())
    return {f"result{number}" for number, mark in marks if IGNORED in mark.data}
