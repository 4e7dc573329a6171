"""Moving large constants out of a function's text into its last arguments, and back."""

from collections.abc import Collection, Mapping
from math import prod

from xdsl.builder import Builder
from xdsl.dialects import arith, func
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    DictionaryAttr,
    TensorType,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from autosched.ir.dense import array_of, dense, splat_of
from autosched.ir.dialect.constants import CONSTANT, marked
from autosched.ir.dialect.kernel import is_in_kernel
from autosched.ir.dtypes import ELEMENTS, Array, element_of, shape_of

MAX_INLINE_ELEMENTS = 64


def add_argument(function: func.FuncOp, position: int, type: Attribute) -> SSAValue:
    argument = function.body.block.insert_arg(type, position)
    if function.arg_attrs:
        marks = list(function.arg_attrs)
        function.arg_attrs = ArrayAttr([*marks[:position], DictionaryAttr({}), *marks[position:]])
    function.update_function_type()
    return argument


def unused_name(stem: str, taken: Collection[str]) -> str:
    name = stem
    while name in taken:
        name = f"{stem}_{len(taken)}" if name == stem else f"{name}_"
    return name


def lift_constants(function: func.FuncOp) -> dict[str, Array]:
    """Make an argument of each large constant, and return their values. They are not marked."""
    constants: dict[str, Array] = {}
    taken = set(marked(function, CONSTANT).values())
    lifted: dict[tuple[Attribute, bytes], SSAValue] = {}
    for op in [op for op in function.walk() if isinstance(op, arith.ConstantOp)]:
        data, type = op.value, op.result.type
        if not isinstance(data, DenseIntOrFPElementsAttr) or not isinstance(type, TensorType):
            continue
        small = prod(shape_of(type)) <= MAX_INLINE_ELEMENTS or element_of(type) not in ELEMENTS
        if small or is_in_kernel(op):
            continue
        if splat_of(data) is not None:
            continue
        array, content = array_of(data), data.data.data
        if (type, content) not in lifted:
            taken.add(name := unused_name(op.result.name_hint or "constant", taken))
            constants[name] = array
            lifted[type, content] = add_argument(function, len(function.args), type)
            lifted[type, content].name_hint = op.result.name_hint
        Rewriter.replace_op(op, [], [lifted[type, content]])
    return constants


def inline_constants(function: func.FuncOp, constants: Mapping[str, Array]) -> None:
    """Undo `lift_constants`, for these of the marked arguments."""
    block, marks = function.body.block, list(function.arg_attrs or ())
    for argument, name in reversed(marked(function, CONSTANT).items()):
        if name in constants:
            constant = arith.ConstantOp(dense(constants[name], argument.type))
            Builder(InsertPoint.at_start(block)).insert(constant)
            argument.replace_all_uses_with(constant.result)
            constant.result.name_hint = argument.name_hint
            del marks[argument.index]
            block.erase_arg(argument)
            function.arg_attrs = ArrayAttr(marks) if marks else None
            function.update_function_type()
