"""Making `ui8`, `si32` and their kin signless, which is all that arithmetic takes.

func @f(%x: tensor<4xui8>)
  %s = unrealized_conversion_cast %x : tensor<4xui8> to tensor<4xi8>
  … %s …

func @f(%x: tensor<4xi8> {cnm.unsigned})
  … %x …
"""

from collections.abc import Sequence

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseIntOrFPElementsAttr,
    DictionaryAttr,
    IntegerAttr,
    IntegerType,
    Signedness,
    UnitAttr,
    UnrealizedConversionCastOp,
)
from xdsl.dialects.linalg.ops import FillOp
from xdsl.ir import Attribute, Operation
from xdsl.rewriter import Rewriter

from autosched.ir.dtypes import UNSIGNED, element_of, signless_type
from autosched.ir.text.mlir import error_at
from autosched.ir.upstream.cinm import CinmOp
from autosched.ir.upstream.exported import BitcastOp
from autosched.ir.upstream.frameworks import LinalgExtOp
from autosched.ir.upstream.named import NamedOp

_MOVES = ("linalg.copy", "linalg.fill", "linalg.broadcast", "linalg.transpose", "cinm.op.transpose")
_WITH_BODIES = ("linalg.map", "linalg.reduce")


def erase_signs(function: func.FuncOp) -> None:
    """Raises InputError at an op that would read an unsigned integer as a signed one."""
    for op in function.walk():
        _check_reading(op)
    signature = function.function_type
    function.arg_attrs = _marked(function.arg_attrs, signature.inputs.data)
    function.res_attrs = _marked(function.res_attrs, signature.outputs.data)
    for op in list(function.walk()):
        arguments = (a for region in op.regions for block in region.blocks for a in block.args)
        for value in (*op.results, *arguments):
            if (type := signless_type(value.type)) is not value.type:
                Rewriter.replace_value_with_new_type(value, type)
        if isinstance(op, arith.ConstantOp):
            op.properties["value"] = _signless_data(op.value)
        is_cast = isinstance(op, UnrealizedConversionCastOp | BitcastOp)
        if is_cast and op.operand_types == op.result_types:
            Rewriter.replace_op(op, [], op.operands)
        elif isinstance(op, UnrealizedConversionCastOp):
            raise error_at(op, "it is supported only where it changes the sign of an integer type")
    function.update_function_type()


def _is_unsigned(type: Attribute) -> bool:
    element = element_of(type)
    return isinstance(element, IntegerType) and element.signedness.data == Signedness.UNSIGNED


def _check_reading(op: Operation) -> None:
    """These ops convert, compare and divide integers as signed ones, and MLIR refuses them too."""
    types = [element_of(type) for type in (*op.operand_types, *op.result_types)]
    if op.name in _WITH_BODIES or (op.name in _MOVES and len(set(types)) == 1):
        return
    if isinstance(op, LinalgExtOp):
        types = [] if op.is_scan else types[1:2]
    elif op.name in ("tensor.gather", "tensor.scatter"):
        types = types[-2:-1]
    elif not isinstance(op, NamedOp | CinmOp | FillOp) or op.regions:
        return
    for type in filter(_is_unsigned, types):
        raise error_at(
            op,
            f"it takes signless integers, not {type}; cast to {signless_type(type)} with "
            "builtin.unrealized_conversion_cast, and widen with arith.extui",
        )


def _marked(
    marks: ArrayAttr[DictionaryAttr] | None, types: Sequence[Attribute]
) -> ArrayAttr[DictionaryAttr] | None:
    if not any(map(_is_unsigned, types)):
        return marks
    return ArrayAttr(
        DictionaryAttr({**mark.data, UNSIGNED: UnitAttr()}) if _is_unsigned(type) else mark
        for mark, type in zip(marks or [DictionaryAttr({})] * len(types), types, strict=True)
    )


def _signless_data(data: Attribute) -> Attribute:
    if isinstance(data, DenseIntOrFPElementsAttr):
        type = signless_type(data.type)
        return data if type is data.type else data.new((type, data.data))
    if isinstance(data, IntegerAttr) and isinstance(type := signless_type(data.type), IntegerType):
        return data if type is data.type else IntegerAttr(data.value.data, type)
    return data
